"""Ways to pick the first centroids, one to a module. They use only what a plug-in can use."""
