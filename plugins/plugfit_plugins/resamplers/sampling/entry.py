"""Behind `plugfit.sample`: find a place for chains to start."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import NO_BATCH, Cost, FitSpec, batch_agrees, engine_named
from plugfit.fitting import fitted, may_refine
from plugfit.inputs import Options, prepared
from plugfit.kernels import Floats
from plugfit.optimizing import RunState
from plugfit.results import Solution, check_draws
from plugfit.verdict import NOT_AT_MINIMUM

from ...kit.chains.posterior import Posterior
from ...kit.chains.ridges.funnels import descended
from ...kit.chains.ridges.survey import funnel_from, is_large, off_bounds
from .sampler import Sampler

_MOST_FOR_NEWTON = 300  # parameters. With more, chains find the probability sooner than it does.
_NO_FIT = "This is no fit: these values are only where the chains started. Quote the samples."


class TypicalPoint:
    """An optimizer that stops where a funnel has its probability, and else finds the minimum."""

    has_stopped = False

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """A point for chains to start from."""
        if not problem.has_residuals:  # and so its cost is -2 ln L as it stands
            point = _in_funnel(Posterior(problem, np.asarray, np.ones_like))
            if point is not None:
                self.has_stopped = True
                return point
        return problem.run("auto", rng)[0]


def _in_funnel(posterior: Posterior) -> Floats | None:
    """A start for chains; or None if the mode will do."""
    point = posterior.centre
    if np.any(point == posterior.problem.limits[0]):
        point = off_bounds(posterior, point)
    if not is_large(posterior):
        funnel = funnel_from(posterior, point)
        return funnel.centre if funnel and funnel.misleads_optimizers else None
    point, is_scale = descended(posterior, point)
    return point if is_scale.any() else None


@np.errstate(all="ignore")
def _unfitted(objective: pf.Objective, options: Options) -> Solution | None:
    """A very large likelihood at its start, with no verdict, which would take longer than the
    chains do. None for any problem that needs what a fit does, such as refining a grid."""
    objective, parameters, priors = prepared(objective, options)
    if len(parameters.names) <= _MOST_FOR_NEWTON or "optimizer" in options:
        return None
    if objective.kind == "residuals" or parameters.constraints or may_refine(objective):
        return None
    cost = Cost(FitSpec(objective, parameters, priors, engine_named(options.get("engine", "auto"))))
    verdicts = pf.Verdicts(points := parameters.start[None])
    verdicts.costs[:], verdicts.doubts[:] = cost.evaluator.costs(points), NOT_AT_MINIMUM
    verdicts.roots[:], verdicts.ranks[:] = np.nan, cost.k
    is_sound = np.isfinite(verdicts.costs[0]) and batch_agrees(cost, points, NO_BATCH)
    if not (is_sound and cost.evaluator.compiled):
        return None
    return Solution(cost, verdicts, RunState.of(parameters, options), NO_BATCH, {})


def start_of_chains(
    objective: pf.Objective, sampler: Any, draws: int | None, options: Options
) -> tuple[pf.Result, Any]:
    """A result to resample, and the sampler with the user's budget."""
    if getattr(objective, "kind", None) == "cost":
        raise pf.InputError(
            'sample needs to know what the function returns. Pass kind="nll" if that is -ln L, or '
            'kind="residuals" if it is standardised residuals.'
        )
    sampler = pf.resamplers.create(sampler)
    if draws is not None:
        check_draws(draws)
    search = TypicalPoint()
    if (solution := _unfitted(objective, options)) is None:
        result = fitted(objective, {"optimizer": search, **options})
    if solution or search.has_stopped:
        result = pf.Result(solution or result.solution, ok=False, converged=False, flags=(_NO_FIT,))
    budget = options.get("max_evaluations")
    if budget and np.isfinite(budget) and isinstance(sampler, Sampler):
        sampler = attrs.evolve(sampler, max_evaluations=sampler.max_evaluations or int(budget))
    return result, sampler


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"resamplers.start_of_chains": start_of_chains}
