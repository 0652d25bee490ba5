import csv
import json

import pytest

import socp_margin as sm
from tests.support import BACKENDS, CANCER_DISTANCES, line_problem


def test_all_backends_agree_on_several_problems(problem):
    comparison = sm.compare({"loose": problem, "strict": problem.with_rates(0.1, 0.3)})
    assert comparison.agree
    assert str(comparison).startswith(f"All {len(BACKENDS)} backends agree")
    assert {"python", "socp-margin", "clarabel", "cvxpy"} <= comparison.versions.keys()
    assert [row.backend for row in comparison.rows] == 2 * BACKENDS
    for row in comparison.rows:
        if row.problem == "strict":
            assert (row.status, row.t) == ("infeasible", None)
        else:
            assert row.t == pytest.approx(2 / CANCER_DISTANCES[0.3, 0.3][0], rel=1e-6)
            assert max(row.w_difference, row.b_difference) < 1e-3
            assert row.violation < 1e-12


@pytest.mark.usefixtures("faulty")
def test_a_failure_is_a_row():
    comparison = sm.compare(line_problem(), ["crashing", "absent", "native"])
    assert [row.status for row in comparison.rows] == ["failed", "unavailable", "optimal"]
    assert not comparison.agree
    assert "pip install absent" in str(comparison)
    assert "&lt;b&gt;lost" in comparison._repr_html_()


def test_a_backend_that_declines_abstains():
    points = sm.MarginProblem.from_data([[0], [1]], [0, 1], 0.1, 0.1)
    comparison = sm.compare(points, ["native", "spheres", "clarabel"])
    assert comparison.agree
    assert comparison.rows[1].status == "unsupported"
    assert "answered by spheres" in comparison.verdict
    assert not sm.compare(points, ["spheres"]).agree


def test_a_misspelt_backend_is_an_error():
    with pytest.raises(sm.InputError, match="Unknown backend"):
        sm.compare(line_problem(), ["native", "clarable"])


def test_formats(tmp_path):
    comparison = sm.compare({"=a|b": line_problem()}, ["native", "scs"])
    for suffix in ("txt", "md", "json", "csv"):
        comparison.write(tmp_path / f"out.{suffix}")
    assert (tmp_path / "out.txt").read_text() == f"{comparison}\n"
    assert "## =a\\|b\n\n| backend | status |" in (tmp_path / "out.md").read_text()
    content = json.loads((tmp_path / "out.json").read_text())
    assert content["agree"] is True
    assert content["rows"][1]["t"] == pytest.approx(2)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert (rows[0]["problem"], float(rows[0]["t"])) == ("'=a|b", pytest.approx(2))
    for path, cause in (("out.docx", r"\.json"), ("missing/out.md", "Cannot write")):
        with pytest.raises(sm.InputError, match=cause):
            comparison.write(tmp_path / path)


@pytest.mark.parametrize(("backends", "count"), [(["native", "clarabel"], 1), (["scs"], 4)])
def test_two_comparisons_are_joined_by_their_rows(backends, count, tmp_path):
    a = sm.compare({"first": line_problem()}, ["native", "clarabel"])
    b = sm.compare({f"later {k}": line_problem() for k in range(count)}, backends)
    joined = sm.Comparison(a.rows + b.rows, a.versions)
    labels = {"native", "clarabel", *backends}
    assert joined.agree
    assert joined.verdict.startswith({2: "Both", 3: "All 3"}[len(labels)] + " backends agree")
    assert {k: each.verified for k, each in joined.summary.items()} == dict.fromkeys(labels, 1)
    for suffix in ("html", "txt", "md", "json", "csv"):
        joined.write(path := tmp_path / f"joined.{suffix}")
        assert all(word in path.read_text("utf-8") for word in ("first", "later 0", *labels))
    rows = list(csv.DictReader((tmp_path / "joined.csv").read_text("utf-8").splitlines()))
    assert len(rows) == 2 + count * len(backends)
    assert min(float(row["ratio"]) for row in rows if row["problem"] == "later 0") == 1
