"""A class or one of its subgroups: the unit that a rate applies to."""

from typing import Any, NamedTuple

from socp_margin.data.labels import Side

SIDES = ("positive", "negative")
RATE_NAMES = ("max_fnr", "max_fpr")


class Stratum(NamedTuple):
    """A whole class or, if the class is ``divided``, one subgroup of it.

    Any hashable value can name a subgroup, None included, so ``subgroup`` alone cannot say whether
    the class is divided.
    """

    side: Side
    divided: bool = False
    subgroup: Any = None

    @property
    def class_name(self) -> str:
        """The word for its class: "positive" or "negative"."""
        return SIDES[self.side]

    @property
    def rate_name(self) -> str:
        """The argument that limits its errors: "max_fnr" or "max_fpr"."""
        return RATE_NAMES[self.side]

    @property
    def name(self) -> str:
        """The name of its block in the program, such as "positive[north]"."""
        return f"{self.class_name}[{self.subgroup}]" if self.divided else self.class_name

    @property
    def sign(self) -> int:
        """The sign that its scores should have."""
        return -1 if self.side else 1


WHOLE_CLASSES = (Stratum(Side.POSITIVE), Stratum(Side.NEGATIVE))
