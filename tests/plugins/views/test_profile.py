import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import plugfit as pf

T = np.linspace(0, 3, 12)
NOISE = np.random.default_rng(0).normal(0, 0.35, 12)
engines = pytest.mark.parametrize("engine", ["auto", "python"])


def decay(t, amp, tau):
    return amp * np.exp(-t / tau)


@engines
@pytest.mark.parametrize("level", [0.6827, 0.95])
def test_a_skewed_profile_agrees_with_minos(engine, level):
    iminuit, y = pytest.importorskip("iminuit"), decay(T, 2, 2) + NOISE
    peer = iminuit.Minuit(
        lambda amp, tau: np.sum((y - decay(T, amp, tau)) ** 2) / 0.35**2, amp=2, tau=2
    )
    peer.tol = 1e-4
    peer.migrad().minos(cl=level)
    for name, own in (
        pf.fit(decay, T, y, 0.35, start=[2, 2], engine=engine).profile(level=level).items()
    ):
        theirs = peer.merrors[name]
        assert_allclose(
            [own.low - own.value, own.high - own.value], [theirs.lower, theirs.upper], rtol=0.01
        )
    assert theirs.upper > -1.3 * theirs.lower


@engines
@pytest.mark.parametrize("unit", [1e-18, 1e18])
def test_without_sigma_a_lines_profile_is_students_interval(engine, unit):
    y = unit * (1 + T + NOISE)
    peer, own = stats.linregress(T, y), pf.fit("a + b*x", T, y, engine=engine).profile("b", 0.95)
    assert_allclose(
        tuple(own), peer.slope + peer.stderr * stats.t(10).ppf([0.025, 0.975]), rtol=1e-4
    )


def test_a_poisson_mean():
    counts = np.array([0, 1, 0, 2, 0])
    own = pf.fit("rate + 0*x", np.arange(5), counts, objective="poisson").profile("rate", 0.95)
    for end in own:
        assert 2 * (5 * end - 3 + 3 * np.log(3 / (5 * end))) == pytest.approx(
            stats.chi2.ppf(0.95, 1), rel=1e-3
        )
    grid, rises = own.curve()
    grid, rises = grid[grid > 0], rises[grid > 0]
    assert_allclose(rises, 2 * (5 * grid - 3 + 3 * np.log(3 / (5 * grid))), rtol=1e-3, atol=1e-3)


@engines
def test_a_limit_at_a_bound(engine):
    y = NOISE - NOISE.mean() - 0.05
    with pytest.warns(pf.FitWarning, match="bound"):
        result = pf.fit("signal + 0*x", T, y, 0.35, bounds={"signal": (0, None)}, engine=engine)
    own = result.profile("signal", 0.9)
    assert own.ok and own.at_bound == (True, False)
    assert tuple(own) == pytest.approx(
        (0, np.sqrt(0.05**2 + stats.chi2.ppf(0.9, 1) * 0.35**2 / 12) - 0.05), rel=1e-3
    )


def test_an_open_side_is_infinite_and_flagged():
    result = pf.fit(decay, T, decay(T, 1, 6) + NOISE, 0.35, start=[1, 5], bounds={"tau": (0, None)})
    with pytest.warns(pf.FitWarning, match="no upper limit on tau"):
        own = result.profile("tau", 0.99)
    assert 0 < own.low < own.value < own.high == np.inf


def test_a_lower_minimum_is_reported():
    result = pf.minimize(lambda a: 0.1 * (a**2 - 1) ** 2 + 0.05 * a, kind="nll", start={"a": 1})
    with pytest.warns(pf.FitWarning, match="lower minimum"):
        own = result.profile("a", 0.95)
    assert own.better["a"] < 0


@pytest.mark.parametrize("objective", ["huber", "l1"])
def test_a_robust_profile_has_about_the_sandwichs_width(objective):
    rng, x = np.random.default_rng(1), np.linspace(0, 1, 1500)
    result = pf.fit(
        "a + b*x", x, 1e6 * (1 + x + 0.1 * rng.standard_t(3, 1500)), objective=objective
    )
    low, high = result.profile("b", 0.95)
    assert (high - low) / 2 == pytest.approx(1.96 * result.errors["b"], rel=0.2)


@engines
def test_a_linear_fits_contour_is_its_ellipse(engine):
    result = pf.fit("a + b*x + c*x**2", T, 1 + T + NOISE, 0.35, engine=engine)
    gaps = np.asarray(result.contour("a", "c", 0.9)) - result.x[[0, 2]]
    heights = np.einsum("ni,ij,nj->n", gaps, np.linalg.inv(result.covariance[::2, ::2]), gaps)
    assert_allclose(heights, stats.chi2.ppf(0.9, 2), rtol=2e-3)


def test_a_contour_follows_a_banana():
    def nll(a, b, c):
        return 0.5 * (a**2 + (b - 3 * a**2) ** 2 / 0.04 + (c - a) ** 2)

    contour = pf.minimize(nll, kind="nll", start={"a": 0.1, "b": 0, "c": 0}).contour(
        "a", "b", points=200
    )
    rise = stats.chi2.ppf(0.6827, 2)
    assert_allclose(2 * nll(contour.x, contour.y, contour.x), rise, rtol=5e-3)
    area = abs(np.sum(contour.x[:-1] * contour.y[1:] - contour.x[1:] * contour.y[:-1])) / 2
    assert area == pytest.approx(np.pi * 0.2 * rise, rel=0.01)  # a shear keeps the ellipse's area


def test_the_profile_of_an_array_parameter():
    y = 1 + T + NOISE
    result = pf.fit(lambda x, c: np.polyval(c, x), T, y, 0.35, start={"c": [1, 1]})
    high = result.profile("c[0]").high
    best = optimize.minimize_scalar(lambda a: np.sum((y - high * T - a) ** 2) / 0.35**2).fun
    assert best - result.chi2 == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.profile("tua"), "Did you mean 'tau'"),
        (lambda r: r.profile("tau", 95), "probability"),
        (lambda r: r.profile("amp"), "fixed"),
        (lambda r: r.contour("tau", "tau"), "different"),
        (lambda r: pf.minimize(lambda a: a**2, start={"a": 1}).profile("a"), "bare cost"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(pf.InputError, match=message):
        call(pf.fit(decay, T, decay(T, 2, 2) + NOISE, 0.35, fixed={"amp": 2}))


def test_data_without_scatter_are_refused_with_the_remedy():
    x = np.arange(8.0)
    result = pf.fit("a*x + b", x, 2 * x + 1, start={"a": 2, "b": 1})
    for ask in (
        result.profile,
        lambda: result.contour("a", "b"),
        lambda: result.resample("simulate", 20),
    ):
        with pytest.raises(pf.InputError, match=r"exactly on the model.*Give sigma"):
            ask()


def test_a_fit_with_nothing_free_has_no_profiles():
    result = pf.fit(decay, T, decay(T, 2, 2) + NOISE, 0.35, fixed={"amp": 2, "tau": 2})
    assert result.profile() == {}


@pytest.mark.parametrize("origin", [1e6, 1.7e9])
def test_a_contour_does_not_depend_on_the_origin(origin):
    near, far = (pf.fit("a + b*x", T + x0, 1 + T + NOISE, 0.35) for x0 in (0, origin))
    region = far.contour("a", "b", 0.95)
    moves = np.column_stack([region.x + origin * region.y, region.y]) - near.x
    rises = np.sum(moves * np.linalg.solve(near.covariance, moves.T).T, axis=1)
    assert_allclose(rises, stats.chi2.ppf(0.95, 2), rtol=0.01)
    assert_allclose([*far.profile("b")], [*near.profile("b")], rtol=1e-4)
