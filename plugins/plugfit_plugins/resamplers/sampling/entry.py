"""Behind `plugfit.sample`: find a place for chains to start."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.fitting import fitted
from plugfit.inputs import Options
from plugfit.kernels import Floats
from plugfit.results import check_draws

from ...kit.chains.posterior import Posterior
from ...kit.chains.ridges.survey import funnel_from, off_bounds
from .sampler import Sampler

_NO_FIT = (
    "This is no fit, as the posterior has no useful mode. These values are only where the chains "
    "started: quote the samples."
)


class TypicalPoint:
    """An optimizer that stops where a funnel has its probability, and else finds the minimum."""

    has_stopped = False

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """A point for chains to start from."""
        if not problem.has_residuals:  # and so its cost is -2 ln L as it stands
            posterior = Posterior(problem, np.asarray, np.ones_like)
            funnel = funnel_from(posterior, off_bounds(posterior, problem.start))
            if funnel and funnel.misleads_optimizers:
                self.has_stopped = True
                return funnel.centre
        return problem.run("auto", rng)[0]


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
    result = fitted(objective, {"optimizer": search, **options})
    if search.has_stopped:
        result = pf.Result(result.solution, ok=False, converged=False, flags=(_NO_FIT,))
    budget = options.get("max_evaluations")
    if budget and np.isfinite(budget) and isinstance(sampler, Sampler):
        sampler = attrs.evolve(sampler, max_evaluations=sampler.max_evaluations or int(budget))
    return result, sampler


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {"resamplers.start_of_chains": start_of_chains}
