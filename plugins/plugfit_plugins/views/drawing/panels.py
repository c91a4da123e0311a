"""One panel of a fit's plot, of each kind: its series, its stack of Axes and their labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np

import plugfit as pf

from . import charts, events, histograms, outcomes, phasors, series
from .curves import CurveMaker
from .dataset import FittedDataset
from .fit_options import FitOptions
from .layout import LEFT_OUT, MOST_PANELS, AxesGrid, legend_label, percent, text_color
from .left_out import draw_left_out
from .series import Series

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDE_SWEEP = 10  # frequencies or magnitudes that span this factor get a logarithmic axis
_ANGLES = 15, 30, 45, 90, 180, 360  # steps between the ticks of a phase


def binned_axes(dataset: FittedDataset) -> list[str]:
    """The names of the predictors of events or of a histogram; none for measurements."""
    if dataset.data.y is None:
        return [*events.axes_of_events(dataset.data)]
    return [*histograms.edges_of(dataset)]


def projections(dataset: FittedDataset, settings: FitOptions) -> list[FitOptions]:
    """The options of each panel that a data set needs: one for each axis of its bins."""
    if settings.against is not None or len(names := binned_axes(dataset)) < 2:
        return [settings]
    if settings.has_edges:
        raise pf.InputError("Edges of bins are for one predictor. Choose it with against=.")
    return [attrs.evolve(settings, against=name) for name in names]


def _binned(maker: CurveMaker, names: Sequence[str], settings: FitOptions) -> Series:
    """Along the chosen axis, or else the first."""
    if maker.band == "prediction":
        raise pf.InputError('A density has no prediction band. Use band="confidence".')
    name = settings.against if settings.against and len(names) > 1 else names[0]
    if name not in names:
        raise pf.InputError(f"against is {name!r}. {pf.suggest(name, names)}")
    if maker.dataset.data.y is None:
        if len(names) > 2 and settings.band is True:  # it takes seconds, so only on request
            maker = attrs.evolve(maker, band=False)
        return events.events(maker, name, settings.bins, settings.xscale)
    return histograms.histogram(maker, name, settings.xscale)


def series_of(dataset: FittedDataset, settings: FitOptions, has_band: bool = True) -> list[Series]:
    """What is to be drawn of a data set. For Nyquist and Bode plots, y stays complex."""
    data, is_complex_kind = dataset.data, settings.kind in ("nyquist", "bode")
    if is_complex_kind and (data.y is None or data.y.dtype.kind != "c"):
        raise pf.InputError(f"A {settings.kind} plot is for complex y, and these data are real.")
    band = has_band and not is_complex_kind and settings.band_kind
    maker = CurveMaker(dataset, band, settings.level, settings.components and not is_complex_kind)
    if names := binned_axes(dataset):
        return [_binned(maker, names, settings)]
    if not is_complex_kind:
        found = series.measurements(maker, settings.against, settings.xscale, settings.curves)
        return [outcomes.pooled(part, settings.bins) for one in found for part in one.parts()]
    if len(dataset.predictors) != 1:
        raise pf.InputError(f"A {settings.kind} plot needs one x that varies: the frequency.")
    (x,) = dataset.predictors.values()
    is_wide = x.min() >= 0 and x.max() >= _WIDE_SWEEP * x[x > 0].min(initial=np.inf)
    scale = settings.xscale or ("log" if is_wide else "linear")
    return series.measurements(maker, None, scale, settings.curves)


def draw_fits(ax: Axes, group: Sequence[Series], settings: FitOptions) -> list[Any]:
    """The data with their curves, on scales that have been set. Gives the data's colours."""
    colors = _colors(ax, len(group), settings.color)
    is_alone = len(group) == 1 and settings.label is None
    data_colors = [text_color()] if is_alone else colors
    band_name = f"{percent(settings.level)} {settings.band_kind} band"
    own = (settings.label or "") if settings.math else legend_label(settings.label or "")
    for one, color, data_color in zip(group, colors, data_colors, strict=True):
        name = f"{own} {legend_label(one.name)}".strip() * (len(group) <= MOST_PANELS)
        charts.draw_fit(ax, one, None if is_alone else name, color, data_color, band_name)
    faint = [(s.left_out, c) for s, c in zip(group, data_colors, strict=True) if s.left_out]
    if faint and settings.left_out:
        draw_left_out(ax, [own for own, _ in faint], [color for _, color in faint], LEFT_OUT)
    return data_colors


def _colors(ax: Axes, count: int, asked: Any) -> list[Any]:
    import matplotlib

    if asked is not None:
        return [asked] * count
    if count > 10:
        return list(matplotlib.colormaps["viridis"](np.linspace(0, 0.9, count)))
    earlier = sum(line.get_zorder() == charts.FIT_LAYER for line in ax.lines)
    return [f"C{earlier + place}" for place in range(count)]


def _stack(axes: AxesGrid, group: Sequence[Series], settings: FitOptions) -> None:
    """Axes above each other get one x axis, with its numbers and its label at the bottom."""
    top, bottom = axes[0], axes[-1]
    for ax in axes[1:]:
        if not ax.get_shared_x_axes().joined(top, ax):
            ax.set_xscale(top.get_xscale())
            ax.sharex(top)
    charts.set_x_scale(list(axes), group, settings.xscale)
    for ax in axes[:-1]:
        ax.tick_params(labelbottom=False, which="both")
        ax.xaxis.get_offset_text().set_visible(False)
    top.figure.align_ylabels(axes)
    default = "" if bottom.get_xlabel() else group[0].xlabel
    settings.write(bottom.set_xlabel, settings.xlabel, default)


def _draw_curves(axes: AxesGrid, group: Sequence[Series], settings: FitOptions) -> None:
    main, *below = axes
    _stack(axes, group, settings)
    charts.set_y_scale(main, settings.yscale, charts.wants_log_y(group))
    colors = draw_fits(main, group, settings)
    for ax in below:
        charts.draw_residuals(ax, group, colors)
    settings.write(main.set_ylabel, settings.ylabel, "" if main.get_ylabel() else group[0].ylabel)


def _is_impedance(group: Sequence[Series], settings: FitOptions) -> bool:
    return phasors.is_impedance(group) if settings.impedance is None else settings.impedance


def _name_part(
    setter: Callable[..., object], pattern: str, group: Sequence[Series], settings: FitOptions
) -> None:
    """Label an axis with a part of the complex quantity. `pattern` has its {name} and {unit}."""
    label = settings.ylabel or group[0].ylabel
    if label == "y" and _is_impedance(group, settings):
        label = "Z"
    name, unit = phasors.name_and_unit(label)
    words = pattern.format(name=name, unit=unit)
    settings.write(setter, settings.ylabel and words, words)


def _draw_nyquist(axes: AxesGrid, group: Sequence[Series], settings: FitOptions) -> None:
    main, is_flipped = axes[0], _is_impedance(group, settings)
    if settings.impedance is None and main.get_ylabel().startswith(("Im ", "−Im ")):
        is_flipped = main.get_ylabel().startswith("−")  # as the fits that are there already
    loci = [phasors.nyquist(one, is_flipped) for one in group]
    colors = draw_fits(main, loci, settings)
    for locus in loci:  # a resonance's loop is shown whole, even if no point lies on its far side
        main.update_datalim(np.column_stack([locus.curve.x, locus.curve.y]))
    main.autoscale_view()
    main.set_aspect("equal", adjustable="datalim")
    _name_part(main.set_xlabel, "Re {name}{unit}", group, settings)
    _name_part(main.set_ylabel, "−" * is_flipped + "Im {name}{unit}", group, settings)
    if len(axes) > 1:
        _stack(axes[1:], group, settings)
        charts.draw_residuals(axes[1], group, colors)
        main.figure.align_ylabels(axes)


def _draw_bode(axes: AxesGrid, group: Sequence[Series], settings: FitOptions) -> None:
    from matplotlib.ticker import MultipleLocator

    upper, lower, *below = axes
    _stack(axes, group, settings)
    magnitudes = [phasors.magnitude(one) for one in group]
    sizes = np.concatenate([one.y for one in magnitudes])
    charts.set_y_scale(upper, settings.yscale, 0 < _WIDE_SWEEP * sizes.min() <= sizes.max())
    colors = draw_fits(upper, magnitudes, settings)
    draw_fits(lower, [phasors.phase(one) for one in group], settings)
    turn = np.ptp(lower.get_ylim())
    if steps := [step for step in _ANGLES if 2.5 * step <= turn <= 6 * step]:
        lower.yaxis.set_major_locator(MultipleLocator(steps[0]))
    _name_part(upper.set_ylabel, "|{name}|{unit}", group, settings)
    settings.write(lower.set_ylabel, None, "phase (°)")
    for ax in below:
        charts.draw_residuals(ax, group, colors)


def _nyquist_height(everything: Sequence[Series]) -> tuple[float, ...]:
    """With equal scales, a flat arc needs a flat panel."""
    y = np.concatenate([one.y for one in everything])
    return (float(np.clip(np.nan_to_num(5.5 * np.ptp(y.imag) / np.ptp(y.real)), 2.4, 4.5)),)


class Kind(NamedTuple):
    """How a panel is drawn; its number of Axes without the residuals; their heights in inches."""

    draw: Callable[[AxesGrid, Sequence[Series], FitOptions], None]
    depth: int
    heights: Callable[[Sequence[Series]], tuple[float, ...]]


KINDS = {
    "curves": Kind(_draw_curves, 1, lambda _: (3,)),
    "nyquist": Kind(_draw_nyquist, 1, _nyquist_height),
    "bode": Kind(_draw_bode, 2, lambda _: (2, 2)),
}


def overlaid(groups: dict[str, list[Series]]) -> list[Series]:
    """Those of several data sets, named for one panel. Bins of unlike widths become densities."""
    found = [
        attrs.evolve(one, name=f"{label} {one.name}".strip())
        for label, group in groups.items()
        for one in group
    ]
    is_alike = len({one.ylabel for one in found}) == 1
    return found if is_alike else [one.as_density() for one in found]
