import pickle
from dataclasses import replace

import numpy as np
import pytest

import socp_margin as sm
from socp_margin.conic import Affine, Cone, ConicProgram, Linear, Options
from socp_margin.conic.registry import load_backend
from socp_margin.conic.standard import StandardForm
from socp_margin.testing.programs import general_programs
from tests.support import line_problem


def test_prints_as_mathematics():
    assert str(line_problem(0.2, 0.5).program) == (
        "minimise t over t, w ∈ R^1, b\n"
        "subject to\n"
        "  norm:     t ≥ ‖w‖\n"
        "  positive: 3 w - b - 1 ≥ 2 ‖w‖\n"
        "  negative: b - 1 ≥ ‖w‖"
    )


@pytest.mark.parametrize(
    ("linear", "maximise", "text", "value"),
    [
        ({}, False, "minimise ‖2 x - 1‖²", 25),
        ({}, True, "maximise -‖2 x - 1‖²", -25),
        ({"x": 1.0}, False, "minimise x + ‖2 x - 1‖²", 28),
        ({"x": 1.0}, True, "maximise x - ‖2 x - 1‖²", -22),
    ],
)
def test_squares_survive_every_copy(linear, maximise, text, value):
    squares = Affine({"x": 2.0}, -1.0)
    program = ConicProgram({"x": None}, Affine(linear), [], maximise=maximise, squares=squares)
    for original in (program, StandardForm.of(program).program()):
        for copy in (
            pickle.loads(pickle.dumps(original)),
            original.with_blocks(Linear("sign", Affine({"x": 1.0}))),
            replace(original, blocks=[]),
            original.with_objective(Affine(linear), maximise=maximise, squares=squares),
        ):
            assert str(copy).startswith(f"{text} over x")
            assert copy.objective_at({"x": 3}) == value
            form = StandardForm.of(copy)
            assert form.sense * form.objective_at(np.array([3.0])) == value
        assert original.with_objective(Affine(linear)).squares is None


def test_a_program_of_many_variables_prints_on_a_screen():
    names = [f"x{j}" for j in range(1012)]
    text = str(ConicProgram(dict.fromkeys(names), Affine(dict.fromkeys(names, 1.0)), []))
    assert "x11 + … over x0, " in text
    assert text.endswith("x11 and 1,000 more variables\nsubject to")


def test_residuals_by_block():
    residuals = line_problem().program.residuals({"t": 1.5, "w": [2], "b": 4})
    assert residuals == {"norm": 0.5, "positive": 1.0, "negative": 0.0}


def test_a_constant_may_be_a_column():
    assert Affine({"x": np.eye(2)}, [[1], [2]]).at({"x": [10, 20]}).tolist() == [11, 22]


def test_coefficients_are_copied_and_frozen():
    matrix = np.eye(2)
    expression = Affine({"x": matrix})
    matrix[0, 0] = 5
    assert expression.at({"x": [1, 1]}).tolist() == [1, 1]
    with pytest.raises(ValueError, match="read-only"):
        expression.terms["x"][0, 0] = 2


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda x: Affine({"x": np.eye(2), "y": np.eye(3)}), "same number of rows"),
        (lambda x: Affine({"x": [np.nan]}), "NaN"),
        (lambda x: Cone("c", Affine({"x": np.eye(2)}), x), "head of one row"),
        (lambda x: Cone("c", 5.0, x), "head of 'c' must be an Affine, not float"),
        (lambda x: Cone("c", x, np.eye(2)), "tail of 'c' must be an Affine, not ndarray"),
        (lambda x: Linear("c", {"x": 1.0}), "body of 'c' must be an Affine, not dict"),
        (lambda x: ConicProgram({"y": None}, x, []), "not declared"),
        (lambda x: ConicProgram({"x": 2}, x, []), "has length 2"),
        (lambda x: ConicProgram({"x": None}, x, [Linear("x", x)]), "different names"),
        (lambda x: ConicProgram({"x": None}, x, [], squares=np.eye(1)), "must be an Affine"),
        (lambda x: ConicProgram({"y": None}, Affine({}), [], squares=x), "in the squares but"),
    ],
)
def test_malformed_programs(build, cause):
    with pytest.raises(sm.InputError, match=cause):
        build(Affine({"x": 1.0}))


@pytest.mark.parametrize("name", ["native", "spheres"])
def test_geometric_backends_take_only_the_margin_program(name):
    backend, margin = load_backend(name), line_problem().program
    stretched = Cone("norm", Affine({"t": 1.0}), Affine({"w": 2.0}))
    lookalike = ConicProgram(margin.variables, margin.objective, [stretched, *margin.blocks[1:]])
    squared = replace(margin, squares=Affine({"b": 1.0}))
    for program in (lookalike, squared, *(program for _, program, _ in general_programs())):
        assert "general backend" in backend.unsupported(program)
    values = backend.solve(margin, Options()).values
    assert [values[key][0] for key in "twb"] == pytest.approx([2, 2, 3])
