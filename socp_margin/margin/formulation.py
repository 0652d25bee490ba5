"""Write a margin problem as a conic program. Every general backend gets it from here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from socp_margin._util.linalg import frozen
from socp_margin._util.types import Array, Mask
from socp_margin.conic import Affine, Cone, ConicProgram, Linear
from socp_margin.conic.transform import map_blocks
from socp_margin.data.labels import Side
from socp_margin.margin.classes import Classes
from socp_margin.margin.conditions import NO_CONDITIONS, Conditions
from socp_margin.margin.perspective import with_limit
from socp_margin.margin.weight_bounds import Ceiling, ceiling_of, largest_shares

_T = Affine({"t": 1.0})
_ONE = _T.terms["t"]
_MINUS_ONE = frozen(-_ONE)


def formulate(
    classes: Classes,
    kappas: Sequence[float],
    conditions: Conditions = NO_CONDITIONS,
    *,
    centred: bool,
    own_objective: bool = True,
    ceiling: Ceiling | None = None,
) -> ConicProgram:
    """Minimise t subject to t ≥ ‖w‖, wᵀμ₁ − b − 1 ≥ κ₁‖C₁ᵀw‖ and b − wᵀμ₂ − 1 ≥ κ₂‖C₂ᵀw‖.

    A class with subgroups has such a cone for each. If ``centred``, the origin is moved to the
    midpoint of the classes' means. That changes only b.

    With ``max_features``, t has a ``ceiling``, which is derived unless it is given. It can be tight
    only if the program is to be solved under its ``own_objective``.
    """
    n = len(classes.d)
    means = classes.centred_means if centred else [m.statistics.mean for m in classes.members]
    blocks: list[Cone | Linear] = [_norm_block(n)]
    for member, mean, kappa in zip(classes.members, means, kappas, strict=True):
        covariance = member.statistics.covariance
        if member.side == Side.POSITIVE:
            head = Affine({"w": frozen(mean[None]), "b": _MINUS_ONE}, -1.0)
        else:
            head = Affine({"b": _ONE, "w": frozen(-mean[None])}, -1.0)
        tail = Affine({"w": covariance.factor.T})
        blocks.append(Cone(member.name, head, tail, kappa, covariance.matrix))
    variables = {"t": None, "w": n, "b": None}
    objective = _T
    if conditions.is_plain_distance:
        return ConicProgram(variables, objective, blocks)

    ratio = conditions.l1_ratio
    if ratio > 0:
        variables["abs_w"] = n
        objective = Affine({"t": 1 - ratio, "abs_w": np.full(n, ratio)})
    program = ConicProgram(variables, objective, [*blocks, *_side_blocks(conditions, n)])
    if conditions.max_features is not None:
        assert conditions.feature_columns is not None
        program = with_limit(
            program,
            conditions.max_features,
            conditions.feature_columns,
            ceiling or ceiling_of(classes, kappas, conditions, own_objective=own_objective),
            largest_shares(classes, kappas),
        )
    own = len(program.blocks)
    program = program.with_blocks(*conditions.blocks, variables=conditions.variables)
    for name, mask in conditions.integers.items():
        program = _with_integers(program, name, mask)
    if not centred or conditions.is_scale_free:
        return program
    # The user's blocks come last. They speak of the user's b, so they must be centred too.
    moved = map_blocks(program, lambda part: _centred(classes.centre, part))[own:]
    return replace(program, blocks=[*program.blocks[:own], *moved])


def _with_integers(program: ConicProgram, name: str, mask: Mask) -> ConicProgram:
    """The program with these entries of a variable whole.

    The program's own variables get centred and rescaled, so they are tied to whole copies instead.
    """
    if name not in ("t", "w", "b", "abs_w"):
        return program.with_blocks(integers={name: mask})
    copy, count = f"whole_{name}", int(mask.sum())
    entries = sparse.eye_array(len(mask), format="csr")[np.flatnonzero(mask)]
    tie = Affine({name: entries, copy: -sparse.eye_array(count)})
    return program.with_blocks(
        Linear(f"{copy}.tie", tie, equality=True), variables={copy: count}, integers={copy: True}
    )


def _side_blocks(conditions: Conditions, n: int) -> Iterator[Linear]:
    """The blocks signs·w ≥ 0 and abs_w ≥ ±w, where the conditions ask for them."""
    if conditions.signs is not None:
        rows = sparse.diags_array(conditions.signs, format="csr")[np.flatnonzero(conditions.signs)]
        yield Linear("signs", Affine({"w": rows}))
    if conditions.l1_ratio:
        eye = sparse.eye_array(n)
        yield Linear(
            "l1", Affine({"abs_w": sparse.vstack([eye, eye]), "w": sparse.vstack([-eye, eye])})
        )


def _centred(centre: Array, expression: Affine) -> Affine:
    """The expression in the b of a program that is centred here, which is b − wᵀcentre."""
    if "b" not in expression.terms:
        return expression
    terms = dict(expression.terms)
    shift = sparse.csr_array(terms["b"]) @ sparse.csr_array(centre[None])
    terms["w"] = shift + sparse.csr_array(terms["w"]) if "w" in terms else shift
    return Affine(terms, expression.constant)


@lru_cache(maxsize=8)
def _norm_block(n: int) -> Cone:
    """The cone t ≥ ‖w‖. It is cached, as a sparse identity is slow to build for a small solve."""
    return Cone("norm", head=_T, tail=Affine({"w": sparse.eye_array(n)}))
