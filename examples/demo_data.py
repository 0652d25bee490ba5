"""Write the files that the manual's commands read, into the current folder.

patients.csv and new.csv hold the Breast Cancer Wisconsin (Diagnostic) set, as shipped with scikit-
learn. Their authors are William H. Wolberg, W. Nick Street and Olvi L. Mangasarian, of the
University of Wisconsin. Each row has 30 measurements of the cell nuclei in one biopsy. The clinic's
patients are simulated, and the moments are made up.
"""

import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer

MOMENTS = """\
{
  "positive": {"mean": [3, 1], "covariance": [[1, 0.2], [0.2, 2]]},
  "negative": {"mean": [0, 0], "covariance": [[1, 0], [0, 1]]}
}
"""


def clinic(size, year):
    """Simulated patients, in a table as untidy as real ones: ids, dates, words, gaps and skew."""
    rng = np.random.default_rng(year)
    age = rng.integers(25, 86, size)
    smoker = rng.choice(["no", "former", "yes"], size, p=[0.55, 0.25, 0.2])
    site = rng.choice(["north", "south", "west"], size, p=[0.45, 0.35, 0.2])
    sick = rng.random(size) < 0.03 + 0.005 * (age - 25) + 0.12 * (smoker == "yes")
    severity = sick * np.where(site == "west", 0.8, 1.0)  # the west sees earlier cases
    glucose = rng.lognormal(4.55 + 0.25 * severity, 0.14 + 0.05 * sick).round().astype(int)
    marker = rng.lognormal(1.5 * severity, 1.0).round(2).astype(str)
    marker[rng.random(size) < np.where(sick, 0.08, 0.2)] = "?"
    columns = {
        "patient": [f"P{year}-{k:04}" for k in range(size)],
        "seen": np.datetime64(f"{year}-01-01") + np.sort(rng.integers(0, 365, size)),
        "site": site,
        "age": age,
        "smoker": np.where(rng.random(size) < 0.05, "", smoker),
        "glucose": glucose,
        "marker": marker,
        "diagnosis": np.where(sick, "sick", "healthy"),
    }
    return [list(columns), *zip(*columns.values(), strict=True)]


cancer = load_breast_cancer()
columns = [name.replace(" ", "_") for name in cancer.feature_names]
rows, diagnoses = cancer.data.tolist(), cancer.target_names[cancer.target]

tables = {
    "patients.csv": [
        [*columns, "diagnosis"],
        *([*row, diagnosis] for row, diagnosis in zip(rows, diagnoses, strict=True)),
    ],
    # These stand in for new patients: five of the same rows, without their diagnosis.
    "new.csv": [columns, *rows[-5:]],
    "clinic.csv": clinic(3000, 2024),
    "clinic-later.csv": clinic(2000, 2025),
}
for name, table in tables.items():
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(table)
Path("moments.json").write_text(MOMENTS, encoding="utf-8")

print("Wrote patients.csv and new.csv (data: Wolberg, Street, Mangasarian)")
print("Wrote clinic.csv, clinic-later.csv and moments.json (simulated)")
