"""The arguments that commands share, in groups."""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import typer

from socp_margin._util.files import suffix_of
from socp_margin.errors import InputError
from socp_margin.margin.bounds import BOUNDS


def option(help: str, *flags: str, metavar: str | None = None, **settings: Any) -> Any:
    """An option whose help says what its default is, where that matters."""
    return typer.Option(*flags, help=help, metavar=metavar, show_default=False, **settings)


def rate(text: str) -> float:
    """Parse a rate that is written as 0.05, 0,05 or 5%."""
    digits = text.strip().replace(",", ".")
    try:
        value = float(Decimal(digits.removesuffix("%")) / (100 if digits.endswith("%") else 1))
    except (ArithmeticError, ValueError):
        raise typer.BadParameter(f"{text!r} is not a rate. Write it as 0.05 or 5%.") from None
    if not 0 < value < 1:
        hint = ""
        if 1 <= value < 100 and "%" not in text:
            hint = f" For {digits} percent, write {digits}%."
        raise typer.BadParameter(f"{text} is not strictly between 0 and 1, or 0% and 100%.{hint}")
    return value


def choice(help: str, *words: str, number: str | None = None) -> Any:
    """An option that is one of these words in any case, or perhaps a number."""

    def parse(text: str) -> str | float:
        if text.lower() in words:
            return text.lower()
        if number is not None:
            with suppress(ValueError):
                return float(text.replace(",", "."))
        listed = ", ".join(words) + (", or a number" if number else "")
        raise typer.BadParameter(f"{text!r} is not known. Use one of {listed}.")

    return option(help, metavar="|".join([*words, number] if number else words), parser=parse)


def _decimal(text: str) -> str:
    marks = {".": ".", "point": ".", "dot": ".", ",": ",", "comma": ","}
    if text.lower() not in marks:
        raise typer.BadParameter(f"{text!r} is not a decimal mark. Use point or comma.")
    return marks[text.lower()]


@dataclass(frozen=True)
class TableFlags:
    """The flags that say how to read a table."""

    ignore: Annotated[
        list[str] | None, option("Leave this column out. May be repeated.", metavar="COLUMN")
    ] = None
    drop_missing: Annotated[
        bool, option("Drop rows that lack a number or a label, and say how many.", "--drop-missing")
    ] = False
    delimiter: Annotated[
        str | None,
        option(
            "What separates the cells: one character, tab or space. It is detected by default.",
            metavar="MARK",
        ),
    ] = None
    decimal: Annotated[
        str | None,
        option(
            "The decimal mark. It is detected by default.", metavar="point|comma", parser=_decimal
        ),
    ] = None
    header: Annotated[
        bool | None,
        option(
            "Whether a line names the columns. It is detected by default.", "--header/--no-header"
        ),
    ] = None
    skip_lines: Annotated[
        int, option("Skip this many lines at the top of the file.", metavar="N", min=0, max=10**9)
    ] = 0
    encoding: Annotated[
        str | None,
        option(
            "The text's encoding, such as cp932. Unicode and Windows-1252 are detected.",
            metavar="NAME",
        ),
    ] = None
    sheet: Annotated[
        str | None, option("A workbook's sheet, by name or position.", metavar="NAME")
    ] = None


@dataclass(frozen=True)
class ModelFlags:
    """The flags that say which classes to tell apart, at what rates, and how to estimate them."""

    label: Annotated[
        str | None,
        option("The column of classes: a name, or a position counted from 1.", metavar="COLUMN"),
    ] = None
    positive: Annotated[
        list[str] | None,
        option(
            "The class that must not be missed. It may be left out for 0/1, -1/1, "
            "true/false and yes/no.",
            metavar="VALUE",
        ),
    ] = None
    one_vs_rest: Annotated[
        bool,
        option(
            "Count every class but --positive as negative. --positive may then be repeated.",
            "--one-vs-rest",
        ),
    ] = False
    categorical: Annotated[
        list[str] | None,
        option("Read this column's codes as categories. May be repeated.", metavar="COLUMN"),
    ] = None
    impute: Annotated[
        bool,
        option(
            "Fill missing numbers with the median, and add a feature that marks them.", "--impute"
        ),
    ] = False
    max_fnr: Annotated[
        float | None,
        option(
            "The share of positives that may be missed, as 0.05 or 5%.", metavar="RATE", parser=rate
        ),
    ] = None
    max_fpr: Annotated[
        float | None,
        option(
            "The share of negatives that may raise a false alarm, as 0.3 or 30%.",
            metavar="RATE",
            parser=rate,
        ),
    ] = None
    bound: Annotated[
        Any,
        choice(
            "What the worst case assumes of the scores: nothing (chebyshev, the default), one "
            "peak, or a normal distribution.",
            *BOUNDS,
        ),
    ] = None
    scale: Annotated[
        Any,
        choice(
            "Standardise each column (the default), map its quantiles to a normal distribution, "
            "which suits skewed data, or leave it. A wide LIBSVM file is left as it is.",
            "standard",
            "quantile",
            "none",
        ),
    ] = None
    shrinkage: Annotated[
        Any,
        choice(
            "Shrink each covariance towards a multiple of the identity, which helps with few rows. "
            "The default is none, but auto with a kernel, and up to 0.85 for a wide LIBSVM file.",
            "none",
            "auto",
            number="0..1",
        ),
    ] = None
    kernel: Annotated[
        Any, choice("The boundary's shape. The default is linear.", "linear", "rbf", "poly")
    ] = None
    gamma: Annotated[
        Any,
        choice("The kernel's scale, as in scikit-learn's SVC.", "scale", "auto", number="NUMBER"),
    ] = "scale"
    degree: Annotated[
        int, option("The degree of the poly kernel. The default is 3.", metavar="N", min=1, max=100)
    ] = 3
    coef0: Annotated[
        float, option("The constant term of the poly kernel. The default is 0.", metavar="NUMBER")
    ] = 0.0
    landmarks: Annotated[
        int | None,
        option(
            "Approximate the kernel from this many rows. The default is 1,000 if the table has "
            "over 3,000.",
            metavar="N",
            min=1,
        ),
    ] = None


def argument(metavar: str, help: str) -> Any:
    """A file to read. Our own checks say what is wrong with it."""
    return typer.Argument(metavar=metavar, help=help, show_default=False, readable=False)


def output(help: str) -> Any:
    """The option -o."""
    return option(help, "--output", "-o", metavar="FILE", readable=False)


_TABLE = (
    "A table: CSV or other delimited text, xlsx, Parquet, ARFF or LIBSVM, perhaps gzipped. Give - "
    "for standard input."
)
TableFile = Annotated[Path, argument("DATA", _TABLE)]
ProblemFile = Annotated[
    Path, argument("DATA", f"{_TABLE} Or a JSON file of means and covariances.")
]
ModelFile = Annotated[Path, argument("MODEL", "A model from 'fit -o' or sm.save.")]
ReportFile = Annotated[Path | None, option("Write a report, such as report.html.", metavar="FILE")]
AsJson = Annotated[bool, option("Print the result as one JSON object.", "--json")]
PAGE_SUFFIXES = (".html", ".htm")


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass parameter as an option of its own."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        group = parameter.annotation
        if is_dataclass(group) and isinstance(group, type):
            groups[name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def flat(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    flat.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flat


def check_output(
    path: Path | None, others: Sequence[Path | None], suffixes: Sequence[str] = ()
) -> None:
    """Refuse, before any work, an output that cannot be written or that is one of ``others``."""
    if path is None:
        return
    for other in others:
        if other is not None and _is_same_file(path, other):
            name = "the file on standard input" if str(other) == "-" else other
            raise InputError(f"Writing {path} would overwrite {name}. Choose another name.")
    if suffixes:
        suffix_of(path, tuple(suffixes))
    # Unlike Path.is_dir, os.path.isdir does not raise for a name that is too long.
    if str(path) == "-" or os.path.isdir(path) or not os.path.isdir(path.parent):  # noqa: PTH112
        raise InputError(f"Cannot write {path}. Name a file in a folder that exists.")


def _is_same_file(path: Path, other: Path) -> bool:
    try:
        known = os.fstat(sys.stdin.fileno()) if str(other) == "-" else other.stat()
        return path.is_file() and os.path.samestat(path.stat(), known)
    except (OSError, ValueError, AttributeError):
        # One of the files does not exist yet, or there is no standard input.
        return os.path.realpath(path) == os.path.realpath(other)
