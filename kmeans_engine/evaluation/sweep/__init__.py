"""The parts of `choose_k`: good starts for each k, its silhouette, and the ks that stand out."""
