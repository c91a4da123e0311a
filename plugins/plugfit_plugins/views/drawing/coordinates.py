"""What goes along the axes of a batch or of a global fit's rows: numbers, or names."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plugfit.kernels import Floats

from .layout import AS_TEXT

if TYPE_CHECKING:
    from matplotlib.axis import Axis

_MOST_NAMES = 40  # along one axis; of more, every second or third is written
_LEVEL_LETTERS = 50  # names with more than these in all are turned upright


def words_for(label: Hashable) -> str:
    """A label as text. That of a group by several columns is a tuple."""
    if isinstance(label, tuple):
        return ", ".join(map(words_for, label))
    return f"{label:.12g}" if isinstance(label, float) else str(label)


class Coordinate(NamedTuple):
    """An axis's title and its places. If it has `names`, the places are 0, 1, 2 and so on."""

    title: str
    places: Floats
    names: list[str] | None = None

    @classmethod
    def of(cls, title: Hashable, labels: Any, is_ordered: bool) -> Coordinate:
        """Numbers stay numbers, unless they are to be `is_ordered` for a map and are not."""
        if all(isinstance(label, int | float | np.integer | np.floating) for label in labels):
            places = np.array(labels, float)
            is_flag = isinstance(labels[0], bool)
            if (
                np.isfinite(places).all()
                and not is_flag
                and (not is_ordered or is_monotonic(places))
            ):
                return cls(words_for(title), places)
        if np.asarray(labels[:1]).dtype.kind == "M":
            labels = np.datetime_as_string(labels, unit="auto")
        return cls(words_for(title), np.arange(len(labels), dtype=float), [*map(words_for, labels)])

    def name_at(self, place: int) -> str:
        """The label or the number there, as text."""
        return self.names[place] if self.names else f"{self.places[place]:.5g}"

    def mark(self, axis: Axis) -> None:
        """Write the names along an axis, or keep the ticks of whole numbers whole."""
        from matplotlib.ticker import MaxNLocator

        if self.names is not None:
            step = -(-len(self.names) // _MOST_NAMES)
            names = self.names[::step]
            is_upright = axis is axis.axes.xaxis and sum(map(len, names)) > _LEVEL_LETTERS
            style = {"rotation": 90 * is_upright, "fontsize": "small", **AS_TEXT}
            axis.set_ticks(self.places[::step], names, **style)
        elif axis.get_scale() == "linear" and np.all(self.places % 1 == 0):
            axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))


def is_monotonic(places: Floats) -> bool:
    """Whether they rise or fall all the way."""
    steps = np.diff(places)
    return bool(np.all(steps > 0) or np.all(steps < 0))
