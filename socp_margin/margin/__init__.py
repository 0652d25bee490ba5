"""The margin problem.

The model is at the top: ``problem`` and its parts, ``frontier``, and ``solution``, which is an
``outcome`` with its ``messages`` and ``notebook`` tables. ``solve/`` solves a problem and checks
the answer. ``advice`` explains an infeasible problem by solving others, and ``solving`` joins them.
"""
