"""The jackknife of Quenouille and Tukey."""

from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf

from ..kit import refits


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
        left_out, failures = refits.deletions(result, draws, rng)
        count, bias = len(left_out.weights), dict[str, Any]()
        for name, values in left_out.draws.items():
            bias[name] = np.zeros(values.shape[1:])[()]
            for group in np.unique(left_out.groups[left_out.groups >= 0]):
                own = values[left_out.groups == group]
                bias[name] = bias[name] + (len(own) - 1) * (own.mean(axis=0) - result.values[name])
        rows = slice(count - 2 * len(result.prior_moves))  # the others vary the priors
        is_centred = bool(np.all(left_out.groups[rows] >= 0))
        freedom = (
            min(count - 1, result.dof or count)
            if is_centred
            else max(left_out.weights[rows].sum(), 1)
        )
        return pf.Samples(
            left_out.draws,
            "jackknife",
            "jackknife",
            left_out,
            result.values,
            result.names,
            failures=failures,
            flags=refits.failure_flags(result, failures, count + failures),
            notes=refits.prior_notes(result),
            details={"dof": freedom, "bias": bias if is_centred else None},
        )


@pf.hookimpl
def plugfit_resamplers() -> dict[str, type]:
    return {"jackknife": Jackknife}
