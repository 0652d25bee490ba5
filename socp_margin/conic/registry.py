"""Find backends by name, importing each only when it is asked for."""

from importlib import import_module, metadata

from socp_margin.conic.backend import Backend
from socp_margin.conic.program import ConicProgram
from socp_margin.conic.standard import StandardForm
from socp_margin.errors import InputError

ENTRY_POINT_GROUP = "socp_margin.backends"

_CVXPY = "socp_margin_backends.cvxpy.backend:CvxpyBackend"
_PYOMO = "socp_margin_backends.pyomo.backend:PyomoBackend"

# Each name gives a "module:attribute" to import, followed by the arguments to call it with.
_BUILT_IN: dict[str, tuple[str, ...]] = {
    "native": ("socp_margin_backends.geometric.native:NativeBackend",),
    "spheres": ("socp_margin_backends.geometric.spheres:SpheresBackend",),
    "clarabel": ("socp_margin_backends.direct_clarabel:ClarabelBackend",),
    "ecos": (_CVXPY, "ECOS"),
    "scs": (_CVXPY, "SCS"),
    "pyomo": (_PYOMO, "socp_margin_clarabel"),
}
# These are for integer variables, so they join no default comparison of continuous problems. A
# backend that another package registers under one of their names keeps it.
_INTEGER = {
    "highs": "socp_margin_backends.direct_highs:HighsBackend",
    "scip": "socp_margin_backends.direct_scip:ScipBackend",
}
# What to install for a missing module, where that is one of our extras.
_EXTRAS = {"pyscipopt": "'socp-margin[scip]'"}
# These take any solver of theirs after a colon, as in "cvxpy:CVXOPT".
_FAMILIES = {"cvxpy": _CVXPY, "pyomo": _PYOMO}


class NotInstalledError(InputError):
    """The error for a backend that is known but cannot run here."""


def canonical_name(name: str) -> str:
    """The name as reports spell it. A solver's name after the colon keeps its case."""
    if not isinstance(name, str):
        raise InputError(f"backend must be a name such as 'native', or a Backend, not {name!r}.")
    family, colon, solver = name.strip().partition(":")
    return family.lower() + colon + solver


def resolve(backend: str | Backend) -> tuple[Backend, str]:
    """A backend that is given by name or as an instance, and what reports should call it."""
    if not isinstance(backend, Backend):
        return load_backend(backend), canonical_name(backend)
    if (reason := backend.unavailable()) is not None:
        raise NotInstalledError(f"{type(backend).__name__} cannot run here: {reason}")
    return backend, type(backend).__name__


def general_backend(program: ConicProgram) -> tuple[Backend, str]:
    """What "auto" means for a program that is more than a distance between ellipsoids."""
    if not program.has_integers:
        return resolve("clarabel")
    if StandardForm.of(program).is_linear:
        return resolve("highs")
    try:
        return resolve("scip")
    except NotInstalledError as error:
        raise NotInstalledError(
            f"Integer variables beside cones or squares need SCIP. {error}"
        ) from error


def known_backends() -> list[str]:
    """The built-in names, then those that other packages register."""
    return list(dict.fromkeys([*_BUILT_IN, *_INTEGER, *sorted(_plugins())]))


def available_backends() -> list[str]:
    """List the backends that can run on this machine.

    The list leaves out ``highs`` and ``scip``, which are meant for integer variables, and names
    such as ``cvxpy:MOSEK``, which reach any solver of CVXPY's or Pyomo's.

    Returns
    -------
    list of str
        The built-in names, and then those that other packages register.

    See Also
    --------
    compare : Run one problem on several backends.

    Examples
    --------
    >>> import socp_margin as sm
    >>> sm.available_backends()
    ['native', 'spheres', 'clarabel', ...]
    """
    names = dict.fromkeys([*_BUILT_IN, *sorted(_plugins())])
    return [name for name in names if why_unavailable(name) is None]


def integer_backends() -> list[str]:
    """The names of the built-in backends for integer variables that can run here."""
    return [name for name in _INTEGER if why_unavailable(name) is None]


def why_unavailable(name: str) -> str | None:
    """Why a known backend cannot run here, or None if it can."""
    try:
        load_backend(name)
    except NotInstalledError as error:
        return str(error)
    return None


def load_backend(name: str) -> Backend:
    """A new instance of the named backend."""
    name = canonical_name(name)
    target, *arguments = _locate(name)
    module, _, attribute = target.partition(":")
    try:
        backend: Backend = getattr(import_module(module), attribute)(*arguments)
        reason = backend.unavailable()
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        wanted = _EXTRAS.get(package, package)
        reason = f"{package} is not installed. Install it with: pip install {wanted}"
    except Exception as error:  # Another package's fault must not hide the other backends.
        reason = f"loading {target} raised {error!r}. Reinstall the package that provides it."
    if reason is not None:
        raise NotInstalledError(f"Backend {name!r} cannot run here: {reason}")
    return backend


def _locate(name: str) -> tuple[str, ...]:
    """The "module:attribute" that makes the backend, followed by its arguments."""
    family, _, solver = name.partition(":")
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if solver and family in _FAMILIES:
        return _FAMILIES[family], solver
    if name in (plugins := _plugins()):
        return (plugins[name],)
    if name in _INTEGER:
        return (_INTEGER[name],)
    known = [*known_backends(), *(f"{family}:SOLVER" for family in _FAMILIES)]
    raise InputError(f"Unknown backend {name!r}. The known ones are {', '.join(known)}.")


def _plugins() -> dict[str, str]:
    """The "module:attribute" of each backend that another package registers."""
    found = metadata.entry_points(group=ENTRY_POINT_GROUP)
    return {entry.name.lower(): entry.value for entry in found}
