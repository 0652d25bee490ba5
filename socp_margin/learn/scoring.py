"""Score the rows of a table with a fitted model."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from socp_margin._util.progress import Advance
from socp_margin.data.tables.features import Features
from socp_margin.data.tables.gaps import Gaps
from socp_margin.data.tables.table import Table
from socp_margin.data.tables.writing import ScoreWriter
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
    labels, gaps = model.classes_.tolist(), Gaps(table, drop_missing)
    writer = ScoreWriter(table, stream, columns, labels)
    remedy = "Fill it in, or drop such rows with --drop-missing."
    for rows in Features(table, columns).read(to_copy=True):
        gaps.count(rows, whole := gaps.find(rows, np.isnan(rows.numbers), columns, remedy))
        if not whole.any():
            continue
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            scores = model.decision_function(rows.numbers[whole])
        if not np.isfinite(scores).all():
            line = rows.lines[whole][np.isfinite(scores).argmin()]
            raise InputError(f"{table.place(line)} is too large to score. Check its numbers.")
        sides = (scores > 0).astype(np.intp)
        counts.update(dict(zip(labels, np.bincount(sides, minlength=2).tolist(), strict=True)))
        writer.write(rows, whole, sign_of(model) * scores, sides)
        advance(table.reader.share_read)
    gaps.report()
    stream.flush()
    return counts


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
