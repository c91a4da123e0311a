"""Solve an equation for one of its parameters, the *pivot*, and choose which that is to be."""

import enum
import functools
import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from plugfit.kernels import EPSILON

from .forms import Atom, Form, Opaque, applied, power
from .slopes import slopes

_ROOT_STEPS = 60
_FIRST_STEP = 1e-3  # of the pivot's width, for the secant method


class Reach(enum.IntEnum):
    """How much of an equation's solutions the solved form gives. The lower is the better."""

    LINEAR = 0  # all: the equation is linear in the pivot
    ALL = 1
    BRANCH = 2  # those on one branch, as a square root does
    NEARBY = 3  # those that a search from one point finds


class Solved(NamedTuple):
    """pivot = form."""

    pivot: str
    form: Form
    reach: Reach


def _split(form: Form, name: str) -> tuple[Form, Atom, Form] | None:
    """As factor·core + rest, with the name in the core alone. None if it is in several."""
    factor, core, rest = Form.of(0.0), None, Form.of(form.constant)
    for weight, atom in form.parts.values():
        if name not in atom.names:
            rest = rest + Form.of(atom) * weight
            continue
        own_factor, own_core, own_rest = _split_atom(atom, name)
        if core is not None and core.key != own_core.key:
            return None
        factor, core, rest = factor + own_factor * weight, own_core, rest + own_rest * weight
    return None if core is None else (factor, core, rest)


def _split_atom(atom: Atom, name: str) -> tuple[Form, Atom, Form]:
    if atom.function is operator.mul:
        for inner, other in atom.arguments, atom.arguments[::-1]:
            if name not in other.names and (split := _split(inner, name)):
                factor, core, rest = split
                return factor * other, core, rest * other
    return Form.of(1.0), atom, Form.of(0.0)


def _isolated(zero: Form, name: str, values: Mapping[str, Any]) -> Solved | None:
    """Solve zero = 0 by undoing one operation after another. The values choose the branch."""
    reach = Reach.LINEAR
    while split := _split(zero, name):
        factor, core, rest = split
        if not (factor.parts or factor.constant):
            return None
        target = -rest / factor
        if core.function is None:
            return Solved(name, target, reach)
        if (undone := _undone(core, target, values)) is None:
            return None
        zero, reach = undone[0], max(reach, undone[1])
    return None


def _undone(core: Atom, target: Form, values: Mapping[str, Any]) -> tuple[Form, Reach] | None:
    """From core = target, a simpler form that is 0."""
    inner = core.arguments[0]
    if core.function is np.exp:
        return inner - applied(np.log, target), Reach.ALL
    if core.function is np.log:
        return inner - applied(np.exp, target), Reach.ALL
    if core.function is operator.mul:
        for top, other in core.arguments, core.arguments[::-1]:
            if (atom := other.atom) and atom.function is power and atom.arguments[1].constant == -1:
                return top - target * atom.arguments[0], Reach.ALL
    if core.function is not power:
        return None
    exponent = core.arguments[1].constant
    if exponent == -1:
        return inner - 1 / target, Reach.ALL
    if not exponent.is_integer():  # the logarithm fails for a negative target, as it must
        return inner - applied(np.exp, applied(np.log, target) / exponent), Reach.ALL
    sign = math.copysign(1.0, inner.at(values))
    return inner - sign * (target * sign**exponent) ** (1 / exponent), Reach.BRANCH


class _Root:
    """The value of one parameter at which a form is 0, as a function of its others in order."""

    def __init__(self, zero: Form, name: str, guess: float, width: float) -> None:
        self._zero, self._name, self._guess, self._width = zero, name, guess, width
        self.others = sorted(zero.names - {name})
        self._latest: tuple[list[float], Any] = ([math.nan], None)

    def __call__(self, *others: Any) -> Any:
        numbers, (asked, root) = [float(value) for value in others], self._latest
        if numbers != asked:  # most steps of finite differences move none of these
            self._latest = (numbers, root := self._search(np.array(numbers)))
        return root

    def _search(self, others: Any) -> np.float64:
        """The secant method, which halves a step that comes no nearer."""
        values = dict(zip(self.others, others, strict=True))

        def gap(x: np.float64) -> Any:
            return self._zero.at({**values, self._name: x})

        x, step = np.float64(self._guess), _FIRST_STEP * self._width
        here = gap(x)
        step *= -here / (gap(x + step) - here)
        for _ in range(_ROOT_STEPS):
            if not here or abs(step) <= 4 * EPSILON * abs(x) + 1e-11 * self._width:
                return x + step if here else x
            if abs(there := gap(x + step)) < abs(here):
                x, step, here = x + step, step * there / (here - there), there
            elif abs(step := step / 2) <= 1e-9 * self._width:  # no root, or only rounding is left
                return x if abs(here) <= 1e-6 * abs(gap(x + self._width) - here) else x * math.nan
        return x * math.nan


def _by_search(zero: Form, name: str, guess: float, width: float) -> Solved:
    root = _Root(zero, name, guess, width)
    return Solved(name, applied(Opaque(root), *map(Form.named, root.others)), Reach.NEARBY)


def _movers(zero: Form, names: Collection[str], values: Mapping[str, Any]) -> dict[str, float]:
    """Those of the names that move the form here, in their order, with their slopes."""
    found = slopes(zero, values)
    return {n: float(found[n]) for n in names if n in found and 0 < abs(found[n]) < math.inf}


def solved_everywhere(
    zero: Form, names: Collection[str], values: Mapping[str, Any], rank: Callable[[str], Any]
) -> Solved | None:
    """For one of the names, in a way that gives all solutions; or None. The least rank wins."""
    found = (_isolated(zero, name, values) for name in _movers(zero, names, values))
    complete = [solved for solved in found if solved and solved.reach <= Reach.ALL]

    def drawbacks(solved: Solved) -> tuple[Any, ...]:
        # A parameter in the divisor would make a pole where that is 0.
        split = _split(zero, solved.pivot)
        return solved.reach, bool(split and split[0].parts), rank(solved.pivot)

    return min(complete, key=drawbacks, default=None)


def solved_here(
    zero: Form,
    names: Collection[str],
    values: Mapping[str, Any],
    widths: Mapping[str, float],
    bounded: Collection[str],
) -> Solved | None:
    """For whichever of the names serves best within some widths of the values. None if the
    form does not depend on any."""
    if not (movers := _movers(zero, names, values)):
        return None

    @functools.cache
    def slopes_around() -> dict[str, Any]:
        moves = np.kron([1, -1], np.diag([widths[name] for name in movers]))
        moved = {name: values[name] + row for name, row in zip(movers, moves, strict=True)}
        return slopes(zero, {**values, **moved})

    def drawbacks(name: str) -> tuple[Any, ...]:
        # A pivot whose slope changes least is farthest from where that vanishes.
        change = (
            0.0 if zero.is_linear else np.nansum((slopes_around()[name] / movers[name] - 1) ** 2)
        )
        effect = abs(movers[name]) * widths[name]
        solved = isolated[name]
        if solved and solved.reach <= Reach.ALL:
            return solved.reach, name in bounded, change, -effect
        return Reach.BRANCH, False, change, -effect

    isolated = {name: _isolated(zero, name, values) for name in movers}
    best = min(movers, key=drawbacks)
    return isolated[best] or _by_search(zero, best, values[best], widths[best])
