"""A unit Gaussian on a floor, so that the floor's share of the probability is known exactly."""

import numpy as np
import pytest
from scipy import stats

import plugfit as pf
from plugfit_plugins.kit.chains.plateaus.search import plateau_of


def on_floor(k, half_range, odds):
    """The fit, and a function that says which draws are on the floor."""
    floor = np.log(odds) + k / 2 * np.log(2 * np.pi) - k * np.log(2 * half_range)

    def nll(a):
        return -np.logaddexp(-0.5 * np.sum(a * a), floor)

    start, bounds = {"a": np.full(k, 0.3)}, {"a": (-half_range, half_range)}
    result = pf.minimize(nll, kind="nll", start=start, bounds=bounds)
    return result, lambda a: -0.5 * np.sum(a * a, axis=-1) < floor


def exact_chains(result, share, rng):
    shape = (4, 1000, len(result.x))
    is_far = rng.random((4, 1000, 1)) < share
    vectors = np.where(is_far, rng.uniform(-100, 100, shape), rng.normal(size=shape))
    return pf.Samples.from_vectors(result, vectors)


@pytest.mark.parametrize(("k", "half_range", "odds"), [(8, 100, 300), (13, 10, 300), (15, 100, 1)])
def test_mcmc_gives_the_floor_its_share(k, half_range, odds):
    result, is_far = on_floor(k, half_range, odds)
    samples, share = result.resample("mcmc", seed=1), odds / (1 + odds)
    assert samples.ok
    tolerance = 4 * np.sqrt(share * (1 - share) / 4000)
    assert np.mean(is_far(samples.draws["a"])) == pytest.approx(share, abs=tolerance)
    error = np.sqrt(share * half_range**2 / 3 + 1 - share)
    assert samples.errors["a"] == pytest.approx(error, rel=0.06)


def test_priors_span_a_plateau_and_other_parameters_may_move_on_it():
    floor = -3 * np.log(1 + 100**2)  # the mean of the Gaussian over the priors of a

    def nll(a, b):
        return -np.logaddexp(-0.5 * np.sum(a * a) - 0.5 * b**2, floor - 0.5 * (b - 3) ** 2)

    start, priors = {"a": np.full(6, 0.3), "b": 0.1}, {"a": stats.norm(0, 100)}
    samples = pf.sample(nll, kind="nll", start=start, priors=priors, seed=1)
    assert samples.ok and np.mean(samples.draws["b"]) == pytest.approx(1.5, abs=0.12)
    assert samples.errors["a"] == pytest.approx(100 / np.sqrt(2), rel=0.07)


@pytest.mark.parametrize(
    ("odds", "drawn", "where"),
    [(300, 0, "lies on a plateau"), (300, 0.96, "lies on a plateau"), (1, 1, "lies in the mode")],
)
def test_anyones_chains_are_flagged_only_if_a_share_is_wrong(odds, drawn, where):
    result, rng, share = on_floor(8, 100, odds)[0], np.random.default_rng(0), odds / (1 + odds)
    assert all(exact_chains(result, share, rng).ok for _ in range(3))
    samples = exact_chains(result, drawn, rng)
    assert where in samples.flags[0]
    assert 0.7 < samples.missed["a[0]"] / abs(share - drawn) < 1.2


def test_a_floor_that_holds_nothing_is_left_alone():
    assert plateau_of(on_floor(8, 100, 1e-7)[0]) is None


def test_a_log_probability_in_place_of_its_negative_is_refused():
    with pytest.raises(pf.InputError, match="sign wrong"):
        pf.sample(lambda a: -0.5 * a * a, kind="nll", start={"a": 1})
