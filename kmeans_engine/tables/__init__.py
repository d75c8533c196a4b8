"""Files as tables: one module a format, and the rules that they share."""
