"""Read a ``cvxpy.Problem`` as a conic program, which is the emitter's work in reverse.

CVXPY canonicalises the model, and ``compiled.Compiled`` gives the result the user's names. Nothing
here calls a solver.
"""
