"""The base class of models that add, multiply and guess their own start."""

import collections
import inspect
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, ClassVar, Self

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .curves import Columns, Curves
from .positivity import kept_positive
from .preparation import curves_of
from .stepwise import estimate

PEAK_ORDER = 3  # the `search_order` of peaks


@cache
def _arguments(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)[2:]


def _check_prefix(instance: object, field: object, prefix: object) -> None:
    if not isinstance(prefix, str) or not f"{prefix}a".isidentifier():
        raise pf.InputError(f'The prefix is {prefix!r}, but must begin a name, as "left_" does.')


@attrs.frozen(slots=False)
class Shape:
    """A model that is linear in its amplitudes, so that a guess has only the rest to search for.

    A subclass is a frozen attrs class with a method `curve(self, x, a, b, ...)`, which must depend
    on nothing but its arguments and fields. It names the amplitudes in `linear` and writes
    `search`; `quantities` and `scales` are optional. None of these ever sees the prefix.

    Options:
        prefix: put before the name of each parameter and derived quantity.
    """

    prefix: str = attrs.field(default="", kw_only=True, validator=_check_prefix)
    curve: ClassVar[Any]
    linear: ClassVar[Any] = ()  # the curve is the sum of these, each times a term of its own
    positive: ClassVar[Sequence[str]] = ()
    logarithmic: ClassVar[Any] = ()  # parameters and quantities that are uncertain by a factor
    fragile: ClassVar[Any] = {}  # parameters whose intervals may fail, each with advice or ""
    dimensions: ClassVar[Any] = 1  # of x
    most_points: ClassVar[Any] = 2048  # a guess averages neighbours down to this many
    search_order: ClassVar[Any] = 0  # a sum looks for its terms in rising order of this
    is_opaque: ClassVar[Any] = False  # it is or holds a plain function, which has no `search`
    __array_ufunc__: ClassVar = None  # or `array * model` would make an array of models

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The parameters, without the prefix."""
        return _arguments(type(self).curve)

    def search(self, curves: Curves) -> list[Columns]:
        """Rough values of the parameters that are not linear: one proposal, or a few rivals."""
        return [{name: np.ones((len(curves), 1)) for name in self.names if name not in self.linear}]

    def scales(self, values: Columns, curves: Curves) -> Columns:
        """A change that alters the curve clearly, for parameters whose own size is no guide."""
        return {}

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        """What to report beside the parameters."""
        return {}

    def limits(self) -> Mapping[str, tuple[float, float]]:
        """(low, high) by name, without the prefix. By default the `positive` ones start at 0."""
        return dict.fromkeys(self.positive, (0.0, math.inf))

    def anchored(self, x: Any) -> Self:
        """The model to fit to data at this x; see `Anchored`."""
        return self

    def given(self, values: pf.Values) -> "Shape":
        """The model to ask for guesses when these values are known."""
        from .partly_known import PartlyKnown

        searched = (name for name in self.names if name not in self.linear)
        known = {n: values[self.prefix + n] for n in searched if self.prefix + n in values}
        is_usable = known and not self.is_opaque and not any(map(np.ndim, known.values()))
        return PartlyKnown.of(self, known) if is_usable else self

    @property
    def is_peak(self) -> bool:
        """Whether it has a center, and is looked for as late as peaks are: a step comes earlier."""
        return "center" in self.names and self.search_order >= PEAK_ORDER

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The names that a fit uses, with the prefix."""
        return tuple(self.prefix + name for name in self.names)

    @cached_property
    def amplitudes(self) -> tuple[str, ...]:
        """Those of the `parameters` that the curve is linear in."""
        return tuple(self.prefix + name for name in self.linear)

    @cached_property
    def bounds(self) -> Mapping[str, tuple[float, float]]:
        """The `limits`, under the names of the `parameters`."""
        return self.prefixed(self.limits())

    @cached_property
    def log_scaled(self) -> tuple[str, ...]:
        """The `logarithmic` names, with the prefix. Their intervals are taken on a log scale."""
        return tuple(self.prefix + name for name in self.logarithmic)

    @cached_property
    def probed(self) -> Mapping[str, str]:
        """The `fragile` parameters, with the prefix. The verdict tests their intervals."""
        return self.prefixed(self.fragile)

    @property
    def measured_at_origin(self) -> tuple[str, ...]:
        """The parameters whose meaning changes with an origin that `anchored` is yet to choose."""
        return ()

    @property
    def placed_by_x(self) -> tuple[str, ...]:
        """The options that `anchored` is yet to fill in, and that suit only that range of x."""
        return ()

    @property
    def identity(self) -> Hashable:
        """Equal for models that compute the same thing, so that their fits can share a trace."""
        return self

    @property
    def kind(self) -> str:
        """The registered name, such as "gaussian", or else that of the class."""
        return pf.models.label(self).partition(" ")[0]

    def prefixed(self, values: pf.Values) -> dict[str, Any]:
        """The same values, with the prefix put before each name."""
        return {self.prefix + name: value for name, value in values.items()}

    def own(self, values: pf.Values) -> dict[str, Any]:
        """This model's values among others, without the prefix."""
        return {name: values[self.prefix + name] for name in self.names}

    def at(self, x: Any, values: pf.Values) -> Any:
        """The curve at x, for values by parameter. Those of other models are ignored."""
        return self.curve(x, **self.own(values))

    def terms(self, x: Any, values: pf.Values) -> list[Any]:
        """What each amplitude multiplies."""
        return [
            self.at(x, {**values, **{other: float(other == name) for other in self.amplitudes}})
            for name in self.amplitudes
        ]

    def __call__(self, x: Any, /, **values: Any) -> Any:
        return self.at(np.array(x, float) if type(x) is list else x, self._checked(values))

    def _checked(self, values: pf.Values) -> pf.Values:
        if wrong := values.keys() ^ self.parameters:
            raise pf.InputError(
                f"The model {self} takes {pf.listed(self.parameters, 20)}. "
                f"Check {pf.listed(sorted(wrong))}."
            )
        return values

    def derived(self, **values: Any) -> dict[str, Any]:
        """The `quantities` at these parameter values, such as a peak's area, with the prefix."""
        return self.prefixed(self.quantities(self.own(self._checked(values))))

    def estimate(self, curves: Curves) -> Columns:
        """A start for every parameter that can be guessed."""
        return estimate([self], curves)

    def guess_many(self, data: pf.Data, ys: Floats) -> dict[str, Floats]:
        """Starts for each of `ys`, of shape (m, *data.shape). A hopeless row may give NaN."""
        blocks = collections.defaultdict(list)
        with np.errstate(all="ignore"):
            for curves in curves_of(data, ys, self.dimensions, self.most_points):
                values = self.estimate(curves)
                if data.sigma is None and len(self.linear) > 1 and not self.is_opaque:
                    values = kept_positive(self, curves, values, data)
                for name, column in values.items():
                    blocks[name].append(column[:, 0])
        return {name: np.concatenate(columns) for name, columns in blocks.items()}

    def guess(self, data: pf.Data) -> dict[str, Any]:
        """A start for each parameter, from the data alone."""
        row = data.y if data.y is not None else _events(data.x)
        return {name: column[0] for name, column in self.guess_many(data, row[None]).items()}

    def __add__(self, other: Any) -> "Shape":
        return pf.models["sum"].joining(self, other)

    def __radd__(self, other: Any) -> "Shape":
        is_start_of_sum = type(other) is int and other == 0
        return self if is_start_of_sum else pf.models["sum"].joining(other, self)

    def __mul__(self, other: Any) -> "Shape":
        return pf.models["product"].joining(self, other)

    def __rmul__(self, other: Any) -> "Shape":
        return pf.models["product"].joining(other, self)

    def __str__(self) -> str:
        stated = [
            f"{field.name}={value!r}"
            for field in attrs.fields(type(self))[::-1]
            if (value := getattr(self, field.name)) != field.default and (value or field.default)
        ]
        return f"{self.kind}({', '.join(stated)})" if stated else self.kind

    def described(self, *settings: str) -> str:
        """Its text with these settings and its prefix, where the fields are too long to show."""
        stated = [*settings, *[f"prefix={self.prefix!r}"] * bool(self.prefix)]
        return f"{self.kind}({', '.join(stated)})" if stated else self.kind


def _events(x: Any) -> Floats:
    return np.asarray(list(x.values()) if isinstance(x, dict) else x)
