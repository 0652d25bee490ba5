"""Each format is read back and solved by software that is not ours, and some by ours too."""

import clarabel
import cvxpy as cp
import highspy
import numpy as np
import picos
import pyomo.environ as pyo
import pyscipopt
import pytest
from scipy import sparse
from scipy.io import loadmat

import socp_margin as sm
from socp_margin.conic import Affine, Cone, Linear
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


def solve_linear_mps(path):
    highs = highspy.Highs()
    highs.silent()
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    highs.run()
    return highs.getObjectiveValue()


def solve_mat(path):
    content = loadmat(path, simplify_cells=True)
    A, b, c, K = sparse.csc_matrix(content["A"]), content["b"], content["c"], content["K"]
    assert A.shape[0] < A.shape[1]  # Otherwise SeDuMi takes the matrix for its transpose.
    constrained = -sparse.eye(len(c)).tocsr()[int(K["f"]) :]
    cones = [clarabel.ZeroConeT(A.shape[0]), clarabel.NonnegativeConeT(int(K["l"]))]
    cones += [clarabel.SecondOrderConeT(int(size)) for size in np.atleast_1d(K["q"])]
    G, h = sparse.vstack([A, constrained]).tocsc(), np.r_[b, np.zeros(constrained.shape[0])]
    P = sparse.csc_matrix((len(c), len(c)))
    solution = clarabel.DefaultSolver(P, c, G, h, cones, clarabel.DefaultSettings()).solve()
    return solution.obj_val + content["c0"]


def read_back(path):
    answer = sm.solve(sm.read_program(path))
    assert answer.status == "optimal"
    return answer.objective


READERS = {"cbf": solve_cbf, "mps": solve_mps, "mat": solve_mat}


@pytest.mark.parametrize("suffix", READERS)
def test_the_classifier(problem, suffix, tmp_path):
    sm.export(problem, path := tmp_path / f"problem.{suffix}")
    assert READERS[suffix](path) == pytest.approx(2 / CANCER_DISTANCES[0.3, 0.3][0], rel=1e-6)


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize(
    "case", [c for c in general_programs() if c[2] < np.inf], ids=lambda c: c[0]
)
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


AWKWARD = [
    *["a b", "a_b", "a\tb", "a\nb", "a_b~2", "$ budget", "*", "'MARKER'", "", "α", "β", "1", "inf"],
    *["objective", "rhs", "RHS", "bound", "name", "max", "ENDATA", "Bounds", "c[1,2]", "c[1, 2]"],
    *["x_0", "x.0", "a_b.0", "a_b.0.value", "l" * 300, "l" * 301],
    *("n" * length for length in range(1, 45)),
]


@pytest.mark.parametrize("solve", [solve_mps, solve_linear_mps])
@pytest.mark.parametrize("role", ["variables", "blocks"])
def test_any_names_give_the_same_linear_program(role, solve, tmp_path):
    plain = [f"plain {k}" for k in range(len(AWKWARD))]
    variables, blocks = (AWKWARD, plain) if role == "variables" else (plain, AWKWARD)
    # Every variable has a floor of its own, which is negative so that a lost bound shows too.
    floors = [
        Linear(block, Affine({variable: 1}, k))
        for k, (variable, block) in enumerate(zip(variables, blocks, strict=True), 1)
    ]
    floors.append(Linear("vector", Affine({"x": np.eye(2)}, [100, 200])))
    total = Affine({"x": [1, 1], **dict.fromkeys(variables, 1)})
    program = sm.ConicProgram({"x": 2, **dict.fromkeys(variables)}, total, floors)
    sm.export(program, path := tmp_path / "program.mps")
    assert solve(path) == pytest.approx(-300 - sum(range(len(AWKWARD) + 1)))
    assert max(map(len, path.read_text("ascii").split())) <= 255


def test_any_names_give_the_same_cones(tmp_path):
    size = len(AWKWARD)
    cones = [
        Cone(name, Affine({"x": np.eye(size)[k]}), Affine({}, [k + 1]))
        for k, name in enumerate(AWKWARD)
    ]
    program = sm.ConicProgram({"x": size}, Affine({"x": np.ones(size)}), cones)
    sm.export(program, path := tmp_path / "program.mps")
    assert solve_mps(path) == pytest.approx(sum(range(size + 1)))


def test_a_legal_name_stays_with_its_owner(tmp_path):
    names = ["a b", "a_b", "c[1,2]"]
    program = sm.ConicProgram(dict.fromkeys(names), Affine({}), [])
    sm.export(program, path := tmp_path / "program.mps")
    highs = highspy.Highs()
    highs.readModel(str(path))
    assert highs.getLp().col_names_ == ["a_b~2", "a_b", "c[1,2]"]


@pytest.mark.parametrize("equations", [2, 3])
def test_a_sedumi_matrix_is_never_square_or_tall(equations, tmp_path):
    A = np.array([[1.0, 2], [0, 1], [1, 3]])[:equations]
    blocks = [
        Linear("fixed", Affine({"p": A}, -A @ [3, 4]), equality=True),
        Linear("floor", Affine({"p": np.eye(2)})),
        Cone("disc", Affine({}, 6), Affine({"p": np.eye(2)})),
    ]
    sm.export(sm.ConicProgram({"p": 2}, Affine({"p": [1, 1]}), blocks), path := tmp_path / "p.mat")
    assert solve_mat(path) == pytest.approx(7)
    assert read_back(path) == pytest.approx(7)


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("sign", [1, -1])
def test_squares_keep_their_optimum(sign, suffix, tmp_path):
    # The least of 2 + ‖p − (3, 4)‖² on the unit disc is 2 + 4².
    disc = Cone("disc", Affine({}, 1), Affine({"p": np.eye(2)}))
    squares = Affine({"p": np.eye(2)}, [-3, -4])
    objective = Affine({}, 2 * sign)
    program = sm.ConicProgram({"p": 2}, objective, [disc], maximise=sign < 0, squares=squares)
    sm.export(program, path := tmp_path / f"program.{suffix}")
    # SeDuMi's format only minimises.
    assert READERS[suffix](path) == pytest.approx(18 if suffix == "mat" else 18 * sign, rel=1e-6)


@pytest.mark.parametrize(
    ("total", "solve"), [(1e-3, solve_mat), (1e4, solve_mat), (1e6, read_back)]
)
@pytest.mark.parametrize("equality", [True, False])
def test_large_squares_keep_their_digits(total, solve, equality, tmp_path):
    # The least of 1 + Σ (kxₖ)² with Σ xₖ = total is 1 + total² / Σ k⁻².
    k = np.arange(1.0, 6)
    blocks = [Linear("sum", Affine({"x": np.ones(5)}, -total), equality=equality)]
    program = sm.ConicProgram({"x": 5}, Affine({}, 1), blocks, squares=Affine({"x": np.diag(k)}))
    sm.export(program, path := tmp_path / "program.mat")
    assert solve(path) == pytest.approx(1 + total**2 / (k**-2).sum(), rel=1e-6)


def test_squares_of_constants_alone(tmp_path):
    program = sm.ConicProgram({"x": None}, Affine({}), [], squares=Affine({}, [3, 4]))
    sm.export(program, path := tmp_path / "program.cbf")
    assert read_back(path) == pytest.approx(25)


def cvxpy_model():
    """The least of 2 + ‖X − 3‖² over 2 × 2 matrices with ‖X‖ ≤ 4 and X₀₀ ≥ 0 has every entry 2."""
    X = cp.Variable((2, 2), name="the matrix")
    constraints = [(cp.norm(X, "fro") <= 4).set_label("$ budget"), X[0, 0] >= 0]
    return cp.Problem(cp.Minimize(2 + cp.sum_squares(X - 3)), constraints)


def pyomo_model():
    """The same model."""
    model = pyo.ConcreteModel()
    model.x = pyo.Var([1, 2], ["a b", "a_b"])
    entries = list(model.x.values())
    model.c = pyo.Constraint(model.x.index_set(), rule=lambda m, i, j: m.x[i, j] >= 0)
    model.rhs = pyo.Constraint(expr=sum(x**2 for x in entries) <= 16)
    model.cost = pyo.Objective(expr=2 + sum((x - 3) ** 2 for x in entries))
    return model


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("build", [cvxpy_model, pyomo_model])
def test_models(build, suffix, tmp_path):
    sm.export(build(), path := tmp_path / f"model.{suffix}")
    assert READERS[suffix](path) == pytest.approx(6, rel=1e-6)


def mixed_program(*blocks):
    """Maximise x₀ + x₁ − x₂ + n, with x₀ ≤ 7.5, x₁ ≤ 0.25, x₂ ≥ −3.5 and n ≤ 2.9.

    All but x₁ are whole, so the optimum is 7 + 0.25 + 3 + 2. Integer columns that were read as
    binary, or as not negative, would give less. A column may share its name with the markers.
    """
    limits = Affine(
        {"x": np.diag([-1, -1, 1, 0])[:, :3], "MARKER": [[0], [0], [0], [-1]]},
        [7.5, 0.25, 3.5, 2.9],
    )
    return sm.ConicProgram(
        {"x": 3, "MARKER": None},
        Affine({"x": [1, 1, -1], "MARKER": 1.0}),
        [Linear("limits", limits), *blocks],
        maximise=True,
        integers={"x": [True, False, True], "MARKER": True},
    )


@pytest.mark.parametrize("solve", [solve_mps, solve_linear_mps])
def test_integer_columns_are_whole_and_free_in_mps(solve, tmp_path):
    sm.export(mixed_program(), path := tmp_path / "mixed.mps")
    assert solve(path) == pytest.approx(12.25)


def test_integers_beside_a_cone_in_mps(tmp_path):
    # The best whole point within 5.5 of the origin is (5, −2) or (4, −3).
    disc = Cone("disc", Affine({}, 5.5), Affine({"x": np.eye(3)[[0, 2]]}))
    sm.export(mixed_program(disc), path := tmp_path / "mixed.mps")
    assert solve_mps(path) == pytest.approx(9.25)


def test_cbf_keeps_the_integers(tmp_path):
    sm.export(mixed_program(), path := tmp_path / "mixed.cbf")
    assert "F 4\n\nINT\n3\n0\n2\n3\n\nCON\n" in path.read_text()
    assert sm.read_program(path).integers["x"].tolist() == [True, False, True, True]


def test_sedumi_refuses_integers_and_keeps_the_old_file(tmp_path):
    (path := tmp_path / "mixed.mat").write_text("old")
    with pytest.raises(sm.InputError, match=r"no integer variables.* 'x'.*\.cbf"):
        sm.export(mixed_program(), path)
    assert path.read_text() == "old"
