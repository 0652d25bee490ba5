"""What is compared, under which settings, and on what machine."""

import os
import platform
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from socp_margin.conic import Backend, ConicProgram
from socp_margin.conic.calling import SolveArguments
from socp_margin.conic.registry import available_backends, canonical_name
from socp_margin.errors import InputError
from socp_margin.margin.problem import MarginProblem

Problem: TypeAlias = MarginProblem | ConicProgram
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
    """The problems and programs by name. Those of a sequence are numbered from 1."""
    if isinstance(given, Mapping):
        pairs = [(str(name), each) for name, each in given.items()]
    elif isinstance(given, Iterable) and not isinstance(given, str):
        pairs = [(f"{_kind(each)} {k}", each) for k, each in enumerate(given, 1)]
    else:
        pairs = [(f"the {_kind(given)}", given)]
    for _, each in pairs:
        if not isinstance(each, Problem):
            raise InputError(
                f"Expected a MarginProblem or a ConicProgram, not {type(each).__name__}. Build "
                "one with MarginProblem.from_data(X, y, max_fnr, max_fpr) or read_program(path)."
            )
    if len(dict(pairs)) < len(pairs):
        raise InputError("Two problems have names that read alike. Rename one of them.")
    return dict(pairs)


def entries_of(given: Backends, shared: SolveArguments) -> list[Entry]:
    """An entry for each backend and setting, with labels that differ."""
    entries: dict[str, Entry] = {}
    seen = []
    for label, backend, options in _listed(available_backends() if given is None else given):
        identity = label, _name(backend) if isinstance(backend, str) else id(backend), repr(options)
        if identity in seen:
            continue
        seen.append(identity)
        limits = {key: options.get(key, getattr(shared, key)) for key in _LIMITS}
        extra = {key: value for key, value in options.items() if key not in _LIMITS}
        unique, copies = label, 1
        while unique in entries:
            unique = f"{label} {(copies := copies + 1)}"
        entries[unique] = Entry(unique, backend, options, SolveArguments(**limits, extra=extra))
    return list(entries.values())


def setup_of(
    entries: Sequence[Entry], shared: SolveArguments, repeats: int, command: str | None
) -> Setup:
    """The conditions of a run here. Without a ``command``, it is given as a call in Python."""
    keywords = {key: value for key in _LIMITS if (value := getattr(shared, key)) is not None}
    keywords |= {"repeats": repeats} if repeats > 1 else {}
    call = ", ".join(filter(None, ["problem", f"backends={_as_code(entries)}", _stated(keywords)]))
    settings = {
        entry.label: entry.name + (f" with {_stated(entry.options)}" if entry.options else "")
        for entry in entries
        if entry.label != _with_options(entry.name, entry.options)
    }
    return Setup(
        repeats, shared.time_limit, settings, _hardware(), command or f"sm.compare({call})"
    )


def _with_options(label: str, options: Mapping[str, Any]) -> str:
    return f"{label} ({_stated(options)})" if options else label


def _stated(options: Mapping[str, Any]) -> str:
    """Options as keywords."""
    return ", ".join(f"{key}={value!r}" for key, value in options.items())


def _as_code(entries: Sequence[Entry]) -> str:
    """The ``backends`` argument that gives these entries."""
    calls = [repr(e.name) if isinstance(e.backend, str) else f"{e.name}()" for e in entries]
    if all(entry.label == entry.name and not entry.options for entry in entries):
        return f"[{', '.join(calls)}]"
    items = []
    for entry, call in zip(entries, calls, strict=True):
        parts = [f"'backend': {call}"] * (call != repr(entry.label))
        parts += (f"{key!r}: {value!r}" for key, value in entry.options.items())
        items.append(f"{entry.label!r}: {{{', '.join(parts)}}}")
    return f"{{{', '.join(items)}}}"


def _hardware() -> str:
    """The processor, memory and operating system, without the machine's name."""
    import psutil

    processor = platform.machine()
    with suppress(OSError):
        described = Path("/proc/cpuinfo").read_text(errors="replace")
        if model := re.search(r"^model name\s*: (.+)", described, re.MULTILINE):
            processor = model[1]
    usable = getattr(os, "sched_getaffinity", None)
    cores, memory = len(usable(0)) if usable else os.cpu_count(), psutil.virtual_memory().total
    return (
        f"{processor}, {cores} logical core{'s' * (cores != 1)}, {memory / 2**30:.0f} GiB, "
        f"{platform.system()}"
    )


def _listed(given: Any) -> Iterator[tuple[str, str | Backend, dict[str, Any]]]:
    if not isinstance(given, Mapping):
        several = isinstance(given, Iterable) and not isinstance(given, str)
        yield from ((_name(each), each, {}) for each in (given if several else [given]))
        return
    for key, value in given.items():
        several = isinstance(value, list | tuple)
        for setting in value or [{}] if several else [value]:
            options = _options(key, setting)
            label = key if "backend" in options and isinstance(key, str) else _name(key)
            backend = options.pop("backend", key)
            yield _with_options(label, options) if several else label, backend, options


def _options(key: object, setting: object) -> dict[str, Any]:
    if isinstance(setting, str | Backend):
        return {"backend": setting}
    if setting is None or (isinstance(setting, Mapping) and all(type(k) is str for k in setting)):
        return dict(setting or {})
    raise InputError(
        f"The options of {key!r} must be a mapping such as {{'tol': 1e-6}}, or a list of them, not "
        f"{setting!r}."
    )


def _name(backend: str | Backend) -> str:
    return type(backend).__name__ if isinstance(backend, Backend) else canonical_name(backend)


def _kind(problem: object) -> str:
    return "program" if isinstance(problem, ConicProgram) else "problem"
