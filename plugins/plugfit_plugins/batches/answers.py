"""The answers of many fits: gathered from solutions, and shaped into `Fits`."""

import math
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

import plugfit as pf
from plugfit.inputs import frozen, offers
from plugfit.kernels import Bools, Floats, Ints
from plugfit.results import Propagator, Refitter, Solution
from plugfit.verdict import OTHER, TOO_NARROW

from ..intervals import log_scaled
from ..kit.provenance import provenance_of
from .job import Job

Table = TypeVar("Table", Floats, Ints)


class BatchAnswers(NamedTuple):
    """By fit. `x` and `errors` end with the elements of any tied parameters."""

    x: Floats
    errors: Floats
    costs: Floats
    dofs: Floats
    p_values: Floats
    doubts: Ints
    interval_dofs: Floats  # of Student's t, laid out as `x`; empty unless the job needs them
    in_python: Bools  # it was made on the Python engine, perhaps after a recording had proved wrong

    @classmethod
    def blank(cls, count: int, job: Job) -> "BatchAnswers":
        """For that many fits that have not been made yet."""
        width = job.width
        x, errors = (np.full((count, width), np.nan) for _ in range(2))
        costs, dofs, p_values = (np.full(count, np.nan) for _ in range(3))
        interval_dofs = np.full((count, width * job.needs_dofs), np.inf)
        doubts, in_python = np.zeros(count, np.int64), np.zeros(count, bool)
        return cls(x, errors, costs, dofs, p_values, doubts, interval_dofs, in_python)

    def record(self, rows: Ints | slice, solution: Solution, needs_dofs: bool) -> None:
        """Write a solution's fits into these rows."""
        cost, verdicts, run, _, objections = solution
        k, doubts = cost.k, verdicts.doubts | OTHER * bool(run.stopped or run.flags)
        for has_it in objections.values():
            doubts |= OTHER * (has_it & (doubts & TOO_NARROW == 0))  # which has its own title
        self.x[rows, :k] = verdicts.points
        self.costs[rows], self.doubts[rows] = verdicts.costs, doubts
        self.in_python[rows] = cost.engine.name == "python"
        if cost.spec.needs_errors:
            self.errors[rows, :k] = verdicts.errors
            totals = sum(part.can.given_totals for part in cost.parts)
            self.dofs[rows] = _points(solution) - verdicts.ranks - totals
            if verdicts.known_p_values is not None:
                self.p_values[rows] = verdicts.known_p_values
        if needs_dofs or cost.parameters.tied:
            self._record_propagated(rows, solution, needs_dofs)

    def _record_propagated(self, rows: Ints | slice, solution: Solution, needs_dofs: bool) -> None:
        cost, points = solution.cost, solution.verdicts.points
        dofs = solution.interval_dofs() if needs_dofs else np.full(points.shape, np.inf)
        if needs_dofs:
            self.interval_dofs[rows, : cost.k] = dofs
        parameters = cost.parameters.moved(points[solution.verdicts.converged.argmax()])
        propagator = Propagator(parameters, points, solution.covariance(), dofs, cost.spec.engine)
        first = cost.k
        for name in parameters.tied:
            found = propagator.propagate(operator.itemgetter(name))
            if np.iscomplexobj(found.value):
                raise pf.InputError(
                    f"In a batch, {name} must be real. Take its two parts one by one."
                )
            values, errors, own_dofs = (column.reshape(len(points), -1) for column in found)
            own = slice(first, first + values.shape[1])
            first = own.stop
            self.x[rows, own], self.errors[rows, own] = values, errors
            if needs_dofs:
                self.interval_dofs[rows, own] = own_dofs


def _points(solution: Solution) -> Floats | int:
    """How many data points each fit has."""
    cost = solution.cost
    if not cost.spec.omits:
        return cost.count
    weights = cost.spec.batches[0]["weights"]
    present = weights.reshape(len(weights), -1)
    return present.sum(axis=1)[solution.sets] * (cost.count // present.shape[1])


def by_name(job: Job, table: Floats, shape: tuple[int, ...], fixed: bool) -> dict[str, Any]:
    """Every parameter, from a table that is laid out as `BatchAnswers.x`.

    A fixed one has its value if `fixed`, and otherwise 0.
    """
    parameters, table = job.spec.parameters, _shaped(table, shape)
    found, place = parameters.columns(table, fixed), len(parameters.names)
    for name, own in job.tied_shapes.items():
        size = math.prod(own)
        found[name] = table[..., place : place + size].reshape(shape + own)
        place += size
    return {name: found[name] for name in parameters.shapes}


def _shaped(table: Table, shape: tuple[int, ...]) -> Table:
    return frozen(table.reshape(shape + table.shape[1:]))


def _is_chi2(job: Job) -> bool:
    objective = job.spec.objective
    return objective.kind == "residuals" and not (offers(objective).sandwich or job.spec.priors)


def p_values_follow_from_chi2(job: Job, answers: BatchAnswers) -> bool:
    """Then they are not among the answers, since they take as long to work out as a small fit."""
    can = offers(job.spec.objective)
    is_known = can.has_own_statistics or can.unknown_scatter or np.isfinite(answers.p_values).any()
    return _is_chi2(job) and not is_known


def as_fits(
    job: Job,
    answers: BatchAnswers,
    shape: tuple[int, ...],
    engine: str,
    fixed: Mapping[str, Floats] | None = None,
    refitter: Refitter | None = None,
) -> pf.Fits:
    """The answers as the user gets them. `fixed` has the fixed values that differ between them."""
    objective, names = job.spec.objective, job.spec.parameters.names
    cost, has_p_values = _shaped(answers.costs, shape), not p_values_follow_from_chi2(job, answers)
    varying = {name: frozen(column) for name, column in (fixed or {}).items()}
    return pf.Fits(
        shape=shape,
        names=names,
        values=by_name(job, answers.x, shape, fixed=True) | varying,
        errors=by_name(job, answers.errors, shape, fixed=False),
        x=_shaped(answers.x[:, : len(names)], shape),
        x_errors=_shaped(answers.errors[:, : len(names)], shape),
        doubts=_shaped(answers.doubts, shape),
        cost=cost,
        dof=_shaped(answers.dofs, shape),
        chi2=cost if _is_chi2(job) else None,
        known_p_values=_shaped(answers.p_values, shape) if has_p_values else None,
        engine="python" if answers.in_python.any() else engine,
        provenance=provenance_of(objective, job.options, job.entropy),
        refitter=refitter,
        log_scaled=log_scaled(objective),
    )
