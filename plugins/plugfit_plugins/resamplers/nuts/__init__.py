"""The no-U-turn sampler, for posteriors of many parameters.

chain        the warm-up, and running the chains on threads
coordinates  those without bounds
metric       coordinates in which the posterior is nearly a standard Gaussian
gradients    the cost's gradient, in a form that a kernel can call
density      the posterior in those coordinates, as kernels see it
leapfrog     one step along a path, shortened where that is needed
trajectory   one draw: a path that doubles until it turns back
"""

import attrs
import numpy as np

import plugfit as pf

from ...kit import options
from ...kit.chains.chain import Chain
from ...kit.chains.posterior import Posterior, Walkers
from ..sampling.sampler import Sampler
from .chain import NutsChain


@attrs.frozen(kw_only=True)
class Nuts(Sampler):
    """Follows the posterior's gradient along Hamiltonian paths, whose length it finds by itself.

    Its work for each independent draw grows only slowly with the number of parameters. It shortens
    its steps where the posterior narrows, and counts the paths that diverge even so.

    Options:
        acceptance: the mean that the step is tuned for. A higher one gives shorter steps.
        max_depth: how many times a path may double.
        chains, warmup, thin, ess, max_evaluations: as for every `Sampler`. There are four chains.
    """

    chains: int | None = options.whole(4, least=2)
    acceptance: float = options.between(0.8, 0, 1)
    max_depth: int = options.whole(10)

    def warmed_up(
        self, posterior: Posterior, chains: int, rng: np.random.Generator
    ) -> tuple[Chain, Walkers]:
        starts = posterior.scattered(chains, rng)
        chain = NutsChain(posterior, self.acceptance, self.max_depth)
        return chain, chain.warm_up(starts, rng, self.warmup)


@pf.hookimpl
def plugfit_resamplers() -> dict[str, type]:
    return {"nuts": Nuts}
