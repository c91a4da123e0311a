"""The base class of samplers, and its choice of how many chains to run and how to thin them."""

import math
from collections.abc import Callable

import attrs
import numpy as np

import plugfit as pf

from ...constraints.exploring import on_surface
from ...kit import options
from ...kit.chains.chain import Chain
from ...kit.chains.plateaus.search import plateau_of
from ...kit.chains.posterior import Posterior, Walkers
from ...kit.chains.ridges.ridge import endless_flags
from ...kit.chains.ridges.survey import Survey, survey_of
from ...kit.progress import ProgressBar
from ...samples.diagnostics import LEAST_ESS
from .run import ChainRun

_IF_IMPROPER = 30_000  # evaluations for each parameter, to bear that out
_FEW_PARAMETERS = 100  # with more, the arithmetic takes longer than a call from Python
_CHAIN_COUNTS = (50, 20, 10, 4, 5, 6, 7, 3, 2)  # the first four divide any number of hundreds
_PER_CHAIN = 200  # draws, below which R-hat raises false alarms
_NEGLIGIBLE = 8000  # cheap evaluations, which take about as long as the rest of a run
_BOTTOMLESS = -1e16  # a cost so low that rounding hides a change of 1, and so every error

Warmed = tuple[Chain, Walkers]
ChainMaker = Callable[[Posterior, Survey, int | None, np.random.Generator], Warmed]


@attrs.frozen(kw_only=True)
class Sampler:
    """A base for resamplers that run chains. A subclass supplies `warmed_up`.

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
    ess: int | None = options.whole(None, least=LEAST_ESS)
    max_evaluations: int | None = options.whole(None)

    def warmed_up(
        self, posterior: Posterior, chains: int, rng: np.random.Generator
    ) -> tuple[Chain, Walkers]:
        """A tuned chain, and at least that many walkers that follow the posterior."""
        raise NotImplementedError

    def chain_for(
        self, posterior: Posterior, survey: Survey, draws: int | None, rng: np.random.Generator
    ) -> tuple[Chain, Walkers]:
        """A tuned chain, and the walkers to run. Override it to choose moves by the survey."""
        chains = self.chain_count(posterior, draws)
        chain, walkers = self.warmed_up(posterior, chains, rng)
        return chain, walkers.first(chains)

    def chain_count(self, posterior: Posterior, draws: int | None, most: int | None = None) -> int:
        """The user's; or a number that divides `draws` if there is one, and leaves each chain
        long enough. Many chains share the cost of a call, which only matters for a small fit."""
        if self.chains:
            return self.chains
        most = most or _CHAIN_COUNTS[0]
        if not posterior.is_cheap or posterior.k > _FEW_PARAMETERS:
            most = min(most, 10 if posterior.is_cheap else 4)
        if draws is None:
            return most
        suitable = (n for n in _CHAIN_COUNTS if n <= max(min(most, draws / _PER_CHAIN), 7))
        return next((n for n in suitable if draws % n == 0), 4)

    def check_draws(self, draws: int | None) -> None:
        """Refuse `draws` together with the option `ess`."""
        if draws and self.ess:
            raise pf.InputError("Give either draws or the option ess, which decides their number.")

    def resample(
        self, result: pf.Result, draws: int | None, rng: np.random.Generator
    ) -> pf.Samples:
        """So many draws over all the chains; for None, as many as reach `ess`."""
        return self.sampled(result, draws, rng, self.chain_for)[0]

    def sampled(
        self, result: pf.Result, draws: int | None, rng: np.random.Generator, chain_for: ChainMaker
    ) -> tuple[pf.Samples, Chain]:
        """As `resample`, by the chain that `chain_for` makes, which it also gives."""
        self.check_draws(draws)
        result = on_surface(result)
        posterior = Posterior.of(result, self.max_evaluations)
        _require_a_peak(result)
        survey = survey_of(result, posterior)._replace(plateau=plateau_of(result, posterior))
        if endless_flags(survey.to_jump_along, result.names):  # no amount of work will mend that
            posterior.budget = min(posterior.budget, posterior.spent + _IF_IMPROPER * posterior.k)
        if survey.start:
            posterior = posterior.centred_on(*survey.start)
        target = self.ess or (4000 if posterior.is_cheap else 1000)
        with ProgressBar(None, "evaluations") as bar:
            posterior.advance = bar.advance
            chain, walkers = chain_for(posterior, survey, draws, rng)
            chains = walkers.costs.shape[-1]
            first = max(1.5 * target, _PER_CHAIN * chains * posterior.is_cheap)
            length = math.ceil((draws or first) / chains)
            thin = self.thin or _thinning(chain, chains, length, draws is None)
            run = ChainRun(result, chain, walkers, thin, rng)
            if draws:
                return run.extended(draws), chain
            return run.until(length, target), chain


def _require_a_peak(result: pf.Result) -> None:
    if result.cost < _BOTTOMLESS:
        farthest = int(np.argmax(np.abs(result.x - result.solution.cost.parameters.start)))
        raise pf.InputError(
            f"The function seems to fall without limit: the cost reached {result.cost:.3g} at "
            f"{result.names[farthest]} = {result.x[farthest]:.3g}, so there is no posterior. "
            'Is its sign wrong? With kind="nll" it must return -ln L, the negative of the log '
            "probability that emcee takes. If the sign is right, give bounds or priors."
        )


def warm_up_size(posterior: Posterior, chains: int) -> int:
    """How many walkers a warm-up has. More than the run keeps, as they learn the shape sooner."""
    return max(chains, 50 if posterior.is_cheap else 8)


def _thinning(chain: Chain, chains: int, length: int, is_open_ended: bool) -> int:
    """Enough sweeps for R-hat to settle in this length, and for a draw to be worth a quarter."""
    if chain.improper_in:
        return 1
    posterior, time = chain.posterior, chain.autocorrelation_time
    unthinned_evaluations = chain.evaluations_per_sweep * chains * length
    wanted = max(time / 4, (time - 1) * min(1.5 * _PER_CHAIN / length, 2.0))
    if is_open_ended and not posterior.is_cheap:  # thinning only discards what was dearly bought
        wanted = time / 4
    if posterior.is_cheap:  # a few draws might as well be independent
        wanted = max(wanted, min(_NEGLIGIBLE / unthinned_evaluations, 10))
    affordable = (posterior.budget - posterior.spent) / unthinned_evaluations
    if is_open_ended:  # the run may have to grow
        affordable /= 2
    return max(int(min(math.ceil(wanted), affordable)), 1)
