"""Studies: stopping rules and policies compared over data sets, ks and seeds."""
