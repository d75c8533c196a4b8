"""The pool of threads and its queue, which know nothing of k-means."""
