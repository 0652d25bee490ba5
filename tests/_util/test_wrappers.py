import numpy as np
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import socp_margin as sm
from socp_margin._util import wrappers

X, y = make_blobs(400, centers=[[0, 0], [4, 4]], random_state=0)


def test_every_kind_of_wrapper_is_seen_through():
    pipeline = make_pipeline(StandardScaler(), sm.MarginClassifier())
    search = GridSearchCV(pipeline, {"marginclassifier__shrinkage": [0.1]}, cv=2).fit(X, y)
    certified = sm.CertifiedClassifier(FrozenEstimator(search), max_fnr=0.1).fit(X, y)
    model = FrozenEstimator(certified)

    assert wrappers.deciding_classifier(model) is certified
    assert wrappers.last_step(model) is model
    scaled = wrappers.first_step(model).transform(X)
    scores = wrappers.innermost(model).decision_function(scaled) - wrappers.total_threshold(model)
    np.testing.assert_allclose(scores, model.decision_function(X))
