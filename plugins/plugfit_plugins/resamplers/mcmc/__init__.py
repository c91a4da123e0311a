"""The default sampler: independence moves where they suffice, and else a mix of moves."""

import attrs
import numpy as np

import plugfit as pf

from ...kit import options
from ...kit.chains.adaptive import MixedChain
from ...kit.chains.chain import Chain
from ...kit.chains.posterior import Posterior, Walkers
from ...kit.chains.ridges.chain import RidgeChain
from ...kit.chains.ridges.survey import Survey
from ..sampling.sampler import Sampler, warm_up_size
from .along_ridges import AlongRidges, warmed_on
from .independence import IndependenceChain

_SLOW_ON_RIDGES = 40  # sweeps for an independent draw: the followers are then far from Gaussian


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
        """Sample; and if the chains turn out to miss a tail or a ridge, sample more thoroughly."""
        samples, chain = self.sampled(result, draws, rng)
        left = max(int(chain.posterior.budget) - chain.posterior.spent, 1)
        if "missed" in samples.details and not isinstance(chain, RidgeChain):
            settings = {name: getattr(self, name) for name in attrs.fields_dict(Sampler)}
            again: Sampler = AlongRidges(**settings | {"max_evaluations": left})
        elif isinstance(chain, IndependenceChain) and chain.doubts():
            again = attrs.evolve(self, shortcut=False, max_evaluations=left)
        else:
            return samples
        samples = again.resample(result, draws, rng)
        spent = samples.details["evaluations"] + chain.posterior.spent
        return attrs.evolve(samples, details={**samples.details, "evaluations": spent})

    def chain_for(
        self, posterior: Posterior, survey: Survey, chains: int, rng: np.random.Generator
    ) -> tuple[Chain, Walkers]:
        if survey.awkward:
            chain, walkers = warmed_on(survey.awkward, posterior, chains, self.warmup, rng)
            if chain.autocorrelation_time < _SLOW_ON_RIDGES or chain.improper_in:
                return chain, walkers
        return self.warmed_up(posterior, chains, rng)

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
