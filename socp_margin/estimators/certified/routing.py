"""Pass ``groups`` and ``subgroups`` on to the parts of an estimator that take them in ``fit``."""

from collections.abc import Iterator
from typing import Any

from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from socp_margin._util.wrappers import is_pipeline, last_step
from socp_margin.notes import warn


def group_arguments(estimator: Any, groups: Any) -> dict[str, Any]:
    """The arguments of ``fit`` that bring the groups to each part of our copy that takes them.

    The user is warned of a part that they cannot reach.
    """
    takers = list(_group_takers(estimator))
    if get_config()["enable_metadata_routing"]:
        names, unreached = _routed_names(estimator, takers)
    else:
        reached = dict(_by_prefix(estimator))
        names = set(reached)
        unreached = [taker for taker in takers if taker not in reached.values()]
    if unreached:
        warn(
            f"groups cannot reach the {type(unreached[0]).__name__} inside the estimator, so it "
            "will split subjects, and may rank rows worse. The certificate holds all the same. "
            "Put it directly in a pipeline, or turn on scikit-learn's metadata routing."
        )
    return dict.fromkeys(names, groups)


def _group_takers(part: Any) -> Iterator[Any]:
    """The estimators that will be trained and whose ``fit`` names groups, at any depth."""
    if isinstance(part, FrozenEstimator | type):
        return
    if has_fit_parameter(part, "groups"):
        yield part  # It answers for the estimators inside it.
    elif hasattr(part, "get_params"):
        yield from _group_takers(part.get_params(deep=False))
    elif isinstance(part, dict | list | tuple):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _group_takers(each)


def _routed_names(estimator: Any, takers: list[Any]) -> tuple[set[str], list[Any]]:
    """With metadata routing: the names to pass the groups by, and the takers left without."""
    if estimator in takers:
        return {"groups"}, []
    wanted = []
    for taker in takers:
        own = get_routing_for_object(taker)
        alias = own.fit.requests.get("groups") if isinstance(own, MetadataRequest) else True
        if alias is None:
            taker.set_fit_request(groups=True)
        # False is the user's own word that this part is not to have them.
        if alias is not False:
            wanted.append((alias if isinstance(alias, str) else "groups", taker))
    asked = {"groups", *(name for name, _ in wanted)}
    names = set(get_routing_for_object(estimator).consumes("fit", asked))
    return names, [taker for name, taker in wanted if name not in names]


def _by_prefix(part: Any) -> Iterator[tuple[str, Any]]:
    """Without metadata routing: each name that the groups can be passed by, and who gets them."""
    if isinstance(part, FrozenEstimator):
        return
    if is_pipeline(part):
        for name, step in part.steps:
            yield from ((f"{name}__{key}", taker) for key, taker in _by_prefix(step))
    elif hasattr(part, "refit") and hasattr(part, "error_score"):
        # A search, which these two attributes mark, keeps "groups" for its splitter.
        yield "groups", part
        yield from ((key, taker) for key, taker in _by_prefix(part.estimator) if key != "groups")
    elif has_fit_parameter(part, "groups"):
        yield "groups", part


def subgroup_arguments(estimator: Any, subgroups: Any) -> dict[str, Any]:
    """The arguments of ``fit`` that bring the subgroups to the estimator's last step."""
    if get_config()["enable_metadata_routing"]:
        last_step(estimator).set_fit_request(subgroups=True)
    elif is_pipeline(estimator):
        name, step = estimator.steps[-1]
        return {f"{name}__{key}": subgroups for key in subgroup_arguments(step, subgroups)}
    return {"subgroups": subgroups}
