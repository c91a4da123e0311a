"""The options of a fit's plot."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

import plugfit as pf

from ...kit import options
from .layout import LabelledOptions, choice, is_level, text


def _are_bins(value: Any) -> bool:
    bins = np.asarray(value)
    if not bins.ndim:
        return bins.dtype.kind in "iu" and 1 <= value <= 10_000
    is_list = bins.dtype.kind in "iuf" and bins.ndim == 1 and len(bins) > 1
    return bool(is_list and np.isfinite(bins).all() and np.all(bins[1:] > bins[:-1]))


def _are_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)


def _is_color(value: Any) -> bool:
    from matplotlib.colors import is_color_like

    return is_color_like(value)


@attrs.frozen(kw_only=True)
class FitOptions(LabelledOptions):
    """The options of `Result.plot`, beside those of every plot.

    Options:
        kind: "curves"; "nyquist" or "bode" for complex y; "grid" for many data sets; or "map" for
            events or a histogram of two predictors.
        band, level: "confidence", "prediction" or False; and the band's probability.
        components: draw each part of a sum of models.
        left_out: draw the masked points and those out of range, faintly.
        residuals: draw them under the fit. By default, unless each fit is given just one Axes.
        legend: whether to draw one.
        label, color: of this fit, beside others in one Axes.
        xscale, yscale: "linear" or "log". By default "log" if the data span decades.
        curves: a name for each, of a model that gives several at once.
        dataset, overlay: of several data sets, those to show, and whether they share one panel.
        against: for the x axis: the name of a predictor or a column, "fitted value" or "row".
        bins: for events and for trials that are to be pooled, a number of bins or their edges.
        impedance: whether complex y is one, so that a Nyquist plot has −Im y upward.
        columns: how many panels go side by side.
        share: whether the panels of a grid have the same axes. By default, where that suits them.
        coords: of a global fit's rows: for each leading axis, its title and its labels.
    """

    kind: str | None = options.one_of(None, "curves", "nyquist", "bode", "grid", "map")
    band: bool | str = choice(True, True, False, "confidence", "prediction")
    level: float = options.checked(pf.ONE_SIGMA, is_level, "a probability, such as 0.95")
    components: bool = options.switch(True)
    left_out: bool = options.switch(True)
    residuals: bool | None = choice(None, True, False)
    legend: bool = options.switch(True)
    label: str | None = text()
    color: str | Sequence[float] | None = options.checked(None, _is_color, "a matplotlib colour")
    xscale: str | None = options.one_of(None, "linear", "log")
    yscale: str | None = options.one_of(None, "linear", "log")
    curves: Sequence[str] | None = options.checked(None, _are_names, "a list of names")
    dataset: Any = None
    overlay: bool | None = choice(None, True, False)
    against: str | None = text()
    bins: int | Sequence[float] | None = options.checked(
        None, _are_bins, "a number of bins, or their rising edges"
    )
    impedance: bool | None = choice(None, True, False)
    columns: int | None = options.whole(None)
    share: bool | None = choice(None, True, False)
    coords: Mapping[str, Any] | None = options.checked(
        None, lambda value: isinstance(value, Mapping), 'a dict such as {"wavelength": values}'
    )

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Also refuses an option that asks for what this kind of plot does not have."""
        settings, of_curves = super().of(given), ("band", "level", "components", "against")
        unused = {"nyquist": (*of_curves, "yscale"), "bode": of_curves}.get(settings.kind or "")
        for name in unused or ():
            if given.get(name):
                raise pf.InputError(f"A {settings.kind} plot has no use for {name}. Leave it out.")
        if unused is None and settings.impedance is not None:
            raise pf.InputError('impedance is for kind="nyquist" or "bode". Leave it out.')
        return settings

    def refuse(self, name: str, use: str) -> None:
        """An option that this plot has no use for, if it was given."""
        if getattr(self, name) is not None:
            raise pf.InputError(f"{name} is for {use}. Leave it out.")

    @property
    def needs_large_panels(self) -> bool:
        """Whether the options ask for what a grid of small panels does not have."""
        return bool(self.residuals or self.overlay or 0 < len(self.axes) <= 2)

    @property
    def has_edges(self) -> bool:
        """Whether `bins` holds their edges, and not their number."""
        return np.iterable(self.bins)

    @property
    def band_kind(self) -> str | bool:
        """`band`, with True spelled out."""
        return "confidence" if self.band is True else self.band
