"""Binned fits from a CDF, of shape alone, on several axes, and with weights."""

import numpy as np
import pytest
from iminuit import Minuit, cost
from pytest import approx
from scipy import special, stats

import plugfit as pf

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
engines = pytest.mark.parametrize("engine", ["auto", "python"])

CDF, SHAPE = {"name": "poisson", "cdf": True}, {"name": "poisson", "cdf": True, "extended": False}
EDGES, START = np.linspace(0, 3, 31), {"n": 2500, "tau": 0.8}
RNG = np.random.default_rng(0)
EVENTS = RNG.exponential(1, 3000)
COUNTS = np.histogram(EVENTS, EDGES)[0]
GAP = np.arange(30) // 5 == 2


def decay(x, n, tau):
    return n * (1 - np.exp(-x / tau))


def density(x, n, tau):
    return n / tau * np.exp(-x / tau)


def truncated(x, tau):
    return decay(x, 1, tau) / decay(3, 1, tau)


def sums(events, weights, edges=EDGES):
    return [np.histogram(events, edges, weights=own)[0] for own in (weights, weights**2)]


def toys(rng, count, events, weigh, edges=EDGES):
    """Sums and variances of histograms that hold events of unit lifetime."""
    times = [rng.exponential(1, rng.poisson(events)) for _ in range(count)]
    return np.array([sums(own, weigh(rng, own), edges) for own in times]).swapaxes(0, 1)


def assert_agrees(result, peer, start, within=0.005, errors=0.04):
    """Ours are from the Fisher information, and iminuit's from the Hessian."""
    fitter = Minuit(peer, *start)
    fitter.tol = 1e-4
    fitter.migrad().hesse()
    assert result.ok, result.flags
    assert (result.x - fitter.values) / fitter.errors == approx(0, abs=within)
    assert np.sqrt(result.covariance.diagonal()) == approx(np.array(fitter.errors), rel=errors)
    return fitter


@engines
@pytest.mark.parametrize("mask", [None, GAP])
def test_a_cdf_and_a_shape_agree_with_iminuit(engine, mask):
    whole = pf.fit(decay, EDGES, COUNTS, objective=CDF, start=START, mask=mask, engine=engine)
    shape = pf.fit(truncated, EDGES, COUNTS, objective=SHAPE, mask=mask, engine=engine)
    peers = cost.ExtendedBinnedNLL(COUNTS, EDGES, decay), cost.BinnedNLL(COUNTS, EDGES, truncated)
    for result, peer, start in zip((whole, shape), peers, ([2500, 1], [1]), strict=True):
        peer.mask = None if mask is None else ~mask
        assert result.chi2 == approx(assert_agrees(result, peer, start).fval, abs=1e-3)
        assert result.engine == ("compiled" if engine == "auto" else "python")
    # The total is all that a free amplitude adds, and it says nothing about the shape.
    assert shape.p_value == approx(whole.p_value, rel=1e-3) and shape.dof == whole.dof
    assert shape.predict() == approx(whole.predict(), rel=1e-4)
    assert shape.residuals == approx(whole.residuals, abs=0.01, nan_ok=True)


def test_the_log_likelihood_is_that_of_the_distribution():
    whole = pf.fit(decay, EDGES, COUNTS, objective=CDF, start=START)
    shape = pf.fit("exp(-x/tau)", EDGES, COUNTS, objective={"name": "poisson", "extended": False})
    chances = np.diff(truncated(EDGES, **shape.values))
    assert whole.log_likelihood == approx(stats.poisson.logpmf(COUNTS, whole.predict()).sum())
    assert shape.log_likelihood == approx(stats.multinomial.logpmf(COUNTS, COUNTS.sum(), chances))
    with pytest.raises(pf.InputError, match="cannot be ranked"):
        pf.compare(whole, shape)


def test_two_bins_give_the_binomial_error_and_no_test():
    objective = {"name": "poisson", "extended": False}
    result = pf.fit("p*x + (1 - p)*(1 - x)", [1, 0], [30, 70], objective=objective, start=[0.5])
    assert (result.values["p"], result.errors["p"]) == approx((0.3, (0.21 / 100) ** 0.5), 1e-4)
    assert result.p_value is None
    assert np.ptp(result.objective.draw(result.values, RNG, 20)["y"].sum(axis=1)) == 0


def test_a_shape_holds_one_amplitude_of_a_built_in_model():
    y = COUNTS + np.histogram(np.random.default_rng(1).normal(1.5, 0.15, 600), EDGES)[0]
    whole, shape = (
        pf.fit("gaussian + exponential", EDGES, y, objective={"name": "poisson", "extended": own})
        for own in (True, False)
    )
    assert shape.ok and len(shape.names) == len(whole.names) - 1
    assert shape.errors["tau"] == approx(whole.errors["tau"], rel=1e-3)
    assert shape.predict([0.5, 1.5]) == approx(whole.predict([0.5, 1.5]), rel=1e-3)


@engines
def test_overflow_bins_hold_the_rest_of_the_events(engine):
    edges = np.array([-np.inf, -1, -0.3, 0.3, 1, np.inf])
    y = np.histogram(np.random.default_rng(2).normal(0.2, 1.5, 2000), edges)[0]

    def normal(x, n, mu, sigma):
        return n * special.ndtr((x - mu) / sigma)

    result = pf.fit(normal, edges, y, objective=CDF, start=[1000, 0, 1], engine=engine)
    assert_agrees(result, cost.ExtendedBinnedNLL(y, edges, normal), [1000, 0, 1])
    assert (result.values["n"], result.errors["n"]) == approx((2000, 2000**0.5), rel=1e-4)
    with pytest.raises(pf.InputError, match=r"infinite edge.*cdf=True"):
        pf.fit("gaussian", edges, y, objective="poisson")


def test_a_cdf_may_start_far_below_the_counts():
    y = np.histogram(np.random.default_rng(2).normal(2, 0.2, 100), EDGES)[0]
    near, far = (
        pf.fit(
            lambda x, n, mu, s: n * special.ndtr((x - mu) / s), EDGES, y, objective=CDF, start=own
        )
        for own in ([100, 2, 0.2], [100, 1, 0.1])
    )
    assert far.ok and far.x == approx(near.x, rel=1e-3)


@pytest.mark.parametrize("shape", [(7, 5), (4, 3, 5)])
@pytest.mark.parametrize("is_masked", [False, True])
def test_several_axes_agree_with_iminuit(shape, is_masked):
    rng = np.random.default_rng(3)
    edges = [np.linspace(0, 1.5, bins + 1) ** 1.3 for bins in shape]
    y, edges = np.histogramdd(rng.exponential([1, 0.5, 1][: len(shape)], (5000, len(shape))), edges)

    def cdf(x, n, a, b):
        return n * decay(x[0], 1, a) * decay(x[1], 1, b) * (decay(x[2], 1, 1) if len(x) > 2 else 1)

    def pdf(x, n, a, b):
        return n / (a * b) * np.exp(-x[0] / a - x[1] / b - (x[2] if len(x) > 2 else 0))

    mask, start = (rng.random(shape) < 0.2) & is_masked, [4000, 0.8, 0.6]
    peer = cost.ExtendedBinnedNLL(y, edges, cdf)
    peer.mask = ~mask
    for model, objective in (cdf, CDF), (pdf, "poisson"):
        result = pf.fit(model, edges, y, objective=objective, start=start, mask=mask)
        assert_agrees(result, peer, start)
        assert result.engine == "compiled" and result.residuals.shape == shape


def test_cells_are_integrated_as_finely_as_they_need_or_flagged():
    edges = (np.linspace(-2, 2, 6),) * 2

    def spot(x, n, mu, s):
        return n * np.exp(-((x[0] - mu) ** 2 + x[1] ** 2) / (2 * s**2)) / (2 * np.pi * s**2) + 50

    def exact(s):
        along = [np.diff(stats.norm.cdf(edges[0], mu, s)) for mu in (0.3, 0)]
        return 1e4 * np.outer(*along) + 50 * 0.8**2

    objective = {"name": "poisson", "fractions": "allow"}
    result = pf.fit(spot, edges, exact(0.2), objective=objective, start=[9e3, 0.25, 0.25])
    assert result.ok and result.x == approx([1e4, 0.3, 0.2], rel=1e-5)
    assert result.engine == "compiled"
    sharp = pf.fit(spot, edges, exact(0.01), objective=objective, fixed={"mu": 0.3, "s": 0.01})
    assert any("too sharply" in flag for flag in sharp.flags)


@engines
def test_weights_agree_with_iminuit(engine):
    y, variances = sums(EVENTS, np.random.default_rng(4).uniform(0.5, 1.5, len(EVENTS)))
    peer = cost.ExtendedBinnedNLL(np.c_[y, variances], EDGES, decay)
    for plain, within in (True, 0.005), (False, 0.1):
        options = {"objective": CDF | {"plain": plain}, "start": START, "engine": engine}
        assert_agrees(
            pf.fit(decay, EDGES, y, variances=variances, **options), peer, [2500, 1], within
        )


@pytest.mark.parametrize("weight", [1, 1e-9, 370.0])
@pytest.mark.parametrize("events", [40, 3000])
def test_equal_weights_change_only_the_unit(weight, events):
    y = np.histogram(EVENTS[:events], EDGES)[0]
    counted = pf.fit(density, EDGES, y, objective="poisson", start=[events, 1])
    weighted = pf.fit(
        density, EDGES, weight * y, variances=weight**2 * y, start=[weight * events, 1]
    )
    assert weighted.x / [weight, 1] == approx(counted.x, rel=1e-4)
    assert weighted.errors["tau"] == approx(counted.errors["tau"], rel=1e-4)
    assert weighted.log_likelihood == approx(counted.log_likelihood)
    assert [*weighted.profile("tau")] == approx([*counted.profile("tau")], rel=1e-3)
    bands = [own.band(None, kind="prediction").error for own in (weighted, counted)]
    assert bands[0] / weight == approx(bands[1], rel=1e-3)


WEIGHTS = {
    "uneven": lambda rng, x: rng.exponential(1, len(x)),
    "negative": lambda rng, x: np.where(rng.random(len(x)) < 0.2, -1, 1) / 0.6,
    "prescaled": lambda rng, x: np.where(x < 0.5, 4.0 * (rng.random(len(x)) < 0.25), 1),
}


@pytest.mark.parametrize("events", [100, 2000])
@pytest.mark.parametrize("kind", WEIGHTS)
def test_weighted_errors_and_p_values_hold(kind, events):
    ys, variances = toys(np.random.default_rng(5), 400, events, WEIGHTS[kind])
    fits = pf.fit_many(decay, EDGES, ys, variances=variances, objective=CDF, start=[events, 1])
    assert fits.ok.mean() > 0.98 and fits.engine == "compiled"
    for name, truth in ("n", events), ("tau", 1):
        interval = fits.interval(name, 0.95)
        assert 0.91 < np.mean((interval.low < truth) & (truth < interval.high)) < 0.99
    assert 0.01 < np.mean(fits.p_value < 0.05) < 0.1 and 0.4 < np.median(fits.p_value) < 0.6


def corrected_for_efficiency(rng, x):
    """The efficiency falls to 1/20 at the last edge."""
    return np.exp(x) * (rng.random(len(x)) < np.exp(-x))


def seldom_heavy(rng, x):
    return np.where(rng.random(len(x)) < 0.05, 20, 1) / 1.95


@pytest.mark.parametrize(
    ("weigh", "events", "direction"),
    [
        (corrected_for_efficiency, 100, 1),
        (corrected_for_efficiency, 100, -1),
        (seldom_heavy, 600, 1),
    ],
)
def test_intervals_cover_where_bins_lack_their_heavy_events(weigh, events, direction):
    def model(x, n, tau):
        return direction * decay(direction * x, n, tau)

    ys, variances = toys(np.random.default_rng(13), 600, events, weigh)[:, :, ::direction]
    edges = direction * EDGES[::direction]
    fits = pf.fit_many(model, edges, ys, variances=variances, objective=CDF, start=[events, 1])
    assert fits.ok.mean() > 0.98
    for name, truth in ("n", events), ("tau", 1):
        interval = fits.interval(name, 0.95)
        assert 0.91 < np.mean((interval.low < truth) & (truth < interval.high)) < 0.99


def test_each_bins_own_scale_is_flagged_where_it_biases_the_fit():
    ys, variances = toys(np.random.default_rng(6), 200, 200, WEIGHTS["uneven"])
    options = {"variances": variances, "start": [200, 1]}
    fits = pf.fit_many(decay, EDGES, ys, objective=CDF | {"plain": True}, **options)
    assert np.median((fits.values["n"] - 200) / fits.errors["n"]) < -1 and fits.ok.mean() < 0.15


def test_a_subtracted_background_leaves_its_noise_in_the_errors():
    rng, means = np.random.default_rng(7), np.diff(stats.norm.cdf(EDGES, 1.5, 0.2))
    on, off = rng.poisson(300 * means + 50, (400, 30)), rng.poisson(50, (400, 30))
    options = {"objective": CDF, "start": [300], "variances": on + off}
    fits = pf.fit_many(lambda x, n: n * special.ndtr((x - 1.5) / 0.2), EDGES, on - off, **options)
    best = np.sum(means**2 / (300 * means + 100)) ** -0.5
    assert fits.ok.mean() > 0.98 and fits.values["n"].mean() == approx(300, abs=0.15 * best)
    assert (fits.errors["n"].mean(), fits.values["n"].std()) == approx((best, best), rel=0.1)


def test_sparse_negative_weights_cause_no_bias():
    edges, rng = np.linspace(0, 3, 301), np.random.default_rng(10)
    ys, variances = toys(
        rng, 200, 400, lambda rng, x: rng.choice([-2.5, 2.5], len(x), p=[0.3, 0.7]), edges
    )
    options = {"objective": CDF, "start": {"n": 400}, "fixed": {"tau": 1}}
    fits = pf.fit_many(decay, edges, ys, variances=variances, **options)
    pulls = (fits.values["n"] - 400) / fits.errors["n"]
    assert (pulls.mean(), pulls.std()) == approx((0, 1), abs=0.25)


def test_sparse_bins_that_differ_from_their_neighbours_are_flagged():
    """Every fourth bin has a few heavy events, and a parameter of its own."""
    is_heavy = np.arange(400) % 4 == 0
    weights = np.where(is_heavy, 10.0, 1.0)
    events = np.random.default_rng(11).poisson(np.where(is_heavy, 1.5, 30))
    result = pf.fit(
        "a*x + b*(1 - x)", 1.0 * is_heavy, weights * events, variances=weights**2 * events
    )
    assert result.errors["a"] < 0.8 * 10 * (1.5 / 100) ** 0.5
    assert any("larger than the fit allows for" in flag for flag in result.flags)


def test_a_built_in_surface_fits_a_batch_of_histograms():
    edges = np.linspace(-2, 2, 11), np.linspace(-3, 3, 8)
    means = 3000 * np.outer(*(np.diff(stats.norm.cdf(own, 0.3, 0.8)) for own in edges))
    ys = np.random.default_rng(12).poisson(means, (3, *means.shape))
    fits = pf.fit_many("gaussian-2d", edges, ys, objective="poisson")
    assert fits.ok.all() and np.all(abs(fits.values["sigma_y"] - 0.8) < 3 * fits.errors["sigma_y"])


def test_a_wrong_model_is_seen_through_the_weights():
    y, variances = sums(EVENTS, WEIGHTS["negative"](np.random.default_rng(8), EVENTS))
    result = pf.fit("a + 0*x", EDGES, y, variances=variances)
    assert "too high" in result.flags[0]


@pytest.mark.parametrize("objective", [CDF, SHAPE], ids=["extended", "shape"])
@pytest.mark.parametrize("kind", [None, "negative"])
def test_every_route_gives_one_answer(objective, kind, tmp_path):
    rng = np.random.default_rng(9)
    ys, variances = toys(rng, 3, 500, WEIGHTS[kind] if kind else lambda rng, x: np.ones(len(x)))
    masks, own = rng.random(ys.shape) < 0.2, {"variances": variances} if kind else {}
    model = "n*(1 - exp(-x/tau))" if objective is CDF else "1 - exp(-x/tau)"
    options = {"objective": objective, "start": [400, 0.8] if objective is CDF else [0.8]}
    fits = pf.fit_many(
        model, EDGES, np.where(masks, np.nan, ys), nan_policy="omit", **own, **options
    )
    assert fits.engine == "compiled"
    for i in range(3):
        data = pf.Data(EDGES, ys[i], mask=masks[i], **{name: v[i] for name, v in own.items()})
        alone = pf.fit(model, data, **options)
        assert fits.x[i] == approx(alone.x, rel=1e-3) and fits.dof[i] == alone.dof
        assert fits.errors["tau"][i] == approx(alone.errors["tau"], rel=1e-3)
        assert fits.p_value[i] == approx(alone.p_value, rel=1e-2)
    twice = pf.fit_joint(model, {"a": data, "b": data}, shared=["tau"], objective=objective)
    assert twice.errors["tau"] == approx(alone.errors["tau"] / 2**0.5, rel=1e-3)
    alone.save(tmp_path / "fit.plugfit")
    loaded = pf.load(tmp_path / "fit.plugfit")
    assert loaded.predict() == approx(alone.predict())
    assert loaded.predict([1.0]) == approx(alone.predict([1.0]))
    for method in "simulate", "bootstrap":
        spread = alone.resample(method, 300, seed=0).errors["tau"]
        assert spread == approx(alone.errors["tau"], rel=0.25)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"y": 0 * COUNTS, "variances": 0 * COUNTS}, "weights sum to 0"),
        ({"y": (-1.0) ** np.arange(30), "variances": 1.0}, "weights sum to 0"),
        ({"y": -COUNTS, "variances": COUNTS}, "weights sum to -"),
        ({"variances": COUNTS * ~GAP}, "variances is 0 in rows 10"),
        ({"y": COUNTS - 30}, "negative weights give variances"),
        ({"x": EDGES[1:]}, "x must hold those"),
        ({"y": 0 * COUNTS, "objective": SHAPE}, "Every bin is empty"),
        ({"objective": CDF | {"plain": True}}, "for a weighted histogram"),
        ({"variances": COUNTS, "objective": "pearson"}, "does not use variances"),
        ({"model": density}, "taken for a CDF, but does not rise"),
    ],
)
def test_bad_input_names_its_cause(inputs, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(**{"model": decay, "x": EDGES, "y": COUNTS, "objective": CDF, **inputs}, start=START)
