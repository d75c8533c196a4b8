"""What `--output` writes: the input's rows again, with a cluster column."""
