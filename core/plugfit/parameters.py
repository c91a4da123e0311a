"""Between named parameters and the flat vector of free ones that optimizers see."""

import graphlib
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import attrs
import numpy as np

from .engine import Recorder
from .engine.jit import Floats, Ints
from .errors import InputError, listed, suggest
from .formula import parse
from .joint import Renamed
from .model import signature_of

INF = math.inf
Shapes = Mapping[str, tuple[int, ...]]


class Expression(NamedTuple):
    """A formula or function of named parameters."""

    source: Any
    names: tuple[str, ...]
    function: Callable[[Mapping[str, Any]], Any]

    @classmethod
    def of(
        cls, source: Any, known: Collection[str], role: str, tied: Collection[str] = ()
    ) -> "Expression":
        """A function that takes **keywords gets all that is known, less the `tied`."""
        if isinstance(source, Renamed):
            inner = cls.of(source.source, [*source.names, *known], role, tied)
            names = tuple(source.names.get(name, name) for name in inner.names)
            return cls(source.source, names, _Translated(inner, names))
        if isinstance(source, str):
            formula = parse(source)
            expression = cls(source, formula.names, formula)
        elif callable(source):
            signature = signature_of(source, 0)
            needed = [n for n in signature.parameters if n in known or n not in signature.defaults]
            others = [n for n in known if n not in tied and signature.is_open]
            names = tuple(dict.fromkeys([*needed, *others]))
            expression = cls(source, names, _ByKeyword(source, names))
        else:
            raise InputError(
                f"{role} must be a formula or a function of parameters, not {source!r}."
            )
        for name in expression.names:
            if name not in known:
                raise InputError(
                    f"{role} uses {name!r}, which is no parameter. {suggest(name, known)}"
                )
        return expression


@attrs.frozen
class _ByKeyword:
    function: Callable[..., Any]
    names: tuple[str, ...]

    def __call__(self, values: Mapping[str, Any]) -> Any:
        return self.function(**{name: values[name] for name in self.names})


@attrs.frozen
class _Translated:
    inner: Expression
    names: tuple[str, ...]

    def __call__(self, values: Mapping[str, Any]) -> Any:
        pairs = zip(self.inner.names, self.names, strict=True)
        return self.inner.function({own: values[name] for own, name in pairs})


def elements(name: str, shape: tuple[int, ...]) -> list[str]:
    """The names of an array parameter's elements: c[0], c[1] and so on."""
    if not shape:
        return [name]
    return [f"{name}[{','.join(map(str, index))}]" for index in np.ndindex(shape)]


class Parameters:
    """Every parameter's shape and role.

    `names`, `start`, `lower` and `upper` describe the free elements, in one order. `varying`
    holds the fixed ones that differ within a batch, as a column of y's shape for each data set.
    """

    def __init__(
        self,
        shapes: Shapes,
        free: Mapping[str, tuple[float, float, float]],
        fixed: Mapping[str, float],
        tied: Mapping[str, Expression],
        unstarted: Sequence[str] = (),
        varying: Mapping[str, Floats] | None = None,
    ) -> None:
        self.varying = varying
        self.shapes, self.free, self.fixed, self.unstarted = shapes, free, fixed, unstarted
        self.tied = _in_order(tied) if tied else tied
        self.names = tuple(free)
        table = np.array([*zip(*free.values(), strict=True)] or [()] * 3, float)
        table.setflags(write=False)
        self.table: Floats = table  # its rows are start, lower and upper
        self.is_plain = not (fixed or tied or any(shapes.values()))

    @property
    def start(self) -> Floats:
        return self.table[0]

    def values(self, vector: Any, recorder: Recorder | None = None) -> dict[str, Any]:
        """All parameters by name, from the free ones: numbers, or the recorder's stand-ins."""
        flat = dict(zip(self.names, vector, strict=False))
        if self.is_plain:
            return flat
        if len(self.shapes) == 1 and recorder is None and not self.fixed and not self.tied:
            ((name, shape),) = self.shapes.items()
            return {name: np.array(vector).reshape(shape)}
        flat.update(self.fixed)
        if recorder and self.varying:
            flat |= {n: recorder.load(v[0], v) for n, v in self.varying.items()}
        for name, shape in self.shapes.items():
            if shape and name not in self.tied:
                flat[name] = self._assembled(name, flat, recorder)
        for name, expression in self.tied.items():
            flat[name] = expression.function(flat)
        return {name: flat[name] for name in self.shapes}

    def _assembled(self, name: str, flat: Mapping[str, Any], recorder: Recorder | None) -> Any:
        """An array parameter, from its elements."""
        members = elements(name, self.shapes[name])
        array = np.empty(len(members), object if recorder else float)
        for place, element in enumerate(members):
            array[place] = flat[element]
        array = array.reshape(self.shapes[name])
        if recorder and any(element in self.free for element in members):
            return recorder.operand(array)
        return array.astype(float)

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
        """Only what the wanted parameters depend on, and the places of its free elements here."""
        needed = dict.fromkeys(wanted)
        for name in reversed(list(self.tied)):
            if name in needed:
                needed |= dict.fromkeys(self.tied[name].names)
        flat = [element for name in needed for element in elements(name, self.shapes[name])]
        free = sorted((name for name in flat if name in self.free), key=self._places.__getitem__)
        part = Parameters(
            {name: self.shapes[name] for name in needed},
            {name: self.free[name] for name in free},
            {name: self.fixed[name] for name in flat if name in self.fixed},
            {name: self.tied[name] for name in needed if name in self.tied},
            varying=self.varying and {n: v for n, v in self.varying.items() if n in needed},
        )
        return part, np.array([self._places[name] for name in free], np.int64)

    def moved(self, start: Floats, hold: Collection[str] = ()) -> "Parameters":
        """The same parameters from another start, with the elements in `hold` fixed there."""
        pairs = dict(zip(self.names, start.tolist(), strict=True))
        free = {n: (pairs[n], *limits[1:]) for n, limits in self.free.items() if n not in hold}
        fixed = {**self.fixed, **{name: np.float64(pairs[name]) for name in hold}}
        return Parameters(self.shapes, free, fixed, self.tied, self.unstarted, self.varying)

    def fixing(self, columns: Mapping[str, Floats], index: int) -> "Parameters":
        """With one data set's share of the fixed values that differ within a batch."""
        if not columns:
            return self
        fixed = {**self.fixed, **{name: column[index] for name, column in columns.items()}}
        return Parameters(self.shapes, self.free, fixed, self.tied, self.unstarted)

    def place(self, name: str) -> int:
        """Where a free element lies in the vector."""
        if name in self.free:
            return self.names.index(name)
        if name in self.fixed or name in self.tied:
            raise InputError(f"{name} is {'fixed' if name in self.fixed else 'tied'}, not free.")
        raise InputError(f"There is no free parameter {name!r}. {suggest(name, self.names)}")


def _in_order(tied: Mapping[str, Expression]) -> dict[str, Expression]:
    try:
        order = graphlib.TopologicalSorter({n: e.names for n, e in tied.items()}).static_order()
        return {name: tied[name] for name in order if name in tied}
    except graphlib.CycleError as error:
        cycle = listed(dict.fromkeys(error.args[1]))
        raise InputError(
            f"tied goes in a circle through {cycle}. Leave one of them free."
        ) from None
