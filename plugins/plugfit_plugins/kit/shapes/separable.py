"""Guess a sum: find one term at a time in what the others cannot explain."""

import itertools
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np

from plugfit.kernels import Floats

from .curves import Columns, Curves, squares
from .polish import completed, cost_of, polished, rows_of, slopes

if TYPE_CHECKING:
    from .base import Shape

_RIVAL = 2.5  # a proposal that leaves under this many times the least cost may yet win
_REVISITS = 2
_DETAIL = operator.attrgetter("detail")


def estimate(parts: Sequence["Shape"], curves: Curves) -> Columns:
    """Every parameter of a sum of shapes. Those that are wholly linear form the background."""
    background = [part for part in parts if len(part.linear) == len(part.names)]
    shaped = [part for part in parts if len(part.linear) < len(part.names)]
    terms = [term for part in background for term in part.terms(curves.x, {})]
    values: Columns = {}
    if shaped:
        rest = curves.beside(terms)
        values = _single(shaped[0], rest) if len(shaped) == 1 else _several(shaped, rest)
    if background:
        found = sum(curves.gain * part.at(curves.x, values) for part in shaped)
        amounts = attrs.evolve(curves, target=curves.target - found).amounts(terms)
        names = [name for part in background for name in part.amplitudes]
        values |= zip(names, amounts.T[..., None], strict=True)
    return values


def _proposals(part: "Shape", curves: Curves) -> list[Columns]:
    return [part.prefixed(proposal) for proposal in part.search(curves)]


def _joined(proposals: list[Columns]) -> Columns:
    return {name: np.concatenate([each[name] for each in proposals]) for name in proposals[0]}


def best_of(
    parts: Sequence["Shape"], curves: Curves, proposals: list[Columns]
) -> tuple[Columns, Floats]:
    """Polish every proposal. Gives each row's best, and its residuals."""
    rows = np.arange(len(curves))
    repeated = curves.take(np.tile(rows, len(proposals)))
    values, residuals = polished(parts, repeated, _joined(proposals))
    best = cost_of(residuals).reshape(-1, len(rows)).argmin(axis=0) * len(rows) + rows
    return rows_of(values, best), residuals[best]


def _single(part: "Shape", curves: Curves) -> Columns:
    """Polishing is slow, so it is kept for the rows where the proposals are close rivals."""
    proposals = _proposals(part, curves)
    if len(proposals) == 1:
        if not part.linear:
            return proposals[0]
        amounts = curves.amounts(part.terms(curves.x, proposals[0]))
        return proposals[0] | dict(zip(part.amplitudes, amounts.T[..., None], strict=True))
    rows = np.arange(len(curves))
    repeated = curves.take(np.tile(rows, len(proposals)))
    values, residuals, _ = completed([part], repeated, _joined(proposals))
    costs = cost_of(residuals).reshape(-1, len(rows))
    values = rows_of(values, costs.argmin(axis=0) * len(rows) + rows)
    if len(close := np.flatnonzero((costs < _RIVAL * costs.min(axis=0)).sum(axis=0) > 1)):
        rivals = [rows_of(proposal, close) for proposal in proposals]
        for name, column in best_of([part], curves.take(close), rivals)[0].items():
            values[name][close] = column
    return values


def _with(
    part: "Shape", others: Sequence["Shape"], curves: Curves, values: Columns
) -> tuple[Columns, Floats]:
    """Search for one part afresh: beside the others as they are, and as they might shift."""
    fixed = curves.beside([term for other in others for term in other.terms(curves.x, values)])
    proposals = _proposals(part, fixed)
    if others:
        proposals += _proposals(part, fixed.beside([*slopes(others, curves, values)[1].values()]))
    return best_of([*others, part], curves, [values | proposal for proposal in proposals])


def _has_structure(residuals: Floats) -> Floats:
    """Whether neighbours agree more than noise would have them."""
    agreement = np.vecdot(residuals[:, 1:], residuals[:, :-1]) / squares(residuals)[:, 0]
    return agreement > 0.5 / np.sqrt(residuals.shape[1])


def _orders(parts: list["Shape"]) -> list[list["Shape"]]:
    """Coarse shapes come first. The first peak takes the strongest feature, so kinds take turns."""
    groups = [list(g) for _, g in itertools.groupby(sorted(parts, key=_DETAIL), _DETAIL)]
    orders: dict[tuple[type, ...], list[Shape]] = {}
    for turn in range(max(map(len, groups))):
        order = [part for g in groups for part in g[turn % len(g) :] + g[: turn % len(g)]]
        orders.setdefault(tuple(map(type, order)), order)
    return list(orders.values())


def _several(parts: list["Shape"], curves: Curves) -> Columns:
    rivals = [_in_order(order, curves) for order in _orders(parts)]
    return rivals[0] if len(rivals) == 1 else best_of(parts, curves, rivals)[0]


def _in_order(parts: list["Shape"], curves: Curves) -> Columns:
    values: Columns = {}
    for place, part in enumerate(parts):
        values, residuals = _with(part, parts[:place], curves, values)
    rows = np.arange(len(curves))
    for _ in range(_REVISITS):
        before = cost_of(residuals)
        for place, part in enumerate(parts):
            if not len(rows := rows[_has_structure(residuals[rows])]):
                return values
            others = parts[:place] + parts[place + 1 :]
            found, left = _with(part, others, curves.take(rows), rows_of(values, rows))
            better = cost_of(left) < cost_of(residuals[rows])
            residuals[rows[better]] = left[better]
            for name, column in found.items():
                values[name][rows[better]] = column[better]
        rows = rows[cost_of(residuals[rows]) < 0.99 * before[rows]]
    return values
