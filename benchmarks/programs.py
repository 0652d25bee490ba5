"""General cone programs: the answer on each backend, and the time spent around the solver.

The programs are CBLIB's files in the folder that DATA names, or generated ones if it has none.
"""

import statistics
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

import socp_margin as sm
from benchmarks.datasets import public_file
from benchmarks.measure import duration, table, timed
from socp_margin.conic import ConicProgram
from socp_margin.conic.standard import Segment, StandardForm
from socp_margin_backends.matrices import Matrices

PUBLISHED = {
    "sambal": 3.968220,
    "nql30": -0.946028,
    "qssp30": -6.496675,
    "chainsing_1000_3": 30.18016,
    "sched_50_50_orig": 26673.00,
}
TIME_LIMITS = {"clarabel": None, "ecos": None, "scs": 8.0, "pyomo": 20.0}


def taut_string(links: int) -> ConicProgram:
    """The shortest path of this many links from (0, 0) to (3, 4), a cone for each. Its length is 5.

    So that it has every kind of row, the joints are evenly spaced across, and each link is at
    least 1/links long.
    """
    step = sparse.eye_array(links, links + 1, k=1) - sparse.eye_array(links, links + 1)
    lengths = sparse.eye_array(links)
    cones = sparse.csr_array(sparse.block_diag([lengths, step, step]))
    cones = cones[np.arange(3 * links).reshape(3, links).T.ravel()]
    fixed = np.r_[links : 2 * links + 1, 2 * links + 1, 3 * links + 1]
    entries = sparse.eye_array(3 * links + 2, format="csr")
    G = sparse.vstack([entries[fixed], entries[:links], cones], format="csr")
    h = -np.r_[np.linspace(0, 3, links + 1), 0, 4, np.full(links, 1 / links), np.zeros(3 * links)]
    first = len(fixed) + links
    segments = [
        Segment("fixed", "zero", range(len(fixed))),
        Segment("least", "nonnegative", range(len(fixed), first)),
        *(
            Segment(f"link_{i}", "cone", range(first + 3 * i, first + 3 * i + 3))
            for i in range(links)
        ),
    ]
    c = np.r_[np.ones(links), np.zeros(2 * links + 2)]
    return StandardForm({"x": len(c)}, c, 0.0, G, h, segments).program()


def generated(folder: Path, links: int) -> Path:
    sm.export(taut_string(links), path := folder / f"string_{links}.cbf")
    return path


def answers(files: dict[Path, float]) -> None:
    rows = []
    for path, optimum in files.items():
        for backend, limit in TIME_LIMITS.items():
            runs = [sm.solve(sm.read_program(path), backend, time_limit=limit)]
            while len(runs) < 5 and sum(run.seconds for run in runs) < 4:
                runs.append(sm.solve(sm.read_program(path), backend, time_limit=limit))
            answer, whole = runs[-1], statistics.median(run.seconds for run in runs)
            inner = statistics.median(run.solver_seconds or np.nan for run in runs)
            error = abs(answer.objective / optimum - 1)
            found = answer.status, f"{answer.objective:.7g}", f"{error:.0e}"
            times = duration(inner), duration(whole), f"{whole / inner:.1f}×"
            rows.append([path.name.partition(".")[0], backend, *found, *times])
    header = [
        "Program",
        "Backend",
        "Status",
        "Objective",
        "Off by",
        "Solver",
        "All of solve",
        "Ratio",
    ]
    table("Cone programs, each freshly read, beside their known optima", header, rows)


def growth(folder: Path) -> None:
    rows = []
    for links in (100, 1_000, 10_000):
        path = generated(folder, links)
        reading, program = timed(sm.read_program, lambda path=path: (path,))  # type: ignore[misc]
        # A copy has no standard form yet.
        building, _ = timed(
            lambda fresh: Matrices.of(fresh).A,
            lambda program=program: (program.with_blocks(),),  # type: ignore[misc]
        )
        nonzeros = StandardForm.of(program).G.nnz
        each = (f"{1e6 * seconds / nonzeros:.1f} µs" for seconds in (reading, building))
        rows.append([f"{links:,}", f"{nonzeros:,}", duration(reading), duration(building), *each])
    header = ["Cones", "Non-zeros", "Read", "Build", "Read, per non-zero", "Build, per non-zero"]
    table("Reading a CBF file, and building Clarabel's data", header, rows)


def main() -> None:
    for backend in TIME_LIMITS:  # imports are not timed
        sm.solve(taut_string(2), backend)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        found = {public_file(f"{stem}.cbf.gz"): optimum for stem, optimum in PUBLISHED.items()}
        files = {path: optimum for path, optimum in found.items() if path}
        answers(files or {generated(folder, links): 5.0 for links in (1_000, 3_000)})
        growth(folder)
