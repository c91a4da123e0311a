"""ODEs as people call them, against closed forms of their solutions and sensitivities."""

import math

import numpy as np
import pytest
from scipy import integrate, interpolate, linalg, sparse, special
from scipy.integrate import odeint, solve_ivp

from tests.oracles import traced_model
from tests.plugins.engines.compiled.solvers.checks import assert_solves

T = np.linspace(0, 6, 25)
POINT = [1.3, 0.7]
CASES = {}


def solved_by(exact):
    def note(model):
        CASES[model.__name__] = model, exact
        return model

    return note


def decay(t, a, k):
    return a * np.exp(-k * t)


def rise(t, a, k):
    return a / k * -np.expm1(-k * np.maximum(t, 0))


def chain(t, a, k):
    return np.array([np.exp(-a * t), a / (k - a) * (np.exp(-a * t) - np.exp(-k * t))])


@solved_by(decay)
def scalar_state(t, a, k):
    return odeint(lambda y, t: -k * y, a, t).ravel()


def _falling(t, y, rate):
    return [-rate * y[0]]


@solved_by(decay)
def time_first_with_args(t, a, k):
    return integrate.odeint(_falling, [a], t, (k,), tfirst=True)[:, 0]


@solved_by(decay)
def full_output(t, a, k):
    states, report = odeint(lambda y, t: -k * y, [a], t, full_output=True, rtol=1e-10)
    assert report["message"] == "Integration successful."
    return states[:, 0]


@solved_by(decay)
def with_t_eval(t, a, k):
    solution = solve_ivp(_falling, [0, t[-1]], (a,), t_eval=t, args=(k,), method="Radau")
    return solution.y[0] if solution.success else np.full(len(t), np.nan)


@solved_by(decay)
def with_dense_output(t, a, k):
    return solve_ivp(lambda t, y: -k * y, (0, 6), np.array([a]), dense_output=True).sol(t)[0]


@solved_by(decay)
def dense_output_row_by_row(t, a, k):
    curve = solve_ivp(lambda t, y: -k * y, (0, 6), [a], dense_output=True).sol
    return [curve(one)[0] for one in t]


@solved_by(lambda t, a, k: decay(np.abs(t - 3.1), a, k))
def dense_output_out_of_order(t, a, k):
    return solve_ivp(lambda t, y: -k * y, (0, 6), [a], dense_output=True).sol(np.abs(t - 3.1))[0]


@solved_by(lambda t, a, k: decay(t - a, 1, k))
def fitted_times_on_both_sides(t, a, k):
    return solve_ivp(lambda t, y: -k * y, (0, 6), [1], dense_output=True).sol(t - a)[0]


@solved_by(lambda t, a, k: decay(t + a, 1, k))
def fitted_first_time(t, a, k):
    return odeint(lambda y, t: -k * y, 1.0, np.append(-a, t))[1:, 0]


@solved_by(lambda t, a, k: decay(6, a, k) * t)
def only_the_end(t, a, k):
    return solve_ivp(lambda t, y: -k * y, (0, 6), [a]).y[0, -1] * t


@solved_by(lambda t, a, k: decay(t[::-1] - 6, a, k))
def backwards(t, a, k):
    return odeint(lambda y, t: -k * y, a, t[::-1])[:, 0]


@solved_by(lambda t, a, k: decay(1.0, a, k * t))
def once_for_each_row(doses, a, k):
    return [odeint(lambda y, t: -k * dose * y, a, [0, 1])[-1, 0] for dose in doses]  # noqa: B023


@solved_by(chain)
def by_a_matrix(t, a, k):
    rates = np.array([[-a, 0], [a, -k]])
    return odeint(lambda y, t: rates @ y, [1, 0], t).T


@solved_by(chain)
def by_stoichiometry(t, a, k):
    matrix = sparse.csr_array([[-1.0, 0], [1, -1]])
    return odeint(lambda y, t: matrix @ (np.array([a, k]) * y), [1, 0], t).T


@solved_by(chain)
def filling_an_array(t, a, k):
    def slopes(t, y):
        change = np.empty_like(y)
        for place, rate in enumerate((a, k)):
            change[place] = -rate * y[place]
        change[1] += a * y[0]
        return change

    return solve_ivp(slopes, (0, 6), [1, 0], t_eval=t).y


@solved_by(chain)
def vectorized(t, a, k):
    def slopes(t, y):
        return np.vstack([-a * y[0], a * y[0] - k * y[1]])

    return solve_ivp(slopes, (0, 6), [1, 0], t_eval=t, vectorized=True).y


class Reactor:
    def __init__(self, first, second):
        self.rates = {"first": first, "second": second}

    def slopes(self, y, t):
        made, lost = self.rates["first"] * y[0], self.rates["second"] * y[1]
        return -made, made - lost


@solved_by(chain)
def by_a_method(t, a, k):
    return odeint(Reactor(a, k).slopes, (1, 0), t).T


@solved_by(lambda t, a, k: a * np.exp(-k * t + 2j * t))
def complex_state(t, a, k):
    return solve_ivp(lambda t, y: (2j - k) * y, (0, 6), [a + 0j], t_eval=t).y[0]


@solved_by(lambda t, a, k: 1 / (1 + (1 / 0.2 - 1) * np.exp(-k * t)) * a)
def with_a_sum(t, a, k):
    return a * odeint(lambda y, t: k * y * (1 - np.sum(y)), [0.1, 0.1], t).sum(axis=1)


@solved_by(lambda t, a, k: (1 + (a - 1) * k * t) ** (1 / (1 - a)))
def fitted_order(t, a, k):
    return odeint(lambda y, t: -k * y**a, 1.0, t)[:, 0]


@solved_by(lambda t, a, k: a * (special.erf((t - 4) / (0.1 * k)) + 1) * k * math.sqrt(math.pi) / 20)
def narrow_pulse_from_rest(t, a, k):
    return odeint(lambda y, t: a * math.exp(-(((t - 4) / (0.1 * k)) ** 2)), 0, t)[:, 0]


@solved_by(lambda t, a, k: a * special.j0(k * t))
def special_function(t, a, k):
    return odeint(lambda y, t: -a * k * special.j1(k * t), a, t)[:, 0]


@solved_by(lambda t, a, k: rise(t - a, 1, k))
def fitted_lag(t, a, k):
    return odeint(lambda y, t: (1.0 if t > a else 0.0) - k * y, 0, t)[:, 0]


@solved_by(lambda t, a, k: rise(t - 2.01, 100, k) - rise(t - 2.01 - a / 100, 100, k))
def brief_infusion_into_an_array(t, a, k):
    def slopes(y, t):
        change = np.zeros(1)
        if 2.01 <= t < 2.01 + a / 100:
            change[0] = 100
        return change - k * y

    return odeint(slopes, [0], t)[:, 0]


@solved_by(lambda t, a, k: sum(rise(t - on, 1, k) - rise(t - on - a, 1, k) for on in (0, 2, 4)))
def periodic_infusion(t, a, k):
    return odeint(lambda y, t: np.where(t % 2 < a, 1, 0) - k * y, 0, t)[:, 0]


@solved_by(lambda t, a, k: a * t * (0.5 - math.asin(k + 0.2) / math.pi))
def pulses_much_shorter_than_a_step(t, a, k):
    return odeint(lambda y, t: a * (np.sin(48 * np.pi * t) > k + 0.2), 0, t)[:, 0]


@solved_by(lambda t, a, k: np.where(t > 3.1, a * k / 50, 0))
def a_window_written_as_a_square(t, a, k):
    return odeint(lambda y, t: a * ((t - 3.1) ** 2 < (k / 100) ** 2), 0, t)[:, 0]


@solved_by(lambda t, a, k: k * np.maximum(t - a, 0))
def a_lag_on_an_entry_of_a_table(t, a, k):
    return odeint(lambda y, t: np.interp(t, [0, 1.3, 9], [k, k, k]) * (t >= a), 0, t)[:, 0]


@solved_by(lambda t, a, k: decay(t + a, 1, k))
def times_joined_by_r(t, a, k):
    return odeint(lambda y, t: -k * y, 1.0, np.r_[0, t + a])[1:, 0]


@solved_by(decay)
def guarded_by_try(t, a, k):
    try:
        return odeint(lambda y, t: -k * y, a, t)[:, 0]
    except RuntimeError:
        return np.full(len(t), np.inf)


STEPS = np.array([1.0, 3, 2, 5])
PREVIOUS = interpolate.interp1d([0, 2, 4, 6], STEPS, "previous", fill_value="extrapolate")


def stepped(t, a, k):
    return a * (np.interp(t + k, [0, 2, 4, 6, 8], np.r_[0, 2 * np.cumsum(STEPS)]) - k)


@solved_by(stepped)
def forced_by_a_short_table(t, a, k):
    return odeint(lambda y, t: a * STEPS[int((t + k) / 2)], 0, t)[:, 0]


@solved_by(stepped)
def forced_by_previous_entries(t, a, k):
    return odeint(lambda y, t: a * PREVIOUS(t + k), 0, t)[:, 0]


@solved_by(lambda t, a, k: np.log(decay(t, a, 15 * k)))
def logarithm_of_a_deep_decay(t, a, k):
    return np.log(odeint(lambda y, t: -15 * k * y, a, t)[:, 0])


@solved_by(rise)
def tiny_state_from_zero(t, a, k):
    return 1e18 * solve_ivp(lambda t, y: 1e-18 * a - k * y, (0, 6), [0], t_eval=t).y[0]


KNOTS = np.linspace(0, 7, 20)
LEVELS = np.random.default_rng(0).uniform(1, 2, 20)
LINES = interpolate.make_interp_spline(KNOTS, LEVELS, 1)
SPLINE = interpolate.CubicSpline(KNOTS, LEVELS)


@solved_by(lambda t, a, k: a * np.exp(-k * LINES.antiderivative()(t)))
def forced_by_a_table(t, a, k):
    return odeint(lambda y, t: -k * np.interp(t, KNOTS, LEVELS) * y, a, t)[:, 0]


@solved_by(lambda t, a, k: a * np.exp(-k * SPLINE.antiderivative()(t)))
def forced_by_a_spline(t, a, k):
    return odeint(lambda y, t: -k * SPLINE(t) * y, a, t)[:, 0]


@solved_by(lambda t, a, k: a + k * np.interp(t, np.arange(21), np.r_[0, np.cumsum(LEVELS)]))
def forced_day_by_day(t, a, k):
    return odeint(lambda y, t: k * LEVELS[int(t)], a, t)[:, 0]


@solved_by(
    lambda t, a, k: interpolate.make_interp_spline([0, 2, 7], [a, k, a], 1).antiderivative()(t)
)
def forced_by_fitted_levels(t, a, k):
    return odeint(lambda y, t: np.interp(t, [0, 2, 7], [a, k, a]), 0, t)[:, 0]


@solved_by(lambda t, a, k: np.where(k * t < a, k * t, a + 3 * (t - a / k)))
def threshold_in_the_state(t, a, k):
    return odeint(lambda y, t: k if y[0] < a else 3.0, [0], t)[:, 0]


@solved_by(lambda t, a, k: np.maximum(a - k * t / 2, 0) ** 2)
def tank_that_runs_dry(t, a, k):
    return odeint(lambda y, t: -k * np.sqrt(max(y[0], 0)), a**2, t)[:, 0]


@solved_by(lambda t, a, k: sum(np.where(t > at, decay(t - at, a, k), 0) for at in (-0.1, 1.9, 3.9)))
def doses_in_a_row(t, a, k):
    amount, pieces = 0.0, []
    for first in -0.1, 1.9, 3.9:
        last = first + 2 if first < 3 else 6
        own = t[(t > first) & (t <= last)]
        solution = solve_ivp(_falling, (first, last), [amount + a], dense_output=True, args=(k,))
        pieces.append(solution.sol(own)[0])
        amount = solution.y[0][-1]
    return np.hstack(pieces)


@solved_by(lambda t, a, k: (a * np.exp(-k * t) - a * np.exp(-1e6 * t)) / (1 - k / 1e6))
def stiff_and_linear(t, a, k):
    return odeint(lambda y, t: [-1e6 * y[0], 1e6 * y[0] - k * y[1]], [a, 0], t)[:, 1]


@solved_by(lambda t, a, k: a * np.sin(k * t))
def stiff_and_forced(t, a, k):
    """The problem of Prothero and Robinson."""
    return odeint(lambda y, t: -1e5 * (y - a * np.sin(k * t)) + a * k * np.cos(k * t), 0, t)[:, 0]


@solved_by(lambda t, a, k: np.array([decay(t, a, k) ** 2, decay(t, a, k)]))
def stiff_and_nonlinear(t, a, k):
    """Kaps's problem."""

    def slopes(y, t):
        return [-(1e5 + 2 * k) * y[0] + 1e5 * y[1] ** 2, y[0] - y[1] * (k + y[1])]

    return odeint(slopes, [a**2, a], t).T


@pytest.mark.parametrize("name", CASES)
def test_a_solution_and_its_sensitivities_have_their_closed_forms(name):
    assert_solves(*CASES[name], T, POINT, within=2e-5 if name == "tank_that_runs_dry" else 2e-6)


@pytest.mark.parametrize("rate", [0.7, 5e3])
def test_a_state_at_rest_still_has_its_sensitivities(rate):
    def relaxation(t, first, last):
        return odeint(lambda y, t: rate * (last - y), first, t)[:, 0]

    def exact(t, first, last):
        return last + (first - last) * np.exp(-rate * t)

    assert_solves(relaxation, exact, 10 * T, [1, 1], within=1e-4)


def test_a_lag_of_zero_has_the_derivative_of_a_positive_one():
    rows = traced_model(fitted_lag, T, [0.0, 0.7]).jacobians(np.array([[0.0, 0.7]]))[0]
    np.testing.assert_allclose(rows[0, 1:], -np.exp(-0.7 * T[1:]), atol=1e-6)


@pytest.mark.parametrize("unit", [1e-12, 1e9])
@pytest.mark.parametrize("tick", [1e-9, 1e5])
def test_units_do_not_matter(unit, tick):
    def scaled(t, a, k):
        def slopes(y, _):
            return [-a * y[0] / tick, (a * y[0] - k * y[1]) / tick]

        return odeint(slopes, [unit, 0], t * tick).T / unit

    assert_solves(scaled, chain, T, POINT)


@pytest.mark.parametrize("seed", range(8))
def test_random_linear_networks_follow_their_matrix_exponential(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(2, 13)
    flows = (rng.random((2, size, size)) < 0.3) * 10 ** rng.uniform(
        -1, 1 + seed / 2, (2, size, size)
    )
    first, second = (own - np.diag(own.sum(axis=0)) for own in flows)
    start = rng.random(size) * (rng.random(size) < 0.5) + np.eye(size)[0]

    def network(t, a, k):
        return odeint(lambda y, t: a * (first @ y) + k * np.dot(second, y), start, t)

    def exact(t, a, k):
        return linalg.expm(t[:, None, None] * (a * first + k * second)) @ start

    assert_solves(network, exact, T, POINT, within=2e-4)


@pytest.mark.parametrize(
    "slopes",
    [
        lambda y, t, k: [k * y[0] ** 2, 0],  # blows up
        lambda y, t, k: [1e6 * k * y[1], -1e6 * k * y[0]],  # a million periods
        lambda y, t, k: [np.log(1 - k * t), 0],
        lambda y, t, k: [-k * np.sign(y[0]), 0],  # chatters
    ],
)
def test_a_solution_that_fails_is_nan_from_there_on(slopes):
    def model(t, a, k):
        return odeint(slopes, [a, 0], t, (k,))[:, 0]

    evaluator = traced_model(model, T, POINT)
    for terms in (
        evaluator.terms(np.array([POINT]))[0],
        evaluator.jacobians(np.array([POINT]))[0, -1],
    ):
        assert terms[0] == POINT[0] and np.isnan(terms[-1])
