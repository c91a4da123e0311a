"""Refits that leave out one row at a time, for the jackknife and the bootstrap's BCa interval."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import offers
from plugfit.kernels import Floats, Ints

from .prior_moves import prior_moves
from .refits import Variations, kind_of_rows, row_count, usable
from .tallies import Tally, tally_of

_MOST_DELETIONS = 2000  # of one data set; more rows are left out in groups
_PRIOR_STEP = 0.1  # of a prior's width: small, as the effect of one row is
NO_GROUP = -1  # in `Deletions.groups`, for a deletion whose data set has no fixed number of rows


class _DeletionPlan(NamedTuple):
    """The deletions of one data set."""

    # From the numbers of some deletions to their columns. A number out of range deletes nothing.
    columns: Callable[[Ints], Variations]
    weights: Floats  # of each deletion's squared shift, in the variance


def deletions(
    result: pf.Result, most: int | None, rng: np.random.Generator
) -> tuple[pf.Deletions, int]:
    """Refit without each row, or each of `most` random groups of rows. Also counts the failures.

    A histogram loses one event at a time, since its bins are not alike. Each prior is moved a
    little to either side, and those two come last.
    """
    plans, groups = [], []
    for place, (objective, values) in enumerate(result.datasets):
        plan = _plan(objective, values, most, rng)
        plans.append(plan)
        is_independent = kind_of_rows(objective) == "independent"
        groups.append(np.full(len(plan.weights), place if is_independent else NO_GROUP))
    *firsts, count = np.cumsum([0, *(len(plan.weights) for plan in plans)])
    if count < 2:
        raise pf.InputError("There are too few events to leave any out. Use a profile.")

    def vary(_: np.random.Generator, first: int, last: int) -> list[Variations]:
        numbers = np.arange(first, last)
        return [plan.columns(numbers - own) for plan, own in zip(plans, firsts, strict=True)]

    fits = result.refit(int(count), vary, rng)
    good = usable(fits)
    weights = np.concatenate([plan.weights for plan in plans])
    one_way = prior_moves(result) * _PRIOR_STEP
    moves = np.vstack([one_way, -one_way])
    found = pf.Deletions(
        result.named(np.vstack([fits.x[good], result.x + moves])),
        np.append(weights[good], np.full(len(moves), 0.5 / _PRIOR_STEP**2)),
        np.append(np.concatenate(groups)[good], np.full(len(moves), NO_GROUP)),
    )
    return found, int(np.count_nonzero(~good))


def _plan(
    objective: Any, values: pf.Values, most: int | None, rng: np.random.Generator
) -> _DeletionPlan:
    kind, size = kind_of_rows(objective), row_count(objective, values)
    if kind == "correlated":
        raise pf.InputError(
            'Correlated rows cannot be left out one by one. Use "simulate" or "bootstrap".'
        )
    if offers(objective).has_kinks:
        raise pf.InputError(
            'The jackknife is invalid for l1, whose fit jumps between points. Use "bootstrap".'
        )
    if offers(objective).redraw:
        raise pf.InputError(
            "Single events cannot be left out of a weighted histogram or a template. Use "
            '"bootstrap" (with percentile intervals) or "simulate".'
        )
    if kind in ("counts", "trials"):
        return _without_an_event(tally_of(objective.data))
    if kind == "events" and size <= _MOST_DELETIONS:
        most = size
    return _without_a_group(size, min(size, most or _MOST_DELETIONS), kind == "events", rng)


def _without_a_group(
    size: int, count: int, is_total_random: bool, rng: np.random.Generator
) -> _DeletionPlan:
    """Divide `size` rows into `count` groups, and leave out each."""
    group_of_row = np.arange(size) if count == size else rng.permutation(size) % count
    if is_total_random and count < size:
        # Add as many as are left out, or the groups' common shift would count as spread.
        signs = rng.choice([-1.0, 1.0], size)
        return _DeletionPlan(
            lambda numbers: {"weights": 1 - signs * (group_of_row == numbers[:, None])},
            np.ones(count),
        )
    return _DeletionPlan(
        lambda numbers: {"weights": (group_of_row != numbers[:, None]) * 1.0},
        np.full(count, 1.0 if is_total_random else (count - 1) / count),
    )


def _without_an_event(tally: Tally) -> _DeletionPlan:
    """One deletion for each filled bin, which stands for all of that bin's events."""
    flat = tally.counts.ravel()
    is_filled = flat > 0
    number_of_bin = np.where(is_filled, np.cumsum(is_filled) - 1, np.inf)
    removed = np.minimum(flat, 1)

    def columns(numbers: Ints) -> Variations:
        left = flat - removed * (number_of_bin == numbers[:, None])
        return tally.columns(left.reshape(-1, *tally.counts.shape))

    return _DeletionPlan(columns, flat[is_filled] / removed[is_filled] ** 2)
