"""Turn each kind of data set into points with a curve: measurements, histograms and events."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats

from ...kit.quadrature import gauss_legendre
from .curves import CurveMaker, FittedCurve
from .dataset import ROW, FittedDataset, count_bars, deviance_residuals
from .primitives import spaced, suits_log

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
                curve=attrs.evolve(self.curve.changed(part), x=self.curve.x.real),
            )
            for name, part in (("real part", np.real), ("imaginary part", np.imag))
        ]


def _is_log(x: Floats, scale: str | None) -> bool:
    return suits_log(x) if scale is None else scale == "log"


def outputs(dataset: FittedDataset) -> list[NDArray[np.intp]]:
    """The rows of each curve: several if y holds a few curves over one x."""
    rows = np.arange(len(dataset.data)).reshape(dataset.data.shape)
    if rows.ndim == 2 and len(dataset.predictors) == 1:
        (x,) = dataset.predictors.values()
        for table in rows, rows.T:
            if len(table) <= MOST_OUTPUTS and (x[table] == x[table[0]]).all():
                return list(table)
    return [rows.ravel()]


def measurements(
    maker: CurveMaker, against: str | None, scale: str | None, names: Sequence[str] | None
) -> list[Series]:
    """Against the one predictor. With several, against the chosen one or else the fitted value."""
    dataset = maker.dataset
    columns = dataset.predictors | {ROW: np.arange(len(dataset.data), dtype=float)}
    default = FITTED if len(dataset.predictors) > 1 else next(iter(columns))
    if (name := default if against is None else against) not in [*columns, FITTED]:
        raise pf.InputError(f"against is {name!r}. {pf.suggest(name, [*columns, FITTED])}")
    x = dataset.fitted if name == FITTED else columns[name]
    residuals, residual_name = dataset.residuals
    outliers, outlier_name = dataset.outliers
    is_log, found, groups = _is_log(x.real, scale), [], outputs(dataset)
    if names is None:
        names = [f"y[{output}]" * (len(groups) > 1) for output in range(len(groups))]
    elif len(names) != len(groups):
        raise pf.InputError(
            f"curves has {len(names)} names, and the model gives {len(groups)} curves."
        )
    for output, rows in enumerate(groups):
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
            residuals=residuals[rows],
            residual_name=residual_name,
            outliers=outliers[rows],
            outlier_name=outlier_name,
            xlabel=name,
            ylabel="counts" if dataset.is_counts else "y",
            is_log=is_log,
        )
        found += series.parts()
    return found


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
    return _binned(maker, edges, dataset.y, dataset.fitted, 1.0, is_log, "counts")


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
    is_even = np.ptp(widths) <= 1e-3 * widths.min()
    unit = widths.mean() if is_even else 1.0
    is_geometric = is_log and bool(low[0] > 0)
    centres = np.sqrt(low) * np.sqrt(high) if is_geometric else (low + high) / 2
    grid = spaced(low[0], high[-1], 1000, is_geometric)
    grid = np.union1d(grid, centres[:: len(centres) // 4000 + 1])
    factor = 1.0 if is_even else 1 / widths
    return Series(
        x=centres,
        y=counts * factor,
        yerr=count_bars(counts) * factor,
        xerr=None if is_even else np.array([centres - low, high - centres]),
        curve=maker.density(grid).changed(lambda heights: heights * (total * unit)),
        residuals=deviance_residuals(counts, expected),
        outliers=np.zeros(len(counts), bool),
        ylabel=f"{noun} per bin of {unit:.3g}" if is_even else f"{noun} per unit of x",
        is_log=is_log,
    )
