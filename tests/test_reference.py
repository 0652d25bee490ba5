"""The docstrings that the reference is made from are whole, and their examples are true."""

import ast
import doctest
import enum
import functools
import inspect
import pkgutil
import re
import textwrap
from dataclasses import dataclass

import pytest
from numpydoc.docscrape import NumpyDocString

import socp_margin as sm
from socp_margin import conic, plots, testing
from tests.support import ROOT

LISTED = re.findall(r"^   (~?[\w.]+)$", (ROOT / "docs/reference.md").read_text("utf-8"), re.M)
NAMES = {name: pkgutil.resolve_name(f"socp_margin.{name.lstrip('~')}") for name in LISTED}
# Users receive these from a function, so their constructors are not public.
RECEIVED = {"Embedding", "Frontier", "ProgramSolution", "Solution"}
RECEIVED |= {name for name in LISTED if name.startswith("~")}


def function_of(member):
    """The function behind a method or a property, or None for any other attribute."""
    if isinstance(member, property):
        return member.fget
    if isinstance(member, functools.cached_property):
        return member.func
    member = getattr(member, "__func__", member)
    return member if inspect.isfunction(member) else None


def members_of(cls):
    """The public methods and properties that we wrote, inherited or not."""
    for name in dir(cls):
        function = function_of(inspect.getattr_static(cls, name))
        if name.startswith("_") or function is None:
            continue
        ours = function.__module__.startswith("socp_margin")
        if ours and ":meta private:" not in (inspect.getdoc(getattr(cls, name)) or ""):
            yield name, getattr(cls, name)


PUBLIC = NAMES | {
    f"{name}.{member}": value
    for name, thing in NAMES.items()
    if inspect.isclass(thing)
    for member, value in members_of(thing)
}


def is_error_or_enum(thing):
    return inspect.isclass(thing) and issubclass(thing, Exception | enum.Enum)


def sections(thing):
    return NumpyDocString(inspect.getdoc(thing) or "")


def names_in(section):
    return [name.strip(" *\\") for entry in section for name in entry.name.split(",")]


def has_own_docstring(cls):
    """Read the source, since a dataclass with no docstring is given its signature as one."""
    definition = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]
    return bool(ast.get_docstring(definition))


def test_the_reference_lists_what_is_exported():
    exported = {getattr(m, name) for m in (sm, plots, conic, testing) for name in m.__all__}
    assert {NAMES[name] for name in LISTED if not name.startswith("~")} == exported


def test_a_docstring_that_python_makes_up_does_not_count():
    @dataclass
    class Undocumented:
        size: int

    assert Undocumented.__doc__
    assert not has_own_docstring(Undocumented)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_docstring_gives_the_purpose_each_parameter_and_the_result(name):
    thing = PUBLIC[name]
    doc = sections(thing)
    assert "".join(doc["Summary"])
    assert not inspect.isclass(thing) or has_own_docstring(thing)
    if not callable(thing) or is_error_or_enum(thing) or name in RECEIVED:
        return
    signature = inspect.signature(thing)
    wanted = [each for each in signature.parameters if each != "self" and each[0] != "_"]
    assert sorted(names_in(doc["Parameters"])) == sorted(wanted)
    assert all(entry.type and entry.desc for entry in doc["Parameters"])
    if not inspect.isclass(thing) and signature.return_annotation not in (None, "None"):
        assert doc["Returns"]


@pytest.mark.parametrize("name", [n for n in sm.__all__ if not is_error_or_enum(getattr(sm, n))])
def test_a_name_at_the_top_has_an_example(name):
    assert any(line.startswith(">>>") for line in sections(getattr(sm, name))["Examples"])


@pytest.mark.parametrize("name", [n for n in PUBLIC if ">>>" in (PUBLIC[n].__doc__ or "")])
def test_an_example_prints_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.DocTestRunner(verbose=False, optionflags=flags).run(example).failed == 0
