"""`fit_many`: many datasets, each clustered by itself."""
