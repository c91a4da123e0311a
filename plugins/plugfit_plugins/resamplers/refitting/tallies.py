"""Data whose rows count events or trials. Those are resampled, since the rows are not alike."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .refits import Variations


class Tally(NamedTuple):
    """The numbers of things that were counted, and the columns that other such numbers would give.

    `columns` takes several tallies at once, along a first axis.
    """

    counts: Floats
    columns: Callable[[Floats], Variations]


def tally_of(data: pf.Data) -> Tally:
    """Of a histogram's events, or of the successes and failures in each row."""
    if data.trials is not None:
        failures = np.maximum(data.trials - data.y, 0)
        return Tally(np.stack([data.y, failures]), _successes_and_trials)
    return Tally(data.y, lambda counts: {"y": counts})


def _successes_and_trials(counts: Floats) -> Variations:
    return {"y": np.ascontiguousarray(counts[:, 0]), "trials": counts.sum(axis=1)}
