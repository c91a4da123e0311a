"""An interval that the profile of the cost does not bear out."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping

import attrs
import numpy as np
from scipy import special

import plugfit as pf
from plugfit.cost import Cost
from plugfit.inputs import ModelCapabilities, Parameters, members_of, model_of, name_and_index
from plugfit.kernels import Bools, Floats, Ints
from plugfit.optimizing import RunState
from plugfit.results import Solution, quantile
from plugfit.verdict import TOO_NARROW, Finding, FitKind

from ..intervals import end_on_log_scale, log_scaled
from ..kit.descent import descend
from ..kit.surroundings import Surroundings, is_down_to_rounding
from ..likelihood.thresholds import Threshold, thresholds

_LEVEL, _MOST_MISSED = 0.95, 0.075  # of the interval that is tested; `ok` promises at most 8%
_STRAIGHT = 0.1  # ends whose distances are this near to a parabola's need no profile
_MOST_PROFILED = 4  # parameters of one fit, so that the time does not grow with a joint fit's size
_TOLERANCE, _STEPS = 0.1, 20  # in errors, and trials. A descent that ends early raises no alarm
_SIDES = np.array([-1.0, 1.0])


@attrs.frozen
class NarrowIntervals:
    """Tests the intervals of the parameters that a model names in `probed`.

    The profile likelihood does not depend on how a model is parametrised, so it holds where the
    curvature does not. Its height at an end of an interval gives the chance that the truth lies
    beyond that end, and the two chances should add up to 5%.
    """

    def applies(self, kind: FitKind) -> bool:
        """To a model that asks for it, if errors are wanted."""
        return kind.is_probed and kind.needs_errors and not kind.is_bare

    def check(self, cost: Cost, verdicts: pf.Verdicts, sets: Ints) -> Iterator[Finding]:
        """The bit gives the doubt its title in a batch, and the sentence the model's advice."""
        solution = Solution(cost, verdicts, RunState(cost.parameters), sets, {})
        advice = advice_by_place(cost.objective, cost.parameters)
        for flag, rows in narrow_intervals(solution, advice, log_scaled(cost.objective)):
            yield Finding(TOO_NARROW, rows)
            yield Finding(flag, rows)


def too_narrow(names: str, advice: Iterable[str]) -> str:
    """The flag for these parameters, with each piece of advice once."""
    sentences = filter(None, dict.fromkeys(advice))
    flag = f"The interval from the standard error is too narrow for {names}: quote result.profile."
    return " ".join([flag, *sentences])


def narrow_intervals(
    solution: Solution, advice: Mapping[int, str], logs: Collection[str]
) -> Iterator[tuple[str, Ints]]:
    """Each flag about the parameters at the places in `advice`, and the fits that have it.

    Only fits that are in no other doubt are tested. `logs` have their intervals on a log scale.
    """
    verdicts, places = solution.verdicts, np.array([*advice])
    rows = np.flatnonzero((verdicts.doubts == 0) & ~is_down_to_rounding(verdicts))
    if verdicts.is_constrained or not advice or not len(rows):
        return
    names = [solution.cost.parameters.names[place] for place in advice]
    is_log = np.array([name_and_index(name)[0] in logs for name in names])
    is_narrow = _missed_shares(solution, rows, places, is_log) > _MOST_MISSED
    for pattern in np.unique(is_narrow[is_narrow.any(axis=1)], axis=0) if is_narrow.any() else ():
        listed = pf.listed(itertools.compress(names, pattern))
        flag = too_narrow(listed, itertools.compress(advice.values(), pattern))
        yield flag, rows[(is_narrow == pattern).all(axis=1)]


def advice_by_place(objective: pf.Objective, parameters: Parameters) -> dict[int, str]:
    """For the free parameters that are probed, or that such a one is tied to."""
    advice = {}
    for member in members_of(objective):
        for own, sentence in ModelCapabilities(model_of(member.objective)).probed.items():
            if (name := member.names.get(own)) is None:
                continue
            if name in parameters.free:
                advice[parameters.place(name)] = sentence
            else:
                advice |= dict.fromkeys(parameters.restricted([name])[1].tolist(), sentence)
    return advice


def _missed_shares(solution: Solution, rows: Ints, places: Ints, is_log: Bools) -> Floats:
    """How often each interval would miss, of shape (m, p); 0 where there is no cause to ask."""
    cost, verdicts, _, sets, _ = solution
    near, cells = Surroundings(cost, verdicts, sets, rows), np.ix_(rows, places)
    threshold = Threshold(*(field[cells][..., None] for field in thresholds(solution)))
    reaches = quantile(solution.interval_dofs()[cells], _LEVEL)[..., None]
    moves = _moves_to_ends(verdicts, rows, places, reaches, is_log)
    ends = near.points[:, None, None] + moves
    held = np.broadcast_to(places[:, None, None] == np.arange(cost.k), ends.shape)
    is_open = cost.parameters.are_inside(np.where(held, ends, near.points[:, None, None]))

    # The cost in a straight line is cheap, and clears most fits.
    rises = near.rises(moves.reshape(len(rows), -1, cost.k)).reshape(is_open.shape)
    ratios = np.sqrt(threshold.squared_distance(rises)) / reaches
    misfits = np.where(is_open, np.abs(ratios - 1), np.inf).max(axis=2)
    ranks = np.argsort(np.argsort(-misfits, axis=1), axis=1)
    is_suspect = (misfits > _STRAIGHT) & (ranks < _MOST_PROFILED)
    if not (is_profiled := is_suspect[..., None] & is_open).any():
        return np.zeros(misfits.shape)

    fits = np.nonzero(is_profiled)[0]
    starts = cost.parameters.clip(ends[is_profiled])
    problem = pf.Problem(
        cost, RunState(cost.parameters), starts, near.sets[fits] if len(sets) else sets
    )
    lowest = descend(problem, tolerance=_TOLERANCE, steps=_STEPS, held=held[is_profiled])
    rises[is_profiled] = problem.costs(lowest, np.arange(len(fits))) - near.costs[fits]
    tails = special.stdtr(threshold.dof, -np.sqrt(threshold.squared_distance(rises)))
    return tails.sum(axis=2, where=is_profiled)


def _moves_to_ends(
    verdicts: pf.Verdicts, rows: Ints, places: Ints, reaches: Floats, is_log: Bools
) -> Floats:
    """To both ends of each interval, with the other parameters following as the covariance says.

    The shape is (m, p, 2, k). `reaches` are in errors.
    """
    roots = verdicts.roots[rows]
    errors = np.linalg.norm(roots[:, :, places], axis=1)[..., None]
    values, steps = verdicts.points[rows][:, places, None], reaches * _SIDES * errors
    steps = np.where(is_log[:, None], end_on_log_scale(values, values + steps) - values, steps)
    slopes = roots[:, :, places].mT @ roots / errors**2
    return steps[..., None] * slopes[:, :, None]


@pf.hookimpl
def plugfit_checks() -> dict[str, type]:
    return {"narrow-intervals": NarrowIntervals}
