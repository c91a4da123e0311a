"""Halve the cells of a mesh until it integrates a density well enough.

Each cell is integrated by two rules with no node in common, and their difference is its error. The
events show a peak that lies between the nodes of both.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np
from scipy import special

from plugfit.kernels import Floats
from plugfit.protocols import Bools

from . import loops
from .mesh import FARTHEST, ORDER, Densities, Mesh, Rule, gauss, lobatto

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
_BLOCK = 20_000  # nodes, whose temporary arrays stay in the processor's cache
ROUGH_ORDER = 4  # nodes along each axis, where a few percent will do


class _Survey(NamedTuple):
    """What two rules show of each cell. The first three have a row for each density."""

    integrals: Floats
    errors: Floats
    tops: Floats  # the greatest height at any node
    roughness: Floats  # a row for each axis

    def updated(self, kept: Bools, new: "_Survey") -> "_Survey":
        """For the cells that were kept, and then the new ones."""
        return _joined([_Survey(*(own[:, kept] for own in self)), new])

    def relative(self, amounts: Floats) -> Floats:
        """For each cell, the greatest share of any density's integral that these amounts are."""
        return np.abs(amounts / self.integrals.sum(axis=1, keepdims=True)).max(axis=0)


def _joined(surveys: list[_Survey]) -> _Survey:
    return _Survey(*(np.concatenate(own, axis=1) for own in zip(*surveys, strict=True)))


@functools.cache
def _both_rules(dimensions: int) -> Rule:
    """Gauss's nodes and then Lobatto's, so that one call of the model serves both."""
    return Rule(*map(np.hstack, zip(gauss(dimensions), lobatto(dimensions), strict=True)))


@functools.cache
def _highest_term() -> Floats:
    """The weights that give the highest Legendre term, from a line of Lobatto's nodes."""
    rule = lobatto(1)
    return special.eval_legendre(ORDER, 2 * rule.nodes[0] - 1) * rule.weights


def _survey(mesh: Mesh, densities: Densities) -> _Survey:
    both, count = _both_rules(mesh.dimensions), ORDER**mesh.dimensions
    if len(mesh) > (size := _BLOCK // len(both.weights)):
        blocks = (mesh.take(slice(first, first + size)) for first in range(0, len(mesh), size))
        return _joined([_survey(block, densities) for block in blocks])
    heights = np.ascontiguousarray(mesh.heights(densities, both), float)
    integrals, errors, tops = found = np.empty((3, *heights.shape[:2]))
    loops.integrate_twice(heights, both.weights, count, mesh.volumes, found)
    roughness = np.zeros((mesh.dimensions, len(mesh)))
    if mesh.dimensions > 1:  # where there is a choice of the axis to halve along
        loops.add_roughness(heights, _highest_term(), roughness)
    return _Survey(integrals, errors, tops, roughness)


def is_full(mesh: Mesh) -> bool:
    """Whether it has as many cells as a fit can afford."""
    return len(mesh) >= _MOST_CELLS[mesh.dimensions]


def likely_error(mesh: Mesh, densities: Densities) -> float:
    """Of the integral, relatively. The cells' errors partly cancel, as they do along a jump."""
    survey = _survey(mesh, densities)
    errors = np.abs(survey.errors.sum(axis=1)) + np.linalg.norm(survey.errors, axis=1)
    return float(np.max(errors / np.abs(survey.integrals.sum(axis=1))))


def shares_beyond(
    mesh: Mesh, densities: Densities, totals: Floats, sides: list[tuple[int, int]]
) -> Floats:
    """Of the `totals`, in the next layer of cells toward each of these open ends."""
    layers = [mesh.next_layer(*side) for side in sides]
    in_cells = functools.reduce(Mesh.joined, layers).integrals(densities, ROUGH_ORDER)
    firsts = np.cumsum([0, *map(len, layers[:-1])])
    return np.abs(np.add.reduceat(in_cells, firsts, axis=1).T / totals).max(axis=1)


def adapted(
    mesh: Mesh, densities: Densities, events: Floats, tolerance: float
) -> tuple[Mesh, Floats]:
    """A mesh whose relative error is well within the tolerance; the same, if it is within it.

    Also each density's integral over it.
    """
    if is_full(mesh):
        return mesh, mesh.integrals(densities).sum(axis=1)
    first, aim = mesh, tolerance / _MARGIN[mesh.dimensions]
    survey, at_events = _survey(mesh, densities), densities(events)
    for _ in range(_MOST_ROUNDS):
        errors = survey.relative(survey.errors)
        along = np.zeros(mesh.lows.shape, bool)
        if mesh is not first or errors.sum() > tolerance:
            is_rough = survey.roughness >= _NEARLY_AS_ROUGH * survey.roughness.max(axis=0)
            along = (_worst(mesh, errors, aim) & (is_rough | np.isnan(survey.roughness))).T
            along = along & _can_halve(mesh)
        if not along.any() and (missed := _misses_peak(mesh, survey, events, at_events)).any():
            along = missed[:, None] & _can_halve(mesh)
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
    return first if mesh is first else mesh.in_order(), survey.integrals.sum(axis=1)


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


def _can_halve(mesh: Mesh) -> Bools:
    return mesh.widths > finest_width(mesh.lows, mesh.highs)


def finest_width(lows: Floats, highs: Floats) -> Floats:
    """Below it, the halves of a cell between these ends would have no distinct nodes."""
    return 100 * np.spacing(np.abs(lows) + np.abs(highs))


def _misses_peak(mesh: Mesh, survey: _Survey, events: Floats, at_events: Floats) -> Bools:
    """The cells that hold an event where the density is far above that at their nodes."""
    cells = mesh.holding(events)
    ceilings = MISSED_PEAK * np.abs(survey.tops)
    is_missed = (at_events > ceilings.take(cells, axis=1)).any(axis=0)
    return np.bincount(cells[is_missed & (cells >= 0)], minlength=len(mesh)) > 0


def _too_abrupt(mesh: Mesh, matters: Bools) -> Bools:
    """Where a cell is much wider than a neighbour that `matters`.

    It would not see the tail of that neighbour's peak, nor resolve the peak once that has moved.
    """
    allowed = _MOST_GROWTH * np.maximum(mesh.widths, _LEAST_GRADED * mesh.frame.span)
    allowed[~matters] = np.inf
    limits = np.full(mesh.lows.shape, np.inf)
    loops.limit_widths(mesh.lows, mesh.highs, allowed, limits)
    return mesh.widths > limits


def _missing_layers(mesh: Mesh, densities: Densities, survey: _Survey, aim: float) -> Mesh:
    """More cells toward each open end at which a density goes on."""
    frame, count = mesh.frame, len(mesh)

    def is_near(axis: int, side: int) -> bool:
        end = mesh.highs[:, axis].max() if side > 0 else mesh.lows[:, axis].min()
        return bool(abs(end - frame.middle[axis]) < FARTHEST * frame.span[axis])

    if sides := [side for side in frame.open_sides() if is_near(*side)]:
        shares = shares_beyond(mesh, densities, survey.integrals.sum(axis=1), sides)
        for side in itertools.compress(sides, shares > aim):
            mesh = mesh.joined(mesh.next_layer(*side).merged())
    return mesh.take(slice(count, None))
