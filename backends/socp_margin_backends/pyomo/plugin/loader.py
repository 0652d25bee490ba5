"""Put an answer's values and multipliers into the model."""

from collections.abc import Sequence
from typing import Any

import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap
from pyomo.contrib.solver.common.solution_loader import SolutionLoader
from pyomo.contrib.solver.common.util import NoSolutionError
from pyomo.core.kernel.block import IBlock
from pyomo.core.kernel.suffix import import_suffix_generator

from socp_margin_backends.pyomo.plugin.solving import ModelAnswer


class AnswerLoader(SolutionLoader):
    """Pyomo's view of an answer, for a ``pyomo.environ`` or ``pyomo.kernel`` model."""

    def __init__(self, model: Any, answer: ModelAnswer) -> None:
        self._pyomo_model = model  # Pyomo's base class reads this attribute.
        self._answer = answer

    def get_number_of_solutions(self) -> int:
        return int(self._answer.values is not None)

    def get_vars(self, vars_to_load: Sequence[Any] | None = None) -> Any:
        values = self._answer.values
        if values is None:
            raise NoSolutionError
        wanted = values if vars_to_load is None else vars_to_load
        return ComponentMap((key, values[key]) for key in wanted if key in values)

    def get_reduced_costs(self, vars_to_load: Sequence[Any] | None = None) -> Any:
        # Pyomo's variables cannot be looked up in a plain dict, even in an empty one.
        multipliers = self._answer.multipliers or ComponentMap()
        variables = self.get_vars(vars_to_load)
        return ComponentMap((variable, multipliers.get(variable, 0.0)) for variable in variables)

    def get_duals(self, cons_to_load: Sequence[Any] | None = None) -> dict[Any, float]:
        if self._answer.values is None:
            raise NoSolutionError
        if cons_to_load is None:
            cons_to_load = list(
                self._pyomo_model.component_data_objects(pyo.Constraint, active=True)
            )
        multipliers = self._answer.multipliers
        return {constraint: multipliers.get(constraint, 0.0) for constraint in cons_to_load}

    def load_import_suffixes(self) -> None:
        if self._answer.values is None:
            # The duals of an earlier solve must not pass for this one's.
            self._collect_and_clear_import_suffixes()
        else:
            super().load_import_suffixes()

    def _collect_and_clear_import_suffixes(self) -> Any:
        if not isinstance(self._pyomo_model, IBlock):
            return super()._collect_and_clear_import_suffixes()
        # Pyomo's base class cannot find the suffixes of a kernel model.
        suffixes: dict[str, Any] = {}
        for suffix in import_suffix_generator(self._pyomo_model):
            suffix.clear()
            suffixes.setdefault(suffix.storage_key, suffix)
        return suffixes
