"""Integrals of the events' Gaussian errors, as compiled loops."""

import math

import numpy as np

from plugfit.kernels import In1, In2, IntsIn1, Out1, Out2, helper, kernel

from .mesh import ORDER, gauss

REACH = 8.0  # standard deviations, beyond which a Gaussian holds 1e-15
_WIDE = 4.0  # standard deviations: over a narrower panel, Gauss's rule integrates a Gaussian
_LOST = 8.6  # standard deviations further out, a tail is lost in the rounding of a nearer one
_LEAST_EXPONENT = -680.0  # its exponential is as good as 0, and an underflow is slow
_ROOT_HALF, _PEAK = math.sqrt(0.5), 1 / math.sqrt(2 * math.pi)

# Column j has the coefficients of the polynomial on (-1, 1) that is 1 at node j alone.
LAGRANGE = np.linalg.inv(np.vander(2 * gauss(1).nodes[0] - 1, increasing=True)).astype(float)


@helper
def _between(low: float, high: float) -> float:
    """The standard normal's probability, which keeps its digits in both tails."""
    near, far = (low, high) if low > -high else (-high, -low)
    outer = 0.0 if far > max(near, 0.0) + _LOST else math.erfc(far * _ROOT_HALF) / 2
    return (1.0 if near < -_LOST else math.erfc(near * _ROOT_HALF) / 2) - outer


@kernel
def add_chances(ranges: In2, events: In2, chances: Out1) -> None:
    """That each is measured in one of the ranges. `events` has a row of x and one of errors."""
    for own in range(len(ranges)):
        for event in range(len(chances)):
            x, scale = events[0, event], 1 / events[1, event]
            chances[event] += _between((ranges[own, 0] - x) * scale, (ranges[own, 1] - x) * scale)


@kernel
def masses_below(ends: In1, masses: In2, sigma: In1, below: Out2) -> None:
    """What is measured below each of the rising ends, with a row for each error. `masses` has a
    row of rising true x, and one of what lies there."""
    for row in range(len(sigma)):
        first, whole, reach = 0, 0.0, REACH * sigma[row]
        for place in range(len(ends)):
            end = ends[place]
            if place and end == ends[place - 1]:
                below[row, place] = below[row, place - 1]
                continue
            # Those far below an end count in full, and those far above it not at all.
            while first < masses.shape[1] and masses[0, first] < end - reach:
                whole += masses[1, first]
                first += 1
            node, total = first, whole
            while node < masses.shape[1] and masses[0, node] < end + reach:
                pull = (masses[0, node] - end) / sigma[row]
                total += masses[1, node] * math.erfc(pull * _ROOT_HALF) / 2
                node += 1
            below[row, place] = total


@kernel
def write_exponents(
    events: In2,
    firsts: IntsIn1,
    starts: IntsIn1,
    breaks: In1,
    nodes: In2,
    log_weights: In2,
    entries: Out2,
) -> None:
    """The logarithms of each event's Gaussian at each panel's nodes, times their weights. For a
    wide panel, only its exponents at the two ends. `events` has a row of x and one of errors. The
    `nodes` are measured from each panel's lower end."""
    for event in range(len(firsts)):
        x, sigma = events[0, event], events[1, event]
        factor, log_sigma = -0.5 / sigma**2, math.log(sigma)
        for row in range(starts[event], starts[event + 1]):
            panel = firsts[event] + row - starts[event]
            low, high = breaks[panel], breaks[panel + 1]
            if high - low > _WIDE * sigma:
                for node in range(ORDER):
                    entries[row, node] = 0.0
                entries[row, 0] = max(factor * (low - x) ** 2, _LEAST_EXPONENT)
                entries[row, 1] = max(factor * (high - x) ** 2, _LEAST_EXPONENT)
            else:
                for node in range(ORDER):
                    size = log_weights[panel, node] - log_sigma
                    entries[row, node] = factor * (low - x + nodes[panel, node]) ** 2 + size


@kernel
def integrate_wide_panels(
    events: In2, firsts: IntsIn1, starts: IntsIn1, breaks: In1, entries: Out2
) -> None:
    """From a Gaussian's exponentials at a panel's ends, its integrals with Lagrange's polynomials.

    With u from -1 to 1 across the panel, those with 1, u, u² and so on follow by parts.
    """
    for event in range(len(firsts)):
        x, sigma = events[0, event], events[1, event]
        for row in range(starts[event], starts[event + 1]):
            panel = firsts[event] + row - starts[event]
            low, high = breaks[panel], breaks[panel + 1]
            if not high - low > _WIDE * sigma:
                continue
            mean, width = 2 * (x - low) / (high - low) - 1, 2 * sigma / (high - low)
            at_low, at_high = entries[row, 0] * width * _PEAK, entries[row, 1] * width * _PEAK
            earlier, moment = 0.0, _between((low - x) / sigma, (high - x) / sigma)
            for node in range(ORDER):
                entries[row, node] = 0.0
            for power in range(ORDER):
                for node in range(ORDER):
                    entries[row, node] += moment * LAGRANGE[power, node]
                following = mean * moment - at_high + at_low + power * width**2 * earlier
                earlier, moment, at_low = moment, following, -at_low
