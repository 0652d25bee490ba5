"""What every kind of saved estimator shares, and the way from an estimator to its kind and back.

To add a kind, subclass ``Kind`` with a ``tag``, declare its fields, write ``of`` and ``build``, and
put ``@stores`` on it. The names of tags and fields are the format's, and never change.
"""

from collections.abc import Callable
from typing import Any, Literal, Self, TypeVar

import msgspec
import numpy as np
from msgspec import UNSET, Struct, UnsetType
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from socp_margin._util.json import FieldError, convert, within
from socp_margin._util.types import is_number
from socp_margin.data.writing import Writing
from socp_margin.errors import InputError
from socp_margin.estimators.fitted import (
    ranges_of,
    remember_profile,
    remember_ranges,
    remember_writing,
    remembered_profile,
    writing_of,
)
from socp_margin.estimators.margin import obstacle_of
from socp_margin.saving.arrays import (
    Count,
    as_given,
    plain,
    require_among,
    require_length,
    require_package,
)
from socp_margin.saving.training import (
    StoredRange,
    StoredUsual,
    StoredWriting,
    read_range,
    read_usual,
)

Role = Literal["classifier", "transformer"]
Stored = dict[str, Any]  # an estimator of any kind, as ``encode`` writes it
K = TypeVar("K", bound="type[Kind]")

_KINDS: dict[Role, dict[Any, "type[Kind]"]] = {"classifier": {}, "transformer": {}}


class Kind(Struct, tag_field="kind"):
    """The stored form of one class of estimator."""

    @classmethod
    def of(cls, model: Any) -> Self:
        """Describe a fitted estimator. Raises ``InputError`` for what cannot be saved."""
        raise NotImplementedError

    def build(self) -> Any:
        """The fitted estimator. Raises ``FieldError`` if the fields disagree with each other."""
        raise NotImplementedError


class _WithMemory(Kind, kw_only=True):
    """A kind that may remember its training rows. Only older files have ``ranges``.

    It is a class apart because msgspec makes fields keyword-only a class at a time.
    """

    ranges: list[StoredRange | None] | UnsetType = UNSET
    profile: list[list[StoredUsual]] | UnsetType = UNSET
    writing: StoredWriting | UnsetType = UNSET


class WithInputs(_WithMemory):
    """A kind that records the features which it was fitted on."""

    n_features: Count
    feature_names: list[str] | None

    def restore_inputs(self, model: Any) -> Any:
        """Give the estimator all that is known of its features, and return it."""
        model.n_features_in_ = self.n_features
        if self.feature_names is not None:
            require_length("feature_names", self.feature_names, self.n_features)
            model.feature_names_in_ = np.array(self.feature_names, dtype=object)
        if self.ranges is not UNSET:
            require_length("ranges", self.ranges, self.n_features)
            remember_ranges(model, [read_range("ranges", each) for each in self.ranges])
        if self.profile is not UNSET:
            require_length("profile", self.profile, self.n_features)
            remember_profile(model, [list(map(read_usual, classes)) for classes in self.profile])
        if self.writing is not UNSET:
            remember_writing(model, self.writing.build(self.n_features))
        return model


class Transformer(WithInputs, kw_only=True):
    """A kind of transformer. ``output`` is what was given to its ``set_output``, if anything."""

    output: Literal["default", "pandas", "polars"] | UnsetType = UNSET

    def restore_inputs(self, model: Any) -> Any:
        if self.output is not UNSET:
            if self.output != "default":
                require_package(self.output, "the tables that its steps pass on")
            model.set_output(transform=self.output)
        return super().restore_inputs(model)


def inputs_of(model: Any) -> dict[str, Any]:
    """The fields of ``WithInputs``, and for a transformer those of ``Transformer``."""
    names = plain(getattr(model, "feature_names_in_", None))
    fields = {"n_features": model.n_features_in_, "feature_names": names}
    if ranges := ranges_of(model):
        fields["ranges"] = [None if each is None else tuple(each) for each in ranges]
    if profile := remembered_profile(model):
        fields["profile"] = profile
    if (writing := writing_of(model)) != Writing():
        fields["writing"] = StoredWriting.of(writing)
    # set_output has no public counterpart that reads the setting.
    if output := getattr(model, "_sklearn_output_config", {}).get("transform"):
        fields["output"] = output
    return fields


class Parameters(Struct):
    """Those of a constructor's arguments that are stored."""

    @classmethod
    def of(cls, model: Any, **overrides: Any) -> Self:
        """Read the estimator's parameters, taking those in ``overrides`` from there instead."""
        # Older releases of scikit-learn lack some of the scalers' switches, which are then off.
        names = [name for name in cls.__struct_fields__ if name not in overrides]
        found = {name: plain(getattr(model, name, False)) for name in names}
        # Only a seed can be stored. A generator's state is no use to a fitted model.
        if not is_number(found.get("random_state", 0)):
            found["random_state"] = None
        try:
            fields = msgspec.to_builtins(overrides, enc_hook=_python_scalar) | found
            parameters: Self = convert(fields, cls)
        except FieldError as error:
            name = error.place.partition("[")[0]
            setting = f"Cannot save the setting {name} of a {type(model).__name__}"
            if callable(found.get(name)):
                raise InputError(
                    f"{setting}: it is a function, and loading never runs code. Choose one of the "
                    "named options."
                ) from error
            raise InputError(f"{setting}: it {error.problem}. Give it a plain value.") from error
        return parameters

    def set_on(self, estimator: Any, **overrides: Any) -> Any:
        """Set these on an estimator, even any that its release of scikit-learn lacks."""
        for name, value in (msgspec.structs.asdict(self) | overrides).items():
            setattr(estimator, name, as_given(value))
        return estimator


def stores(estimator: type, role: Role) -> Callable[[K], K]:
    """Declare that a kind is the stored form of exactly this class, in this role."""

    def declare(kind: K) -> K:
        _KINDS[role][estimator] = kind
        return kind

    return declare


def encode(model: Any, role: Role, step: str | None = None) -> Stored:
    """A fitted estimator as JSON values. ``step`` is its name in the one that holds it."""
    try:
        content: Stored = msgspec.to_builtins(
            _kind_of(model, role).of(model), enc_hook=_python_scalar
        )
    except InputError as error:
        if step is None:
            raise
        raise InputError(f"Step {step!r}: {error}") from error
    return content


def decode(content: Stored, role: Role, place: str) -> Any:
    """The estimator that ``encode`` described, from this place in the file."""
    kinds = {kind.__struct_config__.tag: kind for kind in _KINDS[role].values()}
    with within(place):
        require_among("kind", content.get("kind"), kinds)
        return convert(content, kinds[content["kind"]]).build()


def fit_stand_in(estimator: Any, rows: Any) -> Any:
    """Fit a transformer on made-up rows, so that scikit-learn sets its own private attributes."""
    try:
        with config_context(transform_output="default"):
            return estimator.fit(rows)
    except (ValueError, TypeError, OverflowError) as error:
        raise FieldError("parameters", f"is not usable ({error})") from error


def _kind_of(model: Any, role: Role) -> type[Kind]:
    name = type(model).__name__
    if type(model) not in _KINDS[role]:
        known = sorted({estimator.__name__ for estimator in _KINDS[role]})
        raise InputError(f"Cannot save a {name} as a {role}. Use one of {', '.join(known)}.")
    if obstacle := obstacle_of(model):
        raise InputError(f"There is no classifier to save yet. {obstacle}")
    # A pipeline is not checked here, since each of its steps is checked as it is encoded.
    if not hasattr(model, "steps"):
        try:
            check_is_fitted(model)
        except NotFittedError as error:
            raise InputError(f"This {name} is not fitted. Call fit before save.") from error
    return _KINDS[role][type(model)]


def _python_scalar(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise InputError(
            f"Cannot save {type(value).__name__} values. Use numbers, text or booleans."
        )
    return value.item()
