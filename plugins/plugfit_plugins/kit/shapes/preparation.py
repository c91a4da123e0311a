"""Turn points, histograms and events into the curves that a guess works on."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats

from .curves import Curves

_BLOCK = 1 << 15  # values, so that the temporaries of a guess stay in the cache
_MOST_BINS = 256
_GOLDEN = 0.6180339887  # its multiples, modulo 1, are spread evenly with no random numbers


def curves_of(data: pf.Data, ys: Floats, dimensions: int, most_points: float) -> Iterator[Curves]:
    """The rows of `ys`, in blocks. Without y, `ys` holds rows of events."""
    if data.y is None:
        for events in ys:
            yield _curves(*_histogram(_coordinates(events, events.shape[-1:], dimensions), data))
        return
    ys = np.asarray(ys).real.reshape(len(ys), -1)
    sigma = data.sigma if data.covariance is None else np.sqrt(data.covariance.diagonal())
    weights = widths = np.ones(ys.shape[1])
    if data.edges:
        lows, highs = (np.reshape(side, (-1, len(data))) for side in data.edges)
        x, widths = (
            _coordinates(data.centres, data.shape, dimensions),
            np.prod(highs - lows, axis=0),
        )
        weights = widths**-0.5  # a count's variance grows with its bin
    else:
        x = _coordinates(data.x, data.shape, dimensions)
    if sigma is not None:
        weights = 1 / sigma.ravel()
    order = x.argsort() if dimensions == 1 and (x[1:] < x[:-1]).any() else slice(None)
    x, gain, weights = x[..., order], (weights * widths)[order], weights[order]
    rows = max(1, _BLOCK // len(gain))
    for first in range(0, len(ys), rows):
        target = ys[first : first + rows, order] * weights
        if dimensions == 1 and len(x) > most_points:
            yield _averaged(x, target, gain, math.ceil(len(x) / most_points))
        else:
            yield _curves(x, target, gain)


def _curves(x: Floats, target: Floats, gain: Floats) -> Curves:
    return Curves(x, target, gain[None], np.empty((1, 0, len(gain))))


def _averaged(x: Floats, target: Floats, gain: Floats, group: int) -> Curves:
    """With each `group` of neighbours replaced by their weighted mean."""
    starts, weights = np.arange(0, len(x), group), gain * gain
    totals = np.add.reduceat(weights, starts)
    means = x[0] + np.add.reduceat((x - x[0]) * weights, starts) / totals
    return _curves(means, np.add.reduceat(target * gain, starts, axis=1) / totals**0.5, totals**0.5)


def pair(x: Any) -> tuple[Any, Any]:
    """The two coordinates of a surface."""
    axes = list(x.values()) if isinstance(x, dict) else x
    if len(axes) != 2 or not np.ndim(axes[0]):
        raise pf.InputError(
            "This model is a surface. Give x as a pair (X, Y) of grids or columns, or as an array "
            "of shape (2, ...)."
        )
    return axes[0], axes[1]


def distinct_x(x: Any, needed_by: str) -> Floats:
    """The finite values of x in rising order, each once, for a model that adapts to them."""
    if not isinstance(x, list | np.ndarray) or np.asarray(x).dtype.kind not in "fiu":
        raise pf.InputError(f"{needed_by} takes one real x for each point. Give x as one array.")
    distinct = np.unique(np.asarray(x, float))
    if len(distinct := distinct[np.isfinite(distinct)]) < 2:
        raise pf.InputError(f"{needed_by} needs at least two different values of x.")
    return distinct


def _coordinates(x: Any, shape: tuple[int, ...], dimensions: int) -> Floats:
    if dimensions == 2:
        return np.array([_coordinates(axis, shape, 1) for axis in pair(x)])
    if dimensions == 0:
        return np.zeros(math.prod(shape))
    if not isinstance(x, np.ndarray) or x.size > math.prod(shape) or x.dtype.kind == "c":
        raise pf.InputError("This model takes one real x for each point. Give x as one array.")
    return (x if x.size == math.prod(shape) else np.broadcast_to(x, shape)).ravel()


def _edges(events: Floats, bins: int, ranges: Floats) -> Floats:
    """Halfway between equal widths and equal counts, to suit both sharp peaks and long tails."""
    levels = np.linspace(0, 1, bins // 2 + 1)
    knots = np.quantile(events, levels)
    ends = ranges.ravel()[[0, -1]]
    knots[[0, -1]] = np.where(np.isfinite(ends), ends, knots[[0, -1]])
    blend = (levels + (knots - knots[0]) / (knots[-1] - knots[0])) / 2
    edges = np.unique(np.interp(np.linspace(0, 1, bins + 1), blend, knots))
    if len(edges) < 2 or not np.isfinite(edges).all():
        return np.array([0.0, 1.0])
    # No bin may span a gap of the support; nor may one be a sliver beside it.
    for end in ranges.ravel()[1:-1]:
        nearest = np.abs(edges - end).argmin()
        if nearest not in (0, len(edges) - 1) and edges[nearest] not in ranges:
            edges = np.delete(edges, nearest)
        edges = np.union1d(edges, [end])
    return edges


def _unrounded(events: Floats, ranges: Floats) -> Floats:
    """Rounded events, spread evenly over their steps. A narrow bin would take each for a peak."""
    distinct = np.unique(events[:_MOST_BINS])
    if not 1 < len(distinct) < min(len(events), _MOST_BINS) / 2:
        return events
    shifts = np.arange(len(events)) * _GOLDEN % 1 - 0.5
    return np.clip(events + np.diff(distinct).min() * shifts, ranges[0, 0], ranges[-1, 1])


def _histogram(events: Floats, data: pf.Data) -> tuple[Floats, Floats, Floats]:
    """The x, target and gain of `Curves`, for a density fitted to the binned events."""
    axes = np.atleast_2d(events)
    supports = [data.support] * len(axes) if len(axes) == 1 or not data.support else data.support
    region = [np.reshape(own or (-np.inf, np.inf), (-1, 2)) for own in supports]
    axes = np.array([_unrounded(*own) for own in zip(axes, region, strict=True)])
    bins = int(np.clip(2 * axes.shape[1] ** (0.5 / len(axes)), 4, _MOST_BINS))
    edges = [_edges(axis, bins, ranges) for axis, ranges in zip(axes, region, strict=True)]
    weights = data.weights if axes.shape[1] == len(data) else None
    counts = np.maximum(np.histogramdd(axes.T, edges, weights=weights)[0].ravel(), 0)
    x = np.array(np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij"))
    gain = np.sqrt(np.prod(np.meshgrid(*map(np.diff, edges), indexing="ij"), axis=0)).ravel()
    x = x.reshape(len(axes), -1)
    # In the support, an odd number of its ends lie below a point.
    below = [np.searchsorted(ranges.ravel(), own) for ranges, own in zip(region, x, strict=True)]
    is_seen = np.all(np.remainder(below, 2) == 1, axis=0)
    if is_seen.any():
        x, counts, gain = x[:, is_seen], counts[is_seen], gain[is_seen]
    return x.reshape(*events.shape[:-1], -1), (counts / gain)[None], gain
