"""Write the files that the manual's commands read, into the current folder.

The data are the Breast Cancer Wisconsin (Diagnostic) set, as shipped with scikit-learn. Their
authors are William H. Wolberg, W. Nick Street and Olvi L. Mangasarian, of the University of
Wisconsin. Each row has 30 measurements of the cell nuclei in one biopsy. The moments are made up.
"""

import csv
from pathlib import Path

from sklearn.datasets import load_breast_cancer

MOMENTS = """\
{
  "positive": {"mean": [3, 1], "covariance": [[1, 0.2], [0.2, 2]]},
  "negative": {"mean": [0, 0], "covariance": [[1, 0], [0, 1]]}
}
"""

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
}
for name, table in tables.items():
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(table)
Path("moments.json").write_text(MOMENTS, encoding="utf-8")

print(f"Wrote {', '.join(tables)} (data: Wolberg, Street, Mangasarian) and moments.json")
