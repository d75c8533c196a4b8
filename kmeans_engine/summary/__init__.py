"""Clusters explained in the table's own terms, and the tables that show them."""
