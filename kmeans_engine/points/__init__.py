"""Points, and what policies can ask of them: the interfaces, and their form for rows in this process."""
