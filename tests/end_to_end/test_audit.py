"""A slice of the audit and of the fuzzing, and the kinds of fault that they stand guard over."""

import numpy as np
import pytest
from scipy import special

import plugfit as pf
from tests.benchmarks import audit, fuzzing
from tests.benchmarks.audit_reference import Squares
from tests.benchmarks.audit_trials import Trial
from tests.benchmarks.curves import dose
from tests.oracles import BEST, START, T, Y, assert_agrees, decay, noise, solved_by_scipy
from tests.zoo import gompertz

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")


@pytest.mark.thorough
def test_random_fits_are_right_or_flagged():
    found = audit.outcomes(range(180))
    assert not found[audit.WRONG[0]] and not found[audit.WRONG[1]]
    assert len(found[audit.RIGHT]) > 125 and len(found[audit.FALSE_ALARM]) <= 1


@pytest.mark.parametrize(
    ("shift", "factor", "outcome"),
    [(0, 1, audit.RIGHT), (0.1, 1, audit.WRONG[0]), (0, 1.15, audit.WRONG[1])],
)
def test_the_audit_sees_a_wrong_answer(shift, factor, outcome):
    def fit():  # to other data, or with other errors, than the reference knows
        return pf.fit(decay, T, Y + shift * BEST[1][2], 0.1 * factor, start=START)

    reference = Squares(lambda t, p: decay(t, *p), T, Y, 0.1, BEST[0], BEST[0])
    case = Trial({}, fit, reference, BEST[0], np.full(3, -np.inf), np.full(3, np.inf))
    assert audit.judged(case)[0] == outcome


@pytest.mark.parametrize("target", fuzzing.TARGETS, ids=lambda target: target.__name__)
def test_mangled_input_gives_only_our_own_errors(target):
    assert not fuzzing.faults(target, range(250))


def test_a_wrong_tape_is_noticed_after_a_long_way():
    def two_faced(t, amp, tau, base):
        return decay(t * (1 if isinstance(amp, float) else 1.0001), amp, tau, base)

    y = decay(T, 5, 2, 1) + 1e-5 * noise(40)
    result = pf.fit(two_faced, T, y, 1e-5, start={"amp": 0, "tau": 3, "base": 1e3})
    assert_agrees(result, *solved_by_scipy(lambda p: (y - decay(T, *p)) / 1e-5, [5, 2, 1]))


@pytest.mark.parametrize("seed", range(8))
def test_steps_from_far_away_are_not_kept(seed):
    hours, rng = np.linspace(0, 30, 60), np.random.default_rng(seed)
    y = gompertz(hours, 9, 0.9, 5) + 1e-4 * noise(60)
    start = dict(
        zip(("top", "speed", "lag"), [9, 0.9, 5] * 100 ** rng.uniform(-1, 1, 3), strict=True)
    )
    result = pf.fit(gompertz, hours, y, 1e-4, start=start, engine="python")
    if result.ok:
        assert_agrees(
            result, *solved_by_scipy(lambda p: (y - gompertz(hours, *p)) / 1e-4, [9, 1, 5])
        )
    assert result.ok or result.chi2 > 1e3


def test_a_large_offset_in_a_robust_fit(fit):
    def shifted(t, amp, tau, base):
        return decay(t, amp, tau, base - 1e7)

    plain = pf.fit(decay, T, Y, 0.1, objective="huber", start=START)
    result = fit(shifted, T, Y, 0.1, objective="huber", start={**START, "base": 1e7})
    assert_agrees(result, np.add(plain.x, [0, 0, 1e7]), np.sqrt(plain.covariance.diagonal()), 0.01)


@pytest.mark.parametrize("objective", ["chi2", "huber"])
@pytest.mark.parametrize("seed", range(6))
def test_a_step_between_two_points_has_no_steepness(fit, objective, seed):
    """The points next to the step overshoot, so any steeper curve is better."""
    x = np.arange(1.0, 15)
    y = np.where(x < 6.5, 1, 10) + 0.3 * noise(14, seed)
    y[5:7] = 0.2, 10.8
    start = {"bottom": 1, "top": 10, "ec50": 6, "hill": 3}
    assert not fit(dose, x, y, 0.3, start=start, objective=objective).ok


@pytest.mark.parametrize("seed", range(6))
def test_a_decay_within_one_sample_has_no_lifetime(fit, seed):
    y = 1 + 5 * (T == 0) + 0.01 * noise(40, seed)
    y[1] = 0.97
    assert not fit(decay, T, y, start={"amp": 4, "tau": 0.05 * (1 + seed)}).ok


def test_the_foot_of_an_absolute_value_gives_no_error(fit):
    assert not fit("a + abs(b)*x", T, 2 - 0.01 * T + 0.1 * noise(40), 0.1).ok


@pytest.mark.parametrize("objective", ["chi2", "poisson"])
def test_a_cusp_on_a_data_point_gives_no_error(fit, objective):
    """The low bin at 3 holds the radius there, where the slope is infinite on one side."""
    x, counts = np.arange(5.0), np.array([75, 73, 66, 6, 10])

    def dome(x, a, r):
        return a * np.sqrt(np.maximum(r**2 - x**2, 1e-30)) + 10

    sigma = 4.0 if objective == "chi2" else None
    result = fit(dome, x, counts, sigma, objective=objective, start={"a": 20, "r": 2.9})
    assert result.values["r"] == pytest.approx(3, rel=1e-6)
    assert not result.ok


@pytest.mark.parametrize("objective", ["chi2", "huber"])
@pytest.mark.parametrize("seed", range(4))
def test_a_fit_that_rests_against_a_jump_gives_no_error(fit, objective, seed):
    """The baseline pulls the onset up to 4.5, but it cannot pass the high point at 4."""
    x = np.linspace(0, 10, 41)

    def pulse(x, a, onset):
        return np.where(x > onset, a, 0) + 0.1 * onset

    y = np.where(x >= 4, 2, 0) + 0.45 + 0.05 * noise(41, seed)
    result = fit(pulse, x, y, 0.05, objective=objective, start={"a": 1.9, "onset": 3.99})
    assert result.values["onset"] == pytest.approx(4, abs=0.01)
    assert not result.ok


@pytest.mark.parametrize("seed", [20634, 24129, 27949, 28338, 30534])
def test_a_minimum_on_a_kink_or_a_branch_cut_is_right_or_flagged(seed):
    found = audit.outcomes([seed])
    assert not found[audit.WRONG[0]] and not found[audit.WRONG[1]]


def test_a_model_whose_noise_hides_the_first_steps():
    def simulated(t, amp, tau, base):
        seed = np.array([amp, tau, base], float).view(np.uint32)
        return decay(t, amp, tau, base) + 1e-3 * np.random.default_rng(seed).uniform(-1, 1, len(t))

    result = pf.fit(simulated, T, Y, 0.1, start={**START, "base": 0.5})
    assert result.ok and np.all(np.abs(result.x - BEST[0]) < 0.5 * BEST[1])
    assert np.sqrt(result.covariance.diagonal()) == pytest.approx(BEST[1], rel=0.1)


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize("most", [None, 1e9])
def test_light_tails_leave_the_degrees_of_freedom_undetermined(engine, most):
    x = np.linspace(-1, 1, 50)

    def nll(freedom=5.0, width=1.0):
        half = freedom / 2
        norm = special.gammaln(half) - special.gammaln(half + 0.5) + np.log(width * freedom**0.5)
        return norm + (half + 0.5) * np.log1p((x / width) ** 2 / freedom)

    result = pf.minimize(nll, kind="nll", engine=engine, bounds={"freedom": (None, most)})
    assert not result.ok and result.values["width"] == pytest.approx(x.std(), rel=1e-3)


@pytest.mark.parametrize("engine", ["auto", "python"])
def test_a_peak_that_closes_in_on_one_event_is_no_minimum(engine):
    x = np.linspace(1, 9, 9)

    def nll(mid=5.0, width=0.01):
        return -np.log(0.1 * np.exp(-0.5 * ((x - mid) / width) ** 2) / abs(width) + 0.1)

    assert not pf.minimize(nll, kind="nll", engine=engine).ok


@pytest.mark.parametrize("engine", ["auto", "python"])
def test_a_likelihood_that_ends_where_it_fails_gives_no_error(engine):
    def nll(a=0.0):
        return 0.5 * (a - 3) ** 2 + np.where(a < 1, 0, np.nan)

    assert not pf.minimize(nll, kind="nll", engine=engine).ok


def test_a_skew_likelihood_beside_a_bound_keeps_its_error():
    def nll(tau=0.9):  # the error is 4 at tau = 1
        return 0.5 * ((1 / tau - 1) / 4) ** 2

    result = pf.minimize(nll, kind="nll", engine="python", bounds={"tau": (0.01, 1.05)})
    assert result.errors["tau"] == pytest.approx(4 * result.values["tau"] ** 2, rel=0.05)


@pytest.mark.parametrize("optimizer", ["cg", "powell", "simplex"])
def test_a_cost_that_cancels_to_zero_stays_compiled(optimizer):
    def trid(x):  # its least value is -k(k + 4)(k - 1)/6
        return np.sum((x - 1) ** 2) - np.sum(x[1:] * x[:-1]) + 665

    result = pf.minimize(trid, start=np.zeros(15), optimizer=optimizer)
    assert result.engine == "compiled"
    assert result.cost == pytest.approx(0, abs=1e-5)
