"""Run a resampler, and give it refits of varied data on the batch path."""

from __future__ import annotations

import functools
import secrets
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from .batch.chunks import solve_all
from .batch.fits import Fits
from .batch.job import Chunk, Job
from .cost import Batches
from .errors import FitWarning, InputError, PluginError
from .options import check_seed, check_workers
from .registry import resamplers
from .samples import Samples
from .strategy import is_plugins_fault

if TYPE_CHECKING:
    from .result import Result

MOST_NUMBERS = 200_000_000  # draws times parameters


def check_draws(draws: Any, width: int = 1) -> None:
    if not isinstance(draws, int | np.integer) or isinstance(draws, bool) or draws < 2:
        raise InputError(f"draws is {draws!r}. Give a whole number of at least 2.")
    if draws * width > MOST_NUMBERS:
        raise InputError(f"draws is {draws:,}. The limit is {MOST_NUMBERS:,} numbers in all.")


def judged(samples: Samples) -> Samples:
    if not samples.ok:
        warnings.warn(" ".join(samples.flags), FitWarning, stacklevel=4)
    return samples


def resample(
    result: Result, strategy: Any, draws: int | None, seed: Any, workers: int | None
) -> Samples:
    resampler = resamplers.create(strategy)
    label = resamplers.label(resampler)
    check_seed(seed)
    check_workers(workers)
    if draws is not None:
        check_draws(draws, len(result.names))
    if not result.names or not np.isfinite(result.cost):
        raise InputError("This result has no fitted parameters to resample.")
    seed = secrets.randbits(63) if seed is None else seed  # so that it can be recorded
    own = result.with_workers(workers)
    try:
        with np.errstate(all="ignore"):
            count = draws or getattr(resampler, "default_draws", 1000)
            samples = resampler.resample(own, count, np.random.default_rng(seed))
    except Exception as error:
        if not is_plugins_fault(error):
            raise
        raise PluginError(
            f"The resampler {label!r} raised {type(error).__name__}: {error}"
        ) from error
    if not isinstance(samples, Samples):
        raise PluginError(
            f"The resampler {label!r} must return plugfit.Samples, not {samples!r:.200}."
        )
    seed = int(seed) if isinstance(seed, int | np.integer) else None
    return judged(attrs.evolve(samples, method=samples.method or label, result=result, seed=seed))


def _varied(vary: Any, entropy: int, start: Any, first: int, last: int) -> Chunk:
    rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(first,)))
    starts = np.tile(start, (last - first, 1))
    return Chunk(first, vary(rng, first, last), starts, np.zeros(last - first, np.int64))


def refit(
    result: Result,
    count: int,
    vary: Callable[[np.random.Generator, int, int], Batches],
    rng: np.random.Generator,
    errors: bool,
    tolerance: float | None,
) -> Fits:
    workings = result.workings
    workings.require_unchanged()
    cost, entropy = workings.cost, int(rng.integers(2**63))
    options: dict[str, Any] = {"engine": "python"} if cost.forced_cause else {}
    if tolerance and cost.evaluator.cause is None and not hasattr(cost.objective, "optimizer"):
        options["optimizer"] = {"name": "auto", "tolerance": tolerance}
    if workings.ledger.constraint:  # only the optimizer knows the constraints
        options["optimizer"] = workings.options["optimizer"]
    job = Job(
        cost.objective,
        workings.parameters,
        cost.priors,
        options,
        entropy,
        is_refit=True,
        needs_errors=errors,
    )
    load = functools.partial(_varied, vary, entropy, result.x)
    outcome, is_compiled = solve_all(job, count, load, result.workers)
    return Fits(job, outcome, (count,), None, is_compiled)
