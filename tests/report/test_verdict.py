import numpy as np
import pandas as pd

FIT = "fit rows.csv --label y --positive ill"


def write_rows(seed):
    """Normal classes whose spreads differ a little, so that a kernel gains only a little."""
    ill = np.arange(200) < 100
    noise = np.random.default_rng(seed).normal(size=(200, 2))
    X = np.where(ill[:, None], 1.3 * noise + [1.5, 1.0], noise)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(y=np.where(ill, "ill", "well"))
    frame.to_csv("rows.csv", index=False)


def test_the_report_says_when_a_kernel_was_passed_over(run):
    write_rows(1)
    command = f"{FIT} --max-fnr 20% --tune --scale standard"
    tuning = run(f"{command} --json").json["tuning"]
    chosen = tuning["candidates"][0]
    best = max(tuning["candidates"], key=lambda each: each["score"])
    assert (chosen["params"]["kernel"], best["params"]["kernel"]) == ("linear", "rbf")
    assert tuning["passed_over"]["params"] == best["params"]
    lead = 100 * (best["score"] - chosen["score"])
    assert f"within noise of the best. The rbf kernel led by {lead:.2g} " in run(command).out


def test_the_report_names_a_column_that_its_sign_left_without_weight(run):
    write_rows(0)
    out = run(f"{FIT} --raises a --lowers b").out
    assert "only raise the score in: 'a'" in out
    assert "values of 'b' got no weight" in out
