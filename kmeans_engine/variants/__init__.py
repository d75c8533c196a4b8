"""Other ways to reach k centroids: by bisecting, and from a stream."""
