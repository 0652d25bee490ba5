"""Record what the release offers. This wrote tests/fixtures/release-0.1.0 from commit 636e001.

Copy tests/release into a checkout of that commit, and run ``python -m tests.release.record`` there.
A record is never written again from later code: a later release gets a folder of its own.
"""

import contextlib
import gzip
import json
import pkgutil
import re
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import preprocessing
from sklearn.pipeline import make_pipeline

import socp_margin as sm
from tests.release import commands, models, names
from tests.release.commands import RECORD

# Users receive these from a function, so their constructors are not public.
RECEIVED = ("Comparison", "Embedding", "Frontier", "Solution", "Status", "Termination")
ESTIMATOR = "get_params set_params score set_score_request classes_ pos_label_ n_features_in_"
# Members that the reference leaves to docstrings and the other pages.
ALSO = {
    "socp_margin.Comparison": "verdict versions",
    "socp_margin.Embedding": "problem",
    "socp_margin.MarginClassifier": f"""{ESTIMATOR} set_fit_request set_partial_fit_request
        feature_names_in_ max_fnr_ max_fpr_ worst_case_fnr_ worst_case_fpr_ shrinkage_ distance_
        coef_ intercept_ dual_coef_ support_ support_vectors_ gamma_""",
    "socp_margin.CertifiedClassifier": f"{ESTIMATOR} estimator_ threshold_",
    "Comparison.rows[0]": """problem backend status t w_difference b_difference violation gap
        iterations seconds note""",
    "CertifiedClassifier.certificate_": """confidence n_positive n_negative false_negatives
        false_positives fnr_bound fpr_bound""",
}
COMMANDS = ("fit", "predict", "frontier", "compare", "export", "demo", "backends")
CLASSES = "--label diagnosis --positive sick"
TABLE, RATES = f"patients.csv {CLASSES}", "--max-fnr 20% --max-fpr 0.3"
TIGHT, MOMENTS = "--max-fnr 0.1% --max-fpr 0.1%", f"moments.json {RATES}"
LINES = [
    f"fit {TABLE} {RATES} --json -o model.json --report report.html",
    f"fit {TABLE} --kernel rbf --folds 2 --json",
    f"fit {TABLE} {RATES} --confidence 95% --json",
    f"fit {TABLE} {TIGHT} --json",
    f"fit {TABLE} {TIGHT} --confidence 95% --json",
    *(f"fit patients.{kind} {CLASSES} --folds 0" for kind in ("xlsx", "parquet", "csv.gz")),
    f"fit absent.csv {CLASSES}",
    "fit patients.csv --label absent",
    f"fit {TABLE} --max-fnr 5",
    f"fit {TABLE} --backend absent",
    f"fit {TABLE} --absent",
    f"fit {TABLE} -o patients.csv",
    "predict cli-linear.json new.csv -o scores.csv",
    "predict new.csv cli-linear.json",
    f"frontier {TABLE} {TIGHT}",
    *(f"frontier {MOMENTS} -o frontier.{kind}" for kind in ("csv", "png", "svg", "pdf")),
    f"compare {TABLE} {TIGHT} --backends native,clarabel",
    f"compare {MOMENTS} --backends cvxpy:ABSENT",
    *(
        f"compare {MOMENTS} --backends {backend}"
        for backend in ("native", "spheres", "clarabel", "scs", "ecos", "pyomo")
    ),
    *(
        f"compare {MOMENTS} --backends native,scs --time-limit 60 -o comparison.{kind}"
        for kind in ("json", "csv", "html", "md", "txt")
    ),
    *(f"export {MOMENTS} -o problem.{kind}" for kind in ("cbf", "mps", "mat")),
    f"export {MOMENTS}",
    "demo",
    "backends",
]
FITTED_BY_COMMAND = {
    "cli-linear": f"{TABLE} {RATES}",
    "cli-unscaled": f"patients.csv --label diagnosis --positive well {RATES} --scale none",
    "cli-kernel": f"{TABLE} {RATES} --kernel rbf --landmarks 8",
    "cli-certified": f"{TABLE} {RATES} --confidence 95%",
    "cli-certified-kernel": f"{TABLE} {RATES} --confidence 95% --kernel rbf --landmarks 8",
    "cli-headless": f"headless.csv --label 2 --positive sick {RATES}",
    "cli-headless-certified": f"headless.csv --label 2 --positive sick {RATES} --confidence 95%",
}


def public_names():
    """The names in docs/reference.md, each with its members."""
    wanted = {}
    for line in Path("docs/reference.md").read_text("utf-8").splitlines():
        cells = line.split("|")[1:-1] or [line]
        listed = re.findall(r"`(\w+)`", cells[2]) if len(cells) == 3 else []
        for name in re.findall(r"`(?:sm|socp_margin)(\.[\w.]+)`", cells[0]):
            thing = pkgutil.resolve_name(name := f"socp_margin{name}")
            if not isinstance(thing, type):
                wanted[name] = ["()"]
            elif issubclass(thing, Exception):
                wanted[name] = ["bases"]
            else:
                wanted[name] = ["()"] * (thing.__name__ not in RECEIVED) + listed
    for name, members in ALSO.items():
        wanted[name] = list(dict.fromkeys(wanted.get(name, []) + members.split()))
    found = names.describe(wanted)
    assert {name: list(members) for name, members in found.items()} == wanted
    return found


def write_tables():
    sick = np.arange(106) % 2
    rows = np.random.default_rng(0).normal(size=(106, 3)) + np.outer(sick, [4, -3, 1])
    table = pd.DataFrame(rows * [1, 10, 0.1] + [5, 90, 37], columns=["a", "b", "c"]).round(2)
    table.insert(1, "diagnosis", np.where(sick, "sick", "well"))
    table, new = table[:100], table[100:]
    table.to_csv("patients.csv", index=False)
    table.to_csv("headless.csv", index=False, header=False)
    table.to_excel("patients.xlsx", index=False)
    table.to_parquet("patients.parquet", index=False)
    Path("patients.csv.gz").write_bytes(gzip.compress(Path("patients.csv").read_bytes(), mtime=0))
    new[["c", "diagnosis", "a", "b"]].to_csv("new.csv", index=False)
    new.to_csv("new-headless.csv", index=False, header=False)
    new[["a", "b", "c"]].to_csv("new-features.csv", index=False, header=False)
    moments = {
        "positive": {"mean": [7, 4], "covariance": [[1, 0.2], [0.2, 2]]},
        "negative": {"mean": [0, 0], "factor": [[1, 0], [0, 1]]},
    }
    Path("moments.json").write_text(json.dumps(moments) + "\n")
    return table[["a", "b", "c"]], table["diagnosis"].to_numpy(str)


def write_models(frame, labels):
    """Save a model of each kind, and return the tables that ``predict`` should score with it."""
    X, y = frame.to_numpy(), (labels == "sick").astype(int)
    Margin, rates = sm.MarginClassifier, {"max_fnr": 0.2, "max_fpr": 0.3}
    scalers = {
        "robust": preprocessing.RobustScaler(),
        "min-max": preprocessing.MinMaxScaler(),
        "max-abs": preprocessing.MaxAbsScaler(),
    }
    poly = Margin(**rates, kernel="poly", degree=2, coef0=1.0, n_landmarks=8)
    fitted = {
        "bare": Margin(**rates, bound="gaussian", shrinkage=0.01).fit(X, y == 1),
        "named": Margin(**rates, pos_label="sick").fit(frame, labels),
        "poly": make_pipeline(preprocessing.StandardScaler(), poly).fit(X, y),
        "certified": sm.CertifiedClassifier(**rates, pos_label=0, random_state=0).fit(X, y),
        "certified-fitted": sm.CertifiedClassifier(Margin().fit(X[:40], y[:40]), **rates).fit(
            X[40:], y[40:]
        ),
        **{name: make_pipeline(s, Margin(**rates)).fit(X, y) for name, s in scalers.items()},
    }
    tables = {}
    for name, model in fitted.items():
        sm.save(model, f"{name}.json")
        tables[f"{name}.json"] = ["new-features.csv"] + ["new.csv"] * (name == "named")
    for name, arguments in FITTED_BY_COMMAND.items():
        assert commands.run(f"fit {arguments} --folds 0 -o {name}.json")[0] == 0
        tables[f"{name}.json"] = ["new-features.csv", "new-headless.csv"]
        tables[f"{name}.json"] += ["new.csv"] * ("headless" not in name)
    gram = models.precomputed(X[:40])
    for name, model in {
        "precomputed": Margin(kernel="precomputed"),
        "precomputed-certified": sm.CertifiedClassifier(
            Margin(kernel="precomputed"), max_fnr=0.4, random_state=0
        ),
    }.items():
        sm.save(model.fit(gram, y[:40]), f"{name}.json")
        tables[f"{name}.json"] = []
    return tables


def write(name, content):
    """JSON with a line for each entry of the second level, so that it can be read."""
    entries = (
        f" {json.dumps(key)}: {{\n"
        + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in entry.items())
        + "\n }"
        for key, entry in content.items()
    )
    (RECORD / name).write_text("{\n" + ",\n".join(entries) + "\n}\n")


if __name__ == "__main__":
    RECORD.mkdir()
    with contextlib.chdir(RECORD):
        tables = write_models(*write_tables())
    write("names.json", public_names())
    write("usage.json", {c: commands.usage(commands.run(f"{c} -h")[1]) for c in COMMANDS})
    write("outcomes.json", {line: commands.outcome(line) for line in LINES})
    write(
        "scores.json",
        {
            name: models.describe(sm.load(RECORD / name))
            | {"predict": {table: commands.predictions(name, table) for table in each}}
            for name, each in tables.items()
        },
    )
