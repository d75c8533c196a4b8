"""The readers: one module a format, and the rules of layout that text files and sheets share."""
