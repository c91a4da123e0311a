"""The entry functions, the verdict and the Result."""

import math
import pickle
import random

import numpy as np
import pytest
from scipy import stats

import plugfit as pf
from tests.oracles import (
    BEST,
    START,
    T,
    Y,
    assert_agrees,
    decay,
    noise,
    run_python,
    solved_linearly,
)

ENGINES = pytest.mark.parametrize("engine", ["auto", "python"])


def test_what_a_result_holds(fit):
    result = fit(decay, T, Y, sigma=0.1, start=START, bounds={"tau": (0, None)})
    assert_agrees(result, *BEST, within=1e-4)
    assert result.converged and result.flags == () and result.dof == 37 and result.evaluations > 0
    assert result.values == dict(zip(("amp", "tau", "base"), result.x, strict=True))
    assert [*result.errors.values()] == pytest.approx(BEST[1], rel=1e-5)
    best = decay(T, *BEST[0])
    assert result.chi2 == result.cost == pytest.approx(np.sum((Y - best) ** 2) / 0.01)
    deviance = -2 * stats.norm.logpdf(Y, best, 0.1).sum()
    assert (result.aic, result.bic) == pytest.approx((deviance + 6, deviance + 3 * math.log(40)))
    assert result.predict([0, 20]) == pytest.approx(decay(np.array([0, 20]), *BEST[0]))
    report = str(result)
    assert report.startswith("Fit ok") and f"{fit.engine} engine" in report
    assert f"{BEST[0][1]:.3f} ± {BEST[1][1]:.3f}" in report


def test_a_result_is_immutable():
    result = pf.fit(decay, T, Y, 0.1, start=START)
    with pytest.raises(AttributeError, match="immutable"):
        result.ok = False
    result.values["amp"] = result.errors["amp"] = 0
    assert result.values["amp"] > 0 and result.errors["amp"] > 0
    assert not result.x.flags.writeable and not result.covariance.flags.writeable


@pytest.mark.parametrize("options", [{}, {"tied": {"base": "amp/5"}}, {"fixed": {"base": 1}}])
@pytest.mark.parametrize("model", [decay, "amp*exp(-x/tau) + base"])
def test_a_result_survives_pickling(fit, model, options):
    result = fit(model, T, Y, 0.1, start=START, **options)
    twin = pickle.loads(pickle.dumps(result))
    assert str(twin) == str(result) and twin.values == result.values
    np.testing.assert_allclose(twin.band(T).high, result.band(T).high)


def test_a_callback_does_not_stop_a_result_being_pickled():
    result = pf.fit(decay, T, Y, start=START, callback=lambda _: None)
    assert pickle.loads(pickle.dumps(result)).values == result.values


def test_an_objective_and_a_list_of_optimizers():
    objective = pf.objectives["chi2"](decay, pf.Data(T, Y, 0.1))
    stages = [pf.optimizers["lm"](steps=1), {"name": "gauss-newton", "tolerance": 1e-9}]
    result = pf.minimize(objective, start=START, optimizer=stages)
    assert_agrees(result, *BEST)
    assert result.optimizers == ("lm", "gauss-newton")


@ENGINES
def test_a_function_of_residuals_by_keyword_or_by_vector(engine):
    def residuals(amp, tau, base=0.0):
        return (Y - decay(T, amp, tau, base)) / 0.1

    assert_agrees(pf.minimize(residuals, kind="residuals", start=START, engine=engine), *BEST)
    options = {"start": [4, 3, 0], "bounds": [(0, None), (0, 9), (None, None)], "engine": engine}
    assert_agrees(pf.minimize(lambda p: residuals(*p), kind="residuals", **options), *BEST)


@ENGINES
@pytest.mark.parametrize("reduce", [np.sum, lambda terms: terms])
def test_a_likelihood_as_one_number_or_by_point(engine, reduce):
    def nll(mean, spread):
        return reduce(np.log(spread) + 0.5 * ((Y - mean) / spread) ** 2)

    result = pf.minimize(nll, kind="nll", start={"mean": 1, "spread": 2}, engine=engine)
    assert_agrees(result, [Y.mean(), Y.std()], Y.std() / np.sqrt([40, 80]))


@ENGINES
def test_a_bare_cost_has_no_errors(engine):
    def valley(p):
        return 100 * (p[1] - p[0] ** 2) ** 2 + (1 - p[0]) ** 2

    result = pf.minimize(valley, start=[-1.2, 1], engine=engine)
    assert result.ok and result.x == pytest.approx([1, 1], abs=1e-4)
    assert np.isnan(result.covariance).all() and "no errors" in str(result)


def test_good_fits_raise_no_alarm_and_their_errors_cover(fit):
    pulls = []
    for seed in range(200):
        result = fit(decay, T, decay(T, 5, 2, 1) + 0.1 * noise(40, seed), 0.1, start=START)
        pulls.append((result.x - [5, 2, 1]) / [*result.errors.values()])
    assert np.std(pulls, axis=0) == pytest.approx([1, 1, 1], abs=0.15)


def test_a_minimum_on_a_kink_is_no_false_alarm(fit):
    x, on_a_kink = np.linspace(0.1, 4, 30), 0
    for seed in range(200):
        y = 0.4 * abs(x - 1.3) + 0.7 + 0.05 * noise(30, seed)
        result = fit("slope*abs(x - corner) + level", x, y, 0.05, start=[0.5, 1.2, 0.8])
        assert result.ok and result.errors["corner"] == pytest.approx(0.028, rel=0.3)
        on_a_kink += np.abs(x - result.values["corner"]).min() < 1e-4
    assert on_a_kink >= 3


@pytest.mark.parametrize(("shift", "converged"), [(0.003, True), (0.03, False)])
@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
def test_the_core_judges_whatever_an_optimizer_returns(fit, shift, converged):
    class Idle:
        def minimize(self, problem, rng):
            return np.array([Y.mean() + shift * Y.std(ddof=1) / math.sqrt(40)])

    result = fit(lambda x, level: level, T, Y, optimizer=Idle())
    assert result.converged == result.ok == converged


def test_a_saddle_is_not_converged(fit):
    with pytest.warns(pf.FitWarning):
        result = fit("a*b*x + (a - b)^2", T, 3 * T, start=[0, 0], optimizer="lm")
    assert not result.converged


def test_a_minimum_with_no_finite_slope_is_not_ok(fit):
    with pytest.warns(pf.FitWarning, match="too high"):
        assert not fit("sqrt(b)*x", T, -T, 0.1, start={"b": 0}, bounds={"b": (0, 1)}).ok


def test_errors_from_the_slope_at_a_cusp_are_not_ok(fit):
    with pytest.warns(pf.FitWarning):
        assert not fit("sqrt(abs(b))*x", T, -T, start={"b": 0}).ok


def test_a_parameter_with_no_effect_spoils_no_other(fit):
    with pytest.warns(pf.FitWarning, match="idle has no effect"):
        result = fit(lambda t, amp, idle, tau, base: decay(t, amp, tau, base), T, Y, 0.1)
    assert [*result.errors.values()] == pytest.approx(np.insert(BEST[1], 1, np.inf), rel=1e-4)
    assert not result.ok and str(result).startswith("Fit NOT ok") and result.dof == 37


@pytest.mark.parametrize("tail", ["high", "low"])
def test_chi2_is_flagged_only_beyond_one_in_a_million(fit, tail):
    squares = np.sum((Y - decay(T, *BEST[0])) ** 2)
    limit = stats.chi2.isf if tail == "high" else stats.chi2.ppf
    assert fit(decay, T, Y, np.sqrt(squares / limit(2e-6, 37)), start=START).ok
    with pytest.warns(pf.FitWarning, match=f"too {tail} for the stated errors"):
        assert fit(decay, T, Y, np.sqrt(squares / limit(5e-7, 37)), start=START).converged


def test_as_many_points_as_parameters(fit):
    design = np.array([[1.0, 1], [1, 3]])
    assert_agrees(fit("a + b*x", [1, 3], [2, 5], 1), *solved_linearly(design, np.array([2, 5])))
    with pytest.warns(pf.FitWarning, match="No degrees of freedom"):
        fit("a + b*x", [1, 3], [2, 5])


@pytest.mark.parametrize("budget", [1, 2, 3])
def test_a_spent_budget_gives_the_best_point_so_far(fit, budget):
    with pytest.warns(pf.FitWarning, match="budget"):
        result = fit(decay, T, Y, start=START, max_evaluations=budget)
    assert result.evaluations <= budget
    assert result.cost <= np.sum((Y - decay(T, **START)) ** 2) * (1 + 1e-12)


def test_a_callback_sees_each_improvement_and_can_stop(fit):
    costs = []
    assert fit(decay, T, Y, start=START, callback=lambda now: costs.append(now.cost)).ok
    assert len(costs) > 2 and costs == sorted(costs, reverse=True)
    with pytest.warns(pf.FitWarning, match="callback stopped"):
        fit(decay, T, Y, start=START, callback=lambda _: True)


def test_the_warning_points_at_the_callers_line():
    with pytest.warns(pf.FitWarning) as caught:
        pf.fit(decay, T, Y, 0.001, start=START)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
def test_no_global_state_is_read_or_changed(fit):
    def state():
        return random.getstate(), pickle.dumps(np.random.get_state()), np.geterr()  # noqa: NPY002

    before = state()
    first, second = (fit("a*sin(w*x)", T, np.sin(2.7 * T), 0.1, seed=3) for _ in range(2))
    assert state() == before and first.values == second.values


def test_a_model_that_fails_at_the_start_shows_the_values(fit):
    fit("a*log(x - b)", T, np.log(T + 1), start={"a": 2, "b": -2})
    with pytest.raises(pf.InputError, match=r"not finite in rows 0 and 1 .* a=2, b=0\.3"):
        fit("a*log(x - b)", T, Y, start={"a": 2, "b": 0.3})
    with pytest.raises(pf.InputError, match=r"raises ValueError.*a=-1"):
        fit(lambda x, a: x * math.log(a), T, Y, start={"a": -1})


def test_other_exceptions_pass_through_with_the_values():
    def picky(x, a):
        return x * a if a > 3 else {}["table"]

    with pytest.raises(KeyError, match="table") as caught:
        pf.fit(picky, T, Y, start={"a": 4})
    assert "a=" in caught.value.__notes__[0]


def test_an_interrupt_is_not_swallowed(fit):
    def interrupted(x, a):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(interrupted, T, Y)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (decay, {"p0": [1, 1, 1]}, "called 'start'"),
        (decay, {"bound": {}}, "Did you mean 'bounds'"),
        (decay, {"optimizer": "lmm"}, "Did you mean 'lm'"),
        (decay, {"optimizer": {"name": "lm", "tolerence": 1}}, "Did you mean 'tolerance'"),
        (decay, {"optimizer": {"name": "lm", "tolerance": -1}}, "tolerance"),
        (decay, {"optimizer": {"tolerance": 1}}, 'needs a "name"'),
        (decay, {"optimizer": 3}, "optimizer must be"),
        (decay, {"optimizer": []}, "optimizer"),
        (decay, {"objective": "chi"}, "Did you mean 'chi2'"),
        (decay, {"engine": "pyton"}, "Did you mean 'python'"),
        (decay, {"max_evaluations": 0}, "max_evaluations"),
        (decay, {"callback": 1}, "callback"),
        (decay, {"seed": -1}, "seed"),
        (3, {}, "model must be"),
        ("gausian", {}, "Did you mean 'gaussian'"),
        ("a*t + b", {}, "does not use the predictor"),
        (lambda: 1, {}, "x as its first"),
        (lambda *args: 1, {}, r"\*args"),
        (lambda x, *p: p[0] * x, {}, "start as a list"),
        (lambda x, a: None, {}, "return statement"),
        (lambda x, a: "text", {}, "numbers"),
        (lambda x, a: a * x[1:], {}, r"shape \(39,\)"),
        (lambda x, a: a * x + x[:, None], {}, r"shape \(40, 40\)"),
        (lambda x, a: a * x * 1j, {}, "complex values but y is real"),
    ],
)
def test_bad_arguments_are_refused_with_a_remedy(model, options, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(model, T, Y, **options)


def test_the_kinds_of_error():
    assert issubclass(pf.InputError, ValueError) and issubclass(pf.FitWarning, Warning)


def test_a_new_process_needs_no_heavy_import_and_can_refit_a_pickled_result():
    pickled = pickle.dumps(pf.fit("a*exp(-x/tau) + c", T, Y, 0.1)).hex()
    script = """
        import pickle, sys
        import numpy as np
        import plugfit as pf

        old = pickle.loads(bytes.fromhex(sys.argv[1]))
        again = old.problem.run("lm", np.random.default_rng(0))
        assert np.allclose(again, old.x)
        print(pf.fit("a*exp(-x/tau)", [1, 2, 3, 4], [4, 2, 1.1, 0.5]))
        heavy = {"scipy.stats", "scipy.optimize", "joblib", "typeguard", "pandas", "matplotlib"}
        assert not heavy & set(sys.modules), heavy & set(sys.modules)
        assert "plugfit_plugins.optimizers.simplex" not in sys.modules
    """
    assert run_python(script, pickled).stdout.startswith("Fit ok")
