"""The software behind a result."""

import platform
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import metadata

# Each lookup parses a package's whole description, which takes longer than a small solve.
_installed_version = cache(metadata.version)


def versions(packages: Iterable[str] = ()) -> dict[str, str]:
    """The versions of Python, this library, NumPy, SciPy and those of ``packages`` installed.

    A program that is no Python distribution states its own version, as in "ipopt==3.14.19".
    """
    found = {"python": platform.python_version()}
    for package in ("socp-margin", "numpy", "scipy", *packages):
        name, _, stated = package.partition("==")
        with suppress(metadata.PackageNotFoundError):
            found[name] = stated or _installed_version(name)
    return found
