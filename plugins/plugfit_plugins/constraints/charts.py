"""Coordinates in which some constraints are bounds.

In a chart each of those constraints' forms is a parameter, its *slack*, in place of one of the
user's, its pivot. A fit in a chart is an ordinary fit with bounds and ties, so every objective,
engine and check serves as it is. Its verdict is then carried back to the user's parameters.
"""

import copy
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf
from plugfit.inputs import Parameters
from plugfit.kernels import Floats
from plugfit.protocols import Bools
from plugfit.verdict import AT_BOUND, AT_LOWER, AT_UPPER, DEGENERATE, UNDETERMINED

from .eliminating import eliminated
from .forms import Form
from .isolating import Reach, solved_here
from .relations import Constraint, by_element
from .slopes import slopes

_LEAST_SLOPE = 0.3  # of that where the chart was made. A branch ends where the slope vanishes.
_CANCELLED = 1e-4  # of its terms: a change this small along a flat direction is rounding


class _Branch(NamedTuple):
    """An equation, zero = 0, that was solved on one branch, with its slope by the pivot there."""

    zero: Form
    pivot: str
    slope: float


class Chart(NamedTuple):
    """`forms` gives each pivot of the `base` parameters from the chart's own `parameters`."""

    base: Parameters
    parameters: Parameters
    forms: Mapping[str, Form]
    slacks: Mapping[str, Constraint]  # an equality needs none
    branches: Sequence[_Branch]  # with none, it holds every point

    @classmethod
    def at(
        cls, base: Parameters, constraints: Iterable[Constraint], point: Floats, widths: Floats
    ) -> "Chart":
        """Round this point. A constraint that follows from the earlier ones here is left out."""
        values, named = by_element(base, point), dict(zip(base.names, widths, strict=True))
        bounded = {name for name, (_, *ends) in base.free.items() if np.isfinite(ends).any()}
        forms, slacks, new, branches = dict[str, Form](), dict[str, Constraint](), {}, []
        for constraint in constraints:
            # The base may be a chart's own parameters, so count on from all the names in use.
            slack = f"slack {len(base.shapes) + len(slacks)}"
            low, high = constraint.low.value, constraint.high.value
            values[slack] = constraint.form.at(values)
            target = low if constraint.is_equality else Form.named(slack)
            zero = constraint.form.with_forms(forms) - target
            movable = [name for name in base.names if name not in forms]
            if (solved := solved_here(zero, movable, values, named, bounded)) is None:
                continue
            latest = {solved.pivot: solved.form}
            forms = {name: form.with_forms(latest) for name, form in forms.items()} | latest
            if solved.reach > Reach.ALL:
                branches.append(_Branch(zero, solved.pivot, slopes(zero, values)[solved.pivot]))
            if not constraint.is_equality:
                slacks[slack] = constraint
                new[slack] = (min(max(float(values[slack]), low), high), low, high)
        return cls(base, eliminated(base.moved(point), forms, new), forms, slacks, branches)

    def _with_slacks(self, points: Floats) -> dict[str, Any]:
        values = by_element(self.base, points)
        return values | {name: own.form.at(values) for name, own in self.slacks.items()}

    def coordinates(self, points: Floats) -> Floats:
        """Of points of the base, whether they are within the chart's bounds or not."""
        return _table(self._with_slacks(points), self.parameters, len(points))

    def points(self, coordinates: Floats) -> Floats:
        """The reverse."""
        values = by_element(self.parameters, coordinates)
        values |= {name: form.at(values) for name, form in self.forms.items()}
        return _table(values, self.base, len(coordinates))

    def holds(self, points: Floats) -> Bools:
        """Whether each point is on this chart's branches, and well away from where they end."""
        found = np.ones(len(points), bool)
        for zero, pivot, slope in self.branches:
            found &= slopes(zero, self._with_slacks(points))[pivot] / slope > _LEAST_SLOPE
        return found

    def _jacobians(self, coordinates: Floats) -> Floats:
        """The slopes of the base's parameters, along the last axis, by the chart's."""
        values, own = by_element(self.parameters, coordinates), self.parameters
        found = np.zeros((len(coordinates), len(own.names), len(self.base.names)))
        rows = {name: row for row, name in enumerate(own.names)}
        for j, name in enumerate(self.base.names):
            column = slopes(self.forms[name], values) if name in self.forms else {name: 1.0}
            for other in column.keys() & rows.keys():
                found[:, rows[other], j] = column[other]
        return found

    def carried_back(self, verdicts: pf.Verdicts) -> pf.Verdicts:
        """The same verdicts, in the base's parameters."""
        jacobians, k = self._jacobians(verdicts.points), len(self.base.names)
        is_used = jacobians != 0

        def padded(rows: Floats) -> Floats:
            found = np.zeros((len(rows), k, k))
            found[:, : verdicts.k] = rows @ jacobians
            return found

        back = copy.copy(verdicts)
        vars(back).update(vars(pf.Verdicts(self.points(verdicts.points))))
        back.doubts = verdicts.doubts.copy()
        for column in "costs", "distances", "ranks", "units":
            getattr(back, column)[:] = getattr(verdicts, column)
        back.roots[:] = padded(verdicts.roots)
        back.directions[:] = (verdicts.directions[:, None] @ jacobians)[:, 0]
        moves = np.where(is_used, verdicts.widths[..., None] * jacobians, 0)
        back.widths[:] = np.linalg.norm(moves, axis=1)
        if verdicts.plain_roots is not None:
            back.plain_roots = padded(verdicts.plain_roots)
        if verdicts.known_dofs is not None:
            dofs = np.where(is_used, verdicts.known_dofs[..., None], np.inf)
            back.known_dofs = dofs.min(axis=1, initial=np.inf)
        self._carry_marks(verdicts, back, jacobians)
        return back

    def _carry_marks(self, verdicts: pf.Verdicts, back: pf.Verdicts, jacobians: Floats) -> None:
        """What is undetermined and what is at a bound; and for one fit, what binds."""
        own, marks = verdicts.marks, back.marks
        is_lost = (own & UNDETERMINED) != 0
        flat = verdicts.flat * is_lost[:, None]
        flat = flat + (is_lost & ~flat.any(axis=1))[..., None] * np.eye(verdicts.k)
        changes = flat @ jacobians
        changes *= np.abs(changes) > _CANCELLED * (np.abs(flat) @ np.abs(jacobians))
        back.flat[:, : verdicts.k] = changes
        marks |= DEGENERATE * changes.any(axis=1)
        for place, name in enumerate(self.parameters.names):
            constraint = self.slacks.get(name)
            if (same := name if constraint is None else constraint.bounds) is not None:
                marks[:, self.base.place(same)] = own[:, place]
                back.points[:, self.base.place(same)] = verdicts.points[:, place]
            elif constraint and own[0, place] & AT_BOUND:
                back.binding += _binding_flags(constraint, own[0, place])
        back.marks = marks


def _binding_flags(constraint: Constraint, marks: int) -> tuple[str, ...]:
    ends = {AT_LOWER: constraint.low, AT_UPPER: constraint.high}
    return tuple(
        f"The fit is held back by {end.source}. Loosen that if it is not meant to bind, or quote "
        "limits from result.profile."
        for bit, end in ends.items()
        if marks & bit
    )


def _table(values: pf.Values, parameters: Parameters, count: int) -> Floats:
    table = np.empty((count, len(parameters.names)))
    for j, name in enumerate(parameters.names):
        table[:, j] = values[name]
    return table
