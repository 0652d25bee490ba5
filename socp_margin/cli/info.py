"""The commands that need no file: ``demo`` and ``backends``."""

from pathlib import Path
from typing import Annotated

import typer

from socp_margin._util.text import as_text
from socp_margin._util.versions import versions
from socp_margin.cli import options
from socp_margin.cli.invocation import Invocation
from socp_margin.cli.problems import name_by_rates, run_comparison
from socp_margin.comparison.running import FORMATS
from socp_margin.conic.registry import known_backends, load_backend, why_unavailable
from socp_margin.margin.problem import MarginProblem


def demo(
    context: typer.Context,
    output: Annotated[
        Path | None, options.output("Write the comparison, such as comparison.html.")
    ] = None,
) -> None:
    """Compare every backend on the breast cancer data."""
    options.check_output(output, [], list(FORMATS))
    from sklearn.datasets import load_breast_cancer

    X, y = load_breast_cancer(return_X_y=True)
    standardised = (X - X.mean(axis=0)) / X.std(axis=0)
    problem = MarginProblem.from_data(standardised, y, max_fnr=0.3, max_fpr=0.3, pos_label=0)
    print("Breast cancer (Wolberg, Street, Mangasarian): 569 rows, 30 standardised features.")
    print("Malignant is positive.\n", flush=True)
    problems = [problem.with_rates(max_fnr, 0.3) for max_fnr in (0.5, 0.3, 0.1)]
    named = {name_by_rates(each): each for each in problems}
    run_comparison(Invocation.of(context), named, output)


def backends() -> None:
    """List the backends, and how to install any that is missing."""
    rows = [("backend", "state", "details")]
    for name in known_backends():
        if (reason := why_unavailable(name)) is not None:
            rows.append((name, "missing", reason))
            continue
        packages = load_backend(name).packages
        found = versions(packages)
        installed = [f"{package} {found[package]}" for package in packages if package in found]
        rows.append((name, "ready", ", ".join(installed)))
    print(as_text(rows))
