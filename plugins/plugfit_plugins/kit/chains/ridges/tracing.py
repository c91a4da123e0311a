"""Step along a ridge, to each side, until no probability is left."""

import math

import numpy as np

from plugfit.kernels import Floats, Ints

from ..posterior import Posterior
from .ridge import Ridge
from .screening import hopeless_falls
from .slices import Slice, log_density_at, settled

_MOST_TRIES = 120  # steps to one side, which can span some fifty decades
_MOST_FAILURES = 6  # of the model or its derivatives, each of which shortens the step
_TOWARDS_BOUND = 0.75  # of the distance left, in one step
_NEAR_BOUND = 0.01  # of the distance at the start
_NEGLIGIBLE = 3e-4  # of the probability so far
_UNFINISHED = 0.01  # of the probability, that may lie beyond a ridge that had to be cut short
# How badly the line through two slices may foretell the next, as a loss of log density. Between
# slices the line misses by an eighth as much, and so loses a 64th of this.
_SURPRISE = 6.0
_MOST_RETRIES = 3  # of one step. If it still surprises, the followers' mode has jumped.
_MOST_GROWTH = 3.0  # of a step
_FAR_OUT = 1e9  # first steps, at which a ridge without a bound is given up


def traced(
    posterior: Posterior, point: Floats, leader: int, followers: Ints, width: float
) -> Ridge | None:
    """The ridge through a point, or None. `width` is a first guess at the leader's."""
    if (first := settled(posterior, point, followers)) is None:
        return None
    walk = _Walk(posterior, leader, followers, first, width)
    lower_end, lower_is_cut = walk.to_side(-1)
    upper_end, upper_is_cut = walk.to_side(1)
    if len(walk.slices) < 2:
        return None
    ends, is_cut = (lower_end, upper_end), (lower_is_cut, upper_is_cut)
    return Ridge(leader, followers, walk.slices, ends, is_cut)


class _Walk:
    """The slices so far, in the order of the leader."""

    def __init__(
        self, posterior: Posterior, leader: int, followers: Ints, first: Slice, width: float
    ) -> None:
        self._posterior, self._leader, self._followers = posterior, leader, followers
        self._start, self._width = first.point[leader], width
        self.slices = [first]
        self._log_peak = first.log_marginal
        self._log_total = first.log_marginal + math.log(width)

    def to_side(self, side: int) -> tuple[float, bool]:
        """Walk down (-1) or up (1). Gives the leader's value at which the ridge ends, and whether
        it was cut short with probability still to come."""
        posterior, leader = self._posterior, self._leader
        bound = (posterior.lower if side < 0 else posterior.upper)[leader]
        hopeless = hopeless_falls(posterior)[int(side > 0), leader]
        step, failures, retries, wall = self._width, 0, 0, None
        for _ in range(_MOST_TRIES):
            last, *earlier = self.slices[::-side][:2]
            at = last.point[leader]
            room, gone = abs(bound - at), abs(at - self._start)
            if self._log_peak - last.log_marginal > hopeless:
                return at, False
            if room <= _NEAR_BOUND * gone and self._share(last, room) < _NEGLIGIBLE:
                return bound, False
            step = min(step, _TOWARDS_BOUND * room)
            is_far_out = math.isinf(bound) and gone > _FAR_OUT * self._width
            if is_far_out or failures > _MOST_FAILURES or at + side * step in (at, bound):
                break
            guess = self._guess(last, earlier, at + side * step)
            if (found := settled(posterior, guess, self._followers)) is None:
                wall = None if log_density_at(posterior, guess) > -math.inf else guess[leader]
                step, failures = step / 2, failures + 1
                continue
            matters = max(self._share(last, step), self._share(found, step)) > _NEGLIGIBLE
            surprise = self._surprise(found, last, earlier) if matters else 0.0
            if surprise > 4 * _SURPRISE and retries < _MOST_RETRIES:
                step, retries = step / 2.5, retries + 1
                continue
            self._add(found, side, step)
            # The error of a line grows as the square of the step, and the surprise as its square.
            step *= np.clip((_SURPRISE / (surprise + 1e-9)) ** 0.25, 0.6, _MOST_GROWTH)
            retries = 0
        if wall is not None:  # the model fails beyond it, or a constraint forbids it
            return wall, False
        return at, bool(self._share(last, min(room, gone)) > _UNFINISHED)

    def _share(self, own: Slice, length: float) -> float:
        """The probability in this length of the leader at that slice, beside all found so far."""
        return length * math.exp(min(own.log_marginal - self._log_total, 700))

    def _add(self, found: Slice, side: int, step: float) -> None:
        self.slices.insert(0 if side < 0 else len(self.slices), found)
        self._log_peak = max(self._log_peak, found.log_marginal)
        self._log_total = np.logaddexp(self._log_total, found.log_marginal + math.log(step / 2))

    def _onward(self, last: Slice, before: Slice, value: float) -> float:
        """How far the leader's value lies beyond the last slice, in lengths of the last step."""
        at = last.point[self._leader]
        return (value - at) / (at - before.point[self._leader])

    def _guess(self, last: Slice, earlier: list[Slice], value: float) -> Floats:
        """Where the ridge may pass this value of the leader: straight on, or else right beside."""
        posterior, beside = self._posterior, last.point.copy()
        beside[self._leader] = value
        if not earlier:
            return beside
        move = self._onward(last, earlier[0], value) * (last.point - earlier[0].point)
        lowest, highest = (
            _TOWARDS_BOUND * (end - last.point) for end in posterior.problem.limits[0]
        )
        straight = last.point + move.clip(lowest, highest)
        straight[self._leader] = value
        return max(straight, beside, key=lambda point: log_density_at(posterior, point))

    def _surprise(self, found: Slice, last: Slice, earlier: list[Slice]) -> float:
        """See `_SURPRISE`. It counts the marginal density, and the followers' centre and widths."""
        from scipy.linalg import lapack

        if not earlier:  # there is no line yet, so ask only that little changes
            stretches = np.log(found.widths / last.widths)
            return (found.log_marginal - last.log_marginal) ** 2 + stretches @ stretches
        onward = self._onward(last, before := earlier[0], found.point[self._leader])

        def missed(name: str) -> Floats:
            now, then, past = (getattr(own, name) for own in (found, last, before))
            return np.asarray(now - then - onward * (then - past))

        surprise = missed("log_marginal") ** 2
        if len(self._followers):
            shift, _ = lapack.dtrtrs(found.axes, missed("point")[self._followers])
            stretches = missed("widths") / np.sqrt(found.widths * last.widths)
            surprise += shift @ shift / 2 + stretches @ stretches
        return float(surprise)
