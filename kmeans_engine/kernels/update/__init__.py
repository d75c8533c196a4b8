"""Moving centroids: the sums of clusters, and the other rules that change a mean."""
