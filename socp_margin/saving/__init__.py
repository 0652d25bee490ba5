"""Fitted models as JSON, in the format that docs/saved-models.md describes."""

import hashlib
import json
from pathlib import Path
from typing import Any

from socp_margin._util.files import PathLike, write_text
from socp_margin._util.json import read_object
from socp_margin._util.versions import versions
from socp_margin.errors import InputError
from socp_margin.saving.fields import DamageError, Fields
from socp_margin.saving.models import decode, encode

FORMAT, VERSION = "socp-margin-model", 1


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model as JSON. A write that fails leaves the old file whole.

    The model is a ``MarginClassifier`` or a ``CertifiedClassifier`` of one. Either may follow
    scikit-learn's standard, robust, min-max or max-abs scalers in a pipeline.
    """
    content = encode(model)
    try:
        decode(Fields(json.loads(json.dumps(content)), "model"))
    except (TypeError, DamageError) as error:  # never write what would not open
        raise InputError(f"This model cannot be saved: {error}. Fit it again.") from error
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": versions()["socp-margin"],
        "sha256": _digest(content),
        "model": content,
    }
    write_text(path, _laid_out(document) + "\n")


def load(path: PathLike) -> Any:
    """Read a model that ``save`` or the command line wrote. Nothing in the file is run.

    On the same machine and libraries, it gives the saved model's scores bit for bit.
    """
    try:
        with Path(path).open("rb") as stream:
            document = read_object(stream, str(path), "a saved model")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its name.") from error
    if document.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a saved model. Give a file from sm.save or 'socp-margin fit -o'."
        )
    try:
        fields = Fields(document, "")
        if (version := fields.count("version")) > VERSION:
            raise InputError(
                f"{path} has format version {version}, which is newer than version {VERSION} that "
                "this release reads. Upgrade socp-margin."
            )
        model = decode(fields.child("model"))
        if "sha256" in document and document["sha256"] != _digest(document["model"]):
            raise DamageError("the model no longer matches its sha256")
    except (DamageError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}. Restore it, or fit again.") from error
    return model


def _digest(content: Any) -> str:
    """Reformatting changes nothing here: keys are sorted, and 1 counts as 1.0."""
    canonical = json.loads(json.dumps(content), parse_int=float)
    text = json.dumps(canonical, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _laid_out(value: Any, margin: str = "") -> str:
    """JSON with a line for each field, and each array of numbers on one line."""
    inner = margin + "  "
    if isinstance(value, dict) and value and "dtype" not in value:
        lines = (f"{inner}{json.dumps(key)}: {_laid_out(v, inner)}" for key, v in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{margin}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _laid_out(v, inner) for v in value) + f"\n{margin}]"
    return json.dumps(value, allow_nan=False)
