"""The software behind a result."""

import platform
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata


def versions(packages: Iterable[str] = ()) -> dict[str, str]:
    """The versions of Python, this library, NumPy, SciPy and those of ``packages`` installed."""
    found = {"python": platform.python_version()}
    for package in ("socp-margin", "numpy", "scipy", *packages):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found
