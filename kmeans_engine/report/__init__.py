"""One self-contained HTML page that explains a clustering to a reader who did not make it."""
