"""Read a Pyomo model as a conic program, which is the emitter's work in reverse.

``model.ParsedModel`` finds the linear rows and the cones. ``formulation.Formulation`` makes a
``ConicProgram`` of them, under the ``names`` of the model, and gives that program's answers back in
the model's terms. Nothing here calls a solver.
"""
