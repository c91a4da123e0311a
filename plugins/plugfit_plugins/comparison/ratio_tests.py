"""The p-value of a likelihood ratio: from its limiting distribution, or by simulation."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.cost import Batch
from plugfit.fitting import solve_single
from plugfit.inputs import Joint, Seed, offers, with_members
from plugfit.kernels import Floats

from ..likelihood.thresholds import threshold
from ..views.hypotheses import search
from ..views.hypotheses.experiments import stacked, why_not_repeatable
from ..views.hypotheses.signal import Signal
from ..views.hypotheses.undefined import sought_ranges, undefined_names
from .nesting import Nesting

_TAIL = 0.05  # the share of the simulations from which a p-value beyond them all is extrapolated
_SAME_RATIO = 1e-2  # of -2 ln L: so near, a parameter at 0 gives the simpler fit
_TIE = 1e-9  # of -2 ln L: ratios this close differ only by rounding


class Significance(NamedTuple):
    """-2 ln of a likelihood ratio, its p-value, and how that was found."""

    statistic: float
    p_value: float
    method: str


def _statistic(small: pf.Result, large: pf.Result) -> float:
    assert small.log_likelihood is not None and large.log_likelihood is not None
    return 2 * (large.log_likelihood - small.log_likelihood)


def ratio_test(
    small: pf.Result, large: pf.Result, nesting: Nesting | None, extra: int, draws: int, seed: Seed
) -> Significance:
    """By the method that suits the way in which the richer fit, of `extra` more parameters,
    contains the simpler."""
    if nesting and nesting.is_regular:
        return _asymptotic_test(small, large, extra)
    if nesting and not _can_simulate(small):
        return _irregular_test(small, large, nesting, extra)
    if nesting and nesting.is_degenerate:
        with np.errstate(all="ignore"):
            if found := _search_test(small, large, nesting, draws, seed):
                return found
    return _simulated_test(small, large, extra, draws, seed)


def _can_simulate(result: pf.Result) -> bool:
    return all(offers(objective).draw for objective, _ in result.datasets)


def _irregular_test(
    small: pf.Result, large: pf.Result, nesting: Nesting, extra: int
) -> Significance:
    """What can be said without simulating. On one bound the ratio is χ² with one degree of freedom
    fewer half of the time (Chernoff, 1954). On several, χ² gives too high a p-value."""
    statistic, p_value, method = _asymptotic_test(small, large, extra)
    if nesting.is_degenerate:
        return Significance(statistic, math.nan, "no method")
    parameters = large.solution.cost.parameters
    is_bound = (nesting.point == parameters.limits).any(axis=0)
    bounded = set(np.array(large.names)[is_bound].tolist())
    if len(bounded) != 1 or bounded <= set(small.names):
        return Significance(statistic, p_value, f"{method}, an upper limit")
    fewer = _asymptotic_test(small, large, extra - 1).p_value if extra > 1 else 0.0
    return Significance(statistic, (p_value + fewer) / 2, f"{method} on a bound")


def _search_test(
    small: pf.Result, large: pf.Result, nesting: Nesting, draws: int, seed: Seed
) -> Significance | None:
    """If the richer fit adds one signal of unknown shape, search each simulation for such a signal.
    A refit from the real one's position alone would miss most of the peaks that noise makes."""
    statistic = _statistic(small, large)
    for place in np.flatnonzero(nesting.point == 0).tolist():
        signal = Signal(large, place, large.names[place])
        if why_not_repeatable(signal) or not abs(signal.null_rise - statistic) < _SAME_RATIO:
            continue
        if signal.is_absent:
            return Significance(statistic, 1.0, "its bound")
        if names := undefined_names(signal):
            rng, sought = np.random.default_rng(seed), sought_ranges(signal, names)
            sides = [side for side, end in ((1, signal.upper), (-1, signal.lower)) if end]
            tail, _ = search.global_tail(signal, sought, sides, draws, rng)
            method = "extrapolation from " * tail.is_extrapolated + f"{draws} simulations"
            return Significance(statistic, math.exp(tail.log_p), method)
    return None


def _asymptotic_test(small: pf.Result, large: pf.Result, extra: int) -> Significance:
    """By χ², or by F where the noise was estimated: the test that matches the profiles."""
    cost, statistic = large.solution.cost, _statistic(small, large)
    if cost.scaled:
        rise = large.cost * math.expm1(statistic / large.points)
    elif type(cost.objective) is Joint and cost.objective.scatter_priors:
        rise = statistic = _rise_with_equal_weights(small, large)
    else:
        rise = statistic
    added = [place for place, name in enumerate(large.names) if name not in small.names]
    found = threshold(large, added or None)
    method = "χ²" if math.isinf(found.dof) else "F test"
    return Significance(statistic, found.p_value(rise, extra), method)


def _rise_with_equal_weights(small: pf.Result, large: pf.Result) -> float:
    """Each joint fit has found its own priors on the scatters. Judge both by the richer one's."""
    costs = []
    for result in small, large:
        objective = with_members(large.objective, result.objective.members)
        spec = result.solution.spec._replace(objective=objective, priors={}, needs_errors=False)
        with np.errstate(all="ignore"):
            costs.append(float(solve_single(spec, {}).verdicts.costs[0]))
    return costs[0] - costs[1]


def _simulated_test(
    small: pf.Result, large: pf.Result, extra: int, draws: int, seed: Seed
) -> Significance:
    """By refits of data that are drawn from the simpler fit.

    Where no simulation reaches the observed ratio, their share would be only a limit. The tail is
    then extrapolated as χ²'s, or F's, which such tails approach up to a factor.
    """
    statistic = _statistic(small, large)
    simulated = statistic + _simulated_excesses(small, large, draws, seed)
    beyond = np.count_nonzero(simulated >= statistic - _TIE)
    share, method = (1 + beyond) / (1 + len(simulated)), f"{draws} simulations"
    if beyond or len(simulated) < 1 / _TAIL:
        return Significance(statistic, share, method)

    def tail(ratio: float) -> float:
        if not (large.scatter_is_estimated and large.dof):
            return float(special.chdtrc(extra, ratio))
        return float(
            special.fdtrc(extra, large.dof, np.expm1(ratio / large.points) * large.dof / extra)
        )

    anchor = max(float(np.quantile(simulated, 1 - _TAIL)), 0.0)
    extrapolated = _TAIL * tail(max(statistic, 0.0)) / (tail(anchor) or math.inf)
    return Significance(statistic, min(extrapolated, share), f"extrapolation from {method}")


def _simulated_excesses(small: pf.Result, large: pf.Result, draws: int, seed: Seed) -> Floats:
    """The ratio in data drawn from the simpler fit, less the observed one."""
    datasets = small.datasets
    if not _can_simulate(small):
        raise pf.InputError(
            "This p-value has to be simulated, and the simpler fit's objective cannot do that."
        )

    def vary(rng: np.random.Generator, first: int, last: int) -> list[Batch]:
        # Each data set has a seed of its own, so that both models get the same ones.
        seeds = (np.random.default_rng([entropy, index]) for index in range(first, last))
        drawn = [[o.draw(values, own, 1) for o, values in datasets] for own in seeds]
        return [stacked([one[place] for one in drawn]) for place in range(len(datasets))]

    entropy, falls = int(np.random.default_rng(seed).integers(2**63)), np.zeros(draws)
    with np.errstate(all="ignore"):
        for result, sign in (small, 1), (large, -1):
            fits = result.refit(draws, vary, np.random.default_rng(entropy))
            as_deviance = result.solution.cost.as_deviance
            falls += sign * (as_deviance(fits.cost) - as_deviance(result.cost))
    return falls[np.isfinite(falls)]
