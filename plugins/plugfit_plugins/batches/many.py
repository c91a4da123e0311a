"""One model fitted to every row of an array."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.cost import FitSpec, engine_named
from plugfit.inputs import (
    ModelCapabilities,
    Options,
    Seed,
    check_seed,
    check_workers,
    columns_of,
    data_of,
    objective_for,
    offers,
    rebuilt,
)
from plugfit.kernels import Ints
from plugfit.verdict import BAD_DATA, CONSTANT, FAILED

from ..inputs.dimensions import dims_of
from ..inputs.parameter_units import with_plain_parameters
from .answers import as_fits
from .arrays import BatchArrays
from .chunks import solve_all
from .cubes import by_dimension
from .job import Job, solve_one
from .refitter import BatchRefitter
from .starts import Starts

_TEMPLATE_TRIES = 20  # rows: if so many are refused, the fault is hardly in single rows
_FARTHEST = 10  # spans of x between the fits that can still share one origin


def fit_many(
    model: Any,
    objective: Any,
    x: Any,
    ys: Any,
    columns: Mapping[str, Any],
    common: Mapping[str, Any],
    omit: bool,
    options: Options,
) -> pf.Fits:
    """For `plugfit.fit_many`. `columns` may differ between the fits, and `common` may not."""
    workers, seed = options.pop("workers", None), options.pop("seed", None)
    check_workers(workers)
    check_seed(seed)
    x = columns_of(x)
    if dims_of(ys):
        x, ys, columns, options = by_dimension(x, ys, columns, options)
    arrays = BatchArrays(x, ys, columns, common, omit)
    options = with_plain_parameters(options, [arrays.units])
    with np.errstate(all="ignore"):
        template, refusal = _template(objective, model, arrays)
        arrays.are_counts = offers(template).measure == "counts"
        starts = Starts(arrays, rebuilt(template, data_of(template)), options)
    _check_origin(model, arrays)
    engine = engine_named(options.get("engine", "auto"))
    spec = FitSpec(starts.objective, starts.parameters, starts.priors, engine, omits=arrays.omits)
    job = Job(spec, options, _entropy(seed))
    answers, engine_used = solve_all(job, arrays.count, starts.load, workers)
    _explain_if_all_failed(answers.doubts, refusal, job, starts)
    refitter = BatchRefitter(job, starts.load)
    return as_fits(job, answers, arrays.shape, engine_used, starts.fixed, refitter)


def _entropy(seed: Seed) -> int:
    """One number, from which each fit gets a seed of its own."""
    if isinstance(seed, int | np.integer):
        return int(seed)
    return int(np.random.default_rng(seed).integers(2**63))


def _explain_if_all_failed(
    doubts: Ints, refusal: pf.InputError | None, job: Job, starts: Starts
) -> None:
    """Raise the error that one fit alone would. With no good fit, flags would only hide it."""
    if refusal and np.all(doubts) and not np.all(doubts & (BAD_DATA | CONSTANT)):
        raise refusal
    if np.any(doubts & FAILED) and np.all(doubts & (FAILED | BAD_DATA | CONSTANT)):
        first = int(np.flatnonzero(doubts & FAILED)[0])
        with np.errstate(all="ignore"):  # the fault is the model's or the start's, so show it
            solve_one(job, starts.load(first, first + 1), 0)


def _check_origin(model: Any, arrays: BatchArrays) -> None:
    """A built-in model takes its origin from the first fit, so the others must lie near that."""
    x = arrays.columns.get("x")
    if "y" in arrays.columns and isinstance(x, np.ndarray):
        if names := ModelCapabilities(pf.as_model(model)).measured_at_origin:
            lows, highs = (f.reduce(x, axis=-1).astype(float) for f in (np.fmin, np.fmax))
            if np.nanmax(lows) - np.nanmin(lows) > _FARTHEST * np.nanmedian(highs - lows):
                raise pf.InputError(
                    f"The fits lie far apart in x, so no one origin suits {pf.listed(names)}. "
                    "Subtract each fit's own start, as in x - x[..., :1], or state the origin."
                )


def _template(
    spec: Any, model: Any, arrays: BatchArrays
) -> tuple[pf.Objective, pf.InputError | None]:
    """The objective for the first sound row. If there is none, also why the first was refused."""
    refusals = []
    for index in range(min(arrays.count, _TEMPLATE_TRIES)):
        try:
            return objective_for(spec, model, arrays.data(index)), None
        except pf.InputError as error:
            refusals.append(error)
    return objective_for(spec, model, arrays.data(0, neutral=True)), refusals[0]
