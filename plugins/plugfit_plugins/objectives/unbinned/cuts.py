"""Refuse a mask that cuts a region of x out of the events.

The density would still be normalised over the hole. A mask that ignores x does no harm, and shows
itself by leaving masked and kept events mingled.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

import plugfit as pf
from plugfit.inputs import named_predictors
from plugfit.kernels import Floats, Ints
from plugfit.protocols import Bools

from .region import Region, axes_of, is_within, region_of

_BY_CHANCE = 1e-6  # that a mask which ignores x leaves a hole among other masked events
_MOST_BIAS = 0.2  # errors; a cut that can do no more is let through
_MOST_STRETCHES, _UNLIKELY = 4, 0.05  # of a cut in pieces; and the chance of so few
_GRAVE_BIAS, _SUSPICIOUS = 0.5, 0.02  # errors; a hole that can do so much is refused at this chance
_HULL_EVENTS = 3  # for each predictor: the hull of fewer is often empty by chance
_MOST_CENTRES = 2000  # masked events round which a hole is looked for
_MOST_POOLED = 100_000  # events of a batch

_WAYS_OUT = (
    "but the density would still be normalised there. Leave that region out of support, as in "
    "support=[(a, b), (c, d)], or let the model be 0 in it. If the mask has nothing to do with x, "
    "give only the events that it keeps."
)


class Split(NamedTuple):
    """The events of one data set in its support, with a row for each predictor."""

    kept: Floats
    masked: Floats

    @classmethod
    def within(cls, region: Region, kept: Floats, masked: Floats) -> "Split":
        """Those of these events that lie in the region."""
        kept, masked = (
            own[:, np.all([*map(is_within, region, own)], axis=0)] for own in (kept, masked)
        )
        return cls(kept, masked)

    @classmethod
    def of(cls, data: pf.Data) -> "Split":
        """For data that have a `masked_x`."""
        kept, masked = (np.array(axes_of(x), float) for x in (data.x, data.masked_x))
        return cls.within(region_of(data), kept, masked)

    def is_padded(self, region: Region) -> bool:
        """Whether the masked events are one stand-in value, repeated or at an end of the region."""
        kept, masked = self
        if np.any(masked != masked[:, :1]):
            return False
        is_filler = masked.shape[1] > 1 or masked[0, 0] in np.ravel(region[0])
        return is_filler and len(np.unique(kept[0])) == kept.shape[1]  # unlike rounded events


def refuse_cuts(splits: Iterable[Split], data: pf.Data) -> None:
    """Raises InputError if the mask of one fit, or those of a batch, may be a cut in x.

    A few events cannot prove a cut, so it is enough that one explains the mask. Among many fits
    that happens by chance; there it must hold for most, or show in all their events together.
    """
    region, splits = region_of(data), [own for own in splits if own.kept.size and own.masked.size]
    splits = [own for own in splits if not own.is_padded(region)]
    if not splits:
        return
    step = sum(own.kept.shape[1] for own in splits) // _MOST_POOLED + 1
    pooled = Split(*map(np.hstack, zip(*splits[::step], strict=True)))
    if pooled.is_padded(region):
        return
    suspects = [own for own in splits if _is_all_one_cut(own)]
    if 2 * len(suspects) > len(splits):
        cut = suspects[0].masked
        if (hole := _hole(suspects[0], 1)) is not None and len(cut) == 1:
            cut = hole  # of a cut in pieces, name one
        raise _refusal(cut, suspects[0].kept, data)
    if len(splits) > 1:
        splits.insert(0, pooled)
    for own in splits:
        if (hole := _hole(own, len(splits))) is not None:
            raise _refusal(hole, own.kept, data)


def _refusal(cut: Floats, kept: Floats, data: pf.Data) -> pf.InputError:
    names: Sequence[str] = [*named_predictors(data.x)]
    names = names if len(names) == len(cut) else [f"x[{place}]" for place in range(len(cut))]
    ranges = (f"{n} from {a.min():g} to {a.max():g}" for n, a in zip(names, cut, strict=True))
    is_filled = not _in_box(cut, kept).size
    where = f"{'with' if is_filled else 'of some region within'} {' and '.join(ranges)}"
    return pf.InputError(
        f"The mask seems to cut a region out of x. It takes every event {where}, {_WAYS_OUT}"
    )


def _is_all_one_cut(split: Split) -> bool:
    """Whether a simple region parts the masked events from the kept, and its loss could matter."""
    kept, masked = split
    count, lost = kept.shape[1], masked.shape[1]
    # A lost event moves a fit by about 1/√n errors, and by ln n times that from a tail.
    if lost * max(math.log(count), 1) > _MOST_BIAS * math.sqrt(count):
        if not _surround(kept, masked):
            return True
    if lost < 2 or lost <= _MOST_BIAS * math.sqrt(count):
        return False
    if not _surround(masked, kept):
        return True
    return any(_are_few_stretches(*own) for own in zip(kept, masked, strict=True))


def _in_box(points: Floats, others: Floats) -> Floats:
    """Those of the others that lie in the box round the points."""
    low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
    return others[:, np.all((low <= others) & (others <= high), axis=0)]


def _surround(points: Floats, others: Floats) -> bool:
    """Whether any of the others lies in the box round the points, and in their convex hull."""
    low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
    inner = _in_box(points, others)
    is_few = min(points.shape[1], others.shape[1]) < _HULL_EVENTS * len(points)
    if len(points) == 1 or is_few or not inner.size or np.any(low == high):
        return bool(inner.size)
    from scipy.spatial import ConvexHull

    points, inner = ((own - low) / (high - low) for own in (points, inner))
    for face in ConvexHull(points.T, qhull_options="QJ").equations:
        inner = inner[:, face[:-1] @ inner + face[-1] <= 0]
    return bool(inner.size)


def _stretches(kept: Floats, masked: Floats) -> tuple[Ints, Ints]:
    """Along one predictor: which masked events equal no kept one, and the gap that each is in."""
    kept, order = np.sort(kept), masked.argsort()
    gaps = kept.searchsorted(masked[order])
    is_between = gaps == kept.searchsorted(masked[order], "right")
    return order[is_between], gaps[is_between]


def _are_few_stretches(kept: Floats, masked: Floats) -> bool:
    """By the exact distribution of the number of runs (Wald and Wolfowitz 1940)."""
    places, gaps = _stretches(kept, masked)
    count, lost, runs = len(kept), len(masked), len(set(gaps.tolist()))
    if len(places) < lost or runs > min(_MOST_STRETCHES, lost / 2):
        return False
    ways = sum(math.comb(count + 1, r) * math.comb(lost - 1, r - 1) for r in range(1, runs + 1))
    log_masks = _log_ordered_picks(count + lost, lost) - math.lgamma(lost + 1)
    return math.log(ways) - log_masks < math.log(_UNLIKELY)


def _hole(split: Split, among: int) -> Floats | None:
    """Masked events with no kept one between them: too many for chance, `among` so many fits.

    That finds a cut which has been joined with another on something else.
    """
    kept, masked = split
    count, lost = kept.shape[1], masked.shape[1]

    def is_unlikely(size: int) -> bool:
        log_chance = _log_ordered_picks(lost, size) - _log_ordered_picks(count + lost, size)
        chance = _SUSPICIOUS if among == 1 and size > _GRAVE_BIAS * math.sqrt(count) else _BY_CHANCE
        return math.log((count + lost) * among) + log_chance < math.log(chance)

    if not is_unlikely(lost):
        return None
    for own_kept, own_masked in zip(kept, masked, strict=True):
        places, gaps = _stretches(own_kept, own_masked)
        runs = np.bincount(gaps, minlength=1)
        if is_unlikely(runs.max()):
            return masked[:, places[gaps == runs.argmax()]]
    if len(kept) > 1 and is_unlikely(len(ball := _fullest_ball(kept, masked))):
        return masked[:, ball]
    return None


def _fullest_ball(kept: Floats, masked: Floats) -> list[int]:
    """The most masked events that lie nearer to one of them than any kept event does."""
    from scipy.spatial import KDTree

    sizes = np.hstack([kept, masked]).std(axis=1)
    kept, masked = (own.T / np.where(sizes > 0, sizes, 1.0) for own in (kept, masked))
    centres, tree = masked[:: len(masked) // _MOST_CENTRES + 1], KDTree(masked, balanced_tree=False)
    radii = KDTree(kept, balanced_tree=False).query(centres)[0] * (1 - 1e-9)
    counts = tree.query_ball_point(centres, radii, return_length=True) * (radii > 0)
    best = counts.argmax()
    return list(tree.query_ball_point(centres[best], radii[best])) if counts[best] else []


def _log_ordered_picks(count: int, picks: int) -> float:
    return float(special.gammaln(count + 1) - special.gammaln(count - picks + 1))


def refuse_cuts_of_sets(members: Iterable[pf.Data]) -> None:
    """For any data sets; it looks at those of events that have a mask and a support."""
    masked = [data for data in members if data.masked_x is not None and data.support is not None]
    if masked:
        refuse_cuts(map(Split.of, masked), masked[0])


def refuse_cuts_of_rows(events: Floats, masks: Sequence[Bools], data: pf.Data) -> None:
    """For the arrays of a batch, which have a row for each fit. `data` is one of the fits'."""
    is_masked = np.ma.getmaskarray(events)
    for mask in masks:
        is_masked = is_masked | mask
    region, size = region_of(data), events.shape[-1]
    rows = zip(np.ma.getdata(events).reshape(-1, size), is_masked.reshape(-1, size), strict=True)
    splits = (Split.within(region, x[None, ~out], x[None, out]) for x, out in rows if out.any())
    refuse_cuts(splits, data)
