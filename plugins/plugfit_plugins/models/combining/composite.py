"""The base of sums and products: parts of any kind, with names that do not clash."""

import collections
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import attrs

import plugfit as pf
from plugfit.kernels import Floats

from ...kit.shapes import Columns, Curves, Shape
from .wrapped import WrappedModel


def _label(part: Shape) -> str:
    is_word = re.fullmatch(r"[^\W\d][\w-]*", part.kind) and part.kind not in part.names
    return part.kind.replace("-", "_") if is_word else "part"


def _numbered(labels: list[str]) -> list[str]:
    return [
        f"{label}{'_' * label[-1].isdigit()}{labels[: place + 1].count(label)}"
        if labels.count(label) > 1
        else label
        for place, label in enumerate(labels)
    ]


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in collections.Counter(names).items() if count > 1]


@attrs.frozen(slots=False)
class Composite(Shape):
    """Several models as one.

    Options:
        parts: a list of anything that `plugfit.as_model` takes. Parts whose parameters would clash
            are given prefixes, such as "gaussian1_" and "gaussian2_".
    """

    parts: tuple[Any, ...]

    def __attrs_post_init__(self) -> None:
        parts = self._shapes(self.parts)
        if clashes := self._clashes(parts):
            labels = _numbered([_label(part) for part in parts])
            parts = [
                part
                if set(clashes).isdisjoint(part.parameters)
                else attrs.evolve(part, prefix=f"{label}_{part.prefix}")
                for label, part in zip(labels, parts, strict=True)
            ]
            self._refuse_clashes(parts)
        object.__setattr__(self, "parts", tuple(parts))

    @classmethod
    def joining(cls, left: Any, right: Any) -> Self:
        """For the operators, which rename nothing."""
        parts = cls._shapes([left, right])
        cls._refuse_clashes(parts)
        return cls(tuple(parts))

    @classmethod
    def _shapes(cls, given: Any) -> list[Shape]:
        if not isinstance(given, list | tuple) or not given:
            raise pf.InputError(f"The parts must be a list of one or more models, not {given!r}.")
        parts: list[Shape] = []
        for item in given:
            model = item if isinstance(item, Shape) else pf.as_model(item)
            if type(model) is cls and not model.prefix:
                parts += model.parts
            else:
                parts.append(model if isinstance(model, Shape) else WrappedModel(model))
        return parts

    @classmethod
    def held(cls, parts: Iterable[Shape]) -> dict[int, str]:
        """By the place of its part, each amplitude that is held at 1 and is no parameter."""
        return {}

    @classmethod
    def _free(cls, parts: Sequence[Shape]) -> list[str]:
        held = cls.held(parts)
        return [n for i, part in enumerate(parts) for n in part.parameters if n != held.get(i)]

    @classmethod
    def _clashes(cls, parts: list[Shape]) -> list[str]:
        return _repeated(cls._free(parts))

    @classmethod
    def _refuse_clashes(cls, parts: list[Shape]) -> None:
        if clashes := cls._clashes(parts):
            raise pf.InputError(
                f"More than one part of the model has {pf.listed(clashes)}. Give a part a prefix, "
                'as in plugfit.models["gaussian"](prefix="left_"), or pass the parts as a list to '
                "have them numbered. To share a value, use tied."
            )

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self._free(self.parts))

    @cached_property
    def labels(self) -> list[str]:
        """A distinct name for each part: its prefix, or else its kind."""
        return _numbered([part.prefix.rstrip("_") or _label(part) for part in self.parts])

    @cached_property
    def is_opaque(self) -> bool:
        """Whether any part is a plain function, which has no `search`."""
        return any(part.is_opaque for part in self.parts)

    @property
    def dimensions(self) -> int:
        """Of x: the most that any part takes."""
        return max(part.dimensions for part in self.parts)

    @property
    def most_points(self) -> float:
        """That a guess looks at: the most that any part needs."""
        return max(part.most_points for part in self.parts)

    @property
    def search_order(self) -> int:
        """As a term of a sum, it is looked for when its last part would be."""
        return max(part.search_order for part in self.parts)

    @property
    def is_peak(self) -> bool:
        return any(part.is_peak for part in self.parts)

    @property
    def identity(self) -> Hashable:
        return type(self), self.prefix, *(part.identity for part in self.parts)

    @property
    def defaults(self) -> dict[str, Any]:
        """The starting values that its parts offer, such as a function's default arguments."""
        return self.prefixed(
            collections.ChainMap(*(getattr(p, "defaults", {}) for p in self.parts))
        )

    @property
    def measured_at_origin(self) -> tuple[str, ...]:
        moving = [name for part in self.parts for name in part.measured_at_origin]
        carriers = self.linear if set(moving) & set(self.held(self.parts).values()) else ()
        return tuple(self.prefix + name for name in self.names if name in (*moving, *carriers))

    @property
    def logarithmic(self) -> list[str]:
        """What its parts have `log_scaled`. A derived name that clashes gets its part's label."""
        found = []
        for label, part in zip(self.labels, self.parts, strict=True):
            for name in part.log_scaled:
                if name not in part.parameters:
                    found.append(f"{label}_{name}")
                if name in part.parameters or name not in self.names:
                    found.append(name)
        return found

    @property
    def fragile(self) -> dict[str, str]:
        """What its parts have `probed`."""
        return {n: advice for p in self.parts for n, advice in p.probed.items() if n in self.names}

    @property
    def placed_by_x(self) -> tuple[str, ...]:
        return tuple(name for part in self.parts for name in part.placed_by_x)

    def limits(self) -> Mapping[str, tuple[float, float]]:
        return {name: pair for part in self.parts for name, pair in part.bounds.items()}

    def anchored(self, x: Any) -> Self:
        parts = tuple(part.anchored(x) for part in self.parts)
        return self if parts == self.parts else attrs.evolve(self, parts=parts)

    def given(self, values: pf.Values) -> Self:
        own = {n: values[self.prefix + n] for n in self.names if self.prefix + n in values}
        parts = tuple(
            part.given(own) if self.uses_known(part, own) else part for part in self.parts
        )
        return self if parts == self.parts else attrs.evolve(self, parts=parts)

    def uses_known(self, part: Shape, known: pf.Values) -> bool:
        """Whether the search for this part should use what is known of it."""
        return True

    def values_of(self, place: int, values: pf.Values) -> pf.Values:
        """What one part is evaluated with."""
        return values

    def scales(self, values: Columns, curves: Curves) -> Columns:
        found: Columns = {}
        for place, part in enumerate(self.parts):
            found |= part.prefixed(part.scales(part.own(self.values_of(place, values)), curves))
        return found

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        found = []
        for place, (label, part) in enumerate(zip(self.labels, self.parts, strict=True)):
            own = self.values_of(place, values)
            offered = part.derived(**{name: own[name] for name in part.parameters})
            found += [(label, name, value) for name, value in offered.items()]
        clashes = _repeated([*self.names, *(name for _, name, _ in found)])
        return {f"{label}_{n}" if n in clashes else n: value for label, n, value in found}

    def guess_many(self, data: pf.Data, ys: Floats) -> dict[str, Floats]:
        found = super().guess_many(data, ys)
        for part in self.parts:
            if part.is_opaque:
                found = self.prefixed(part.guess_many(data, ys)) | found
        return found

    def text(self, operator: str) -> str:
        """The parts' names joined by this operator, as the report shows the model."""
        texts = (
            f"({part})" if isinstance(part, Composite) and operator == "*" else str(part)
            for part in self.parts
        )
        joined = f" {operator} ".join(texts)
        return f"{self.kind}({joined}, prefix={self.prefix!r})" if self.prefix else joined
