"""Refits of varied data, for the resamplers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from plugfit import Fits, Result
from plugfit.cost import Batch
from plugfit.inputs import Options, offers

from .chunks import solve_all
from .job import Chunk, Job
from .outcome import as_fits


def _varied(vary: Any, entropy: int, start: Any, first: int, last: int) -> Chunk:
    rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(first,)))
    starts = np.tile(start, (last - first, 1))
    return Chunk(first, vary(rng, first, last), starts, np.zeros(last - first, np.int64))


def refit(
    result: Result,
    count: int,
    vary: Callable[[np.random.Generator, int, int], Sequence[Batch]],
    rng: np.random.Generator,
    errors: bool,
    tolerance: float | None,
) -> Fits:
    """For `Result.refit`."""
    solution, entropy = result.solution, int(rng.integers(2**63))
    solution.require_unchanged()
    options: Options = {}
    if tolerance and solution.cost.evaluator.compiled and not offers(result.objective).optimizer:
        options["optimizer"] = {"name": "auto", "tolerance": tolerance}
    if solution.run.constraint:  # only the optimizer knows the constraints
        options["optimizer"] = solution.run.options["optimizer"]
    job = Job(
        solution.spec._replace(batches=(), needs_errors=errors), options, entropy, is_refit=True
    )
    load = functools.partial(_varied, vary, entropy, result.x)
    outcome, engine = solve_all(job, count, load, result.workers)
    return as_fits(job, outcome, (count,), engine)
