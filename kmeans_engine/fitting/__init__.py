"""What `KMeansClustering` hands off: opening the points, the course of a fit, refits, and settings as plain data."""
