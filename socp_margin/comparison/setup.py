"""What is compared, under which settings, and on what machine."""

import os
import platform
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from socp_margin._util.text import count_of
from socp_margin.conic import Backend, ConicProgram
from socp_margin.conic.calling import SolveArguments
from socp_margin.conic.capabilities import Capability
from socp_margin.conic.registry import (
    NotInstalledError,
    available_backends,
    canonical_name,
    integer_backends,
    load_backend,
)
from socp_margin.conic.rewriting import rewrite_for, why_declined
from socp_margin.errors import InputError
from socp_margin.margin.problem import MarginProblem
from socp_margin.models.reading import is_model, program_of
from socp_margin.solving import choose

# Any stands for a CVXPY or Pyomo model, whose classes are not imported here.
Problem: TypeAlias = MarginProblem | ConicProgram | Any
Problems: TypeAlias = Problem | Mapping[str, Problem] | Iterable[Problem]
Backends: TypeAlias = str | Backend | Iterable[str | Backend] | Mapping[Any, Any] | None

_LIMITS = ("tol", "max_iter", "time_limit")


class Entry(NamedTuple):
    """A backend under one setting. ``options`` are its own, and ``arguments`` all that apply."""

    label: str
    backend: str | Backend
    options: Mapping[str, Any]
    arguments: SolveArguments

    @property
    def name(self) -> str:
        """What the backend is called, whatever the label."""
        return _name(self.backend)


@dataclass(frozen=True)
class Setup:
    """The conditions of a comparison, which a report states.

    ``settings`` describes each label that does not spell out its backend and options, and
    ``command`` would repeat the run.
    """

    repeats: int = 1
    time_limit: float | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    hardware: str = ""
    command: str = ""


def named_problems(given: Problems) -> dict[str, Problem]:
    """The problems, programs and models by name. Those of a sequence are numbered from 1."""
    # A Pyomo model is itself iterable.
    if is_model(given) or isinstance(given, str) or not isinstance(given, Iterable):
        pairs = [(f"the {_kind(given)}", given)]
    elif isinstance(given, Mapping):
        pairs = [(str(name), each) for name, each in given.items()]
    else:
        pairs = [(f"{_kind(each)} {k}", each) for k, each in enumerate(given, 1)]
    for _, each in pairs:
        if not isinstance(each, MarginProblem):
            program_of(each)  # What cannot be read is refused before any time is spent.
    named = dict(pairs)
    if len(named) < len(pairs):
        raise InputError("Two problems have names that read alike. Rename one of them.")
    return named


def has_integers(problem: Problem) -> bool:
    """Whether it has integer variables or ``max_features``."""
    if isinstance(problem, MarginProblem):
        return problem.conditions.has_integers
    return program_of(problem).has_integers


def default_backends(problems: Iterable[Problem]) -> list[str]:
    """All that can run here, or for a problem with integers those that take it."""
    usual = available_backends()
    names: list[str] = []
    for problem in problems:
        names += _taking_integers(problem, usual) if has_integers(problem) else usual
    return list(dict.fromkeys(names))


def _taking_integers(problem: Problem, usual: list[str]) -> list[str]:
    """The backend that ``solve`` would choose, then the others that take the program."""
    program = program_of(problem)
    try:
        names = [choose(problem if isinstance(problem, MarginProblem) else program, "auto")[1]]
    except NotInstalledError:
        names = ["scip"]  # Its row will say how to install it.
    for name in (*usual, *integer_backends()):
        backend = load_backend(name)
        if Capability.INTEGERS in backend.takes:
            rewritten, _ = rewrite_for(backend, program, None)
            if why_declined(backend, rewritten) is None:
                names.append(name)
    return names


def entries_of(given: Backends, shared: SolveArguments) -> list[Entry]:
    """An entry for each backend and setting, with labels that differ."""
    entries: dict[str, Entry] = {}
    seen = set()
    for label, backend, options in _runs_asked_for(given):
        # A repeat of the same backend under the same label and options is run only once.
        which = _name(backend) if isinstance(backend, str) else id(backend)
        identity = (label, which, repr(options))
        if identity in seen:
            continue
        seen.add(identity)
        limits = {key: options.get(key, getattr(shared, key)) for key in _LIMITS}
        extra = {key: value for key, value in options.items() if key not in _LIMITS}
        unique = _unused_label(label, entries)
        entries[unique] = Entry(unique, backend, options, SolveArguments(**limits, extra=extra))
    return list(entries.values())


def setup_of(
    entries: Sequence[Entry], shared: SolveArguments, repeats: int, command: str | None
) -> Setup:
    """The conditions of a run here. Without a ``command``, it is given as a call in Python."""
    settings = {}
    for entry in entries:
        if entry.label == _with_options(entry.name, entry.options):
            continue  # The label says it all.
        settings[entry.label] = entry.name
        if entry.options:
            settings[entry.label] += f" with {_as_keywords(entry.options)}"
    return Setup(
        repeats=repeats,
        time_limit=shared.time_limit,
        settings=settings,
        hardware=_hardware(),
        command=command or _call_in_python(entries, shared, repeats),
    )


def _unused_label(label: str, taken: Container[str]) -> str:
    """The label, or if that is taken "label 2", and so on."""
    unused = label
    copies = 1
    while unused in taken:
        copies += 1
        unused = f"{label} {copies}"
    return unused


def _with_options(label: str, options: Mapping[str, Any]) -> str:
    return f"{label} ({_as_keywords(options)})" if options else label


def _as_keywords(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in options.items())


def _call_in_python(entries: Sequence[Entry], shared: SolveArguments, repeats: int) -> str:
    """The call of ``compare`` that would repeat the run."""
    arguments = ["problem", f"backends={_backends_in_python(entries)}"]
    for key in _LIMITS:
        if (value := getattr(shared, key)) is not None:
            arguments.append(f"{key}={value!r}")
    if repeats > 1:
        arguments.append(f"repeats={repeats}")
    return f"sm.compare({', '.join(arguments)})"


def _backends_in_python(entries: Sequence[Entry]) -> str:
    """The ``backends`` argument that gives these entries: a list if that will do, or a mapping."""
    if all(entry.label == entry.name and not entry.options for entry in entries):
        return "[" + ", ".join(map(_backend_in_python, entries)) + "]"
    items = []
    for entry in entries:
        backend = _backend_in_python(entry)
        options = [f"{key!r}: {value!r}" for key, value in entry.options.items()]
        if backend != repr(entry.label):
            options.insert(0, f"'backend': {backend}")
        items.append(f"{entry.label!r}: " + "{" + ", ".join(options) + "}")
    return "{" + ", ".join(items) + "}"


def _backend_in_python(entry: Entry) -> str:
    return repr(entry.name) if isinstance(entry.backend, str) else f"{entry.name}()"


def _hardware() -> str:
    """The processor, memory and operating system, without the machine's name."""
    import psutil

    processor = platform.machine()
    with suppress(OSError):
        described = Path("/proc/cpuinfo").read_text(errors="replace")
        if model := re.search(r"^model name\s*: (.+)", described, re.MULTILINE):
            processor = model[1]
    # Where the system tells, only the cores that this process may use are counted.
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    gibibytes = psutil.virtual_memory().total / 2**30
    return (
        f"{processor}, {count_of(cores, 'logical core')}, {gibibytes:.0f} GiB, {platform.system()}"
    )


def _runs_asked_for(given: Any) -> Iterator[tuple[str, str | Backend, dict[str, Any]]]:
    """The label, backend and options of each run that the ``backends`` argument asks for."""
    if not isinstance(given, Mapping):
        is_single = isinstance(given, str) or not isinstance(given, Iterable)
        backends = [given] if is_single else given
        for backend in backends:
            yield _name(backend), backend, {}
        return
    for key, value in given.items():
        if not isinstance(value, list | tuple):
            yield _labelled(key, value)
            continue
        # One backend runs under several settings, so each label shows its options.
        for setting in value or [{}]:
            label, backend, options = _labelled(key, setting)
            yield _with_options(label, options), backend, options


def _labelled(key: Any, setting: object) -> tuple[str, str | Backend, dict[str, Any]]:
    """One item of a mapping. Its key is the backend, unless its setting names one."""
    options = _options(key, setting)
    if "backend" not in options:
        return _name(key), key, options
    backend = options.pop("backend")
    label = key if isinstance(key, str) else _name(key)
    return label, backend, options


def _options(key: object, setting: object) -> dict[str, Any]:
    if isinstance(setting, str | Backend):
        return {"backend": setting}
    if setting is None:
        return {}
    if isinstance(setting, Mapping) and all(type(name) is str for name in setting):
        return dict(setting)
    raise InputError(
        f"The options of {key!r} must be a mapping such as {{'tol': 1e-6}}, or a list of them, not "
        f"{setting!r}."
    )


def _name(backend: str | Backend) -> str:
    return type(backend).__name__ if isinstance(backend, Backend) else canonical_name(backend)


def _kind(problem: object) -> str:
    if is_model(problem):
        return "model"
    return "program" if isinstance(problem, ConicProgram) else "problem"
