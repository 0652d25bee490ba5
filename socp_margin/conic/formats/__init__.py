"""The file formats of other solvers. Each writer takes any conic program."""
