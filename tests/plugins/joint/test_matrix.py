"""Global analysis: a joint fit to the rows of an array, against SciPy on the stacked problem."""

import pickle

import numpy as np
import pytest
import xarray as xr
from scipy import optimize, stats

import plugfit as pf
from plugfit_plugins.joint.matrix import dense
from plugfit_plugins.joint.matrix.eliminated_result import EliminatedResult
from tests.reference import analyses

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
T = np.linspace(0, 10, 40)
RATES = {"k1": 1.5, "k2": 0.2}


def decays(t, a1, a2, k1, k2):
    return a1 * np.exp(-k1 * t) + a2 * np.exp(-k2 * t)


def simulated(seed=0, rows=6, sigma=0.05, t=T):
    rng = np.random.default_rng(seed)
    a1, a2 = rng.uniform(1, 3, (2, rows, 1))
    curves = decays(t, a1, a2, 2.0, 0.3)
    return curves + sigma * rng.standard_normal(curves.shape)


def global_fit(ys, sigma=None, t=T, **options):
    return pf.fit_joint(decays, t, ys, sigma, shared=RATES, **{"start": RATES} | options)


def stacked(residuals, start, is_scaled=False, **options):
    """SciPy's values and covariance."""
    found = optimize.least_squares(
        lambda x: residuals(x).ravel(), start, "3-point", xtol=1e-14, ftol=1e-14, **options
    )
    variance = 2 * found.cost / (np.count_nonzero(found.fun) - len(start)) if is_scaled else 1
    return found.x, variance * np.linalg.inv(found.jac.T @ found.jac)


def stacked_decays(ys, weights, t=T, is_scaled=False):
    def residuals(x):
        a1, a2 = x[:-2].reshape(2, -1, 1)
        return np.nan_to_num(weights * (ys - decays(t, a1, a2, *x[-2:])))

    return stacked(residuals, [*np.ones(2 * len(ys)), 1.5, 0.2], is_scaled)


def assert_same(result, x, covariance):
    errors = np.sqrt(covariance.diagonal())
    assert np.abs(result.x - x).max() < 2e-3 * errors.min() or np.all(
        abs(result.x - x) < 2e-3 * errors
    )
    assert [result.errors[name] for name in result.names] == pytest.approx(errors, rel=2e-3)
    assert [result.values[name] for name in result.names] == result.x.tolist()


RNG = np.random.default_rng(1)
SIGMAS = {
    "one": 0.05,
    "each point": RNG.uniform(0.04, 0.06, 40),
    "each row": RNG.uniform(0.02, 0.1, (6, 1)),
    "each of both": RNG.uniform(0.02, 0.1, (6, 40)),
}
ROUTES = {"elimination": {}, "dense": {"keep_path": True}, "python": {"engine": "python"}}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", SIGMAS)
def test_stated_errors(kind, route):
    ys = simulated(sigma=(sigma := SIGMAS[kind]))
    result = global_fit(ys, sigma, **ROUTES[route])
    assert result.ok and isinstance(result, EliminatedResult) == (route == "elimination")
    x, covariance = stacked_decays(ys, 1 / sigma)
    assert_same(result, x, covariance)
    assert result.values["a1"].shape == (6,) and result.names[6] == "a2[0]"
    assert result.covariance == pytest.approx(covariance, rel=1e-2, abs=1e-8)
    assert result.dof == 240 - 14 and result.p_value == pytest.approx(
        stats.chi2.sf(result.chi2, 226)
    )
    expected = stats.norm.logpdf(ys, result.predict(), sigma).sum()
    assert result.aic == pytest.approx(2 * 14 - 2 * expected)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("gaps", ["none", "ranges", "mask", "nan"])
def test_pooled_scatter_with_gaps(gaps, route):
    ys, is_out = simulated(), np.random.default_rng(2).random((6, 40)) < 0.2
    is_out = {"none": 0 * is_out > 0, "ranges": is_out * 0 + (T > 8) > 0}.get(gaps, is_out)
    given = {
        "ranges": {"ranges": (None, 8)},
        "mask": {"mask": is_out},
        "nan": {"nan_policy": "omit"},
    }
    with_gaps = np.where(is_out, np.nan, ys)
    result = global_fit(with_gaps, scatter="pooled", **given.get(gaps, {}), **ROUTES[route])
    assert_same(result, *stacked_decays(with_gaps, 1, is_scaled=True))
    assert result.ok and result.points == np.count_nonzero(~is_out)


@pytest.mark.parametrize("scatter", [None, "separate", "pooled"])
@pytest.mark.parametrize("points", [7, 15, 60])
@pytest.mark.parametrize("unevenness", [1, 5])
def test_it_is_the_joint_fit_of_the_same_data_sets(scatter, points, unevenness):
    t = np.linspace(0, 3, points) ** 2
    ys = simulated(3, 8, 0.01 * np.geomspace(1, unevenness, 8)[:, None], t)
    result = global_fit(ys, t=t, scatter=scatter)
    datasets = {f"r{row}": pf.Data(t, y) for row, y in enumerate(ys)}
    joint = pf.fit_joint(decays, datasets, shared=RATES, start=RATES, scatter=scatter)
    names = [f"r{row}_{name}" for name in ("a1", "a2") for row in range(8)] + ["k1", "k2"]
    assert result.flags == joint.flags
    for own, name in zip(result.names, names, strict=True):
        found, expected = result.interval(own, 0.95), joint.interval(name, 0.95)
        assert abs(found.value - expected.value) < 0.02 * expected.error
        assert found.high - found.value == pytest.approx(expected.high - expected.value, rel=0.03)
    assert result.aic == pytest.approx(joint.aic, abs=0.05)
    assert result.solution.verdicts.costs[0] == pytest.approx(result.cost, abs=1e-6)


@pytest.mark.parametrize("points", [8, 40])
def test_intervals_cover_with_many_rows_of_uneven_noise(points):
    t, rng, misses = np.linspace(0, 3, points) ** 2, np.random.default_rng(4), []
    sigma = 0.01 * np.geomspace(1, 3, 50)[:, None]
    for _ in range(120):
        result = global_fit(decays(t, 2, 1, 2, 0.3) + rng.normal(0, sigma, (50, points)), t=t)
        ends = [result.interval(name, 0.95) for name in ("k1", "k2", "a1")]
        truths = zip(ends, (2, 0.3, 2), strict=True)
        misses.append([np.mean((own.low > true) | (true > own.high)) for own, true in truths])
    assert np.all(np.mean(misses, axis=0) < [0.11, 0.11, 0.07]), np.mean(misses, axis=0)


@pytest.mark.parametrize(("rows", "signal"), [(10, 2), (50, 1), (50, 0.3), (300, 1)])
def test_intervals_cover_where_each_row_is_faint(rows, signal):
    """The signal is in errors of one row's amplitude. Plain least squares misses up to half."""
    rng, shape, outcomes = np.random.default_rng(9), np.exp(-T / 2), []
    for _ in range(100):
        ys = signal * shape / np.linalg.norm(shape) + rng.normal(size=(rows, 40))
        result = pf.fit_joint("a*exp(-k*x)", T, ys, 1.0, shared="k", start={"k": 0.5})
        low, high = result.interval("k", 0.95)
        outcomes.append((result.ok, result.ok and not low < 0.5 < high))
    ok, missed = np.mean(outcomes, axis=0)
    assert missed < 0.12 and (ok > 0.95 or rows < 300), (ok, missed)


@pytest.mark.parametrize("sigma", [1.0, None])
def test_faint_rows_get_the_same_allowance_as_labelled_data_sets(sigma):
    shape = np.exp(-T / 2)
    ys = 2 * shape / np.linalg.norm(shape) + np.random.default_rng(0).normal(size=(30, 40))
    options = {"shared": "k", "start": {"k": 0.5}}
    result = pf.fit_joint("a*exp(-k*x)", T, ys, sigma, **options)
    joint = pf.fit_joint(
        "a*exp(-k*x)", dict(enumerate(pf.Data(T, y, sigma) for y in ys)), **options
    )
    assert result.errors["k"] == pytest.approx(joint.errors["k"], rel=0.01)
    assert result.errors["k"] == pytest.approx(np.sqrt(result.covariance[-1, -1]), rel=0.01)
    assert [*result.profile("k")] == pytest.approx([*joint.profile("k")], rel=0.01)
    assert result.predict(dataset=7) == pytest.approx(joint.predict(dataset=7), rel=1e-3)


def test_own_parameters_that_are_not_linear_and_start_badly():
    def peak(x, height, center, width):
        return height * np.exp(-0.5 * ((x - center) / width) ** 2)

    rng = np.random.default_rng(5)
    centers = rng.uniform(1, 9, (8, 1))
    ys = peak(T, 2, centers, 0.4) + rng.normal(0, 0.05, (8, 40))
    expected = stacked(
        lambda x: (ys - peak(T, x[:8, None], x[8:16, None], x[16])) / 0.05,
        [*np.full(8, 2), *centers[:, 0], 0.4],
    )
    start = {"height": 1, "center": 5, "width": 0.5}
    assert_same(pf.fit_joint(peak, T, ys, 0.05, shared="width", start=start), *expected)
    guessed = pf.fit_joint("gaussian", T, ys, 0.05, shared="sigma")
    assert_same(guessed, *expected)
    slopes = np.sqrt(2 * np.pi) * expected[0][[16, 3]]
    area_error = np.sqrt(slopes @ expected[1][np.ix_([3, 16], [3, 16])] @ slopes)
    assert guessed.derived["area"].error[3] == pytest.approx(area_error, rel=2e-3)
    assert np.ndim(guessed.derived["fwhm"].value) == 0


def test_rates_with_no_start_are_found():
    ys = simulated()
    result, (x, _) = pf.fit_joint(decays, T, ys, 0.05, shared=RATES), stacked_decays(ys, 20)
    assert result.ok and sorted(result.x[-2:]) == pytest.approx(sorted(x[-2:]), rel=1e-4)


@pytest.mark.parametrize("route", ["elimination", "dense"])
def test_amplitudes_that_may_not_be_negative(route):
    ys = simulated()
    ys[[1, 4]] -= 3.5 * np.exp(-2 * T)
    result = global_fit(ys, 0.05, bounds={"a1": (0, None), "k1": (1, None)}, **ROUTES[route])

    def residuals(x):
        return (ys - decays(T, x[:6, None], x[6:12, None], *x[12:])) / 0.05

    lower = np.where(np.arange(14) < 6, 0, -np.inf)
    expected, _ = stacked(residuals, [*np.ones(12), 1.5, 0.2], bounds=(lower, np.inf))
    assert result.x == pytest.approx(expected, abs=1e-5)
    assert sum("a1 is at its lower bound, 0, in rows 1 and 4" in flag for flag in result.flags) == 1


def test_counts():
    rng = np.random.default_rng(6)
    counts = rng.poisson(rng.uniform(20, 60, (3, 4, 1)) * np.exp(-T / 3) + 1)
    model, start = "a*exp(-x/tau) + base", {"a": 30, "tau": 2, "base": 2}
    result = pf.fit_joint(
        model, T, counts, shared=["tau", "base"], start=start, objective="poisson"
    )

    def means(x):
        return (x[:12, None] * np.exp(-T / x[12]) + x[13]).ravel()

    def deviances(x):
        y, mean = counts.ravel(), means(x)
        squares = 2 * (mean - y + y * np.log(np.maximum(y, 1) / mean))
        return np.sign(y - mean) * np.sqrt(squares)

    x, _ = stacked(deviances, [*np.full(12, 30), 3, 1])
    slopes = optimize.approx_fprime(x, means) / np.sqrt(means(x))[:, None]
    assert_same(result, x, np.linalg.inv(slopes.T @ slopes))
    assert isinstance(result, EliminatedResult) and result.values["a"].shape == (3, 4)
    assert result.ok and 0.01 < result.p_value < 0.99
    assert result.log_likelihood == pytest.approx(
        stats.poisson.logpmf(counts.ravel(), means(x)).sum()
    )


@pytest.mark.parametrize("route", ["elimination", "dense"])
def test_ties_fixed_values_and_rows_that_are_left_out(route, tmp_path):
    rng, doses = np.random.default_rng(7), np.array([1.0, 2, 3, 4, 5])
    shares = rng.uniform(0.3, 0.7, (5, 1))

    def mixture(t, a1, a2, k1, k2, dose):
        return decays(t, a1, a2, k1 * dose, k2)

    ys = mixture(T, shares, 1 - shares, 1.0, 0.1, doses[:, None]) + rng.normal(0, 0.01, (5, 40))
    ys[2] = np.nan
    options = {"tied": {"a2": "1 - a1"}, "fixed": {"dose": doses}, "nan_policy": "omit"}
    result = pf.fit_joint(
        mixture, T, ys, 0.01, shared=RATES, start=RATES, **options, **ROUTES[route]
    )
    kept = [0, 1, 3, 4]

    def residuals(x):
        return (
            ys[kept] - mixture(T, x[:4, None], 1 - x[:4, None], *x[4:], doses[kept, None])
        ) / 0.01

    x, covariance = stacked(residuals, [0.5] * 4 + [1.5, 0.2])
    assert_same(result, x, covariance)
    assert result.ok and any("Left out row 2" in note for note in result.notes)
    result.save(tmp_path / "fit")
    for own in result, pf.load(tmp_path / "fit"):
        assert own.values["a2"][kept] == pytest.approx(1 - x[:4], abs=1e-5)
        assert own.errors["a2"][kept] == pytest.approx(own.errors["a1"][kept])
        assert np.isnan([own.values["a1"][2], own.values["a2"][2]]).all()
        gap = np.array([1, 0, 0, -1, 0, 0])
        for quantity in "a2[0] - a2[4]", lambda a2: float(str(a2[0] - a2[4])):  # no trace
            error = own.derive(quantity).error
            assert error == pytest.approx(np.sqrt(gap @ covariance @ gap), 2e-3)
        assert own.predict(dataset="3") == pytest.approx(ys[3] - 0.01 * residuals(x)[2], abs=1e-5)


@pytest.mark.parametrize("route", ["elimination", "dense"])
def test_a_vector_of_amplitudes_and_one_of_rates(route):
    ys = simulated()
    result = pf.fit_joint(
        lambda t, amps, rates: amps @ np.exp(-np.outer(rates, t)),
        T,
        ys,
        0.05,
        shared="rates",
        start={"amps": [1, 1], "rates": [1.5, 0.2]},
        **ROUTES[route],
    )
    x, covariance = stacked_decays(ys, 20)
    assert result.values["amps"] == pytest.approx(x[:12].reshape(2, 6).T, rel=1e-5)
    errors = np.sqrt(covariance.diagonal())
    assert result.errors["amps[4,1]"] == pytest.approx(errors[10], rel=2e-3)
    assert np.sqrt(result.covariance.diagonal()[-2:]) == pytest.approx(errors[-2:], rel=2e-3)


def test_each_row_may_have_its_own_x_and_complex_values():
    rng = np.random.default_rng(8)
    x, heights = rng.uniform(0, 5, (4, 30)), rng.uniform(1, 2, (4, 1))
    ys = heights / (1 + 0.7j * x) + rng.normal(0, 0.01, (4, 30, 2)) @ [1, 1j]
    result = pf.fit_joint("a/(1 + 1j*x*tau)", x, ys, shared="tau", scatter="pooled")
    expected = stacked(
        lambda p: (ys - p[:4, None] / (1 + 1j * x * p[4])).view(float), np.ones(5), True
    )
    assert_same(result, *expected)


@pytest.mark.parametrize("route", ["elimination", "dense"])
def test_curves_and_derived_quantities(route):
    ys = simulated()
    result, (x, covariance) = global_fit(ys, 0.05, **ROUTES[route]), stacked_decays(ys, 20)

    def check(found, function):
        slopes = optimize.approx_fprime(x, lambda x: np.ravel(function(x))).reshape(-1, 14)
        assert np.shape(found.value) == np.shape(function(x))
        assert found.value == pytest.approx(function(x), rel=1e-4)
        errors = np.sqrt(np.diag(slopes @ covariance @ slopes.T))
        assert np.ravel(found.error) == pytest.approx(errors, rel=5e-3)

    check(result.derive("1/k1"), lambda x: 1 / x[12])
    check(result.derive("a1*k2/a2"), lambda x: x[:6] * x[13] / x[6:12])
    check(result.derive(lambda a1: a1 / a1.sum()), lambda x: x[:6] / x[:6].sum())
    check(result.derive("a1[0] - a2[5]"), lambda x: x[0] - x[11])
    check(result.interval("a2"), lambda x: x[6:12])
    new = np.array([0.5, 20.0])
    check(result.band(new), lambda x: decays(new, x[:6, None], x[6:12, None], *x[12:]))
    check(result.band(dataset=-2), lambda x: decays(T, x[4], x[10], *x[12:]))
    assert np.all(result.band(kind="prediction", dataset=1).error > 0.05)
    with pytest.raises(pf.InputError, match="index of a row"):
        result.predict(dataset=6)
    assert pickle.loads(pickle.dumps(result)).predict(new) == pytest.approx(result.predict(new))


def test_profiles_and_resamplers():
    ys = simulated(sigma=0.2)
    result, (x, covariance) = global_fit(ys, 0.2), stacked_decays(ys, 5)

    def chi2(place, value):
        def residuals(rest):
            x = np.insert(rest, place, value)
            return ((ys - decays(T, x[:6, None], x[6:12, None], *x[12:])) / 0.2).ravel()

        return 2 * optimize.least_squares(residuals, np.delete(x, place)).cost

    for name, place in ("k1", 12), ("a2[1]", 7):
        rises = [chi2(place, end) - result.chi2 for end in result.profile(name)]
        assert rises == pytest.approx([1, 1], abs=0.01)
    for method in "simulate", "mcmc":
        samples = result.resample(method, seed=0)
        assert samples.errors["a1"] == pytest.approx(np.sqrt(covariance.diagonal()[:6]), rel=0.15)
    assert samples.band(T[:3], dataset="1").value == pytest.approx(
        result.predict(T[:3], 1), rel=0.02
    )
    simpler = pf.fit_joint("a*exp(-k*x)", T, ys, 0.2, shared="k")
    assert pf.compare(one=simpler, two=result).best == "two"


def test_priors_and_robust_losses_take_the_ordinary_way():
    ys = simulated()
    result = global_fit(ys, 0.05, priors={"k2": stats.norm(0.31, 0.002), "a1": stats.norm(2, 0.1)})

    def residuals(x):
        curves = decays(T, x[:6, None], x[6:12, None], *x[12:])
        return np.r_[(ys - curves).ravel() / 0.05, (x[13] - 0.31) / 0.002, (x[:6] - 2) / 0.1]

    assert_same(result, *stacked(residuals, [*np.ones(12), 1.5, 0.2]))
    ys[2, 5] += 5
    assert global_fit(ys, objective="huber").values["k1"] == pytest.approx(2, rel=0.1)


def test_what_is_not_determined_is_flagged_and_the_rest_keep_their_errors():
    ys = simulated()
    few = np.zeros(ys.shape, bool)
    few[3, 1:] = True
    result = global_fit(ys, 0.05, mask=few)
    assert "do not determine a1 and a2 in row 3" in result.flags[0]
    _, covariance = stacked_decays(np.delete(ys, 3, 0), 20)
    assert result.errors["k1"] == pytest.approx(np.sqrt(covariance[10, 10]), rel=2e-3)
    assert np.isinf(result.errors["a1"]).tolist() == [False] * 3 + [True] + [False] * 2
    scaled = pf.fit_joint("s*a*exp(-k*x) + b", T, ys, 0.05, shared=["s", "k"])
    assert np.isinf(scaled.errors["s"]) and np.isinf(scaled.errors["a"]).all()
    assert np.isfinite([scaled.errors["k"], *scaled.errors["b"]]).all()


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_units_do_not_matter(unit):
    ys = simulated()
    plain, scaled = global_fit(ys), global_fit(ys * unit)
    assert scaled.ok and scaled.values["a1"] == pytest.approx(plain.values["a1"] * unit, rel=1e-5)
    assert scaled.errors["k1"] == pytest.approx(plain.errors["k1"], rel=1e-4)


def test_exact_data_and_a_dead_channel():
    ys = simulated(sigma=0)
    ys[4] = 0
    result = global_fit(ys)
    assert result.converged and result.x[-2:] == pytest.approx([2, 0.3], rel=1e-9)
    assert np.isnan(result.values["a1"]).tolist() == [False] * 4 + [True, False]


def test_a_cube_keeps_its_coordinates():
    cube = xr.DataArray(simulated().T, {"t": T, "nm": np.arange(400, 460, 10)})
    result = pf.fit_joint(decays, cube.t, cube, 0.05, shared=RATES, start=RATES)
    assert result.values["a1"].sel(nm=420) == pytest.approx(stacked_decays(cube.data.T, 20)[0][2])
    assert "k1" in str(result)


def test_thousands_of_amplitudes_print_on_one_screen(monkeypatch):
    monkeypatch.delattr(dense, "Cost")
    result = global_fit(simulated(rows=3000))
    assert result.ok and len(str(result).splitlines()) < 20 and "3,000 values" in str(result)
    assert abs(result.values["k1"] - 2) < 4 * result.errors["k1"]
    assert result.profile("k1").high == pytest.approx(result.interval("k1").high, rel=1e-4)
    with pytest.raises(pf.InputError, match="all 6,002 parameters"):
        result.resample("bootstrap")


@pytest.mark.parametrize("scatter", ["pooled", None])
def test_the_measured_transient_absorption(scatter):
    arguments, options = analyses().transient()
    result = pf.fit_joint(*arguments, **options, scatter=scatter)
    assert result.converged and result.chi2 == pytest.approx(0.1053787, rel=1e-6)
    found = [result.values[name] for name in ("k1", "k2", "k3", "zero", "pulse")]
    assert found == pytest.approx([5.6645, 0.056738, 0.017548, 1.21926, 0.14892], rel=2e-4)
    assert any("no proper minimum" in note for note in result.notes) == (scatter is None)


def test_a_dict_of_its_rows_does_not_run_away_either():
    (model, t, ys), options = analyses().transient()
    datasets = {row: pf.Data(t, ys[row]) for row in range(0, len(ys), 12)}
    options["optimizer"] = {"name": "auto", "retry": False}  # the search only takes time
    assert pf.fit_joint(model, datasets, **options, scatter="separate").values["k1"] > 100
    result = pf.fit_joint(model, datasets, **options)
    assert result.converged and result.values["k1"] < 20


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ys": simulated()[0]}, "one data set"),
        ({"ys": None}, "Give a dict"),
        ({"ys": simulated() * [[1], [1], [np.nan], [1], [1], [1]]}, "In row 2"),
        ({"sigma": np.arange(6.0)[:, None]}, "sigma is not positive"),
        ({"shared": ["k3"]}, "shared names 'k3'"),
        ({"fixed": {"k1": np.arange(1.0, 7)}}, "k1 is shared, but is fixed at a value for each"),
        ({"tied": {"k1": "2*a1"}}, "k1 is shared, but is tied to a1"),
        ({"sigma": 1, "scatter": "pooled"}, "scatter says how"),
        ({"start": {"k1": -1e3}}, "at the start"),
        ({"ys": simulated()[:, :2], "x": T[:2]}, "cannot determine"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit_joint(decays, **{"x": T, "ys": simulated(), "shared": RATES} | changes)
