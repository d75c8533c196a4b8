"""New rows against the training rows: outlier scores and drift."""
