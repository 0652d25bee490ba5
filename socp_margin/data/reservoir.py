"""A random sample from a stream of any length."""

import numpy as np

from socp_margin._util.types import Array


class Reservoir:
    """At most ``size`` of the ``rows`` that were added, each as likely as any other."""

    def __init__(self, size: int, *shape: int) -> None:
        self.rows: Array = np.empty((0, *shape))
        self._size, self._keys, self._rng = size, np.empty(0), np.random.default_rng(0)

    def add(self, rows: Array) -> None:
        """Give each row a random key, and keep the rows with the least keys."""
        keys = self._rng.random(len(rows))
        entering = np.flatnonzero(keys < (self._keys[-1] if len(self._keys) == self._size else 1))
        keys = np.concatenate([self._keys, keys[entering]])
        kept = np.argsort(keys)[: self._size]
        self.rows = np.concatenate([self.rows, np.asarray(rows)[entering]])[kept]
        self._keys = keys[kept]
