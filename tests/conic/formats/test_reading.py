"""Files written by hand, whose optima are known in closed form."""

import gzip
import struct
from dataclasses import replace

import numpy as np
import picos
import pytest
from scipy import sparse
from scipy.io import savemat

import socp_margin as sm
from socp_margin.conic import Affine, Cone, Linear
from tests.conic.direct import Clarabel

# Maximise 3x + 4y + 2 with ‖(x, y)‖ ≤ t, t − 5 ≤ 0, a free row, and y ≥ 0 twice over: 27.
DISC = """# a comment
VER
3

OBJSENSE
MAX

VAR
3 1
Q 3

CON
4 4
L- 1
F 1
L+ 1
Q 1

OBJACOORD
2
1 3
2 4.0

OBJBCOORD
2

ACOORD
4
0 0 1
# another
1 1 -1e0
2 2 1
3 2 +2

BCOORD
1
0 -5
"""
# Minimise u + v with 2uv ≥ w², w = 4: u = v = √8. The cone is on the variables, or on rows.
START = "VER\n1\nOBJSENSE\nMIN\nVAR\n3 1\n"
COSTS = "OBJACOORD\n2\n0 1\n1 1\nBCOORD\n1\n0 -4\n"
ROTATED = f"{START}QR 3\nCON\n1 1\nL= 1\n{COSTS}ACOORD\n1\n0 2 1\n"
ROTATED_ROWS = f"{START}F 3\nCON\n4 2\nL= 1\nQR 3\n{COSTS}ACOORD\n4\n0 2 1\n1 0 1\n2 1 1\n3 2 1\n"
# x = (f, l, q₀, q₁, q₂, r₀, r₁, r₂): f = −1, l = 2, q = (5, 3, 4), r = (8, 1, 4). With c0: 24.
SEDUMI = {
    "A": np.eye(8)[[0, 1, 3, 4, 6, 7]],
    "b": np.array([-1.0, 2, 3, 4, 1, 4]),
    "c": np.array([1.0, 1, 1, 0, 0, 1, 0, 0]),
    "c0": 10,
    "K": {"f": 1, "l": 1, "q": [3], "r": [3], "s": 0},
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="p.cbf"):
        if isinstance(content, dict):
            savemat(tmp_path / (name := "p.mat"), content, do_compression=True)
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return sm.read_program(tmp_path / name)

    return read


def optimum(program):
    answer = sm.solve(program, Clarabel())
    assert answer.status == "optimal"
    return pytest.approx(answer.objective, rel=1e-6)


@pytest.mark.parametrize(
    ("text", "best"), [(DISC, 27), (ROTATED, 32**0.5), (ROTATED_ROWS, 32**0.5)], ids=range(3)
)
def test_known_optima(read, text, best):
    assert optimum(read(text)) == best
    assert optimum(read("\ufeff" + text.replace("\n", " \r\n").rstrip())) == best
    halves = gzip.compress(text[:30].encode()) + gzip.compress(text[30:].encode())
    assert optimum(read(halves, "P.CBF.GZ")) == best


def test_change_ends_the_first_program(read):
    assert optimum(read(f"{DISC}CHANGE\n\nBCOORD\n1\n0 -10\n\nCHANGE\n")) == 27


def test_blocks_are_named_for_their_places_and_linear_neighbours_merge(read):
    assert [block.name for block in read(DISC).blocks] == ["rows[0:1]", "rows[2:4]", "x[0:3]"]


@pytest.mark.parametrize("seed", range(3))
def test_picos_reads_the_same_program(read, tmp_path, seed):
    rng = np.random.default_rng(seed)
    A, inside = rng.normal(size=(10, 4)), [0, 1, 1, -1, 3, 1, 1, 2, 2, 1]
    multipliers = np.array([1, 1, 2, -1, 2, 1, -1, 1, 3, 1])
    b, c = inside - A @ rng.normal(size=4), A.T @ multipliers
    text = "VER\n1\n\nOBJSENSE\nMIN\n\nVAR\n4 1\nF 4\n\nCON\n10 5\nL= 1\nL+ 2\nL- 1\nQ 3\nQR 3\n"
    for keyword, array in {"OBJACOORD": c, "ACOORD": A, "BCOORD": b}.items():
        lines = [" ".join(map(str, [*at, value])) for at, value in np.ndenumerate(array)]
        text += "\n".join(["", keyword, str(array.size), *lines, ""])
    ours = optimum(read(text))
    theirs = picos.import_cbf(str(tmp_path / "p.cbf"))[0]
    theirs.solve(solver="cvxopt")
    assert ours == theirs.value


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("VER\n3", "VER\n5", "line 3: version 5"),
        ("VER\n3", "a,b\n1,2", "line 2: a CBF file starts"),
        ("MAX", "MOST", "line 6: expected MIN or MAX"),
        ("OBJSENSE\nMAX", "", "without OBJSENSE"),
        ("Q 3", "EXP 3", r"line 10: .* exponential cone \(EXP\)"),
        ("Q 3", "@0:POW* 3", "line 10: .* power cone"),
        ("Q 3", "Q 2", "line 9: VAR declares 3 entries, but its cones hold 2"),
        ("Q 1", "QR 1", "line 17: a QR cone"),
        ("\nCON", "INT\n1\n3\nCON", "line 13: index 3 is beyond"),
        ("\nCON", "INT\n2\n0\nCON", "line 14: expected an index for each of the 2"),
        ("\nCON", "INT\n1\n-1\nCON", "line 13: expected an index"),
        ("\nVAR", "INT\n1\n0\nVAR", "INT must come after VAR"),
        ("\nCON", "PSDCON\n1\n2\nCON", "line 11: .* semidefinite"),
        ("3 1\nQ 3", "9999999999 1\nF 9999999999", "line 9: .* far more than"),
        ("4\n0 0 1", f"{10**30}\n0 0 1", "line 35: .* ends after 4"),
        ("4\n0 0 1", "3\n0 0 1", "line 33: .* besides the 3"),
        ("2 2 1", "2 3 1", "line 32: index 3"),
        ("2 2 1", "2 -1 1", "line 32: expected two indices"),
        ("2 2 1", "2 2 nan", "line 32: .* finite"),
        ("2 2 1", "2 2 1,5", "line 32: .* finite"),
        ("2 2 1", "2 2", "line 32: expected two indices"),
        ("2 2 1", "2.5 2 1", "line 32: expected two indices"),
        ("2 2 1", "0 0 1", "line 32: .* twice"),
        ("0 -5\n", "", "line 36: .* ends after 0"),
        ("\nBCOORD", "\nOBJBCOORD", "line 35: OBJBCOORD appears twice"),
    ],
)
def test_a_fault_is_named_with_its_line(read, old, new, message):
    with pytest.raises(sm.InputError, match=message):
        read(DISC.replace(old, new))


def test_integers_are_read_in_any_order(read):
    program = read(DISC.replace("\nCON", "INT\n2\n2  # a comment\n0\nCON"))
    assert program.integers["x"].tolist() == [True, False, True]
    assert not read(DISC.replace("\nCON", "INT\n0\nCON")).integers


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_any_line_ends_are_read_and_counted(read, end):
    assert optimum(read(DISC.replace("\n", end).encode())) == pytest.approx(optimum(read(DISC)))
    with pytest.raises(sm.InputError, match="line 3: version 9"):
        read(f"# a comment{end}VER{end}9{end}".encode())


def test_files_that_cannot_be_opened(read, tmp_path):
    with pytest.raises(sm.InputError, match="times its size"):
        read(gzip.compress(b"\n" * 2**22) * 40, "p.cbf.gz")
    with pytest.raises(sm.InputError, match="ends too soon"):
        read(gzip.compress(DISC.encode())[:-9], "p.cbf.gz")
    with pytest.raises(sm.InputError, match=r"\.cbf, \.cbf\.gz, \.mat"):
        read(DISC, "p.mps")
    with pytest.raises(sm.InputError, match="-v7"):
        read(b"MATLAB 7.3".ljust(124) + b"\x00\x02IM", "p.mat")
    with pytest.raises(sm.InputError, match="Cannot read"):
        sm.read_program(tmp_path / "absent.cbf")


@pytest.mark.parametrize("key", ["A", "At"])
@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix])
def test_sedumi_in_every_layout(read, key, turn, store):
    arrays = {k: store(turn(np.atleast_2d(SEDUMI[k]))) for k in "Abc"}
    arrays[key] = arrays.pop("A")
    assert optimum(read({**arrays, "K": SEDUMI["K"], "c0": 10, "about": "text"})) == 24


def test_a_gzipped_sedumi_file(read, tmp_path):
    savemat(tmp_path / "plain.mat", SEDUMI)
    assert optimum(read(gzip.compress((tmp_path / "plain.mat").read_bytes()), "P.MAT.gz")) == 24


def test_the_empty_fields_that_yalmip_adds_are_ignored(read):
    cell = np.empty((0, 0), object)
    sos = {"type": "", "variables": cell, "weight": cell}
    K = {"sos": sos, "schur_funs": cell, **SEDUMI["K"], "rank": [], "m": 0, "other": {}}
    assert optimum(read(SEDUMI | {"K": K})) == 24


@pytest.mark.parametrize(("key", "best"), [("A", 1), ("At", 5)])
def test_a_square_matrix_is_what_its_name_says(read, key, best):
    matrix = np.array([[1.0, 2], [0, 1]])
    assert optimum(read({key: matrix, "b": [5, 2], "c": [1, 0], "K": {"f": 2}})) == best


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"K": {"l": 4, "s": 2}}, r"semidefinite .* \(K\.s\)"),
        ({"K": {"l": 8, "xcomplex": 1}}, "complex variables"),
        ({"K": {"l": 7}}, "6×8, but K declares 7"),
        ({"K": {"l": 1e12}}, "cannot hold"),
        ({"K": {"l": 6.5, "q": 1.5}}, "whole numbers"),
        ({"K": SEDUMI["K"] | {"sos": {"type": "2"}}}, r"K\.sos .* second-order"),
        ({"K": 8}, "must be a struct"),
        ({"A": SEDUMI["A"] * 1j}, "is complex"),
        ({"A": sparse.csc_matrix((2 * 10**9, 8))}, "far more than"),
        ({"b": np.ones(5)}, "vector of 6"),
        ({"c": np.full(8, np.nan)}, "NaN"),
        ({"c": "print(1)"}, "does not hold numbers"),
    ],
)
def test_sedumi_refusals(read, change, message):
    with pytest.raises(sm.InputError, match=message):
        read(SEDUMI | change)


def test_a_damaged_mat_file_is_read_or_refused_and_never_crashes(read, tmp_path):
    savemat(tmp_path / "whole.mat", SEDUMI | {"A": sparse.csc_matrix(SEDUMI["A"])})
    whole, refused = (tmp_path / "whole.mat").read_bytes(), 0
    for at in range(128, len(whole), 4):
        for word in (8, 2**31 - 1):
            try:
                read(whole[:at] + struct.pack("<I", word) + whole[at + 4 :], "p.mat")
            except sm.InputError:
                refused += 1
    assert refused > 100


@pytest.mark.parametrize("suffix", [".cbf", ".cbf.gz", ".mat"])
def test_what_is_exported_reads_back(suffix, tmp_path):
    blocks = [
        Cone("disc", Affine({}, 10), Affine({"p": np.eye(2)}, [-1, 0]), weight=2),
        Linear("none", Affine({"p": np.empty((0, 2))})),
        Linear("tie", Affine({"p": [1, 0], "s": -1}), equality=True),
    ]
    least = sm.ConicProgram({"p": 2, "s": None}, Affine({"p": [3, 4]}, 7), blocks)
    free = sm.ConicProgram({"s": None}, Affine({}, 3), [])
    for program, best in (least, -15), (replace(least, maximise=True), 35), (free, 3):
        sm.export(program, path := tmp_path / f"p{suffix}")
        assert sm.read_program(path).maximise == program.maximise
        assert optimum(sm.read_program(path)) == best
