"""The margin problem: its program, its check, its solution and its feasible rates."""
