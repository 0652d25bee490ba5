"""Record what the newest release offers. This wrote tests/fixtures/release-0.2.0.

Copy tests/release into a checkout, and run ``python -m tests.release.record`` there. Each checkout
adds models in the format that it writes, so the folder was carried from commit c38dc90 (format 2)
to 8759fe6 (format 3) and then to the release, 6bf0df3 (format 4), which recorded all the rest.

A record is never written again from later code. For a later release, add it to ``RELEASES`` and
change the lists here to what it adds, since the earlier records go on being tested.
"""

import contextlib
import json
import pkgutil
import re
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import socp_margin as sm
from tests.release import commands, models, names

RELEASE = commands.RELEASES[-1]
RECORD = commands.record_of(RELEASE)
FORMAT = 4  # of the models that the release saves
# Users receive these from a function, so their constructors are not public.
RECEIVED = ("Embedding", "Frontier", "ProgramSolution", "Solution", "Status", "Termination")
ESTIMATOR = "get_params set_params score set_score_request classes_ pos_label_ n_features_in_"
COUNTS = "confidence n_positive n_negative false_negatives false_positives"
ERRORS = f"{COUNTS} fnr fpr fnr_interval fpr_interval precision"
# Members that the reference leaves to docstrings and the other pages, or gives for a result.
ALSO = {
    "socp_margin.MarginClassifier": f"""{ESTIMATOR} set_fit_request set_partial_fit_request
        feature_names_in_""",
    "socp_margin.MarginClassifierCV": f"{ESTIMATOR} set_fit_request",
    "socp_margin.CertifiedClassifier": f"{ESTIMATOR} set_fit_request",
    "Comparison.rows[0]": """problem backend status t w_difference b_difference violation gap
        iterations seconds note objective objective_difference tol claim refused solver_seconds
        modelling_seconds checking_seconds""",
    "Comparison.summary[label]": "attempted verified refused seconds solver_seconds ratios",
    "CertifiedClassifier.certificate_": f"""{COUNTS} fnr_bound fpr_bound fnr_bounds fpr_bounds
        subgroups""",
    "evaluate()": f"{ERRORS} broken max_fnr max_fpr subgroups stated_by_subgroup",
    "evaluate().subgroups[name]": ERRORS,
}
COMMANDS = ("fit", "predict", "evaluate", "frontier", "compare", "export", "demo", "backends")
CLASSES, RATES = "--label diagnosis --positive sick", "--max-fnr 20% --max-fpr 0.3"
TABLE, MIXED = f"patients.csv {CLASSES}", f"visits.csv {CLASSES} --impute"
PLAIN, SITES = f"{MIXED} --ignore patient", f"{MIXED} --ignore patient --subgroup site"
TIGHT, MOMENTS = "--max-fnr 0.1% --max-fpr 0.1%", f"moments.json {RATES}"
CERTIFY, TUNE = "--max-fnr 20% --confidence 95%", "--max-fnr 20% --tune --folds 2"
LINES = [
    f"fit {TABLE} {RATES} --json -o model.json --report report.html",
    f"fit {TABLE} {TIGHT} --json",
    f"fit {TABLE} {TIGHT} --confidence 95% --json",
    f"fit {TABLE} {TUNE} --json",
    f"fit {TABLE} {CERTIFY} --json",
    f"fit {TABLE} {TUNE} --confidence 95% --json",
    f"fit {PLAIN} {RATES} --categorical ward --scale quantile --folds 2 --json",
    f"fit {MIXED} {RATES} --group patient --folds 2 --json",
    f"fit {MIXED} {CERTIFY} --group patient --json",
    f"fit {SITES} {RATES} --folds 2 --json",
    f"fit {SITES} {CERTIFY} --json",
    f"fit {MIXED} {CERTIFY} --group patient --subgroup site --json",
    f"fit visits.csv {CLASSES} --ignore patient --drop-missing --folds 0",
    f"fit visits.csv {CLASSES}",
    "fit patients.svm --folds 0 --json",
    "predict v4-cli-table.json new.csv -o scores.csv",
    "evaluate v4-cli-table.json visits.csv --json --report report.html",
    "evaluate v4-cli-subgroups.json visits.csv --subgroup site --json",
    "evaluate v4-cli-table.json swapped.csv --json",
    "evaluate v4-cli-table.json visits.csv --label absent",
    *(
        f"compare {files} --backends clarabel,scs --repeats 2 -o comparison.{kind}"
        for files in (MOMENTS, "program.cbf program.cbf.gz program.mat")
        for kind in ("json", "csv")
    ),
    f"compare program.cbf {MOMENTS} --backends clarabel -o comparison.html",
    "compare program.cbf --backends native",
    "compare absent.cbf",
    f"export {MOMENTS} -o problem.cbf.gz",
]
# Each model's arguments, under the first format that can hold it.
FITTED_BY_COMMAND = {
    2: {
        "cli-table": f"{PLAIN} {RATES} --categorical ward --folds 0",
        "cli-quantile-certified": f"{PLAIN} {CERTIFY} --scale quantile --folds 0",
    },
    3: {"cli-tuned": f"{PLAIN} {TUNE}", "cli-groups": f"{MIXED} {CERTIFY} --group patient"},
    4: {"cli-subgroups": f"{SITES} {CERTIFY}", "cli-libsvm": "patients.svm --folds 0"},
}


def public_names():
    """The names in docs/reference.md, each with its members."""
    wanted = {}
    for line in Path("docs/reference.md").read_text("utf-8").splitlines():
        cells = line.split("|")[1:-1] or [line]
        own = cells[2].partition("of the certificate")[0] if len(cells) == 3 else ""
        listed = re.findall(r"`(\w+)`", own)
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
    # The release asked for a private third argument by mistake. These two are the promise.
    found["socp_margin.Comparison"]["()"] = "(rows, versions)"
    return found


def write_tables():
    """Write the inputs, and return the table of visits, which has categories and gaps."""
    index = np.arange(166)
    sick = index // 2 % 2
    rows = np.random.default_rng(0).normal(size=(166, 3)) + np.outer(sick, [4, -3, 1])
    table = pd.DataFrame(rows * [1, 10, 0.1] + [5, 90, 37], columns=models.FEATURES).round(2)
    table["diagnosis"] = np.where(sick, "sick", "well")
    table[:160].to_csv("patients.csv", index=False)
    dump_svmlight_file(rows[:60].round(), sick[:60], "patients.svm", zero_based=False)
    table["dose"] = np.where(index % 7 == 0, np.nan, index % 5 + 0.5)
    table["smoker"] = np.array(["yes", "no", "once", "no", None])[index % 5]
    table["ward"] = index % 3 + 1
    table["site"] = np.where(index // 4 % 2, "north", "south")
    table["patient"] = index // 2
    table[:160].to_csv("visits.csv", index=False)
    as_libsvm = {f"feature {k + 1}": rows[160:, k].round() for k in range(3)}
    table[160:].assign(**as_libsvm).to_csv("new.csv", index=False)
    table[160:][models.FEATURES].to_csv("new-features.csv", index=False, header=False)
    dump_svmlight_file(rows[160:].round(), sick[160:], "new.svm", zero_based=False)
    swapped = table.assign(diagnosis=np.where(sick, "well", "sick"))
    swapped[:20].to_csv("swapped.csv", index=False)
    moments = {
        "positive": {"mean": [7, 4], "covariance": [[1, 0.2], [0.2, 2]]},
        "negative": {"mean": [0, 0], "factor": [[1, 0], [0, 1]]},
    }
    Path("moments.json").write_text(json.dumps(moments) + "\n")
    return pd.read_csv("visits.csv")


def fitted_models(visits, version):
    """A model of each kind that this version of the format can hold."""
    frame, labels = visits[models.FEATURES], visits["diagnosis"].to_numpy(str)
    mixed, sites = visits[[*models.FEATURES, "dose", "smoker"]], visits["site"].to_numpy(str)
    X, y = frame.to_numpy(), (labels == "sick").astype(int)
    Margin, rates = sm.MarginClassifier, {"max_fnr": 0.2, "max_fpr": 0.3}
    columns = make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["smoker"]),
        (preprocessing.QuantileTransformer(n_quantiles=8), ["a"]),
        remainder=make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler()),
    )
    kernel = Margin(**rates, kernel="rbf", n_landmarks=8)
    yield "columns", make_pipeline(columns, Margin(**rates, pos_label="sick")).fit(mixed, labels)
    yield "sparse-kernel", kernel.fit(sparse.csr_array(X), y)
    if version >= 3:
        tuned = sm.MarginClassifierCV(0.2, cv=2, kernels=["linear"], random_state=0)
        certified = sm.CertifiedClassifier(tuned, max_fnr=0.2, random_state=0)
        yield "certified-tuned", certified.fit(X, y)
        yield "tuned", tuned.fit(mixed, y)
    if version >= 4:
        by_site = sm.CertifiedClassifier(max_fnr={"north": 0.2, "south": 0.3}, random_state=0)
        conditions = {"l1_ratio": 0.5, "signs": {"a": 1, "b": -1}, "mean_radius": 0.1}
        yield "certified-subgroups", by_site.fit(frame, y, subgroups=sites)
        yield "subgroups", Margin(**rates).fit(frame, y, subgroups=sites)
        yield "side-conditions", Margin(**rates, **conditions).fit(frame, y)
        yield "sparse", Margin(**rates).fit(sparse.csr_array(X), y)
        yield "solution", sm.solve(sm.MarginProblem.from_data(X, y, **rates))


def format_written():
    sm.save(sm.MarginClassifier().fit([[0], [1], [8], [9]], [0, 0, 1, 1]), "probe.json")
    version = json.loads(Path("probe.json").read_text("utf-8"))["version"]
    Path("probe.json").unlink()
    return version


def write_models(visits, version):
    """Save the models, and return how each scores in Python and under ``predict``."""
    saved = []
    for name, model in fitted_models(visits, version):
        saved.append(f"v{version}-{name}.json")
        sm.save(model, saved[-1])
    for since in range(2, version + 1):
        for name, arguments in FITTED_BY_COMMAND[since].items():
            saved.append(f"v{version}-{name}.json")
            assert commands.run(f"fit {arguments} -o {saved[-1]}")[0] == 0, name
    scores = {}
    for name in saved:
        model = sm.load(name)
        table = "new.csv" if hasattr(model, "feature_names_in_") else "new-features.csv"
        table = "new.svm" if "libsvm" in name else table
        scores[name] = models.describe(RELEASE, model)
        scores[name]["predict"] = {table: commands.predictions(RELEASE, name, table)}
    return scores


def write_backend():
    """Freeze the backend that the manual shows, which is the first example on its page."""
    page = Path("docs/adding-a-backend.md").read_text("utf-8")
    code = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    (RECORD / "backend.py").write_text(f"# ruff: noqa\n# fmt: off\n{code}")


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
    RECORD.mkdir(exist_ok=True)
    with contextlib.chdir(RECORD):
        version, earlier = format_written(), Path("scores.json")
        scores = json.loads(earlier.read_text("utf-8")) if earlier.exists() else {}
        write("scores.json", scores | write_models(write_tables(), version))
    if version == FORMAT:
        with contextlib.chdir(RECORD):
            for kind in ("cbf", "cbf.gz", "mat"):
                assert commands.run(f"export {MOMENTS} -o program.{kind}")[0] == 0
        write_backend()
        write("names.json", public_names())
        write("usage.json", {c: commands.usage(commands.run(f"{c} -h")[1]) for c in COMMANDS})
        write("outcomes.json", {line: commands.outcome(RELEASE, line) for line in LINES})
