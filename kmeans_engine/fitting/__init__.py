"""What `KMeansClustering` hands off: the course of a fit, refits, and settings as plain data."""
