"""What openpyxl does not tell of a workbook: its strict form, and formulas never calculated."""

import re
from collections.abc import Iterator
from typing import IO
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZIP_DEFLATED, ZipFile

_STRICT = b"http://purl.oclc.org/ooxml/"
_STRICT_NAME = re.compile(rb"(?<=[\"'])" + re.escape(_STRICT) + rb"(\w+)/")
_TRANSITIONAL_NAME = rb"http://schemas.openxmlformats.org/\1/2006/"
_FORMULA = re.compile(rb"[<:]f[\s/>]")
_CHUNK_BYTES = 2**20
_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


def is_strict(archive: ZipFile) -> bool:
    """Whether the workbook was saved as Strict Open XML."""
    return "_rels/.rels" in archive.namelist() and _STRICT in archive.read("_rels/.rels")


def write_transitional(archive: ZipFile, stream: IO[bytes]) -> None:
    """Copy a strict workbook in the usual form. For cells, only the namespaces differ."""
    with ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as copy:
        for name in archive.namelist():
            if name.endswith((".xml", ".rels")):
                with copy.open(name, "w", force_zip64=True) as part:
                    for chunk in _chunks(archive, name):
                        part.write(_STRICT_NAME.sub(_TRANSITIONAL_NAME, chunk))


def awaits_calculation(archive: ZipFile, workbook: str) -> bool:
    """Whether the workbook asks to be calculated when opened, as those written by scripts do."""
    settings = fromstring(archive.read(workbook)).find(_MAIN + "calcPr")
    return settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")


def uncalculated(archive: ZipFile, sheet: str, awaited: bool) -> Iterator[tuple[int, str]]:
    """The row and name of each cell whose formula has no value, or 0 while one is ``awaited``."""
    if not any(map(_FORMULA.search, _chunks(archive, sheet))):
        return
    number = 0
    with archive.open(sheet) as part:
        for _, row in iterparse(part):
            if row.tag != _MAIN + "row":
                continue
            number = int(float(row.get("r", number + 1)))
            for place, cell in enumerate(row, 1):
                if cell.find(_MAIN + "f") is not None and not _has_value(cell, awaited):
                    yield number, cell.get("r", f"{place} of row {number}")
            row.clear()


def _has_value(cell: Element, awaited: bool) -> bool:
    if cell.find(_MAIN + "is") is not None:
        return True
    value = cell.findtext(_MAIN + "v")
    if not value:  # A formula may well give the empty text.
        return value is not None and cell.get("t") == "str" and not awaited
    return not (awaited and re.fullmatch(r"0(\.0*)?", value))


def _chunks(archive: ZipFile, name: str) -> Iterator[bytes]:
    """A part's bytes, cut between tags."""
    with archive.open(name) as part:
        rest = b""
        while chunk := part.read(_CHUNK_BYTES):
            whole, end, tail = (rest + chunk).rpartition(b">")
            if end:
                yield whole + end
                rest = tail
            else:  # No tag ends here, and holding on to the bytes would let memory grow.
                yield tail
                rest = b""
        yield rest
