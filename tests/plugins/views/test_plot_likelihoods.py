"""What is drawn of fractions, limits, weights, templates, sidebands and several predictors."""

import attrs
import numpy as np
import pytest
from scipy import stats

import plugfit as pf
from tests.figures import dots, drawn, line, marks, words

RNG = np.random.default_rng(5)
X = np.linspace(0, 10, 12)
EDGES = np.linspace(0, 4, 17)
T, U, W = RNG.exponential(1, 600), RNG.exponential(2, 600), RNG.uniform(0.5, 2.5, 600)


def binned(events, weights=None, edges=EDGES):
    return np.histogram(events, edges, weights=weights)[0]


def bars(ax):
    """The lower and the upper ends of the vertical error bars."""
    return np.array(ax.containers[0].lines[2][-1].get_segments())[:, :, 1].T


def deviance(counts, means):
    rise = 2 * (stats.poisson.logpmf(counts, counts) - stats.poisson.logpmf(counts, means))
    return np.sign(counts - means) * np.sqrt(rise)


def filled(ax, label):
    """A filled area's lowest and highest y at the left edge of the first bin."""
    (area,) = (own for own in ax.collections if own.get_label().strip("\u200b") == label)
    x, y = area.get_paths()[0].vertices.T
    return y[x == x.min()].min(), y[x == x.min()].max()


def loaded(result, tmp_path):
    result.save(tmp_path / "fit.zip")
    return pf.load(tmp_path / "fit.zip")


def test_fractions_have_exact_intervals_and_deviance_residuals():
    trials = np.array([20, 5, 20, 0, 20, 20, 30, 20, 20, 20, 20, 8])
    wins = np.array([0, 1, 2, 0, 7, 10, 19, 16, 17, 19, 20, 8])
    result = pf.fit("expit(a + b*x)", X, wins, trials=trials, mask=X == X[5])
    main, below = drawn(result)
    used = (trials > 0) & (X != X[5])
    k, n, p = wins[used], trials[used], result.predict(X[used])
    exact = [stats.binomtest(*own).proportion_ci(pf.ONE_SIGMA) for own in zip(k, n, strict=True)]
    assert line(main, "data")[1] == pytest.approx(k / n)
    assert bars(main) == pytest.approx(np.transpose(exact), abs=1e-5)
    assert line(main, "left out")[1] == pytest.approx([0.5])
    rise = 2 * (stats.binom.logpmf(k, n, k / n) - stats.binom.logpmf(k, n, p))
    assert dots(below)[1] == pytest.approx(np.sign(k / n - p) * np.sqrt(rise))


def test_single_trials_are_pooled():
    x = np.linspace(0, 10, 200)
    wins = RNG.binomial(1, stats.logistic.cdf(x - 5))
    result = pf.fit("expit(a + b*x)", x, wins, trials=1)
    for bins in 4, [0, 2.5, 5, 7.5, 10]:
        main, _ = drawn(result, bins=bins)
        at, shares = line(main, "data, pooled")
        assert at == pytest.approx(x.reshape(4, -1).mean(axis=1))
        assert shares == pytest.approx(wins.reshape(4, -1).mean(axis=1))
    assert marks(main, "|")[1] == pytest.approx(wins)


def test_limits_are_arrows_without_error_bars(tmp_path):
    y = RNG.normal(X / 2, 0.5)
    sides, y = 1 * (y > 4) - 1 * (y < 1.5), y.clip(1.5, 4)
    result = pf.fit("a + b*x", X, y, 0.5, censored=sides)
    for main, below in drawn(result), drawn(loaded(result, tmp_path)):
        for side, name in (-1, "upper limit"), (1, "lower limit"):
            (arrows,) = (own for own in main.lines if own.get_gid() == name)
            assert arrows.get_xdata() == pytest.approx(X[sides == side])
            assert np.all(side * arrows.get_marker().vertices[:, 1] >= 0)
        assert bars(main)[1] == pytest.approx(y[sides == 0] + 0.5)
        z = (y - result.predict()) / 0.5
        beyond = stats.truncnorm.mean(
            np.where(sides > 0, z, -np.inf), np.where(sides < 0, z, np.inf)
        )
        expected = np.r_[z[sides == 0], beyond[sides != 0]]
        assert marks(below, "o")[1] == pytest.approx(expected)


def test_weighted_events_and_their_histogram_look_alike():
    t, w = T[T < 4], W[T < 4]
    sums, squares = binned(t, w), binned(t, w**2)
    events = pf.fit("exp(-x/tau)", t, weights=w, support=(0, 4))
    counts = pf.fit("n*exp(-x/tau)", EDGES, sums, variances=squares)
    for result, options in (events, {"bins": EDGES}), (counts, {}):
        main, below = drawn(result, **options)
        assert bars(main) == pytest.approx(sums + np.outer([-1, 1], np.sqrt(squares)))
        x, curve = line(main, "fit")
        assert np.trapezoid(curve, x) / 0.25 == pytest.approx(w.sum(), rel=0.01)
        shares = np.diff(
            stats.truncexpon.cdf(EDGES, 4 / result.values["tau"], 0, result.values["tau"])
        )
        means = w.sum() * shares
        pulls = (sums - means) / np.sqrt(means * np.sum(w**2) / w.sum())
        assert dots(below)[1][:8] == pytest.approx(pulls[:8], abs=0.3)
    assert np.sum(dots(below)[1] ** 2) == pytest.approx(counts.chi2)


def test_a_cdf_is_drawn_as_the_counts_in_each_bin(tmp_path):
    edges = np.append(EDGES[:9], np.inf)
    objective = {"name": "poisson", "cdf": True}
    counts, mask = binned(T, edges=edges), np.arange(9) == 2
    result = pf.fit("n*(1 - exp(-x/tau))", edges, counts, objective=objective, mask=mask)
    means = result.values["n"] * np.diff(stats.expon.cdf(edges, 0, result.values["tau"]))
    for main, below in drawn(result), drawn(loaded(result, tmp_path)):
        assert line(main, "fit")[1] == pytest.approx(means.repeat(2))
        assert dots(below)[1] == pytest.approx(deviance(counts, means)[~mask])
        (shade,) = main.patches
        assert (shade.get_label(), shade.get_x()) == ("open-ended bin", 2)


def test_a_shape_is_scaled_to_the_counts():
    objective = {"name": "poisson", "extended": False}
    result = pf.fit("exp(-x/tau)", EDGES, binned(T), objective=objective)
    x, curve = line(drawn(result)[0], "fit")
    density = stats.truncexpon.pdf(x, 4 / result.values["tau"], 0, result.values["tau"])
    assert curve == pytest.approx(0.25 * binned(T).sum() * density, rel=1e-4)


def test_templates_are_stacked_with_their_error(tmp_path):
    steep, flat = binned(RNG.exponential(1, 3000)), binned(RNG.uniform(0, 4, 2000))
    objective = {"name": "template", "templates": {"_flat": flat, "steep": steep}}
    result = pf.fit(None, EDGES, binned(np.r_[T, RNG.uniform(0, 4, 200)]), objective=objective)
    a, b = result.values["steep"] / steep.sum(), result.values["_flat"] / flat.sum()
    total, error = a * steep[0] + b * flat[0], np.sqrt(a**2 * steep[0] + b**2 * flat[0])
    for main, below in drawn(result), drawn(loaded(result, tmp_path)):
        assert filled(main, "steep") == pytest.approx((0, a * steep[0]), abs=1e-9)
        assert filled(main, "_flat") == pytest.approx((a * steep[0], total))
        assert filled(main, "templates' error") == pytest.approx((total - error, total + error))
        assert np.sum(dots(below)[1] ** 2) == pytest.approx(result.cost)
    assert "_flat" in words(main.figure)


def test_sidebands_have_no_bin_in_the_gap(tmp_path):
    t = U[(U < 1.3) | ((2 < U) & (U < 5))]
    result = pf.fit("exp(-x/tau)", t, objective="unbinned", support=[(0, 1.3), (2, 5)])
    cdf, edges = stats.expon(0, result.values["tau"]).cdf, [0, 1, 1.3, 2, 3, 4, 5]
    masses, counts = (np.delete(own, 2) for own in (np.diff(cdf(edges)), binned(t, edges=edges)))
    for own in result, loaded(result, tmp_path):
        main, below = drawn(own, bins=np.arange(6))
        assert dots(main)[1] == pytest.approx(counts / [1, 0.3, 1, 1, 1])
        assert dots(below)[1] == pytest.approx(deviance(counts, len(t) * masses / masses.sum()))
        (shade,), (dashed,) = main.patches, [n for n in main.lines if n.get_linestyle() == "--"]
        assert (shade.get_x(), shade.get_width()) == pytest.approx((1.3, 0.7))
        assert dashed.get_xdata()[[0, -1]] == pytest.approx([1.3, 2], abs=0.01)
    at = dots(drawn(result)[0])[0]
    assert not np.any((1.3 < at) & (at < 2))


def test_events_with_errors_are_compared_with_the_blurred_density():
    errors = np.tile([0.3, 1.0], 200)
    x = RNG.normal(0, np.hypot(errors, 0.7))
    result = pf.fit("exp(-0.5*(x/s)**2)", x, sigma_x=errors, support=(-8, 8))
    at, curve = line(drawn(result, bins=16, band=False)[0], "fit")
    densities = stats.norm.pdf(at[:, None], 0, np.hypot(errors[:2], result.values["s"]))
    assert curve == pytest.approx(400 * densities.mean(axis=1), abs=0.5)


def falling(x, a=1.0, b=1.0):
    return np.exp(-x["$t$"] / a - x["u"] / b)


def test_events_of_two_predictors_are_projected(tmp_path):
    support = (0, None), (0, None)
    result = pf.fit(falling, {"$t$": T, "u": U}, objective="unbinned", support=support)
    assert {"$t$", "u"} <= {*words(result.plot(pyplot=False, band=False))}
    means = 600 * np.diff(stats.expon.cdf(EDGES, 0, U.mean()))
    for own in loaded(result, tmp_path), result:
        main, below = drawn(own, against="u", bins=EDGES)
        x, curve = line(main, "fit")
        assert curve == pytest.approx(150 * stats.expon.pdf(x, 0, U.mean()), rel=0.01)
        assert dots(below)[1] == pytest.approx(deviance(binned(U), means), abs=0.01)
    # The density's logarithm changes by (x - b)/b² with b, whose error is b/√n.
    error = curve[0] * (1 - x[0] / U.mean()) / np.sqrt(600)
    assert np.ptp(filled(main, "68% confidence band")) == pytest.approx(2 * error, rel=0.02)
    data, fit, _ = (ax.collections[0] for ax in drawn(result, kind="map", bins=4))
    across, up = data.get_coordinates()[0, :, 0], data.get_coordinates()[:, 0, 1]
    assert data.get_array().data == pytest.approx(np.histogram2d(U, T, [up, across])[0])
    shares = (np.diff(stats.expon.cdf(own, 0, v.mean())) for own, v in ((up, U), (across, T)))
    assert fit.get_array().data == pytest.approx(600 * np.outer(*shares), rel=1e-3, abs=1e-3)
    with pytest.raises(pf.InputError, match="against="):
        result.plot(bins=EDGES)


def test_a_histogram_of_two_axes_has_maps_and_projections():
    across, up = EDGES[:7], EDGES[:9:2]
    counts, mask = np.histogram2d(T, U, [across, up])[0], np.arange(24).reshape(6, 4) == 9
    model = "n*exp(-x[0]/a - x[1]/b)"
    result = pf.fit(model, (across, up), counts, objective="poisson", mask=mask)
    n, a, b = (result.values[name] for name in "nab")
    means = n * a * b * np.outer(np.diff(np.exp(-across / a)), np.diff(np.exp(-up / b)))
    for ax, values in zip(drawn(result), (counts, means, deviance(counts, means)), strict=True):
        shown = ax.collections[0].get_array().filled(np.nan).T
        assert shown == pytest.approx(np.where(mask, np.nan, values), abs=1e-3, nan_ok=True)
    main, _ = drawn(result, against="x[1]")
    assert dots(main)[1] == pytest.approx(np.sum(counts * ~mask, axis=0))
    assert line(main, "fit")[1][::2] == pytest.approx(np.sum(means * ~mask, axis=0), rel=1e-4)


def test_a_column_with_few_values_gives_a_curve_for_each():
    z = np.arange(12) % 2
    y = X**2 + 30 * z + RNG.normal(size=12)
    result = pf.fit("a*x**2 + b*z", X, y, 1.0, columns={"z": z})
    for level in 0, 1:
        x, curve = line(drawn(result)[0], f"z = {level}")
        assert len(x) > 100
        assert curve == pytest.approx(result.values["a"] * x**2 + result.values["b"] * level)


def test_a_column_that_varies_freely_gives_the_fit_at_each_point():
    z = RNG.normal(size=12)
    result = pf.fit("a*x + b*z", X, X + 3 * z + RNG.normal(0, 0.1, 12), 0.1, columns={"z": z})
    (fit,) = (own for own in drawn(result)[0].lines if own.get_label() == "fit")
    assert fit.get_linestyle() == "None"
    assert fit.get_ydata() == pytest.approx(result.values["a"] * X + result.values["b"] * z)
    assert line(drawn(result, against="z")[0], "data")[0] == pytest.approx(z)


def test_overlaid_events_with_unlike_bins_share_one_unit():
    data = {"near": pf.Data(T[T < 2], support=(0, 2)), "far": pf.Data(T[T < 4], support=(0, 4))}
    result = pf.fit_joint("exp(-x/tau)", data, objective="unbinned", shared=["tau"])
    main, _ = drawn(result, overlay=True, bins=4)
    assert main.get_ylabel() == "events per unit of x"
    near, far = np.histogram(T, 4, (0, 2))[0], np.histogram(T, 4, (0, 4))[0]
    assert dots(main)[1] == pytest.approx(np.r_[near / 0.5, far])


def test_an_outsiders_objective_gives_its_own_pulls(tmp_path):
    @attrs.frozen
    class Logarithmic(pf.DataObjective):
        kind = "residuals"

        def terms(self, values):
            return np.log(self.data.y / self.predict(values)) / 0.1

        pulls = terms

    y = np.exp(RNG.normal(0, 0.1, 12))
    result = pf.fit("a + 0*x", X, y, objective=Logarithmic)
    for own in result, loaded(result, tmp_path):
        expected = 10 * (np.log(y) - np.log(y).mean())
        assert dots(drawn(own)[1])[1] == pytest.approx(expected, abs=1e-3)
