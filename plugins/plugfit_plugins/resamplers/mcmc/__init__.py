"""The default sampler, which takes the quickest of five ways that suits the posterior."""

from collections.abc import Sequence

import attrs
import numpy as np

import plugfit as pf

from ...kit import options
from ...kit.chains.adaptive import MixedChain
from ...kit.chains.chain import least_ess
from ...kit.chains.plateaus.chain import PlateauChain
from ...kit.chains.plateaus.plateau import Plateau
from ...kit.chains.plateaus.search import plateau_of
from ...kit.chains.posterior import Posterior
from ...kit.chains.ridges.chain import RidgeChain
from ...kit.chains.ridges.ridge import Ridge, endless_flags
from ...kit.chains.ridges.survey import Survey
from ...kit.chains.ridges.symptoms import is_funnel
from ..sampling.sampler import Sampler, Warmed, warm_up_size
from .independence import IndependenceChain

_LEAST_FOR_NUTS = 6  # parameters. In fewer, a fitted mixture imitates almost any posterior.
_MOST_FOR_MIXTURE = 30  # parameters, beyond which it imitates none, and nothing else rivals nuts
_MOST_FOR_SHORTCUT = 200  # parameters, of a posterior that looks Gaussian
_SHORTCUT_CHAINS = 10  # at most, for a given number of draws
_NUTS_CHAINS, _NUTS_TRIAL = 4, 100  # and the draws of each that show how well it does
# Times k⁴: the gradients for an independent draw beyond which the mixed moves are quicker. They
# win at 250 in a curved valley of 7 parameters, but soon fall behind as the mixture fits worse.
_SLOW_NUTS = 0.07
_SLOW_ON_RIDGES = 40  # sweeps for an independent draw: the followers are then far from Gaussian
_MOST_LOOSE_ON_RIDGES = 3  # parameters of a plateau. Ridges follow so few, and their slopes too.


@attrs.frozen(kw_only=True)
class Mcmc(Sampler):
    """Draws from the posterior round the fit, by the quickest moves that suit its shape.

    It jumps to a plateau, or along a ridge. A nearly Gaussian posterior gets independent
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
        sampler, chain_for, spent = self, self.chain_for, 0
        while True:
            samples, chain = sampler.sampled(result, draws, rng, chain_for)
            spent += chain.posterior.spent
            left = int(chain.posterior.budget) - chain.posterior.spent
            if left < 1:
                break
            sampler = attrs.evolve(sampler, max_evaluations=left)
            if _has_missed_plateau(samples) and chain_for != self._every_jump:
                chain_for = self._every_jump
            elif "missed" in samples.details and not isinstance(chain, RidgeChain | PlateauChain):
                chain_for = self._every_ridge
            elif isinstance(chain, IndependenceChain) and chain.doubts():
                sampler = attrs.evolve(sampler, shortcut=False)
                chain_for = sampler.chain_for
            elif samples.divergences and chain.posterior.k <= _MOST_FOR_MIXTURE:
                chain_for = self._mixed
            else:
                break
        return attrs.evolve(samples, details={**samples.details, "evaluations": spent})

    def chain_for(
        self, posterior: Posterior, survey: Survey, draws: int | None, rng: np.random.Generator
    ) -> Warmed:
        """The first way that suits the posterior. Each gives None if it does not."""
        for way in self._plateau_jumps, self._ridge_jumps, self._independent, self._nuts:
            if found := way(posterior, survey, draws, rng):
                return found
        return self._mixed(posterior, survey, draws, rng)

    def _mixed(
        self, posterior: Posterior, survey: Survey, draws: int | None, rng: np.random.Generator
    ) -> Warmed:
        return super().chain_for(posterior, survey, draws, rng)

    def _every_jump(
        self, posterior: Posterior, survey: Survey, draws: int | None, rng: np.random.Generator
    ) -> Warmed:
        """To the plateau, and along every ridge, however slowly that mixes."""
        if survey.plateau and not endless_flags(survey.ridges, posterior.problem.names):
            return self._on_plateau(survey.plateau, survey.ridges, posterior, draws, rng)
        return self._every_ridge(posterior, survey, draws, rng)

    def _every_ridge(
        self, posterior: Posterior, survey: Survey, draws: int | None, rng: np.random.Generator
    ) -> Warmed:
        """Along every ridge that was traced, however slowly that mixes."""
        return self._on_ridges(survey.ridges, posterior, draws, rng)

    def _plateau_jumps(
        self, posterior: Posterior, survey: Survey, draws: int | None, rng: np.random.Generator
    ) -> Warmed | None:
        plateau, ridges = survey.plateau, survey.to_jump_along
        if not (plateau and plateau.is_level) or endless_flags(ridges, posterior.problem.names):
            return None
        if ridges and len(plateau.far.loose) <= _MOST_LOOSE_ON_RIDGES:
            return None
        others = [own for own in ridges if own.leader not in plateau.far.loose]
        return self._on_plateau(plateau, others, posterior, draws, rng)

    def _on_plateau(
        self,
        plateau: Plateau,
        ridges: Sequence[Ridge],
        posterior: Posterior,
        draws: int | None,
        rng: np.random.Generator,
    ) -> Warmed:
        chain = PlateauChain(posterior, plateau, ridges)
        starts = posterior.scattered(self.chain_count(posterior, draws), rng)
        return chain, chain.warm_up(starts, rng, self.warmup)

    def _ridge_jumps(
        self, posterior: Posterior, survey: Survey, draws: int | None, rng: np.random.Generator
    ) -> Warmed | None:
        if not survey.to_jump_along:
            return None
        chain, walkers = self._on_ridges(survey.to_jump_along, posterior, draws, rng)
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
        most = _MOST_FOR_MIXTURE if survey.ridges or survey.make_later else _MOST_FOR_SHORTCUT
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
        if survey.make_later and is_funnel(posterior.log_density(trial.costs), posterior.k):
            survey = survey.make_later(trial.points.mean(axis=(0, 1)))
            centred = posterior.centred_on(*survey.start) if survey.start else posterior
            if found := self._ridge_jumps(centred, survey, draws, rng):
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


def _has_missed_plateau(samples: pf.Samples) -> bool:
    """Whether the verdict found probability lacking in all the parameters that are loose on one."""
    missed = samples.details.get("missed", {})
    if not missed or samples.result is None or not (plateau := plateau_of(samples.result)):
        return False
    return all(samples.names[place] in missed for place in plateau.far.loose)


def _has_quick_gradients(posterior: Posterior) -> bool:
    """Whether `nuts` can run without returning to Python."""
    return posterior.problem.lend("gradients") is not None


@pf.hookimpl
def plugfit_resamplers() -> dict[str, type]:
    return {"mcmc": Mcmc}
