"""The values that a parameter of a model commonly has, as judged from the data alone."""

import enum
from collections.abc import Mapping

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

KNOTS = 17  # quantiles that describe each distribution of values
_LEVELS = np.linspace(0, 1, KNOTS)
_MOST_ROWS = 50_000  # more are read at a stride, since they must be sorted
_MOST_PREDICTORS = 8  # more are the columns of a design matrix


class DataScale(enum.IntEnum):
    """The kinds of value that a parameter may stand for."""

    NUMBER = 0  # near 1: an exponent or a phase
    PLACE = 1  # anywhere among the x: a midpoint, or a half-saturation
    FEATURE = 2  # an x at which y stands out: the centre of a peak
    LENGTH = 3  # from the spacing of x to its span: a width, a lifetime or a period
    RATE = 4  # the inverse of a length, or a frequency that the spacing resolves
    HEIGHT = 5  # among the y: a level or an amplitude


def scale_tables(problem: pf.Problem, row: int) -> list[list[Floats]]:
    """For each data set of one fit, a table for each of its predictors.

    A table has `KNOTS` quantiles for each `DataScale`, and NaN for those that the data do not give.
    """
    return [
        [_table(x, y) for x in predictors[:_MOST_PREDICTORS] or [np.zeros(0)]]
        for predictors, y in map(_observations, problem.data_of(row))
    ]


def _observations(data: pf.Data | None) -> tuple[list[Floats], Floats | None]:
    """The flat predictors and y of a data set."""
    if data is None:
        return [], None
    arrays = _arrays(data.centres if data.edges else data.x)
    y = None if data.y is None else np.ravel(np.abs(data.y) if data.y.dtype.kind == "c" else data.y)
    return [x for array in arrays for x in _columns(array, len(data))], y


def _arrays(x: object) -> list[Floats]:
    members = x.values() if isinstance(x, Mapping) else x if isinstance(x, tuple) else [x]
    return [array for array in members if isinstance(array, np.ndarray)]


def _columns(array: Floats, rows: int) -> list[Floats]:
    """One flat array of numbers, or each of the several that a table holds."""
    if array.dtype.kind not in "fiu":
        return []
    if array.size <= rows or array.size % rows:
        return [array.ravel()]
    return list(array.reshape(rows, -1).T if len(array) == rows else array.reshape(-1, rows))


def _log_even(low: float, high: float) -> Floats:
    return low * (high / low) ** _LEVELS


def _quantiles(ordered: Floats) -> Floats:
    return ordered[np.rint(_LEVELS * (len(ordered) - 1)).astype(int)]


def _table(x: Floats, y: Floats | None) -> Floats:
    """The quantiles of each `DataScale`, for one predictor."""
    table = np.full((len(DataScale), KNOTS), np.nan)
    table[DataScale.NUMBER] = _log_even(0.2, 5)
    if y is not None and len(heights := np.sort(y[np.isfinite(y)][:: len(y) // _MOST_ROWS + 1])):
        table[DataScale.HEIGHT] = _quantiles(heights)
    stride = len(x) // _MOST_ROWS + 1
    # How far each point is from the median. The high power keeps noise from outweighing a peak.
    is_paired = y is not None and len(y) == len(x)
    prominence = (
        (y - table[DataScale.HEIGHT, KNOTS // 2])[::stride] if is_paired else x[::stride] ** 0
    )
    x, prominence = x[::stride], np.square(np.square(prominence))
    order = np.argsort(x, kind="stable")
    if not len(order := order[np.isfinite(x + prominence)[order]]):
        return table
    x, running = x[order], np.cumsum(prominence[order])
    table[DataScale.PLACE] = _quantiles(x)
    table[DataScale.FEATURE] = x[np.searchsorted(running, (0.01 + 0.98 * _LEVELS) * running[-1])]
    gaps = np.sort(x[1:] - x[:-1])
    if len(gaps := gaps[gaps > 0]):
        spacing, span = gaps[len(gaps) // 10], x[-1] - x[0]
        table[DataScale.LENGTH] = _log_even(spacing, span)
        table[DataScale.RATE] = _log_even(0.5 / span, np.pi / spacing)
    return table
