import functools
import math
import signal

import attrs
import numpy as np
import pytest
from scipy import stats

import plugfit as pf
from plugfit.testing import check_sampler
from plugfit_plugins.conformance.samplers import MOST_DEPARTURE as LIMIT
from plugfit_plugins.kit.chains import moves
from plugfit_plugins.resamplers.sampling.sampler import Sampler
from tests import posteriors
from tests.posteriors import departure, quietly

SAMPLERS = [name for name in pf.resamplers if issubclass(pf.resamplers[name], Sampler)]
AWKWARD = [
    posteriors.fitted_sigma,
    pytest.param(functools.partial(posteriors.correlated, 6), id="correlated"),
    posteriors.banana,
    posteriors.funnel,
    posteriors.on_bounds,
    posteriors.shared_total,
    posteriors.dated_line,
]
# For posteriors with one mode, where a long search for others would only take time.
BRIEF = {"tempering": {"name": "tempering", "reach": 2, "warmup": 20}}
each_sampler = pytest.mark.parametrize("sampler", SAMPLERS)


@functools.cache
def built(case):
    return case()


def line(**options):
    x = np.linspace(0, 5, 30)
    y = 1 + 2 * x + np.random.default_rng(0).normal(size=30)
    return pf.fit(lambda x, a, b: a + b * x, x, y, 1.0, **options)


def test_the_four_samplers_are_among_those_checked():
    assert {"mcmc", "metropolis", "nuts", "tempering"} <= set(SAMPLERS)


@each_sampler
def test_conforms(sampler):
    check_sampler(BRIEF.get(sampler, sampler), draws=2000)


@pytest.mark.parametrize("sampler", ["mcmc", "metropolis", "tempering"])
@pytest.mark.parametrize("case", AWKWARD)
def test_reproduces_an_exact_posterior(sampler, case):
    samples = built(case).result.resample(sampler, seed=1)
    assert samples.ok
    assert min(np.min(ess) for ess in samples.ess.values()) >= 4000
    assert departure(samples, built(case)) < LIMIT


def test_the_check_fails_a_sampler_whose_density_is_a_little_too_flat(monkeypatch):
    monkeypatch.setattr(pf.Result, "deviances", lambda self, costs: 0.8 * costs)
    case = built(posteriors.banana)
    assert departure(case.result.resample("mcmc", seed=1), case) > LIMIT


def test_the_check_fails_a_hamiltonian_move_that_takes_every_path(monkeypatch):
    monkeypatch.setattr(moves, "accepts", lambda gains, rng: np.isfinite(gains))
    case, brief = built(posteriors.banana), {"name": "mcmc", "max_evaluations": 200_000}
    assert departure(quietly(case.result.resample, brief, draws=10_000, seed=1), case) > LIMIT


@pytest.mark.parametrize("case", [posteriors.fitted_sigma, posteriors.banana, posteriors.on_bounds])
def test_mcmc_needs_no_gradients(case):
    case = case(engine="python")
    samples = case.result.resample("mcmc", seed=2)
    assert samples.ok and departure(samples, case) < LIMIT


def among_gaussians(nll, start, **options):
    """With five more parameters, which are standard normal."""
    return quietly(
        pf.minimize,
        lambda a, b, z: nll(a, b) + 0.5 * np.sum(z**2),
        kind="nll",
        start={"a": start, "b": start, "z": np.ones(5)},
        **options,
    )


def test_mcmc_takes_the_shortcut_for_a_gaussian_of_many_parameters():
    samples = (case := posteriors.correlated(20)).result.resample("mcmc", seed=1)
    assert samples.method == "mcmc (independence moves)" and samples.divergences is None
    assert samples.ok and departure(samples, case) < LIMIT


def test_mcmc_chooses_nuts_for_a_skew_posterior_of_many_parameters(tmp_path):
    start, bounds = {"r": np.ones(12)}, {"r": (0, None)}
    result = pf.minimize(lambda r: r - 0.5 * np.log(r), kind="nll", start=start, bounds=bounds)
    samples = result.resample("mcmc", draws=4000, seed=1)
    case = posteriors.Case(result, lambda d: stats.gamma.cdf(d["r"].T[:3], 1.5))
    assert samples.method == "nuts" and len(samples) == 4000
    assert samples.ok and departure(samples, case) < LIMIT
    assert samples.extend(400).divergences == 0


def test_mcmc_does_not_keep_nuts_in_a_sharply_curved_valley():
    result = among_gaussians(lambda a, b: 0.5 * a**2 + 0.5 * ((b - a**2) / 0.03) ** 2, 1.0)
    samples = result.resample("mcmc", seed=1)
    case = posteriors.Case(result, lambda d: [stats.norm.cdf(d["a"])])
    assert "Hamiltonian" in samples.method and samples.ok and departure(samples, case) < LIMIT


@pytest.mark.parametrize(("k", "engine"), [(5, "auto"), (1, "python")])
def test_tempering_weighs_separated_modes(k, engine):
    case = posteriors.two_modes(k, engine=engine)
    samples = case.result.resample("tempering", seed=1)
    assert case.result.x[0] == pytest.approx(0, abs=0.01)
    assert np.mean(samples.draws["x"][:, 0] > 10) == pytest.approx(0.75, abs=0.04)
    assert samples.ok and departure(samples, case) < LIMIT


def test_too_few_temperatures_are_flagged():
    strategy = {"name": "tempering", "temperatures": 2}
    with pytest.warns(pf.FitWarning, match="hardly ever swap"):
        posteriors.two_modes(5).result.resample(strategy, draws=1000, seed=1)


def test_a_shallow_wide_shelf_is_not_hidden_behind_a_gaussian_core():
    def nll(a):
        return -np.logaddexp(np.log(0.97) - 0.5 * a**2, np.log(0.03 / 30) - 0.5 * (a / 30) ** 2)

    result = pf.minimize(nll, kind="nll", start={"a": 0.3})
    for seed in range(5):
        far = np.abs(result.resample("mcmc", seed=seed).draws["a"]) > 10
        assert far.mean() == pytest.approx(0.06 * stats.norm.sf(1 / 3), abs=0.008)


@each_sampler
def test_never_calls_a_function_outside_its_bounds(sampler):
    def nll(a):
        assert a >= 0
        return a - 2 * math.log(a)

    result = pf.minimize(nll, kind="nll", start={"a": 1}, bounds={"a": (0, None)}, engine="python")
    case = posteriors.Case(result, lambda d: [stats.gamma.cdf(d["a"], 3)])
    assert (
        departure(quietly(result.resample, BRIEF.get(sampler, sampler), 1000, seed=1), case) < LIMIT
    )


def test_mcmc_spends_few_calls_of_a_python_function_on_a_plain_fit():
    calls = []

    def model(x, a, b):
        calls.append(a)
        return math.fabs(a) + b * x

    x = np.arange(30.0)
    result = pf.fit(
        model, x, 9 + x + np.random.default_rng(0).normal(size=30), 1.0, engine="python"
    )
    calls.clear()
    samples = result.resample("mcmc", seed=1)
    assert len(calls) < 2.5 * min(samples.ess.values())


def test_a_chain_that_has_not_converged_is_not_ok():
    crawling = {"name": "metropolis", "step": 1e-3, "thin": 1, "max_evaluations": 20_000}
    with pytest.warns(pf.FitWarning, match="not converged"):
        samples = line().resample(crawling, seed=1)
    assert not samples.ok and max(samples.rhat.values()) > 1.01
    assert "budget" in " ".join(samples.notes) and samples.evaluations < 21_000


@each_sampler
@pytest.mark.parametrize("draws", [4, 200])
def test_too_few_draws_are_not_ok(sampler, draws):
    with pytest.warns(pf.FitWarning, match="more draws"):
        assert len(line().resample(BRIEF.get(sampler, sampler), draws=draws, seed=1)) == draws


@each_sampler
@pytest.mark.parametrize(
    ("model", "bounds"),
    [("a*x + 0*b", {}), ("(a + b)*x", {}), ("a*x + 0*b", {"b": (0, None)})],
)
def test_an_improper_posterior_is_flagged(sampler, model, bounds):
    x = np.arange(20.0)
    y = x + np.random.default_rng(0).normal(size=20)
    result = quietly(pf.fit, model, x, y, 1.0, bounds=bounds)
    with pytest.warns(pf.FitWarning, match=r"improper.* b,"):
        result.resample(sampler, seed=1)


def test_bounds_make_a_parameter_with_no_effect_uniform():
    x = np.arange(20.0)
    result = quietly(pf.fit, "a*x + 0*b", x, x + np.sin(x), 1.0, bounds={"b": (0, 1e12)})
    case = posteriors.Case(result, lambda d: [d["b"] / 1e12])
    assert departure(result.resample("mcmc", seed=1), case) < LIMIT


@each_sampler
def test_extending_keeps_the_draws_and_repeats(sampler):
    result = built(posteriors.shared_total if sampler == "mcmc" else posteriors.with_prior).result
    one = result.resample(BRIEF.get(sampler, sampler), draws=2000, seed=1)
    longer = one.extend(1000)
    assert len(one) == 2000 and len(longer) == 3000
    for name, chains in one.chains.items():
        assert np.array_equal(longer.chains[name][:, : chains.shape[1]], chains)
    assert np.array_equal(longer.vectors, one.extend(1000).vectors)
    assert longer.costs == pytest.approx(result.problem.costs(longer.vectors))


def test_draws_are_exact_unless_no_number_of_chains_divides_them():
    result = line()
    for draws in 1000, 1001, 1234, 5555:
        assert len(result.resample("mcmc", draws=draws, seed=1)) == draws
    rounded = result.resample({"name": "mcmc", "chains": 3}, draws=1000, seed=1)
    assert rounded.chains["a"].shape == (3, 334) and "rounded up" in str(rounded)


def test_tied_parameters_are_diagnosed_and_fixed_ones_are_not():
    x = np.arange(20.0)
    result = pf.fit("a*x + b + c", x, 3 * x + np.sin(x), fixed={"c": 1}, tied={"b": "-a/3"})
    samples = result.resample("mcmc", seed=1)
    assert samples.ess.keys() == samples.rhat.keys() == {"a", "b"}
    assert samples.draws["b"] == pytest.approx(-samples.draws["a"] / 3)


@each_sampler
def test_refuses_what_has_no_posterior(sampler):
    x = np.arange(20.0)
    refused = {
        "nll": pf.minimize(lambda a: (a - 1) ** 2, start={"a": 0}),
        "mixture": pf.fit("a*x", x, x + np.sin(x), objective="huber"),
        "Give sigma": quietly(pf.fit, "a*x + b", [0, 1], [1, 3]),
    }
    for remedy, result in refused.items():
        with pytest.raises(pf.InputError, match=remedy):
            result.resample(sampler)
    with pytest.raises(pf.InputError, match="either draws or"):
        line().resample({"name": sampler, "ess": 1000}, draws=1000)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
@each_sampler
def test_an_interrupt_ends_the_run(sampler):
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    result, endless = line(), attrs.evolve(pf.resamplers[sampler](), thin=10_000)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
            result.resample(endless, draws=100_000)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
