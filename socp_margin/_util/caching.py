"""A cached property for objects that live for microseconds."""

from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    cached = cached_property
else:

    class cached(cached_property):
        """``cached_property`` without the lock that Python 3.11 takes, which slows small solves."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value
