"""One model fitted to every row of an array."""

import warnings
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from ..arrays import columns_of
from ..curvature import BAD_DATA, CONSTANT, FAILED
from ..data import omits_bad_rows
from ..dimensions import dims_of
from ..errors import FitWarning, InputError, listed
from ..model import as_model
from ..objective import rebuilt
from ..options import Options, check_seed, check_workers, objective_for
from ..units import with_plain_parameters
from .chunks import solve_all
from .cubes import by_dimension
from .fits import Fits
from .job import Job, solve_one
from .rows import Rows
from .starts import Starts

_TEMPLATE_TRIES = 20
_FARTHEST = 10  # spans of x between the fits that can still share one origin


def fit_many(
    model: Any,
    x: Any,
    ys: Any = None,
    sigma: Any = None,
    *,
    objective: Any = None,
    sigma_x: Any = None,
    rho: Any = None,
    covariance: Any = None,
    support: Any = None,
    mask: Any = None,
    ranges: Any = None,
    nan_policy: str = "raise",
    **options: Unpack[Options],
) -> Fits:
    """Fit one model to each row of `ys`, of shape (..., n). It may be a memory-mapped file.

    The arguments are those of `fit`. x, sigma, mask, and each start and fixed value are shared, or
    have the leading shape of `ys` and so differ between the fits. If x holds grids, such as an
    image's coordinates, each fit takes as many of the last axes of `ys`. An xarray cube is fitted
    along the dimensions of x. A row that cannot be fitted is flagged and stops no other; with
    nan_policy="omit" only its bad points are left out.

    `workers` is the number of threads for a compiled model (all cores by default), or of
    processes for any other (one by default; -1 for all cores).
    """
    omit = omits_bad_rows(nan_policy)
    workers, seed = options.pop("workers", None), options.pop("seed", None)
    check_workers(workers)
    check_seed(seed)
    x, columns = columns_of(x), {"sigma": sigma, "sigma_x": sigma_x, "rho": rho, "mask": mask}
    if dims_of(ys):
        x, ys, columns, options = by_dimension(x, ys, columns, options)
    rows = Rows(x, ys, columns, ranges, omit)
    options = with_plain_parameters(options, [rows.units])
    with np.errstate(all="ignore"):
        template, refusal = _template(
            objective, model, rows, {"covariance": covariance, "support": support}
        )
        rows.are_counts = getattr(template, "measure", None) == "counts"
        starts = Starts(rows, rebuilt(template, getattr(template, "data", None)), options)
    _check_origin(model, rows)
    if not isinstance(seed, int | np.integer):
        seed = np.random.default_rng(seed).integers(2**63)
    job = Job(
        starts.objective, starts.parameters, starts.priors, options, int(seed), omits=rows.omits
    )
    load = starts.load
    outcome, is_compiled = solve_all(job, rows.count, load, workers)
    if refusal and np.all(outcome.doubts) and not np.all(outcome.doubts & (BAD_DATA | CONSTANT)):
        raise refusal
    failed = outcome.doubts & FAILED
    if failed.any() and np.all(outcome.doubts & (FAILED | BAD_DATA | CONSTANT)):
        first = int(np.flatnonzero(failed)[0])
        with np.errstate(all="ignore"):
            solve_one(job, load(first, first + 1), 0)  # the fault is the model's or the start's
    fits = Fits(job, outcome, rows.shape, load, is_compiled, starts.fixed)
    if outcome.doubts.any():
        warnings.warn(fits.summary(), FitWarning, stacklevel=2)
    return fits


def _check_origin(model: Any, rows: Rows) -> None:
    """A built-in model takes its origin from the first fit, so the others must lie near that."""
    x = rows.columns.get("x")
    if "y" in rows.columns and isinstance(x, np.ndarray):
        if names := getattr(as_model(model), "measured_at_origin", ()):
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
