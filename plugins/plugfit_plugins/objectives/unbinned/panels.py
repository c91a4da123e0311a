"""Integrate a density by Gauss-Legendre rules on panels, which are split where it needs that.

`breaks` are the ends of the panels, in rising order.
"""

from collections.abc import Callable

import numpy as np

from plugfit.kernels import Floats

from ...kit.quadrature import gauss_legendre

Density = Callable[[Floats], Floats]

_SAMPLE = 4000  # events
_ORDER = 8  # nodes in a panel
_MOST_PANELS = 1500
_MOST_HALVINGS = 50  # of one panel, after which its ends are as near as doubles can be
_SETTLED, _AIM = 1e-8, 1e-10  # relative errors of the integral: to leave alone, and to refine to
_MISSED_PEAK = 1.5  # the density at an event, over the highest at its panel's nodes
_MOST_GROWTH = 4.5  # in width, from one panel to the next


def rule(lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    """The nodes and the weights of these panels, one panel to a row."""
    nodes, weights = gauss_legendre(_ORDER)
    widths = (highs - lows)[:, None]
    return lows[:, None] + widths * nodes, widths * weights


def integrals(density: Density, breaks: Floats) -> Floats:
    """The integral over each panel."""
    return _integrals_between(density, breaks[:-1], breaks[1:])


def _integrals_between(density: Density, lows: Floats, highs: Floats) -> Floats:
    nodes, weights = rule(lows, highs)
    return np.sum(density(nodes.ravel()).reshape(nodes.shape) * weights, axis=1)


def sample_of(events: Floats) -> Floats:
    """Enough of the events to show any peak that matters, in rising order, with the two ends."""
    few = np.sort(events[:: len(events) // _SAMPLE + 1])
    return few if len(few) == len(events) else np.concatenate([[events.min()], few, [events.max()]])


def first_breaks(sample: Floats, support: tuple[float, float]) -> Floats:
    """At the events' quantiles, at even steps across them, and ever wider towards the support."""
    first, last = sample[0], sample[-1]
    outward = ((last - first) or abs(first) or 1.0) * 4.0 ** np.arange(-3, 20)
    pieces = (
        sample[:: len(sample) // 16 + 1],
        np.linspace(first, last, 17),
        first - outward,
        last + outward,
    )
    return np.unique(np.clip(np.concatenate(pieces), *support))


def finer_breaks(density: Density, breaks: Floats, sample: Floats) -> Floats | None:
    """More breaks, or None if these integrate the density well enough or are too many already."""
    if len(breaks) > _MOST_PANELS:
        return None
    finer = _split_where_coarse(density, _split_at_missed_peak(density, breaks, sample))
    if len(finer) == len(breaks):
        return None
    return _graded(finer, least_width=1e-7 * np.abs(np.ptp(sample) or finer[-1]))


def _split_at_missed_peak(density: Density, breaks: Floats, events: Floats) -> Floats:
    """Close in on any event where the density is far above that at its panel's nodes."""
    nodes, _ = rule(breaks[:-1], breaks[1:])
    panels = np.searchsorted(breaks[1:-1], events)
    seen = density(nodes.ravel()).reshape(nodes.shape).max(axis=1)
    excess = density(events) / seen[panels]
    if not excess.max() > _MISSED_PEAK:
        return breaks
    event, panel = events[excess.argmax()], panels[excess.argmax()]
    gaps = (breaks[panel + 1] - breaks[panel]) * 0.25 ** np.arange(1, 8)
    around = event + np.concatenate([-gaps, gaps])
    return np.union1d(breaks, np.clip(around, breaks[0], breaks[-1]))


def _split_where_coarse(density: Density, breaks: Floats) -> Floats:
    """Halve each panel whose integral differs from the sum over its halves, again and again."""
    lows, highs = breaks[:-1], breaks[1:]
    for level in range(_MOST_HALVINGS):
        middles = (lows + highs) / 2
        ends = np.concatenate([lows, lows, middles]), np.concatenate([highs, middles, highs])
        whole, left, right = _integrals_between(density, *ends).reshape(3, -1)
        errors = np.abs(left + right - whole)
        if not level:
            total = abs(whole.sum())
        coarse = errors > _AIM * total
        is_unsettled = coarse.any() if level else errors.sum() > _SETTLED * total
        if not is_unsettled or len(breaks) > _MOST_PANELS:
            break
        breaks = np.union1d(breaks, middles[coarse])
        lows = np.append(lows[coarse], middles[coarse])
        highs = np.append(middles[coarse], highs[coarse])
    return breaks


def _graded(breaks: Floats, least_width: float) -> Floats:
    """Let the panels grow only gradually, so that a peak stays resolved as it moves and widens."""
    while len(breaks) < _MOST_PANELS:
        widths = np.diff(breaks)
        neighbours = np.minimum(np.append(widths[1:], np.inf), np.append(np.inf, widths[:-1]))
        if not (abrupt := widths > _MOST_GROWTH * np.maximum(neighbours, least_width)).any():
            break
        breaks = np.union1d(breaks, (breaks[:-1] + widths / 2)[abrupt])
    return breaks
