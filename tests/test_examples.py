import re
import runpy

import pytest

from tests.support import ROOT

OPTIMA = {"least_change": 4.051284, "three_features": 5.929171, "two_sites": 5.570424}


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_example_reaches_its_known_optimum(script, capsys):
    runpy.run_path(str(script))
    output = capsys.readouterr().out
    assert float(re.search(r"\d+\.\d+", output)[0]) == pytest.approx(OPTIMA[script.stem], rel=1e-5)
    if script.stem == "three_features":
        assert "columns: [20, 21, 27]" in output
