"""Fail unless every floor in pyproject.toml is the very version installed.

A floor that was never released, or that another package rules out, is passed over by the
resolver without a word, and so would go untested.
"""

import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [
    lines
    for name, lines in project["optional-dependencies"].items()
    if name not in ("lint", "docs", "bench")
]

faults = []
for needed in (Requirement(line) for lines in (project["dependencies"], *extras) for line in lines):
    if needed.name == project["name"] or (needed.marker and not needed.marker.evaluate()):
        continue
    floors = [Version(limit.version) for limit in needed.specifier if limit.operator == ">="]
    if floors != [Version(lowest := version(needed.name))]:
        faults.append(f"{needed} installs {lowest} at the lowest. Make that its floor.")
sys.exit("\n".join(faults) or None)
