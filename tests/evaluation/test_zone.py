import base64
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest, norm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import socp_margin as sm
from socp_margin.metrics.held_out import HeldOut
from socp_margin.plots.charts import scores
from socp_margin.plots.tradeoff import tradeoff

RATES = "--label y --positive ill --max-fnr 5% --max-fpr 5% --confidence 90% --refer"


def draw(seed, m=1200, apart=1.4):
    rng = np.random.default_rng(seed)
    ill = rng.random(m) < 0.3
    return (rng.normal(size=m) + apart * ill)[:, None], np.where(ill, "ill", "well")


def write(path, X, y):
    pd.DataFrame({"a": X[:, 0], "y": y}).to_csv(path, index=False)


def drawn_zones(path):
    images = re.findall(r'base64,([^"]+)', Path(path).read_text(encoding="utf-8"))
    labels = (re.search(rb">(grey zone|referred)<", base64.b64decode(each)) for each in images)
    return [label[1].decode() for label in labels if label]


@pytest.mark.parametrize("positive", ["ill", "well"])
def test_a_referred_row_is_no_error_and_counts_in_its_class(positive):
    certified = sm.CertifiedClassifier(max_fnr=0.05, max_fpr=0.05, refer=True, pos_label=positive)
    model = make_pipeline(StandardScaler(), certified).fit(*draw(0))
    X, y = draw(1)
    said = certified.triage(model[0].transform(X))
    site = np.arange(len(y)) % 2
    result = sm.evaluate(model, X, y, subgroups=site)
    for found, rows in [(result, site < 2), (result.subgroups[1], site == 1)]:
        calls, is_positive = said[rows], y[rows] == positive
        assert found.fnr == np.mean(calls[is_positive] == "negative")
        assert found.fpr == np.mean(calls[~is_positive] == "positive")
        assert found.precision == np.mean(is_positive[calls == "positive"])
        assert found.referred == np.mean(calls == "refer") > 0.4
        exact = binomtest(int(np.sum(calls == "refer")), len(calls)).proportion_ci()
        assert found.referred_interval == pytest.approx(tuple(exact))
    assert not result.broken
    assert re.search(rf"^referred .* {np.sum(said == 'refer')}/1,200", str(result), re.MULTILINE)


def test_a_model_without_a_zone_refers_nobody():
    result = sm.evaluate(
        sm.CertifiedClassifier(max_fnr=0.1, pos_label="ill").fit(*draw(0)), *draw(1)
    )
    assert result.referred == 0
    assert "referred" not in str(result)


def test_both_reports_give_the_share_referred_and_draw_the_zone(run):
    write("rows.csv", *draw(0))
    X, y = draw(1, 5000)
    write("new.csv", X, y)
    fitted = run(f"fit rows.csv {RATES} -o m.json --json --report fit.html").json
    checked = run("evaluate m.json new.csv --json --report new.html").json
    lower, upper = fitted["thresholds"]
    totals = X @ fitted["w"]
    assert checked["referred"] == np.mean((lower < totals) & (totals <= upper))
    assert checked["fpr"] == np.mean(totals[y == "well"] > upper)
    low, high = fitted["referred_interval"]
    assert low < checked["referred"] < high < low + 0.15
    for found, page in [(fitted, "fit.html"), (checked, "new.html")]:
        sentence = f"refers {100 * found['referred']:.3g}% of rows to a person (95% interval"
        assert sentence in Path(page).read_text(encoding="utf-8")
        assert drawn_zones(page) == ["grey zone", "referred"]


def test_the_report_says_when_nobody_need_be_referred(run):
    write("rows.csv", *draw(0, apart=6))
    assert "nobody is referred" in run(f"fit rows.csv {RATES}").out


def test_the_pictures_put_the_zone_between_its_thresholds():
    normal = norm.ppf((np.arange(1000) + 0.5) / 1000)
    held = HeldOut(normal + 1.5, normal + 0.5, width=2.0)
    corner = tradeoff(held, ax=Figure().subplots()).patches[-1].get_xy()
    np.testing.assert_allclose(corner.min(axis=0), norm.cdf([-1.5, -1.5]), atol=1e-3)
    np.testing.assert_allclose(corner.max(axis=0), norm.cdf([0.5, 0.5]), atol=1e-3)
    lines = scores(held, ["ill", "well"], ax=Figure().subplots()).lines
    assert sorted(line.get_xdata()[0] for line in lines) == [0, 2]
