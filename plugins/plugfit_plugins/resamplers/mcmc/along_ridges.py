"""The way that `mcmc` takes to a plateau or into a funnel's neck."""

from collections.abc import Sequence

import attrs
import numpy as np

from ...kit.chains.chain import Chain
from ...kit.chains.posterior import Posterior, Walkers
from ...kit.chains.ridges.chain import RidgeChain
from ...kit.chains.ridges.ridge import Ridge
from ...kit.chains.ridges.survey import Survey
from ..sampling.sampler import Sampler, warm_up_size


def warmed_on(
    ridges: Sequence[Ridge],
    posterior: Posterior,
    chains: int,
    warmup: int | None,
    rng: np.random.Generator,
) -> tuple[Chain, Walkers]:
    """A chain that jumps along these ridges, and its walkers after the warm-up."""
    chain = RidgeChain(posterior, ridges)
    return chain, chain.warm_up(chain.starts(warm_up_size(posterior, chains), rng), rng, warmup)


@attrs.frozen(kw_only=True)
class AlongRidges(Sampler):
    """Jumps along every ridge that the survey traced, for when other chains have missed one."""

    def chain_for(
        self, posterior: Posterior, survey: Survey, chains: int, rng: np.random.Generator
    ) -> tuple[Chain, Walkers]:
        return warmed_on(survey.ridges, posterior, chains, self.warmup, rng)
