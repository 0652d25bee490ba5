"""The manual's Python examples run, its links lead somewhere, and its reference is complete."""

import re

import pytest

import socp_margin as sm
from socp_margin import conic, plots, testing
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), namespace)
    assert "sm" in namespace


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


PUBLIC = {
    f"{prefix}.{name}": getattr(module, name)
    for prefix, module in [
        ("sm", sm),
        ("sm.plots", plots),
        ("socp_margin.conic", conic),
        ("socp_margin.testing", testing),
    ]
    for name in module.__all__
}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring_and_a_place_in_the_reference(name):
    lines = (ROOT / "docs/reference.md").read_text(encoding="utf-8").splitlines()
    (line,) = (line for line in lines if f"`{name}`" in line)
    assert PUBLIC[name].__doc__
    members = vars(PUBLIC[name]) if isinstance(PUBLIC[name], type) else {}
    for member in members:
        if not member.startswith("_") and not member.endswith("_request"):  # scikit-learn's own
            assert f"`{member}`" in line
            assert members[member].__doc__ or members[member] is None
