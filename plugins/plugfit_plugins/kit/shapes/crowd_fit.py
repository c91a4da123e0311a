"""Least squares for many shapes in one row of data, which a search adds to and takes from.

Each shape keeps its curve and slopes until it moves, and a step leaves alone those that it would
hardly move. The widths of peaks are pulled weakly towards their median, as by a prior. That keeps
a peak from spreading under its neighbours, or a Voigt peak from losing one of its widths for good.
"""

import collections
import statistics
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from plugfit.kernels import Floats, Ints

from .curves import Curves
from .variable_projection import DIFFERENCE_STEP, LONGEST_MOVE, SETTLED

if TYPE_CHECKING:
    from .base import Shape

_RIDGE = 1e-10  # keeps the normal equations regular
_FIRST_DAMPING, _MOST_DAMPING = 1e-3, 1e2
_STEPS = 20
_ROUGH_STEPS, _ROUGH_GAIN = 6, 0.03  # a rough fit ends when a step gains this share of the cost
_NEGLIGIBLE_MOVE = 0.02  # of a step's gain: a member whose curve would change less stays
_MOST_CORRELATION = 0.8  # of the residuals, which then count for a ninth of their number
_AROUND = np.sinh(np.linspace(-5, 5, 65))  # widths from a peak's center, where its slopes are taken


class Member(NamedTuple):
    """One shape of a crowd, which has no prefix and one amplitude."""

    shape: "Shape"
    values: dict[str, float]  # of all but the amplitude
    scales: dict[str, float]
    column: Floats  # what the amplitude multiplies, as it counts against the target
    slopes: Floats  # of the column, in units of the scales; of shape (len(values), n)
    is_peak: bool

    def curve(self, x: Floats) -> Floats:
        """With an amplitude of 1."""
        return self.shape.terms(x, self.values)[0]


def known_center(shape: "Shape") -> Any:
    """The center that the user has started or fixed; or None."""
    return dict(getattr(shape, "known", ())).get("center")


def is_one_peak(shape: "Shape") -> bool:
    """Whether this is a peak with one center, fitted or known."""
    return shape.is_peak and ("center" in shape.names or known_center(shape) is not None)


def member_at(shape: "Shape", values: dict[str, float], curves: Curves) -> Member:
    """The shape at these values, with its slopes."""
    special = shape.scales(values | dict.fromkeys(shape.linear, 1.0), curves)
    scales = {name: np.asarray(special.get(name, abs(v))).item() for name, v in values.items()}
    center, x = values.get("center", known_center(shape)), curves.x
    is_peak = is_one_peak(shape) and "center" in special
    if is_peak and len(x) > 2 * len(_AROUND):  # slopes need not be exact, so few points will do
        around = np.ravel(center + special["center"] * _AROUND).clip(x[0], x[-1])
        few = np.concatenate([x[:1], around, x[-1:]])
        _, *slopes = _term_and_slopes(shape, values, scales, few)
        rows = np.array([*shape.terms(x, values), *(np.interp(x, few, each) for each in slopes)])
    else:
        rows = _term_and_slopes(shape, values, scales, x)
    rows = curves.projected(rows)
    return Member(shape, values, scales, rows[0], rows[1:], is_peak)


def _term_and_slopes(
    shape: "Shape", values: dict[str, float], scales: dict[str, float], x: Floats
) -> Floats:
    """As the rows of one array, from one call of the shape."""
    here, units = np.array([*values.values()]), np.array([*scales.values()])
    points = here + DIFFERENCE_STEP * units * np.eye(len(here) + 1, len(here), -1)
    (term,) = shape.terms(x, dict(zip(values, points.T[..., None], strict=True)))
    rows = np.array(term, ndmin=2)
    rows[1:] = (rows[1:] - rows[0]) * (units / (points[1:].diagonal() - here))[:, None]
    return rows


def _inverse_times(normal: Floats, right: Floats) -> Floats:
    """Solve normal equations for one or more right sides. A column of zeros gets 0."""
    sizes = np.sqrt(normal.diagonal())
    sizes = np.where(sizes > 0, sizes, np.inf)
    scaled = normal / sizes / sizes[:, None] + _RIDGE * np.eye(len(sizes))
    _, solution, _ = lapack.dposv(scaled, (right.T / sizes).T)
    return (solution.T / sizes).T


class Crowd:
    """Members with their best amplitudes, for curves of one row.

    Unless `sign` is 0, peaks may have only that sign. One that would take the other is `idle`,
    with an amplitude of 0.
    """

    def __init__(self, members: Sequence[Member], curves: Curves, sign: int) -> None:
        self.members, self.curves, self.sign = list(members), curves, sign
        target = curves.target[0]
        self.columns = np.array([member.column for member in members]).reshape(-1, len(target))
        self.amplitudes, self.idle = np.zeros(len(members)), np.zeros(len(members), bool)
        signs = np.array([sign * member.is_peak for member in members])
        normal, right = self.columns @ self.columns.T, self.columns @ target
        while members:
            self.amplitudes = _inverse_times(normal, right)
            worst = (signs * self.amplitudes).argmin()
            if not signs[worst] * self.amplitudes[worst] < 0:
                break
            normal[worst] = normal[:, worst] = self.columns[worst] = 0.0
            self.idle[worst] = True
        self.residuals = target - self.amplitudes @ self.columns
        self.cost = float(np.fmin(self.residuals @ self.residuals, np.inf))  # NaN becomes inf

    @property
    def variance(self) -> float:
        """The cost per point: if the fit is right, what one error's worth adds to the cost."""
        return self.cost / len(self.residuals)

    @property
    def correlation(self) -> float:
        """Of neighbouring residuals."""
        return float(self.residuals[1:] @ self.residuals[:-1] / self.cost) if self.cost else 0.0

    def changed(self, without: Sequence[int] = (), added: Sequence[Member] = ()) -> "Crowd":
        """Without the members at these places, and with others at the end."""
        kept = [member for place, member in enumerate(self.members) if place not in without]
        return Crowd([*kept, *added], self.curves, self.sign)

    @cached_property
    def _owners(self) -> Ints:
        """The place of the member that each slope belongs to."""
        return np.repeat(np.arange(len(self.members)), [len(m.values) for m in self.members])

    @cached_property
    def _jacobian(self) -> Floats:
        """A row for each amplitude, and then one for each slope."""
        rows = np.concatenate([self.columns, *(member.slopes for member in self.members)])
        rows[len(self.members) :] *= self.amplitudes[self._owners, None]
        return rows

    @cached_property
    def _normal(self) -> Floats:
        return self._jacobian @ self._jacobian.T

    def matches(self, columns: Floats) -> Floats:
        """The signed root of the fall in cost from adding each column, if all members adapt."""
        sizes, products = np.vecdot(columns, columns), columns @ self.residuals
        if not self.members:
            return np.nan_to_num(products / np.sqrt(sizes))
        overlaps = self._jacobian @ columns.T
        shares = _inverse_times(self._normal, overlaps)
        products -= (self._jacobian @ self.residuals) @ shares
        return np.nan_to_num(products / np.sqrt(sizes - (overlaps * shares).sum(axis=0)))

    def worths(self) -> Floats:
        """The rise in cost from dropping each member, if all the others adapt."""
        count = len(self.members)
        covariance = _inverse_times(self._normal, np.eye(len(self._normal)))
        worths = np.empty(count)
        for place, amplitude in enumerate(self.amplitudes):
            own = np.append(place, count + np.flatnonzero(self._owners == place))
            precision = _inverse_times(covariance[own[:, None], own], np.eye(len(own))[0])
            worths[place] = amplitude**2 * precision[0]
        return worths

    def _oddities(self, typical: Floats) -> Floats:
        """For each slope, the logarithm of its width over the typical one; 0 if it has none."""
        return np.where(typical > 0, np.log(self._values / typical), 0.0)

    @cached_property
    def _values(self) -> Floats:
        return np.array([value for member in self.members for value in member.values.values()])

    def _typical(self) -> Floats:
        """For each slope, the median of that width among the peaks; NaN if it is no width."""
        keys = [
            name if m.is_peak and m.scales[name] == value else None
            for m in self.members
            for name, value in m.values.items()
        ]
        alike = collections.defaultdict(list)
        for key, value in zip(keys, self._values.tolist(), strict=True):
            alike[key].append(value)
        medians = {key: statistics.median(values) for key, values in alike.items()}
        return np.array([np.nan if key is None else medians[key] for key in keys])

    def _stepped(self, damping: float, typical: Floats, price: float) -> "Crowd":
        """After one Levenberg–Marquardt step."""
        count, owners, normal = len(self.members), self._owners, self._normal
        # Damping by a member's steepest slope keeps its values of small effect from running away.
        steepest, none = np.zeros(count), np.zeros(count)
        np.maximum.at(steepest, owners, normal.diagonal()[count:])
        stiffness = damping * steepest[owners] + price * (typical > 0)
        gradient = self._jacobian @ self.residuals - np.append(
            none, price * self._oddities(typical)
        )
        step = _inverse_times(normal + np.diag(np.append(none, stiffness)), gradient)
        moves = step[count:].clip(-LONGEST_MOVE, LONGEST_MOVE)
        effects = np.bincount(owners, moves**2 * (normal.diagonal()[count:] + price), count)
        members = list(self.members)
        for place in np.flatnonzero(
            effects > _NEGLIGIBLE_MOVE * max(step @ gradient, self.variance)
        ):
            members[place] = self._moved(members[place], moves[owners == place])
        return Crowd(members, self.curves, self.sign)

    def _moved(self, member: Member, moves: Floats) -> Member:
        values = {}
        for (name, value), move in zip(member.values.items(), moves.tolist(), strict=True):
            low, high = member.shape.bounds.get(name, (-np.inf, np.inf))
            values[name] = min(max(value + move * member.scales[name], low), high)
        return member_at(member.shape, values, self.curves)

    def roughly_minimised(self, pull: float = 1.0) -> "Crowd":
        """Enough for a crowd that is about to change again."""
        return self.minimised(pull, _ROUGH_STEPS, _ROUGH_GAIN)

    def minimised(self, pull: float = 1.0, steps: int = _STEPS, enough: float = 0.0) -> "Crowd":
        """Within about an error of a minimum, or where a step gains under `enough` of the cost.

        A width that is e times the typical one costs `pull` times the residuals' variance.
        """
        if not (self.members and self.cost < np.inf):
            return self
        crowd, damping, typical = self, _FIRST_DAMPING, self._typical()
        for _ in range(steps):
            correlation = min(max(crowd.correlation, 0.0), _MOST_CORRELATION)
            price = pull * crowd.variance * (1 + correlation) / (1 - correlation)
            trial = crowd._stepped(damping, typical, price)
            before, after = (
                each.cost + price * np.sum(each._oddities(typical) ** 2) for each in (crowd, trial)
            )
            if after <= before:
                crowd = trial
                if before - after <= max(SETTLED * crowd.variance, enough * crowd.cost):
                    break
            damping *= 0.2 if after < before else 10
            if damping > _MOST_DAMPING:
                break
        return crowd
