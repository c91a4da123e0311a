"""Find the fits of a chunk whose data are invalid or constant, so that they are not made."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from plugfit.inputs import Shape, named_predictors
from plugfit.kernels import Floats, In2, Ints, IntsOut1, kernel
from plugfit.protocols import Bools
from plugfit.verdict import BAD_DATA, CONSTANT, IMPOSSIBLE

from ..inputs.validity import broken_rules

# Open intervals. Where an end is allowed, the limit is the next double beyond it.
_LIMITS = {"sigma": (0.0, math.inf), "sigma_x": (-5e-324, math.inf), "rho": (-1 - 3e-16, 1 + 3e-16)}


@kernel
def _screen(values: In2, least: float, greatest: float, must_vary: bool, doubts: IntsOut1) -> None:
    """Mark the rows that hold a value outside (least, greatest), or that do not vary."""
    for row in range(len(values)):
        good = same = 0
        for index in range(values.shape[1]):
            good += (values[row, index] > least) & (values[row, index] < greatest)
            same += values[row, index] == values[row, 0]
        if good < values.shape[1]:
            doubts[row] |= BAD_DATA
        elif must_vary and same == good > 2:
            doubts[row] |= CONSTANT


def doubts_about(
    batch: Mapping[str, Any], shape: Shape, absent: Bools | None, are_counts: bool
) -> Ints:
    """For each fit, BAD_DATA, CONSTANT or 0. `shape` is that of all their y together."""
    doubts = np.zeros(shape[0], np.int64)
    for name, column in batch.items():
        limits = _LIMITS.get(name, (-math.inf, math.inf))
        for array in named_predictors(column).values():
            if array.shape == shape:
                _screen(with_stand_ins(array, absent).view(float), *limits, name == "y", doubts)
    if are_counts and len(same := np.flatnonzero(doubts == CONSTANT)):
        doubts[same[_may_be_chance(with_stand_ins(batch["y"], absent)[same])]] = 0
    if absent is not None:
        doubts[absent.reshape(len(doubts), -1).all(axis=1)] = BAD_DATA
    return doubts


def break_rules(columns: Mapping[str, Any], shape: Shape, absent: Bools | None) -> Bools:
    """For each fit, whether its trials, censoring or variances are invalid. Some of the `columns`
    may be shared. Errors are left to `doubts_about`, which is quicker."""
    others = {name: own for name, own in columns.items() if name not in _LIMITS}
    found = np.zeros(shape[0], bool)
    for _, is_broken in broken_rules(others):
        is_broken = is_broken if absent is None else is_broken & ~absent
        found |= np.broadcast_to(is_broken, shape).reshape(len(found), -1).any(axis=1)
    return found


def _may_be_chance(counts: Floats) -> Bools:
    """For rows of equal counts, whether Poisson noise could well have left them so."""
    chances = (2 * np.pi * counts[:, 0]) ** (0.5 - counts.shape[1] / 2)
    return (counts[:, 0] > 0) & (chances > IMPOSSIBLE)


def with_stand_ins(array: Floats, absent: Bools | None) -> Floats:
    """A flat row for each fit, in which an absent point has the first present one's value."""
    flat = array.reshape(len(array), -1)
    if absent is None:
        return flat
    gone = absent.reshape(flat.shape)
    return np.where(gone, flat[np.arange(len(flat)), gone.argmin(axis=1), None], flat)
