"""A global fit as an ordinary joint one, with a data set for each row and arrays as parameters."""

import functools
import math
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import Cost, FitSpec
from plugfit.fitting import solve, solve_single
from plugfit.inputs import (
    Expression,
    Joint,
    Member,
    Parameters,
)
from plugfit.kernels import Floats, Ints
from plugfit.optimizing import RunState
from plugfit.results import Solution

from ...constraints.reducing import for_each
from ...priors.by_row import priors_of_all_rows
from ...starts.opening import opened
from ...uncertainty.pooling import each_prior
from ..runaway import without_runaway
from .ending import Ending
from .rows import Matrix

MOST_PARAMETERS = 4000  # the verdict on so many takes a gigabyte


@attrs.frozen
class _TieOfRows:
    """A tie that holds in each row, as that of a whole array."""

    by_row: Mapping[str, Expression]  # by the name of the row's element, such as "a[3]"
    shape: tuple[int, ...]
    sets: Ints

    def __call__(self, values: pf.Values) -> Any:
        found = [tie.function(values) for tie in self.by_row.values()]
        whole = [found[0] * math.nan] * math.prod(self.shape)
        for row, value in zip(self.sets.tolist(), found, strict=True):
            whole[row] = value
        return np.reshape(np.stack(whole), self.shape + np.shape(found[0]))


class _ParametersOfRows(Parameters):
    """A row takes its own element of a tied array, and so does not depend on the other rows."""

    @cached_property
    def _with_row_ties(self) -> Parameters:
        ties = dict(self.tied)
        for tie in self.tied.values():
            ties |= tie.function.by_row if isinstance(tie.function, _TieOfRows) else {}
        return Parameters({**dict.fromkeys(ties, ()), **self.shapes}, self.free, self.fixed, ties)

    def restricted(self, wanted: Collection[str]) -> tuple[Parameters, Ints]:
        return self._with_row_ties.restricted(wanted)


def _members(matrix: Matrix) -> list[Member]:
    return [
        Member(
            matrix.label(row),
            matrix.objective_of(row),
            {name: matrix.name_in(row, name) for name in matrix.parameters.shapes},
        )
        for row in matrix.sets.tolist()
    ]


def _parameters(matrix: Matrix, members: list[Member], points: Floats) -> Parameters:
    """Every row's, starting at these points. A row that is left out has NaN for its own."""
    row, rows = matrix.parameters, range(len(matrix.indices))
    shapes = {n: matrix.shape * matrix.is_own(n) + shape for n, shape in row.shapes.items()}
    starts = matrix.in_order(points).tolist()
    ends = (matrix.in_order(np.tile(side, (len(points), 1))).tolist() for side in row.limits)
    free = dict(zip(matrix.free_names, zip(starts, *ends, strict=True), strict=True))
    fixed: dict[str, float] = {}
    for element in (*row.free, *row.fixed):
        values = np.broadcast_to(
            matrix.chunk.fixed.get(element, row.fixed.get(element, 0)), len(rows)
        )
        values = np.where(matrix.is_own(element) & (matrix.chunk.doubts != 0), math.nan, values)
        fixed |= {matrix.name_in(place, element): values[place] for place in rows}
    tied = dict(row.tied)
    for name in filter(matrix.is_own, row.tied):
        of_rows = {names[name]: row.tied[name].renamed(names) for _, _, names in members}
        tied[name] = row.tied[name]._replace(
            function=_TieOfRows(of_rows, matrix.shape, matrix.sets)
        )
    fixed = {name: value for name, value in fixed.items() if name not in free}
    renamings = [functools.partial(matrix.name_in, place) for place in matrix.sets.tolist()]
    found = _ParametersOfRows(shapes, free, fixed, tied, row.unstarted)
    found.constraints = matrix.constraints and for_each(matrix.constraints, found, renamings)
    return found


def _spec(matrix: Matrix, points: Floats) -> FitSpec:
    if (count := len(matrix.free_names)) > MOST_PARAMETERS:
        raise pf.InputError(
            f"This needs a matrix over all {count:,} parameters, and the limit for that is "
            f"{MOST_PARAMETERS:,}. Use fewer rows. The manual's page on global analysis says what "
            "works at any size."
        )
    members, engine = _members(matrix), matrix.job.spec.engine
    parameters = _parameters(matrix, members, points)
    priors: Any = priors_of_all_rows(matrix)  # some keys may be tuples of names
    return FitSpec(Joint(members), parameters, priors, engine)


def _solved(matrix: Matrix, spec: FitSpec, scatter: str | None) -> pf.Result:
    assert isinstance(spec.objective, Joint)
    spec = spec._replace(objective=Joint(spec.objective.members, scatter))
    return pf.Result(solve_single(opened(spec, matrix.options), matrix.options))


def dense_solution(matrix: Matrix) -> Solution:
    """The whole fit, from the rows' starts."""
    spec = _spec(matrix, matrix.chunk.starts[matrix.sets])
    return without_runaway(functools.partial(_solved, matrix, spec), matrix.options).solution


@np.errstate(all="ignore")
def as_dense(ending: Ending) -> Solution:
    """A fit by elimination, judged once more where it ended."""
    matrix, rows, solution, points, priors = ending
    spec = _spec(matrix, points)
    assert isinstance(spec.objective, Joint)
    members, by_label = spec.objective.members, {}
    if priors and np.any(priors.dof):
        by_label = dict(zip((member.label for member in members), each_prior(priors), strict=True))
    scatter = "pooled" if rows.scaled and not priors else matrix.options.get("scatter")
    cost = Cost(spec._replace(objective=Joint(members, scatter, by_label)))
    run = RunState.of(spec.parameters, matrix.options)
    run.ran, run.spent, run.notes = solution.run.ran, solution.run.spent, solution.run.notes
    found = solve(cost, run, lambda problem: problem.starts, checks_engine=False)
    assert found is not None
    return found
