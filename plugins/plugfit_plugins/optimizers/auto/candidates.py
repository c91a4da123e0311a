"""Starts for the second attempt: near the user's, over many decades, and at the data's scales.

Nothing says what a parameter of a plain function means, so each is given values of every kind,
and the costs decide. Every fit gets the same draws, so an answer depends on its own data alone.
"""

import enum
import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import plugfit as pf
from plugfit.inputs import element_name, name_and_index
from plugfit.kernels import Floats, Ints

from .data_scales import KNOTS, DataScale, scale_tables

# A Python function may hide a solver, whose time grows with a rate. So its candidates stay within
# this many decades of the start.
_NEAR_DECADES = 2.5


class Anchor(enum.IntEnum):
    """What a drawn value is a multiple of."""

    ONE = 0
    START = 1
    BEST = 2  # the parameter's value in the best fit so far
    SIBLING = 3  # another's: one peak is often found where there are two


class ValueSource(NamedTuple):
    """A value is anchor · scale^power · height^height_power · 10^(±decades), perhaps negated."""

    share: float  # of the draws
    negated: float = 0.0  # the chance of that
    scale: DataScale = DataScale.NUMBER
    power: int = 0
    height_power: int = 0
    anchor: Anchor = Anchor.ONE
    decades: float = 0.0


_SOURCES = (
    ValueSource(10, 0.0, DataScale.PLACE, 1),
    ValueSource(10, 0.0, DataScale.FEATURE, 1),
    ValueSource(18, 0.1, DataScale.LENGTH, 1),
    ValueSource(16, 0.25, DataScale.RATE, 1),
    ValueSource(10, 0.25, DataScale.NUMBER, 1),
    ValueSource(4, height_power=1),
    # Rarer dimensions: a conductance, a variance, a slope, a capacitance, an area, an energy.
    ValueSource(1, height_power=-1),
    ValueSource(1, 0.1, DataScale.LENGTH, 2),
    ValueSource(1, 0.1, DataScale.RATE, 2),
    ValueSource(1, 0.1, DataScale.RATE, 1, height_power=1),
    ValueSource(1, 0.1, DataScale.RATE, 1, height_power=-1),
    ValueSource(1, 0.1, DataScale.LENGTH, 1, height_power=1),
    ValueSource(2, 0.2, DataScale.PLACE, 1, decades=2),
    ValueSource(10, anchor=Anchor.START, decades=0.5),
    ValueSource(8, 0.15, anchor=Anchor.START, decades=3),
    ValueSource(4, 0.15, anchor=Anchor.START, decades=12),
    ValueSource(6, anchor=Anchor.BEST, decades=0.5),
    ValueSource(6, anchor=Anchor.SIBLING, decades=0.2),
)


class RoundDraws(NamedTuple):
    """All that is random in one round. Each array is by candidate and by family of parameters."""

    scale: Ints
    power: Floats
    height_power: Floats
    anchor: Ints
    factor: Floats
    level: Floats  # of the scale's quantile
    height_level: Floats
    choice: Ints  # of a predictor, a sibling or a data set, once taken modulo their number
    is_redrawn: NDArray[np.bool_]


@functools.lru_cache(maxsize=64)
def _draws(round_number: int, count: int, families: int) -> RoundDraws:
    """Even candidates are new throughout. Odd ones change a few neighbours in the best fit."""
    rng, shape = np.random.default_rng(round_number), (count, families)
    candidate, family = np.indices(shape)
    strata = (rng.permuted(candidate, axis=0) + rng.random(shape)) / count
    shares = np.array([source.share for source in _SOURCES], float)
    chosen = np.searchsorted(np.cumsum(shares) / shares.sum(), strata)
    # A ValueSource whose every field is an array, by candidate and by family.
    drawn: Any = ValueSource(*np.moveaxis(np.array(_SOURCES, float)[chosen], 2, 0))
    signs = np.where(rng.random(shape) < drawn.negated, -1, 1)
    first, several = rng.integers(families, size=(count, 1)), rng.integers(1, 4, (count, 1))
    return RoundDraws(
        scale=drawn.scale.astype(int),
        power=drawn.power,
        height_power=drawn.height_power,
        anchor=drawn.anchor.astype(int),
        factor=signs * 10 ** (drawn.decades * rng.uniform(-1, 1, shape)),
        level=rng.random(shape),
        height_level=rng.random(shape),
        choice=rng.integers(2**30, size=shape),
        is_redrawn=(candidate % 2 == 0) | ((family - first) % families < several),
    )


def _origins(problem: pf.Problem) -> list[tuple[str, int]]:
    """For each free parameter, its name in its own model and the first data set that uses it."""
    known: dict[str, tuple[str, int]] = {}
    for place, member in enumerate(getattr(problem.objective, "members", ())):
        known = {name: (own, place) for own, name in member.names.items()} | known
    origins = []
    for element in problem.names:
        name, index = (element, ()) if element in known else name_and_index(element)
        own, place = known.get(name, (name, 0))
        origins.append((element_name(own, index), place))
    return origins


class Candidates:
    """RoundDraws values for the `nonlinear` parameters: those that cannot be solved for.

    In a joint fit, the parameters of one name form a family. They get values of the same kind,
    each from its own data set.
    """

    def __init__(self, problem: pf.Problem, rows: Ints, nonlinear: Ints) -> None:
        self._problem, self._rows, self.nonlinear = problem, rows, nonlinear
        origins = _origins(problem)
        names, data_sets = zip(*(origins[j] for j in nonlinear), strict=True)
        families = {name: place for place, name in enumerate(dict.fromkeys(names))}
        self._family, self.families = np.array([families[name] for name in names]), len(families)
        self._data_set = np.array(data_sets)
        tables = [scale_tables(problem, row) for row in rows]
        counts = np.array([len(own) for own in tables[0]])
        self._tables = np.array([np.concatenate(own) for own in tables])
        self._first_table = (counts.cumsum() - counts)[self._data_set]
        self._table_count = counts[self._data_set]

    def spacings(self, rows: Ints) -> Floats:
        """Of the x that each nonlinear parameter goes with, by row."""
        return self._tables_of(rows)[:, self._first_table, DataScale.LENGTH, 0]

    def _tables_of(self, rows: Ints) -> Floats:
        return self._tables[np.searchsorted(self._rows, rows)]

    def drawn(self, round_number: int, count: int, rows: Ints, best: Floats) -> Floats:
        """Shape (rows, count, k), inside the bounds. The first is the best point itself."""
        draws = RoundDraws._make(
            part[:, self._family] for part in _draws(round_number, count, self.families)
        )
        starts, present = (
            self._problem.starts[rows][:, None, self.nonlinear],
            best[:, self.nonlinear],
        )
        starts = np.where(starts == 0, 1.0, starts)
        siblings = present[:, draws.choice % len(self.nonlinear)]
        anchors = np.choose(draws.anchor, [1.0, starts, present[:, None], siblings])
        values = self._allowed(anchors * self._from_data(draws, rows), starts, draws)
        # Half of the changes to the best fit touch one data set only.
        data_set = self._data_set[draws.choice[:, :1] % len(self.nonlinear)]
        is_open = (np.arange(count) % 4 != 3)[:, None] | (self._data_set == data_set)
        points = np.repeat(best[:, None], count, axis=1)
        points[..., self.nonlinear] = np.where(draws.is_redrawn & is_open, values, present[:, None])
        points[:, 0] = best
        return points

    def _from_data(self, draws: RoundDraws, rows: Ints) -> Floats:
        """The factor of each value that comes from its data set's scales."""
        tables, table = self._tables_of(rows), self._first_table + draws.choice % self._table_count

        def quantiles(scale: Ints | DataScale, levels: Floats) -> Floats:
            knot = (levels * (KNOTS - 1)).astype(int)
            below, above = tables[:, table, scale, knot], tables[:, table, scale, knot + 1]
            return below + (levels * (KNOTS - 1) - knot) * (above - below)

        heights = quantiles(DataScale.HEIGHT, draws.height_level) ** draws.height_power
        return quantiles(draws.scale, draws.level) ** draws.power * heights * draws.factor

    def _allowed(self, values: Floats, starts: Floats, draws: RoundDraws) -> Floats:
        """The values, with others in place of those that are missing or out of bounds."""
        problem = self._problem
        is_usable = np.isfinite(values)
        if not problem.compiled or problem.solver_tolerance:  # far out, a solver crawls
            is_usable &= np.abs(np.log10(np.abs(values / starts))) < _NEAR_DECADES
        near = starts * np.sign(draws.factor) * 10 ** (_NEAR_DECADES * (2 * draws.level - 1))
        values = np.where(is_usable, values, near)
        if not problem.is_bounded:
            return values
        lower, upper = problem.lower[self.nonlinear], problem.upper[self.nonlinear]
        anywhere = np.where(np.isfinite(upper - lower), lower + draws.level * (upper - lower), near)
        for other in -values, anywhere, starts.clip(lower, upper):
            values = np.where((lower <= values) & (values <= upper), values, other)
        return values
