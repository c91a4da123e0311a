"""An instrument's measured response, checked and made into a smooth curve of unit area."""

from typing import Any, NamedTuple

import numpy as np
from scipy import interpolate, ndimage

import plugfit as pf
from plugfit.inputs import as_numbers
from plugfit.kernels import Floats

from ...kit.shapes.lattice import convolution, even_count

_PADDING = 28  # zeros at each end, over which a spline's ringing falls to rounding
_ROUNDING = 1e-14  # of the largest coefficient: less could only make a density negative
_EVEN = 0.01  # of a spacing: points that lie this near to even ones were rounded in a file


class Response(NamedTuple):
    """A response on an even lattice.

    Attributes:
        first, spacing: the x of the first coefficient, and the distance between two.
        coefficients: add up to 1. Smoothed twice by the cubic B-spline, they give the response.
        mode, width: the x of its top, and its full width at half height.
        mean: its centroid.
    """

    first: float
    spacing: float
    coefficients: Floats
    mode: float
    width: float
    mean: float

    def shifted(self, shift: Any, margin: int) -> Any:
        """The coefficients when it is moved along x, with `margin` more at each end.

        They are NaN for a shift beyond the margin, which would cut the response off.
        """
        cells = shift / self.spacing
        distances = np.abs(np.arange(-margin, margin + 1) - cells)
        outer, inner = np.maximum(2 - distances, 0), np.maximum(1 - distances, 0)
        b_spline = (outer**3 - 4 * inner**3) * np.where(abs(cells) <= margin - 1, 1 / 6, np.nan)
        return convolution(b_spline, _interpolating(self.coefficients))


def _interpolating(values: Floats, order: int = 3) -> Floats:
    """The coefficients of the B-splines that pass through these values."""
    coefficients = ndimage.spline_filter1d(values, order)
    return np.where(np.abs(coefficients) < _ROUNDING * coefficients.max(), 0.0, coefficients)


def checked_column(name: str, given: Any) -> tuple[float, ...]:
    """As a tuple, which a frozen model can compare and save."""
    if isinstance(given, str):
        raise pf.InputError(
            f"{name} is {given!r:.60}, but must be numbers. Only a config can name a column here."
        )
    if hasattr(given, "units") or hasattr(given, "unit") or np.ma.is_masked(given):
        raise pf.InputError(f"{name} must be plain numbers, with no unit and no mask.")
    column = as_numbers(name, given)
    if column.ndim != 1 or len(column) < 2 or column.dtype.kind == "c":
        raise pf.InputError(f"{name} must be one row of two or more real numbers.")
    if (is_bad := ~np.isfinite(column)).any():
        raise pf.InputError(f"{name} is not finite in {pf.rows_where(is_bad)}.")
    return tuple(column.tolist())


def response_from(heights: Floats, x: Floats) -> Response:
    """From heights at these x, or from counts between these edges."""
    is_binned = len(x) == len(heights) + 1
    if not is_binned and len(x) != len(heights):
        raise pf.InputError(
            f"The response has {len(heights)} values, but its x has {len(x)}. Give response_x with "
            "an x for each value, or with the edges of its bins."
        )
    if not is_binned:
        order = x.argsort()
        x, heights = x[order], heights[order]
    if not (np.diff(x) > 0).all():
        raise pf.InputError("The x of a response must all differ, and the edges of its bins rise.")
    even = np.linspace(x[0], x[-1], even_count(x))
    spacing = (x[-1] - x[0]) / (len(even) - 1)
    if len(even) != len(x) or np.abs(x - even).max() > _EVEN * spacing:
        curve = np.append(0, heights.cumsum()) if is_binned else heights
        curve = interpolate.CubicSpline(x, curve)(even)
        heights = np.diff(curve) if is_binned else curve
    if not heights.sum() > 0:
        raise pf.InputError("The response must have a positive area.")
    heights, middles = heights / heights.sum(), even[: len(heights)] + is_binned * spacing / 2
    first, last = np.flatnonzero(heights)[[0, -1]]
    padded = np.pad(heights[first : last + 1], _PADDING)
    # A bin's mean of a cubic spline is the value of a quartic one with the same coefficients.
    coefficients = _interpolating(_interpolating(padded, 3 + is_binned))
    return Response(
        first=middles[first] - _PADDING * spacing,
        spacing=spacing,
        coefficients=coefficients,
        mode=middles[heights.argmax()],
        width=spacing * np.sum(heights >= heights.max() / 2),
        mean=middles[0] + heights @ (middles - middles[0]),
    )
