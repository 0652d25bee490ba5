"""Run command lines with nothing importable but what the default install brings.

Reads the lines of each release from standard input as JSON, and prints their outcomes.
"""

import json
import sys
from importlib import machinery, metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.release.commands import METADATA, outcome


def brought_by(requirements):
    """The distributions that these requirements install here."""
    seen, waiting = set(), [(text, "") for text in requirements]
    while waiting:
        text, extra = waiting.pop()
        needed = Requirement(text)
        if needed.marker is None or needed.marker.evaluate({"extra": extra}):
            name = canonicalize_name(needed.name)
            for _, wanted in {(name, each) for each in ("", *needed.extras)} - seen:
                seen.add((name, wanted))
                waiting += [(each, wanted) for each in metadata.requires(name) or []]
    return {name for name, _ in seen}


def hide_the_extras():
    kept = brought_by(METADATA["dependencies"]) | {METADATA["name"]}
    hidden = {
        module
        for module, owners in metadata.packages_distributions().items()
        if kept.isdisjoint(map(canonicalize_name, owners))
    } - {"tests"}

    class Finder(machinery.PathFinder):
        @classmethod
        def find_spec(cls, name, path=None, target=None):
            return None if name in hidden else super().find_spec(name, path, target)

    sys.meta_path[sys.meta_path.index(machinery.PathFinder)] = Finder
    assert "pytest" in hidden


if __name__ == "__main__":
    hide_the_extras()
    outcomes = {
        release: {line: outcome(release, line) for line in lines}
        for release, lines in json.load(sys.stdin).items()
    }
    print(json.dumps(outcomes))
