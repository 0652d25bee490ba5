"""Put an answer's values and multipliers into the model."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyomo.environ as pyo
from pyomo.common.collections import ComponentMap
from pyomo.contrib.solver.common.solution_loader import SolutionLoader
from pyomo.contrib.solver.common.util import NoDualsError, NoReducedCostsError, NoSolutionError
from pyomo.core.kernel.block import IBlock
from pyomo.core.kernel.suffix import import_suffix_generator


class AnswerLoader(SolutionLoader):  # type: ignore[misc]
    """Pyomo's view of an answer, for a ``pyomo.environ`` or ``pyomo.kernel`` model.

    A multiplier is the objective's rate of change with a constraint's or variable's bound. The
    values or the multipliers are None where the answer has none.
    """

    def __init__(
        self,
        model: Any,
        values: Mapping[Any, float] | None = None,
        multipliers: Mapping[Any, float] | None = None,
    ) -> None:
        self._pyomo_model = model  # Pyomo's base class reads this attribute.
        self._values = values
        self._multipliers = multipliers

    def get_number_of_solutions(self) -> int:
        return int(self._values is not None)

    def get_vars(self, vars_to_load: Sequence[Any] | None = None) -> Any:
        if (values := self._values) is None:
            raise NoSolutionError
        wanted = values if vars_to_load is None else vars_to_load
        return ComponentMap((key, values[key]) for key in wanted if key in values)

    def get_reduced_costs(self, vars_to_load: Sequence[Any] | None = None) -> Any:
        if (multipliers := self._multipliers) is None:
            raise NoReducedCostsError
        variables = self.get_vars(vars_to_load)
        return ComponentMap((variable, multipliers.get(variable, 0.0)) for variable in variables)

    def get_duals(self, cons_to_load: Sequence[Any] | None = None) -> dict[Any, float]:
        if (multipliers := self._multipliers) is None:
            raise NoDualsError
        if cons_to_load is None:
            cons_to_load = list(
                self._pyomo_model.component_data_objects(pyo.Constraint, active=True)
            )
        return {constraint: multipliers.get(constraint, 0.0) for constraint in cons_to_load}

    def load_import_suffixes(self) -> None:
        if self._multipliers is None:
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
