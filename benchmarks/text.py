"""The default fit on text, beside scikit-learn's linear models.

The sentences are those of Pang and Lee's film reviews (polarity dataset v2.0), each labelled as its
review is. DATA names a folder that holds review_polarity.tar.gz.
"""

import os
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import socp_margin as sm
from benchmarks.measure import duration, peak_bytes, table, timed

Sentences = tuple[list[str], Any]


def sentences(archive: Path) -> tuple[Sentences, Sentences]:
    """Those to train on, and those of every fifth review."""
    with tarfile.open(archive) as files:
        reviews = sorted(
            (member.name, files.extractfile(member).read().decode("latin-1").splitlines())
            for member in files
            if member.isfile() and Path(member.name).parent.name in ("pos", "neg")
        )

    def part(held_out: bool) -> Sentences:
        chosen = (review for k, review in enumerate(reviews) if (k % 5 == 0) == held_out)
        found = [
            (line, "/pos/" in name) for name, lines in chosen for line in lines if line.strip()
        ]
        return [line for line, _ in found], np.array([label for _, label in found])

    return part(False), part(True)


def cases(train: Sentences, test: Sentences) -> Iterator[tuple[str, Any, Any, Any]]:
    """A name, the rows and their labels, and the test rows."""

    def tfidf(step: int = 1, columns: int | None = None) -> tuple[Any, Any, Any]:
        words = TfidfVectorizer(
            ngram_range=(1, 2), min_df=2, sublinear_tf=True, max_features=columns
        )
        return words.fit_transform(train[0][::step]), train[1][::step], words.transform(test[0])

    yield "all", *(whole := tfidf())
    yield "a tenth", *tfidf(10)
    yield "a hundredth", *tfidf(100)
    # There are no more sentences, so each of ten copies loses another tenth of its words.
    X = sparse.vstack([whole[0]] * 10, format="csr")
    X.data[np.random.default_rng(0).random(X.nnz) < 0.1] = 0
    X.eliminate_zeros()
    yield "ten times", X, np.tile(whole[1], 10), whole[2]
    for columns in (500, 501, 5000):  # the default changes its route after 500
        yield "fewer words", *tfidf(columns=columns)


def main() -> None:
    if not (archive := Path(os.environ.get("DATA", "")) / "review_polarity.tar.gz").exists():
        print("\nText needs DATA=folder, with review_polarity.tar.gz in it.")
        return
    train, test = sentences(archive)
    rows, shrunk = [], []
    for name, X, y, new in cases(train, test):

        def auc(model: Any, new: Any = new) -> str:
            return f"{roc_auc_score(test[1], model.decision_function(new)):.3f}"

        models = sm.MarginClassifier(), LogisticRegression(), LinearSVC()
        # Each gets the rows as the vectoriser left them: a fit may sort their indices in place.
        found = [
            timed(partial(model.fit, y=y), lambda X=X: (X.copy(),), budget=4) for model in models
        ]
        with threadpool_limits(1):  # its two BLAS libraries slow each other down on more threads
            found.insert(
                2, timed(partial(LogisticRegression().fit, y=y), lambda X=X: (X.copy(),), budget=4)
            )
        memory = peak_bytes(partial(sm.MarginClassifier().fit, X, y))
        rows.append(
            [
                name,
                f"{X.shape[0]:,} × {X.shape[1]:,}",
                *(f"{duration(seconds)} ({auc(model)})" for seconds, model in found),
                *(f"{seconds / found[0][0]:.1f}×" for seconds, _ in found[1:3]),
                f"{1e9 * found[0][0] / X.nnz:.0f} ns",
                f"{memory / (X.data.nbytes + X.indices.nbytes):.1f}×",
            ]
        )
        if name != "ten times" and X.shape[1] > 501:
            others = (
                sm.MarginClassifier(shrinkage=amount).fit(X, y) for amount in (0.1, 0.5, 0.95)
            )
            shrunk.append(
                [
                    rows[-1][1],
                    f"{auc(models[0])} at {models[0].shrinkage_[0]:.2f}",
                    *map(auc, others),
                ]
            )
    header = ["sentences", "shape", "ours", "logistic", "on one thread", "LinearSVC", "speed-up"]
    table("Text: time (AUC)", [*header, "on one thread", "per non-zero", "extra memory / X"], rows)
    table("AUC by shrinkage", ["shape", "default", "0.1", "0.5", "0.95"], shrunk)
