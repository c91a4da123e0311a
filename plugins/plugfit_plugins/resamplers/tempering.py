"""Parallel tempering."""

import attrs
import numpy as np

import plugfit as pf

from ..kit import options
from ..kit.chains.chain import Chain
from ..kit.chains.posterior import Posterior, Walkers
from ..kit.chains.tempering import Ladder, broad_reference
from .sampling.sampler import Sampler, crowd_size

_LEAST_WARMUP = 100  # sweeps: chains that agree on one mode may not yet have met another


@attrs.frozen(kw_only=True)
class Tempering(Sampler):
    """For a posterior with separated modes, each of which it gives its right weight.

    Every chain has copies at higher temperatures, which cross the barriers and hand their points
    down. Modes are sought between the bounds, or within about `reach` errors of the fit.

    Options:
        temperatures: how many. By default enough for neighbours to swap about half the time.
        reach: how far to look in a parameter without two bounds, in its errors.
        chains, warmup, thin, ess, max_evaluations: as for every `Sampler`.
    """

    temperatures: int | None = options.whole(None, least=2)
    reach: float = options.between(100.0, 1, 1e8)

    def warmed(
        self, posterior: Posterior, chains: int, rng: np.random.Generator
    ) -> tuple[Chain, Walkers]:
        if self.max_evaluations is None and not posterior.is_cheap:
            posterior.budget *= 5  # most of it goes to the hot chains
        ladder = Ladder(posterior, self.temperatures, broad_reference(posterior, self.reach))
        starts = ladder.started(crowd_size(posterior, chains), rng)
        least = self.warmup or (None if self.max_evaluations else _LEAST_WARMUP)
        return ladder, ladder.warm_up(starts, rng, least)


@pf.hookimpl
def plugfit_resamplers() -> dict[str, type]:
    return {"tempering": Tempering}
