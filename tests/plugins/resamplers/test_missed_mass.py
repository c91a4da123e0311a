"""Plateaus and necks are sampled with their right weight by mcmc, and flagged in other chains."""

import functools

import numpy as np
import pytest
from scipy import stats

import plugfit as pf
from plugfit_plugins.conformance.samplers import MOST_DEPARTURE as LIMIT
from plugfit_plugins.kit.chains.ridges.ridge import Ridge
from plugfit_plugins.kit.chains.ridges.survey import survey_of
from tests import posteriors
from tests.posteriors import departure, quietly

HIDDEN = {
    "plateau": posteriors.plateau,
    "shelf": posteriors.shelf,
    "funnel of 10": functools.partial(posteriors.funnel, 10),
    "funnel in Python": functools.partial(posteriors.funnel, engine="python"),
    "funnel of 20": functools.partial(posteriors.funnel, 20),
    "hierarchy": posteriors.hierarchy,
    "infinite mode": posteriors.schools,
}
T = np.linspace(0, 10, 40)
NOISE = np.random.default_rng(0).normal(size=40)


@functools.cache
def built(name):
    return HIDDEN[name]()


def decay(sigma, **options):
    y, start = 5 * np.exp(-T / 2) + sigma * NOISE, {"amp": 4, "tau": 2}
    return pf.fit(options.pop("model", "amp*exp(-x/tau)"), T, y, sigma, start=start, **options)


def neal_draws(rng, shape, k=10):
    v = 3 * rng.standard_normal((*shape, 1))
    return np.concatenate([v, np.exp(v / 2) * rng.standard_normal((*shape, k - 1))], axis=-1)


@pytest.mark.parametrize("name", HIDDEN)
def test_mcmc_gives_it_the_right_weight(name):
    samples = built(name).result.resample("mcmc", seed=1)
    assert samples.ok and departure(samples, built(name)) < LIMIT


def test_the_check_fails_jumps_that_ignore_the_volume(monkeypatch):
    monkeypatch.setattr(Ridge, "log_volumes", lambda self, values: 0 * values)
    case, brief = built("plateau"), {"name": "mcmc", "max_evaluations": 20_000}
    assert departure(quietly(case.result.resample, brief, 2000, seed=1), case) > LIMIT


@pytest.mark.parametrize("sampler", ["metropolis", "nuts"])
def test_a_sampler_that_stays_in_the_mode_is_told_how_much_it_missed(sampler):
    case = built("plateau")
    with pytest.warns(pf.FitWarning, match="missed part of the posterior"):
        samples = case.result.resample(sampler, draws=4000, seed=1)
    (in_mode,) = case.uniforms({"tau": samples.draws["tau"].max()})
    assert samples.missed["tau"] == pytest.approx(1 - in_mode, abs=0.02) and in_mode < 0.05
    with pytest.warns(pf.FitWarning, match="missed part"):
        samples.extend(400)


def test_anyones_chains_are_flagged_for_the_last_percent_of_a_neck():
    result, rng = built("funnel of 10").result, np.random.default_rng(0)
    draws = neal_draws(rng, (9000,))
    shallow = draws[draws[:, 0] > 3 * stats.norm.ppf(0.01)][:8000]
    samples = pf.Samples.from_vectors(result, shallow.reshape(4, -1, 10))
    assert "v below" in samples.flags[0] and "mean + scale * z" in samples.flags[1]
    assert 0.005 < samples.missed["v"] < 0.015


def test_exact_draws_are_not_accused_even_by_a_wrong_ridge():
    result, rng = posteriors.funnel(10).result, np.random.default_rng(1)
    (ridge,) = survey_of(result).ridges
    for tilt in 0, 0, 0, -0.5, 0.5:
        ridge.masses = stats.norm.pdf(ridge.middles, 9 * tilt, 3) * np.diff(ridge.edges)
        ridge.masses /= ridge.masses.sum()
        assert pf.Samples.from_vectors(result, neal_draws(rng, (4, 1000))).ok


def test_a_vague_prior_holds_a_plateau_as_bounds_do():
    prior = stats.halfnorm(0, 1e9)
    draws = decay(1.3, priors={"tau": prior}).resample("mcmc", seed=1).draws["tau"]
    taus, y = np.geomspace(0.01, 1e10, 5000), 5 * np.exp(-T / 2) + 1.3 * NOISE
    shapes = np.exp(-T / taus[:, None])
    norms = (shapes**2).sum(axis=1)
    masses = taus * prior.pdf(taus) * np.exp(0.5 * (shapes @ y / 1.3) ** 2 / norms) / np.sqrt(norms)
    share = masses[taus > 100].sum() / masses.sum()
    assert share > 0.03 and np.mean(draws > 100) == pytest.approx(share, abs=0.015)


def test_an_endless_plateau_is_noted_beyond_a_gap_and_otherwise_flagged():
    samples = decay(1.5).resample("mcmc", seed=1)
    assert samples.ok and "without limit towards high tau" in " ".join(samples.notes)
    with pytest.warns(pf.FitWarning, match="improper.* tau"):
        decay(3.0).resample("mcmc", seed=1)


@pytest.mark.parametrize("bounds", [{}, {"amp": (0, 100), "tau": (0, 100)}])
def test_an_ordinary_fit_needs_no_ridge(fit, bounds):
    y, start = 5 * np.exp(-T / 2) + 0.2 * NOISE, {"amp": 4, "tau": 2}
    assert not survey_of(fit("amp*exp(-x/tau)", T, y, 0.2, start=start, bounds=bounds)).ridges


def test_a_function_may_refuse_the_values_that_only_a_probe_tries():
    def model(x, amp, tau):
        if not 0.3 < tau < 8:
            raise ValueError("tau is absurd")
        return amp * np.exp(-x / tau)

    result = decay(0.6, model=model, engine="python")
    draws = np.random.default_rng(0).multivariate_normal(result.x, result.covariance, (2, 400))
    assert pf.Samples.from_vectors(result, draws).ok and survey_of(result).ridges


def test_one_plateau_is_found_among_many_parameters():
    floor = np.exp(-14)

    def nll(z, a):
        return 0.5 * np.sum(z**2) - np.log(np.exp(-0.5 * a**2) + floor)

    start, bounds = {"z": np.ones(150), "a": 0.3}, {"a": (-1e8, 1e8)}
    result = pf.minimize(nll, kind="nll", start=start, bounds=bounds)
    samples = pf.Samples.from_vectors(result, np.random.default_rng(0).normal(size=(2, 400, 151)))
    assert samples.missed["a"] > 0.4  # to one side
