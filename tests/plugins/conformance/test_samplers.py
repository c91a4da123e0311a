"""A short sampler passes the conformance checks, and each kind of fault fails its own.

The built-in samplers take them in tests/plugins/resamplers/test_samplers.py.
"""

import numpy as np
import pytest
from scipy import stats

import plugfit as pf
from plugfit.testing import check_sampler
from plugfit_plugins.conformance import samplers

DRAWS = 4000


class Weighted:
    """Sampling importance resampling, from a wide t distribution."""

    def logs(self, result, points):
        return result.log_posterior(points)

    def widths(self, result):
        return 2 * np.sqrt(result.covariance.diagonal())

    def picks(self, rng, weights, draws):
        return rng.choice(len(weights), draws, p=weights / weights.sum())

    def samples(self, result, vectors):
        return pf.Samples.from_vectors(result, vectors)

    def resample(self, result, draws, rng):
        result.log_posterior(result.x)
        count = 40 * draws if result.engine == "compiled" else 2 * draws
        steps = rng.standard_t(3, (count, len(result.x)))
        points = result.x + self.widths(result) * steps
        logs = self.logs(result, points) + 2 * np.log1p(steps**2 / 3).sum(axis=1)
        picks = np.sort(self.picks(rng, np.exp(logs - logs.max()), draws))
        return self.samples(result, points[picks])


class TooFlat(Weighted):
    def logs(self, result, points):
        return 0.75 * result.log_posterior(points)


class AbsoluteSteps(Weighted):
    def widths(self, result):
        return 3.0


class ClipsToBounds(Weighted):
    def logs(self, result, points):
        return result.log_posterior(points.clip(*result.problem.limits[0]))


class Gaussian(Weighted):
    def logs(self, result, points):
        return stats.multivariate_normal.logpdf(
            (points - result.x) / self.widths(result), cov=result.correlation / 4
        )


class TakesCostForDeviance(Weighted):
    def logs(self, result, points):
        return -0.5 * result.problem.costs(points)


class FearsFailures(Weighted):
    def logs(self, result, points):
        return np.nan_to_num(result.log_posterior(points), neginf=-5)


class NeedsCompiling(Weighted):
    def logs(self, result, points):
        assert result.problem.compiled
        return result.log_posterior(points)


class OnlyFree(Weighted):
    def samples(self, result, vectors):
        return pf.Samples(dict(zip(result.names, vectors.T, strict=True)))


class GlobalRandom(Weighted):
    def picks(self, rng, weights, draws):
        return super().picks(np.random, weights, draws)


class SamplesAnything:
    def resample(self, result, draws, rng):
        return pf.Samples.from_vectors(result, rng.normal(result.x, 1, (draws, len(result.x))))


def test_a_short_sampler_passes():
    check_sampler(Weighted, DRAWS)


@pytest.mark.parametrize(
    ("sampler", "check"),
    [
        (TooFlat, "draws from a gaussian"),
        (NeedsCompiling, "runs on the python engine"),
        (AbsoluteSteps, "ignores units"),
        (ClipsToBounds, "stays in bounds"),
        (Gaussian, "follows a skew posterior with a prior"),
        (TakesCostForDeviance, "allows for an unknown sigma"),
        (FearsFailures, "survives failed evaluations"),
        (OnlyFree, "gives fixed and tied parameters"),
        (GlobalRandom, "repeats under a seed"),
        (SamplesAnything, "refuses what is no likelihood"),
    ],
)
def test_a_fault_fails_its_check(sampler, check, monkeypatch):
    own = [c for c in samplers._CHECKS if c.__name__ == "_" + check.replace(" ", "_")]
    monkeypatch.setattr(samplers, "_CHECKS", own)  # the others would only take time
    with pytest.raises(AssertionError, match=f"(?s){sampler.__name__}.*- {check}: "):
        check_sampler(sampler, DRAWS)


def test_too_few_draws_to_judge_by_are_refused():
    with pytest.raises(pf.InputError, match="at least 400"):
        check_sampler("mcmc", 100)
