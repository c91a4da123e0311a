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
from .integrating.fidelity import can_refine, checked
from .integrating.integral import Effort, Integral, integral
from .integrating.integrand import Integrand
from .integrating.modes import Modes
from .integrating.prior_space import PriorSpace
from .integrating.symmetry import Fold, fold_of

_CHEAP = 5000  # data points, up to which a compiled cost takes no longer than the rest of the work
_FEWEST_EFFECTIVE = 300  # draws, below which the weights' spread is itself too uncertain
_MOST_MISSED = 0.05  # of the mass, found by luck or out of the draws' reach
_CHECKED = 1000  # points, at most, at which the cost is compared with the plain function
_PLAUSIBLE = 100.0  # in cost above the fit's; a draw from the priors that is worse needs no grid
_MOST_PASSES = 4
_MOST_BIAS = 0.1  # of ln Z

_COARSE = (
    "The objective's integral could not be made accurate across the posterior, so ln Z may be off "
    "by more than its error. Keep widths from approaching 0, by bounds."
)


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


@attrs.frozen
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
    if cost.parameters.constraints and cost.parameters.constraints.equalities:
        raise pf.InputError(
            "The priors say nothing of how to weigh the surface that a curved equality leaves. "
            "Solve it for a parameter with tied, or write the model in others, such as an angle."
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
    result.solution.require_unchanged()
    space = PriorSpace(result.solution.cost)
    if not space.k:
        return Evidence(result.log_likelihood or 0.0, 0.0)
    found = _over_standard_normal(result, space, effort, rng)
    if not space.has_remainder:
        return found
    priors = integral(Target(Integrand(space, None), Fold(space.k), None), result.x, effort, rng)
    return attrs.evolve(
        found,
        value=found.value - priors.value,
        error=math.hypot(found.error, priors.error),
        flags=(*found.flags, *_flags(priors, "prior")),
    )


def _over_standard_normal(
    result: pf.Result, space: PriorSpace, effort: Effort, rng: np.random.Generator
) -> Evidence:
    """The mean of the likelihood times the priors' remainder. It is made again if the cost turns
    out not to hold across the posterior."""
    cost, spent = result.solution.cost, 0
    fitted = float(Integrand(space, cost).costs(result.x[None])[0])
    constant = (result.log_likelihood or 0.0) + fitted / 2
    if can_refine(cost):
        points = space.points(rng.standard_normal((_CHECKED, space.k)))
        points = points[space.are_allowed(points)]
        costs = Integrand(space, cost).costs(points)
        matter = costs < fitted + _PLAUSIBLE
        cost = checked(cost, points[matter], costs[matter]).cost
    for _ in range(_MOST_PASSES):
        integrand = Integrand(space, cost)
        problem = pf.Result(result.solution._replace(cost=cost), workers=1).problem
        fold = fold_of(integrand, space.scores(result.x[None])[0], rng)
        found = integral(
            Target(integrand, fold, Modes(problem, space, fold)), result.x, effort, rng
        )
        points = space.points(rng.permutation(found.scores)[:_CHECKED])
        better, bias = checked(cost, points, integrand.costs(points))
        spent += integrand.evaluations + problem.evaluations
        if better is cost or bias < effort.error / 2:
            break
        cost = better
    flags = (*_flags(found, "posterior"), *[_COARSE] * (bias > _MOST_BIAS))
    error = math.hypot(found.error, bias)
    return Evidence(found.value + constant, error, flags, spent, fold.copies)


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
