"""Points with their curve, ready to draw; and how measurements become such."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.kernels import Floats, Ints

from .curves import CurveMaker, FittedCurve
from .dataset import ROW, FittedDataset
from .left_out import LeftOut
from .primitives import is_dilution_series, suits_log_x

FITTED = "fitted value"
MOST_OUTPUTS = 6
_FEWEST_IN_CURVE = 3  # rows, on average, for each value of a column to get a curve of its own


class Outcomes(NamedTuple):
    """Of each row of binomial data, with the fitted chance of a success."""

    successes: Floats
    trials: Floats
    chances: Floats


@attrs.frozen(eq=False, kw_only=True)
class Series:
    """Points with their fitted curve and residuals, ready to draw. `is_log` is of the x axis.

    Attributes:
        sides: for each point, -1 if it is an upper limit, +1 if a lower one, and otherwise 0.
        rug: the x and y of the rows that were pooled into these points.
        per_unit: for even bins, their width and the label of their counts per unit of x.
        gaps: the ranges of x in which no events were looked for.
        open_bins: the drawn ends of bins that reach to infinity.
    """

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
    sides: Floats | None = None
    outcomes: Outcomes | None = None
    rug: tuple[Floats, Floats] | None = None
    per_unit: tuple[float, str] | None = None
    gaps: Sequence[tuple[float, float]] = ()
    open_bins: Sequence[tuple[float, float]] = ()

    def as_density(self) -> "Series":
        """Counts in even bins as counts per unit of x. Any other series stays as it is."""
        if self.per_unit is None or self.yerr is None:
            return self
        (width, label), faint = self.per_unit, self.left_out
        if faint and faint.yerr is not None:
            faint = LeftOut(faint.x, faint.y / width, faint.yerr / width)
        curve = self.curve.changed(lambda heights: heights / width)
        changes: dict[str, Any] = {"curve": curve, "left_out": faint, "per_unit": None}
        return attrs.evolve(self, y=self.y / width, yerr=self.yerr / width, ylabel=label, **changes)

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
    return [_among_counted(dataset, rows) for rows in _given_outputs(dataset)]


def _among_counted(dataset: FittedDataset, rows: Ints) -> Ints:
    whole = dataset.data.whole
    return rows if whole is None else np.flatnonzero(np.isin(whole.rows, rows))


class _Curve(NamedTuple):
    """The given rows that one curve goes through, and which of the model's outputs it is."""

    name: str
    rows: Ints
    output: int = 0


def _curves_of(dataset: FittedDataset, is_along_x: bool) -> list[_Curve]:
    """One for each of the model's outputs; or for each value of its columns, if they have few."""
    groups = _given_outputs(dataset)
    if len(groups) > 1:
        return [_Curve(f"y[{output}]", rows, output) for output, rows in enumerate(groups)]
    varying = {name: own for name, own in dataset.conditions.items() if np.ptp(own)}
    if is_along_x and varying:
        table = np.column_stack([*varying.values()])
        levels = np.unique(table[:: len(table) // 10_000 + 1], axis=0)  # quick to rule out many
        if len(levels) <= MOST_OUTPUTS:
            levels = np.unique(table, axis=0)
        if len(levels) <= min(MOST_OUTPUTS, len(table) / _FEWEST_IN_CURVE):
            return [
                _Curve(
                    ", ".join(f"{n} = {v:g}" for n, v in zip(varying, level, strict=True)),
                    np.flatnonzero((table == level).all(axis=1)),
                )
                for level in levels
            ]
    return [_Curve("", groups[0])]


def measurements(
    maker: CurveMaker, against: str | None, scale: str | None, names: Sequence[str] | None
) -> list[Series]:
    """Against the one predictor. With several, against the chosen one or else the fitted value."""
    dataset, data = maker.dataset, maker.dataset.data
    given = {name: np.ravel(own) for name, own in (data.whole or data).columns.items()}
    given |= dataset.given_columns
    columns = dataset.predictors | {ROW: data.counted(given[ROW])}
    default = FITTED if len(dataset.predictors) > 1 else next(iter(columns))
    columns = columns | {n: np.ravel(own) for n, own in data.columns.items() if n not in columns}
    if (name := default if against is None else against) not in [*columns, FITTED]:
        raise pf.InputError(f"against is {name!r}. {pf.suggest(name, [*columns, FITTED])}")
    x, given_x = dataset.fitted if name == FITTED else columns[name], given.get(name)
    is_log = scale == "log"
    if scale is None:  # a masked dose is still a step of its series
        is_log = suits_log_x(x.real) or (given_x is not None and is_dilution_series(given_x))
    curves, found = _curves_of(dataset, name == default != FITTED), []
    if names is not None and len(names) != len(curves):
        raise pf.InputError(
            f"curves has {len(names)} names, and the model gives {len(curves)} curves."
        )
    for place, (label, given_rows, output) in enumerate(curves):
        rows = _among_counted(dataset, given_rows)
        if not len(rows := rows[~np.isnan(dataset.y[rows])]):  # a row may have no trials
            continue
        if name == FITTED:
            curve = _diagonal(x)
        elif name == default:
            curve = maker.along(x, rows, is_log, output)
        else:
            bare = attrs.evolve(maker, band=False, components=False)
            curve = attrs.evolve(bare.own(x, rows), is_joined=False)
        series = attrs.evolve(
            _series_of_rows(dataset, rows, x[rows], curve, is_log),
            name=label if names is None else names[place],
            xerr=_picked(data.sigma_x if name == default else None, rows),
            left_out=None if given_x is None else dataset.left_out(given_x, given_rows),
            xlabel=dataset.title_of(name),
        )
        found.append(series)
    return found


def _picked(column: Floats | None, rows: Ints) -> Floats | None:
    return None if column is None else column.ravel()[rows]


def _series_of_rows(
    dataset: FittedDataset, rows: Ints, x: Floats, curve: FittedCurve, is_log: bool
) -> Series:
    data, outcomes = dataset.data, None
    (residuals, residual_name), (outliers, outlier_name) = dataset.residuals, dataset.outliers
    if data.trials is not None:
        outcomes = Outcomes(data.y.ravel()[rows], data.trials.ravel()[rows], dataset.fitted[rows])
    return Series(
        x=x,
        y=dataset.y[rows],
        yerr=None if dataset.bars is None else dataset.bars[:, rows],
        curve=curve,
        residuals=residuals[rows],
        residual_name=residual_name,
        outliers=outliers[rows],
        outlier_name=outlier_name,
        ylabel=dataset.title_of_y("y"),
        is_log=is_log,
        note=_unseen(x.real) if is_log else "",
        sides=_picked(data.censored, rows),
        outcomes=outcomes,
    )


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
