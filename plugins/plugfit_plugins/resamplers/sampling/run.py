"""Run chains after their warm-up, and turn their draws into judged `Samples`."""

import copy
import functools
import math

import attrs
import numpy as np

import plugfit as pf

from ...kit.chains.chain import Chain
from ...kit.chains.posterior import Walkers
from ...kit.progress import ProgressBar
from ...samples.diagnostics import LEAST_ESS


@attrs.define
class ChainRun:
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

    def _improper_in(self) -> tuple[str, ...]:
        if self.chain.improper_in or self.chain.checks_tails:
            return self.chain.improper_in
        return self.chain.posterior.improper_in(self.chain.drawn(self.walkers))

    def until(self, length: int, target: float) -> pf.Samples:
        """Run for `length` draws of each chain, and on until they are ok and worth `target`.

        The budget ends it sooner, and so does a fault that more draws cannot mend.
        """
        posterior = self.chain.posterior
        while True:
            draws = self._advance(length, posterior.budget)
            samples = self._judged(draws, [])
            reached = min((np.nanmin(ess) for ess in (samples.ess or {}).values()), default=0)
            has_missed = "missed" in samples.details and reached >= LEAST_ESS
            is_hopeless = has_missed or self._improper_in() or self.chain.doubts()
            if (samples.ok and reached >= target) or is_hopeless:
                return samples
            if posterior.spent >= posterior.budget:
                note = f"The budget of {posterior.budget:,.0f} evaluations ended the run."
                return attrs.evolve(samples, notes=[*samples.notes, note])
            if draws.costs.size > 40 * target:  # so alike that half of them say as much
                self.draws = draws = Walkers(*(part[::-2][::-1] for part in draws))
                self.thin *= 2
            growth = np.clip(1.1 * target / (reached + 1) - 1, 0.3, 2)
            length = math.ceil(len(draws.costs) * growth)

    def extended(self, count: int) -> pf.Samples:
        """Add `count` draws, rounded up to a multiple of the number of chains."""
        chains = self.walkers.costs.shape[-1]
        note = f"The draws were rounded up to a multiple of the {chains} chains."
        return self._judged(self._advance(-(-count // chains)), [note] * bool(count % chains))

    def _continued(self, count: int) -> pf.Samples:
        """Works on a copy, so that the earlier samples can be extended again, to the same draws."""
        continued = attrs.evolve(self, chain=copy.copy(self.chain), rng=copy.deepcopy(self.rng))
        with ProgressBar(None, "evaluations") as bar:
            continued.chain.posterior.advance = bar.advance
            return continued.extended(count)

    def _judged(self, draws: Walkers, notes: list[str]) -> pf.Samples:
        chain, vectors = self.chain, np.ascontiguousarray(draws.points.swapaxes(0, 1))
        if self.result.scatter_is_estimated:
            notes.append("No σ was stated, so it is unknown, with Jeffreys' prior.")
        samples = pf.Samples.from_vectors(
            self.result,
            vectors,
            method=chain.name,
            costs=draws.costs.T.ravel(),
            divergences=chain.divergences,
            flags=chain.doubts(),
            notes=notes,
            details={"evaluations": chain.posterior.spent, "thin": self.thin},
            more=functools.partial(ChainRun._continued, self),
        )
        # This is the cause of any other flag, and more draws cannot mend it.
        if improper_in := self._improper_in():
            flag = (
                "The posterior is improper: the chains ran off to infinity in "
                f"{pf.listed(improper_in)}, which the data do not limit. Give bounds or priors."
            )
            return attrs.evolve(samples, flags=flag)
        return samples
