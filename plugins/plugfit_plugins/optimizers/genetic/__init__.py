"""Selection, crossover and mutation, in runs of two kinds with growing populations."""

import math
from typing import Literal

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import Strategy
from plugfit.kernels import Floats

from ...kit import options
from ...kit.search import Search, local_strategy, spread_option
from . import cma_es, differential_evolution


@attrs.frozen
class Genetic:
    """The first choice for rugged costs, and for those with kinks, steps or plateaus.

    Runs of two kinds take turns, and each one's fittest member is polished. "gaussian" breeding
    (CMA-ES) mutates the blend of the fittest, and follows narrow valleys and rough funnels.
    "differential" breeding crosses each member with a mutant made from others, and can combine
    parameters that were found separately.

    Options:
        breeding: "both", "gaussian" or "differential".
        population: the number of members. By default it starts small and grows with each run.
        generations: the most in one run.
        mutation: in differential breeding, the weight of the differences; tuned by default.
        crossover: in differential breeding, the mutant's share of a child; tuned by default.
        evaluations: search at least this long; 2000 per parameter by default. It then goes on,
            within the budget, until the lowest cost has been reached three times.
        spread: without bounds, the greatest factor between a first value and its start.
        polish: the optimizer to run from each run's best member, or false.
    """

    breeding: str = options.one_of("both", "gaussian", "differential")
    population: int | None = options.whole(None, least=4)
    generations: int = options.whole(3000)
    mutation: float | None = options.between(None, 0.01, 2)
    crossover: float | None = options.between(None, 0, 1)
    evaluations: int | None = options.whole(None)
    spread: float = spread_option()
    polish: Strategy | Literal[False] = attrs.field(default=True, converter=local_strategy)

    def __attrs_post_init__(self) -> None:
        if self.breeding == "gaussian" and (self.mutation, self.crossover) != (None, None):
            raise pf.InputError(
                'Gaussian breeding tunes itself. Leave out mutation and crossover, or use "both".'
            )

    def minimize(self, problem: pf.Problem, rng: np.random.Generator) -> Floats:
        """The lowest minimum that repeated runs lead to."""
        search = Search(problem, rng, self.polish, self.spread)
        return search.repeat(self._evolved, self.evaluations)

    def _evolved(self, search: Search, run: int) -> Floats:
        """One run, with a population that grows with its number. Gives points to polish."""
        breeding, k = self.breeding, search.k
        if breeding == "both":
            breeding, run = ("gaussian", "differential")[run % 2], run // 2
        if breeding == "gaussian":
            size = self.population or int((4 + 3 * math.log(k)) * 3 ** min(run, 4))
            return cma_es.evolve(search, size, self.generations)
        size = self.population or int((4 + 3 * k) * 1.5 ** min(run, 8))
        return differential_evolution.evolve(
            search, size, self.generations, self.mutation, self.crossover
        )


@pf.hookimpl
def plugfit_optimizers() -> dict[str, type]:
    return {"genetic": Genetic}
