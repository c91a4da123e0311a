"""Errors, intervals and tests hold where a shortcut would let them down."""

import functools

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats

import plugfit as pf

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def decay(t, a, tau):
    return a * np.exp(-t / tau)


def missed(results, name, truth):
    """The shares that are ok and miss with a 95% interval, and that are not ok."""
    results = list(results)
    ends = np.array([tuple(r.interval(name, 0.95)) for r in results if r.ok]).reshape(-1, 2)
    misses = np.count_nonzero((truth < ends[:, 0]) | (ends[:, 1] < truth))
    return misses / len(results), 1 - len(ends) / len(results)


def joint(model, x, ys, **options):
    return pf.fit_joint(model, {f"r{i}": pf.Data(x, y) for i, y in enumerate(ys)}, **options)


@pytest.mark.parametrize(
    ("sets", "points", "unevenness"), [(30, 3, 1), (4, 5, 1), (4, 5, 10), (12, 4, 10)]
)
@pytest.mark.thorough
def test_short_data_sets_without_sigma(rng, sets, points, unevenness):
    x, sigma = np.linspace(0, 4, points), np.geomspace(1, unevenness, sets)[:, None]
    trials = np.arange(sets)[:, None] + 2 * x + sigma * rng.normal(size=(200, sets, points))
    results = [joint("a + b*x", x, ys, shared=["b"]) for ys in trials]
    for name, truth in ("b", 2), ("r0_a", 0), (f"r{sets - 1}_a", sets - 1):
        miss, flagged = missed(results, name, truth)
        assert miss < 0.11 and flagged < 0.02
    if unevenness == 1:
        pooled = np.polyfit(x, trials.mean(axis=1).T, 1)[0]
        assert np.std([r.values["b"] for r in results]) < 1.1 * pooled.std()
        assert np.mean([r.errors["b"] for r in results]) < 1.1 / np.sqrt(sets * points * x.var())


@pytest.mark.thorough
def test_short_data_sets_in_different_units(rng):
    x, sizes = np.linspace(0, 4, 4), 10.0 ** np.arange(-6, 6)
    start = {f"r{i}_a": size for i, size in enumerate(sizes)} | {"tau": 2}
    trials = sizes[:, None] * rng.normal(decay(x, 1, 2), 0.02, (150, 12, 4))
    results = [joint(decay, x, ys, shared=["tau"], start=start) for ys in trials]
    miss, flagged = missed(results, "tau", 2)
    assert miss < 0.11 and flagged < 0.02
    assert np.std([r.values["tau"] for r in results]) < 1.2 * 0.0198  # with the true σ, from JᵀJ


def test_pooled_scatter_is_the_fit_of_the_stacked_data(rng):
    x = np.linspace(0, 4, 6)
    ys = rng.normal(decay(x, np.array([[3], [4], [5]]), 2), 0.1)

    def stacked(_, a, b, c, tau):
        return decay(x, np.array([[a], [b], [c]]), tau).ravel()

    values, covariance = optimize.curve_fit(stacked, None, ys.ravel(), [3, 4, 5, 2], xtol=1e-13)
    result = joint(decay, x, ys, shared=["tau"], scatter="pooled")
    assert result.x == approx(values, rel=1e-6) and result.covariance == approx(
        covariance, rel=1e-4
    )
    reach = stats.t.ppf(0.975, 14) * covariance[3, 3] ** 0.5
    assert result.interval("tau", 0.95).high == approx(values[3] + reach, rel=1e-5)
    one = pf.fit(stacked, None, ys.ravel(), start=values)
    assert tuple(result.profile("tau", 0.95)) == approx(tuple(one.profile("tau", 0.95)), rel=1e-4)
    assert result.aic == approx(one.aic)
    own = joint(decay, x, ys, scatter="pooled")
    ratio = (result.chi2 - own.chi2) / 2 / (own.chi2 / 12)
    assert pf.compare(own, result).tests[0].p_value == approx(stats.f.sf(ratio, 2, 12), rel=1e-4)


def test_separate_scatters_are_each_sets_own_and_flagged_if_too_short(rng):
    x = np.linspace(0, 4, 12)
    ys = rng.normal(1 + 2 * x, 0.3, (2, 12))
    result, peer = joint("a + b*x", x, ys, scatter="separate"), stats.linregress(x, ys[1])
    reach = stats.t.ppf(0.975, 10) * peer.stderr
    assert result.ok and result.interval("r1_b", 0.95).high == approx(peer.slope + reach)
    trials = rng.normal(1 + 2 * x[:4], 0.3, (40, 10, 4))
    fits = (joint("a + b*x", x[:4], ys, shared=["b"], scatter="separate") for ys in trials)
    assert missed(fits, "b", 2)[0] < 0.1
    with pytest.raises(pf.InputError, match="Did you mean 'pooled'"):
        joint("a + b*x", x, ys, scatter="pool")
    with pytest.raises(pf.InputError, match="no two such"):
        pf.fit("a + b*x", x, ys[0], scatter="pooled")


@pytest.mark.thorough
def test_two_short_curves_differ_as_often_as_chance_says(rng):
    def hill(x, low=0.0, high=100.0, mid=-7.0, slope=1.0):
        return low + (high - low) / (1 + 10 ** ((mid - x) * slope))

    x = np.linspace(-9, -5, 8)
    p_values = [
        pf.compare(joint(hill, x, ys), joint(hill, x, ys, shared=["mid"])).tests[0].p_value
        for ys in rng.normal(hill(x), 4, (150, 2, 8))
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


@pytest.mark.parametrize("objective", ["l1", "huber"])
def test_a_joint_robust_fit_does_not_depend_on_units(rng, objective):
    x = np.linspace(0, 5, 80)
    a, b = rng.normal(decay(x, 3, 2), 0.1, (2, 80))
    first, second = (
        joint(decay, x, [a, unit * b], shared=["tau"], objective=objective, start=[3, 2])
        for unit in (1, 1000)
    )
    assert tuple(second.interval("tau")) == approx(tuple(first.interval("tau")), rel=2e-3)


@pytest.mark.parametrize("objective", ["huber", "cauchy", "l1", "chi2"])
@pytest.mark.thorough
def test_noise_that_grows_with_the_curve(rng, objective):
    x = np.linspace(0, 5, 100)
    ys = decay(x, 100, 1) * rng.normal(1, 0.05, (120, 100))
    miss, flagged = missed(
        (pf.fit(decay, x, y, objective=objective, start=[100, 1]) for y in ys), "a", 100
    )
    assert miss < 0.13 and (flagged < 0.03 or objective == "chi2")


def test_even_scatter_is_not_called_uneven(rng):
    for points in 8, 20, 60:
        x = np.linspace(0, 5, points)
        fits = pf.fit_many(
            decay, x, rng.normal(decay(x, 100, 1), 1, (4000, points)), start=[100, 1]
        )
        assert fits.ok.mean() > 0.995


def test_a_curve_that_explains_nothing_is_not_ok(rng):
    x = rng.uniform(0, 10, 200)  # in no order
    y = rng.normal(np.sin(3 * x), 0.1)
    result = pf.fit("a*sin(w*x)", x, y, start=[0.1, 9], optimizer="lm")
    assert result.converged and "explains nothing" in result.flags[0]
    assert pf.fit("constant", x, y).ok and pf.fit("a + b*x", x, rng.normal(size=200)).ok


@pytest.mark.parametrize(
    ("x", "model", "degree"),
    [
        (np.linspace(2000, 2020, 80), {"name": "polynomial", "degree": 3}, 3),
        (np.linspace(2460000, 2460100, 80), "a + b*x + c*x**2", 2),
        (np.linspace(1.7e9, 1.7e9 + 5, 80), "a + b*x", 1),
    ],
)
def test_a_band_does_not_depend_on_the_origin(rng, x, model, degree, tmp_path):
    u = (x - x.mean()) / np.ptp(x)
    basis = np.linalg.qr(np.vander(u, degree + 1))[0]
    result = pf.fit(model, x, rng.normal(1 + u, 0.1), 0.1)
    result.save(tmp_path / "fit")
    for one in result, pf.load(tmp_path / "fit"):
        assert one.band(x).error == approx(0.1 * np.linalg.norm(basis, axis=1), rel=0.01)


@pytest.mark.parametrize("objective", ["scatter", "mixture", "nll", "unbinned"])
def test_a_likelihood_does_not_depend_on_the_origin(rng, objective):
    u = np.linspace(0, 5, 60)
    y = rng.normal(1 + 0.4 * u, np.where(np.arange(60) % 6, 0.3, 3))
    events = np.round(5 * np.sqrt(1 + 3 * rng.random(300)) - 5, 5)

    def fitted(origin):
        x = u + origin
        if objective == "nll":

            def nll(a=1.0, b=0.0, s=1.0):
                return 0.5 * ((y - a - b * x) / s) ** 2 + np.log(s)

            return pf.minimize(nll, kind="nll")
        if objective == "unbinned":
            settings = {"support": (origin, origin + 5), "start": {"a": 60, "b": 0}}
            extended = {"name": "unbinned", "extended": True}
            return pf.fit("a + b*x", events + origin, objective=extended, **settings)
        return pf.fit("a + b*x", x, y, 0.25, objective=objective)

    near, far = fitted(0), fitted(1.7e9)
    assert far.ok and tuple(far.interval("b")) == approx(
        tuple(near.interval("b")), abs=0.02 * near.errors["b"]
    )


def test_a_product_at_an_offset_is_not_taken_for_determined(rng):
    x = 1.7e9 + np.linspace(0, 5000, 60)
    for y in rng.normal(1 + np.linspace(0, 2, 60), 0.3, (6, 60)):
        assert not pf.fit("a + c*b*x", x, y, 0.1, objective="scatter", optimizer="newton").ok


def test_a_prior_determines_its_parameter():
    y, sigma = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]
    priors = {"mu": stats.norm(0, 5), "tau": stats.halfcauchy(0, 5), "z": stats.norm()}
    start = {"mu": 0, "tau": 1, "z": np.zeros(8)}
    result = pf.fit(
        lambda x, mu, tau, z: mu + tau * z, range(8), y, sigma, start=start, priors=priors
    )
    assert result.errors["z"] == approx(np.ones(8), rel=0.01)


@pytest.mark.parametrize("mean", [1.0, 3.5, 6.0, 10.0, 30.0])
def test_symmetric_intervals_at_a_few_counts(mean):
    counts = np.arange(1, 70)  # none at all is flagged
    rate = pf.fit_many("s + 0*x", [0], counts[:, None], objective="poisson").derive("s", 0.95)
    assert stats.poisson.pmf(counts, mean) @ ((mean < rate.low) | (rate.high < mean)) < 0.08


def test_a_quantity_that_is_stationary_has_an_error():
    result = pf.fit("a + 0*x", [0, 1], [-1, 1], np.sqrt(2))  # a = 0 ± 1
    assert result.derive("a**2").error == approx(np.sqrt(2))  # that of χ² with one degree
    assert result.derive("(a + 9)**2").error == approx(18)


@pytest.mark.parametrize("objective", ["unbinned", "nll"])
def test_nested_likelihoods_get_their_test(rng, objective):
    events = rng.normal(0.25, 1, 1000)

    def fitted(**fixed):
        if objective == "unbinned":
            shape = "exp(-0.5*((x - m)/s)**2)"
            return pf.fit(shape, events, objective="unbinned", support=(-8, 8), fixed=fixed)
        return pf.minimize(
            lambda m, s: ((events - m) / s) ** 2 / 2 + np.log(s), kind="nll", fixed=fixed
        )

    ratio = 1000 * np.log(np.mean(events**2) / events.var())
    (test,) = pf.compare(null=fitted(m=0), free=fitted()).tests
    assert test.p_value == approx(stats.chi2.sf(ratio, 1), rel=1e-3)


def test_a_simulations_floor_is_no_p_value(rng):
    """On a bound the ratio is 0 or χ², with equal chances (Chernoff 1954)."""
    x = np.linspace(0, 1, 40)
    y = rng.normal(0.5 * x, 0.1)
    flat, rising = (
        pf.fit("a + b*x", x, y, 0.1, **o) for o in ({"fixed": {"b": 0}}, {"bounds": {"b": (0, 9)}})
    )
    (test,) = pf.compare(flat, rising).tests
    assert test.p_value == approx(stats.chi2.sf(test.statistic, 1) / 2, rel=0.5)
    assert test.method == "extrapolation from 1000 simulations"


@pytest.mark.parametrize("engine", ["auto", "python"])
def test_a_function_that_has_changed_is_refused(rng, engine):
    x, results, batches = np.linspace(0, 5, 50), [], []
    for factor in 1.0, 3.0:
        y = rng.normal(decay(x, 3, 2 * factor), 0.05)

        def model(x, a, tau):
            return decay(x, a, tau * factor)  # noqa: B023 - the mistake that is meant

        results.append(pf.fit(model, x, y, 0.05, start=[3, 2], engine=engine))
        batches.append(pf.fit_many(model, x, [y, y], 0.05, start=[3, 2], engine=engine))
    first, fits = results[0], batches[0]
    uses = [first.predict, first.band, first.profile, first.resample, first.plot, lambda: fits[0]]
    uses += [functools.partial(first.resample, "mcmc"), functools.partial(fits.derive, "a*tau")]
    for use in uses:
        with pytest.raises(pf.InputError, match="changed"):
            use()
    assert first.interval("tau").value == approx(2, abs=0.1) and "Fit ok" in str(first)
    assert results[1].predict() == approx(decay(x, 3, 6), abs=0.1)


def test_a_tie_that_has_changed_leaves_the_values_alone(rng):
    x, ratio = np.linspace(0, 5, 50), 2.0
    result = pf.fit(decay, x, rng.normal(decay(x, 4, 2), 0.05), tied={"a": lambda tau: ratio * tau})
    ratio = 5.0
    assert result.values["a"] == approx(2 * result.values["tau"])
    assert result.errors["a"] == approx(2 * result.errors["tau"])


def test_a_model_that_fails_at_one_needs_no_start(rng):
    x = np.linspace(-300, -100, 40)
    result = pf.fit("a*log(x - x0)", x, rng.normal(2 * np.log(x + 320), 0.01), 0.01)
    assert result.ok and result.x == approx([2, -320], rel=0.01)


def test_a_density_that_misses_its_events_is_not_ok(rng):
    events = np.r_[rng.normal(6, 0.4, 150), rng.uniform(0, 10, 500)]
    model, options = "f*exp(-((x - m)/s)**2/2) + 1", {"objective": "unbinned", "support": (0, 10)}
    lost = pf.fit(model, events, start=[-0.4, 1.5, 1.5], optimizer="newton", **options)
    assert lost.converged and "misses the events" in lost.flags[0]
    assert pf.fit(model, events, start=[3, 6, 0.4], **options).ok
    many = rng.exponential(2, (500, 40))
    assert pf.fit_many("exp(-x/t)", many, objective="unbinned", support=(0, None)).ok.all()


@pytest.mark.parametrize("frequency", [25, 40])
def test_a_fast_wave_is_found_or_flagged(rng, frequency):
    """Its residuals change sign from point to point, so they are not positively correlated."""
    x = np.linspace(0, 10, 200)
    for y in rng.normal(np.sin(frequency * x + 1), 0.1, (8, 200)):
        result = pf.fit("a*sin(w*x + p)", x, y, start=[1, frequency - 2, 0])
        assert not result.ok or result.cost < 3


def test_a_pooled_scatter_that_plainly_differs_is_flagged(rng):
    x = np.linspace(0, 5, 60)
    uneven = rng.normal(decay(x, 5, 2), [[0.05], [0.05], [0.05], [0.5]])
    assert "uneven" in joint(decay, x, uneven, shared=["tau"], scatter="pooled").flags[0]
    assert joint(decay, x, rng.normal(decay(x, 5, 2), 0.1, (4, 60)), scatter="pooled").ok


def test_errors_in_x_at_an_offset_and_in_a_model_that_is_not_pointwise(rng):
    t = np.linspace(0, 10, 60)
    y = rng.normal(1 + 2 * t, 0.3)
    near, far = (pf.fit("a + b*x", t + origin, y, 0.3, sigma_x=0.05) for origin in (0, 1.7e9))
    assert far.ok and tuple(far.interval("b")) == approx(tuple(near.interval("b")), rel=1e-4)
    with pytest.raises(pf.InputError, match="each x is moved by itself"):
        pf.fit("a + b*(x - x[0])", t, y, 0.3, sigma_x=0.05)


def test_rounded_events_are_fitted_without_a_flag(rng):
    for events in rng.normal(30, 3, (12, 2000)).round():
        result = pf.fit("gaussian", events, objective="unbinned", support=(0, 60))
        assert result.ok and result.values["sigma"] == approx(events.std(), rel=1e-3)


def test_a_mixture_that_closes_in_on_a_few_points_is_flagged(rng):
    x = np.linspace(0, 4, 5)
    trials = rng.normal(decay(x, 60, 2), 1, (25, 5))
    fits = (pf.fit(decay, x, y, objective="mixture", start={"a": 60, "tau": 2}) for y in trials)
    assert missed(fits, "tau", 2)[0] < 0.1


@pytest.mark.parametrize("bounds", [None, {"b": (-20, 20)}])
def test_a_median_fit_reaches_its_minimum_at_an_offset(rng, bounds):
    u = np.linspace(0, 4, 31)
    design = np.column_stack([u, u**0, np.eye(31), -np.eye(31)])
    for y in rng.normal(60 - 9 * u, 1, (12, 31)):
        limits = [(None, None)] * 2 + [(0, None)] * 62
        best = optimize.linprog([0, 0] + [1] * 62, A_eq=design, b_eq=y, bounds=limits).fun
        start = {"a": 57 + 9.5 * 1.7e9, "b": -9.5}
        result = pf.fit("a + b*x", u + 1.7e9, y, objective="l1", start=start, bounds=bounds)
        assert result.ok and result.cost == approx(best, abs=1e-3)
