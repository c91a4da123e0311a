"""The default sampler: independence moves where they suffice, and else a mix of moves."""

import attrs
import numpy as np

import plugfit as pf

from ...kit import options
from ...kit.chains.adaptive import MixedChain
from ...kit.chains.chain import Chain
from ...kit.chains.posterior import Posterior, Walkers
from ..sampling.sampler import Sampler, warm_up_size
from .independence import IndependenceChain


@attrs.frozen(kw_only=True)
class Mcmc(Sampler):
    """Draws from the posterior round the fit, by the quickest moves that suit its shape.

    A nearly Gaussian posterior is sampled by independent proposals from the fit's covariance. Any
    other gets proposals from a mixture fitted during warm-up, in turn with Hamiltonian moves (a
    random walk on the Python engine). For several separated modes use `tempering`.

    Options:
        shortcut: whether to try the independent proposals alone first.
        chains, warmup, thin, ess, max_evaluations: as for every `Sampler`.
    """

    shortcut: bool = options.switch(True)

    def resample(
        self, result: pf.Result, draws: int | None, rng: np.random.Generator
    ) -> pf.Samples:
        """Sample; and if the shortcut turns out to miss a tail, sample again without it."""
        samples, chain = self.sampled(result, draws, rng)
        if not chain.doubts():
            return samples
        left = max(int(chain.posterior.budget) - chain.posterior.spent, 1)
        thorough = attrs.evolve(self, shortcut=False, max_evaluations=left)
        samples = thorough.resample(result, draws, rng)
        spent = samples.details["evaluations"] + chain.posterior.spent
        return attrs.evolve(samples, details={**samples.details, "evaluations": spent})

    def warmed_up(
        self, posterior: Posterior, chains: int, rng: np.random.Generator
    ) -> tuple[Chain, Walkers]:
        if self.shortcut and (found := IndependenceChain.if_suitable(posterior, chains, rng)):
            independent, starts = found
            if self.warmup:
                starts, _ = independent.run(starts, self.warmup, 1, rng, np.inf)
            return independent, starts
        chain = MixedChain(posterior)
        starts = posterior.scattered(warm_up_size(posterior, chains), rng)
        return chain, chain.warm_up(starts, rng, self.warmup)


@pf.hookimpl
def plugfit_resamplers() -> dict[str, type]:
    return {"mcmc": Mcmc}
