"""The compiled side of the workers' queue: jobs, and the loop that runs them without the GIL."""
