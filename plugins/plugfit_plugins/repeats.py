"""Repeat a small fit on new data without setting it up again.

Checking the options, tracing and choosing an optimizer take longer than a small fit's arithmetic.
So when a fit went smoothly and its engine can rebind its evaluator, its set-up is kept. A repeat
goes through the same `solve`; at any doubt it is thrown away and made in full.
"""

import contextlib
import types
import weakref
from collections.abc import Callable, MutableMapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit import Data, Problem, optimizers
from plugfit.cost import AUTOMATIC, Cost, CostPart, FitSpec, Template, Terms, terms_of
from plugfit.fitting import solve
from plugfit.inputs import (
    DERIVED,
    FunctionModel,
    ModelCapabilities,
    Options,
    Parameters,
    can_guess,
    model_of,
    objective_for,
    options_of,
    plain_parameters,
)
from plugfit.kernels import Floats
from plugfit.optimizing import RunState
from plugfit.registry import plugins
from plugfit.results import Solution
from plugfit.verdict import plan_for

from .starts.opening import wants_opening

_KEPT_OPTIONS = frozenset(("start", "bounds", "fixed", "tied", "constraints"))
_MOST_POINTS = 10_000  # beyond them the set-up is a small part of the time
_MOST_SETUPS, _MOST_FORMULAS = 4, 64  # kept for one model; and models kept that are text

_AN_ARRAY = "<an array>"

_by_function: weakref.WeakKeyDictionary[Any, list["_Setup"]] = weakref.WeakKeyDictionary()
_by_formula: dict[str | None, list["_Setup"]] = {}


class _Unusual(Exception):
    """Ends the short way: an option cannot be compared, or the optimizer did not finish."""


def _snapshot(item: Any) -> Any:
    """A copy to compare later options with. Only plain numbers and text can be compared safely."""
    if item is None or isinstance(item, float | int | str):
        return item
    if type(item) is dict:
        return {name: _snapshot(value) for name, value in item.items()}
    if type(item) in (list, tuple):
        return type(item)(map(_snapshot, item))
    raise _Unusual


def _without_arrays(spec: Any, mark: Any = _AN_ARRAY) -> Any:
    """An objective's options with a mark for each array. Those are data, as templates are."""
    if type(spec) is dict:
        return {name: _without_arrays(value, mark) for name, value in spec.items()}
    if type(spec) in (list, tuple):
        return type(spec)(_without_arrays(value, mark) for value in spec)
    if spec is None or isinstance(spec, float | int | str):
        return spec
    return mark if isinstance(spec, np.ndarray) else object()  # which equals nothing


def _starts_from_data(objective: Any, options: Options) -> bool:
    """Whether a start is one of the objective's own defaults, which may follow its data."""
    start = options.get("start")
    if isinstance(start, list | tuple):  # which has a value for each parameter
        return False
    stated = {*(start or ()), *(options.get("fixed") or ())}
    return not stated.issuperset(getattr(objective, "defaults", None) or ())


def _tape_name(cost: Cost) -> str:
    return "factors" if cost.has_residuals else "expansions"


class _Setup:
    """A fit without its data or its function."""

    def __init__(self, solution: Solution, spec: Any, template: Template, descend: Any) -> None:
        cost, (part,) = solution.cost, solution.cost.parts
        objective, model = cost.objective, model_of(cost.objective)
        self.spec, self.options = _snapshot(_without_arrays(spec)), _snapshot(solution.run.options)
        self.has_arrays = self.spec != _without_arrays(spec, None)
        data, self.plugins = part.objective.data, plugins.changes
        self.layout = self.layout_as_given = data.layout()[1]
        if derived := [name for name in data.per_row if name.startswith(DERIVED)]:
            self.layout_as_given = data.without(*derived).layout()[1]
        self.template, self.descend, self.ran = template, descend, solution.run.ran
        self.kind: Any = type(objective)
        self.fields, self.can, self.plan = options_of(objective), part.can, plan_for(cost)
        self.parameters, self.names = cost.parameters, part.terms.names
        self.squared, self.tape = part.terms.squared, _tape_name(cost)
        # Of the functions that the verdict evaluates beside the cost.
        self.others = {key: own for key, other in part.others.items() if (own := other.template())}
        self.bounds = {name: limits for name, (_, *limits) in cost.parameters.free.items()}
        self.starts_from_data = _starts_from_data(objective, solution.run.options)
        self.model = None if type(model) is FunctionModel else model
        self.model_parameters = model.parameters
        self.signature = model.signature if self.model is None else None

    def _parameters_for(self, objective: Any, options: Options) -> Parameters | None:
        """Its own, or the same from another start."""
        if self.can.bounds and objective.bounds != self.can.bounds:
            return None
        if options == self.options and not self.starts_from_data:
            return self.parameters
        is_plain = self.parameters.is_plain and "constraints" not in options
        if is_plain and {**options, "start": 0} == {**self.options, "start": 0}:
            start: Any = options.get("start", {})
            if self.starts_from_data and type(start) is dict:
                start = {**objective.defaults, **start}
            return plain_parameters(self.parameters.names, start, self.bounds)
        return None

    def _objective_for(self, function: Any, spec: Any, data: Data) -> Any:
        """None if the arrays among its options have made it another kind of fit."""
        if self.has_arrays:
            objective = objective_for(spec, function, data)
            return objective if options_of(objective) == self.fields else None
        model = self.model or FunctionModel(function, self.model_parameters, self.signature)
        return self.kind(model, data, **self.fields)

    def with_data(self, function: Any, spec: Any, data: Data, options: Options) -> Cost | None:
        """The cost for these data. None if their layout or the options differ, or if the function
        may have changed."""
        arrays, layout = data.layout()
        if layout != self.layout_as_given:
            return None
        if (objective := self._objective_for(function, spec, data)) is None:
            return None
        try:
            parameters = self._parameters_for(objective, options)
        except ValueError:  # an array among the options
            return None
        if parameters is None:
            return None
        if objective.data is not data:  # it has added columns of its own
            arrays, layout = objective.data.layout()
        if layout != self.layout or (evaluator := self.template.with_data(arrays)) is None:
            return None
        terms = Terms(objective, parameters, terms_of, self.squared, self.names, {}, "")
        part = CostPart(terms, evaluator, AUTOMATIC, self.can)
        for key, template in self.others.items():
            if other := template.with_data(arrays):
                part.others[key] = other
        return Cost(FitSpec(objective, parameters), part)

    @np.errstate(all="ignore")
    def solved(self, cost: Cost, options: Options) -> Solution | None:
        """None unless it goes as smoothly as the fit that was kept."""
        run = RunState(cost.parameters)
        run.options, run.ran = options, self.ran

        def optimize(problem: Problem) -> Floats:
            points, run.spent = self.descend(cost.evaluator.tape(self.tape), problem.starts)
            if not run.spent:
                raise _Unusual
            return points

        try:
            solution = solve(cost, run, optimize, plan=self.plan)
        except _Unusual:
            return None
        return solution if solution and _went_smoothly(solution) else None


def _went_smoothly(solution: Solution) -> bool:
    """A pattern in the residuals calls for a search, unless the model is linear."""
    cost, verdicts, _, _, objections = solution
    if verdicts.patterned is not None and len(cost.evaluator.linear) < cost.k:
        return False
    return not (verdicts.doubts.item() or objections)


def _shelf_for(model: Any) -> MutableMapping[Any, list[_Setup]] | None:
    if type(model) is types.FunctionType:
        return _by_function
    return _by_formula if model is None or type(model) is str else None


def solve_again(model: Any, spec: Any, data: Data, options: Options) -> Solution | None:
    """The solution, if a fit like this one has been kept and this one goes as smoothly."""
    if (shelf := _shelf_for(model)) is None:
        return None
    outline = _without_arrays(spec)
    for setup in shelf.get(model, ()):
        if setup.spec == outline and setup.plugins == plugins.changes:
            if cost := setup.with_data(model, spec, data, options):
                return setup.solved(cost, options)
    return None


def _is_repeatable(solution: Solution) -> bool:
    """Whether this was a small fit that took one descent, and whose set-up ignored its data."""
    cost, run, can = solution.cost, solution.run, solution.cost.parts[0].can
    if not (cost.k and cost.count <= _MOST_POINTS and run.options.keys() <= _KEPT_OPTIONS):
        return False
    if can.refined or can.doubts or can_guess(cost.objective):
        return False
    if can.opening and wants_opening(cost.objective, cost.parameters, run.options):
        return False
    if ModelCapabilities(model_of(cost.objective)).anchored:
        return False
    is_one_descent = len(run.ran) <= 2 and not (run.notes or run.flags)  # auto, and its choice
    return is_one_descent and _went_smoothly(solution)


def keep(model: Any, spec: Any, solution: Solution) -> None:
    """Keep this fit's set-up for `solve_again`, if it can be used again."""
    shelf, template = _shelf_for(model), solution.cost.evaluator.template()
    if shelf is None or template is None or not _is_repeatable(solution):
        return
    if solution.cost.evaluator.tape(_tape_name(solution.cost)) is None:
        return
    auto = optimizers.create("auto")
    if "for_repeats" not in vars(type(auto)):  # a subclass may not do what its parent does
        return
    if descend := auto.for_repeats(Problem(solution.cost, RunState(solution.cost.parameters))):
        if len(_by_formula) >= _MOST_FORMULAS:
            _by_formula.clear()
        with contextlib.suppress(_Unusual):
            setup = _Setup(solution, spec, template, descend)
            shelf[model] = [setup, *shelf.get(model, [])][:_MOST_SETUPS]


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"repeats.keep": keep, "repeats.solve_again": solve_again}
