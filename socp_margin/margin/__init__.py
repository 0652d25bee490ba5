"""The margin problem.

The model is at the top: ``problem`` and its parts, ``solution`` and ``frontier``. ``solve/`` solves
a problem and checks the answer. ``advice`` explains an infeasible problem by solving others, and
``solving`` joins the two.
"""
