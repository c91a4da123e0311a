"""Parallel tempering, as a resampler. `kit.chains.tempering` has the algorithm."""

import attrs
import numpy as np

import plugfit as pf

from ..kit import options
from ..kit.chains.chain import Chain
from ..kit.chains.posterior import Posterior, Walkers
from ..kit.chains.tempering import TemperedChain, broad_reference
from .sampling.sampler import Sampler, warm_up_size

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

    def warmed_up(
        self, posterior: Posterior, chains: int, rng: np.random.Generator
    ) -> tuple[Chain, Walkers]:
        if self.max_evaluations is None and not posterior.is_cheap:
            posterior.budget *= 5  # most of it goes to the hot chains
        chain = TemperedChain(posterior, self.temperatures, broad_reference(posterior, self.reach))
        starts = chain.starts(warm_up_size(posterior, chains), rng)
        least = self.warmup or (None if self.max_evaluations else _LEAST_WARMUP)
        return chain, chain.warm_up(starts, rng, least)


@pf.hookimpl
def plugfit_resamplers() -> dict[str, type]:
    return {"tempering": Tempering}
