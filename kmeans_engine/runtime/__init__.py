"""What every layer needs of Python and the system: types, checks, limits, CPUs, forks and files."""
