"""The jackknife of Quenouille and Tukey."""

from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf

from .refitting import refits
from .refitting.deletions import NO_GROUP, deletions
from .refitting.prior_moves import prior_moves


@attrs.frozen
class Jackknife:
    """Refits without each row in turn. It needs no model of the errors and also estimates the
    bias, in `samples.bias`. Its draws are those refits; its errors and intervals are far wider.

    Past 2,000 rows, or past `draws`, rows are left out in that many random groups.
    """

    default_draws: ClassVar = None

    def resample(
        self, result: pf.Result, draws: int | None, rng: np.random.Generator
    ) -> pf.Samples:
        """One refit for each row, or for each of `draws` groups if that is fewer."""
        left_out, failures = deletions(result, draws, rng)
        count = len(left_out.weights)
        rows = slice(count - 2 * len(prior_moves(result)))  # the others vary the priors
        is_centred = bool(np.all(left_out.groups[rows] != NO_GROUP))
        if is_centred:
            details = {"dof": min(count - 1, result.dof or count), "bias": _bias(result, left_out)}
        else:
            details = {"dof": max(left_out.weights[rows].sum(), 1), "bias": None}
        return pf.Samples(
            left_out.draws,
            method="jackknife",
            rule="jackknife",
            deletions=left_out,
            estimates=result.values,
            names=result.names,
            failures=failures,
            flags=refits.failure_flags(result, failures, count + failures),
            notes=refits.prior_notes(result),
            details=details,
        )


def _to_every_digit(result: pf.Result) -> dict[str, Any]:
    """The values from a refit of all the rows. The bias multiplies any distance from the minimum
    by the number of refits, and the fit itself may have stopped a little short of it."""
    if not result.solution.cost.evaluator.compiled:  # differences would place it no better
        return result.values
    weights = [{"weights": np.ones((1, refits.row_count(*dataset)))} for dataset in result.datasets]
    fits = result.refit(1, lambda *_: weights, np.random.default_rng(0))
    return (
        {n: v[0] for n, v in result.named(fits.x).items()} if fits.converged[0] else result.values
    )


def _bias(result: pf.Result, left_out: pf.Deletions) -> dict[str, Any]:
    """Quenouille's estimate, summed over the data sets."""
    bias, whole = {}, _to_every_digit(result)
    for name, values in left_out.draws.items():
        total = np.zeros(values.shape[1:])
        for group in np.unique(left_out.groups[left_out.groups != NO_GROUP]):
            own = values[left_out.groups == group]
            total = total + (len(own) - 1) * (own.mean(axis=0) - whole[name])
        bias[name] = total[()]
    return bias


@pf.hookimpl
def plugfit_resamplers() -> dict[str, type]:
    return {"jackknife": Jackknife}
