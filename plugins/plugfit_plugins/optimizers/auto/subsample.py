"""Save a large fit some passes over its data, by starting where a fit to a few of its rows ends.

The sample may miss a narrow peak, or mean something else to a model that uses x[0] or x.mean().
So the shortcut is taken only where the sample plainly sees every parameter, and its answer stands
only if all the rows bear it out. Otherwise the fit is made from the start, on all the rows.
"""

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ...kit import descent

# The least seconds for a pass over all the rows that repay the sample and its checks. For residuals
# it saves three or four passes; for a likelihood, whose checks need all the rows, one or two.
_SHORTEST_PASS, _SHORTEST_LIKELIHOOD_PASS = 7e-4, 3e-3
_SAMPLE_STEPS = 12  # a longer way may pass between basins, where the choice of rows decides
_STEPS = 12  # on all the rows: from within a few errors of the sample, about three are needed
_SHARES_OF_WAY = np.linspace(0, 1, 6, endpoint=False)[:, None]
_FEWEST_ROWS = 30  # that a parameter must act on
_AGREEMENT = 1.25  # the factor by which a parameter's effect per row may differ from the sample's


def fit_from_subsample(
    problem: pf.Problem, optimizer: str | dict[str, object], rng: np.random.Generator
) -> Floats | None:
    """The minimum, or None if the sample cannot be trusted to lead to the start's own."""
    shortest = _SHORTEST_PASS if problem.has_residuals else _SHORTEST_LIKELIHOOD_PASS
    if problem.pass_seconds < shortest or (sample := problem.thinned()) is None:
        return None
    near = descent.descend(sample, tolerance=0.1, steps=_SAMPLE_STEPS)
    first, last = sample.quadratics(np.vstack([problem.starts, near]))
    cap, freedom = sample.unit_rule
    start_cost, end_cost = first[-1, -1], last[-1, -1]  # a model's last entry
    unit = end_cost / freedom if freedom else cap
    # A χ² that the choice of rows exceeds less than once in a million times.
    by_chance = (25 + 2.5 * len(problem.names)) * unit
    # A start that the sample cannot fault is as good a guess as the sample's own minimum.
    if not start_cost - end_cost > by_chance:
        return None
    verdicts = sample.judge(near)
    if verdicts.undetermined[0] or not verdicts.distances[0] ** 2 < unit:
        return None
    if not _is_downhill(sample, near[0]):
        return None
    # No Jacobian shows a likelihood's rows, so its sample is compared with all of them.
    whole = None if problem.has_residuals else problem.quadratics(problem.starts)[0]
    if not (
        _sees_start(sample, first)
        if whole is None
        else _agrees(problem, _effects(whole), sample, first)
    ):
        return None

    options = {"name": optimizer} if isinstance(optimizer, str) else optimizer
    best = problem.restart(near).run({**options, "steps": _STEPS}, rng)
    verdicts = problem.judge(best)
    is_borne_out = (
        verdicts.converged[0]
        and not verdicts.undetermined[0]
        and np.sum((last[:-1, :-1] @ (best - near)[0]) ** 2) < by_chance
        and _agrees(problem, np.sqrt(verdicts.units[0]) / verdicts.widths[0], sample, last)
    )
    if not (is_borne_out and _is_one_parabola(sample, (near + best) / 2, last)):
        return None
    if whole is not None:
        return best if verdicts.costs[0] <= whole[-1, -1] else None
    # A sum of squares over all the rows is at least the sample's, which often settles it.
    is_lower = verdicts.costs[0] <= start_cost or problem.is_above(problem.start, verdicts.costs[0])
    return best if is_lower else None


def _is_downhill(sample: pf.Problem, end: Floats) -> bool:
    """Whether no ridge lies between the start and this point, so that they share a basin."""
    way = sample.start + _SHARES_OF_WAY * (end - sample.start)
    costs = sample.costs(way)
    return bool(np.all(costs[1:] < costs[:-1]))


def _effects(model: Floats) -> Floats:
    """The root of each parameter's curvature in a quadratic model."""
    return np.linalg.norm(model[:-1, :-1], axis=0)


def _agrees(problem: pf.Problem, effects: Floats, sample: pf.Problem, model: Floats) -> bool:
    """Whether each parameter has about the same effect per row as in the sample's model."""
    ratios = effects / _effects(model) * np.sqrt(sample.points / problem.points)
    return bool(np.all((1 / _AGREEMENT < ratios) & (ratios < _AGREEMENT)))


def _is_one_parabola(sample: pf.Problem, halfway: Floats, model: Floats) -> bool:
    """Whether the sample's model holds on the way to the answer. It does not where an amplitude
    has passed through 0, to a mirror image of the start's own minimum."""
    return _agrees(sample, _effects(sample.quadratics(halfway)[0]), sample, model)


def _sees_start(sample: pf.Problem, model: Floats) -> bool:
    """Whether the sample holds enough of the rows that each parameter acts on at the start."""
    shares = np.square(sample.jacobian(sample.start) / _effects(model))
    return bool(np.all(np.square(shares).sum(axis=0) < 1 / _FEWEST_ROWS))  # Kish's effective size
