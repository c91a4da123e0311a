"""Unbinned fits over sidebands and in several dimensions, against exact integrals and iminuit."""

import numpy as np
import pytest
from iminuit import Minuit, cost
from scipy import stats

import plugfit as pf

EXTENDED = {"name": "unbinned", "extended": True}
SIDEBANDS = [(0, 4), (6, 10)]


def decay(x, tau):
    return np.exp(-x / tau)


def under_decay(tau, low, high):
    return tau * (np.exp(-low / tau) - np.exp(-high / tau))


def assert_same(result, peer_cost, within=0.02):
    peer = Minuit(peer_cost, *(1.03 * result.x))
    peer.tol = 1e-4
    errors = np.array(peer.migrad().hesse().errors)
    assert result.ok and result.engine == "compiled"
    assert np.all(np.abs(result.x - peer.values) < within * errors)
    assert np.sqrt(result.covariance.diagonal()) == pytest.approx(errors, rel=within)
    assert result.cost == pytest.approx(peer.fval, abs=0.03)


@pytest.fixture(scope="module")
def times():
    return np.random.default_rng(0).exponential(3, 900)


def in_sidebands(x):
    return x[(x < 4) | ((x > 6) & (x < 10))]


def test_sidebands_agree_with_iminuit(times):
    x = in_sidebands(times)

    def seen(tau):
        return sum(under_decay(tau, *own) for own in SIDEBANDS)

    plain = pf.fit(decay, x, objective="unbinned", support=SIDEBANDS, start=[2])
    assert_same(plain, cost.UnbinnedNLL(x, lambda x, tau: decay(x, tau) / seen(tau)))
    extended = pf.fit("exponential", x, objective=EXTENDED, support=SIDEBANDS)
    peer = cost.ExtendedUnbinnedNLL(x, lambda x, a, tau: (a * seen(tau), a * decay(x, tau)))
    assert_same(extended, peer)


def test_ranges_are_sidebands_and_a_mask_that_cuts_x_is_refused(times):
    options = {"objective": "unbinned", "start": [2]}
    expected = pf.fit(decay, in_sidebands(times), support=SIDEBANDS, **options).x
    assert pf.fit(decay, times, ranges=SIDEBANDS, **options).x == pytest.approx(expected)
    with pytest.raises(pf.InputError, match=r"every event with x from 4\.\d+ to 5\.\d+"):
        pf.fit(decay, times, mask=(times > 4) & (times < 6), support=(0, None), **options)
    at_random = np.arange(len(times)) % 3 == 0
    masked = pf.fit(decay, times, mask=at_random, support=(0, None), **options)
    assert masked.x == pytest.approx(times[~at_random].mean())
    with pytest.raises(pf.InputError, match=r"outside the support \(0, 4\) and \(6, 10\)"):
        pf.fit(decay, times, support=SIDEBANDS, **options)


def test_simulated_events_and_expected_counts_leave_out_the_gap(times):
    x, edges = in_sidebands(times), np.array([0, 1, 4, 6, 7, 10.0])
    result = pf.fit(decay, x, objective="unbinned", support=SIDEBANDS, start=[2])
    shares = under_decay(result.x[0], edges[:-1], edges[1:]) * [1, 1, 0, 1, 1]
    shares /= shares.sum()
    assert result.objective.expected_counts(result.values, edges) == pytest.approx(len(x) * shares)
    drawn = result.objective.draw(result.values, np.random.default_rng(1), 40)["x"]
    counts = np.histogram(drawn, edges)[0]
    assert not counts[2]
    assert stats.chisquare(counts[shares > 0], drawn.size * shares[shares > 0]).pvalue > 0.001


def test_a_narrow_peak_that_holds_no_event_is_integrated(times):
    def model(x, signal, mid):
        return 300 * decay(x, 3) + signal * stats.norm.pdf(x, mid, 1e-5)

    values = {"signal": 5.0, "mid": 47.123}
    result = pf.fit(model, times, objective=EXTENDED, support=(0, 60), fixed=values)
    assert result.details["integral"] == pytest.approx(300 * under_decay(3, 0, 60) + 5, rel=1e-7)


def mass_and_time(x, signal, background, mid, tau):
    peak = stats.norm.pdf(x[0], mid, 0.4) * decay(x[1], tau) / tau
    return signal * peak + background / 10 * decay(x[1], 0.5) / 0.5


@pytest.fixture(scope="module")
def plane():
    rng = np.random.default_rng(2)
    signal = rng.normal(5, 0.4, 200), rng.exponential(1.5, 200)
    x = np.hstack([signal, (rng.uniform(0, 10, 300), rng.exponential(0.5, 300))])
    options = {"support": ((0, 10), (0, None)), "start": [150, 350, 5.1, 1]}
    return x, pf.fit(mass_and_time, tuple(x), objective=EXTENDED, **options)


def test_two_dimensions_agree_with_iminuit(plane):
    x, result = plane

    def intensity(x, signal, background, mid, tau):
        return signal + background, mass_and_time(x, signal, background, mid, tau)

    assert_same(result, cost.ExtendedUnbinnedNLL(x, intensity))
    assert result.details["binned_p_value"] > 0.01


def test_projections_and_simulations_in_two_dimensions(plane):
    (_, result), edges = plane, np.array([0, 0.3, 1, 2, 5, np.inf])
    signal, background, _, tau = result.x
    expected = signal * np.diff(stats.expon.cdf(edges, 0, tau))
    expected += background * np.diff(stats.expon.cdf(edges, 0, 0.5))
    projection = result.objective.expected_counts(result.values, None, edges)
    assert projection == pytest.approx(expected, rel=1e-4)

    drawn = result.objective.draw(result.values, np.random.default_rng(3), 60)
    masses = np.array([0, 4, 4.8, 5.3, 10])
    counts = np.histogram2d(*(own[drawn["weights"] > 0] for own in drawn["x"]), [masses, edges])[0]
    means = 60 * result.objective.expected_counts(result.values, masses, edges)
    is_full = means > 5
    assert (
        stats.chi2.sf(np.sum((counts - means)[is_full] ** 2 / means[is_full]), is_full.sum()) > 1e-3
    )
    spread = result.resample("simulate", 100, seed=1).errors
    assert spread == pytest.approx(result.errors, rel=0.25)


def random_range(rng, mid, width):
    """Closed, open at one end or open at both; narrow or very wide beside the peak."""
    low, high = mid + width * np.array([-1, 1]) * 10 ** rng.uniform(0, 2.5, 2)
    return (-np.inf if rng.random() < 0.4 else low), (np.inf if rng.random() < 0.4 else high)


@pytest.mark.parametrize(
    ("dimensions", "seed"), [*((2, seed) for seed in range(6)), (3, 0), (3, 1)]
)
def test_any_peak_in_any_box_has_its_exact_integral(dimensions, seed):
    rng = np.random.default_rng([dimensions, seed])
    widths = 10 ** rng.uniform(-6, 6, dimensions)
    mids = widths * rng.normal(0, 1e3, dimensions)
    support = [random_range(rng, *own) for own in zip(mids, widths, strict=True)]
    low, high = (np.transpose(support) - mids) / widths
    x = stats.truncnorm.rvs(low, high, mids, widths, (150, dimensions), random_state=rng).T

    def peak(x, scale):
        squares = sum(((x[i] - mids[i]) / widths[i]) ** 2 for i in range(dimensions))
        return np.exp(-0.5 * squares / scale**2)

    result = pf.fit(peak, tuple(x), objective="unbinned", support=support, start=[1.5])
    (scale,) = result.x
    inside = stats.norm.cdf(high / scale) - stats.norm.cdf(low / scale)
    exact = np.prod(np.sqrt(2 * np.pi) * scale * widths * inside)
    assert result.ok and result.details["integral"] == pytest.approx(exact, rel=2e-5)


@pytest.mark.parametrize("rho", [0.5, 0.999])
def test_a_correlated_peak_gives_the_sample_moments(rho):
    def ridge(x, along, across):
        return np.exp(-0.25 * (((x[0] + x[1]) / along) ** 2 + ((x[0] - x[1]) / across) ** 2))

    x = np.random.default_rng(4).multivariate_normal([0, 0], [[1, rho], [rho, 1]], 500).T
    result = pf.fit(ridge, x, objective="unbinned", support=[(None, None)] * 2, start=[1, 0.2])
    exact = np.sqrt([np.mean((x[0] + x[1]) ** 2) / 2, np.mean((x[0] - x[1]) ** 2) / 2])
    assert result.x == pytest.approx(exact, rel=3e-4)
    assert np.sqrt(result.covariance.diagonal()) == pytest.approx(exact / 1000**0.5, rel=2e-3)


def test_a_heavy_tail_is_followed_and_one_without_an_integral_is_flagged():
    x = stats.multivariate_t([0, 0], df=1).rvs(200, random_state=5).T

    def fitted(power):
        model, x_by_name = "(1 + u**2 + v**2)**-p", {"u": x[0], "v": x[1]}
        support = [(None, None)] * 2
        return pf.fit(model, x_by_name, objective="unbinned", support=support, fixed={"p": power})

    assert fitted(1.5).details["integral"] == pytest.approx(2 * np.pi, rel=1e-5)
    with pytest.warns(pf.FitWarning, match="falls too slowly"):
        fitted(1.0)


def test_a_density_that_misses_the_events_is_flagged_in_two_dimensions(plane):
    with pytest.warns(pf.FitWarning, match="plainly misses"):
        options = {"objective": "unbinned", "support": ((0, 10), (0, None))}
        pf.fit(lambda x, tau: decay(x[1], tau), tuple(plane[0]), **options, start=[1])


def test_four_predictors_are_refused():
    x = tuple(np.random.default_rng(0).random((4, 20)))
    with pytest.raises(pf.InputError, match="up to 3 predictors"):
        pf.fit(lambda x, a: 1 + a * x[0], x, objective="unbinned", support=[(0, 1)] * 4)


def test_each_fit_of_a_batch_has_its_own_narrow_peak_integrated():
    rng = np.random.default_rng(6)
    mids, model = rng.uniform(1, 9, 20), "1 + height*exp(-0.5*((x - mid)/0.004)**2)"
    x = np.hstack([rng.normal(mids[:, None], 0.004, (20, 30)), rng.uniform(0, 10, (20, 70))])
    options = {"objective": "unbinned", "support": (0, 10), "bounds": {"height": (0, 2000)}}
    fits = pf.fit_many(model, x, **options, start={"height": 400, "mid": mids})
    alone = [
        pf.fit(model, own, **options, start={"height": 400, "mid": mid}).values["height"]
        for own, mid in zip(x, mids, strict=True)
    ]
    assert fits.ok.all() and fits.values["height"] == pytest.approx(alone, rel=1e-3)
    assert np.mean(alone) == pytest.approx(30 / 7 / (0.004 * np.sqrt(2 * np.pi)), rel=0.05)


def test_an_integral_that_the_cells_cannot_reach_is_flagged():
    def sheet(x):
        return np.exp(-0.5 * ((x[0] + x[1] + x[2] - 1.5) / 1e-3) ** 2)

    rng = np.random.default_rng(7)
    u, v = rng.uniform(0.3, 0.7, (2, 2000))
    x = u, v, rng.normal(1.5 - u - v, 1e-3)
    with pytest.warns(pf.FitWarning, match="could not be integrated closely"):
        pf.fit(sheet, x, objective="unbinned", support=[(0, 1)] * 3)
