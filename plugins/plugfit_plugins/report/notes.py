"""What a report says beside the flags: how the fit ran, and what was assumed."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from plugfit import Result, listed, models, objectives
from plugfit.cost import Cost
from plugfit.errors import counted
from plugfit.inputs import datasets_of


def _error_method(result: Result, cost: Cost) -> str:
    if cost.is_bare:
        return 'A bare cost has no errors. For them, pass kind="nll" or kind="residuals".'
    if cost.is_robust:
        return "Errors: a sandwich estimate from the residuals, as a robust loss is no likelihood."
    if result.scatter_is_estimated:
        alone = cost.scaled and result.dof and cost.parts[0].objective.data.given == ["y"]
        size = f" ({math.sqrt(result.cost / (result.dof or 1)):.3g})" if alone else ""
        source = f"scaled by the scatter{size} estimated from the residuals"
        return f"Errors: {source}; intervals use Student's t."
    if any(part.can.information for part in cost.parts):
        return "Errors: from the Fisher information of the likelihood."
    if cost.has_residuals:
        return "Errors: from the curvature, with the stated errors taken as absolute."
    return "Errors: from the Hessian of the likelihood."


def _described(objective: Any) -> str:
    model = getattr(objective, "model", None)
    if model is None:
        is_function = hasattr(objective, "function")
        return f"Function {objective}" if is_function else objectives.label(objective)
    has_name = any("__str__" in vars(base) for base in type(model).__mro__[:-1])
    name = str(model) if has_name else models.label(model)
    return f"Model {name}, objective {objectives.label(objective)}"


def notes(result: Result) -> tuple[str, ...]:
    solution = result.solution
    cost = solution.cost
    found = [_error_method(result, cost)]
    if priors := cost.spec.priors:
        found.append(f"With priors on {listed(priors)}, this is the posterior's mode.")
    datasets = datasets_of(cost.objective)
    if omitted := sum(data.omitted for data in datasets):
        found.append(f"Omitted {counted(omitted, 'row')}, masked, out of range or not finite.")
    units = {f"{n} in {unit}" for data in datasets for n, unit in data.units.by_name().items()}
    if units:
        found.append(f"The values are for {listed(sorted(units))}.")
    if result.ok and solution.verdicts.patterned is not None:
        found.append(
            "The errors take the residuals for noise, which they may not be. See the plot."
        )
    if len(cost.noise_groups) > 1 and any(group.prior.dof for group in cost.noise_groups):
        found.append("The data sets share their scatter as far as their residuals agree.")
    if unstarted := cost.parameters.unstarted:
        found.append(f"No start was given for {listed(unstarted)}, so 1 was tried first.")
    start = solution.run.options.get("start")
    if isinstance(start, Mapping) and (idle := [name for name in start if name in result.roles]):
        found.append(f"The start of {listed(idle)} was not needed, being fixed or tied.")
    for part in cost.parts:
        if part.can.notes and not solution.has_changed():
            with np.errstate(all="ignore"):
                found += part.can.notes(part.objective, solution.values_for(part))
    engine = f"{result.engine} engine" + (
        f" ({result.engine_cause})" if result.engine_cause else ""
    )
    described = "; ".join(dict.fromkeys(_described(part.objective) for part in cost.parts))
    ran = f"optimizer {' → '.join(result.optimizers)}, " if result.optimizers else ""
    spent = counted(result.evaluations, "evaluation")
    found += [*solution.run.notes, f"{described}, {ran}{spent}, {engine}."]
    return tuple(dict.fromkeys(found))
