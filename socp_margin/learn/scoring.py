"""Score the rows of a table with a fitted model."""

import csv
import io
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, count
from typing import Any, BinaryIO

import numpy as np

from socp_margin._util.progress import Advance
from socp_margin._util.text import spreadsheet_text
from socp_margin.data.tables.cells import key
from socp_margin.data.tables.features import Features
from socp_margin.data.tables.table import Table
from socp_margin.errors import InputError
from socp_margin.learn.parts import last_step, layout_of, sign_of


def write_scores(
    model: Any,
    table: Table,
    stream: BinaryIO,
    ignore: Sequence[str],
    drop_missing: bool,
    advance: Advance,
) -> Counter[Any]:
    """Write the table as CSV with a score and a prediction for each row, and count the classes."""
    counts = Counter[Any]()
    columns = _columns(model, list(getattr(model, "feature_names_in_", ())), table, ignore)
    header = [[*(spreadsheet_text(table.names[j]) for j in table.columns), *_new_names(table)]]
    for rows in _scored(model, Features(table, columns, drop_missing), counts):
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(chain(header, rows))
        stream.write(text.getvalue().encode(errors="replace"))
        header = []
        advance(table.reader.share_read)
    stream.flush()
    return counts


def _scored(
    fitted: Any, features: Features, counts: Counter[Any]
) -> Iterator[Iterable[Sequence[Any]]]:
    """The output's rows, a block at a time."""
    labels = fitted.classes_.tolist()
    texts = [spreadsheet_text(str(label)) for label in labels]
    sign = sign_of(fitted)
    numeric = set(features.columns)
    for block, X, whole in features.read():
        if not whole.any():
            continue
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            scores = fitted.decision_function(X[whole])
        if not np.isfinite(scores).all():
            line = np.array(block.lines)[whole][np.isfinite(scores).argmin()]
            raise InputError(
                f"{features.table.place(line)} is too large to score. Check its numbers."
            )
        sides = (scores > 0).astype(int).tolist()
        counts.update({labels[side]: size for side, size in Counter(sides).items()})
        kept = (
            block.columns[j]
            if j in numeric
            else [spreadsheet_text(str(c)) for c in block.columns[j]]
            for j in features.table.columns
        )
        added = (sign * scores).tolist(), [texts[side] for side in sides]
        mask = whole.tolist()
        yield zip(*(compress(column, mask) for column in kept), *added, strict=True)


def _columns(fitted: Any, names: list[str], table: Table, ignore: Sequence[str]) -> list[int]:
    """The table's column for each of the model's features."""
    ignored = table.leave_out(ignore)
    if names and table.has_header:
        found = [table.named(name) for name in names]
        if missing := [name for name, j in zip(names, found, strict=True) if j is None]:
            listed = ", ".join(map(repr, missing[:10])) + f" and {len(missing) - 10} more" * (
                len(missing) > 10
            )
            raise InputError(
                f"{table.name} lacks the column{'s' * (len(missing) > 1)} {listed}, which the "
                "model needs. Add or rename them. If the file was misread, give --delimiter or "
                "--skip-lines."
            )
        columns = [j for j in found if j is not None]
        if len(set(columns)) < len(columns):
            twice = table.names[Counter(columns).most_common(1)[0][0]]
            raise InputError(
                f"Two of the model's features match the column {twice!r}. Give each its own."
            )
        return columns

    columns = [j for j in table.columns if j not in ignored]
    trained = layout_of(last_step(fitted, innermost=True))
    if len(columns) != fitted.n_features_in_:
        if ignored or trained is None or trained.width != table.columns[-1] + 1:
            raise InputError(
                f"{table.name} has {len(columns)} columns and the model needs "
                f"{fitted.n_features_in_}, but {'the file' if names else 'the model'} has no names "
                "to match them by. Leave the others out with --ignore."
            )
        columns = [place - 1 for place in trained.features]
    if names or table.has_header or len(columns) < len(table.columns):
        listed = ", ".join(str(j + 1) for j in columns[:12]) + ", …" * (len(columns) > 12)
        table.note(f"With no names to match, took columns {listed} as the features, in that order.")
    return columns


def _new_names(table: Table) -> list[str]:
    taken = set(map(key, table.names))
    pairs = ([f"{name}{f'_{k}' * (k > 1)}" for name in ("score", "prediction")] for k in count(1))
    return next(pair for pair in pairs if taken.isdisjoint(pair))
