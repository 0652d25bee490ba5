"""Writers for the file formats of other solvers. Each takes any conic program."""
