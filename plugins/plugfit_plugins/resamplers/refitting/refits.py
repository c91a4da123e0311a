"""What kind of rows a data set has, which refits count, and how priors enter them."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.inputs import data_of, offers
from plugfit.kernels import Floats

from ...constraints.exploring import kept_inside
from .prior_moves import prior_moves

# The columns of one data set that change ("y", "x" or row "weights"), with the variations along
# the first axis, as `Result.refit` takes them.
Variations = dict[str, Floats]
RowKind = Literal["independent", "correlated", "counts", "trials", "events"]

TOLERANCE = 2e-3  # errors; a draw's own noise is far larger, and the verdict allows 0.01
_MOST_FAILURES = 0.01  # of the refits; leaving out more would shrink the errors


def kind_of_rows(objective: pf.Objective) -> RowKind:
    """How the rows may be resampled. It is "counts" or "events" where their total is random, and
    "trials" where a row stands for several."""
    data = data_of(objective)
    if data is not None and data.covariance is not None:
        return "correlated"
    if data is not None and data.trials is not None and data.trials.max() > 1:
        return "trials"
    if (measure := offers(objective).measure).startswith("counts"):
        return "counts"
    return "events" if measure == "events and their number" else "independent"


def label(objective: pf.Objective) -> str:
    """What a message calls this objective."""
    return pf.objectives.label(objective) if hasattr(objective, "data") else "a bare function"


def row_count(objective: pf.Objective, values: pf.Values) -> int:
    """The rows of its data, or the terms of a bare function. Raises InputError for just one."""
    count = len(objective.data) if hasattr(objective, "data") else np.size(objective.terms(values))
    if count < 2 and kind_of_rows(objective) != "trials":
        raise pf.InputError(
            "There are no rows to resample: the function returns one number. Return one term for "
            'each point, or use "mcmc".'
        )
    return int(count)


def usable(fits: pf.Fits) -> NDArray[np.bool]:
    """A refit on a bound is a fair draw; one that has not converged or is undetermined is not."""
    return fits.converged & fits.determined


def with_priors(result: pf.Result, vectors: Floats, rng: np.random.Generator) -> Floats:
    """Refits as if the priors had been drawn anew too. Held still, they would shrink the errors."""
    if not len(moves := prior_moves(result)):
        return vectors
    shifts = rng.standard_normal((len(vectors), len(moves))) @ moves
    return kept_inside(result, vectors + shifts)


def prior_notes(result: pf.Result) -> list[str]:
    """A sentence for the summary, if the fit has priors."""
    note = "Each prior was varied like one more measurement, to first order."
    return [note] if len(prior_moves(result)) else []


def failure_flags(result: pf.Result, failures: int, total: int) -> list[str]:
    """Flags for a fit that is unfit to resample, and for too many failed refits."""
    flags = []
    if not (result.converged and np.isfinite(result.covariance).all()):
        flags.append(
            "The fit itself has not converged or is undetermined. Mend that before resampling."
        )
    if failures > _MOST_FAILURES * total:
        flags.append(
            f"{failures} of {total} refits failed, and leaving them out shrinks the errors. The "
            'data barely determine the model: simplify it, or use "mcmc" or a profile.'
        )
    return flags
