"""Chains get one verdict, whichever resampler made them."""

import attrs
import numpy as np
import pytest
from scipy import signal

import plugfit as pf

X = np.linspace(1, 10, 20)
NOISE = np.random.default_rng(0).normal(size=(4, 1000, 1))
FAULTS = {
    "R-hat": NOISE + np.arange(4)[:, None, None],
    "worth as few": signal.lfilter([1], [1, -0.5], NOISE[:1, :600], axis=1),
    "did not move": np.zeros_like(NOISE),
    "too short": NOISE[:, :3],
    "not finite": np.where(NOISE > 3, np.nan, NOISE),
}


@pytest.fixture(scope="module")
def result():
    return pf.fit("a*x + b", X, 6 * X + NOISE[0, :20, 0], 1.0, fixed={"b": 0})


@pytest.mark.parametrize("words", FAULTS)
def test_faulty_chains_are_flagged_however_they_are_built(result, words):
    chains = FAULTS[words]
    for samples in (
        pf.Samples.from_vectors(result, chains),
        pf.Samples.from_vectors(result, chains, ess={"a": 1e4}, rhat={"a": 1.0}),
        pf.Samples({"a": chains.ravel()}, chain_count=len(chains)),
    ):
        assert words in samples.flags[0]


def test_independent_draws_are_ok_beside_a_fixed_parameter(result):
    samples = pf.Samples({"a": NOISE.ravel(), "b": np.zeros(4000)}, chain_count=4)
    assert samples.ok and pf.Samples.from_vectors(result, NOISE).ok
    assert samples.ess == {"a": pytest.approx(4000, rel=0.1)}
    assert samples.rhat == {"a": pytest.approx(1, abs=0.005)}


def test_a_plugin_that_copies_a_built_in_gets_its_verdict(result):
    with pytest.warns(pf.FitWarning):
        own = result.resample({"name": "metropolis", "thin": 1}, draws=400, seed=1)

    class Copy:
        def resample(self, result, draws, rng):
            return pf.Samples.from_vectors(result, own.chains["a"][:, :, None])

    with pytest.warns(pf.FitWarning):
        copy = result.resample(Copy())
    assert (copy.flags, copy.ess, copy.rhat) == (own.flags, own.ess, own.rhat)


def test_a_file_keeps_the_verdict_that_it_was_saved_with(result, tmp_path):
    judged = pf.Samples.from_vectors(result, FAULTS["R-hat"])
    for samples in judged, attrs.evolve(judged, flags=(), ess=None, rhat=None):
        samples.save(tmp_path / "chains.plugfit")
        assert pf.load(tmp_path / "chains.plugfit").flags == samples.flags


def test_chains_of_unequal_length_are_refused():
    with pytest.raises(pf.InputError, match="10 draws cannot be 3 chains"):
        pf.Samples({"a": np.arange(10.0)}, chain_count=3)
