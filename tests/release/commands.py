"""Describe the command line from outside: by its help, and by running it on the recorded files."""

import contextlib
import csv
import io
import json
import pkgutil
import re
import shutil
import tempfile
import tomllib
from pathlib import Path

PROJECT = Path(__file__).parents[2]
METADATA = tomllib.loads((PROJECT / "pyproject.toml").read_text("utf-8"))["project"]
RELEASES = ("0.1.0", "0.2.0")


def record_of(release):
    """The folder that holds what a release offered."""
    return PROJECT / "tests" / "fixtures" / f"release-{release}"


def run(line):
    """The exit status and standard output of a command, whose words hold no spaces."""
    main = pkgutil.resolve_name(METADATA["scripts"]["socp-margin"])
    out = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    status = 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(io.StringIO()):
        try:
            main(line.split())
        except SystemExit as stop:
            status = stop.code or 0
    return status, out.buffer.getvalue().decode()


@contextlib.contextmanager
def among_the_files(release):
    """Work in a copy of the record's folder."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(record_of(release), folder, dirs_exist_ok=True)
        yield


def usage(text):
    """A command's positional arguments and flags, from its help."""
    words = re.findall(r"[A-Z_]+", text.partition("[OPTIONS]")[2].partition("\n\n")[0])
    flags = {}
    options = text[re.search(r"^  -", text, re.MULTILINE).start() :]
    for spelling in re.findall(r"^  (-\S+(?: \S+)*)", options, re.MULTILINE):
        names, value = re.fullmatch(r"((?:-[\w-]+(?:, | / )?)+) ?(\S*).*", spelling).groups()
        choices = re.findall(r"[a-z]+", value) if "|" in value else []
        for name in re.findall(r"-[\w-]+", names):
            flags[name] = {"takes a value": bool(value)} | dict.fromkeys(choices)
    return {"arguments": words, "flags": flags}


def outcome(release, line):
    """A command's exit status, the files that it writes, and the keys of its JSON and CSV."""
    with among_the_files(release):
        before = set(Path().iterdir())
        status, printed = run(line)
        found = {"status": status}
        if "--json" in line:
            answer = json.loads(printed)
            found |= {"keys": keys(answer), "says": answer.get("status")}
        for path in sorted(set(Path().iterdir()) - before):
            if path.suffix == ".csv":
                found[path.name] = next(csv.reader(path.read_text("utf-8").splitlines()))
            elif path.name == "comparison.json":
                content = json.loads(path.read_text("utf-8"))
                found[path.name] = keys(content) | {"versions": None}  # they vary by machine
            else:
                found[path.name] = path.stat().st_size > 0
    return found


def keys(value):
    """JSON without its values. A list of objects is described by its first."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return {"[0]": keys(value[0])}
    return {key: keys(each) for key, each in value.items()} if isinstance(value, dict) else None


def predictions(release, model, table):
    """The scores and classes that ``predict`` adds to a table."""
    with contextlib.chdir(record_of(release)):
        status, printed = run(f"predict {model} {table}")
    assert status == 0
    rows = list(csv.DictReader(printed.splitlines()))
    return [float(row["score"]) for row in rows], [row["prediction"] for row in rows]
