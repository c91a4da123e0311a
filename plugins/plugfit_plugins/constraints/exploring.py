"""The same fit in other parameters, for a profile of any quantity and for samplers."""

import math

import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.fitting import solve
from plugfit.inputs import Expression, Parameters
from plugfit.kernels import Floats
from plugfit.optimizing import RunState
from plugfit.protocols import Bools

from .charts import Chart
from .eliminating import eliminated
from .feasible import moved_inside, usable_widths
from .forms import Form
from .names import Names
from .recording import Recorder
from .reducing import carrying, with_bounds
from .relations import Constraint, any_broken, broken, constraints_of, own_bounds

_LOCAL = {"name": "auto", "retry": False}


def _errors(result: pf.Result) -> Floats:
    """Or something like them, where they are not known."""
    return usable_widths(np.sqrt(result.covariance.diagonal())[None], result.x[None])[0]


def _widths(result: pf.Result) -> Floats:
    """Each parameter's error with the others held, which no correlation inflates."""
    return usable_widths(result.solution.verdicts.widths, result.x[None])[0]


def _in_chart(result: pf.Result, chart: Chart, others: list[Constraint]) -> pf.Result:
    """The fit in the chart's parameters, within the other constraints and the pivots' bounds."""
    result.solution.require_unchanged()
    kept = [*others, *own_bounds(chart.base, chart.forms)]
    kept = [own.with_forms(chart.forms)._replace(bounds=None) for own in kept]
    parameters = carrying(*with_bounds(chart.parameters, [own for own in kept if own.form.parts]))
    cost = Cost(result.solution.cost.spec._replace(parameters=parameters))
    run = RunState(parameters)
    solution = solve(cost, run, lambda problem: problem.run(_LOCAL, run.rng), checks_engine=False)
    return pf.Result(solution, workers=result.workers)


@np.errstate(all="ignore")
def with_quantity(result: pf.Result, text: str) -> tuple[pf.Result, str]:
    """The fit with a tied or derived quantity, or a formula, as a free parameter; and its name."""
    if result.solution.run.constraint:
        _ = result.problem  # which says why not
    base = result.solution.spec.parameters
    form = _form_of(result, base, text)
    chart = Chart.at(
        base, [Constraint.of(form, -math.inf, math.inf, text)], result.x, _errors(result)
    )
    if not chart.slacks:
        raise pf.InputError(
            f"{text} does not change with the free parameters, so it has no profile."
        )
    return _in_chart(result, chart, list(constraints_of(base))), next(iter(chart.slacks))


def _form_of(result: pf.Result, base: Parameters, text: str) -> Form:
    names = Names(result.objective, result.values)
    recorder, known = Recorder(names, base), [*base.shapes, *names.derived]
    if text in base.fixed:
        base.place(text)  # which says that it is fixed
    if text in known:  # perhaps with a label that a formula cannot hold
        form = recorder.named(text)
    elif str(text).isidentifier():
        raise pf.InputError(f"There is no free parameter {text!r}. {pf.suggest(text, known)}")
    else:
        form = recorder.of(Expression.of(text, known, "The profiled quantity"), text)
    if not isinstance(form, Form):
        raise pf.InputError(f'{text} is an array. Profile one element, such as "{text}[0]".')
    return form


@np.errstate(all="ignore")
def on_surface(result: pf.Result) -> pf.Result:
    """The fit with its remaining equalities solved for parameters, on the branch where it lies."""
    base = result.solution.spec.parameters
    if not (base.constraints and base.constraints.equalities):
        return result
    equalities = [own for own in constraints_of(base) if own.is_equality]
    others = [own for own in constraints_of(base) if not own.is_equality]
    return _in_chart(result, Chart.at(base, equalities, result.x, _errors(result)), others)


def without_walls(result: pf.Result) -> pf.Result:
    """The same fit, whose `problem` knows nothing of the constraints."""
    solution = result.solution
    if not solution.cost.parameters.constraints:
        return result
    spec = solution.cost.spec._replace(parameters=eliminated(solution.cost.parameters, {}))
    return pf.Result(solution._replace(cost=Cost(spec)), workers=result.workers)


def are_outside(result: pf.Result, points: Floats) -> Bools:
    """Whether each of these vectors breaks a constraint."""
    base = result.solution.cost.parameters
    return any_broken(constraints_of(base), base, points, _widths(result))


def are_held_outside(result: pf.Result, points: Floats, held: Bools) -> Bools:
    """Whether each breaks a constraint in which all the free parameters are `held`."""
    base = result.solution.cost.parameters
    constraints = constraints_of(base)
    uses = np.array([[name in own.form.names for own in constraints] for name in base.names])
    is_stuck = broken(constraints, base, points, _widths(result)) & ~(~held @ uses)
    return np.asarray(is_stuck.any(axis=1))


def kept_inside(result: pf.Result, points: Floats) -> Floats:
    """The vectors, moved to within the bounds and the constraints."""
    base = result.solution.cost.parameters
    return moved_inside(constraints_of(base), base, base.clip(points), _widths(result), False)
