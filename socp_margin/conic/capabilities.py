"""What a program may need beyond linear rows, cones and a linear objective to minimise.

A program lists the capabilities that it ``needs``, and a backend declares those that it ``takes``.
``rewriting.py`` bridges the difference.
"""

from enum import Enum


class Capability(Enum):
    """Something that only some backends take. The value names it in a refusal."""

    MAXIMISATION = "an objective to maximise"
    SQUARES = "squares in the objective"
    INTEGERS = "integer variables"
    MATRIX_FREE = "ellipsoids that are known only by their products with vectors"
    SUBSETS = "a limit on the columns that have weights"
