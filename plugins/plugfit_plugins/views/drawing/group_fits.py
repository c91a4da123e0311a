"""The data and curves of a batch's fits, each of which is made again for the picture."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import plugfit as pf

from .coordinates import Coordinate, words_for
from .dataset import datasets_of
from .fit_options import FitOptions
from .layout import MOST_PANELS, chosen
from .small_panels import MOST_SMALL_PANELS, Cell, draw_grid
from .stacks import draw_stacks

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def summary_of(fits: pf.Fits) -> list[str]:
    """A note on the fits that are not ok, if there are any."""
    return [] if fits.ok.all() else [fits.summary().removesuffix(" See .ok and .flags.")]


def draw_groups(fits: pf.Fits, settings: FitOptions) -> Figure:
    """In a grid of small panels, unless another kind of plot is asked for."""
    if settings.kind == "map":
        raise pf.InputError('A map is of one fit. Use fits[0].plot(kind="map"), or leave out kind.')
    is_grid = settings.kind == "grid" or not (settings.kind or settings.needs_large_panels)
    most = MOST_SMALL_PANELS if is_grid or settings.overlay else MOST_PANELS
    total, notes = fits.ok.size, summary_of(fits) if settings.ax is None else []
    places = [*range(min(total, most))]
    if settings.dataset is not None:
        places = _places_of(fits, settings.dataset)
    elif total > most:
        notes = [f"The first {most} of {total:,} fits. Choose others with dataset=.", *notes]
    cells = [_cell(fits, place) for place in places]
    if is_grid:
        return draw_grid(cells, settings, (), notes)
    datasets = {
        cell.title + ": NOT ok" * bool(cell.flag): cell.dataset for cell in cells if cell.dataset
    }
    if not datasets:
        raise pf.InputError(f"None of these fits was made. {cells[0].flag}")
    return draw_stacks(datasets, settings, (), notes)


def _places_of(fits: pf.Fits, asked: Any) -> list[int]:
    """In the flattened batch, from labels or their text; or without labels, from indices."""
    labels = fits.labels or [i if len(i) > 1 else i[0] for i in np.ndindex(fits.shape or 1)]
    known = {words_for(label): place for place, label in enumerate(labels)}
    is_one = not np.iterable(asked) or isinstance(asked, str)
    is_one = is_one or (isinstance(asked, tuple) and words_for(asked) in known)
    asked = [tuple(one) if isinstance(one, list) else one for one in ([asked] if is_one else asked)]
    return [known[name] for name in chosen("dataset", [*map(words_for, asked)], known)]


def _cell(fits: pf.Fits, place: int) -> Cell:
    index = tuple(map(int, np.unravel_index(place, fits.shape)))
    if fits.labels is not None:
        result, title = fits[fits.labels[place]], words_for(fits.labels[place])
    else:
        axes = (Coordinate.of(name, labels, False) for name, labels in fits.coords.items())
        names = [f"{axis.title} = {axis.name_at(i)}" for axis, i in zip(axes, index, strict=False)]
        result, title = fits[index], ", ".join(names) or f"fit {words_for(index)}"
    flag = "" if fits.ok[index] else next(iter(result.flags), "It is flagged in the batch.")
    return Cell(title, next(iter(datasets_of(result)), None), flag)
