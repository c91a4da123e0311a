"""Any model as an instrument with a measured response records it."""

import math
from collections.abc import Hashable, Mapping
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from ..formulas.model import FormulaModel
from ..kit import options
from ..kit.quadrature import gauss_legendre
from ..kit.shapes import Columns, Curves, Shape
from ..kit.shapes.lattice import applied, b_splines_at, convolution
from ..kit.shapes.preparation import distinct_x
from ..kit.shapes.stepwise import best_of
from .combining.response import Response, checked_column, response_from
from .combining.wrapped import WrappedModel

_SHIFT_WIDTHS = 5  # of the response: the largest shift, unless another is stated
_MOST_CELLS = 1 << 22  # of the response's spacing across x, to bound the memory
_EVEN = 0.05  # of a spacing, by which the gaps in an even x may differ


@lru_cache(8)
def _quadrature(cells: int, count: int) -> tuple[Floats, Any]:
    """Nodes in so many cells, and the matrix from values there to integrals with each B-spline."""
    nodes, weights = gauss_legendre(count)
    places = (np.arange(cells)[:, None] + nodes).ravel()
    return places, (b_splines_at(places + 1, cells + 3).T * np.tile(weights, cells)).tocsr()


def _as_model(given: Any) -> Any:
    return pf.as_model(given)


def _checked_response(given: Any) -> tuple[float, ...]:
    return checked_column("response", given)


def _checked_x(given: Any) -> tuple[float, ...] | None:
    return None if given is None else checked_column("response_x", given)


def _is_shift(shift: Any) -> bool:
    return isinstance(shift, bool) or (options.is_number(shift) and shift > 0)


@attrs.frozen(slots=False)
class Convolved(Shape):
    """A model convolved with a measured response, which is scaled to unit area.

    Options:
        model: a name, a sum, a formula or a function. It must work on each x alone.
        response: its values. Without `response_x` they lie on the data's own x or bins.
        response_x: the x of each value, or the edges of their bins.
        causal: True for a decay, which is 0 before its own x = 0 and starts where the response
            lies. False for a peak or any other curve, which the response only blurs. A built-in
            decay, peak or step needs neither.
        shift: True to fit a shift of the response along x, of up to five of its widths; or the
            largest shift.
        nodes: at how many points the model is evaluated between two of the response.
    """

    model: Any = attrs.field(converter=_as_model)
    response: tuple[float, ...] = attrs.field(converter=_checked_response)
    response_x: tuple[float, ...] | None = attrs.field(default=None, converter=_checked_x)
    causal: bool | None = options.checked(None, lambda c: isinstance(c, bool), "true or false")
    shift: float = options.checked(False, _is_shift, "true, false or a positive number")
    nodes: int = options.whole(3)
    column_options: ClassVar = ("response", "response_x")  # a config may name a column for these

    def __attrs_post_init__(self) -> None:
        if self.causal is None:
            object.__setattr__(self, "causal", self._is_decay())
        if self.shift and "shift" in self.inner.parameters:
            raise pf.InputError("The model has a parameter named shift already. Rename that one.")

    def _is_decay(self) -> bool:
        parts = getattr(self.inner, "parts", [self.inner])
        if not self.inner.is_opaque:
            if any("center" in part.names for part in parts):
                return False
            if all("tau" in part.names for part in parts):
                return True
        raise pf.InputError(
            f"Say how {self.inner} meets the response: causal=True for a decay that is 0 before "
            "x = 0, or causal=False for a curve that the response only blurs."
        )

    @cached_property
    def inner(self) -> Shape:
        """The model, as a shape."""
        return self.model if isinstance(self.model, Shape) else WrappedModel(self.model)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.inner.parameters, *["shift"] * bool(self.shift))

    @property
    def linear(self) -> tuple[str, ...]:
        """As the model's."""
        return self.inner.amplitudes

    @property
    def is_opaque(self) -> bool:
        """As the model's."""
        return self.inner.is_opaque

    @property
    def is_peak(self) -> bool:
        return self.inner.is_peak

    @property
    def search_order(self) -> float:
        """As the model's."""
        return self.inner.search_order

    @property
    def measured_at_origin(self) -> tuple[str, ...]:
        moving = () if self.causal else self.inner.measured_at_origin
        return tuple(self.prefix + name for name in moving)

    @property
    def placed_by_x(self) -> tuple[str, ...]:
        return (*self.inner.placed_by_x, *(() if self.response_x else ["response_x"]))

    @property
    def identity(self) -> Hashable:
        settings: Any = self.response, self.response_x, self.causal, repr(self.shift), self.nodes
        kind: type = type(self)
        return kind, self.prefix, self.inner.identity, settings

    @property
    def defaults(self) -> dict[str, Any]:
        """The model's own starting values, and no shift."""
        shift = {"shift": 0.0} if self.shift else {}
        return self.prefixed({**getattr(self.inner, "defaults", {}), **shift})

    def limits(self) -> Mapping[str, tuple[float, float]]:
        is_known = self.shift and self.response_x
        return {**self.inner.bounds, **({"shift": (-self._reach, self._reach)} if is_known else {})}

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        return self.inner.derived(**{name: values[name] for name in self.inner.parameters})

    def anchored(self, x: Any) -> Self:
        """With the response placed on this x, unless it has its own."""
        distinct, model = distinct_x(x, "A convolved model"), self.model
        if isinstance(model, Shape | FormulaModel):
            own_x = np.array([0.0, np.ptp(distinct)]) if self.causal else x
            model = pf.as_model(model, own_x)
        if self.response_x:
            return self if model == self.model else attrs.evolve(self, model=model)
        return attrs.evolve(self, model=model, response_x=self._places_on(x, distinct))

    def _places_on(self, x: Floats, distinct: Floats) -> Floats:
        """The x of the response. One that only blurs is centred on its mean."""
        heights = np.array(self.response)
        if x.ndim != 1 or len(x) - len(heights) not in (0, 1):
            gaps = np.diff(distinct)
            if self.causal or x.ndim != 1 or np.ptp(gaps) > _EVEN * gaps.mean():
                raise pf.InputError(
                    f"The response has {len(heights)} values, and the data's x has shape "
                    f"{x.shape}. Give a value for each point or bin, or give response_x."
                )
            x = np.arange(len(heights), dtype=float) * math.copysign(gaps.mean(), x[-1] - x[0])
        return x if self.causal else x - response_from(heights, x).mean

    @cached_property
    def _response(self) -> Response:
        if not self.response_x:
            raise pf.InputError(
                "The response has no x yet. Give response_x, or use model.anchored(x)."
            )
        return response_from(np.array(self.response), np.array(self.response_x))

    @cached_property
    def _reach(self) -> float:
        """The largest shift."""
        return float(_SHIFT_WIDTHS * self._response.width if self.shift is True else self.shift)

    def curve(self, x: Floats, **values: Any) -> Any:
        """The convolution at x, as a cubic spline on the response's own lattice."""
        response = self._response
        margin = math.ceil(self._reach / response.spacing) + 2 if self.shift else 0
        places = (np.asarray(x, float) - response.first) / response.spacing + margin
        low, high = np.nanmin(places), np.nanmax(places)
        if not high - low + margin < _MOST_CELLS:
            raise pf.InputError(
                f"x must be finite, and span fewer than {_MOST_CELLS} steps of the response's x. "
                "Are both in the same unit?"
            )
        kernel = response.shifted(values["shift"], margin) if self.shift else response.coefficients
        # Only these cells of the model's own x can reach these places through the kernel.
        first, last = math.floor(low) - kernel.shape[-1] - 2, math.ceil(high) + 2
        if self.causal:
            first, last = max(first, 0), max(last, 0)
        full = convolution(self._moments(first, last, values), kernel)
        own = places.ravel() - (first - 1)  # the first moment is that of the B-spline before
        matrix = b_splines_at(np.maximum(own, 1), full.shape[-1])
        matrix.data[np.repeat(own < 1, 4)] = 0.0  # long before a decay starts
        return applied(matrix, full, places.shape)

    def _moments(self, first: int, last: int, values: pf.Values) -> Any:
        """The integrals of the model times each B-spline, over these cells of the lattice.

        The jump at the start of a decay lies between two cells, and so costs no accuracy.
        """
        places, matrix = _quadrature(last - first + 1, self.nodes)
        heights = self.inner.at((first + places) * self._response.spacing, values)
        return applied(matrix, heights * np.ones(len(places)), matrix.shape[:1])

    def scales(self, values: Columns, curves: Curves) -> Columns:
        found = self.inner.prefixed(self.inner.scales(self.inner.own(values), curves))
        return found | {"shift": self._response.width} if self.shift else found

    def given(self, values: pf.Values) -> Self:
        if self.is_opaque:
            return self
        own = {n: values[self.prefix + n] for n in self.names if self.prefix + n in values}
        return attrs.evolve(self, model=self.inner.given(own))

    def search(self, curves: Curves) -> list[Columns]:
        """The model's own search: in the tail of a decay, or as if a peak were not blurred."""
        response = self._response
        seen, is_tail = curves, curves.x >= response.mode + response.width / 2
        if self.causal and is_tail.sum() > len(self.names):
            seen = curves.part(is_tail)
        seen = attrs.evolve(seen, x=seen.x - response.mode)
        shift = {"shift": np.zeros((len(curves), 1))} if self.shift else {}
        proposals = [self.inner.prefixed(found) | shift for found in self.inner.search(seen)]
        if not (self.linear and proposals[0]):
            return proposals
        best, _ = best_of([attrs.evolve(self, prefix="")], curves, proposals)
        return [{name: column for name, column in best.items() if name not in self.linear}]

    def guess_many(self, data: pf.Data, ys: Floats) -> dict[str, Floats]:
        """A function or formula starts from its defaults, or from `start`."""
        return {} if self.is_opaque else super().guess_many(data, ys)

    def __str__(self) -> str:
        return self.described(str(self.inner))


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"convolved": Convolved}
