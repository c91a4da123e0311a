"""Halve the cells of a mesh until it integrates a density well enough.

Each cell is integrated by two rules with no node in common, and their difference is its error. The
events show a peak that lies between the nodes of both.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from plugfit.kernels import Floats
from plugfit.protocols import Bools

from .mesh import FARTHEST, ORDER, Densities, Mesh, gauss, lobatto

_MOST_CELLS = {1: 1500, 2: 2500, 3: 800}  # by the number of predictors
_MOST_ROUNDS = 120  # by then a cell at a pole or a jump is as narrow as doubles allow
_MARGIN = {1: 100, 2: 30, 3: 10}  # the error allowed for the whole, over that aimed at for a cell
MISSED_PEAK = 1.5  # the density at an event, over the highest at its cell's nodes
_MOST_GROWTH = 4.5  # in width, from one cell to the next
_LEAST_GRADED = 1e-7  # of the events' span: a narrower cell lies at a jump, and not in a peak
_NEARLY_AS_ROUGH = 0.25  # of the roughest axis: a cell is halved along such a one at the same time
_SHARP, _NOTICEABLE = 0.2, 1e-3  # a feature's length over the blur, and its share of the events
_WIDTHS_IN_CELL, _FINEST_STEP = 6.0, 1 / 64  # the cells round it: in its widths, and in blurs
_MOVE = 1.5  # blurs: three errors of the place of a peak of four events
ROUGH_ORDER = 4  # nodes along each axis, where a few percent will do


class _Survey(NamedTuple):
    """What two rules show of each cell. The first three have a row for each density."""

    integrals: Floats
    errors: Floats
    tops: Floats  # the greatest height at any node
    roughness: Floats  # a row for each axis

    def updated(self, kept: Bools, new: "_Survey") -> "_Survey":
        """For the cells that were kept, and then the new ones."""
        return _Survey(*(np.hstack([a[:, kept], b]) for a, b in zip(self, new, strict=True)))

    def relative(self, amounts: Floats) -> Floats:
        """For each cell, the greatest share of any density's integral that these amounts are."""
        return np.max(np.abs(amounts / self.integrals.sum(axis=1, keepdims=True)), axis=0)


def _survey(mesh: Mesh, densities: Densities) -> _Survey:
    main, check = gauss(mesh.dimensions), lobatto(mesh.dimensions)
    at_main, at_check = mesh.heights(densities, main), mesh.heights(densities, check)
    integrals = at_main @ main.weights * mesh.volumes
    errors = (integrals - at_check @ check.weights * mesh.volumes) / 2
    tops = np.fmax(at_main.max(axis=2), at_check.max(axis=2))
    if mesh.dimensions == 1:
        return _Survey(integrals, errors, tops, np.ones((1, len(mesh))))
    return _Survey(integrals, errors, tops, _roughness(at_check, mesh.dimensions))


def _roughness(heights: Floats, dimensions: int) -> Floats:
    """The size of the highest Legendre term along each axis, added up over the lines of nodes."""
    rule = lobatto(1)
    line = special.eval_legendre(ORDER, 2 * rule.nodes[0] - 1) * rule.weights
    cubes = heights.reshape(*heights.shape[:2], *[ORDER + 1] * dimensions)
    terms = (np.abs(np.moveaxis(cubes, 2 + axis, -1) @ line) for axis in range(dimensions))
    return np.array([own.reshape(*heights.shape[:2], -1).sum(axis=(0, 2)) for own in terms])


def is_full(mesh: Mesh) -> bool:
    """Whether it has as many cells as a fit can afford."""
    return len(mesh) >= _MOST_CELLS[mesh.dimensions]


def likely_error(mesh: Mesh, densities: Densities) -> float:
    """Of the integral, relatively. The cells' errors partly cancel, as they do along a jump."""
    survey = _survey(mesh, densities)
    errors = np.abs(survey.errors.sum(axis=1)) + np.linalg.norm(survey.errors, axis=1)
    return float(np.max(errors / np.abs(survey.integrals.sum(axis=1))))


def share_beyond(mesh: Mesh, densities: Densities, totals: Floats, axis: int, side: int) -> float:
    """Of the `totals`, in the next layer of cells toward an open end."""
    beyond = mesh.next_layer(axis, side).integrals(densities, ROUGH_ORDER).sum(axis=1)
    return float(np.max(np.abs(beyond / totals)))


def adapted(mesh: Mesh, densities: Densities, events: Floats, tolerance: float) -> Mesh:
    """A mesh whose relative error is well within the tolerance; the same, if it is within it."""
    if is_full(mesh):
        return mesh
    first, aim = mesh, tolerance / _MARGIN[mesh.dimensions]
    survey, at_events = _survey(mesh, densities), densities(events)
    for _ in range(_MOST_ROUNDS):
        errors = survey.relative(survey.errors)
        along = np.zeros(mesh.lows.shape, bool)
        if mesh is not first or errors.sum() > tolerance:
            is_rough = survey.roughness >= _NEARLY_AS_ROUGH * survey.roughness.max(axis=0)
            along = (_worst(mesh, errors, aim) & (is_rough | np.isnan(survey.roughness))).T
        can_halve = mesh.widths > finest_width(mesh.lows, mesh.highs)
        if not (along := along & can_halve).any():
            along = _misses_peak(mesh, survey, events, at_events)[:, None] & can_halve
        if not along.any() and mesh is not first:
            along = _too_abrupt(mesh, survey.relative(survey.integrals) > aim)
        kept = np.logical_not(along.any(axis=1))
        if not kept.all():
            new = mesh.take(~kept).halved(along[~kept])
        elif not len(new := _missing_layers(mesh, densities, survey, aim)):
            break
        mesh, survey = mesh.take(kept).joined(new), survey.updated(kept, _survey(new, densities))
        if is_full(mesh):
            break
    return first if mesh is first else mesh.in_order()


def with_room_to_move(mesh: Mesh, density: Densities, blur: float) -> Mesh:
    """For one predictor: with even cells round each feature that is much sharper than the `blur`.

    Blurred events leave its place uncertain by more than its width, so a fit or a profile would
    move it out of the cells that resolve it. The same mesh, if it has such cells.
    """
    rule = lobatto(1)
    heights = mesh.heights(density, rule)[0]
    changes, total = np.ptp(heights, axis=1), heights @ rule.weights @ mesh.volumes
    lengths = mesh.volumes * np.abs(heights).max(axis=1) / changes  # over which the density changes
    is_sharp = (lengths < _SHARP * blur) & (changes * blur > _NOTICEABLE * total)
    if not is_sharp.any() or is_full(mesh):
        return mesh
    step = max(_WIDTHS_IN_CELL * lengths[is_sharp].min(), _FINEST_STEP * blur)
    step, places = 2.0 ** np.floor(np.log2(step)), mesh.lows[is_sharp, 0]
    gaps = np.maximum(mesh.lows - places, places - mesh.highs).min(axis=1)
    if not np.any((gaps < _MOVE * blur) & (mesh.volumes > 2 * step)):
        return mesh
    reach = np.ceil((_MOVE + 1) * blur / step)  # more, so that a small move needs no other mesh
    multiples = np.unique(np.add.outer(np.round(places / step), np.arange(-reach, reach + 1)))
    return mesh.cut(0, step * multiples[:: len(multiples) // (_MOST_CELLS[1] // 2) + 1])


def _worst(mesh: Mesh, errors: Floats, aim: float) -> Bools:
    """The cells whose error is above the aim; the worst of them, if there is no room for all."""
    room = (_MOST_CELLS[mesh.dimensions] - len(mesh)) // 2**mesh.dimensions + 1
    is_coarse = errors > aim
    if np.count_nonzero(is_coarse) > room:
        return errors >= np.sort(errors[is_coarse])[-room]
    return is_coarse


def finest_width(lows: Floats, highs: Floats) -> Floats:
    """Below it, the halves of a cell between these ends would have no distinct nodes."""
    return 100 * np.spacing(np.abs(lows) + np.abs(highs))


def _misses_peak(mesh: Mesh, survey: _Survey, events: Floats, at_events: Floats) -> Bools:
    """The cells that hold an event where the density is far above that at their nodes."""
    cells = mesh.holding(events)
    is_missed = np.any(at_events > MISSED_PEAK * np.abs(survey.tops[:, cells]), axis=0)
    return np.bincount(cells[is_missed & (cells >= 0)], minlength=len(mesh)) > 0


def _too_abrupt(mesh: Mesh, matters: Bools) -> Bools:
    """Where a cell is much wider than a neighbour that `matters`.

    It would not see the tail of that neighbour's peak, nor resolve the peak once that has moved.
    """
    lows, highs, along = mesh.lows, mesh.highs, np.zeros(mesh.lows.shape, bool)
    allowed = _MOST_GROWTH * np.maximum(mesh.widths, _LEAST_GRADED * mesh.frame.span)
    for axis in range(mesh.dimensions):
        below, above = np.nonzero(highs[:, axis, None] == lows[:, axis])
        overlaps = (lows[below] < highs[above]) & (lows[above] < highs[below])
        share_face = overlaps.sum(axis=1) == mesh.dimensions - 1
        below, above = below[share_face], above[share_face]
        for wide, narrow in (below, above), (above, below):
            pairs, axes = np.nonzero((mesh.widths[wide] > allowed[narrow]) & matters[narrow, None])
            along[wide[pairs], axes] = True
    return along


def _missing_layers(mesh: Mesh, densities: Densities, survey: _Survey, aim: float) -> Mesh:
    """More cells toward each open end at which a density goes on."""
    frame, totals, count = mesh.frame, survey.integrals.sum(axis=1), len(mesh)
    for axis, side in frame.open_sides():
        end = mesh.highs[:, axis].max() if side > 0 else mesh.lows[:, axis].min()
        is_near = abs(end - frame.middle[axis]) < FARTHEST * frame.span[axis]
        if is_near and share_beyond(mesh, densities, totals, axis, side) > aim:
            mesh = mesh.joined(mesh.next_layer(axis, side).merged())
    return mesh.take(np.arange(count, len(mesh)))
