"""One model fitted to every row of an array."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from plugfit import Fits, InputError, as_model, listed
from plugfit.cost import FitSpec, engine_named
from plugfit.inputs import (
    ModelCapabilities,
    Options,
    check_seed,
    check_workers,
    columns_of,
    data_of,
    objective_for,
    offers,
    read_capabilities,
    rebuilt,
)
from plugfit.verdict import BAD_DATA, CONSTANT, FAILED

from ..inputs.dimensions import dims_of
from ..inputs.units import with_plain_parameters
from .chunks import solve_all
from .cubes import by_dimension
from .job import Job, solve_one
from .outcome import as_fits
from .refitter import BatchRefitter
from .rows import Rows
from .starts import Starts

_TEMPLATE_TRIES = 20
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
) -> Fits:
    """For `plugfit.fit_many`. `columns` may differ between the fits, and `common` may not."""
    workers, seed = options.pop("workers", None), options.pop("seed", None)
    check_workers(workers)
    check_seed(seed)
    x = columns_of(x)
    if dims_of(ys):
        x, ys, columns, options = by_dimension(x, ys, columns, options)
    rows = Rows(x, ys, columns, common["ranges"], omit)
    options = with_plain_parameters(options, [rows.units])
    with np.errstate(all="ignore"):
        template, refusal = _template(objective, model, rows, common)
        rows.are_counts = offers(template).measure == "counts"
        starts = Starts(rows, rebuilt(template, data_of(template)), options)
    _check_origin(model, rows)
    is_number = isinstance(seed, int | np.integer)
    entropy: Any = seed if is_number else np.random.default_rng(seed).integers(2**63)
    engine = engine_named(options.get("engine", "auto"))
    spec = FitSpec(starts.objective, starts.parameters, starts.priors, engine, omits=rows.omits)
    job = Job(spec, options, int(entropy))
    outcome, engine_used = solve_all(job, rows.count, starts.load, workers)
    doubts = outcome.doubts
    if refusal and np.all(doubts) and not np.all(doubts & (BAD_DATA | CONSTANT)):
        raise refusal
    if np.any(doubts & FAILED) and np.all(doubts & (FAILED | BAD_DATA | CONSTANT)):
        first = int(np.flatnonzero(doubts & FAILED)[0])
        with np.errstate(all="ignore"):  # the fault is the model's or the start's, so show it
            solve_one(job, starts.load(first, first + 1), 0)
    refitter = BatchRefitter(job, starts.load)
    return as_fits(job, outcome, rows.shape, engine_used, starts.fixed, refitter)


def _check_origin(model: Any, rows: Rows) -> None:
    """A built-in model takes its origin from the first fit, so the others must lie near that."""
    x = rows.columns.get("x")
    if "y" in rows.columns and isinstance(x, np.ndarray):
        if names := read_capabilities(as_model(model), ModelCapabilities).measured_at_origin:
            lows, highs = (f.reduce(x, axis=-1).astype(float) for f in (np.fmin, np.fmax))
            if np.nanmax(lows) - np.nanmin(lows) > _FARTHEST * np.nanmedian(highs - lows):
                raise InputError(
                    f"The fits lie far apart in x, so no one origin suits {listed(names)}. "
                    "Subtract each fit's own start, as in x - x[..., :1], or state the origin."
                )


def _template(
    spec: Any, model: Any, rows: Rows, others: Mapping[str, Any]
) -> tuple[Any, InputError | None]:
    """The objective for the first sound row. If there is none, also why the first was refused."""
    refusals = []
    for index in range(min(rows.count, _TEMPLATE_TRIES)):
        try:
            return objective_for(spec, model, rows.data(index, others)), None
        except InputError as error:
            refusals.append(error)
    return objective_for(spec, model, rows.data(0, others, neutral=True)), refusals[0]
