"""The result of a fit by elimination. What needs all its parameters together is made on demand."""

import copy
import math
from functools import cached_property
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.cost import batch_agrees
from plugfit.inputs import frozen
from plugfit.kernels import Floats
from plugfit.results import CHANGED, Solution

from ...likelihood.scatters import scatters_in_effect
from ...report.notes import CORRELATED_RESIDUALS, SHARED_SCATTER, notes_on
from ...uncertainty.pooling import ENOUGH
from .dense import as_dense
from .ending import Ending
from .result import MatrixResult, row_propagator
from .verdict import Judgement


class EliminatedResult(MatrixResult):
    """Its `solution` is that of the ordinary joint fit, which is set up when it is first needed."""

    _ending: Ending
    _judgement: Judgement

    def __init__(self, ending: Ending, judgement: Judgement) -> None:
        matrix, rows, solution, points, _ = ending
        run, count = solution.run, int(judgement.counts.sum())
        labels = map(matrix.label, matrix.sets.tolist())
        super().__init__(
            None,
            _ending=ending,
            _judgement=judgement,
            matrix=matrix,
            by_row=row_propagator(
                matrix, points, judgement.errors.covariance, judgement.errors.dofs
            ),
            ok=not (judgement.doubts or judgement.flags or run.stopped or run.flags),
            converged=judgement.converged,
            evaluations=run.spent,
            x=frozen(matrix.in_order(points)),
            interval_dofs=frozen(matrix.in_order(judgement.errors.dofs)),
            names=matrix.free_names,
            details=dict(run.details),
            points=count,
            dof=count - judgement.errors.rank,
            chi2=float(judgement.costs.sum()),
            chi2_by_dataset=dict(zip(labels, judgement.costs.tolist(), strict=True)),
            p_value=judgement.p_value,
            scatter_is_estimated=rows.scaled,
            engine=rows.engine.name,
            engine_cause=None,
            optimizers=tuple(map(pf.optimizers.label, run.ran.values())),
            workers=matrix.options.get("workers"),
        )

    @cached_property
    def solution(self) -> Solution:
        """That of the ordinary joint fit, at this answer."""
        self._require_unchanged()
        return as_dense(self._ending)

    @property
    def has_solution(self) -> bool:
        """Always."""
        return True

    def _require_unchanged(self) -> None:
        with np.errstate(all="ignore"):
            if not batch_agrees(self._ending.rows, self._ending.points, self.matrix.sets):
                raise pf.InputError(CHANGED)

    def _objective_of(self, place: int) -> Any:
        return self.matrix.objective_of(self.matrix.sets[place])

    @cached_property
    def _variances(self) -> tuple[Floats, Floats]:
        """Each row's as the cost weighs it, and the points that it counts for there."""
        costs, counts, priors = self._judgement.costs, self._judgement.counts, self._ending.priors
        if priors:
            return (costs + priors.squares) / (counts + priors.dof) + 1e-300, counts + priors.dof
        return np.full(len(costs), costs.sum() / counts.sum() + 1e-300), counts

    @cached_property
    def cost(self) -> float:
        """χ²; or with unknown scatters, n·ln of each variance as in any joint fit."""
        variances, counts = self._variances
        return float(
            counts @ np.log(variances) if self.scatter_is_estimated else self._judgement.costs.sum()
        )

    @cached_property
    def log_likelihood(self) -> float:
        """The full ln L, with its constants."""
        costs, counts, (variances, _) = (
            self._judgement.costs,
            self._judgement.counts,
            self._variances,
        )
        total = costs.sum()
        if self.scatter_is_estimated:
            total = np.sum(costs / variances + counts * np.log(2 * math.pi * variances))
        if normalization := self._ending.rows.parts[0].can.normalization:
            of_rows = self._for_rows(
                lambda i: normalization(self._objective_of(i), self._values_of(i))
            )
            total += np.nansum(of_rows)
        return float(-total / 2)

    @cached_property
    def fitted_parameters(self) -> int:
        """What AIC and BIC count: the free parameters, and each estimated scatter."""
        if priors := self._ending.priors:
            return len(self.names) + scatters_in_effect(self._judgement.counts, priors.dof)
        return len(self.names) + self.scatter_is_estimated

    @cached_property
    def flags(self) -> tuple[str, ...]:
        """Those about the whole fit and its shared parameters, and then those about rows."""
        solution, verdicts = self._ending.solution, self._ending.solution.verdicts
        own = pf.Verdicts(verdicts.points)
        own.table[:], own.doubts[:] = verdicts.table, self._judgement.doubts
        own.marks = self._judgement.marks[:1, self.matrix.own_count :]
        of_whole = solution._replace(verdicts=own).flags(pf.tools["report.goodness"](self))
        return (*of_whole, *self._judgement.flags)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What the report says beside the flags."""
        matrix, rows, solution, _, priors = self._ending
        found = [CORRELATED_RESIDUALS] if self.ok and self._judgement.is_patterned else []
        found += [SHARED_SCATTER] if priors and np.any(priors.dof) else []
        omitted = len(matrix.sets) * rows.count - self.points
        omitted //= 2 if np.iscomplexobj(rows.parts[0].objective.data.y) else 1
        return notes_on(
            self, rows, matrix.options, omitted, [*found, *solution.run.notes, *matrix.notes]
        )

    def profile(self, name: str | None = None, level: float = pf.ONE_SIGMA) -> Any:
        """A shared parameter's is quick, where the reduced fit has the same likelihood."""
        _, rows, solution, _, priors = self._ending
        has_weights = priors and self._judgement.counts.min() < ENOUGH
        if name not in solution.cost.parameters.names or has_weights or rows.parts[0].can.measure:
            return super().profile(name, level)
        self._require_unchanged()
        # The reduced fit takes the rows' weights as known, and their own values as exact.
        widening = (self.errors[name] / pf.Result(solution).errors[name]) ** 2
        if faint := self._judgement.errors.faint:
            widening /= faint.in_curvature[0, self.by_row.parameters.place(name)]
        verdicts = copy.deepcopy(solution.verdicts)
        verdicts.units[:] *= widening if 0 < widening < math.inf else 1.0
        return pf.Result(solution._replace(verdicts=verdicts)).profile(name, level)
