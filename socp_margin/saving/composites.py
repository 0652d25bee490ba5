"""Pipelines."""

from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self

from msgspec import Meta
from sklearn.pipeline import Pipeline

from socp_margin._util.json import require
from socp_margin.saving.kinds import Kind, Role, Stored, decode, encode, stores


@stores(Pipeline, "classifier")
class Steps(Kind, tag="pipeline"):
    """A pipeline that ends with a classifier. Each step has a ``name`` beside its own fields."""

    last: ClassVar[Role] = "classifier"

    steps: Annotated[list[Stored], Meta(min_length=1)]

    @classmethod
    def of(cls, model: Any) -> Self:
        roles = cls._roles(len(model.steps))
        return cls(
            [
                {"name": name} | encode(step, role, name)
                for (name, step), role in zip(model.steps, roles, strict=True)
                if role == "classifier" or step not in (None, "passthrough")
            ]
        )

    def build(self) -> Any:
        roles = self._roles(len(self.steps))
        steps = [decode(step, roles[i], f"steps[{i}]") for i, step in enumerate(self.steps)]
        names = [step.get("name") for step in self.steps]
        require("steps", all(isinstance(name, str) for name in names), "named")
        for i, (before, step) in enumerate(pairwise(steps), start=1):
            fits = before.n_features_in_ == step.n_features_in_
            require(f"steps[{i}]", fits, "as wide as what the step before it gives")
        return Pipeline(list(zip(names, steps, strict=True)))

    @classmethod
    def _roles(cls, steps: int) -> list[Role]:
        return [cls.last if i == steps - 1 else "transformer" for i in range(steps)]
