"""A ridge between its slices: the leader's marginal density, and the way to carry points along.

A point is described by the leader's value and by its *offsets*, which are the followers' distances
from the ridge in units of the slice there. Carrying it changes the first and keeps the second. So
a typical point of the mode becomes a typical point of a plateau or of a neck, in any dimension.
"""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

import plugfit as pf
from plugfit.kernels import Floats, In1, In3, Ints, IntsIn1, Out2, summing_kernel

from .slices import Slice

_OUTERMOST = 0.1  # of the probability
_MOST_OF_IT = np.array([0.005, 0.995])
_CELLS = 8  # between two slices. Within a cell the leader's density is taken to be constant.


@summing_kernel
def _apply_axes(
    axes: In3, firsts: IntsIn1, shares: In1, order: IntsIn1, inverts: bool, vectors: Out2
) -> None:
    """Multiply each vector by a blend of two neighbouring upper triangles, or by its inverse."""
    size = vectors.shape[1]
    for item in order:  # by triangle, since large ones take longer to fetch than to use
        first, share, vector = firsts[item], shares[item], vectors[item]
        for turn in range(size):
            i = size - 1 - turn if inverts else turn
            one, other, later = (
                axes[first, i, i + 1 :],
                axes[first + 1, i, i + 1 :],
                vector[i + 1 :],
            )
            rest = 0.0
            for j in range(len(later)):
                rest += ((1 - share) * one[j] + share * other[j]) * later[j]
            width = (1 - share) * axes[first, i, i] + share * axes[first + 1, i, i]
            vector[i] = (vector[i] - rest) / width if inverts else vector[i] * width + rest


class End(NamedTuple):
    """Where a ridge ends on one side.

    Attributes:
        value: of the leader.
        is_unfinished: it could be followed no farther, or not in reasonable time.
        is_endless: moreover that is very far out, and the probability was still growing.
        is_at_gap: there is next to no probability here, but an unlimited amount farther on.
    """

    value: float
    is_unfinished: bool = False
    is_endless: bool = False
    is_at_gap: bool = False


class Ridge:
    """Slices in the order of their leader, joined by straight lines and continued to the `ends`.

    Attributes:
        ends: the lower and the upper.
        edges, masses: of the cells into which the leader's range is divided. The masses sum to 1.
        densest: the leader's value where the posterior itself is highest.
    """

    def __init__(
        self,
        leader: int,
        followers: Ints,
        slices: Sequence[Slice],
        ends: tuple[End, End],
    ) -> None:
        self.leader, self.followers, self.ends = leader, followers, ends
        self._knots = np.array([own.point[leader] for own in slices])
        self._centres = np.array([own.point[followers] for own in slices])
        self._axes = np.ascontiguousarray([own.axes for own in slices])
        self._widths = np.array([own.widths for own in slices])
        self.densest = self._knots[np.argmax([own.log_density for own in slices])]
        places = np.arange((len(slices) - 1) * _CELLS + 1) / _CELLS
        inner_edges = np.interp(places, np.arange(len(slices)), self._knots)
        self.edges = np.unique([ends[0].value, *inner_edges, ends[1].value])
        logs = np.interp(self.middles, self._knots, [own.log_marginal for own in slices])
        masses = np.exp(logs - logs.max()) * np.diff(self.edges)
        self.masses: Floats = masses / masses.sum()

    @property
    def middles(self) -> Floats:
        """Of the cells."""
        return self.edges[:-1] + np.diff(self.edges) / 2

    def quantiles(self, shares: Floats) -> Floats:
        """The leader's values below which these shares of the probability lie."""
        return np.interp(shares, np.append(0, self.masses.cumsum()), self.edges)

    @property
    def narrowing(self) -> float:
        """The most that a follower's width changes, as a factor, over the central 99%."""
        one, other = self._blend(self._widths, *self._between(self.quantiles(_MOST_OF_IT)))
        return float(np.max([one / other, other / one], initial=1))

    def is_run_off(self, points: Floats) -> bool:
        """Whether draws bear out an endless end, by gathering as near to it as it foretells."""
        low, high = self.quantiles(np.array([_OUTERMOST, 1 - _OUTERMOST]))
        values, (lower, upper) = points[..., self.leader], self.ends
        is_near = (lower.is_endless & (values < low)) | (upper.is_endless & (values > high))
        return bool(is_near.mean() > _OUTERMOST / 10)

    def with_masses(self, masses: Floats) -> "Ridge":
        """The same ridge with another density of the leader, in proportion to these."""
        twin = copy.copy(self)
        twin.masses = masses / masses.sum()
        return twin

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Values of the leader, from its density."""
        totals = self.masses.cumsum()
        cells = totals.searchsorted(totals[-1] * rng.random(count))
        return self.edges[cells] + rng.random(count) * (self.edges[cells + 1] - self.edges[cells])

    def log_density(self, values: Floats) -> Floats:
        """The leader's, which is -inf beyond the ends."""
        densities = np.concatenate([[0], self.masses / np.diff(self.edges), [0]])
        return np.log(densities[self.edges.searchsorted(values)])

    def _between(self, values: Floats) -> tuple[Ints, Floats]:
        """The slice below each value of the leader, and the share of the way to the next."""
        firsts = self._knots[1:-1].searchsorted(values)
        low, high = self._knots[firsts], self._knots[firsts + 1]
        return firsts, np.clip((values - low) / (high - low), 0, 1)

    @staticmethod
    def _blend(rows: Floats, firsts: Ints, shares: Floats) -> Floats:
        return rows[firsts] + shares[:, None] * (rows[firsts + 1] - rows[firsts])

    def log_volumes(self, values: Floats) -> Floats:
        """ln |d followers / d offsets| at these values of the leader."""
        return np.log(self._blend(self._widths, *self._between(values))).sum(axis=1)

    def offsets(self, points: Floats) -> Floats:
        """Of points of shape (count, k)."""
        between = self._between(points[:, self.leader])
        found = np.ascontiguousarray(
            points[:, self.followers] - self._blend(self._centres, *between)
        )
        _apply_axes(self._axes, *between, between[0].argsort(), True, found)
        return found

    def carried(self, points: Floats, values: Floats, offsets: Floats) -> Floats:
        """The points with the leader at these values and the followers at these offsets."""
        between, moves, points = self._between(values), offsets.copy(), points.copy()
        _apply_axes(self._axes, *between, between[0].argsort(), False, moves)
        points[:, self.leader] = values
        points[:, self.followers] = self._blend(self._centres, *between) + moves
        return points


def sides_where(ridges: Sequence[Ridge], names: Sequence[str], holds: Callable[[End], bool]) -> str:
    """Such as "high tau and low base", or "" for none. `names` are those of all the parameters."""
    words = {(True, False): "low", (False, True): "high", (True, True): "extreme"}
    sides = sorted((own.leader, (holds(own.ends[0]), holds(own.ends[1]))) for own in ridges)
    return pf.listed(f"{words[both]} {names[leader]}" for leader, both in sides if any(both))


def endless_flags(ridges: Sequence[Ridge], names: Sequence[str]) -> list[str]:
    """One flag, if any of the ridges has an end that `is_endless`."""
    if not (where := sides_where(ridges, names, lambda end: end.is_endless)):
        return []
    return [
        f"The posterior is improper, or nearly so: the probability keeps growing towards {where}, "
        "as far as it can be followed. Rule out absurd values there by bounds or by priors."
    ]
