"""Refits of varied data, for the resamplers."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

import plugfit as pf
from plugfit.cost import Batch
from plugfit.inputs import Options, offers
from plugfit.kernels import Floats

from .answers import as_fits
from .chunks import solve_all
from .job import Chunk, Job

Vary = Callable[[np.random.Generator, int, int], Sequence[Batch]]  # see `Result.refit`


def _varied(vary: Vary, entropy: int, start: Floats, first: int, last: int) -> Chunk:
    rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(first,)))
    starts = np.tile(start, (last - first, 1))
    return Chunk(first, vary(rng, first, last), starts, np.zeros(last - first, np.int64))


def refit(
    result: pf.Result,
    count: int,
    vary: Vary,
    rng: np.random.Generator,
    errors: bool,
    tolerance: float | None,
) -> pf.Fits:
    """For `Result.refit`."""
    solution, entropy = result.solution, int(rng.integers(2**63))
    solution.require_unchanged()
    options: Options = {}
    if tolerance and solution.cost.evaluator.compiled and not offers(result.objective).optimizer:
        options["optimizer"] = {"name": "auto", "tolerance": tolerance}
    if solution.run.constraint:  # only the optimizer knows the constraints
        options["optimizer"] = solution.run.options["optimizer"]
    spec = solution.spec._replace(batches=(), needs_errors=errors)
    job = Job(spec, options, entropy, is_refit=True)
    load = functools.partial(_varied, vary, entropy, result.x)
    answers, engine = solve_all(job, count, load, result.workers)
    return as_fits(job, answers, (count,), engine)
