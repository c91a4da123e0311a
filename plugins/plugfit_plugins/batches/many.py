"""One model fitted to every row of an array, or to each of a dict of data sets."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import Options, columns_of, objective_for, omits_bad_rows
from plugfit.kernels import Floats

from ..inputs.dimensions import dims_of
from ..inputs.labels import labels_of
from ..inputs.lookup import with_columns_apart
from ..inputs.parameter_units import with_plain_parameters
from ..inputs.validity import refuse_flags_as_directions
from ..objectives.unbinned.cuts import refuse_cuts_of_rows, refuse_cuts_of_sets
from ..tables.groups import are_groups, checked_groups
from .answers import as_fits
from .arrays import BatchArrays
from .chunks import solve_all
from .cubes import by_dimension, with_coordinates
from .groups import fit_groups
from .job import BatchPart, Job
from .refitter import BatchRefitter
from .setup import Run, check_origin, explain_if_all_failed, first_accepted, started
from .starts import Starts


def fit_many(
    model: Any,
    objective: Any,
    x: Any,
    ys: Any,
    columns: Mapping[str, Any],
    common: Mapping[str, Any],
    nan_policy: str,
    options: Options,
) -> pf.Fits:
    """For `plugfit.fit_many`. `columns` may differ between the fits, and `common` may not."""
    if are_groups(x, ys):
        datasets = checked_groups(x, {"ys": ys, **columns, **common}, nan_policy)
        if next(iter(datasets.values())).y is None:
            refuse_cuts_of_sets(datasets.values())
        return fit_groups(model, objective, datasets, Run.of(options))
    batch = batch_of(model, objective, x, ys, columns, common, omits_bad_rows(nan_policy), options)
    job, starts, arrays = batch.job, batch.starts, batch.arrays
    answers, engine = solve_all(job, arrays.count, starts.load, batch.workers)
    parts = [BatchPart(job, starts.load, np.arange(arrays.count))]
    explain_if_all_failed(answers.doubts, batch.refusal, parts)
    fits = as_fits(job, answers, arrays.shape, engine, starts.fixed, BatchRefitter(parts))
    return fits if batch.cube is None else with_coordinates(fits, batch.cube)


class ArrayBatch(NamedTuple):
    """The rows of an array, checked and ready to be fitted."""

    arrays: BatchArrays
    job: Job
    starts: Starts
    workers: int | None
    refusal: pf.InputError | None  # the objective's, if it took none of the first rows
    cube: Any  # ys with the dimensions of x last, if it came from xarray


def batch_of(
    model: Any,
    objective: Any,
    x: Any,
    ys: Any,
    columns: Mapping[str, Any],
    common: Mapping[str, Any],
    omit: bool,
    options: Options,
) -> ArrayBatch:
    """From the arguments of `fit_many`."""
    x, cube, columns = columns_of(x), None, with_columns_apart(columns)
    refuse_flags_as_directions(columns.get("censored"))
    labels = labels_of(x, ys, {})
    if dims_of(ys):
        x, cube, columns, options = by_dimension(x, ys, columns, options)
    arrays = BatchArrays(x, ys if cube is None else cube, columns, common, omit)
    arrays.labels = labels
    run = Run.of(with_plain_parameters(options, [arrays.units]))
    with np.errstate(all="ignore"):
        template, refusal = _template(objective, model, arrays)
        if arrays.omits and "y" not in arrays.columns and common["support"] is not None:
            refuse_cuts_of_rows(arrays.x, arrays.masks, arrays.data(0, neutral=True))
        job, starts = started(template, arrays, run)
    check_origin(model, lambda: _extents(arrays))
    return ArrayBatch(arrays, job, starts, run.workers, refusal, cube)


def _extents(arrays: BatchArrays) -> tuple[Floats, Floats]:
    """Each fit's lowest and highest x, if the fits have an x of their own."""
    x = arrays.columns.get("x")
    if "y" not in arrays.columns or not isinstance(x, np.ndarray):
        return np.zeros(0), np.zeros(0)
    lows, highs = (f.reduce(x, axis=-1).astype(float).ravel() for f in (np.fmin, np.fmax))
    return lows, highs


def _template(
    spec: Any, model: Any, arrays: BatchArrays
) -> tuple[pf.Objective, pf.InputError | None]:
    """The objective for the first sound row. If there is none, also why the first was refused."""

    def build(index: int) -> pf.Objective:
        return objective_for(spec, model, arrays.data(index))

    try:
        return first_accepted(build, range(arrays.count))[1], None
    except pf.InputError as refusal:
        return objective_for(spec, model, arrays.data(0, neutral=True)), refusal
