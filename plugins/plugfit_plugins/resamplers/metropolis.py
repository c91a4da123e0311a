"""The random walk of Metropolis, Rosenbluth, Rosenbluth, Teller and Teller (1953)."""

import attrs
import numpy as np

import plugfit as pf

from ..kit import options
from ..kit.chains.adaptive import RandomWalk
from ..kit.chains.chain import Chain
from ..kit.chains.posterior import Posterior, Walkers
from .sampling.sampler import Sampler, warm_up_size


@attrs.frozen(kw_only=True)
class Metropolis(Sampler):
    """Takes a Gaussian step with probability min(1, new density / old density).

    The plainest sampler, and a check on the others. Its steps take the posterior's shape during
    warm-up. An independent draw needs at least three evaluations for each parameter.

    Options:
        step: in units of the posterior's widths. By default it is tuned for the best acceptance.
        chains, warmup, thin, ess, max_evaluations: as for every `Sampler`.
    """

    step: float | None = options.positive(None)

    def warmed_up(
        self, posterior: Posterior, chains: int, rng: np.random.Generator
    ) -> tuple[Chain, Walkers]:
        chain = RandomWalk(posterior, self.step)
        starts = posterior.scattered(warm_up_size(posterior, chains), rng)
        return chain, chain.warm_up(starts, rng, self.warmup)


@pf.hookimpl
def plugfit_resamplers() -> dict[str, type]:
    return {"metropolis": Metropolis}
