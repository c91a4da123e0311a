"""Guess a sum of many peaks, in a time that grows gently with their number.

Peaks are added one at a time: where the residuals show one, or by splitting one in two. Then
they are exchanged for others, for as long as that lowers the cost.
"""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np

from plugfit.kernels import Floats

from ..blas_threads import one_blas_thread
from .crowd_fit import Crowd, Member, is_one_peak, known_center, member_at
from .curves import Columns, Curves

if TYPE_CHECKING:
    from .base import Shape

_FEWEST_PEAKS = 4  # for fewer, there is time to search every pair again
_CLEAR_GAIN = 1.0  # variances, by which an exchange must lower the cost
_SPARES = 2  # of the most promising additions, each is tried in exchange for another peak
_NEARLY_EQUAL, _ALIKE = 1000.0, 10.0  # pulls on the widths; see `Crowd.minimised`
_ASTRAY = 3.0  # widths: a peak that goes so far from its known center has found another feature
_MIXED_COST = 0.5  # peaks and dips that cancel can mimic any flaw, so they must do this much better


class Addition(NamedTuple):
    """A way to add a shape: as a new `member`, or by splitting the one at the place `parent`."""

    gain: float
    shape: "Shape"
    member: Member
    parent: int | None = None


def is_crowd(parts: Sequence["Shape"]) -> bool:
    """Whether these shapes are for `estimate_crowd`."""
    peaks = sum(is_one_peak(part) for part in parts)
    return peaks >= _FEWEST_PEAKS and all(len(part.linear) == 1 for part in parts)


def estimate_crowd(parts: Sequence["Shape"], curves: Curves) -> Columns:
    """Every parameter of these shapes, row by row. A hopeless row gives NaN."""
    parts = sorted(parts, key=lambda part: part.search_order)
    shapes = [attrs.evolve(part, prefix="") for part in parts]
    values = {name: np.full((len(curves), 1), np.nan) for p in parts for name in p.parameters}
    for row in np.flatnonzero(np.isfinite(curves.target).all(axis=1) & (curves.span > 0)):
        with one_blas_thread():
            crowd = _best_crowd(shapes, curves.take(np.array([row])))
        found = collections.defaultdict(list)
        for member, amplitude in zip(crowd.members, crowd.amplitudes, strict=True):
            found[member.shape].append(member.values | {member.shape.linear[0]: amplitude})
        for part, shape in zip(parts, shapes, strict=True):
            own = found[shape].pop()
            for name in part.names:
                values[part.prefix + name][row] = own[name]
    return values


def _best_crowd(shapes: Sequence["Shape"], curves: Curves) -> Crowd:
    """Most spectra have peaks of one sign, and allowing both takes a gap for a dip."""
    crowd = _grown(shapes, curves, _likely_sign(curves))
    if _has_structure(crowd):
        mixed = _grown(shapes, curves, 0)
        if mixed.cost < crowd.cost * (_MIXED_COST if _has_structure(mixed) else 1.0):
            crowd = mixed
    return _held(crowd.minimised(pull=0.0))


def _held(crowd: Crowd) -> Crowd:
    """With the known values as they were given, which is where the fit will start."""
    members = [
        member_at(m.shape, {n: v for n, v in m.values.items() if n in m.shape.names}, crowd.curves)
        for m in crowd.members
    ]
    return Crowd(members, crowd.curves, crowd.sign)


def _likely_sign(curves: Curves) -> int:
    """Tops are sharper than the valleys between them, which skews the second differences."""
    y, skew, lag = curves.target[0], 0.0, 1
    while 8 * lag < len(y):
        bends = 2 * y[lag:-lag] - y[2 * lag :] - y[: -2 * lag]
        skew += np.mean(bends**3) / lag
        lag *= 2
    return -1 if skew < 0 else 1


def _has_structure(crowd: Crowd, errors: float = 2) -> bool:
    """Whether neighbouring residuals agree by so many standard errors more than in noise."""
    return bool(crowd.correlation > errors / np.sqrt(len(crowd.residuals)))


def _grown(shapes: Sequence["Shape"], curves: Curves, sign: int) -> Crowd:
    """A crowd of these shapes that no exchange improves."""
    placed = _placed([shape for shape in shapes if known_center(shape) is not None], curves)
    crowd = Crowd(placed, curves, sign).roughly_minimised(_NEARLY_EQUAL)
    for shape in shapes:
        if known_center(shape) is None:
            crowd = _with(crowd, _additions(crowd, shape)[0])
    crowd = crowd.minimised()
    for _ in range(2 * len(shapes)):
        clear = crowd.cost - _CLEAR_GAIN * crowd.variance
        better = next((rival for rival in _rivals(crowd) if rival.cost < clear), None)
        if better is None:
            break
        crowd = better
    return _released(crowd, placed) if placed else crowd


def _released(crowd: Crowd, placed: Sequence[Member]) -> Crowd:
    """With the known centers fitted too, since held at a rough value they distort the widths."""
    curves, known = crowd.curves, [member.shape for member in placed]
    free = [
        member_at(m.shape, m.values | {"center": known_center(m.shape)}, curves) for m in placed
    ]
    others = [member for member in crowd.members if member.shape not in known]
    tried = [_relaxed(Crowd([*free, *others], curves, crowd.sign))]
    if _has_structure(tried[0], errors=1):
        tried.append(_matched(known, [member.shape for member in others], curves, crowd.sign))
    return min([crowd, *filter(_is_in_place, tried)], key=lambda each: each.cost)


def _matched(known: Sequence[Any], others: Sequence["Shape"], curves: Curves, sign: int) -> Crowd:
    """A crowd found without the known centers, whose nearest peaks then take their shapes."""
    from scipy.optimize import linear_sum_assignment

    members = _grown([*others, *(shape.shape for shape in known)], curves, sign).members
    distances = [
        [
            (m.values["center"] - known_center(shape)) ** 2 if m.shape == shape.shape else np.inf
            for m in members
        ]
        for shape in known
    ]
    for shape, place in zip(known, linear_sum_assignment(np.nan_to_num(distances))[1], strict=True):
        members[place] = members[place]._replace(shape=shape)
    return Crowd(members, curves, sign)


def _is_in_place(crowd: Crowd) -> bool:
    """Whether each peak with a known center is still near it, and so has found what was meant."""
    return all(
        abs(member.values["center"] - center) < _ASTRAY * member.scales["center"]
        for member in crowd.members
        if (center := known_center(member.shape)) is not None
    )


def _relaxed(crowd: Crowd) -> Crowd:
    """Fitted with nearly equal widths, which are then let go by degrees."""
    return crowd.roughly_minimised(_NEARLY_EQUAL).roughly_minimised(_ALIKE).minimised()


def _proposed(shape: "Shape", searched: Curves, curves: Curves) -> Iterator[Member]:
    """What the shape's own search finds in some curves, as members for others."""
    for proposal in shape.search(searched):
        values = {name: float(np.ravel(column)[0]) for name, column in proposal.items()}
        yield member_at(shape, values, curves)


def _resembling(shape: "Shape", curve: Floats, curves: Curves) -> Member:
    """The shape at values that make it roughly like this curve."""
    bare = Curves(curves.x, curve[None], np.ones((1, len(curve))), curves.basis[:, :0])
    return next(_proposed(shape, bare, curves))


def _placed(shapes: Sequence["Shape"], curves: Curves) -> list[Member]:
    """Shapes with known centers, each narrow enough to leave room for the next."""
    centers = np.array([known_center(shape) for shape in shapes], float)
    gaps = np.diff(np.unique(centers))
    reach = np.median(gaps) / 2 if len(gaps) > 1 else curves.span / 20
    return [
        _resembling(shape, 1.0 * (distances <= max(reach, distances.min())), curves)
        for shape, distances in zip(shapes, np.abs(curves.x - centers[:, None]), strict=True)
    ]


def _additions(crowd: Crowd, shape: "Shape") -> list[Addition]:
    """The ways to add this shape, the most promising first."""
    left_over = attrs.evolve(crowd.curves, target=crowd.residuals[None])
    members = list(_proposed(shape, left_over, crowd.curves))
    matches = crowd.matches(np.array([member.column for member in members]))
    additions = [
        Addition(0.0 if member.is_peak and crowd.sign * match < 0 else match**2, shape, member)
        for match, member in zip(matches, members, strict=True)
    ]
    if members[0].is_peak:
        additions += _splits(crowd, shape)
    return sorted(additions, key=lambda addition: -addition.gain)


def _movable_peaks(crowd: Crowd) -> list[int]:
    """The places of the peaks that take part in the fit and have no known center."""
    return [
        place
        for place, member in enumerate(crowd.members)
        if member.is_peak and "center" in member.values and not crowd.idle[place]
    ]


def _splits(crowd: Crowd, shape: "Shape") -> Iterator[Addition]:
    """Two peaks that were taken for one show in how well a copy to either side would fit."""
    x = crowd.curves.x
    if parents := {place: crowd.members[place] for place in _movable_peaks(crowd)}:
        copies = [
            np.interp(x + side * parent.scales["center"], x, parent.column)
            for parent in parents.values()
            for side in (-1, 1)
        ]
        gains = (crowd.matches(np.array(copies)) ** 2).reshape(-1, 2).max(axis=1)
        for gain, (place, parent) in zip(gains, parents.items(), strict=True):
            yield Addition(gain, shape, parent, place)


def _with(crowd: Crowd, addition: Addition) -> Crowd:
    """The crowd with one more member, roughly fitted."""
    member, curves = addition.member, crowd.curves
    pull = 1.0 if crowd.sign else _ALIKE  # or a broad peak and a broad dip grow to cancel
    if addition.parent is None:
        return crowd.changed(added=[member]).roughly_minimised(pull)
    curve, is_left = member.curve(curves.x), curves.x < member.values["center"]
    left = _resembling(member.shape, curve * is_left, curves)
    right = _resembling(addition.shape, curve * ~is_left, curves)
    return crowd.changed([addition.parent], [left, right]).roughly_minimised(pull)


def _least_useful(crowd: Crowd, shapes: Sequence["Shape"]) -> int:
    """The place of the member, of one of these shapes, that would be missed least."""
    is_among = [member.shape in shapes for member in crowd.members]
    return int(np.where(is_among, np.nan_to_num(crowd.worths()), np.inf).argmin())


def _rivals(crowd: Crowd) -> Iterator[Crowd]:
    """Crowds of the same shapes, each at a minimum that may be another."""
    if shapes := [*dict.fromkeys(m.shape for m in crowd.members if known_center(m.shape) is None)]:
        yield from _with_kinds_swapped(crowd)
        yield from _exchanged(crowd, shapes)
    yield _relaxed(crowd)


def _exchanged(crowd: Crowd, shapes: Sequence["Shape"]) -> Iterator[Crowd]:
    """With a spare member of these shapes added and another dropped, or the other way round."""
    additions = [addition for shape in shapes for addition in _additions(crowd, shape)]
    additions.sort(key=lambda addition: -addition.gain)
    splits = [addition for addition in additions if addition.parent is not None]
    # The commonest side minimum has one peak that is too broad, under its neighbours.
    broadest = sorted(splits, key=lambda split: -split.member.scales["center"])[:1]
    spares = additions[:_SPARES]
    for addition in spares + [each for each in broadest if all(each is not s for s in spares)]:
        more = _with(crowd, addition)
        yield more.changed([_least_useful(more, [addition.shape])]).minimised()
    backgrounds = [place for place, member in enumerate(crowd.members) if not member.is_peak]
    for place in _least_useful(crowd, shapes), *backgrounds:
        yield _refilled(crowd, [place])
    for place, split in itertools.product(backgrounds, broadest):  # each may do the other's job
        yield _refilled(crowd, [place, split.parent])


def _refilled(crowd: Crowd, places: Sequence[Any]) -> Crowd:
    """With the members at these places dropped, and searched for again in turn."""
    fewer = crowd.changed(places)
    if len(places) == 1:
        fewer = fewer.roughly_minimised()
    for place in places:
        fewer = _with(fewer, _additions(fewer, crowd.members[place].shape)[0])
    return fewer.minimised()


def _with_kinds_swapped(crowd: Crowd) -> Iterator[Crowd]:
    """For each two kinds of peak, swap those that most need to be of the other kind."""
    places = collections.defaultdict(list)
    for place in _movable_peaks(crowd):
        places[crowd.members[place].shape].append(place)

    def converted(old: "Shape", new: "Shape") -> list[tuple[int, Member]]:
        curves = (crowd.members[place].curve(crowd.curves.x) for place in places[old])
        members = [_resembling(new, curve, crowd.curves) for curve in curves]
        needs = crowd.matches(np.array([member.column for member in members]))
        needs *= np.sign(crowd.amplitudes[places[old]])
        return [(places[old][best], members[best]) for best in (-needs).argsort()[:_SPARES]]

    for one, other in itertools.combinations(places, 2):
        for pair in itertools.product(converted(one, other), converted(other, one)):
            swapped = dict(pair)
            yield crowd.changed([*swapped], [*swapped.values()]).minimised()
