"""The search that all peaks share."""

from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np

from plugfit.kernels import Floats

from .. import options
from .base import PEAK_ORDER, Shape
from .boxes import box_sums, boxes, center_and_width
from .curves import Columns, Curves


@attrs.frozen(slots=False)
class Peak(Shape):
    """A peak or dip with a `height`, a `center`, and the widths that are named in `positive`.

    Each width starts at its entry in `width_shares` times a rough half-width at half height.
    A peak with further parameters, such as a skew, starts them in `resembling`.
    """

    linear: ClassVar = ("height",)
    width_shares: ClassVar[Sequence[float]] = (1.0,)
    search_order: ClassVar = PEAK_ORDER

    def search(self, curves: Curves) -> list[Columns]:
        """The box that fits best; on a background, both the best peak and the best dip."""
        starts, stops = boxes(len(curves.x), 1.6)
        matches = curves.matches(lambda values: box_sums(values, starts, stops))
        if curves.basis.shape[1]:  # on a background, a peak's flank can look like a dip
            choices = [matches.argmax(axis=1), matches.argmin(axis=1)]
        else:
            choices = [np.abs(matches, out=matches).argmax(axis=1)]
        proposals = []
        for best in choices:
            center, width = center_and_width(curves.x, starts[best, None], stops[best, None])
            proposals.append(self.resembling(center, width, curves))
        return proposals

    def resembling(self, center: Floats, width: Floats, curves: Curves) -> Columns:
        """Values that give a peak of about this place and half-width."""
        shares = zip(self.positive, self.width_shares, strict=True)
        return {"center": center, **{name: share * width for name, share in shares}}

    def scales(self, values: Columns, curves: Curves) -> Columns:
        return {"center": sum(values[name] for name in self.positive)}


@attrs.frozen(slots=False)
class TailedPeak(Peak):
    """A peak with a long tail on a side that is known beforehand.

    Options:
        tail: "left" for a tail towards low x, or "right".
    """

    tail: str = options.one_of("left", "right")

    @property
    def side(self) -> float:
        """The factor of x - center that puts the tail at negative values."""
        return 1.0 if self.tail == "left" else -1.0
