"""Fit a batch again, for one fit's full result or for a derived quantity."""

import math
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.cost import AUTOMATIC
from plugfit.inputs import Parameters, members_of, offers
from plugfit.kernels import Floats
from plugfit.protocols import Bools
from plugfit.results import (
    Covariance,
    Propagated,
    Propagator,
    Quantity,
    expression_of,
    offered_by_models,
)
from plugfit.verdict import BAD_DATA, CONSTANT, DOUBTS, FAILED

from .answers import BatchAnswers, by_name
from .chunks import solve_parts
from .job import BatchPart, Chunk, Job, solve_one

_CHANGED = "These fits' data or model have changed since they were made. Fit again."
_SAME, _ROUNDING = 0.5, 1e-7  # of an error, and of a value: two routes to one answer agree so far
_DERIVED = "the derived quantity"  # no parameter can have this name


class BatchRefitter(NamedTuple):
    """The `Refitter` of `fit_many`.

    `alone` gives one fit by its place, where the `parts` hold its data in another form than the
    user gave them. It raises InputError for data that cannot be fitted.
    """

    parts: Sequence[BatchPart]
    alone: Callable[[int], BatchPart] | None = None

    def result(self, fits: pf.Fits, index: tuple[int, ...]) -> pf.Result:
        """One fit in full, made again from its data."""
        place = int(np.ravel_multi_index(index, fits.shape)) if index else 0
        with np.errstate(all="ignore"):
            try:
                part, row = (self.alone(place), 0) if self.alone else (self.parts[0], place)
            except pf.InputError as error:
                return _unfitted(self.parts[0].job.spec.parameters, str(error))
            result = _refitted(part, row)
            if _has_moved(fits, result.x, index):  # perhaps only to a minimum of equal cost
                result = _refitted(_from_answers(part, fits), row)
        if _has_moved(fits, result.x, index):
            raise pf.InputError(_CHANGED)
        return result

    def derive(self, fits: pf.Fits, function: Any) -> Propagated:
        """A function of the parameters in every fit, made again with that as one more tie."""
        own = self.parts[0].job.spec.parameters
        tie = expression_of(function, *self._typical_and_offered())
        shapes, tied = {**own.shapes, _DERIVED: ()}, {**own.tied, _DERIVED: tie}
        wider = Parameters(shapes, own.free, own.fixed, tied, own.unstarted, None, own.constraints)
        job, answers = self._again(fits, wider)
        tables = answers.x, answers.errors, answers.interval_dofs
        return Propagated(*(by_name(job, table, fits.shape, False)[_DERIVED] for table in tables))

    def derived_names(self) -> tuple[str, ...]:
        """The quantities that the model offers."""
        typical, offered = self._typical_and_offered()
        return tuple(name for name in offered if name not in typical)

    def interval_dofs(self, fits: pf.Fits) -> dict[str, Any]:
        """Those of plain least squares are known. For anything else, the fits are made again."""
        job = self.parts[0].job
        are_unknown = {offers(part.job.spec.objective).unknown_scatter for part in self.parts}
        if len(are_unknown) == 1 and all(_is_least_squares(part.job) for part in self.parts):
            dofs = fits.dof if are_unknown.pop() else np.float64(np.inf)
            return {
                name: np.broadcast_to(np.transpose(dofs), np.shape(own)[::-1]).T
                for name, own in fits.values.items()
            }
        job, answers = self._again(fits, job.spec.parameters)
        found = by_name(job, answers.interval_dofs, fits.shape, False)
        return {name: np.where(own == 0, np.inf, own) for name, own in found.items()}  # if fixed

    def _typical_and_offered(self) -> tuple[pf.Values, dict[str, Quantity]]:
        spec = self.parts[0].job.spec
        with np.errstate(all="ignore"):
            typical = spec.parameters.values(spec.parameters.start)
        return typical, offered_by_models(members_of(spec.objective), typical)

    def _again(self, fits: pf.Fits, parameters: Parameters) -> tuple[Job, BatchAnswers]:
        """Every fit from its answer, with the degrees of freedom of its intervals."""
        parts = []
        for part in self.parts:
            spec = part.job.spec._replace(parameters=parameters)
            job = part.job._replace(spec=spec, needs_dofs=True)
            parts.append(_from_answers(part._replace(job=job), fits))
        answers, _ = solve_parts(parts, fits.ok.size, None)
        if _has_moved(fits, answers.x[:, : len(fits.names)].reshape(fits.x.shape), ...).any():
            raise pf.InputError(_CHANGED)
        return job, answers


def _is_least_squares(job: Job) -> bool:
    objective = job.spec.objective
    is_plain = not (job.spec.priors or offers(objective).has_own_statistics)
    return objective.kind == "residuals" and is_plain


def _from_answers(part: BatchPart, fits: pf.Fits) -> BatchPart:
    """The same data, with each fit starting where it ended."""
    answers = fits.x.reshape(fits.ok.size, len(fits.names))

    def moved(first: int, last: int) -> Chunk:
        chunk, own = part.load(first, last), answers[part.places[first:last]]
        return chunk._replace(starts=np.where(np.isnan(own), chunk.starts, own))

    return part._replace(load=moved)


def _refitted(part: BatchPart, row: int) -> pf.Result:
    chunk, parameters = part.load(row, row + 1), part.job.spec.parameters
    doubts = int(chunk.doubts[0])
    if doubts & BAD_DATA:
        return _unfitted(parameters, str(DOUBTS[BAD_DATA].sentence))
    if doubts & FAILED:
        return _unfitted(parameters, "The start is not finite, so no fit was made.")
    try:
        result = pf.Result(solve_one(part.job, chunk, 0))
    except pf.InputError as error:
        return _unfitted(parameters, str(error))
    if doubts & CONSTANT:
        return pf.Result(
            result.solution, ok=False, flags=(DOUBTS[CONSTANT].sentence, *result.flags)
        )
    return result


def _has_moved(fits: pf.Fits, x: Floats, index: tuple[int, ...] | EllipsisType) -> Bools:
    """Whether fits that were ok have another answer now that they have been made again."""
    allowed = _SAME * fits.x_errors[index] + _ROUNDING * np.abs(fits.x[index])
    return fits.ok[index] & ~np.all(np.abs(x - fits.x[index]) <= allowed, axis=-1)


def _unfitted(parameters: Parameters, why: str) -> pf.Result:
    """For a data set that could not be fitted: all NaN, and flagged."""
    k = len(parameters.names)
    blank = {name: np.full(shape, math.nan)[()] for name, shape in parameters.shapes.items()}
    x, unknown, dofs = np.full(k, math.nan), np.full((k, k), math.nan), np.full(k, math.inf)
    factors = Covariance(unknown[None], np.zeros((1, k, k)))
    absent = ("chi2", "dof", "p_value", "log_likelihood", "engine", "engine_cause", "points")
    return pf.Result(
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
        propagator=Propagator(parameters, x[None], factors, dofs[None], AUTOMATIC),
        cost=math.nan,
        evaluations=0,
        optimizers=(),
        notes=(),
    )
