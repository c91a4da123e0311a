"""From a warmed-up chain to judged `Samples`: how many chains, how long, and what is in doubt."""

import copy
import functools
import math

import attrs
import numpy as np

import plugfit as pf

from ...kit import options
from ...kit.chains.chain import Chain
from ...kit.chains.posterior import Posterior, Walkers

_LEAST_ESS = 400  # samples with fewer are flagged
_CHAIN_COUNTS = (50, 20, 10, 4, 5, 6, 7, 3, 2)  # the first four divide any number of hundreds
_PER_CHAIN = 200  # draws, below which R-hat raises false alarms
_FREE = 8000  # cheap evaluations, which take about as long as the rest of a run


@attrs.frozen(kw_only=True)
class Sampler:
    """A base for resamplers that run chains. A subclass supplies `warmed`.

    Options:
        chains: how many. By default 4 to 50: more if evaluations are cheap and draws are many.
        warmup: the least number of sweeps to tune for and discard.
        thin: the sweeps between kept draws. By default they are spaced to be worth keeping.
        ess: without `draws`, the effective sample size to reach: 4000, or 1000 if the function is
            slow.
        max_evaluations: the budget. It ends the warm-up and a run without `draws`, and limits the
            default `thin`.
    """

    default_draws = None

    chains: int | None = options.whole(None, least=2)
    warmup: int | None = options.whole(None)
    thin: int | None = options.whole(None)
    ess: int | None = options.whole(None, least=_LEAST_ESS)
    max_evaluations: int | None = options.whole(None)

    def warmed(
        self, posterior: Posterior, chains: int, rng: np.random.Generator
    ) -> tuple[Chain, Walkers]:
        """A tuned chain, and at least that many walkers that follow the posterior."""
        raise NotImplementedError

    def check_draws(self, draws: int | None) -> None:
        if draws and self.ess:
            raise pf.InputError("Give either draws or the option ess, which decides their number.")

    def resample(
        self, result: pf.Result, draws: int | None, rng: np.random.Generator
    ) -> pf.Samples:
        return self.sampled(result, draws, rng)[0]

    def sampled(
        self, result: pf.Result, draws: int | None, rng: np.random.Generator
    ) -> tuple[pf.Samples, Chain]:
        self.check_draws(draws)
        posterior = Posterior.of(result, self.max_evaluations)
        target = self.ess or (4000 if posterior.is_cheap else 1000)
        chains = self.chains or _chain_count(posterior, draws)
        with pf.ProgressBar(None, "evaluations") as bar:
            posterior.advance = bar.advance
            chain, walkers = self.warmed(posterior, chains, rng)
            first = max(1.5 * target, _PER_CHAIN * chains * posterior.is_cheap)
            length = math.ceil((draws or first) / chains)
            thin = self.thin or _thinning(chain, chains, length, draws is None)
            run = _Run(result, chain, walkers.first(chains), thin, rng)
            if draws:
                return run.extended(draws), chain
            return run.until(length, target), chain


def crowd_size(posterior: Posterior, chains: int) -> int:
    """The walkers of a warm-up."""
    return max(chains, 50 if posterior.is_cheap else 8)


def _chain_count(posterior: Posterior, draws: int | None) -> int:
    most = 50 if posterior.is_cheap else 4
    if draws is None:
        return most
    suitable = (n for n in _CHAIN_COUNTS if n <= max(min(most, draws / _PER_CHAIN), 7))
    return next((n for n in suitable if draws % n == 0), 4)


def _thinning(chain: Chain, chains: int, length: int, is_open: bool) -> int:
    """Enough sweeps for R-hat to settle in this length, and for a draw to be worth a quarter."""
    if chain.endless:
        return 1
    posterior = chain.posterior
    wanted = max(chain.time / 4, (chain.time - 1) * min(1.5 * _PER_CHAIN / length, 2.0))
    if is_open and not posterior.is_cheap:  # thinning only discards what was dearly bought
        wanted = chain.time / 4
    if posterior.is_cheap:  # a few draws might as well be independent
        wanted = max(wanted, min(_FREE / (chain.price * chains * length), 10))
    affordable = (posterior.budget - posterior.spent) / (chain.price * chains * length)
    return max(int(min(math.ceil(wanted), affordable / (1 + is_open))), 1)


@attrs.define
class _Run:
    """Chains after their warm-up, with their draws so far, of shape (length, chains, ...)."""

    result: pf.Result
    chain: Chain
    walkers: Walkers
    thin: int
    rng: np.random.Generator
    draws: Walkers | None = None

    def _advance(self, length: int, limit: float = math.inf) -> Walkers:
        self.walkers, draws = self.chain.run(self.walkers, length, self.thin, self.rng, limit)
        if self.draws is not None:
            draws = Walkers(*map(np.concatenate, zip(self.draws, draws, strict=True)))
        self.draws = draws
        return draws

    def _endless(self) -> tuple[str, ...]:
        if self.chain.endless or self.chain.checks_tails:
            return self.chain.endless
        return self.chain.posterior.endless(self.chain.drawn(self.walkers))

    def until(self, length: int, target: float) -> pf.Samples:
        posterior = self.chain.posterior
        while True:
            draws = self._advance(length, posterior.budget)
            samples = self._judged(draws, [])
            reached = min((np.nanmin(ess) for ess in (samples.ess or {}).values()), default=0)
            is_hopeless = self._endless() or self.chain.doubts()
            if (samples.ok and reached >= target) or is_hopeless:
                return samples
            if posterior.spent >= posterior.budget:
                note = f"The budget of {posterior.budget:,.0f} evaluations ended the run."
                return attrs.evolve(samples, notes=[*samples.notes, note])
            if draws.costs.size > 40 * target:  # so alike that half of them say as much
                self.draws = draws = Walkers(*(part[::-2][::-1] for part in draws))
                self.thin *= 2
            length = math.ceil(len(draws.costs) * np.clip(1.1 * target / (reached + 1) - 1, 0.3, 2))

    def extended(self, count: int) -> pf.Samples:
        chains = self.walkers.costs.shape[-1]
        note = f"The draws were rounded up to a multiple of the {chains} chains."
        return self._judged(self._advance(-(-count // chains)), [note] * bool(count % chains))

    def _continued(self, count: int) -> pf.Samples:
        """Works on a copy, so that the earlier samples can be extended again, to the same draws."""
        twin = attrs.evolve(self, chain=copy.copy(self.chain), rng=copy.deepcopy(self.rng))
        with pf.ProgressBar(None, "evaluations") as bar:
            twin.chain.posterior.advance = bar.advance
            return twin.extended(count)

    def _judged(self, draws: Walkers, notes: list[str]) -> pf.Samples:
        chain, vectors = self.chain, np.ascontiguousarray(draws.points.swapaxes(0, 1))
        if self.result.scatter_is_estimated:
            notes.append("No σ was stated, so it is unknown, with Jeffreys' prior.")
        samples = pf.Samples.from_vectors(
            self.result,
            vectors,
            method=chain.name,
            costs=draws.costs.T.ravel(),
            flags=chain.doubts(),
            notes=notes,
            details={"evaluations": chain.posterior.spent, "thin": self.thin},
            more=functools.partial(_Run._continued, self),
        )
        if endless := self._endless():  # the cause of any other flag, which more draws cannot mend
            flag = (
                "The posterior is improper: the chains ran off to infinity in "
                f"{pf.listed(endless)}, which the data do not limit. Give bounds or priors."
            )
            return attrs.evolve(samples, flags=flag)
        return samples
