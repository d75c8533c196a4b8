"""The tests that share one session on `local[2]`. Spark's jobs are slow, so each fit checks several things."""
