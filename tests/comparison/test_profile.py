"""The performance profile, from times that are chosen."""

from dataclasses import replace

from matplotlib.figure import Figure

import socp_margin as sm
from tests.comparison.test_programs import disc
from tests.conic.direct import Clarabel, Scs


def test_the_profile_is_drawn_from_the_ratios():
    comparison = sm.compare([disc()] * 2, [Clarabel(), Scs()])
    times = [(1, "optimal"), (4, "optimal"), (1, "limit"), (3, "optimal")]
    rows = [
        replace(r, seconds=s, status=t) for r, (s, t) in zip(comparison.rows, times, strict=True)
    ]
    ax = sm.plots.profile(replace(comparison, rows=rows), ax=Figure().subplots())
    first, second = (line.get_xydata().tolist() for line in ax.lines)
    assert [share for _, share in first] == [0.5, 0.5]
    assert second[:2] == [[1, 0.5], [4, 1]]
