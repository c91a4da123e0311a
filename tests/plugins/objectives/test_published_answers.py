"""Each objective against a published or independently computed answer, on both engines."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import plugfit as pf
from tests.reference import paper

pytestmark = pytest.mark.parametrize("engine", ["auto", "python"])


def line(x, slope, intercept):
    return slope * x + intercept


def bump(x, amp, mid, width):
    return amp * np.exp(-0.5 * ((x - mid) / width) ** 2)


def errors(result):
    return list(result.errors.values())


def test_pearson_york(engine):
    d = paper("pearson_york")
    result = pf.fit(line, d["x"], d["y"], d["w_y"] ** -0.5, sigma_x=d["w_x"] ** -0.5, engine=engine)
    assert_allclose(result.x, [-0.480533407, 5.479910224], rtol=2e-6)
    assert_allclose(errors(result), [0.057985, 0.294971], rtol=1e-5)
    assert result.chi2 == pytest.approx(11.866353, rel=1e-7)
    assert result.engine == ("compiled" if engine == "auto" else "python")


def test_hogg_with_correlated_x_errors(engine):
    d = paper("hogg2010_table1")[4:]
    result = pf.fit(
        line, d["x"], d["y"], d["sigma_y"], sigma_x=d["sigma_x"], rho=d["rho_xy"], engine=engine
    )
    assert_allclose(result.x, [2.2005319, 35.947083], rtol=1e-5)
    assert result.chi2 == pytest.approx(12.544336, rel=1e-7)


@pytest.mark.filterwarnings("ignore:.*bends too much")
@pytest.mark.parametrize(("sigma_x", "plain"), [(0.05, False), (0.3, True)])
def test_a_curve_with_x_errors_agrees_with_odrpack(engine, sigma_x, plain):
    """By default where the bias of orthogonal distances is negligible, and otherwise on request."""
    odrpack = pytest.importorskip("odrpack")
    rng, true_x = np.random.default_rng(3), np.linspace(-3, 3, 40)
    x, y = true_x + rng.normal(0, sigma_x, 40), bump(true_x, 4, 0.2, 1.5) + rng.normal(0, 0.2, 40)
    peer = odrpack.odr_fit(
        lambda x, p: bump(x, *p),
        x,
        y,
        [3.5, 0.1, 1.3],
        weight_x=sigma_x**-2,
        weight_y=25.0,
        sstol=1e-13,
        partol=1e-13,
        maxit=500,
        diff_scheme="central",
    )
    options = {"objective": {"name": "xy", "plain": plain}, "engine": engine}
    result = pf.fit(bump, x, y, 0.2, sigma_x=sigma_x, start=[3.5, 0.1, 1.3], **options)
    assert_allclose(result.x, peer.beta, rtol=2e-5, atol=1e-5)
    assert_allclose(errors(result), np.sqrt(peer.cov_beta.diagonal()), rtol=1e-3)
    assert result.chi2 == pytest.approx(peer.sum_square, rel=1e-7)
    assert_allclose(result.details["true_x"], x + peer.delta, atol=1e-3)


def test_exact_x_among_uncertain_ones(engine):
    x, y = np.arange(6.0), np.array([0.1, 1.2, 1.9, 3.2, 3.9, 5.1])
    plain = pf.fit(line, x, y, 0.15)
    assert_allclose(
        pf.fit(line, x, y, 0.15, sigma_x=np.zeros(6), engine=engine).x, plain.x, rtol=1e-5
    )


def test_bevington_by_poisson(engine):
    d, start = paper("bevington_silver"), {"a1": 10, "a2": 900, "a3": 80, "a4": 27, "a5": 225}
    formula = "a1 + a2*exp(-x/a4) + a3*exp(-x/a5)"
    result = pf.fit(formula, d["t_s"], d["counts"], objective="poisson", start=start, engine=engine)
    assert_allclose(
        [result.values[n] for n in start],
        [11.046281, 961.38138, 127.62202, 34.232830, 211.62075],
        rtol=3e-6,
    )
    assert result.chi2 == pytest.approx(65.888180, rel=1e-7)
    assert result.log_likelihood == pytest.approx(
        stats.poisson.logpmf(d["counts"], result.predict()).sum()
    )


@pytest.mark.parametrize("mean", [0.3, 4, 1e9])
def test_a_constant_rate_is_the_mean_count(engine, mean):
    counts = np.random.default_rng(1).poisson(mean, 200)
    result = pf.fit(
        lambda x, rate: rate, np.arange(200), counts, objective="poisson", engine=engine
    )
    error = np.sqrt(counts.mean() / 200)
    assert result.x[0] == pytest.approx(counts.mean(), abs=1e-3 * error)
    assert result.errors["rate"] == pytest.approx(error, rel=1e-4)


@pytest.mark.parametrize("width", [1.0, 0.15])
def test_poisson_integrates_over_bins(engine, width):
    edges = np.array([-4, -2.5, -1, -0.2, 0.3, 1.1, 2, 4.0])

    def exact(_, amp, mid, width):
        return amp * width * np.sqrt(2 * np.pi) * np.diff(
            special.ndtr((edges - mid) / width)
        ) + 5 * np.diff(edges)

    counts, start = (
        np.random.default_rng(2).poisson(exact(0, 900, 0.1, width)),
        [800, 0.05, 1.2 * width],
    )
    peer = optimize.minimize(
        lambda p: -stats.poisson.logpmf(counts, exact(0, *p)).sum(),
        start,
        method="Nelder-Mead",
        options={"xatol": 1e-9, "fatol": 1e-12},
    )
    result = pf.fit(
        lambda x, amp, mid, width: bump(x, amp, mid, width) + 5,
        edges,
        counts,
        objective="poisson",
        start=start,
        engine=engine,
    )
    assert np.all(np.abs(result.x - peer.x) < 2e-3 * np.array(errors(result)))
    assert_allclose(result.predict(), exact(0, *result.x), rtol=1e-4)


def stackloss():
    d = paper("stackloss")
    return (
        "a + b*x[0] + c*x[1] + d*x[2]",
        np.array([d["AirFlow"], d["WaterTemp"], d["AcidConc"]]),
        d["stackloss"],
    )


def test_stackloss_by_l1(engine):
    result = pf.fit(*stackloss(), objective="l1", engine=engine)
    assert_allclose(result.x, [-39.68985507, 0.83188406, 0.57391304, -0.06086957], atol=1e-8)
    assert result.cost == pytest.approx(42.081159, rel=1e-7)
    assert result.aic is None and result.p_value is None


def test_stackloss_by_huber_as_statsmodels_documents_it(engine):
    result = pf.fit(*stackloss(), objective="huber", engine=engine)
    assert_allclose(result.x, [-41.0265, 0.8294, 0.9261, -0.1278], atol=1e-4)


@pytest.mark.parametrize("objective", ["huber", "cauchy", "l1"])
def test_robust_errors_approach_their_asymptotic_values(engine, objective):
    """For noise that grows along x, by quadrature of Huber's (1967) sandwich."""
    rng, x = np.random.default_rng(1), np.linspace(0, 1, 10_000)
    sigma, design = 0.3 + 1.5 * x, np.column_stack([x, x**0])
    nodes, weights = special.roots_hermitenorm(400)
    z, weights = sigma[::100, None] * nodes, weights / weights.sum()
    psi = {
        "huber": np.clip(z, -1.345, 1.345),
        "cauchy": z / (1 + (z / 2.385) ** 2),
        "l1": np.sign(z),
    }
    slopes = (psi[objective] * z) @ weights / sigma[::100] ** 2  # Stein's identity
    bread, meat = (
        design.T * np.repeat(own, 100) @ design for own in (slopes, psi[objective] ** 2 @ weights)
    )
    expected = np.sqrt(np.diag(np.linalg.solve(bread, np.linalg.solve(bread, meat).T)))
    result = pf.fit(line, x, 2 * x + rng.normal(0, sigma), 1.0, objective=objective, engine=engine)
    assert_allclose(errors(result), expected, rtol=0.06)


@pytest.mark.parametrize("unit", [1e-15, 1, 1e15])
@pytest.mark.parametrize("upper", [np.inf, 1.5])
def test_l1_agrees_with_a_linear_programme(engine, unit, upper):
    rng, x = np.random.default_rng(5), np.linspace(0, 3, 61)
    y = np.round(2 * x + 1 + rng.standard_t(2, 61), 1)  # ties make the corners degenerate
    design = np.column_stack([x, np.ones(61), np.eye(61), -np.eye(61)])
    limits = [(None, upper), (None, None)] + [(0, None)] * 122
    best = optimize.linprog([0, 0] + [1] * 122, A_eq=design, b_eq=y, bounds=limits).fun
    with pytest.warns(pf.FitWarning, match="bound") if upper < np.inf else contextlib.nullcontext():
        result = pf.fit(
            line,
            x,
            y * unit,
            objective="l1",
            start=[unit, unit],
            bounds={"slope": (None, upper * unit)},
            engine=engine,
        )
    assert result.converged
    assert result.cost / unit == pytest.approx(best, rel=1e-8)


@pytest.mark.parametrize(("loss", "threshold"), [("huber", 2.0), ("cauchy", 1.5)])
def test_robust_losses_agree_with_scipy(engine, loss, threshold):
    rng, x = np.random.default_rng(6), np.linspace(-4, 4, 80)
    y = bump(x, 4, 0.2, 1.5) + rng.normal(0, 0.2, 80) + 5 * (rng.random(80) < 0.1)
    peer = optimize.least_squares(
        lambda p: (y - bump(x, *p)) / 0.2,
        [3, 0, 1],
        loss=loss,
        f_scale=threshold,
        xtol=1e-14,
        ftol=1e-14,
    )
    result = pf.fit(
        bump,
        x,
        y,
        0.2,
        objective={"name": loss, "threshold": threshold},
        start=[3, 0, 1],
        engine=engine,
    )
    assert_allclose(result.x, peer.x, atol=1e-5)
    assert result.cost == pytest.approx(2 * peer.cost)


def test_old_faithful(engine):
    def two(x, weight, first, second, width):
        return bump(x, weight, first, width) + bump(x, 1 - weight, second, width)

    result = pf.fit(
        two,
        paper("faithful")["waiting"],
        objective="unbinned",
        support=(None, None),
        start=[0.5, 50, 85, 8],
        engine=engine,
    )
    assert_allclose(result.x, [0.3608494, 54.613626, 80.090304, 5.869091], rtol=2e-6)
    assert_allclose(errors(result), [0.0301, 0.646, 0.476, 0.271], rtol=2e-3)
    assert result.log_likelihood == pytest.approx(-1034.002, abs=1e-3)
    assert "integrates to 14.71" in str(result)


@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_an_extended_fit_of_lifetimes(engine, unit):
    times = np.random.default_rng(7).exponential(2 * unit, 400)
    result = pf.fit(
        "n/tau*exp(-x/tau)",
        times,
        objective={"name": "unbinned", "extended": True},
        support=(0, None),
        start={"n": 300, "tau": unit},
        engine=engine,
    )
    assert_allclose(result.x, [400, times.mean()], rtol=1e-5)
    assert_allclose(errors(result), [20, times.mean() / 20], rtol=1e-3)


def test_a_narrow_peak_is_normalised_over_a_wide_support(engine):
    rng = np.random.default_rng(8)
    events = np.concatenate([rng.normal(700, 0.01, 30), rng.uniform(0, 1000, 600)])
    result = pf.fit(
        lambda x, amp, mid, width: 1 + bump(x, amp, mid, width),
        events,
        objective="unbinned",
        support=(0, 1000),
        start=[1500, 700.002, 0.012],
        engine=engine,
    )
    amp, _, width = result.x
    assert result.details["integral"] == pytest.approx(
        1000 + amp * width * np.sqrt(2 * np.pi), rel=1e-7
    )
    assert integrate.quad(result.predict, 0, 1000, points=[699.9, 700.1])[0] == pytest.approx(
        1, rel=1e-6
    )


def test_an_amplitude_that_cancels_is_flagged(engine):
    events = np.random.default_rng(9).normal(1, 2, 500)
    with pytest.warns(pf.FitWarning, match="amp has no effect"):
        result = pf.fit(
            bump,
            events,
            objective="unbinned",
            support=(None, None),
            start=[3, 0.5, 1.5],
            engine=engine,
        )
    assert result.errors["amp"] == np.inf
    assert_allclose(result.x[1:], [events.mean(), events.std()], rtol=1e-4)
    assert result.errors["mid"] == pytest.approx(events.std() / np.sqrt(500), rel=1e-3)


def test_scatter_without_errors_is_the_root_mean_square(engine):
    rng, x = np.random.default_rng(10), np.linspace(0, 5, 50)
    y = 1e-9 * (line(x, 2, 1) + rng.normal(0, 0.5, 50))
    result = pf.fit(line, x, y, objective="scatter", engine=engine)
    best = np.polyfit(x, y, 1)
    spread = np.std(y - np.polyval(best, x))
    assert_allclose(result.x, [*best, spread], rtol=1e-4)
    assert result.errors["scatter"] == pytest.approx(spread / 10, rel=1e-3)


def test_a_mixture_finds_hoggs_outliers(engine):
    d = paper("hogg2010_table1")
    result = pf.fit(line, d["x"], d["y"], d["sigma_y"], objective="mixture", engine=engine)

    def cost(p):
        r, wide = d["y"] - line(d["x"], *p[:2]), np.hypot(d["sigma_y"], p[3])
        return -np.log(
            (1 - p[2]) * stats.norm.pdf(r, 0, d["sigma_y"]) + p[2] * stats.norm.pdf(r, 0, wide)
        ).sum()

    peer = optimize.minimize(
        cost,
        [2.2, 30, 0.2, 250],
        method="Nelder-Mead",
        options={"xatol": 1e-7, "fatol": 1e-12, "maxfev": 5000},
    )
    assert_allclose(result.x, peer.x, rtol=1e-3)
    assert result.log_likelihood == pytest.approx(-peer.fun)
    assert np.flatnonzero(result.details["outlier_probability"] > 0.9).tolist() == [1, 2, 3]


def test_given_components_with_offsets(engine):
    rng, x = np.random.default_rng(11), np.linspace(0, 5, 300)
    y = line(x, 2, 1) + rng.normal(0, 0.1, 300) + 1.5 * (rng.random(300) < 0.3)
    objective = {"name": "mixture", "components": [{}, {"weight": 0.3, "offset": "shift"}]}
    result = pf.fit(line, x, y, 0.1, objective=objective, engine=engine)
    assert np.all(np.abs(result.x - [2, 1, -1.5]) < 3 * np.array(errors(result)))
