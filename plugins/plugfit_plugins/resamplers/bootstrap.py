"""Efron's bootstrap."""

import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import offers
from plugfit.kernels import Floats, IntsIn2, Out2, kernel

from ..kit import options
from ..kit.solvers import as_fitted
from .refitting import refits
from .refitting.deletions import deletions
from .refitting.refits import Variations
from .refitting.tallies import Tally, tally_of

Drawer = Callable[[np.random.Generator, int], Variations]  # of so many variations of a data set
_NOTES = {
    "counts": "The events were resampled, as bins are not interchangeable.",
    "trials": "The single trials were resampled, as rows of many are not interchangeable.",
    "correlated": "The whitened residuals were resampled, as the rows are correlated.",
}


@attrs.frozen
class Bootstrap:
    """Refits data drawn with replacement. It does not rely on the stated errors being right.

    Each data set of a joint fit is resampled within itself. A histogram's events are resampled,
    not its bins, and so are a binomial fit's trials. With a full covariance the whitened residuals
    are.

    Options:
        variant: "rows"; "residuals", which keeps x and suits few or very unequal points; or
            "blocks" of neighbouring residuals, for noise that is correlated along the rows.
        block: the length of those blocks; by default twice the cube root of the number of rows.
        interval: "percentile", or "bca" to correct for bias and skew.
    """

    variant: str = options.one_of("rows", "residuals", "blocks")
    block: int | None = options.whole(None)
    interval: str = options.one_of("percentile", "bca")

    def __attrs_post_init__(self) -> None:
        if self.block is not None and self.variant != "blocks":
            raise pf.InputError('The option block needs variant="blocks".')

    def resample(self, result: pf.Result, draws: int, rng: np.random.Generator) -> pf.Samples:
        """So many refits, less those that fail; `samples.failures` counts them."""
        drawers = [self._drawer(result, *dataset) for dataset in result.datasets]
        left_out = deletions(result, None, rng)[0] if self.interval == "bca" else None
        kinds = {refits.kind_of_rows(objective) for objective, _ in result.datasets}
        notes = [note for kind, note in _NOTES.items() if kind in kinds]
        name = "bootstrap" if self.variant == "rows" else f"bootstrap of {self.variant}"

        def vary(own: np.random.Generator, first: int, last: int) -> list[Variations]:
            return [draw(own, last - first) for draw in drawers]

        def extended(earlier: Floats, failures: int, count: int) -> pf.Samples:
            fits = result.refit(count, vary, rng, tolerance=refits.TOLERANCE)
            good = refits.usable(fits)
            vectors = np.vstack([earlier, refits.with_priors(result, fits.x[good], rng)])
            failures += int(np.count_nonzero(~good))
            return pf.Samples.from_vectors(
                result,
                vectors,
                method=name,
                rule=self.interval,
                deletions=left_out,
                failures=failures,
                flags=refits.failure_flags(result, failures, len(vectors) + failures),
                notes=notes + refits.prior_notes(result),
                more=functools.partial(extended, vectors, failures),
            )

        return extended(np.empty((0, len(result.names))), 0, draws)

    def _drawer(self, result: pf.Result, objective: Any, values: pf.Values) -> Drawer:
        """How to resample one data set."""
        kind, size = refits.kind_of_rows(objective), refits.row_count(objective, values)
        if self.variant != "rows" or kind == "correlated":
            return self._residual_drawer(result, objective, values, size)
        if offers(objective).redraw:
            return functools.partial(objective.redraw, values)
        if kind in ("counts", "trials"):
            return functools.partial(_poisson_counts, tally_of(objective.data))
        return functools.partial(_poisson_weights if kind == "events" else _multiplicities, size)

    def _residual_drawer(
        self, result: pf.Result, objective: Any, values: pf.Values, size: int
    ) -> Drawer:
        """Adds residuals to the fitted curve: single ones, or blocks that wrap round the end."""
        if not offers(objective).with_residuals:
            label = refits.label(objective)
            raise pf.InputError(
                f'The residuals of {label} are not interchangeable. Use variant="rows".'
            )
        length = 1
        if self.variant == "blocks":
            length = min(self.block or round(2 * size ** (1 / 3)), size)
        if 2 * length > size:
            raise pf.InputError(
                f"Blocks of {length} are too long for {size} rows. Give a shorter block."
            )
        objective = as_fitted(objective, result.solution.cost.evaluator)
        residuals = np.ravel(objective.standardised(values))
        # A fit leaves residuals that are too small by this much.
        shrinkage = np.sqrt(result.points / max(result.dof or 1, 1))
        residuals = (residuals - residuals.mean()) * shrinkage

        def shuffled(rng: np.random.Generator, count: int) -> Variations:
            firsts = rng.integers(size, size=(count, -(-size // length), 1))
            rows = (firsts + np.arange(length)).reshape(count, -1)[:, :size]
            drawn = objective.with_residuals(values, residuals.take(rows, mode="wrap"))
            return drawn if isinstance(drawn, dict) else {"y": drawn}

        return shuffled


def _poisson_counts(tally: Tally, rng: np.random.Generator, count: int) -> Variations:
    """The events or trials drawn with replacement, with a random total."""
    return tally.columns(rng.poisson(tally.counts, (count, *tally.counts.shape)).astype(float))


def _poisson_weights(size: int, rng: np.random.Generator, count: int) -> Variations:
    """The same for single events."""
    return {"weights": rng.poisson(1.0, (count, size)).astype(float)}


def _multiplicities(size: int, rng: np.random.Generator, count: int) -> Variations:
    """Rows drawn with replacement, as the number of times that each was drawn."""
    # `Result.refit` makes the generator, which is always one that gives 64 bits at a time.
    words = rng.bit_generator.random_raw((count, -(-size // 2))).view(np.int64)
    weights = np.empty((count, size))
    _count_picks(words, weights)
    return {"weights": weights}


@kernel
def _count_picks(words: IntsIn2, counts: Out2) -> None:
    """Each half of a random word picks a row. Their chances differ by at most 2⁻³²."""
    size = counts.shape[1]
    for row in range(len(counts)):
        for place in range(size):
            counts[row, place] = 0.0
        for draw in range(size):
            bits = words[row, draw >> 1] >> 32 * (draw & 1) & 0xFFFFFFFF
            counts[row, bits * size >> 32] += 1.0


@pf.hookimpl
def plugfit_resamplers() -> dict[str, type]:
    return {"bootstrap": Bootstrap}
