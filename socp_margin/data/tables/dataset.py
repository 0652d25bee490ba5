"""Labelled rows, read once and kept as numbers in a temporary file."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from socp_margin._util.types import Array
from socp_margin.data.batches import Batches
from socp_margin.data.tables import cells
from socp_margin.data.tables.features import Features
from socp_margin.data.tables.gaps import Gaps
from socp_margin.data.tables.labels import Labels
from socp_margin.data.tables.table import Table
from socp_margin.errors import InputError

_BATCH = 2**18  # numbers
_ID = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid)$"
    r"|^(id[\W_].*|index|idx|row|no\.?|nr\.?|#|unnamed: 0|__index_level_0__)$)"
    r"|[a-z]I[dD]$"
)


class Dataset:
    """A table's labelled ``rows``, with the positions and ``names`` of its feature ``columns``."""

    def __init__(
        self,
        table: Table,
        stack: ExitStack,
        label: str,
        positive: str | None,
        ignore: Sequence[str],
        drop_missing: bool,
        advance: Callable[[float], None],
    ) -> None:
        self.table, self.label = table, table.find(label, "--label")
        ignored = table.leave_out(ignore)
        if self.label in ignored:
            raise InputError(f"--ignore names the label column, {label}. Leave that flag out.")
        self.columns = [j for j in table.columns if j != self.label and j not in ignored]
        if not self.columns:
            raise InputError(
                f"{table.name} has no feature columns beside the label. Check --ignore and "
                "--delimiter."
            )
        self.names = [table.names[j] for j in self.columns]
        for name in self.names:
            table.named(name)  # a saved model must be able to find each one again
        if ignored:
            listed = ", ".join(table.names[j] for j in sorted(ignored))
            table.note(f"Ignored {len(ignored)} column{'s' * (len(ignored) > 1)}: {listed}.")

        self._file = stack.enter_context(tempfile.SpooledTemporaryFile(2**22))  # noqa: SIM115
        gaps, labels = Gaps(table, drop_missing), Labels(table, self.label)
        counts = np.zeros(2, dtype=int)
        remedy = (
            "Fill it in, drop such rows with --drop-missing, or leave the column out with --ignore."
        )
        for rows in Features(table, self.columns, [self.label]).read():
            X, (values, found) = rows.numbers, rows.texts[0]
            absent = np.array([cells.key(value) in cells.NO_LABEL for value in values])[found]
            missing = np.column_stack([np.isnan(X), absent])
            gaps.count(rows, whole := gaps.find(rows, missing, [*self.columns, self.label], remedy))
            codes = labels.codes([values[k] for k in found[whole]], rows.lines[whole].tolist())
            counts += np.bincount(codes.astype(int), minlength=2)
            self._file.write(np.column_stack([X[whole], codes]).tobytes())
            advance(table.reader.share_read)
        gaps.report()
        self._positive = labels.positive(positive)
        order = [self._positive, 1 - self._positive]
        sizes = int(counts[order[0]]), int(counts[order[1]])
        self.rows = Batches(self._batches, np.array(labels.values)[order], sizes, len(self.columns))
        self.dropped = gaps.dropped
        self._warn_of_ids()

    def _batches(self) -> Iterator[tuple[Array, NDArray[np.bool_]]]:
        """The rows in order, and which are positive. A batch is worth merging into a covariance."""
        rows, width = self.rows.shape[0], len(self.columns) + 1
        height = max(_BATCH // width, 4 * width)
        for start in range(0, rows, height):
            self._file.seek(8 * width * start)
            data = self._file.read(8 * width * min(height, rows - start))
            batch = np.frombuffer(data).reshape(-1, width)
            yield batch[:, :-1], batch[:, -1] == self._positive

    def _warn_of_ids(self) -> None:
        X, _ = next(self._batches())
        for j, name, values in zip(self.columns, self.names, X[:2000].T, strict=True):
            if _ID.search(name) or _counts_rows(values):
                self.table.note(
                    f"Warning: {name!r} looks like a row id, and is being used as a feature. If it "
                    f"is one, leave it out with --ignore {j + 1}."
                )


def _counts_rows(values: Array) -> bool:
    """Whether whole numbers that hardly repeat mostly rise, or run without gaps in some order."""
    if len(values) < 8 or (values % 1).any():
        return False
    distinct = np.unique(values)
    rising = (np.diff(values) > 0).mean() > 0.75 and len(values) >= 20
    dense = distinct[-1] - distinct[0] < 1.1 * len(values)
    return len(distinct) > 0.85 * len(values) and bool(rising or dense)
