"""A random sample from a stream of any length."""

import numpy as np

from socp_margin._util.types import Array


class Reservoir:
    """At most ``size`` of the ``rows`` that were added, each as likely as any other."""

    def __init__(self, size: int, *shape: int) -> None:
        self.rows: Array = np.empty((0, *shape))
        self._size = size
        self._keys = np.empty(0)
        self._rng = np.random.default_rng(0)

    def add(self, rows: Array) -> None:
        """Give each row a random key, and keep the rows with the least keys."""
        keys = self._rng.random(len(rows))
        is_full = len(self._keys) == self._size
        key_to_beat = self._keys[-1] if is_full else 1.0
        entering = np.flatnonzero(keys < key_to_beat)
        if len(entering) > self._size:
            # Only these can stay, and the others of a long block need not be copied.
            entering = entering[np.argpartition(keys[entering], self._size)[: self._size]]
        keys = np.concatenate([self._keys, keys[entering]])
        kept = np.argsort(keys)[: self._size]
        self.rows = np.concatenate([self.rows, np.asarray(rows)[entering]])[kept]
        self._keys = keys[kept]
