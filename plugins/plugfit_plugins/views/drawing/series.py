"""Turn each kind of data set into points with a curve: measurements, histograms and events."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats, Ints

from ...kit.quadrature import gauss_legendre
from .curves import CurveMaker, FittedCurve
from .dataset import ROW, FittedDataset, count_bars, deviance_residuals
from .left_out import LeftOut
from .primitives import is_dilution_series, spaced, suits_log, suits_log_x

FITTED = "fitted value"
MOST_OUTPUTS = 6
_MOST_BINS = 100


@attrs.frozen(eq=False, kw_only=True)
class Series:
    """Points with their fitted curve and residuals, ready to draw. `is_log` is of the x axis."""

    name: str = ""
    x: Floats
    y: Floats
    yerr: Floats | None = None
    xerr: Floats | None = None
    curve: FittedCurve
    left_out: LeftOut | None = None
    residuals: Floats
    residual_name: str = "residual / σ"
    outliers: NDArray[np.bool]
    outlier_name: str = ""
    xlabel: str = "x"
    ylabel: str = "y"
    is_log: bool
    note: str = ""

    def parts(self) -> list["Series"]:
        """Itself, or the two parts of a complex one."""
        if self.y.dtype.kind != "c":
            return [self]
        return [
            attrs.evolve(
                self,
                name=f"{self.name} {name}".strip(),
                x=part(self.x) if self.x.dtype.kind == "c" else self.x,
                y=part(self.y),
                residuals=part(self.residuals),
                left_out=self.left_out and self.left_out._replace(y=part(self.left_out.y)),
                curve=attrs.evolve(self.curve.changed(part), x=self.curve.x.real),
            )
            for name, part in (("real part", np.real), ("imaginary part", np.imag))
        ]


def _is_log(x: Floats, scale: str | None) -> bool:
    return suits_log(x) if scale is None else scale == "log"


def _given_outputs(dataset: FittedDataset) -> list[Ints]:
    """The given rows of each curve: several if y holds a few curves over one x."""
    shape = (dataset.data.whole or dataset.data).shape
    rows = np.arange(np.prod(shape)).reshape(shape)
    if rows.ndim == 2 and len(dataset.predictors) == 1:
        x = dataset.given_columns.get(next(iter(dataset.predictors)))
        if x is None:
            return [rows.ravel()]
        for table in rows, rows.T:
            first = np.broadcast_to(table[0], table.shape)
            if len(table) <= MOST_OUTPUTS and np.array_equal(x[table], x[first], equal_nan=True):
                return list(table)
    return [rows.ravel()]


def outputs(dataset: FittedDataset) -> list[Ints]:
    """The rows of each curve, numbered among those that count."""
    groups, whole = _given_outputs(dataset), dataset.data.whole
    return groups if whole is None else [np.flatnonzero(np.isin(whole.rows, g)) for g in groups]


def measurements(
    maker: CurveMaker, against: str | None, scale: str | None, names: Sequence[str] | None
) -> list[Series]:
    """Against the one predictor. With several, against the chosen one or else the fitted value."""
    dataset = maker.dataset
    columns = dataset.predictors | {ROW: dataset.data.counted(dataset.given_columns[ROW])}
    default = FITTED if len(dataset.predictors) > 1 else next(iter(columns))
    if (name := default if against is None else against) not in [*columns, FITTED]:
        raise pf.InputError(f"against is {name!r}. {pf.suggest(name, [*columns, FITTED])}")
    x = dataset.fitted if name == FITTED else columns[name]
    residuals, residual_name = dataset.residuals
    outliers, outlier_name = dataset.outliers
    found, groups, given_groups = [], outputs(dataset), _given_outputs(dataset)
    given_x = dataset.given_columns.get(name)
    is_log = scale == "log"
    if scale is None:  # a masked dose is still a step of its series
        is_log = suits_log_x(x.real) or (given_x is not None and is_dilution_series(given_x))
    if names is None:
        names = [f"y[{output}]" * (len(groups) > 1) for output in range(len(groups))]
    elif len(names) != len(groups):
        raise pf.InputError(
            f"curves has {len(names)} names, and the model gives {len(groups)} curves."
        )
    for output, rows in enumerate(groups):
        if not len(rows):
            continue
        if name == FITTED:
            curve = _diagonal(x)
        elif name == default:
            curve = maker.along(x, rows, is_log, output)
        else:
            bare = attrs.evolve(maker, band=False, components=False)
            curve = attrs.evolve(bare.own(x, rows), is_joined=False)
        sigma_x = dataset.data.sigma_x if name == default else None
        series = Series(
            name=names[output],
            x=x[rows],
            y=dataset.y[rows],
            yerr=None if dataset.bars is None else dataset.bars[:, rows],
            xerr=None if sigma_x is None else sigma_x.ravel()[rows],
            curve=curve,
            left_out=None if given_x is None else dataset.left_out(given_x, given_groups[output]),
            residuals=residuals[rows],
            residual_name=residual_name,
            outliers=outliers[rows],
            outlier_name=outlier_name,
            xlabel=dataset.title_of(name),
            ylabel=dataset.data.labels.get("y", "counts" if dataset.is_counts else "y"),
            is_log=is_log,
            note=_unseen(x[rows].real) if is_log else "",
        )
        found.append(series)
    return found


def _unseen(x: Floats) -> str:
    """A note on the points for which a logarithmic axis has no place."""
    count = np.count_nonzero(x <= 0) if x.min() < 0 else 0
    return f"Off this logarithmic axis: {count:,} of the {len(x):,} points." * bool(count)


def _diagonal(fitted: Floats) -> FittedCurve:
    """The line on which the data equal these fitted values, which may be complex."""
    is_complex = fitted.dtype.kind == "c"
    both = np.r_[fitted.real, fitted.imag] if is_complex else fitted
    ends = np.array([both.min(), both.max()])
    return FittedCurve(ends, ends * (1 + 1j) if is_complex else ends, None, {})


def histogram(maker: CurveMaker, edges: tuple[Floats, Floats], scale: str | None) -> Series:
    """Counts in the bins that were fitted."""
    dataset = maker.dataset
    is_log = _is_log(np.append(edges[0], edges[1][-1]), scale)
    noun = dataset.data.labels.get("y", "counts")
    series = _binned(maker, edges, dataset.y, dataset.fitted, 1.0, is_log, noun)
    if (whole := dataset.data.whole) is None or whole.edges is None:
        return series
    low, high = whole.edges
    places = np.arange(len(low))
    if (bins := dataset.left_out(places.astype(float), places)) is None or bins.yerr is None:
        return series
    low, high = low[bins.x.astype(int)], high[bins.x.astype(int)]
    factor = _unit(edges[1] - edges[0]) / (high - low)
    left_out = LeftOut(_centres(low, high, is_log), bins.y * factor, bins.yerr * factor)
    return attrs.evolve(series, left_out=left_out)


def events(maker: CurveMaker, bins: Any, scale: str | None) -> Series:
    """The events of an unbinned fit, binned for the picture alone."""
    dataset = maker.dataset
    x = dataset.data.x
    is_log = _is_log(x, scale)
    if np.ndim(bins):
        edges = np.asarray(bins, float)
    else:
        low, high = _window(dataset.data, is_log)
        core = np.ptp(np.quantile(x, [0.25, 0.75]))
        sharpness = 1 if is_log else np.clip((high - low) / (core or np.inf) / 8, 1, 2.5)
        count = bins or int(np.clip(2 * len(x) ** 0.4 * sharpness, 5, _MOST_BINS))
        edges = spaced(low, high, count + 1, is_log)
    counts, widths = np.histogram(x, edges)[0].astype(float), np.diff(edges)
    nodes, weights = gauss_legendre(32)
    places = (edges[:-1, None] + widths[:, None] * nodes).ravel()
    heights = np.broadcast_to(dataset.predict(places), places.shape)
    total = 1.0 if dataset.measure == "events and their number" else len(x)
    expected = total * widths * (heights.reshape(len(widths), -1) @ weights)
    series = _binned(maker, (edges[:-1], edges[1:]), counts, expected, total, is_log, "events")
    outside = len(x) - int(counts.sum())
    note = f"Outside these bins: {outside:,} of the {len(x):,} events."
    return attrs.evolve(series, note=note * bool(outside))


def _window(data: pf.Data, is_log: bool) -> tuple[float, float]:
    """The support. An open end stops at the last event, or sooner if the tail is very long."""
    x = data.x[data.x > 0] if is_log else data.x
    if not len(x):
        raise pf.InputError('No event is positive, so xscale cannot be "log".')
    first, low, high, last = np.quantile(x, [0, 0.05, 0.95, 1])
    reach = np.inf if is_log else 2 * (high - low) or np.inf
    start, end = data.support or (-np.inf, np.inf)
    if not np.isfinite(start) or (is_log and start <= 0):
        start = max(first, low - reach)
    if not np.isfinite(end):
        end = min(last, high + reach)
    return start, end if end > start else start + (abs(start) or 1.0)


def _are_even(widths: Floats) -> bool:
    return bool(np.ptp(widths) <= 1e-3 * widths.min())


def _unit(widths: Floats) -> float:
    """The stretch of x whose counts the heights give."""
    return widths.mean() if _are_even(widths) else 1.0


def _centres(low: Floats, high: Floats, is_log: bool) -> Floats:
    return np.sqrt(low) * np.sqrt(high) if is_log and low[0] > 0 else (low + high) / 2


def _binned(
    maker: CurveMaker,
    edges: tuple[Floats, Floats],
    counts: Floats,
    expected: Floats,
    total: float,
    is_log: bool,
    noun: str,
) -> Series:
    """Equal bins show their counts, and unequal ones a density. `total` scales the model's."""
    if maker.band == "prediction":
        raise pf.InputError('A density has no prediction band. Use band="confidence".')
    (low, high), widths = edges, edges[1] - edges[0]
    is_even, unit = _are_even(widths), _unit(widths)
    is_geometric = is_log and bool(low[0] > 0)
    centres = _centres(low, high, is_log)
    grid = spaced(low[0], high[-1], 1000, is_geometric)
    grid = np.union1d(grid, centres[:: len(centres) // 4000 + 1])
    factor, xlabel = 1.0 if is_even else 1 / widths, maker.dataset.title_of("x")
    return Series(
        x=centres,
        y=counts * factor,
        yerr=count_bars(counts) * factor,
        xerr=None if is_even else np.array([centres - low, high - centres]),
        curve=maker.density(grid).changed(lambda heights: heights * (total * unit)),
        residuals=deviance_residuals(counts, expected),
        outliers=np.zeros(len(counts), bool),
        xlabel=xlabel,
        ylabel=f"{noun} per bin of {unit:.3g}" if is_even else f"{noun} per unit of {xlabel}",
        is_log=is_log,
    )
