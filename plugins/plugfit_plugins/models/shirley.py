"""The Shirley background of a photoelectron spectrum."""

from typing import Any, ClassVar, Self

import attrs
import numpy as np
from scipy import sparse

import plugfit as pf
from plugfit.kernels import Floats

from ..kit import options
from ..kit.shapes import Curves, Shape
from ..kit.shapes.lattice import applied, b_splines_at, even_count
from ..kit.shapes.preparation import distinct_x
from .combining.follower import Follower

_FEWEST_POINTS = 256  # of the grid, so that the integral is right where the data are sparse too
_END_SHARE = 0.03  # of the points, which show the level at each end of the data
_ITERATIONS = 6  # of Shirley's own method


def _is_grid(grid: Any) -> bool:
    if np.shape(grid) != (3,) or not all(map(options.is_number, grid)):
        return False
    low, high, points = grid
    return bool(low < high and points == int(points) and 2 <= points <= 1e8)


def _integrator(places: Floats, count: int) -> Any:
    """The matrix from `count` running sums to the integral from place 1 to each of these places.

    The sums are the midpoint rule. Less an eighth of their second difference, they are the
    coefficients of a spline that is right to fourth order.
    """
    weights = [-1 / 8, 1 + 2 / 8, -1 / 8]
    corrected = sparse.diags_array(weights, offsets=[-1, 0, 1], shape=(count - 1, count))
    here, start = (b_splines_at(each, count - 1) for each in (places, np.ones(len(places))))
    return (here - start) @ corrected


@attrs.frozen(slots=False)
class Shirley(Follower):
    """step times the running integral of the peaks that it is added to.

    It follows each peak, function and formula in its sum, and no other background.

    Options:
        side: "right" integrates from the lowest x, so a positive step leaves the background
            higher at high x, as on a scale of binding energy. "left" integrates from the highest x.
        grid: (low, high, points) of the even grid of the integral; by default it fits the data.
    """

    side: str = options.one_of("right", "left")
    grid: tuple[float, float, int] | None = options.checked(
        None,
        _is_grid,
        "(low, high, points)",
        converter=lambda grid: tuple(grid) if isinstance(grid, list | np.ndarray) else grid,
    )
    names: ClassVar = ("step",)

    @property
    def defaults(self) -> dict[str, float]:
        """For peaks that are functions, where there is no guess."""
        return self.prefixed({"step": 0.0})

    @property
    def placed_by_x(self) -> tuple[str, ...]:
        return () if self.grid else ("grid",)

    def anchored(self, x: Any) -> Self:
        """The background with a grid across this x, unless one was stated."""
        if self.grid:
            return self
        x = distinct_x(x, "A Shirley background")
        points = max(even_count(x), _FEWEST_POINTS)
        return attrs.evolve(self, grid=(float(x[0]), float(x[-1]), points))

    def follows(self, part: Shape) -> bool:
        return part.is_peak or part.is_opaque

    def following(self, x: Any, values: pf.Values) -> Any:
        if not self.leaders:
            raise pf.InputError(
                'A Shirley background follows peaks. Add it to some, as in "voigt + shirley".'
            )
        if not self.grid:
            raise pf.InputError(
                "The Shirley background has no range to integrate over. Use model.anchored(x)."
            )
        low, high, points = self.grid
        start, end = (low, high) if self.side == "right" else (high, low)
        spacing = (end - start) / (points - 1)
        # A point lies halfway between each two of the grid, and two lie beyond each end.
        middles = start + spacing * np.arange(-1.5, points + 1)
        peaks: Any = sum(part.at(middles, values) for part in self.leaders)
        places = np.clip((np.asarray(x, float) - start) / spacing, 0, points - 1) + 1
        matrix = abs(spacing) * _integrator(places.ravel(), len(middles))
        return applied(matrix, np.cumsum(peaks, axis=-1), places.shape)

    def stand_ins(self, curves: Curves) -> list[Floats]:
        """A level, and the step that Shirley's iteration (1972) finds from the data alone."""
        y, ends = curves.target / curves.gain, max(1, int(_END_SHARE * len(curves.x)))
        left, right = (end.mean(axis=1, keepdims=True) for end in (y[:, :ends], y[:, -ends:]))
        widths, level = np.diff(curves.x, prepend=curves.x[0]), np.minimum(left, right)
        for _ in range(_ITERATIONS):
            areas = np.cumsum(np.abs(y - level) * widths, axis=1)
            share = np.nan_to_num(areas / areas[:, -1:])
            level = left + (right - left) * share
        return [np.ones(len(curves.x)), share]

    def __str__(self) -> str:
        return self.described(*["side='left'"] * (self.side == "left"))


@pf.hookimpl
def plugfit_models() -> dict[str, type]:
    return {"shirley": Shirley}
