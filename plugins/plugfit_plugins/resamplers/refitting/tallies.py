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
    """Of a histogram's events, weighted or not; or of the successes and failures in each row."""
    if data.trials is not None:
        failures = np.maximum(data.trials - data.y, 0)
        return Tally(np.stack([data.y, failures]), _successes_and_trials)
    if data.variances is not None:
        return _of_weighted_events(data.y, data.variances)
    return Tally(data.y, lambda counts: {"y": counts})


def _successes_and_trials(counts: Floats) -> Variations:
    return {"y": np.ascontiguousarray(counts[:, 0]), "trials": counts.sum(axis=1)}


def _of_weighted_events(sums: Floats, variances: Floats) -> Tally:
    """A bin varies as its effective number of events would, if they had one weight.

    Where weights of both signs leave less than one such event, the bin counts as one.
    """
    weights = variances / np.maximum(sums, np.sqrt(variances) + 1e-300)
    effective = np.divide(variances, weights**2, out=np.zeros(sums.shape), where=weights > 0)
    rest = np.where(sums >= weights, 0.0, sums - weights * effective)  # of the sum, in such a bin

    def columns(counts: Floats) -> Variations:
        return {"y": rest + weights * counts, "variances": weights**2 * counts}

    return Tally(effective, columns)
