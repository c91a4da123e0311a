"""Repeat a small fit on new data without setting it up again.

Checking the options, tracing and choosing an optimizer take longer than a small fit's arithmetic.
So when a fit could reuse a trace (see `reuse`) and went smoothly, its set-up is kept. A repeat runs
the same descent, verdict and check of the tape; at any doubt it is thrown away and made in full.
"""

import contextlib
import types
from typing import Any

import numpy as np

from .cost import Cost
from .data import Data
from .discovery import plugins
from .engine import FIRST_SET, Compiled
from .ledger import Ledger
from .model import FormulaModel, FunctionModel
from .objective import option_fields
from .parameters import Parameters
from .part import Part
from .registry import optimizers
from .result import Result
from .reuse import memo_of
from .settings import plain_parameters
from .verdict import Verdicts, judge
from .workings import objections

_KEPT_OPTIONS = frozenset(("start", "bounds", "fixed", "tied"))
_MOST_POINTS, _MOST_ROUTINES, _MOST_FORMULAS = 10_000, 4, 64
_by_formula: dict[str, list["_Routine"]] = {}


class _Unusual(Exception):
    """An option that cannot be compared with a later one."""


def _snapshot(item: Any) -> Any:
    """A copy to compare later options with. Only plain numbers and text can be compared safely."""
    if item is None or isinstance(item, float | int | str):
        return item
    if type(item) is dict:
        return {name: _snapshot(value) for name, value in item.items()}
    if type(item) in (list, tuple):
        return type(item)(map(_snapshot, item))
    raise _Unusual


def _twin(cls: type, fields: dict[str, Any]) -> Any:
    twin: Any = object.__new__(cls)
    twin.__dict__ = fields.copy()
    return twin


class _Routine:
    """A fit's set-up, without its data or its function."""

    def __init__(self, result: Result, spec: Any, options: Any, solve: Any) -> None:
        workings, objective = result.workings, result.objective
        cost = workings.cost
        (part,) = cost.parts
        self.spec, self.options, self.solve = _snapshot(spec), _snapshot(options), solve
        self.layout, self.plugins = objective.data.layout()[1], plugins.changes
        self.tape, self.order = part.precedent
        self.parameters, self.ran = cost.parameters, workings.ledger.ran
        self.kind, self.fields = type(objective), option_fields(objective)
        self.model = objective.model if type(objective.model) is FormulaModel else None
        self.model_fields = {**vars(objective.model), "function": None}
        self.part = {**vars(part), "objective": None, "evaluator": None}
        self.cost = {**vars(cost), "objective": None, "evaluator": None, "parts": None}

    def parameters_for(self, objective: Any, options: Any) -> Parameters | None:
        """Its own, or the same from another start."""
        if options == self.options:
            return self.parameters
        if self.parameters.is_plain and {**options, "start": 0} == {**self.options, "start": 0}:
            moved = plain_parameters(objective, options.get("start"), options.get("bounds"))
            return moved if moved and moved.names == self.parameters.names else None
        return None

    def run(self, function: Any, data: Data, arrays: list[Any], options: Any) -> Result | None:
        model: Any = self.model
        if model is None:
            model = _twin(FunctionModel, self.model_fields)
            model.function = function
        objective = self.kind(model, data, **self.fields)
        try:
            parameters = self.parameters_for(objective, options)
        except ValueError:  # an array among the options
            return None
        if parameters is None:
            return None
        part, cost = _twin(Part, self.part), _twin(Cost, self.cost)
        part.objective = cost.objective = objective
        part.parameters = cost.parameters = parameters
        part.evaluator = cost.evaluator = evaluator = self.tape.rebound(arrays, self.order)
        cost.parts = [part]
        points, spent = self.solve(evaluator.tape("factors"), parameters.table[:1])
        with np.errstate(all="ignore"):
            verdicts = judge(cost, points, FIRST_SET, _no_scale)
            if not (spent and _is_settled(cost, verdicts)):
                return None
            if objections(cost, verdicts, FIRST_SET):
                return None
            if not part.agrees(points[0], verdicts.table.item(0, -1, 0)):
                return None
        ledger = Ledger(parameters, 0)
        ledger.spent, ledger.ran = spent, self.ran
        return Result(cost, verdicts, ledger, options)


def _is_settled(cost: Cost, verdicts: Verdicts) -> bool:
    """A pattern in the residuals calls for a search, unless the model is linear."""
    if verdicts.patterned is not None and len(cost.evaluator.linear) < cost.k:
        return False
    return not verdicts.doubts.item()


def _no_scale() -> Any:
    raise AssertionError("only a bare cost needs natural steps")


def _routines_of(model: Any) -> list[_Routine] | None:
    if type(model) is types.FunctionType:
        return memo.routines if (memo := memo_of(model)) else None
    return _by_formula.get(model) if type(model) is str else None


def repeated(model: Any, spec: Any, data: Data, options: Any) -> Result | None:
    """The result, if a fit like this one has been kept and this one goes as smoothly."""
    if routines := _routines_of(model):
        arrays, layout = data.layout()
        for routine in routines:
            if routine.layout != layout or routine.spec != spec:
                continue
            if routine.plugins == plugins.changes:
                if (result := routine.run(model, data, arrays, options)) is not None:
                    return result
    return None


def _is_repeatable(model: Any, options: Any, result: Result) -> bool:
    """Whether this was a small fit, on a reused tape, that took one descent and nothing else."""
    cost, verdicts, ledger, _ = result.workings
    if not (result.ok and cost.parts[0].precedent and cost.count <= _MOST_POINTS and cost.k):
        return False
    objective = cost.objective
    if hasattr(objective, "doubts") or not _is_settled(cost, verdicts):
        return False
    if ledger.notes or getattr(objective, "refined", None) or hasattr(objective, "opening"):
        return False
    return (
        type(objective.model) is (FormulaModel if type(model) is str else FunctionModel)
        and type(cost.evaluator) is Compiled
        and options.keys() <= _KEPT_OPTIONS
        and len(ledger.ran) <= 2  # auto, and the optimizer that it chose
    )


def keep(model: Any, spec: Any, options: Any, result: Result) -> None:
    """Keep this fit's set-up for `repeated`, if it can be used again."""
    if not _is_repeatable(model, options, result):
        return
    auto = optimizers.create("auto")
    if "routine" not in vars(type(auto)):  # a subclass may not do what its parent's routine does
        return
    if not (solve := auto.routine(result.problem)):
        return
    if type(model) is str:
        if len(_by_formula) >= _MOST_FORMULAS:
            _by_formula.clear()
        _by_formula.setdefault(model, [])
    if (routines := _routines_of(model)) is not None:
        with contextlib.suppress(_Unusual):
            routines[:] = [_Routine(result, spec, options, solve), *routines[: _MOST_ROUTINES - 1]]
