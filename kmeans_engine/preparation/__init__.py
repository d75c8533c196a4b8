"""How the columns of a mixed table become coordinates."""
