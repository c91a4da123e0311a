"""Errors and goodness of fit where the cost's own curvature and value do not give them.

That is: likelihoods that state their Fisher information, robust losses, several data sets each
with an unknown scatter, priors, and batches whose fits leave out different rows.
"""

import math

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.cost import Cost, CostPart, Evaluator
from plugfit.kernels import Bools, Floats, Ints, absorb, factorize
from plugfit.verdict import FAILED, FEW_POINTS, NO_FREEDOM, NOT_AT_MINIMUM, UNDETERMINED, examined

from .contributions import Contribution
from .estimated_noise import VarianceGroup, noise_points, with_fitted_noise, with_uncertain_weights
from .faint_sets import FEWEST_SETS, allow_for_faint_sets
from .noisy_slopes import with_noisy_slopes
from .sandwich import Sandwich, sandwiched
from .vanishing_noise import excuse_absent_terms, informative_points
from .varying_noise import with_varying_noise
from .weighted import has_robust_loss, weighted_parts, with_weights

_FEW_RESIDUALS = 6  # with fewer, the inverse of an estimated variance varies too wildly
_WEIGHED_BY_CHANCE = 1.2  # growth of a variance that shows that it depends on such weights


def complete(cost: Cost, verdicts: pf.Verdicts, sets: Ints, expansions: Floats) -> None:
    """Replace the verdicts' covariances, and give them degrees of freedom and p-values."""
    points = verdicts.points
    if has_varying_noise := any(part.can.noise_at for part in cost.parts):
        points = informative_points(cost, verdicts, sets)
    by_part = {
        part: Contribution(cost, part, verdicts.points, sets, expansions, points)
        for part in cost.all_parts
    }
    contributions, data = [*by_part.values()], [by_part[part] for part in cost.parts]
    groups = [VarianceGroup([by_part[p] for p in own], prior) for own, prior in cost.noise_groups]
    for group in groups:
        group.divide_by(group.fitted_variance)
    found = _combined(cost, verdicts, contributions)
    _count_freedom(contributions, found)
    verdicts.part_costs = np.array([own.minimum.costs for own in data]).T
    verdicts.part_dofs = np.array([own.minimum.dof for own in data]).T

    verdicts.roots[:] = found.roots
    if cost.scaled:
        _allow_for_absent_rows(verdicts, cost.count - found.ranks, data[0].minimum.dof)
    if groups:
        _allow_for_estimated_scatters(cost, verdicts, contributions, groups)
    if has_robust_loss(cost):
        _take_sandwich(verdicts, sandwiched(contributions, verdicts.roots))
    if weighted_parts(cost):
        allow_for_weights(cost, verdicts, sets)
    if has_varying_noise and cost.k:
        excuse_absent_terms(cost, verdicts, points, sets)
        _allow_for_varying_noise(verdicts, [own for own in data if own.scores])
    if fitting_noise := [own for own in data if own.part.can.noise_parameters and not own.scores]:
        _allow_for_fitted_noise(cost, verdicts, fitting_noise)
    if noisy := [part for part in cost.parts if part.can.slope_noise]:
        _allow_for_noisy_slopes(noisy, verdicts, sets)
    elif len(data) >= FEWEST_SETS and cost.has_residuals and not (cost.is_robust or len(sets)):
        variances: dict[CostPart, Floats] = {}
        for group in groups:
            variances |= dict.fromkeys((own.part for own in group.members), group.variance)
        allow_for_faint_sets(verdicts, data, variances)

    _merge_undetermined(cost, verdicts, found)
    for own in data:
        own.minimum.roots = own.part.own_points(verdicts.roots)
    verdicts.known_p_values = _p_values(data)
    if verdicts.known_p_values is not None and verdicts.has_doubts:
        verdicts.known_p_values[(verdicts.doubts & FAILED) != 0] = np.nan


def _combined(cost: Cost, verdicts: pf.Verdicts, contributions: list[Contribution]) -> pf.Verdicts:
    """The covariance from all the parts' information, and what that leaves undetermined."""
    if all(own.is_plain for own in contributions):
        return verdicts
    has_scores = all(own.scores for own in contributions if own.part in cost.parts)
    # The parts' own Hessians do not show narrow valleys, so there the whole one stands.
    if verdicts.has_valleys and not has_scores:
        return verdicts
    k, points = cost.k, verdicts.points
    total = np.zeros((len(points), 2 * k + 1, k + 1))
    weakest = cost.weakest_pivot
    if has_scores:  # which come from first derivatives, and priors have no valleys
        weakest = cost.pivot_floor
        for own in contributions:
            if not own.is_factor:
                own.factorize()
    for own in contributions:
        absorb(total, own.expansions, own.places, 0.0, 0.0)
    if not all(own.is_factor for own in contributions):
        floor = cost.pivot_floor
        if cost.evaluator.squared:  # JᵀJ is as accurate as the square of J, as far as doubles allow
            floor = max(weakest**2, 10 * Evaluator.precision)
        factorize(total, floor)
        weakest = 2 * math.sqrt(floor)
    total[:, :k, k] = total[:, k + 1 :] = 0
    return examined(cost, total, points, weakest=weakest)


def _widen(verdicts: pf.Verdicts, roots: Floats, dofs: Floats) -> None:
    """Take errors that allow for estimated noise, with their degrees of freedom."""
    if verdicts.plain_roots is None:
        verdicts.plain_roots = verdicts.roots.copy()
    if verdicts.known_dofs is None:
        verdicts.known_dofs = np.full(verdicts.points.shape, np.inf)
    verdicts.roots[:], verdicts.known_dofs = roots, np.fmin(verdicts.known_dofs, dofs)


def _count_freedom(contributions: list[Contribution], found: pf.Verdicts) -> None:
    """Give each part its points less the parameters that they determine."""
    if len(contributions) == 1:
        (own,) = contributions
        own.minimum.dof = own.count - own.part.can.given_totals - found.ranks
        return
    traces = (np.square(own.whitened(found.roots)).sum(axis=(1, 2)) for own in contributions)
    sizes = [len(own.places) for own in contributions]
    spent = np.array([np.fmin(trace, size) for trace, size in zip(traces, sizes, strict=True)])
    spent *= found.ranks / (spent.sum(axis=0) + 1e-300)  # as they add up to, but for rounding
    for own, determined in zip(contributions, spent, strict=True):
        own.minimum.dof = own.count - own.part.can.given_totals - determined


def _allow_for_absent_rows(verdicts: pf.Verdicts, assumed_dofs: Floats, dofs: Floats) -> None:
    """The scatter was estimated as if every row counted, and some may have been left out."""
    verdicts.doubts |= NO_FREEDOM * (dofs <= 0)
    verdicts.roots[:] *= np.sqrt(assumed_dofs / dofs)[:, None, None]


def _allow_for_estimated_scatters(
    cost: Cost,
    verdicts: pf.Verdicts,
    contributions: list[Contribution],
    groups: list[VarianceGroup],
) -> None:
    """Weigh the data sets by their unbiased variances, and allow for the noise in those."""
    for group in groups:
        verdicts.doubts |= NO_FREEDOM * ~group.has_freedom
        group.divide_by(group.variance / group.fitted_variance)
    unbiased = _combined(cost, verdicts, contributions).roots.copy()
    _widen(verdicts, *with_uncertain_weights(groups, unbiased))
    _doubt_short_sets(verdicts, [group.dof for group in groups if not group.prior.dof], unbiased)


def allow_for_weights(cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> None:
    """Replace errors that the Hessian has given by those that allow for weighted events."""
    plain = verdicts.roots.copy() if verdicts.plain_roots is None else verdicts.plain_roots
    _take_sandwich(verdicts, with_weights(cost, verdicts, sets, plain))


def _take_sandwich(verdicts: pf.Verdicts, sandwich: Sandwich) -> None:
    _widen(verdicts, sandwich.roots, sandwich.dofs)
    verdicts.plain_roots = sandwich.plain_roots
    verdicts.units[:] = _least_ratio(sandwich.roots, sandwich.plain_roots)


def _least_ratio(roots: Floats, plain_roots: Floats) -> Floats:
    """Of the variances from two roots, over the parameters that have one."""
    ratios = np.square(roots).sum(axis=1) / np.square(plain_roots).sum(axis=1)
    least = ratios.min(axis=1, where=np.isfinite(ratios) & (ratios > 0), initial=np.inf)
    return np.where(least < np.inf, least, 1.0)


def _doubt_short_sets(verdicts: pf.Verdicts, dofs: list[Floats], unwidened: Floats) -> None:
    """Weights from each short data set's own residuals can be too noisy for any correction."""
    if len(dofs) > 1:
        fewest = np.min(dofs, axis=0)
        verdicts.doubts |= FEW_POINTS * are_weighed_by_chance(fewest, verdicts.roots, unwidened)


def are_weighed_by_chance(fewest: Floats, roots: Floats, unwidened: Floats) -> Bools:
    """By fit, whether some error depends much on the scatter of a data set of the `fewest` dof."""
    growth = np.square(roots).sum(axis=1) / np.square(unwidened).sum(axis=1)
    return (fewest < _FEW_RESIDUALS) & np.any(growth > _WEIGHED_BY_CHANCE, axis=1)


def _allow_for_fitted_noise(
    cost: Cost, verdicts: pf.Verdicts, contributions: list[Contribution]
) -> None:
    names = [
        frozenset((own.part.terms.names or {}).get(n, n) for n in own.part.can.noise_parameters)
        for own in contributions
    ]
    of_any = frozenset().union(*names)
    is_noise = np.array([name in of_any for name in cost.parameters.names], bool)
    if not (noise_count := np.count_nonzero(is_noise)):
        return
    count = sum(map(noise_points, contributions))
    spent = np.maximum(sum(own.count - own.minimum.dof for own in contributions) - noise_count, 0)
    _widen(verdicts, *with_fitted_noise(count, spent, is_noise, verdicts.roots))
    weighed = (own.part.objective for own in contributions if own.part.can.noise_weights)
    if any(objective.data.censored is None for objective in weighed):  # censoring is not fitted
        # A component can close in on the few points that the model happens to pass through.
        verdicts.doubts |= FEW_POINTS * (count < 2 * spent + _FEW_RESIDUALS)
    if len(set(names)) > 1:  # each data set has a noise of its own
        fewest = np.min([own.minimum.dof for own in contributions], axis=0)
        verdicts.doubts |= FEW_POINTS * (fewest < 2 * _FEW_RESIDUALS)
        _widen(verdicts, verdicts.roots, np.maximum(fewest, 1.0)[:, None])


def _allow_for_varying_noise(verdicts: pf.Verdicts, contributions: list[Contribution]) -> None:
    allowance = with_varying_noise(contributions, verdicts.roots)
    _widen(verdicts, allowance.roots, allowance.dofs)
    verdicts.doubts |= FEW_POINTS * allowance.is_too_few


def _allow_for_noisy_slopes(parts: list[CostPart], verdicts: pf.Verdicts, sets: Ints) -> None:
    if widened := with_noisy_slopes(parts, verdicts.points, sets, verdicts.roots):
        verdicts.roots[:], plain_roots = widened
        if verdicts.plain_roots is None:
            verdicts.plain_roots = plain_roots


def _merge_undetermined(cost: Cost, verdicts: pf.Verdicts, found: pf.Verdicts) -> None:
    """A parameter is undetermined if the cost's curvature or the information says so."""
    if any(part.can.has_kinks for part in cost.parts):
        # At a corner the derivatives say nothing, so probes must decide on convergence.
        verdicts.marks &= ~UNDETERMINED
        verdicts.doubts[:] = verdicts.doubts & ~UNDETERMINED | NOT_AT_MINIMUM
        verdicts.ranks[:], verdicts.flat[:], verdicts.directions[:] = found.ranks, 0, 0
        verdicts.widths[:] = np.where(found.marks & UNDETERMINED, np.inf, verdicts.errors)
    if found is verdicts:
        return
    verdicts.ranks[:] = np.minimum(verdicts.ranks, found.ranks)
    if not found.has_doubts:
        return
    verdicts.marks |= found.marks & UNDETERMINED
    verdicts.doubts |= found.doubts & UNDETERMINED
    verdicts.flat[:] = np.where(found.flat.any(axis=2, keepdims=True), found.flat, verdicts.flat)


def _fits_noise(part: CostPart) -> bool:
    """Whether any parameter that sets the size of its noise is not fixed."""
    names, fixed = part.terms.names or {}, part.terms.parameters.fixed
    return any(names.get(name, name) not in fixed for name in part.can.noise_parameters)


def chi2_of(p_values: Floats, dofs: Floats) -> Floats:
    """The χ² that would be as good."""
    return special.chdtri(dofs, np.clip(p_values, 1e-300, 1))


def _p_values(contributions: list[Contribution]) -> Floats | None:
    """Each data set's goodness as a χ² of its own freedom, and these added."""
    chi2: float | Floats = 0.0
    dof: float | Floats = 0.0
    for own in contributions:
        minimum, part = own.minimum, own.part
        if _fits_noise(part):  # which then suits the residuals, whatever they are
            return None
        if part.can.p_values:
            if (p_values := part.can.p_values(part.objective, minimum)) is None:
                return None
            if len(contributions) == 1:
                return np.array(p_values, float)
            chi2 = chi2 + chi2_of(p_values, minimum.dof)
        elif part.terms.squared and not part.can.unknown_scatter:
            chi2 = chi2 + minimum.costs
        else:
            return None
        dof = dof + minimum.dof
    return np.where(dof > 0.5, special.chdtrc(dof, chi2), np.nan)
