"""`pf.sample`, which needs no useful mode."""

import json

import attrs
import numpy as np
import pytest
from scipy import stats

import plugfit as pf
from plugfit_plugins.conformance.samplers import MOST_DEPARTURE as LIMIT
from tests import posteriors, reference
from tests.posteriors import Case, departure, quietly

ERRORS = np.linspace(9, 16, 8)
NLL, KEYWORDS, UNIFORMS = posteriors.centred(np.random.default_rng(4).normal(5, ERRORS), ERRORS)


@pytest.fixture(scope="module")
def samples():
    return pf.sample(NLL, seed=1, **KEYWORDS)


def test_a_centred_hierarchy_agrees_with_quadrature(samples):
    assert samples.ok and departure(samples, Case(None, UNIFORMS)) < LIMIT
    assert not samples.result.ok and "no fit" in samples.result.flags[0]


def test_eight_schools_has_its_reference_posterior():
    schools = json.loads((reference.folder() / "extra/eight_schools.json").read_text())
    nll, keywords, uniforms = posteriors.centred(schools["y"], schools["sigma"])
    samples = pf.sample(nll, seed=1, **keywords)
    assert samples.ok and departure(samples, Case(None, uniforms)) < LIMIT
    for name, (mean, deviation) in posteriors.moments(schools["y"], schools["sigma"]).items():
        assert np.mean(samples.draws[name], axis=0) == pytest.approx(mean, abs=0.25)
        assert samples.errors[name] == pytest.approx(deviation, rel=0.07)


@pytest.mark.parametrize("start", [{"tau": 1e4}, {"theta": 100 * np.arange(8.0), "tau": 0.01}])
def test_the_start_does_not_matter(start):
    samples = pf.sample(NLL, seed=2, **KEYWORDS | {"start": KEYWORDS["start"] | start})
    assert samples.ok and departure(samples, Case(None, UNIFORMS)) < LIMIT


def test_a_large_hierarchy_is_known_for_a_funnel_by_its_first_draws():
    errors = np.linspace(9, 16, 20)
    nll, keywords, uniforms = posteriors.centred(np.random.default_rng(4).normal(5, errors), errors)
    samples = pf.sample(nll, seed=1, **keywords)
    assert samples.ok and departure(samples, Case(None, uniforms)) < LIMIT


def test_its_samples_print_derive_plot_extend_save_and_load(samples, tmp_path):
    assert "tau" in str(samples) and samples.plot(names=["mu", "tau"])
    gap = samples.derive("theta[0] - mu")
    assert gap.value == np.median(samples.draws["theta"][:, 0] - samples.draws["mu"])
    assert len(samples.extend(1000)) == len(samples) + 1000
    samples.save(tmp_path / "draws.plugfit")
    loaded = pf.load(tmp_path / "draws.plugfit")
    assert str(loaded) == str(samples) and loaded.seed == 1


def test_divergences_are_reported_saved_and_exported(samples, tmp_path):
    assert samples.divergences is None and "Divergent" not in str(samples)
    attrs.evolve(samples, divergences=3).save(tmp_path / "draws.plugfit")
    loaded = pf.load(tmp_path / "draws.plugfit")
    assert "Divergent paths: 3" in str(loaded) and loaded.to_arviz().attrs["divergences"] == 3


def test_a_neck_with_no_end_is_called_improper():
    keywords = KEYWORDS | {"priors": None, "bounds": {"tau": (0, 100)}}
    with pytest.warns(pf.FitWarning, match="improper.*low tau") as caught:
        samples = pf.sample(
            lambda theta, mu, tau: NLL(theta, mu, tau) + np.log(tau) / 8, **keywords, seed=1
        )
    assert len(samples.flags) == 1 and caught[0].filename == __file__


def test_an_objective_with_a_mode_is_sampled_from_its_fit():
    x = np.linspace(0, 5, 30)
    data = pf.Data(x, 1 + 2 * x + np.random.default_rng(0).normal(size=30), 1.0)
    objective = pf.objectives["chi2"]("a + b*x", data)
    samples = pf.sample(objective, sampler="metropolis", draws=4000, seed=1, fixed={"a": 1})
    exact = stats.norm(x @ (data.y - 1) / (x @ x), 1 / np.sqrt(x @ x))
    assert samples.method == "metropolis" and len(samples) == 4000 and samples.result.ok
    assert departure(samples, Case(None, lambda d: [exact.cdf(d["b"])])) < LIMIT
    assert samples.band([2.0]).value == pytest.approx(1 + 2 * samples.values["b"], abs=0.01)


def test_takes_a_vector_and_a_budget():
    with pytest.warns(pf.FitWarning):
        samples = pf.sample(
            lambda v: v, kind="residuals", start=[1, 2], sampler="metropolis", max_evaluations=3000
        )
    assert samples.draws["x"].shape[1] == 2 and samples.evaluations < 3500


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"kind": None}, 'kind="nll"'),
        ({"sampler": "mcnc"}, "Did you mean 'mcmc'"),
        ({"draws": 0.5}, "draws is 0.5"),
        ({"prior": {}}, "no argument 'prior'"),
        ({"start": KEYWORDS["start"] | {"tau": 0.0}, "priors": None}, "start"),
    ],
)
def test_bad_input_is_refused(changes, words):
    with pytest.raises(pf.InputError, match=words):
        pf.sample(NLL, **KEYWORDS | changes)


def test_a_very_large_posterior_starts_its_chains_at_once(tmp_path):
    means = np.linspace(-3, 3, 320)
    samples = quietly(
        pf.sample,
        lambda v: 0.5 * (v - means) ** 2,
        kind="nll",
        start={"v": np.zeros(320)},
        draws=400,
        seed=1,
    )
    assert samples.result.evaluations == 0 and samples.method == "nuts"
    assert np.abs(samples.draws["v"].mean(axis=0) - means).max() < 0.3
    samples.save(tmp_path / "draws.plugfit")
    assert "no fit" in str(pf.load(tmp_path / "draws.plugfit").result)
