"""Fit a batch again, for one fit's full result or for a derived quantity."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from plugfit import Fits, InputError, Result
from plugfit.cost import AUTOMATIC
from plugfit.inputs import Parameters, members_of
from plugfit.kernels import Floats
from plugfit.results import (
    Covariance,
    FittedParameters,
    Propagated,
    expression_of,
    offered_by_models,
)
from plugfit.verdict import BAD_DATA, CONSTANT, DOUBTS, FAILED

from .chunks import solve_all
from .job import Chunk, Job, solve_one
from .outcome import by_name

_CHANGED = "These fits' data or model have changed since they were made. Fit again."
_SAME, _ROUNDING = 0.5, 1e-7  # of an error, and of a value: two routes to one answer agree so far
_DERIVED = "the derived quantity"  # no parameter can have this name

Loader = Callable[[int, int], Chunk]  # gives the data sets from the first to before the last


class BatchRefitter(NamedTuple):
    """The `Refitter` of `fit_many`."""

    job: Job
    load: Loader

    def result(self, fits: Fits, index: tuple[int, ...]) -> Result:
        row = int(np.ravel_multi_index(index, fits.shape)) if index else 0
        with np.errstate(all="ignore"):
            result = self._refitted(self.load, row)
            if _has_moved(fits, result.x, index):  # perhaps only to a minimum of equal cost
                result = self._refitted(self._from_answers(fits), row)
        if _has_moved(fits, result.x, index):
            raise InputError(_CHANGED)
        return result

    def derive(self, fits: Fits, function: Any) -> Propagated:
        spec, own = self.job.spec, self.job.spec.parameters
        with np.errstate(all="ignore"):
            typical = own.values(own.start)
        tie = expression_of(
            function, typical, offered_by_models(members_of(spec.objective), typical)
        )
        shapes, tied = {**own.shapes, _DERIVED: ()}, {**own.tied, _DERIVED: tie}
        wider = Parameters(shapes, own.free, own.fixed, tied, own.unstarted)
        job = self.job._replace(spec=spec._replace(parameters=wider), needs_dofs=True)
        outcome, _ = solve_all(job, fits.ok.size, self._from_answers(fits), None)
        if _has_moved(fits, outcome.x[:, : len(own.names)].reshape(fits.x.shape), ...).any():
            raise InputError(_CHANGED)
        tables = outcome.x, outcome.errors, outcome.interval_dofs
        return Propagated(*(by_name(job, table, fits.shape, False)[_DERIVED] for table in tables))

    def _from_answers(self, fits: Fits) -> Loader:
        """The same data, with each fit starting where it ended."""
        answers = fits.x.reshape(fits.ok.size, len(fits.names))

        def moved(first: int, last: int) -> Chunk:
            chunk, own = self.load(first, last), answers[first:last]
            return chunk._replace(starts=np.where(np.isnan(own), chunk.starts, own))

        return moved

    def _refitted(self, load: Loader, row: int) -> Result:
        chunk, parameters = load(row, row + 1), self.job.spec.parameters
        doubts = int(chunk.doubts[0])
        if doubts & BAD_DATA:
            return _unfitted(parameters, str(DOUBTS[BAD_DATA].sentence))
        if doubts & FAILED:
            return _unfitted(parameters, "The start is not finite, so no fit was made.")
        try:
            result = Result(solve_one(self.job, chunk, 0))
        except InputError as error:
            return _unfitted(parameters, str(error))
        if doubts & CONSTANT:
            return Result(
                result.solution, ok=False, flags=(DOUBTS[CONSTANT].sentence, *result.flags)
            )
        return result


def _has_moved(fits: Fits, x: Floats, index: Any) -> Any:
    """Whether fits that were ok have another answer now that they have been made again."""
    allowed = _SAME * fits.x_errors[index] + _ROUNDING * np.abs(fits.x[index])
    return fits.ok[index] & ~np.all(np.abs(x - fits.x[index]) <= allowed, axis=-1)


def _unfitted(parameters: Parameters, why: str) -> Result:
    """For a data set that could not be fitted: all NaN, and flagged."""
    k = len(parameters.names)
    blank = {name: np.full(shape, math.nan)[()] for name, shape in parameters.shapes.items()}
    x, unknown, dofs = np.full(k, math.nan), np.full((k, k), math.nan), np.full(k, math.inf)
    factors = Covariance(unknown[None], np.zeros((1, k, k)))
    absent = ("chi2", "dof", "p_value", "log_likelihood", "engine", "engine_cause", "points")
    return Result(
        None,
        **dict.fromkeys((*absent, "fitted_parameters", "scatter_is_estimated")),
        **{name: {} for name in ("roles", "derived", "details", "chi2_by_dataset")},
        ok=False,
        converged=False,
        flags=(why,),
        names=parameters.names,
        values=blank,
        errors=blank,
        x=x,
        covariance=unknown,
        interval_dofs=dofs,
        fitted=FittedParameters(parameters, x[None], factors, dofs[None], AUTOMATIC),
        cost=math.nan,
        evaluations=0,
        optimizers=(),
        notes=(),
    )
