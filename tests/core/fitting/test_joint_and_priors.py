import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import plugfit as pf

T = np.linspace(0, 8, 40)
START = {"amp": 4, "tau": 1.5}
engines = pytest.mark.parametrize("engine", ["auto", "python"])


def decay(t, amp, tau):
    return amp * np.exp(-t / tau)


def runs(noises, seed=0):
    rng = np.random.default_rng(seed)
    return [decay(T, 3 + i, 2) + rng.normal(0, noise, 40) for i, noise in enumerate(noises)]


@engines
def test_a_joint_fit_is_the_fit_of_the_stacked_data(engine):
    ys = runs([0.1, 0.1, 0.1])

    def stacked(_, a, b, c, tau):
        return np.concatenate([decay(T, amp, tau) for amp in (a, b, c)])

    values, covariance = optimize.curve_fit(
        stacked,
        None,
        np.concatenate(ys),
        [4, 4, 4, 1.5],
        np.full(120, 0.1),
        True,
        xtol=1e-13,
        ftol=1e-13,
    )
    result = pf.fit_joint(
        decay,
        {n: pf.Data(T, y, 0.1) for n, y in zip("abc", ys, strict=True)},
        shared=["tau"],
        start=START,
        engine=engine,
    )
    assert result.names == ("a_amp", "b_amp", "c_amp", "tau")
    assert_allclose(result.x, values, rtol=1e-6)
    assert_allclose(result.covariance, covariance, rtol=1e-4)
    assert result.chi2_by_dataset["b"] == pytest.approx(
        np.sum((ys[1] - result.predict(dataset="b")) ** 2) / 0.01
    )
    assert result.dof == 116
    assert result.p_value == pytest.approx(stats.chi2.sf(result.chi2, 116))


def test_nothing_is_shared_unless_named():
    ys = runs([0.1, 1.0])
    joint = pf.fit_joint(decay, {"a": pf.Data(T, ys[0]), "b": pf.Data(T, ys[1])}, start=START)
    for label, y in zip("ab", ys, strict=True):
        values, covariance = optimize.curve_fit(decay, T, y, [4, 1.5], xtol=1e-13, ftol=1e-13)
        assert joint.values[f"{label}_tau"] == pytest.approx(values[1], rel=1e-6)
        assert joint.errors[f"{label}_tau"] == pytest.approx(np.sqrt(covariance[1, 1]), rel=1e-4)


def test_without_sigma_the_units_of_one_data_set_do_not_matter():
    a, b = runs([0.1, 0.3])
    fits = [
        pf.fit_joint(
            decay,
            {"a": pf.Data(T, a), "b": pf.Data(T, b * unit)},
            shared="tau",
            start={**START, "b_amp": 4 * unit},
        )
        for unit in (1, 1e12)
    ]
    peer = optimize.minimize(
        lambda p: sum(
            np.log(np.sum((y - decay(T, amp, p[2])) ** 2))
            for y, amp in zip((a, b), p, strict=False)
        ),
        [3, 4, 2],
        method="Nelder-Mead",
        tol=1e-12,
    )
    for fit in fits:
        assert fit.values["tau"] == pytest.approx(peer.x[2], rel=1e-6)
        assert fit.errors["tau"] == pytest.approx(fits[0].errors["tau"], rel=1e-6)


@engines
def test_objectives_of_different_kinds_add(engine):
    rng = np.random.default_rng(1)
    counts, events = rng.poisson(decay(T, 30, 2)), rng.exponential(2, 150)
    objective = pf.objectives["poisson"](decay, pf.Data(T, counts))
    objective += pf.objectives["unbinned"]("exp(-x/tau)", pf.Data(events, support=(0, None)))
    result = pf.minimize(objective, start={"amp": 20, "tau": 1}, engine=engine)

    def cost(p):
        return (
            -stats.poisson.logpmf(counts, decay(T, *p)).sum()
            - stats.expon.logpdf(events, scale=p[1]).sum()
        )

    peer = optimize.minimize(cost, [30, 2], method="Nelder-Mead", tol=1e-11)
    assert_allclose(result.x, peer.x, rtol=1e-5)
    assert result.log_likelihood == pytest.approx(-peer.fun)
    amp, tau = peer.x
    slopes = np.array([decay(T, 1, tau), decay(T, amp, tau) * T / tau**2])
    information = slopes / decay(T, amp, tau) @ slopes.T + np.diag(
        [0, 2 * events.sum() / tau**3 - 150 / tau**2]
    )
    assert_allclose(result.covariance, np.linalg.inv(information), rtol=1e-3)


def test_plain_names_in_ties_and_bounds_mean_each_data_sets_own():
    datasets = {n: pf.Data(T, y, 0.1) for n, y in zip("ab", runs([0.1, 0.1]), strict=True)}
    result = pf.fit_joint(
        "amp*exp(-x/tau) + base",
        datasets,
        shared=["tau"],
        start=START,
        tied={"base": "amp/1000"},
        bounds={"amp": (0, 9)},
    )
    assert result.values["b_base"] == pytest.approx(result.values["b_amp"] / 1000)
    assert result.errors["a_base"] == pytest.approx(result.errors["a_amp"] / 1000)


def test_a_misspelt_shared_name():
    with pytest.raises(pf.InputError, match="Did you mean 'tau'"):
        pf.fit_joint(decay, {"a": pf.Data(T, T)}, shared=["tua"])


@engines
def test_a_normal_prior_gives_the_conjugate_posterior(engine):
    y = np.random.default_rng(2).normal(3, 0.5, 40)
    result = pf.fit("mean + 0*x", T, y, 0.5, priors={"mean": stats.norm(2.9, 0.1)}, engine=engine)
    precision = 40 / 0.25 + 100
    assert result.x[0] == pytest.approx((y.sum() / 0.25 + 290) / precision, rel=1e-6)
    assert result.errors["mean"] == pytest.approx(precision**-0.5, rel=1e-5)
    assert result.chi2 == pytest.approx(np.sum((y - result.x) ** 2) / 0.25)
    assert result.log_likelihood == pytest.approx(stats.norm.logpdf(y, result.x, 0.5).sum())


COMMON = [
    *(
        stats.norm(1, 0.2),
        stats.halfnorm(scale=0.5),
        stats.truncnorm(-1, 9, 1, 0.3),
        stats.uniform(1, 4),
    ),
    *(
        stats.loguniform(0.1, 9),
        stats.expon(scale=0.2),
        stats.laplace(1, 0.3),
        stats.cauchy(1.8, 0.1),
    ),
    *(
        stats.halfcauchy(0, 0.3),
        stats.t(3, 1.5, 0.2),
        stats.lognorm(s=0.2),
        stats.gamma(30, scale=0.05),
    ),
    *(stats.chi2(3, scale=0.2), stats.invgamma(9, scale=8), stats.beta(2, 9, scale=4)),
    stats.weibull_min(3, scale=1.5),
]


@pytest.mark.parametrize("prior", [*COMMON, stats.rice(3, scale=0.5)], ids=lambda p: p.dist.name)
def test_the_mode_with_each_prior(prior):
    (y,) = runs([0.5])
    result = pf.fit(decay, T, y, 0.5, start={"amp": 3}, priors={"tau": prior})
    peer = optimize.minimize(
        lambda p: np.sum((y - decay(T, *p)) ** 2) / 0.25 - 2 * prior.logpdf(p[1]),
        [3, 1.9],
        method="Nelder-Mead",
        tol=1e-11,
    )
    assert_allclose(result.x, peer.x, rtol=1e-5)
    assert result.engine == ("compiled" if prior in COMMON else "python")


@engines
def test_a_users_likelihood_with_matrix_products(engine):
    rng = np.random.default_rng(3)
    design = np.column_stack([np.ones(300), rng.normal(size=(300, 2))])
    outcome = rng.random(300) < special.expit(design @ [0.3, 1, -1])

    def nll(beta):
        score = design @ beta
        return np.sum(np.logaddexp(0, score) - outcome * score)

    result = pf.minimize(nll, kind="nll", start={"beta": np.zeros(3)}, engine=engine)
    chance = special.expit(design @ result.x)
    assert result.engine == ("compiled" if engine == "auto" else "python")
    assert_allclose(design.T @ (outcome - chance), 0, atol=1e-3)
    assert_allclose(
        result.covariance,
        np.linalg.inv(design.T * chance * (1 - chance) @ design),
        rtol=1e-3,
        atol=1e-6,
    )
