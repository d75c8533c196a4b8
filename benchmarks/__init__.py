"""kmeans_engine beside its peers. `make bench ARGS=--help` lists the options."""
