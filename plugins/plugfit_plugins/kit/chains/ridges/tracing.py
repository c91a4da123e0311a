"""Step along a ridge, to each side, until no probability is left."""

import math

import numpy as np

from plugfit.kernels import Floats, Ints

from ..posterior import Posterior
from .ridge import End, Ridge
from .screening import decisive_falls
from .slices import Slice, log_density_at, settled

_MOST_TRIES = 120  # steps to one side, which can span some fifty decades
_GAP = 2e-3  # of the probability within one error, in a doubling of the distance: few chains cross
_TRIES_BEYOND_GAP = 25  # in which a ridge may yet come to an end, millions of errors out
_MOST_FAILURES = 6  # of the derivatives, each of which shortens the step
_TOWARDS_BOUND = 0.75  # of the distance left, in one step
_NEAR_BOUND = 0.01  # of the distance at the start
_NEGLIGIBLE = 3e-4  # of the probability so far
_UNFINISHED = 0.01  # of the probability, that may lie beyond a ridge that had to be cut short
# How badly the line through two slices may foretell the next, as a loss of log density. Between
# slices the line misses by an eighth as much, and so loses a 64th of this.
_SURPRISE = 6.0
_MOST_RETRIES = 3  # of one step. If it still surprises, the followers' mode has jumped.
_MOST_GROWTH = 3.0  # of a step
_VERY_FAR = 1e3  # times: in first steps, in nearness to the bound, or in a follower's width
_FAR_OUT = 1e9  # first steps, at which a ridge without a bound is given up


def traced(
    posterior: Posterior, point: Floats, leader: int, followers: Ints, width: float
) -> Ridge | None:
    """The ridge through a point, or None. `width` is a first guess at the leader's."""
    if (first := settled(posterior, point, followers)) is None:
        return None
    walk = _Walk(posterior, leader, followers, first, width)
    ends = walk.to_side(-1), walk.to_side(1)
    return Ridge(leader, followers, walk.slices, ends) if len(walk.slices) > 1 else None


class _Walk:
    """The slices so far, in the order of the leader."""

    def __init__(
        self, posterior: Posterior, leader: int, followers: Ints, first: Slice, width: float
    ) -> None:
        self._posterior, self._leader, self._followers = posterior, leader, followers
        self._first, self._width = first, width
        self.slices = [first]
        self._log_peak = first.log_marginal
        self._log_total = first.log_marginal + math.log(width)

    def to_side(self, side: int) -> End:
        """Walk down (-1) or up (1)."""
        posterior, leader = self._posterior, self._leader
        bound = (posterior.lower if side < 0 else posterior.upper)[leader]
        if math.isfinite(bound) or posterior.has_prior[leader]:
            return self._walked(side, bound, _MOST_TRIES)
        # With nothing to limit a parameter, most posteriors are improper in principle, since χ²
        # levels off. If that happens only beyond a deep gap, the mode is what the user means.
        end = self._walked(side, bound, _MOST_TRIES, stops_at_gap=True)
        if not end.is_at_gap:
            return end
        before = [*self.slices], self._log_peak, self._log_total
        beyond = self._walked(side, bound, _TRIES_BEYOND_GAP)
        if not beyond.is_unfinished:
            return beyond
        has_found_more = bool(self._log_total > before[2] + _UNFINISHED)
        self.slices, self._log_peak, self._log_total = before
        return end._replace(is_at_gap=has_found_more)

    def _walked(self, side: int, bound: float, tries: int, stops_at_gap: bool = False) -> End:
        posterior, leader = self._posterior, self._leader
        decisive = decisive_falls(posterior)[int(side > 0), leader]
        start, failures, retries, is_walled = self._first.point[leader], 0, 0, False
        step = max(self._width, side * (self.slices[::-side][0].point[leader] - start))
        for _ in range(tries):
            last, *earlier = self.slices[::-side][:2]
            at = last.point[leader]
            room, gone = abs(bound - at), abs(at - start)
            if self._log_peak - last.log_marginal > decisive:
                return End(at)
            if (is_walled or room <= _NEAR_BOUND * gone) and self._share(last, room) < _NEGLIGIBLE:
                return End(bound)
            fall = self._first.log_marginal - last.log_marginal
            if stops_at_gap and gone and fall > math.log(gone / self._width / _GAP):
                return End(at, is_at_gap=True)
            step = min(step, _TOWARDS_BOUND * room)
            is_open = math.isinf(bound) and not posterior.has_prior[leader]
            is_far_out = is_open and gone > _FAR_OUT * self._width
            if is_far_out or failures > _MOST_FAILURES or at + side * step in (at, bound):
                break
            guess = self._guess(last, earlier, at + side * step)
            if (found := settled(posterior, guess, self._followers)) is None:
                if log_density_at(posterior, guess) > -math.inf:
                    failures += 1
                else:  # the model fails here, or a constraint forbids it: as good as a bound
                    bound, is_walled = guess[leader], True
                step /= 2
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
        return End(at, is_unfinished=True, is_endless=self._is_endless(last, room, gone))

    def _is_endless(self, last: Slice, room: float, gone: float) -> bool:
        """Whether a walk that had to stop here has gone very far, and still finds probability."""
        stretches = np.abs(np.log(last.widths / self._first.widths)).max(initial=0)
        extent = max(gone / self._width, gone / room if room else math.inf, np.exp(stretches))
        return bool(extent > _VERY_FAR and self._share(last, min(room, gone)) > _UNFINISHED)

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
