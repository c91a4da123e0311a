"""The default sampler, which takes the quickest of four ways that suits the posterior."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

import plugfit as pf

from ...kit import options
from ...kit.chains.adaptive import MixedChain
from ...kit.chains.chain import Chain, least_ess
from ...kit.chains.posterior import Posterior, Walkers
from ...kit.chains.ridges.chain import RidgeChain
from ...kit.chains.ridges.ridge import Ridge
from ...kit.chains.ridges.survey import Survey
from ...kit.chains.ridges.symptoms import is_funnel
from ..sampling.sampler import Sampler, warm_up_size
from .independence import IndependenceChain

Warmed = tuple[Chain, Walkers]

_LEAST_FOR_NUTS = 6  # parameters. In fewer, a fitted mixture imitates almost any posterior.
_MOST_FOR_MIXTURE = 30  # parameters, beyond which it imitates none, and nothing else rivals nuts
_MOST_FOR_SHORTCUT = 200  # parameters, of a posterior that looks Gaussian
_SHORTCUT_CHAINS = 10  # at most, for a given number of draws
_NUTS_CHAINS, _NUTS_TRIAL = 4, 100  # and the draws of each that show how well it does
# Times k⁴: the gradients for an independent draw beyond which the mixed moves are quicker. They
# win at 250 in a curved valley of 7 parameters, but soon fall behind as the mixture fits worse.
_SLOW_NUTS = 0.07
_SLOW_ON_RIDGES = 40  # sweeps for an independent draw: the followers are then far from Gaussian


@attrs.frozen(kw_only=True)
class Mcmc(Sampler):
    """Draws from the posterior round the fit, by the quickest moves that suit its shape.

    It jumps along the ridge of a plateau or a funnel. A nearly Gaussian posterior gets independent
    proposals from the fit's covariance, and any other of many parameters gets `nuts`. The rest get
    proposals from a mixture fitted during warm-up, in turn with Hamiltonian moves (a random walk
    on the Python engine). For several separated modes use `tempering`.

    Options:
        shortcut: whether to try the independent proposals alone.
        chains, warmup, thin, ess, max_evaluations: as for every `Sampler`.
    """

    shortcut: bool = options.switch(True)

    def resample(
        self, result: pf.Result, draws: int | None, rng: np.random.Generator
    ) -> pf.Samples:
        """Sample; and if the chains turn out to have missed something, sample more thoroughly."""
        samples, chain = self.sampled(result, draws, rng)
        spent = chain.posterior.spent
        settings: dict[str, Any] = attrs.asdict(self)
        settings["max_evaluations"] = int(chain.posterior.budget) - spent
        if settings["max_evaluations"] < 1:
            return samples
        if "missed" in samples.details and not isinstance(chain, RidgeChain):
            again: Mcmc = _AlongRidges(**settings)
        elif isinstance(chain, IndependenceChain) and chain.doubts():
            again = attrs.evolve(Mcmc(**settings), shortcut=False)
        elif samples.divergences and chain.posterior.k <= _MOST_FOR_MIXTURE:
            again = _Mixed(**settings)
        else:
            return samples
        samples = again.resample(result, draws, rng)
        spent += samples.details["evaluations"]
        return attrs.evolve(samples, details={**samples.details, "evaluations": spent})

    def chain_for(
        self, posterior: Posterior, survey: Survey, draws: int | None, rng: np.random.Generator
    ) -> Warmed:
        return (
            self._if_awkward(posterior, survey, draws, rng)
            or self._independent(posterior, survey, draws, rng)
            or self._nuts(posterior, survey, draws, rng)
            or super().chain_for(posterior, survey, draws, rng)
        )

    def _if_awkward(
        self, posterior: Posterior, survey: Survey, draws: int | None, rng: np.random.Generator
    ) -> Warmed | None:
        if not survey.awkward:
            return None
        chain, walkers = self._on_ridges(survey.awkward, posterior, draws, rng)
        is_quick = chain.autocorrelation_time < _SLOW_ON_RIDGES
        return (chain, walkers) if is_quick or chain.improper_in or chain.doubts() else None

    def _on_ridges(
        self,
        ridges: Sequence[Ridge],
        posterior: Posterior,
        draws: int | None,
        rng: np.random.Generator,
    ) -> Warmed:
        chain, chains = RidgeChain(posterior, ridges), self.chain_count(posterior, draws)
        return chain, chain.warm_up(chain.starts(chains, rng), rng, self.warmup)

    def _independent(
        self, posterior: Posterior, survey: Survey, draws: int | None, rng: np.random.Generator
    ) -> Warmed | None:
        most = _MOST_FOR_MIXTURE if survey.ridges or survey.deferred else _MOST_FOR_SHORTCUT
        if not self.shortcut or (posterior.k > most and _has_quick_gradients(posterior)):
            return None
        # Its proposals are evaluated together anyway, and long chains give R-hat less noise.
        chains = self.chain_count(posterior, draws, _SHORTCUT_CHAINS if draws else None)
        found = IndependenceChain.if_suitable(posterior, chains, rng)
        if found and self.warmup:
            chain, starts = found
            return chain, chain.run(starts, self.warmup, 1, rng, np.inf)[0]
        return found

    def _nuts(
        self, posterior: Posterior, survey: Survey, draws: int | None, rng: np.random.Generator
    ) -> Warmed | None:
        if posterior.k < _LEAST_FOR_NUTS or not _has_quick_gradients(posterior):
            return None
        nuts = pf.resamplers.create({"name": "nuts", "warmup": self.warmup})
        if not isinstance(nuts, Sampler):  # a plugin has replaced it
            return None
        chains = self.chain_count(posterior, draws, _NUTS_CHAINS)
        chain, walkers = nuts.warmed_up(posterior, chains, rng)
        if chain.improper_in:
            return chain, walkers
        before = posterior.spent
        walkers, trial = chain.run(walkers, _NUTS_TRIAL, 1, rng, posterior.budget)
        spent = posterior.spent - before
        if survey.deferred and is_funnel(posterior.log_density(trial.costs), posterior.k):
            survey = survey.deferred(trial.points.mean(axis=(0, 1)))
            centred = posterior.centred_on(*survey.start) if survey.start else posterior
            if found := self._if_awkward(centred, survey, draws, rng):
                return found
        if posterior.k > _MOST_FOR_MIXTURE:
            return chain, walkers
        # A sharply curved valley, or a density that jumps, suits the mixed moves better.
        is_slow = spent / least_ess(trial.points) > _SLOW_NUTS * posterior.k**4
        return None if chain.divergences or is_slow else (chain, walkers)

    def warmed_up(self, posterior: Posterior, chains: int, rng: np.random.Generator) -> Warmed:
        chain = MixedChain(posterior)
        starts = posterior.scattered(warm_up_size(posterior, chains), rng)
        return chain, chain.warm_up(starts, rng, self.warmup)


def _has_quick_gradients(posterior: Posterior) -> bool:
    """Whether `nuts` can run without returning to Python."""
    return posterior.problem.lend("gradients") is not None


@attrs.frozen(kw_only=True)
class _AlongRidges(Mcmc):
    """Jumps along every ridge that the survey traced, however slowly that mixes."""

    def chain_for(
        self, posterior: Posterior, survey: Survey, draws: int | None, rng: np.random.Generator
    ) -> Warmed:
        return self._on_ridges(survey.ridges, posterior, draws, rng)


@attrs.frozen(kw_only=True)
class _Mixed(Mcmc):
    """Goes straight to the mixed moves."""

    chain_for = Sampler.chain_for


@pf.hookimpl
def plugfit_resamplers() -> dict[str, type]:
    return {"mcmc": Mcmc}
