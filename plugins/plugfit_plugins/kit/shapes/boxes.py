"""Boxcars that stand in for a peak of every place and width, at the cost of one running sum."""

import functools

import numpy as np

from plugfit.kernels import Floats, Ints

WIDTHS_PER_BOX = 2.8  # the best box is this many σ of a Gaussian, or half-widths of a Lorentzian


@functools.lru_cache(32)
def boxes(points: int, growth: float) -> tuple[Ints, Ints]:
    """The first point of each box, and one past its last. Boxes of one length overlap by half."""
    starts, stops, length = [], [], 2 if points > 8 else 1
    while length < points * growth:
        room = max(points - length, 0)
        first = np.linspace(0, room, 1 - (-room // max(length // 2, 1))).round().astype(np.int64)
        starts.append(first)
        stops.append(np.minimum(first + length, points))
        length = max(length + 1, round(length * growth))
    return np.concatenate(starts), np.concatenate(stops)


def box_sums(values: Floats, starts: Ints, stops: Ints) -> Floats:
    """The sum of the values in each box, along the last axis."""
    running = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.add.accumulate(values, axis=-1, out=running[..., 1:])
    sums = running.take(stops, axis=-1)
    sums -= running.take(starts, axis=-1)
    return sums


def center_and_width(x: Floats, starts: Ints, stops: Ints) -> tuple[Floats, Floats]:
    """Of the peaks that these boxes stand for. A box ends halfway to the next point."""
    padded = np.concatenate([x[:1], x, x[-1:]])
    edges = padded[1:] + padded[:-1]
    low, high = edges[starts], edges[stops]
    least = (x[-1] - x[0]) / len(x)  # for a box of points that share one x
    return (low + high) / 4, np.where(high > low, high - low, least) / (2 * WIDTHS_PER_BOX)
