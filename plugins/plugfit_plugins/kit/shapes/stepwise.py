"""Guess a sum: find one term at a time in what the others cannot explain."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np
from numpy.typing import NDArray

from plugfit.kernels import Floats

from .crowd import estimate_crowd, is_crowd
from .curves import Columns, Curves
from .variable_projection import cost_of, minimised, rows_of, scaled_slopes, with_best_amplitudes

if TYPE_CHECKING:
    from .base import Shape

# A proposal may yet win if both the cost that it leaves and its fall are this near to the best's.
_RIVAL_COST, _RIVAL_FALL = 2.5, 0.5
_REVISITS = 3  # rounds of searching again, for the rows whose residuals have structure
_CLEAR_GAIN = 0.999  # a new search must lower the cost to this share of it
_MOST_VALUES = 1 << 16  # in one minimisation, to bound its memory


def estimate(parts: Sequence["Shape"], curves: Curves) -> Columns:
    """Every parameter of a sum of shapes. Those that are wholly linear form the background."""
    background = [part for part in parts if len(part.linear) == len(part.names)]
    shaped = [part for part in parts if len(part.linear) < len(part.names)]
    terms = [term for part in background for term in part.terms(curves.x, {})]
    values: Columns = {}
    if shaped:
        rest = curves.with_background(terms)
        if is_crowd(shaped):
            values = estimate_crowd(shaped, rest)
        else:
            values = _single(shaped[0], rest) if len(shaped) == 1 else _several(shaped, rest)
    if background:
        found = sum(curves.gain * part.at(curves.x, values) for part in shaped)
        coefficients = attrs.evolve(curves, target=curves.target - found).coefficients(terms)
        names = [name for part in background for name in part.amplitudes]
        values |= zip(names, coefficients.T[..., None], strict=True)
    return values


def _proposals(part: "Shape", curves: Curves) -> list[Columns]:
    return [part.prefixed(proposal) for proposal in part.search(curves)]


def _joined(proposals: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([each[name] for each in proposals]) for name in proposals[0]}


def best_of(
    parts: Sequence["Shape"], curves: Curves, proposals: list[Columns]
) -> tuple[Columns, Floats]:
    """Minimise from every proposal. Gives each row's best, and its residuals."""
    rows = np.arange(len(curves))
    if len(rows) > 1 and curves.target.size * len(proposals) > _MOST_VALUES:
        found, left = zip(
            *(
                best_of(parts, curves.take(half), [rows_of(each, half) for each in proposals])
                for half in np.array_split(rows, 2)
            ),
            strict=True,
        )
        return _joined(found), np.concatenate(left)
    repeated = curves.take(np.tile(rows, len(proposals)))
    values, residuals = minimised(parts, repeated, _joined(proposals))
    best = cost_of(residuals).reshape(-1, len(rows)).argmin(axis=0) * len(rows) + rows
    return rows_of(values, best), residuals[best]


def _single(part: "Shape", curves: Curves) -> Columns:
    """Minimising is slow, so it is kept for the rows where the proposals are close rivals."""
    proposals = _proposals(part, curves)
    if len(proposals) == 1:
        if not part.linear:
            return proposals[0]
        coefficients = curves.coefficients(part.terms(curves.x, proposals[0]))
        return proposals[0] | dict(zip(part.amplitudes, coefficients.T[..., None], strict=True))
    rows = np.arange(len(curves))
    repeated = curves.take(np.tile(rows, len(proposals)))
    values, residuals, _ = with_best_amplitudes([part], repeated, _joined(proposals))
    costs = cost_of(residuals).reshape(-1, len(rows))
    values = rows_of(values, costs.argmin(axis=0) * len(rows) + rows)
    least, falls = costs.min(axis=0), cost_of(curves.target) - costs
    is_close = (costs < _RIVAL_COST * least) & (falls > _RIVAL_FALL * falls.max(axis=0))
    if len(close := np.flatnonzero(is_close.sum(axis=0) > 1)):
        rivals = [rows_of(proposal, close) for proposal in proposals]
        best, _ = best_of([part], curves.take(close), rivals)
        for name, column in best.items():
            values[name][close] = column
    return values


def _allowing_for(parts: Sequence["Shape"], curves: Curves, values: Columns) -> Curves:
    """The curves with these parts as a background, at any amplitudes."""
    return curves.with_background([term for part in parts for term in part.terms(curves.x, values)])


def _has_structure(residuals: Floats) -> NDArray[np.bool]:
    """Whether neighbours tend to agree. After a right fit they more often differ."""
    return np.vecdot(residuals[:, 1:], residuals[:, :-1]) > 0


def _search_one(
    part: "Shape", others: Sequence["Shape"], curves: Curves, values: Columns
) -> list[Columns]:
    """Search for one part: beside the others as they are, and as they might shift."""
    rest = _allowing_for(others, curves, values)
    proposals = _proposals(part, rest)
    if others:
        _, slopes = scaled_slopes(others, curves, values)
        proposals += _proposals(part, rest.with_background([*slopes.values()]))
    return proposals


def _search_in_reverse(
    pair: Sequence["Shape"], others: Sequence["Shape"], curves: Curves, values: Columns
) -> list[Columns]:
    """Search for two parts again, giving the second the first choice."""
    rest = _allowing_for(others, curves, values)
    return [
        second | first
        for second in _proposals(pair[1], rest)
        for first in _proposals(pair[0], _allowing_for(pair[1:], rest, second))
    ]


def _search_side_by_side(
    pair: Sequence["Shape"], others: Sequence["Shape"], curves: Curves, values: Columns
) -> list[Columns]:
    """Search for two parts at once, one to each side of a cut. This mends what a search for one
    cannot: two peaks taken for one, or for a dip between them, or each taken for the other.
    """
    rest, proposals = _allowing_for(others, curves, values), []
    centers = [values[part.prefix + "center"] for part in pair if "center" in part.names]
    between = [(centers[0] + centers[1]) / 2] if len(centers) == 2 else []
    for cut in *centers, *between, curves.x[len(curves.x) // 2]:
        sides = rest.times(curves.x < cut), rest.times(curves.x >= cut)
        for order in [pair] if type(pair[0]) is type(pair[1]) else [pair, pair[::-1]]:
            found = map(_proposals, order, sides)
            proposals += [left | right for left, right in itertools.product(*found)]
    return proposals


def _search_again(parts: list["Shape"], curves: Curves, values: Columns) -> list[Columns]:
    """Proposals that each change one part or a pair, and keep the others' values."""
    proposals = []
    for part in parts:
        proposals += _search_one(part, [p for p in parts if p is not part], curves, values)
    for pair in itertools.combinations(parts, 2):
        others = [p for p in parts if p not in pair]
        proposals += _search_in_reverse(pair, others, curves, values)
        if any("center" in part.names for part in pair):
            proposals += _search_side_by_side(pair, others, curves, values)
    return [values | proposal for proposal in proposals]


def _several(parts: list["Shape"], curves: Curves) -> Columns:
    """Add the parts one by one, and then search again where the residuals are not noise."""
    parts = sorted(parts, key=lambda part: part.search_order)
    values: Columns = {}
    for count, part in enumerate(parts):
        proposals = [values | found for found in _search_one(part, parts[:count], curves, values)]
        values, residuals = best_of(parts[: count + 1], curves, proposals)

    rows = np.arange(len(curves))
    # Peaks of two kinds that are taken for each other leave little sign of it.
    may_be_swapped = len({type(part) for part in parts if "center" in part.names}) > 1
    for turn in range(_REVISITS):
        if turn or not may_be_swapped:
            rows = rows[_has_structure(residuals[rows])]
        if not len(rows):
            break
        doubtful = curves.take(rows)
        found, left = best_of(
            parts, doubtful, _search_again(parts, doubtful, rows_of(values, rows))
        )
        better = cost_of(left) < _CLEAR_GAIN * cost_of(residuals[rows])
        rows = rows[better]
        residuals[rows] = left[better]
        for name, column in found.items():
            values[name][rows] = column[better]
    return values
