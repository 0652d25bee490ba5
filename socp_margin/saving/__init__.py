"""Fitted models as JSON, in the format that docs/file-formats.md describes."""

import hashlib
import json
from pathlib import Path
from typing import Any

from msgspec import UNSET, Struct

from socp_margin._util.files import PathLike, write_text
from socp_margin._util.json import FieldError, convert, read_object, require
from socp_margin._util.versions import versions
from socp_margin._util.wrappers import innermost
from socp_margin.errors import InputError
from socp_margin.estimators.fitted import layout_of
from socp_margin.margin.solution import Solution
from socp_margin.saving.arrays import Count
from socp_margin.saving.kinds import Stored, decode, encode

# Importing these modules registers the kinds of estimator that they can store.
from socp_margin.saving.own import classifiers, cv, encoder  # noqa: F401
from socp_margin.saving.own.solutions import classifier_of
from socp_margin.saving.sklearn import composites, encoders, scalers  # noqa: F401

FORMAT = "socp-margin-model"
VERSION = 5


class _Header(Struct):
    """What a file of any version states, however the rest of it is laid out."""

    version: Count


class _File(_Header):
    """The top of a file."""

    model: Stored
    sha256: Any = UNSET


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model to a JSON file.

    Unlike a pickle, the file runs no code when it is loaded, and it opens in every later release.

    Parameters
    ----------
    model : fitted classifier or Solution
        A ``MarginClassifier``, a ``MarginClassifierCV`` or a ``CertifiedClassifier`` of either. It
        may follow scikit-learn's scalers, ``QuantileTransformer``, ``SimpleImputer``,
        ``OneHotEncoder`` and ``ColumnTransformer`` in a pipeline. A ``Solution`` is saved as the
        ``MarginClassifier`` that predicts alike.
    path : str or path-like
        The file to write. One that exists is replaced, but is left whole if the write fails.

    Raises
    ------
    InputError
        If the model is not fitted, if it has a step or a setting that cannot be saved, which the
        message names, or if the file cannot be written.

    See Also
    --------
    load : Reads the file back.

    Notes
    -----
    The file holds some of the training data: a kernel model's rows, the values of each category,
    and quantiles, among them a column's extremes.

    Examples
    --------
    >>> import socp_margin as sm
    >>> model = sm.MarginClassifier(0.2, 0.2).fit([[0], [2], [8], [10]], [0, 0, 1, 1])
    >>> sm.save(model, "model.json")
    >>> sm.load("model.json")
    MarginClassifier(max_fnr=0.2, max_fpr=0.2)
    """
    if isinstance(model, Solution):
        model = classifier_of(model)
    # Read the model back first, so that no file is written that would not open as the same model.
    try:
        content = encode(model, "classifier")
        again = encode(_decode_model(json.loads(json.dumps(content))), "classifier")
        require("the model", again == content, "the same when it is read back")
    except (TypeError, FieldError) as error:
        raise InputError(f"This model cannot be saved: {error}. Fit it again.") from error
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": versions()["socp-margin"],
        "sha256": _digest(content),
        "model": content,
    }
    write_text(path, _format_json(document) + "\n")


def load(path: PathLike) -> Any:
    """Read a model that ``save`` or the command line wrote.

    Nothing in the file is run.

    Parameters
    ----------
    path : str or path-like
        The file, which may be from this release or any earlier one.

    Returns
    -------
    classifier or Pipeline
        The fitted model. On the same machine and libraries, it gives the saved model's scores bit
        for bit.

    Raises
    ------
    InputError
        If the file cannot be read, is not a saved model, is damaged, or has a newer format.

    See Also
    --------
    save : Writes the file.

    Examples
    --------
    >>> import socp_margin as sm
    >>> X, y = [[0], [2], [8], [10]], ["low", "low", "high", "high"]
    >>> sm.save(sm.MarginClassifier(0.2, 0.2).fit(X, y), "model.json")
    >>> sm.load("model.json").predict([[4], [6]]).tolist()
    ['low', 'high']
    """
    try:
        with Path(path).open("rb") as stream:
            content = read_object(stream, str(path), "a saved model")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its name.") from error
    if content.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a saved model. Give a file from sm.save or 'socp-margin fit -o'."
        )
    try:
        version = convert(content, _Header).version
        if version > VERSION:
            raise InputError(
                f"{path} has format version {version}, which is newer than version {VERSION} that "
                "this release reads. Upgrade socp-margin."
            )
        document = convert(content, _File)
        model = _decode_model(document.model)
        if document.sha256 is not UNSET and document.sha256 != _digest(document.model):
            raise FieldError("the model", "no longer matches its sha256")
    except (FieldError, RecursionError) as error:
        subject = "it " if isinstance(error, FieldError) and not error.place else ""
        raise InputError(
            f"{path} is damaged: {subject}{error}. Restore it, or fit again."
        ) from error
    return model


def _decode_model(content: Stored) -> Any:
    """The whole model, whose record of its table must agree with its first step."""
    model = decode(content, "classifier", "model")
    if layout := layout_of(innermost(model)):
        n = model.n_features_in_
        require("table.features", len(layout.features) == n, f"of length {n}")
    return model


def _digest(content: Any) -> str:
    """A checksum that survives reformatting, since keys are sorted and 1 counts as 1.0."""
    canonical = json.loads(json.dumps(content), parse_int=float)
    text = json.dumps(canonical, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _format_json(value: Any, indent: str = "") -> str:
    """JSON with a line for each field, and each array of numbers on one line."""
    inner = indent + "  "
    if isinstance(value, dict) and value and "dtype" not in value:
        lines = (f"{inner}{json.dumps(key)}: {_format_json(v, inner)}" for key, v in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _format_json(v, inner) for v in value) + f"\n{indent}]"
    return json.dumps(value, allow_nan=False)
