"""What the resamplers that refit have in common."""

from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

TOLERANCE = 3e-4  # errors; a draw's own noise is far larger
_MOST_FAILURES = 0.01
_MOST_DELETIONS = 2000
_PRIOR_STEP = 0.1  # of a prior's width: small, as the effect of one row is


def kind_of_rows(objective: Any) -> str:
    """One of "independent", "correlated" and, where the total is random, "counts" or "events"."""
    if getattr(getattr(objective, "data", None), "covariance", None) is not None:
        return "correlated"
    random_totals = {"counts": "counts", "events and their number": "events"}
    return random_totals.get(getattr(objective, "measure", ""), "independent")


def label(objective: Any) -> str:
    return pf.objectives.label(objective) if hasattr(objective, "data") else "a bare function"


def row_count(objective: Any, values: pf.Values) -> int:
    count = len(objective.data) if hasattr(objective, "data") else np.size(objective.terms(values))
    if count < 2:
        raise pf.InputError(
            "There are no rows to resample: the function returns one number. Return one term for "
            'each point, or use "mcmc".'
        )
    return int(count)


def usable(fits: pf.Fits) -> Any:
    """A refit on a bound is a fair draw; one that has not converged or is undetermined is not."""
    return fits.converged & fits.determined


def with_priors(result: pf.Result, vectors: Floats, rng: np.random.Generator) -> Floats:
    """Refits as if the priors had been drawn anew too. Held still, they would shrink the errors."""
    if not len(moves := result.prior_moves):
        return vectors
    shifts = rng.standard_normal((len(vectors), len(moves))) @ moves
    return np.clip(vectors + shifts, result.problem.lower, result.problem.upper)


def prior_notes(result: pf.Result) -> list[str]:
    note = "Each prior was varied like one more measurement, to first order."
    return [note] if len(result.prior_moves) else []


def failure_flags(result: pf.Result, failures: int, total: int) -> list[str]:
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


def deletions(
    result: pf.Result, most: int | None, rng: np.random.Generator
) -> tuple[pf.Deletions, int]:
    """Refit without each row, or each of `most` random groups of rows. Also counts the failures.

    A histogram loses one event at a time, since its bins are not alike.
    """
    makers: list[Callable[[Any], dict[str, Any]]] = []
    weights, groups = [], []
    for place, (objective, values) in enumerate(result.datasets):
        maker, weight = _deleter(objective, values, most, rng)
        makers.append(maker)
        weights.append(weight)
        is_independent = kind_of_rows(objective) == "independent"
        groups.append(np.full(len(weight), place if is_independent else -1))
    firsts = np.cumsum([0, *map(len, weights)])
    if firsts[-1] < 2:
        raise pf.InputError("There are too few events to leave any out. Use a profile.")

    def vary(_: np.random.Generator, first: int, last: int) -> list[dict[str, Any]]:
        return [
            make(np.arange(first, last) - own) for make, own in zip(makers, firsts, strict=False)
        ]

    fits = result.refit(int(firsts[-1]), vary, rng)
    good = usable(fits)
    moves = np.vstack([result.prior_moves, -result.prior_moves]) * _PRIOR_STEP
    found = pf.Deletions(
        result.named(np.vstack([fits.x[good], result.x + moves])),
        np.append(np.concatenate(weights)[good], np.full(len(moves), 0.5 / _PRIOR_STEP**2)),
        np.append(np.concatenate(groups)[good], np.full(len(moves), -1)),
    )
    return found, int(np.count_nonzero(~good))


def _deleter(
    objective: Any, values: pf.Values, most: int | None, rng: np.random.Generator
) -> tuple[Any, Floats]:
    """A function from the numbers of some deletions to their columns, and the weight of each."""
    kind, size = kind_of_rows(objective), row_count(objective, values)
    if kind == "correlated":
        raise pf.InputError(
            'Correlated rows cannot be left out one by one. Use "simulate" or "bootstrap".'
        )
    if getattr(objective, "has_kinks", False):
        raise pf.InputError(
            'The jackknife is invalid for l1, whose fit jumps between points. Use "bootstrap".'
        )
    if kind == "counts":
        return _without_an_event(objective.data.y)
    if kind == "events" and size <= _MOST_DELETIONS:
        most = size
    return _without_a_group(size, min(size, most or _MOST_DELETIONS), kind == "events", rng)


def _without_a_group(
    size: int, count: int, is_random: bool, rng: np.random.Generator
) -> tuple[Any, Floats]:
    owners = np.arange(size) if count == size else rng.permutation(size) % count
    if is_random and count < size:
        # Add as many as are left out, or the groups' common shift would count as spread.
        signs = rng.choice([-1.0, 1.0], size)
        return lambda numbers: {"weights": 1 - signs * (owners == numbers[:, None])}, np.ones(count)
    weight = 1.0 if is_random else (count - 1) / count
    return lambda numbers: {"weights": (owners != numbers[:, None]) * 1.0}, np.full(count, weight)


def _without_an_event(counts: Floats) -> tuple[Any, Floats]:
    flat = counts.ravel()
    owners, share = np.where(flat > 0, np.cumsum(flat > 0) - 1, np.inf), np.minimum(flat, 1)

    def make(numbers: Any) -> dict[str, Any]:
        return {"y": (flat - share * (owners == numbers[:, None])).reshape(-1, *counts.shape)}

    return make, flat[flat > 0] / share[flat > 0] ** 2
