"""The evidence, or marginal likelihood: the likelihood averaged over the priors."""

import math
from collections.abc import Iterator

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import Cost
from plugfit.errors import warn_unless_ok
from plugfit.inputs import Seed, check_seed, datasets_of, require_likelihood

from ..kit.options import is_number
from .integrating.exploring import Target
from .integrating.integral import Effort, Integral, integral
from .integrating.integrand import Integrand
from .integrating.modes import Modes
from .integrating.prior_space import PriorSpace
from .integrating.symmetry import Fold, fold_of

_CHEAP = 5000  # data points, up to which a compiled cost takes no longer than the rest of the work
_FEWEST_EFFECTIVE = 300  # draws, below which the weights' spread is itself too uncertain
_MOST_MISSED = 0.05  # of the mass, found by luck or out of the draws' reach


@attrs.frozen
class Evidence:
    """ln Z, from `Result.evidence`. The difference between two models' is ln of the Bayes factor.

    Attributes:
        value, error: ln Z and its standard error.
        flags: a sentence for each reason not to trust them.
        evaluations: of the likelihood.
        copies: of each mode, by exchanged labels or signs. They are all in the value.
    """

    value: float
    error: float
    flags: tuple[str, ...] = ()
    evaluations: int = 0
    copies: int = 1

    @property
    def ok(self) -> bool:
        """Whether there are no `flags`."""
        return not self.flags

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        digits = max(1 - math.floor(math.log10(self.error)), 0) if 0 < self.error < 1e9 else 4
        return "\n".join([f"ln Z = {self.value:.{digits}f} ± {self.error:.{digits}f}", *self.flags])


class EvidenceView:
    """What `Result.evidence` calls.

    Options:
        error: the standard error to aim at.
        particles: of each search for the posterior's mass. More find narrower modes.
    """

    def __call__(
        self,
        result: pf.Result,
        seed: Seed = None,
        error: float | None = None,
        particles: int | None = None,
    ) -> Evidence:
        check_seed(seed)
        cost = result.solution.cost
        _require_full_likelihood(cost)
        with np.errstate(all="ignore"):
            found = _evidence(result, _effort(cost, error, particles), np.random.default_rng(seed))
        warn_unless_ok(found.flags, stacklevel=3)
        return found


def _require_full_likelihood(cost: Cost) -> None:
    require_likelihood(cost.objective, "Bayes factors and the evidence")
    if cost.scaled or cost.noise_groups:
        raise pf.InputError(
            "The evidence needs proper priors, and the unknown sigma has none. State sigma; or fit "
            'it, as in sigma="s" with priors={"s": scipy.stats.loguniform(0.01, 10)}.'
        )
    if any(np.any(data.sigma_x) for data in datasets_of(cost.objective)):
        raise pf.InputError(
            "The evidence needs proper priors, and with sigma_x the true x have none. Carry the "
            'errors of x over to y by a formula, as in sigma="hypot(0.3, b*0.1)" for a slope b.'
        )


def _effort(cost: Cost, error: float | None, particles: int | None) -> Effort:
    """It never depends on the clock, so that a seed gives one answer."""
    if error is not None and not (is_number(error) and 0 < error < math.inf):
        raise pf.InputError(f"error is {error!r}. Give a positive number, such as 0.01.")
    if particles is not None and not (isinstance(particles, int | np.integer) and particles >= 100):
        raise pf.InputError(f"particles is {particles!r}. Give a whole number from 100 up.")
    is_cheap = cost.evaluator.compiled and not cost.evaluator.tolerance and cost.count <= _CHEAP
    count = particles or (1000 + 40 * cost.k if is_cheap else 250 + 30 * cost.k)
    goal = error or (0.01 if is_cheap else 0.03)
    return Effort(count, count // 16, goal, int(100 / goal**2) + 4 * count)


def _evidence(result: pf.Result, effort: Effort, rng: np.random.Generator) -> Evidence:
    cost, log_likelihood = result.solution.cost, result.log_likelihood
    space = PriorSpace(cost)
    if not cost.k:
        return Evidence(log_likelihood, 0.0)
    integrand = Integrand(space, cost)
    fold = fold_of(integrand, space.scores(result.x[None])[0].clip(-8, 8), rng)
    problem = result.problem
    whole = integral(Target(integrand, fold, Modes(problem, space, fold)), result.x, effort, rng)
    value = whole.value + log_likelihood + integrand.costs(result.x[None])[0] / 2
    error, flags = whole.error, [*_flags(whole, "posterior")]
    if space.has_remainder:
        priors = integral(Target(Integrand(space, None), Fold(cost.k), None), result.x, effort, rng)
        value, error = value - priors.value, math.hypot(error, priors.error)
        flags += _flags(priors, "prior")
    spent = integrand.evaluations + problem.evaluations
    return Evidence(float(value), error, tuple(flags), spent, fold.copies)


def _flags(found: Integral, density: str) -> Iterator[str]:
    if found.found_once > _MOST_MISSED:
        yield (
            f"{found.found_once:.0%} of the {density} lies in modes that at most one of several "
            "searches found, so there may be more, and ln Z may be too low. Narrow the priors, or "
            "search harder, as with particles=20_000."
        )
    if found.unreached > _MOST_MISSED or not found.effective_draws >= _FEWEST_EFFECTIVE:
        yield (
            f"The {density} is too irregular to integrate, so ln Z may be off by more than its "
            "error. Write the model in parameters that make it more nearly Gaussian, or try "
            "particles=20_000."
        )


@pf.hookimpl
def plugfit_views() -> dict[str, type]:
    return {"evidence": EvidenceView}
