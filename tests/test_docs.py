"""The manual's examples print what it shows, and its links lead somewhere.

Each page runs from top to bottom, in a folder of its own that holds what `make demo` writes and
a copy of examples/. Later blocks see the files and the Python names that earlier ones made.

- A `python` block is executed.
- An `sh` block is run a command at a time, and a backslash continues a line. A plain `socp-margin`
  command runs in this process. Any other, or one with pipes, redirections or variables, gets a
  bash of its own, so `cd` and `export` do not last. Each must exit with 0, or as a comment on it
  says: `# exits with 3`. Commands that install or start servers (`NOT_RUN`) are left out.
- A `text` block shows the output of an example, if that is the block before it and no heading
  parts them. Standard output and standard error are taken together, as a terminal shows them.
- `<!-- not run: the reason -->` on the line above a block exempts it, be it example or output.

The output shown must be the whole output, with these allowances:

- A line of `...` stands for any lines, and `...` at the end of a line for the rest of it.
- Blank lines, the width of spaces and lines of progress do not count.
- A number with decimals may be off by one in its last digit, or by one part in 100,000. Numbers
  below 1e-6 are rounding errors, and all alike. Whole numbers are exact.
- Times (`0.3 s`, `12 ms`, `2 seconds`) may be anything, as may the cells of a table under a
  heading in `UNSTEADY`. Two or more spaces part a table's cells.
"""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, redirect_stderr
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pytest

from socp_margin.cli import main
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]

NOT_RUN = re.compile(
    r"(make|pip|python3? -m (pip|venv)|(source|\.) \S*/activate|dask (scheduler|worker))(\s|$)"
)
UNSTEADY = {"seconds", "iterations", "gap", "violation", "w diff", "b diff"}
UNSTEADY |= {"solver", "model", "check", "relative", "fastest", "within 2×", "within 10×"}

BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w*)[^\n]*\n(.*?)^```$", re.M | re.S)
NUMBER = re.compile(r"([-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
TIME = re.compile(rf"{NUMBER.pattern} ?(s|ms|seconds?)\b")
PROGRESS = re.compile(r"[^:]+: \d+%")


class Example(NamedTuple):
    """A block to run, with the line that it starts on and the output that the page shows."""

    language: str
    code: str
    line: int
    shown: str | None = None


def commands(code):
    lines = map(str.strip, code.replace("\\\n", "").splitlines())
    return [line for line in lines if line and line[0] != "#" and not NOT_RUN.match(line)]


def examples(page):
    text, found, last_end = page.read_text(encoding="utf-8"), [], None
    for block in BLOCK.finditer(text):
        exempt, language, code = block.groups()
        follows = last_end and not re.search(r"^#+ ", text[last_end : block.start()], re.M)
        last_end = None
        if exempt:
            continue
        if language == "python" or (language == "sh" and commands(code)):
            found.append(Example(language, code, text.count("\n", 0, block.start(3)) + 1))
            last_end = block.end()
        elif language == "text" and follows:
            found[-1] = found[-1]._replace(shown=code)
    return found


def exit_status(command):
    words = shlex.split(command, comments=True)
    if words[0] == "socp-margin" and not re.search(r"[|&;<>$`*~]", command):
        with pytest.raises(SystemExit) as stop:
            main(words[1:])
        return stop.value.code or 0
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    shell = ["bash", "-o", "pipefail", "-ec", command]
    return subprocess.run(
        shell, env=os.environ | {"PATH": path}, stderr=subprocess.STDOUT
    ).returncode


def steady_lines(output):
    """The lines that are not blank, with single spaces, and with * for what varies by the run."""
    lines, headings = [], []
    for line in output.splitlines():
        cells = re.split(r"\s{2,}", line.strip())
        if len(cells) > 2 and UNSTEADY & set(cells):
            headings = cells
        elif len(cells) == len(headings):
            cells = ["*" if h in UNSTEADY else c for h, c in zip(headings, cells, strict=True)]
        elif cells != ["..."]:
            headings = []
        lines.append(TIME.sub("*", " ".join(cells)))
    return list(filter(None, lines))


def same_number(shown, real):
    shown, real = Decimal(shown), Decimal(real)
    if max(abs(shown), abs(real)) < 1e-6:
        return True
    place = shown.as_tuple().exponent
    slack = max(Decimal(10) ** place, abs(shown) / 100_000) if place else 0
    return abs(shown - real) <= slack


def same_line(shown, real):
    # Words and numbers alternate.
    wanted, found = NUMBER.split(shown.removesuffix("...")), NUMBER.split(real)
    if shown.endswith("...") and len(found) >= len(wanted):
        found = [*found[: len(wanted) - 1], found[len(wanted) - 1][: len(wanted[-1])]]
    return wanted[::2] == found[::2] and all(map(same_number, wanted[1::2], found[1::2]))


def same_output(shown, real):
    lines = steady_lines(real)
    reached = {0}  # the numbers of real lines that the lines shown so far can account for

    def past_progress():
        for i, line in enumerate(lines):
            if i in reached and PROGRESS.fullmatch(line):
                reached.add(i + 1)
        return reached

    for line in steady_lines(shown):
        if line == "..." and reached:
            reached = set(range(min(reached), len(lines) + 1))
        else:
            reached = {i + 1 for i in past_progress() - {len(lines)} if same_line(line, lines[i])}
    return len(lines) in past_progress()


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """What the examples may read in a fresh clone after `make demo`."""
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "examples", folder / "examples")
    with chdir(folder):
        runpy.run_path("examples/demo_data.py")
    return folder


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, clone, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(shutil.copytree(clone, tmp_path / "clone"))
    namespace = {}
    for language, code, line, shown in examples(page):
        capfd.readouterr()
        with redirect_stderr(sys.stdout):
            if language == "python":
                exec(compile("\n" * (line - 1) + code, str(page), "exec"), namespace)
            else:
                for command in commands(code):
                    stated = re.search(r"# exits with (\d+)", command)
                    assert exit_status(command) == (int(stated[1]) if stated else 0), command
        if shown is not None:
            real = capfd.readouterr().out
            assert same_output(shown, real), f"{page.name}:{line} prints:\n{real}"


@pytest.mark.parametrize(
    ("shown", "real", "same"),
    [
        ("t  4.8961", "t 4.8962\n\n", True),
        ("t 4.8961", "t 4.8971", False),
        ("6 of 212", "7 of 212", False),
        ("optimal", "infeasible", False),
        ("gap of 1e-13, in 0.3 s", "gap of 4e-15, in 12 ms", True),
        ("gap of 1e-13", "gap of 1e-03", False),
        ("a\n...\nd", "a\nb\nc\nd", True),
        ("a\n...\nd", "a\nd\nc", False),
        ("a", "a\nb", False),
        ("python ...", "python 3.11.7, numpy 2.0.0", True),
        ("python ...", "numpy 2.0.0", False),
        ("done", "Reading: 40%\ndone", True),
        ("name  t  seconds\nscs  1.5  0.01", "name  t  seconds\nscs  1.5  0.92", True),
        ("name  t  seconds\nscs  1.5  0.01", "name  t  seconds\nscs  2.5  0.01", False),
    ],
)
def test_what_counts_as_the_same_output(shown, real, same):
    assert same_output(shown, real) is same


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
