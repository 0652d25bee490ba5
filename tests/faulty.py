"""Backends that are wrong on purpose."""

from dataclasses import replace

import numpy as np

from socp_margin.conic import Backend, RawResult, Termination
from socp_margin_backends.geometric.native import NativeBackend


class Tilted(NativeBackend):
    """Claims convergence with a w that is 1% off."""

    def solve(self, program, options):
        raw = super().solve(program, options)
        if "w" not in raw.values:
            return raw
        w = raw.values["w"]
        return replace(raw, values={**raw.values, "w": w + 0.01 * np.roll(w, 1)}, duals={})


class Pessimist(Backend):
    def solve(self, program, options):
        return RawResult(Termination.INFEASIBLE, solver_status="no")


class Crashing(Backend):
    def solve(self, program, options):
        raise RuntimeError("segment <b>lost</b>")


class Garbage(Backend):
    def solve(self, program, options):
        values = {"w": np.full(program.variables.get("w", 1), np.nan)}
        return RawResult(Termination.CONVERGED, values)


class Chatty(NativeBackend):
    def solve(self, program, options):
        print("iteration 1")
        return super().solve(program, options)


class Absent(Pessimist):
    def unavailable(self):
        return "Install it with: pip install absent"
