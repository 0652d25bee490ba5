"""The pictures, read back from the axes and held to closed forms."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_circles

import socp_margin as sm
from socp_margin import plots
from tests.support import CANCER_DISTANCES, line_problem

# Unit discs at the default rates, whose closest points are (3, 0) and (1, 0).
DISCS = sm.MarginProblem(sm.Moments([4, 0], np.eye(2)), sm.Moments([0, 0], np.eye(2)), 0.5, 0.5)


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()  # text that is read as bad mathematics fails here


def drawn(ax, start):
    return next(a for a in ax.get_children() if str(a.get_label()).startswith(start))


def test_two_discs(ax):
    assert plots.ellipsoids(sm.solve(DISCS), ax=ax) is ax
    np.testing.assert_allclose(np.hypot(*(drawn(ax, "positive").get_xy() - [4, 0]).T), 1)
    np.testing.assert_allclose(drawn(ax, "closest").get_xydata(), [[3, 0], [1, 0]], atol=1e-9)
    for label, x in (("decision", 2), ("margin", 3)):
        line = drawn(ax, label)
        assert [line.get_xy1()[0], line.get_xy2()[0]] == pytest.approx([x, x])


def test_a_projection_keeps_the_margin(ax, cancer, problem):
    plots.ellipsoids(sm.solve(problem), *cancer, ax=ax)
    gap = drawn(ax, "positive").get_xy()[:, 0].min() - drawn(ax, "negative").get_xy()[:, 0].max()
    assert gap == pytest.approx(CANCER_DISTANCES[0.3, 0.3][0], rel=1e-3)
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == 569


def test_one_feature_and_no_classifier(ax):
    plots.ellipsoids(sm.solve(line_problem(0.1, 0.1)), [[1], [2]], ax=ax)
    assert 0 <= drawn(ax, "in both").get_xydata()[0, 0] <= 3


def test_rates(ax):
    plots.rates(DISCS, [(0.5, 0.8), (0.1, 0.1)], ax=ax)
    np.testing.assert_allclose(np.hypot(*drawn(ax, "FN 50%, FP 80%").get_xydata().T), 0.5)
    np.testing.assert_allclose(np.hypot(*drawn(ax, "FN 10%, FP 10%: infeasible").get_xydata().T), 3)


def test_iterates(ax):
    plots.iterates(sm.solve(DISCS, "spheres"), ax=ax)
    np.testing.assert_allclose(drawn(ax, "last").get_xydata(), [[3, 0], [1, 0]], atol=1e-6)
    with pytest.raises(sm.InputError, match="spheres"):
        plots.iterates(sm.solve(DISCS), ax=ax)


@pytest.mark.parametrize("estimator", [True, False])
def test_the_boundary_runs_between_two_rings(ax, estimator):
    X, y = make_circles(200, noise=0.03, factor=0.3, random_state=0)
    X, y = pd.DataFrame(X, columns=[r"$\bad{$", "_b"]), np.array(["_out", r"$\in{$"])[y]
    options = {"kernel": "rbf", "gamma": 1, "pos_label": r"$\in{$", "shrinkage": 0.1}
    fitted = sm.solve(sm.MarginProblem.from_data(X, y, 0.2, 0.2, **options))
    if estimator:
        fitted = sm.MarginClassifier(0.2, 0.2, **options).fit(X, y)
    plots.boundary(fitted, X, y, ax=ax)
    radii = np.hypot(*ax.collections[3].get_paths()[0].vertices.T)
    assert 0.4 < radii.min() < radii.max() < 0.9
    assert "negative: _out" in [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(("rate", "word"), [(0.21, "feasible"), (0.19, "infeasible")])
def test_frontier(ax, rate, word):
    plots.frontier(DISCS.with_rates(rate, rate), ax=ax)
    np.testing.assert_allclose(drawn(ax, "best").get_xydata(), [[0.2, 0.2]])
    assert drawn(ax, f"requested, {word}").get_xydata().tolist() == [[rate, rate]]


def test_backends(ax):
    comparison = sm.compare(DISCS, ["native", "clarabel"])
    plots.backends(comparison, ax=ax)
    row = comparison.rows[1]
    assert drawn(ax, "clarabel").get_xydata().tolist() == [[row.seconds, row.gap]]


def test_the_comparison_page(tmp_path):
    problems = {"<i>a</i>": DISCS, "b": DISCS.with_rates(0.1, 0.1)}
    sm.compare(problems, ["native", "scs"], tol=1e-6).write(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    order = [
        "Both backends agree",
        "Summary",
        "<img",
        "&lt;i&gt;a",
        "numpy",
        "sm.compare(",
        "tol=1e-06",
    ]
    assert sorted(order, key=page.index) == order


@pytest.mark.parametrize(("rate", "word"), [(0.5, "binds"), (0.1, "conflicts")])
def test_the_subgroups_that_decide_are_bold(rate, word):
    far, near, well = (sm.Moments([x, 0.0], np.eye(2)) for x in (9.0, 4.0, 0.0))
    solution = sm.solve(sm.MarginProblem({"far": far, "$near": near}, well, rate, 0.2 + rate / 2))
    ax = sm.plots.ellipsoids(solution)
    weights = {text.get_text().strip("\\$"): text.get_fontweight() for text in ax.texts}
    assert weights == {"far": "normal", "near": "bold"}
    assert f"subgroup that {word}" in ax.get_legend_handles_labels()[1]
    ax.figure.canvas.draw()
