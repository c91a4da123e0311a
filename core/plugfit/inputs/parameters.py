"""Between named parameters and the flat vector of free ones that optimizers see."""

import graphlib
import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError, listed, suggest
from ..kernels import Floats, Ints
from ..protocols import Bools, Values
from .element_names import ByName, element_name, elements, name_and_index
from .expression import Expression
from .objective import Symbolic

INF = math.inf
Shapes = Mapping[str, tuple[int, ...]]


class Parameters:
    """Every parameter's shape and role.

    `names`, `start` and `limits` describe the free elements, in one order. `limits` has two rows:
    the lower bounds and the upper. `unstarted` are those that had no start, guess or default.
    `varying` holds the fixed ones that differ within a batch, with a value for each data set.
    `constraints` are those that are no tie or bound, as the tools of that name keep them.
    """

    def __init__(
        self,
        shapes: Shapes,
        free: Mapping[str, tuple[float, float, float]],
        fixed: Mapping[str, float],
        tied: Mapping[str, Expression],
        unstarted: Sequence[str] = (),
        varying: Mapping[str, Floats] | None = None,
        constraints: Any = None,
    ) -> None:
        self.varying, self.constraints = varying or {}, constraints
        self.shapes, self.free, self.fixed, self.unstarted = shapes, free, fixed, unstarted
        self.tied = _in_order(tied) if tied else tied
        self.names = tuple(free)
        table = np.array([*zip(*free.values(), strict=True)] or [()] * 3, float)
        table.setflags(write=False)
        self.start: Floats = table[0]
        self.limits: Floats = table[1:]
        self.is_plain = not (fixed or tied or any(shapes.values()))

    def clip(self, points: Floats) -> Floats:
        """The nearest points within the bounds."""
        return np.clip(points, *self.limits)

    def are_inside(self, points: Floats) -> Bools:
        """For points along the last axis, whether each is within the bounds."""
        lower, upper = self.limits
        return np.all((lower <= points) & (points <= upper), axis=-1)

    def values(self, vector: Any, fixed: Values | None = None) -> dict[str, Any]:
        """All parameters by name, from the free ones. `fixed` overrides some of the fixed."""
        flat = dict(zip(self.names, vector, strict=False))
        if self.is_plain:
            return flat
        if len(self.shapes) == 1 and isinstance(vector, np.ndarray) and vector.ndim == 1:
            if not self.fixed and not self.tied:
                ((name, shape),) = self.shapes.items()
                return ByName({name: vector.reshape(shape).copy()})
        flat = ByName({**flat, **self.fixed, **(fixed or {})})
        for name, shape in self.shapes.items():
            if shape and name not in self.tied:
                flat[name] = assembled([flat[element] for element in elements(name, shape)], shape)
        for name, expression in self.tied.items():
            flat[name] = expression.function(flat)
        return ByName({name: flat[name] for name in self.shapes})

    def columns(self, table: Floats, fixed: bool = True) -> dict[str, Any]:
        """All but the tied parameters by name, from an array whose last axis is the free ones.

        Fixed elements get their value, or 0 if `fixed` is False.
        """
        flat: dict[str, Any] = {name: table[..., place] for place, name in enumerate(self.names)}
        flat |= {n: np.full(table.shape[:-1], v if fixed else 0.0) for n, v in self.fixed.items()}
        for name, shape in self.shapes.items():
            if shape and name not in self.tied:
                stacked = np.stack([flat[element] for element in elements(name, shape)], -1)
                flat[name] = stacked.reshape(table.shape[:-1] + shape)
        return {name: flat[name] for name in self.shapes if name not in self.tied}

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    def restricted(self, wanted: Collection[str]) -> tuple["Parameters", Ints]:
        """Only what the wanted parameters depend on, and the places of its free elements here.

        An element or a row of an array, such as "a[3]", becomes a parameter of that name.
        """
        needed = dict.fromkeys(w if (w := name_and_index(n)[0]) in self.tied else n for n in wanted)
        for name in reversed(list(self.tied)):
            if name in needed:
                needed |= dict.fromkeys(self.tied[name].names)
        shapes, flat = {}, {}  # flat: each element's name here -> that in the part
        for name in needed:
            whole, index = (name, ()) if name in self.shapes else name_and_index(name)
            shapes[name] = self.shapes[whole][len(index) :]
            for own in np.ndindex(shapes[name]) if shapes[name] else [()]:
                flat[element_name(whole, index + own)] = element_name(name, own)
        free = sorted((name for name in flat if name in self.free), key=self._places.__getitem__)
        part = Parameters(
            shapes,
            {flat[name]: self.free[name] for name in free},
            {flat[name]: self.fixed[name] for name in flat if name in self.fixed},
            {name: self.tied[name] for name in needed if name in self.tied},
            varying={n: v for n, v in self.varying.items() if n in needed},
        )
        return part, np.array([self._places[name] for name in free], np.int64)

    def moved(self, start: Floats, hold: Collection[str] = ()) -> "Parameters":
        """The same parameters from another start, with the elements in `hold` fixed there."""
        pairs = dict(zip(self.names, start.tolist(), strict=True))
        free = {
            n: (pairs[n], low, high) for n, (_, low, high) in self.free.items() if n not in hold
        }
        fixed = {**self.fixed, **{name: np.float64(pairs[name]) for name in hold}}
        rest = self.tied, self.unstarted, self.varying, self.constraints
        return type(self)(self.shapes, free, fixed, *rest)

    def for_set(self, index: int) -> "Parameters":
        """With one data set's share of the fixed values that differ within a batch."""
        if not self.varying:
            return self
        fixed = {**self.fixed, **{name: column[index] for name, column in self.varying.items()}}
        rest = self.tied, self.unstarted, None, self.constraints
        return Parameters(self.shapes, self.free, fixed, *rest)

    def place(self, name: str) -> int:
        """Where a free element lies in the vector."""
        if name in self.free:
            return self.names.index(name)
        if name in self.fixed or name in self.tied:
            raise InputError(f"{name} is {'fixed' if name in self.fixed else 'tied'}, not free.")
        raise InputError(f"There is no free parameter {name!r}. {suggest(name, self.names)}")


def all_free(values: Values) -> Parameters:
    """Parameters of which every element is free, and starts at these values."""
    free: dict[str, tuple[float, float, float]] = {}
    for name, value in values.items():
        pairs = zip(elements(name, np.shape(value)), np.ravel(value).tolist(), strict=True)
        free |= {element: (number, -INF, INF) for element, number in pairs}
    return Parameters({name: np.shape(value) for name, value in values.items()}, free, {}, {})


def assembled(members: list[Any], shape: tuple[int, ...]) -> Any:
    """An array parameter, from its elements."""
    symbolic = next((member for member in members if isinstance(member, Symbolic)), None)
    array = np.fromiter(members, float if symbolic is None else object).reshape(shape)
    return array if symbolic is None else symbolic.joined(array)


def _in_order(tied: Mapping[str, Expression]) -> dict[str, Expression]:
    try:
        order = graphlib.TopologicalSorter({n: e.names for n, e in tied.items()}).static_order()
        return {name: tied[name] for name in order if name in tied}
    except graphlib.CycleError as error:
        cycle = listed(dict.fromkeys(error.args[1]))
        raise InputError(
            f"tied goes in a circle through {cycle}. Leave one of them free."
        ) from None
