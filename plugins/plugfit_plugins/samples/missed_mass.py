"""Judge whether any sampler's chains have left out probability that lies on a ridge or a plateau.

R-hat cannot see a region that no chain visits. Laplace's approximation along a ridge suggests
where one may be, but accuses nobody: the chains' own draws are carried there, and the posterior's
values then give a lower limit on its probability. That limit holds whatever the ridge's errors.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.kernels import Floats

from ..kit.chains.plateaus.plateau import Part, least_log_mean
from ..kit.chains.plateaus.search import plateau_of, weighing_size
from ..kit.chains.posterior import Posterior
from ..kit.chains.ridges.ridge import Ridge, endless_flags, sides_where
from ..kit.chains.ridges.survey import Survey, survey_of

_CHANCE = 1e-5  # that right chains have so few draws in a region, of which dozens are tried
_LEAST_SHARE = 0.002  # of the probability, that is worth a flag: less moves no 99% interval much
_LEAST_ODDS_RATIO = 1.5  # a smaller shortfall may come of an effective size that was overrated
_CARRIED = 300  # draws
_MOST_RATIO = 4.0  # of weights. Cutting it off keeps a limit low, and its error small.
_MOST_WEIGHED = 20_000  # draws, which bounds the time that weighing a plateau takes


class Shortfall(NamedTuple):
    """A region beyond a value of a ridge's leader, which has too few of the draws."""

    ridge: Ridge
    is_above: bool
    value: float
    probability: float  # at least
    share: float  # of the draws


def probed(samples: pf.Samples, ess: float, flags: list[str]) -> dict[str, Any]:
    """The `flags`, and any `notes` and `details`, of chains after a probe of their posterior.

    The draws are worth `ess` independent ones, and have these flags for their convergence.
    """
    result = samples.result
    if result is None or not _has_density(result, samples):
        return {"flags": flags}
    try:
        survey = survey_of(result, draws=samples.vectors if ess > 0 else None)
    except pf.InputError:  # it is no likelihood
        return {"flags": flags}
    found = _along_ridges(survey, result, samples, ess, flags)
    is_improper = endless_flags(survey.to_jump_along, result.names)
    if ess > 0 and not is_improper and (lack := _plateau_shortfall(result, samples.vectors, ess)):
        flag, shares = lack
        details = found.get("details", samples.details)
        found["details"] = {**details, "missed": shares | details.get("missed", {})}
        found["flags"] = [flag, *found["flags"]]
    return found


def _along_ridges(
    survey: Survey, result: pf.Result, samples: pf.Samples, ess: float, flags: list[str]
) -> dict[str, Any]:
    names = result.names
    if not survey.ridges:
        return {"flags": flags}
    sides = (_shortfall(ridge, result, samples.vectors, ess) for ridge in survey.ridges if ess > 0)
    missed = sorted(filter(None, sides), key=lambda own: own.share - own.probability)
    found: dict[str, Any] = {"flags": flags}
    if missed or flags or samples.flags:
        causes = [_flag_for(own, names) for own in missed[:1]] + _funnel_flags(survey, names)
        # An improper posterior is the cause of all the rest, and no sampler can mend it.
        found["flags"] = endless_flags(survey.to_jump_along, names) or causes + flags
    if missed:
        shares = {names[own.ridge.leader]: own.probability - own.share for own in missed}
        found["details"] = {**samples.details, "missed": shares}
    if where := sides_where(survey.ridges, names, lambda end: end.is_at_gap):
        note = (
            f"Beyond a gap with almost no probability, the posterior goes on without limit towards "
            f"{where}. These draws leave that out. Give bounds or priors to have it counted."
        )
        found["notes"] = tuple(dict.fromkeys([*samples.notes, note]))
    return found


def _funnel_flags(survey: Survey, names: tuple[str, ...]) -> list[str]:
    scales = pf.listed(names[ridge.leader] for ridge in survey.necks)
    flag = (
        f"The posterior is a funnel, where the widths of other parameters depend on {scales}. If "
        '"mcmc" does not cope, write those as mean + scale * z, with z standard normal.'
    )
    return [flag] if scales else []


def _has_density(result: pf.Result, samples: pf.Samples) -> bool:
    """Whether there is one to evaluate at these draws. A loaded fit has none."""
    if tuple(samples.names) != result.names or not (result.has_solution and len(samples)):
        return False
    constraints = result.solution.cost.parameters.constraints
    if constraints and constraints.equalities:  # the built-in samplers have solved these
        return False
    return bool(np.isfinite(samples.vectors).all())


def _plateau_shortfall(
    result: pf.Result, vectors: Floats, ess: float
) -> tuple[str, dict[str, float]] | None:
    """A flag, and the share that is lacking by loose parameter, if either a plateau or the mode is
    shown to lack draws. A lower limit on its mass is set against an upper limit on the other's."""
    vectors = vectors[:: math.ceil(len(vectors) / _MOST_WEIGHED)]
    half, ess = len(vectors) // 2, min(ess, len(vectors))
    if (plateau := plateau_of(result, draws=vectors[:half])) is None:
        return None
    if not result.converged:  # draws that gave the mode its shape would understate its mass
        vectors, ess = vectors[half:], ess / 2
    posterior, rng = Posterior.of(result, None), np.random.default_rng(0)
    far, near = Part(plateau.far, plateau.near), Part(plateau.near, plateau.far)
    count, is_far = weighing_size(posterior), far.contains(vectors)
    names = [result.names[place] for place in plateau.far.loose]
    for part, rest, is_inside in (far, near, is_far), (near, far, ~is_far):
        if not len(outside := vectors[~is_inside]):
            continue
        share, outside = is_inside.mean(), outside[:: len(outside) // count + 1]
        least = least_log_mean(part.log_weights(posterior, part.own.draw(count, rng)), count)
        most = rest.most_log_mass(posterior, outside, min(ess * (1 - share), len(outside)))
        probability = float(special.expit(least - most))
        if _chances(np.array(probability), np.array(share), ess) < _CHANCE:
            where = "on" if part is far else "in the mode, beside"
            flag = (
                "The chains have missed part of the posterior: at least "
                f"{min(probability, 0.999):.1%} of it lies {where} a plateau where the data do not "
                f"limit {pf.listed(names)}, but {share:.1%} of the draws. If such values are "
                'absurd, rule them out by narrower bounds or priors. If not, use "mcmc", which '
                "jumps between the two."
            )
            return flag, dict.fromkeys(names, probability - float(share))
    return None


def _shortfall(ridge: Ridge, result: pf.Result, vectors: Floats, ess: float) -> Shortfall | None:
    """A region along this ridge that is shown to lack draws, if there is one."""
    for is_above in False, True:
        if suspect := _suspected(ridge, vectors, is_above, ess):
            probability = _least_probability(suspect, Posterior.of(result, None), vectors)
            if _chances(np.array(probability), np.array(suspect.share), ess) < _CHANCE:
                return suspect._replace(probability=probability)
    return None


def _chances(probabilities: Floats, shares: Floats, ess: float) -> Floats:
    """Of no more than these shares of the draws, by the binomial law; 1 if the gap is slight."""
    is_gap = probabilities - shares > _LEAST_SHARE
    is_gap &= probabilities * (1 - shares) > _LEAST_ODDS_RATIO * shares * (1 - probabilities)
    chances = special.betainc(ess * (1 - shares), ess * shares + 1, 1 - probabilities.clip(0, 1))
    return np.where(is_gap, chances, 1.0)


def _suspected(ridge: Ridge, vectors: Floats, is_above: bool, ess: float) -> Shortfall | None:
    """The region to this side that most surely lacks draws, if the ridge's density is right."""
    values, ordered = ridge.edges[1:-1], np.sort(vectors[:, ridge.leader])
    shares, probabilities = ordered.searchsorted(values) / len(ordered), ridge.masses.cumsum()[:-1]
    if is_above:
        shares, probabilities = 1 - shares, 1 - probabilities
    is_suspect = (_chances(probabilities, shares, ess) < _CHANCE) & (shares < 0.5)
    if not is_suspect.any():
        return None
    # The difference of the roots has about one variance, whatever the share.
    best = np.argmax(np.where(is_suspect, np.sqrt(probabilities) - np.sqrt(shares), 0))
    return Shortfall(ridge, is_above, values[best], probabilities[best], shares[best])


def _least_probability(suspect: Shortfall, posterior: Posterior, vectors: Floats) -> float:
    """A lower limit on the region's, by importance sampling from the draws outside it."""
    ridge, rng = suspect.ridge, np.random.default_rng(0)  # one verdict for the same draws
    is_in_region = (ridge.middles > suspect.value) == suspect.is_above
    inside, outside = ridge.masses[is_in_region].sum(), ridge.masses[~is_in_region].sum()
    sources = vectors[(vectors[:, ridge.leader] > suspect.value) != suspect.is_above]
    sources = sources[rng.integers(len(sources), size=_CARRIED)]
    values = ridge.with_masses(ridge.masses * is_in_region).draw(_CARRIED, rng)
    targets = ridge.carried(sources, values, ridge.offsets(sources))

    def log_weights(points: Floats) -> Floats:
        leaders, costs = points[:, ridge.leader], posterior.at(points).costs
        return (
            posterior.log_density(costs) + ridge.log_volumes(leaders) - ridge.log_density(leaders)
        )

    ratios = np.fmax(np.exp(log_weights(targets) - log_weights(sources)), 0).clip(0, _MOST_RATIO)
    inside *= max(ratios.mean() - 3 * ratios.std() / np.sqrt(_CARRIED), 0)
    return float(inside / (inside + outside)) if inside else 0.0


def _flag_for(shortfall: Shortfall, names: tuple[str, ...]) -> str:
    """What was missed, and what to do."""
    ridge, is_above, value, probability, share = shortfall
    region = f"{names[ridge.leader]} {'above' if is_above else 'below'} {value:.4g}"
    return (
        f"The chains have missed part of the posterior: at least {min(probability, 0.999):.1%} of "
        f"it has {region}, but {share:.1%} of the draws. If such values are absurd, rule them out "
        'by bounds or a prior. If not, use "mcmc", which jumps along such ridges.'
    )
