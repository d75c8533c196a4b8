"""k-means on batches as they arrive."""
