"""Each format is read back and solved by software that is not ours."""

import clarabel
import numpy as np
import picos
import pyscipopt
import pytest
from scipy import sparse
from scipy.io import loadmat

import socp_margin as sm
from socp_margin.conic import Affine, Cone
from socp_margin.testing.programs import general_programs
from tests.support import CANCER_DISTANCES, line_problem


def solve_cbf(path):
    problem = picos.import_cbf(str(path))[0]
    problem.solve(solver="cvxopt")
    return problem.value


def solve_mps(path):
    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(str(path))
    model.setParam("numerics/feastol", 1e-7)
    model.optimize()
    return model.getObjVal()


def solve_mat(path):
    content = loadmat(path, simplify_cells=True)
    A, b, c, K = sparse.csc_matrix(content["A"]), content["b"], content["c"], content["K"]
    constrained = -sparse.eye(len(c)).tocsr()[int(K["f"]) :]
    cones = [clarabel.ZeroConeT(A.shape[0]), clarabel.NonnegativeConeT(int(K["l"]))]
    cones += [clarabel.SecondOrderConeT(int(size)) for size in np.atleast_1d(K["q"])]
    G, h = sparse.vstack([A, constrained]).tocsc(), np.r_[b, np.zeros(constrained.shape[0])]
    P = sparse.csc_matrix((len(c), len(c)))
    solution = clarabel.DefaultSolver(P, c, G, h, cones, clarabel.DefaultSettings()).solve()
    return solution.obj_val + content["c0"]


READERS = {"cbf": solve_cbf, "mps": solve_mps, "mat": solve_mat}


@pytest.mark.parametrize("suffix", READERS)
def test_the_classifier(problem, suffix, tmp_path):
    sm.export(problem, path := tmp_path / f"problem.{suffix}")
    assert READERS[suffix](path) == pytest.approx(2 / CANCER_DISTANCES[0.3, 0.3][0], rel=1e-6)


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("case", [c for c in general_programs() if c[2]], ids=lambda c: c[0])
def test_other_programs(case, suffix, tmp_path):
    sm.export(case[1], path := tmp_path / f"program.{suffix}")
    assert READERS[suffix](path) == pytest.approx(case[2], rel=1e-6)


def test_an_unknown_suffix_writes_nothing(tmp_path):
    with pytest.raises(sm.InputError, match=r"\.cbf, \.mps, \.mat"):
        sm.export(line_problem(), tmp_path / "problem.lp")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["cbf", "mps"])
def test_the_sense_is_kept(suffix, tmp_path):
    disc = Cone("disc", Affine({}, 5), Affine({"p": np.eye(2)}))
    program = sm.ConicProgram({"p": 2}, Affine({"p": [3, 4]}, 2), [disc], maximise=True)
    sm.export(program, path := tmp_path / f"program.{suffix}")
    assert READERS[suffix](path) == pytest.approx(27, rel=1e-6)
