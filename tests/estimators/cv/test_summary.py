"""What a notebook shows of MarginClassifierCV."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.pipeline import make_pipeline

import socp_margin as sm


@pytest.fixture(scope="module")
def model():
    sick = np.arange(300) % 2 == 0
    noise = np.random.default_rng(0).standard_normal((3, 300))
    X = pd.DataFrame({"<b>fever": noise[0] + sick, "sleep": noise[1] - sick, "shoe": noise[2]})
    tuned = sm.MarginClassifierCV(
        0.1,
        0.1,
        refer=True,
        max_features=2,
        scales="standard",
        cv=2,
        pos_label="ill",
        random_state=0,
    )
    return tuned.fit(X, np.where(sick, "ill", "well"))


def test_the_summary_stands_above_scikit_learns_diagram(model):
    for page in (model._repr_html_(), model._repr_mimebundle_()["text/html"]):
        summary, diagram = page.split("</table></div>", 1)
        assert f"{100 * model.cv_fnr_:.3g}% out of fold; asked for at most 10%" in summary
        assert "Referred" in summary
        assert "2 of 3" in summary
        assert "Raise the score</td><td>&lt;b&gt;fever<" in summary
        assert "Lower the score</td><td>sleep<" in summary
        assert "sk-top-container" in diagram


def test_unfitted_or_in_a_pipeline_it_is_scikit_learns_diagram(model):
    for shown in (sm.MarginClassifierCV(), make_pipeline(model)):
        page = shown._repr_mimebundle_()["text/html"]
        assert "sk-top-container" in page
        assert "out of fold" not in page


def test_diagrams_can_be_turned_off(model):
    with sklearn.config_context(display="text"):
        assert not hasattr(model, "_repr_html_")
        assert list(model._repr_mimebundle_()) == ["text/plain"]
