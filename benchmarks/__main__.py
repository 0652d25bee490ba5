"""Run every benchmark, or those named: ``python -m benchmarks solvers sweep``."""

import sys
from importlib import import_module

from benchmarks.measure import machine

NAMES = [
    "solvers",
    "sweep",
    "subgroups",
    "side_conditions",
    "fitting",
    "text",
    "growth",
    "tables",
    "pyomo_build",
    "chance",
    "programs",
    "models",
    "integers",
    "subsets",
    "new_data",
    "simple",
    "new_rows",
    "calibration",
    "defaults",
]

if __name__ == "__main__":
    chosen = sys.argv[1:] or NAMES
    if unknown := set(chosen) - set(NAMES):
        sys.exit(f"Unknown benchmarks {sorted(unknown)}. Choose from {', '.join(NAMES)}.")
    print(machine())
    for name in chosen:
        import_module(f"benchmarks.{name}").main()
