"""Make constraints into ties and bounds where that loses nothing, and keep the rest."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from plugfit.inputs import Parameters, moved_inside

from .eliminating import eliminated, whole
from .feasible import feasible_start
from .forms import Form, power
from .isolating import solved_everywhere
from .relations import (
    Constraint,
    Constraints,
    Limit,
    by_element,
    merged,
    own_bounds,
)
from .slopes import slopes

_DEPENDENT = 1e-7  # a singular value of unit normals, below which one repeats the others


def _unwrapped(constraint: Constraint, parameters: Parameters) -> Constraint:
    """A limit on a power, an exponential or a logarithm, as one on what is inside it."""
    while (atom := constraint.form.atom) and atom.function in (power, np.exp, np.log):
        inner, ends = atom.arguments[0], np.array([constraint.low.value, constraint.high.value])
        if atom.function is np.log:
            ends = np.exp(ends)
        elif ends[1] <= 0:
            break
        elif atom.function is np.exp:
            ends = np.log(ends.clip(0))
        else:
            exponent, base = atom.arguments[1].constant, inner.atom
            is_bounded = base and base.key in parameters.free and parameters.free[base.key][1] >= 0
            if not (is_bounded or exponent % 1 or (exponent % 2 and ends[0] >= 0)):
                break  # what is inside may be negative too
            ends = ends.clip(0) ** (1 / exponent)
        sources = constraint.low.source, constraint.high.source
        low, high = sorted(map(Limit, ends.tolist(), sources))
        constraint = Constraint(inner, low, high).standardised()
    return constraint


def with_bounds(
    parameters: Parameters, constraints: Sequence[Constraint]
) -> tuple[Parameters, list[Constraint]]:
    """Make bounds of the inequalities in one parameter. Also gives the other constraints."""
    found = merged(_unwrapped(own.standardised(), parameters) for own in constraints)
    free, others = dict(parameters.free), []
    for constraint in found:
        atom = constraint.form.atom
        if atom is None or atom.key not in free:
            others.append(constraint)
            continue
        (both,) = merged([constraint, *own_bounds(parameters, [atom.key])])
        start, low, high = free[atom.key][0], both.low.value, both.high.value
        if both.is_equality:
            others.append(both)
        else:
            is_inside = low <= start <= high
            free[atom.key] = (
                start if is_inside else float(moved_inside(start, low, high)),
                low,
                high,
            )
    own = parameters
    return Parameters(own.shapes, free, own.fixed, own.tied, own.unstarted), others


class Reduction:
    """Parameters, and the constraints on them that are `left` so far.

    `avoided` are the names that had best stay free, as those with a prior.
    """

    def __init__(
        self, parameters: Parameters, constraints: Sequence[Constraint], avoided: Collection[str]
    ) -> None:
        self.parameters, self.left, self._avoided = parameters, list(constraints), avoided
        self._forms: dict[str, Form] = {}  # of the elements that have been eliminated
        self._causes: dict[str, list[str]] = {}  # the equalities that eliminated those

    def tie(self, equality: Constraint, movable: Collection[str] | None = None) -> None:
        """Eliminate a parameter, one of the `movable` if any are named. Else keep the equality."""
        equality, parameters = self._current(equality), self.parameters
        names = [name for name in parameters.names if name in (movable or parameters.free)]

        def rank(name: str) -> tuple[bool, bool, int]:
            has_prior = name in self._avoided or whole(name) in self._avoided
            return has_prior, bool(own_bounds(parameters, [name])), -names.index(name)

        values = by_element(parameters, parameters.start)
        solved = solved_everywhere(equality.form - equality.low.value, names, values, rank)
        if solved is None:
            self.left.append(equality)
            return
        forms = {solved.pivot: solved.form}
        self._forms = {n: form.with_forms(forms) for n, form in self._forms.items()} | forms
        self._causes[solved.pivot] = equality.sources
        self.left = [*map(self._current, [*self.left, *own_bounds(parameters, forms)])]
        self.parameters = eliminated(parameters, forms)

    def _current(self, constraint: Constraint) -> Constraint:
        """In the parameters that remain. Its words then say what it was combined with."""
        used = [name for name in self._forms if name in constraint.form.names]
        if not used:
            return constraint
        given = " and ".join(dict.fromkeys(own for name in used for own in self._causes[name]))
        low, high = (
            Limit(end.value, f"{end.source}, given {given}")
            for end in (constraint.low, constraint.high)
        )
        return Constraint(constraint.form.with_forms(self._forms), low, high)

    def finished(self) -> Parameters:
        """With a start that meets them all, and carrying those that are no tie or bound."""
        self.parameters, self.left = with_bounds(self.parameters, self.left)
        self.parameters = self.parameters.moved(feasible_start(self.left, self.parameters))
        equalities = [constraint for constraint in self.left if constraint.is_equality]
        self.left = [constraint for constraint in self.left if not constraint.is_equality]
        for equality in equalities:
            self.tie(equality)
        # The start has shown that those without a parameter hold.
        left = [constraint for constraint in self.left if constraint.form.parts]
        return carrying(
            *with_bounds(self.parameters, left) if equalities else (self.parameters, left)
        )


def carrying(parameters: Parameters, constraints: Sequence[Constraint]) -> Parameters:
    """The parameters with these constraints, which their start must meet."""
    if not constraints:
        return parameters
    return eliminated(parameters, {}, constraints=_counted(constraints, parameters))


def for_each(
    constraints: Constraints, parameters: Parameters, renamings: Sequence[Callable[[str], str]]
) -> Constraints:
    """One data set's constraints for each of many, whose elements have these other names."""
    each = [
        own.with_forms({name: Form.named(renamed(name)) for name in own.form.names})
        for renamed in renamings
        for own in constraints.each
    ]
    return _counted(merged(each), parameters)


def _counted(constraints: Sequence[Constraint], parameters: Parameters) -> Constraints:
    """With the number of equalities that are independent at the start."""
    values = by_element(parameters, parameters.start)
    found = [slopes(own.form, values) for own in constraints if own.is_equality]
    if not (found and parameters.names):
        return Constraints(tuple(constraints), 0)
    normals = np.array([[own.get(name, 0.0) for name in parameters.names] for own in found])
    for axis in 0, 1:  # so that the rank does not depend on units
        normals = np.nan_to_num(normals / np.linalg.norm(normals, axis=axis, keepdims=True))
    return Constraints(tuple(constraints), int(np.linalg.matrix_rank(normals, _DEPENDENT)))
