import math

import numpy as np
from sklearn.metrics import confusion_matrix

from socp_margin.data.labels import Side
from socp_margin.metrics.counts import ErrorCounter, ErrorCounts


def test_batches_add_up_to_the_confusion_matrix_of_each_subgroup():
    positive, alarm = np.random.default_rng(0).random((2, 90)) < 0.4
    codes = np.repeat([0, 1, 2], 30)
    counter = ErrorCounter()
    for batch in np.array_split(np.arange(90), 4):
        counter.add(positive[batch], alarm[batch], codes[batch])

    def expected(rows):
        (tn, fp), (fn, tp) = confusion_matrix(positive[rows], alarm[rows])
        return ErrorCounts(fn + tp, tn + fp, fn, fp)

    assert counter.total == expected(codes >= 0)
    assert list(counter.by_subgroup(["c", "a", "b", "d"]).items()) == [
        ("a", expected(codes == 1)),
        ("b", expected(codes == 2)),
        ("c", expected(codes == 0)),
        ("d", ErrorCounts(0, 0, 0, 0)),
    ]


def test_rates_are_shares_of_their_own_class():
    counts = ErrorCounts(n_positive=10, n_negative=40, false_negatives=1, false_positives=3)
    assert [(counts.errors(side), counts.rows(side)) for side in Side] == [(1, 10), (3, 40)]
    assert (counts.fnr, counts.fpr, counts.precision) == (0.1, 0.075, 0.75)
    assert math.isnan(ErrorCounts(0, 40, 0, 3).fnr)


def test_a_referred_row_is_neither_an_error_nor_an_alarm():
    positive = np.repeat([True, False], [4, 6])
    verdicts = np.array(list("+rr-" + "++r---"))
    counter = ErrorCounter()
    counter.add(positive, verdicts != "-", referred=verdicts == "r")
    counts = counter.total
    assert counts == ErrorCounts(4, 6, 1, 2, referred_positives=2, referred_negatives=1)
    assert (counts.precision, counts.referred, counts.referred_at(1.0)) == (1 / 3, 0.3, 0.5)
