import numpy as np
import pytest
from scipy import signal, stats

import plugfit as pf
from plugfit_plugins.kit.chains import moves
from plugfit_plugins.kit.chains.posterior import Posterior
from plugfit_plugins.kit.chains.proposal import StudentMixture
from plugfit_plugins.kit.chains.reparametrisation import NonCentred, reparametrised
from plugfit_plugins.kit.chains.space import Space
from plugfit_plugins.samples.diagnostics import diagnose


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("seed", range(30))
def test_diagnostics_agree_with_arviz(seed):
    arviz = pytest.importorskip("arviz")
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 9), rng.choice([8, 11, 50, 333, 1000])
    chains = signal.lfilter([1], [1, -rng.choice([-0.5, 0, 0.7, 0.99])], rng.normal(size=shape))
    chains = chains * rng.choice([1, 3], (shape[0], 1), p=[0.9, 0.1]) + 0.1 * rng.random(
        (shape[0], 1)
    )
    chains = np.round(chains * 3) if seed % 3 == 0 else np.exp(chains / 3)
    found = diagnose({"a": chains})["a"]
    assert found.ess == pytest.approx(arviz.ess(chains, method="bulk"), rel=1e-6)
    assert found.rhat == pytest.approx(arviz.rhat(chains), rel=1e-9)
    if seed % 3:
        assert found.tail_ess == pytest.approx(
            arviz.ess(chains, method="tail", prob=(0.05, 0.95)), rel=1e-6
        )


def test_a_mixture_has_the_density_of_its_draws():
    rng = np.random.default_rng(0)
    shares, centres, freedoms = (
        np.array([0.3, 0.7]),
        np.array([[0.0, 1], [4, -2]]),
        np.array([3.0, 9]),
    )
    axes = rng.normal(size=(2, 2, 2))
    mixture = StudentMixture(shares, centres, axes, freedoms)
    points, parts = (
        mixture.draw(20_000, rng),
        list(zip(shares, centres, axes, freedoms, strict=True)),
    )
    exact = sum(s * stats.multivariate_t(c, a @ a.T, f).pdf(points) for s, c, a, f in parts)
    assert np.ptp(mixture.log_density(points) - np.log(exact)) < 1e-8
    below = sum(s * stats.t(f, c[0], np.hypot(*a[0])).cdf(points[:, 0]) for s, c, a, f in parts)
    assert stats.kstest(below, "uniform").pvalue > 1e-3


def exact_draws(count, rng):
    scale, share = rng.gamma(3, size=count), rng.beta(2, 1.2, count)
    return np.column_stack([scale, share, scale * rng.normal(size=count) + scale**2 / 4])


@pytest.fixture(params=["plain", "logged", "non-centred"])
def space(request):
    def nll(scale, share, z):
        own = scale - np.log(scale) - np.log(share) - 0.2 * np.log(1 - share)
        return own + 0.5 * ((z - scale**2 / 4) / scale) ** 2

    start, bounds = {"scale": 1, "share": 0.5, "z": 0}, {"scale": (0, None), "share": (0, 1)}
    posterior = Posterior.of(pf.minimize(nll, kind="nll", start=start, bounds=bounds), None)
    space = Space(posterior, np.array([2.0, 0.6, 1.0]), [] if request.param == "plain" else [0, 1])
    if request.param == "non-centred":
        points = exact_draws(2000, np.random.default_rng(0))
        space = reparametrised(space, points, points[:0], 2000)
        assert isinstance(space, NonCentred)
    with np.errstate(all="ignore"):
        yield space


def test_a_space_is_invertible_and_has_the_gradients_of_its_log_density(space):
    points = exact_draws(20, np.random.default_rng(1))
    coords = space.to_coords(points)
    assert space.to_points(coords) == pytest.approx(points)
    rises = [
        space.log_density(space.at(coords + step)) - space.log_density(space.at(coords - step))
        for step in 1e-6 * np.eye(3)
    ]
    assert space.with_gradients(coords)[1] == pytest.approx(np.array(rises).T / 2e-6, abs=1e-4)


@pytest.mark.parametrize("move", ["independence", "walk", "hmc"])
def test_each_move_keeps_exact_draws_exact(space, move):
    rng, axes = np.random.default_rng(2), np.array([[1, 0, 0], [0.2, 0.4, 0], [0.5, 0.1, 1.0]])
    walkers = first = space.posterior.at(exact_draws(20_000, rng))
    proposal = StudentMixture.single(space.to_coords(first.points).mean(axis=0), axes, 3)
    for _ in range(8):
        if move == "independence":
            path = moves.independence_steps(space, proposal, walkers, 8, rng)[0]
            walkers = space.posterior.at(path.points[-1])
        elif move == "walk":
            walkers = moves.random_walk_steps(
                space, walkers, rng.normal(size=(2, 20_000, 3)) @ axes.T, rng
            )[0]
        else:
            walkers = moves.hmc_step(space, walkers, axes, 0.5, 3, rng)[0]
    scale, share, z = walkers.points.T
    assert np.mean(scale != first.points[:, 0]) > 0.8
    laws = stats.gamma(3), stats.beta(2, 1.2), stats.norm()
    for values, law in zip([scale, share, (z - scale**2 / 4) / scale], laws, strict=True):
        assert stats.kstest(values, law.cdf).pvalue > 1e-3
