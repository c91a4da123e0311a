"""The search that all steps share."""

from typing import Any, ClassVar

import attrs
import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .base import Shape
from .boxes import box_sums
from .curves import Columns, Curves, Value

# Candidates: where each lies among the points, and over what share of them it rises.
_QUANTILES = np.concatenate([(np.arange(count) + 0.5) / count for count in (3, 7, 17)])
_SHARES = np.repeat([0.6, 0.25, 0.1], (3, 7, 17))


@attrs.frozen(slots=False)
class Step(Shape):
    """From 0 up to `height`, most steeply at `center`; the other way for a negative `rate`.

    A subclass writes `rise`, from 0 to 1 and steepest at 0, and states its `rise_width`.
    """

    rise: ClassVar[Any]
    rise_width: ClassVar[float]  # from 10% to 90%
    linear: ClassVar = ("height",)
    search_order: ClassVar = 1

    def curve(self, x: Floats, height: Value, center: Value, rate: Value) -> Floats:
        """height·rise(rate·(x - center))."""
        return height * self.rise((x - center) * rate)

    def quantities(self, values: pf.Values) -> dict[str, Any]:
        """The `width` in x over which it rises from 10% to 90%."""
        return {"width": self.rise_width / abs(values["rate"])}

    def search(self, curves: Curves) -> list[Columns]:
        """The best of a few dozen rising and falling steps; among many terms, also a jump."""
        x = curves.x
        ranks = np.linspace(0, 1, len(x))
        centers = np.interp(_QUANTILES, ranks, x)
        widths = np.interp(_QUANTILES + _SHARES / 2, ranks, x)
        widths -= np.interp(_QUANTILES - _SHARES / 2, ranks, x)
        rates = self.rise_width / np.where(widths > 0, widths, _SHARES * curves.span)
        z = (x - centers[:, None]) * rates[:, None]
        scores = curves.scores(self.rise(np.concatenate([z, -z])))
        scores[:, : len(rates)] *= 1 + 1e-6  # where both ways fit alike, keep rate > 0
        is_falling, best = np.divmod(scores.argmax(axis=1)[:, None], len(rates))
        smooth = {"center": centers[best], "rate": rates[best] * (1 - 2 * is_falling)}
        has_flexible_background = curves.basis.shape[1] > 2 and len(x) > 2
        return [smooth, self._sharp(curves)] if has_flexible_background else [smooth]

    def _sharp(self, curves: Curves) -> Columns:
        """The best jump between two points. Other terms cannot mimic one, as they can a slope."""
        x, count = curves.x, len(curves.x)
        starts = np.arange(1, count)
        stops = np.full_like(starts, count)
        best = np.abs(curves.matches(lambda a: box_sums(a, starts, stops))).argmax(axis=1)[:, None]
        rate = self.rise_width / (curves.span * max(0.04, 4 / count))
        return {"center": (x[best] + x[best + 1]) / 2, "rate": np.full(best.shape, rate)}

    def scales(self, values: Columns, curves: Curves) -> Columns:
        return {"center": 0.5 * self.rise_width / np.abs(values["rate"])}
