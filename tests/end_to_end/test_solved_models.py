"""Whole fits of models that solve an ODE, an integral or an equation, through every route."""

import math
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, optimize, stats
from scipy.integrate import odeint, quad, solve_ivp

import plugfit as pf
from tests.oracles import assert_agrees, differenced, noise, solved_by_scipy
from tests.reference import analyses
from tests.solved_models import SOLVED, Trial

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")

T = np.linspace(0, 12, 40)
TRUTH = {"size": 2.0, "frequency": 3.0, "damping": 0.2}
START = {"size": 2.1, "frequency": 3.02, "damping": 0.22}
SIGMA = 0.002  # at which the default tolerance of `solve_ivp` is off by several errors
ENGINES = ["compiled", "python"]


def exact(t, size, frequency, damping):
    return size * np.exp(-damping * t) * np.cos(frequency * t)


def _turning(t, y, frequency, damping):
    return [-damping * y[0] - frequency * y[1], frequency * y[0] - damping * y[1]]


def loose(t, size, frequency, damping):
    return solve_ivp(_turning, (0, 12), [size, 0], t_eval=t, args=(frequency, damping)).y[0]


def data(sigma=SIGMA, shape=T.shape):
    return exact(T, **TRUTH) + sigma * noise(shape)


def best(y, sigma=SIGMA):
    return solved_by_scipy(lambda p: (y - exact(T, *p)) / sigma, [*TRUTH.values()])


@pytest.mark.parametrize("name", SOLVED)
@pytest.mark.thorough
def test_values_and_errors_are_scipys_at_a_tight_tolerance(name):
    result = (trial := Trial.of(name)).fit()
    assert result.engine_cause is None
    assert_agrees(result, *trial.by_scipy_accurately(result.x), within=2e-3)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_loose_tolerance_biases_neither_the_fit_nor_its_curve(engine):
    values, errors = best(y := data())
    biased = optimize.curve_fit(loose, T, y, values)[0]
    assert np.abs((biased - values) / errors).max() > 3
    result = pf.fit(loose, T, y, SIGMA, start=START, engine=engine)
    assert_agrees(result, values, errors)
    assert result.predict() == approx(exact(T, *values), abs=1e-3 * SIGMA)
    twin = pf.fit(exact, T, y, SIGMA, start=START).band(T)
    assert result.band(T).error == approx(twin.error, rel=1e-3)
    assert result.band(T).value == approx(twin.value, abs=1e-3 * SIGMA)


@pytest.mark.parametrize("sigma", [1e-6, 1e-9])
@pytest.mark.parametrize("is_stated", [True, False])
def test_precise_data_get_a_tighter_solver(sigma, is_stated):
    y = data(sigma)
    result = pf.fit(loose, T, y, sigma if is_stated else None, start=START)
    twin = pf.fit(exact, T, y, sigma if is_stated else None, start=START)
    assert result.engine == "compiled"
    assert_agrees(result, twin.x, np.sqrt(twin.covariance.diagonal()), within=0.01)


def test_data_without_noise():
    result = pf.fit(loose, T, exact(T, **TRUTH), start=START)
    assert result.engine == "compiled" and result.converged
    assert result.values == approx(TRUTH, rel=1e-10)


def test_the_logarithm_of_a_state_that_falls_by_twelve_decades():
    def model(t, first, rate):
        return np.log(odeint(lambda y, t: -rate * y, math.exp(first), t)[:, 0])

    y = 3 - 2.3 * T + 0.01 * noise(40)
    result = pf.fit(model, T, y, 0.01, start={"first": 2.5, "rate": 1.0})
    assert result.engine == "compiled"
    assert_agrees(result, *solved_by_scipy(lambda p: (y - p[0] + p[1] * T) / 0.01, [3, 2.3]))


def test_a_batch_gives_each_fit():
    fits = pf.fit_many(loose, T, ys := data(shape=(30, 40)), SIGMA, start=START)
    assert fits.engine == "compiled" and fits.ok.all()
    for place in 0, 29:
        assert_agrees(fits[place], *best(ys[place]))


def test_the_answers_do_not_depend_on_the_threads():
    ys = data(shape=(600, 40))
    one, two = (pf.fit_many(loose, T, ys, SIGMA, start=START, workers=n).x for n in (1, 2))
    assert np.array_equal(one, two)


def test_a_joint_fit_over_conditions():
    sets = {
        f"run{i}": pf.Data(T, (i + 1) * y, SIGMA * (i + 1))
        for i, y in enumerate(data(shape=(3, 40)))
    }
    shared = ["frequency", "damping"]
    result, twin = (pf.fit_joint(f, sets, shared=shared, start=START) for f in (loose, exact))
    assert result.engine == "compiled"
    assert_agrees(result, twin.x, np.sqrt(twin.covariance.diagonal()))


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "huber"},
        {"objective": "scatter", "sigma": SIGMA / 2},
        {"sigma": None},
        {"mask": T % 3 < 1},
        {"fixed": {"size": 2.0}, "start": {"frequency": 3.02, "damping": 0.22}},
        {"tied": {"size": "10*damping"}, "start": {"frequency": 3.02, "damping": 0.22}},
        {"priors": {"damping": stats.norm(0.2, 1e-4)}},
        {
            "optimizer": "multistart",
            "bounds": {"size": (0, 5), "frequency": (1, 6), "damping": (0, 1)},
            "seed": 0,
        },
    ],
    ids=lambda options: next(iter(options)),
)
def test_other_features_give_what_the_closed_form_gives(options):
    options = {"sigma": SIGMA, "start": START} | options
    result, twin = (pf.fit(model, T, data(), **options) for model in (loose, exact))
    assert result.engine == "compiled"
    assert_agrees(result, twin.x, np.sqrt(twin.covariance.diagonal()), within=5e-3)


def test_profiles_resamples_and_chains_are_those_of_the_closed_form():
    result, twin = (pf.fit(model, T, data(), SIGMA, start=START) for model in (loose, exact))
    errors = np.sqrt(twin.covariance.diagonal())
    assert [*result.profile("damping")] == approx([*twin.profile("damping")], abs=0.01 * errors[2])
    for method in "bootstrap", {"name": "bootstrap", "variant": "residuals"}, "simulate":
        ours, theirs = (fit.resample(method, 100, seed=1).vectors for fit in (result, twin))
        assert np.abs((ours - theirs) / errors).max() < 0.02
    chain = result.resample("mcmc", seed=1)
    assert chain.ok and chain.errors == approx(twin.errors, rel=0.05)


@pytest.mark.parametrize("name", ["enzyme", "repeated_doses"])
def test_a_loose_tolerance_is_loosened_no_further(name):
    trial = Trial.of(name)
    values, errors = trial.by_scipy_accurately(trial.fit().x)
    result = trial.fit(optimizer={"name": "lm", "tolerance": 2e-3})
    assert result.ok and np.abs((result.x - values) / errors).max() < 0.01


def test_intervals_cover():
    trial = Trial.of("lotka_volterra", noise=0.03)
    samples = trial.fit().resample("simulate", 1000, seed=0)
    for level, shares in samples.details["coverage"].items():
        assert np.array([*shares.values()]) == approx(
            level, abs=3.5 * math.sqrt(level * (1 - level) / 1000)
        )


def test_a_derived_quantity_that_solves_the_ode_again():
    result, twin = (pf.fit(model, T, data(), SIGMA, start=START) for model in (loose, exact))
    ours = result.derive(lambda size, frequency, damping: loose([7.0], size, frequency, damping)[0])
    theirs = twin.derive(lambda size, frequency, damping: exact(7.0, size, frequency, damping))
    assert (ours.value, ours.error) == approx((theirs.value, theirs.error), abs=0.01 * theirs.error)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_result_can_be_pickled_and_saved(engine, tmp_path):
    result = pf.fit(loose, T, data(), SIGMA, start=START, engine=engine)
    assert pickle.loads(pickle.dumps(result)).predict() == approx(result.predict())
    result.save(tmp_path / "fit.zip")
    assert pf.load(tmp_path / "fit.zip").predict() == approx(result.predict())


def test_a_changed_global_takes_effect_in_a_repeated_fit():
    settings = {"rate": 1.0}

    def model(t, size):
        return odeint(lambda y, t: -settings["rate"] * y, size, t)[:, 0]

    for rate in 1.0, 1.0, 1.0, 1.0, 0.5:
        settings["rate"] = rate
        assert pf.fit(model, T, 3 * np.exp(-rate * T), 0.1).values["size"] == approx(3)


def with_events(t, size, frequency, damping):
    def blown_up(t, y, *_):
        return y[0] - 100

    return solve_ivp(
        _turning, (0, 12), [size, 0], "RK45", t, events=blown_up, args=(frequency, damping)
    ).y[0]


def on_its_own_steps(t, size, frequency, damping):
    solution = solve_ivp(lambda t, y: -damping * y, (0, 12), [size], max_step=0.002)
    return np.interp(t, solution.t, solution.y[0]) * np.cos(frequency * t)


def with_a_root_inside(t, size, frequency, damping):
    def slopes(y, t):
        return -optimize.brentq(lambda rate: rate - damping * y[0], -99, 99)

    return odeint(slopes, size, t)[:, 0] * np.cos(frequency * t)


def with_a_moving_jump(t, size, frequency, damping):
    area = quad(lambda u: 1.0 if u < size else 0.0, 0, 5, points=[size])[0]
    return exact(t, area, frequency, damping)


def counts_its_calls(t, size, frequency, damping):
    calls = []

    def slopes(y, t):
        calls.append(t)
        return -damping * y * (len(calls) > 0)

    states = odeint(slopes, size, t)[:, 0]
    return states * np.cos(frequency * t) + 0 * calls[-1]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (with_events, "it gives solve_ivp events, in test_solved_models.py"),
        (on_its_own_steps, "no t_eval"),
        (with_a_root_inside, "inside what it hands to a solver"),
        (with_a_moving_jump, "changes form"),
        (counts_its_calls, "keeps what a solver has given"),
    ],
)
def test_what_does_not_compile_says_why_and_is_right(model, cause, capfd):
    result = pf.fit(model, T, y := data(), SIGMA, start=START)
    assert result.engine == "python" and cause in result.engine_cause
    assert_agrees(result, *best(y), within=0.01)
    assert "Traceback" not in capfd.readouterr().err


def test_a_root_other_than_scipys_is_not_fitted():
    def model(x, a):  # the bracket holds five roots
        return x * optimize.brentq(lambda r: np.sin(r) - a, -1, 15)

    y = model(T, 0.3) + 0.01 * noise(40)
    result = pf.fit(model, T, y, 0.01, start={"a": 0.31})
    assert result.engine == "python"
    assert result.chi2 == approx(np.sum(((y - model(T, **result.values)) / 0.01) ** 2))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_solution_that_blows_up(engine):
    def runaway(t, rate):
        return solve_ivp(lambda t, y: rate * y**2, (0, 12), [1], t_eval=t).y[0]

    y = 1 / (1 - 0.08 * T)
    result = pf.fit(runaway, T, y, 0.1, start={"rate": 0.01}, engine=engine)
    assert result.values["rate"] == approx(0.08)
    with pytest.raises(pf.InputError, match=r"solve_ivp.*Give a start"):
        pf.fit(runaway, T, y, 0.1, start={"rate": 1.0}, engine=engine)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_parameter_that_only_stirs_the_solver_is_undetermined_alone(engine):
    def model(t, size, rate, unseen):
        def slopes(t, y):
            return [-rate * y[0], y[0] - unseen * y[1]]

        return solve_ivp(slopes, (0, 12), [size, 1], t_eval=t).y[0]

    y = 2 * np.exp(-0.3 * T) + 0.01 * noise(40)
    result = pf.fit(model, T, y, 0.01, start={"size": 2.1, "rate": 0.4, "unseen": 2}, engine=engine)
    errors = solved_by_scipy(lambda p: (y - p[0] * np.exp(-p[1] * T)) / 0.01, [2, 0.3])[1]
    assert [*result.errors.values()] == approx([*errors, math.inf], rel=1e-3)


@pytest.mark.parametrize("tolerance", [1e-7, 1e-6, 1e-5])
def test_errors_hold_through_the_noise_of_a_solver_that_cannot_be_tightened(tolerance):
    def epidemic(t, before, after, lockdown, seed):
        def change(t, y):
            new = (before if t < lockdown else after) * y[0] * y[2] / 1e6
            return [-new, new - y[1] / 4, y[1] / 4 - y[2] / 6]

        solver = integrate.ode(change).set_integrator("dopri5", rtol=tolerance, atol=1e-6)
        solver.set_initial_value([1e6, seed, 0])
        return [seed / 4, *(solver.integrate(day)[1] / 4 for day in t[1:])]

    trial = Trial.of("seir_with_lockdown")
    days = np.r_[0, 1:120:4]  # none near the lockdown, where the curve has a kink
    trial = trial._replace(x=trial.x[days], y=trial.y[days])
    result = trial._replace(function=epidemic).fit(optimizer="lm")
    accurate = trial.flat(is_accurate=True)
    slopes = differenced(lambda p: accurate(trial.x, *p), result.x) / trial.sigma
    errors = np.sqrt(np.linalg.inv(slopes @ slopes.T).diagonal())
    assert [*result.errors.values()] == approx(errors, rel=0.1)


@pytest.mark.parametrize("engine", ENGINES)
def test_stat5(engine):
    """Boehm et al. (2014). The answers are SciPy's, with the two rates at their bounds held."""
    arguments, options = analyses().stat5()
    result = pf.fit(*arguments, **options, engine=engine)
    assert result.converged and result.chi2 == approx(47.97655, abs=1e-4)
    assert result.x == approx([-1.5691, -5, -2.2099, -1.7859, 5, 4.1977], abs=2e-3)
    errors = result.errors["rates"]
    assert errors[[0, 2, 3, 5]] == approx([0.695, 0.209, 0.522, 0.0444], rel=0.01)
    assert errors[[1, 4]].min() > 10


def test_a_parameter_confined_by_its_bounds_does_not_widen_the_others():
    def line(x, slope, offset):
        return slope * x + offset

    y, bounds = 2 * T + 1 + noise(40), {"offset": (0, 0.01)}
    result = pf.fit(line, T, y, 1.0, start={"offset": 0}, bounds=bounds)
    assert result.errors == approx({"slope": 1 / np.linalg.norm(T), "offset": 1 / math.sqrt(40)})
