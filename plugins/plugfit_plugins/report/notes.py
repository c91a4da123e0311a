"""What a report says beside the flags: how the fit ran, and what was assumed."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.errors import counted
from plugfit.inputs import FunctionObjective, Options, datasets_of, model_of
from plugfit.results import Solution

from ..constraints.parsing import texts_of
from ..priors.prior import described

CORRELATED_RESIDUALS = (
    "The errors take the residuals for noise, which they may not be. See the plot."
)
SHARED_SCATTER = "The data sets share their scatter as far as their residuals agree."


def _error_method(result: pf.Result, cost: Cost) -> str:
    if cost.is_bare:
        return 'A bare cost has no errors. For them, pass kind="nll" or kind="residuals".'
    if any(part.can.sandwich and part.can.no_likelihood for part in cost.parts):
        return "Errors: a sandwich estimate from the events' weights."
    if cost.is_robust:
        return "Errors: a sandwich estimate from the residuals, as a robust loss is no likelihood."
    if result.scatter_is_estimated:
        is_alone = cost.scaled and not cost.spec.batches
        alone = is_alone and result.dof and cost.parts[0].objective.data.given == ["y"]
        size = f" ({math.sqrt(result.cost / (result.dof or 1)):.3g})" if alone else ""
        source = f"scaled by the scatter{size} estimated from the residuals"
        return f"Errors: {source}; intervals use Student's t."
    if any(part.can.information or part.can.noise_at for part in cost.parts):
        return "Errors: from the Fisher information of the likelihood."
    if cost.has_residuals:
        return "Errors: from the curvature, with the stated errors taken as absolute."
    return "Errors: from the Hessian of the likelihood."


def _described(objective: pf.Objective) -> str:
    if (model := model_of(objective)) is None:
        is_function = isinstance(objective, FunctionObjective)
        return f"Function {objective}" if is_function else pf.objectives.label(objective)
    has_name = any("__str__" in vars(base) for base in type(model).__mro__[:-1])
    name = str(model) if has_name else pf.models.label(model)
    return f"Model {name}, objective {pf.objectives.label(objective)}"


def notes(result: pf.Result) -> tuple[str, ...]:
    """For `Result.notes`."""
    solution, cost = result.solution, result.solution.cost
    found = [CORRELATED_RESIDUALS] if result.ok and solution.verdicts.patterned is not None else []
    if len(cost.noise_groups) > 1 and any(group.prior.dof for group in cost.noise_groups):
        found.append(SHARED_SCATTER)
    found += [*_from_objectives(solution), *solution.run.notes]
    omitted = sum(data.omitted for data in datasets_of(cost.objective))
    return notes_on(result, cost, solution.run.options, omitted, found)


def notes_on(
    result: pf.Result, cost: Cost, options: Options, omitted: int, others: list[str]
) -> tuple[str, ...]:
    """Those of any fit, with the `others`. Each comes once, however many data sets give it."""
    constraints = texts_of(options.get("constraints"))  # these use the start of what they tie
    found = [
        _error_method(result, cost),
        *_on_inputs(cost, omitted),
        *([f"Constraints: {pf.listed(constraints, 10)}."] if constraints else ()),
        *_on_starts(result, cost, None if constraints else options.get("start")),
        *others,
        _how_it_ran(result, cost),
    ]
    return tuple(dict.fromkeys(found))


def _on_inputs(cost: Cost, omitted: int) -> Iterator[str]:
    if cost.spec.priors:
        yield f"With {described(cost.spec.priors)}, this is the posterior's mode."
    if omitted:
        yield f"Omitted {counted(omitted, 'row')}, masked, out of range or not finite."
    datasets = datasets_of(cost.objective)
    units = {f"{n} in {unit}" for data in datasets for n, unit in data.units.by_name().items()}
    if units:
        yield f"The values are for {pf.listed(sorted(units))}."


def _on_starts(result: pf.Result, cost: Cost, start: object) -> Iterator[str]:
    if unstarted := cost.parameters.unstarted:
        yield f"No start was given for {pf.listed(unstarted)}, so 1 was tried first."
    if isinstance(start, Mapping) and (idle := [name for name in start if name in result.roles]):
        yield f"The start of {pf.listed(idle)} was not needed, being fixed or tied."


def _from_objectives(solution: Solution) -> list[str]:
    found: list[str] = []
    for part in solution.cost.parts:
        if part.can.notes and not solution.has_changed():
            with np.errstate(all="ignore"):
                found += part.can.notes(part.objective, solution.values_for(part))
    return found


def _how_it_ran(result: pf.Result, cost: Cost) -> str:
    described = "; ".join(dict.fromkeys(_described(part.objective) for part in cost.parts))
    ran = f"optimizer {' → '.join(result.optimizers)}, " if result.optimizers else ""
    spent = counted(result.evaluations, "evaluation")
    cause = f" ({result.engine_cause})" if result.engine_cause else ""
    return f"{described}, {ran}{spent}, {result.engine} engine{cause}."
