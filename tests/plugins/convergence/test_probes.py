"""The verdict on bare, kinked and noisy costs: good at a minimum, and only there."""

import zlib

import numpy as np
import pytest
from scipy import optimize

import plugfit as pf
from tests.benchmarks.costs import rosenbrock

EVENTS = np.random.default_rng(0).normal(5, 2, 200)
T = np.linspace(0, 1, 401)
LINE = np.column_stack([T**0, T])
Y = 1 + 2 * T + np.random.default_rng(1).laplace(0, 0.3, len(T))
# What each parameter is multiplied by, what is added to it, and what the cost is multiplied by.
FRAMES = [(1, 0, 1), ([1e19, 1e-19], 0, 1e-30), ([1e-20, 1e20], 0, 1e25), (1, 1e6, 1)]
both_engines = pytest.mark.parametrize("engine", ["auto", "python"])


def jitter(x):
    return zlib.crc32(np.asarray(x, float).tobytes()) / 2**31 - 1


def gaussian(p):
    return np.sum(0.5 * ((EVENTS - p[0]) / p[1]) ** 2 + np.log(p[1]))


def ridge(x):
    return 10 * np.abs(x[0] - x[1]) + 0.1 * (x[0] + x[1] - 2) ** 2


def curved_ridge(x):
    return 8 * np.abs(x[1] - x[0] ** 2) + (1 - x[0]) ** 2


def cone(x):
    return np.sqrt(np.sum((x - 1) ** 2))


def pyramid(x):
    return np.maximum(np.abs(x[0] - 1), np.abs(x[1] - 1))


def quartic(x):
    return np.sum((x - 1) ** 4)


class Jump:
    def __init__(self, end):
        self.end = end

    def minimize(self, problem, rng):
        return np.array(self.end, float)


@both_engines
@pytest.mark.parametrize(("size", "offset", "height"), FRAMES)
@pytest.mark.parametrize("cost", [rosenbrock, ridge, curved_ridge, cone, pyramid, quartic])
def test_auto_ends_ok_at_the_minimum(cost, size, offset, height, engine):
    result = pf.minimize(
        lambda x: height * cost((x - offset) / size),
        start=np.array([-1.2, 3]) * size + offset,
        engine=engine,
    )
    assert result.ok
    assert (result.x - offset) / size == pytest.approx([1, 1], abs=0.01)


@both_engines
@pytest.mark.parametrize(
    ("cost", "end"),
    [
        (ridge, [1.3, 1.3]),
        (curved_ridge, [0.8, 0.64]),
        (pyramid, [1.1, 1.1]),
        (rosenbrock, [0.99, 0.9801]),
        (lambda x: x[0] ** 2 - x[1] ** 2 + x[1] ** 4, [0, 0]),
        (lambda x: 1e25 * (x[0] + x[1] ** 2), [-1, 0]),
    ],
)
def test_a_stall_is_flagged(cost, end, engine):
    with pytest.warns(pf.FitWarning, match="not converged"):
        pf.minimize(cost, start=[-0.5, 2], optimizer=Jump(end), engine=engine)


@both_engines
@pytest.mark.parametrize("name", ["auto", "newton", "simplex"])
def test_a_cost_with_no_minimum_is_flagged(name, engine):
    with pytest.warns(pf.FitWarning, match="not converged"):
        pf.minimize(lambda x: x[0] + x[1] ** 2, start=[1, 1], optimizer=name, engine=engine)


@both_engines
def test_a_stair_is_no_minimum(engine):
    stairs = pf.minimize(
        lambda p: np.sum(np.floor(100 * np.abs(p - 3))), start=[10, -7], engine=engine
    )
    assert stairs.cost == 0


@both_engines
def test_a_likelihood_with_nearly_equivalent_parameters(engine):
    design = np.column_stack([T**0, T + 1000])
    result = pf.minimize(
        lambda p: (Y - design @ p) ** 2 / 2, start=[0, 0], kind="nll", engine=engine
    )
    errors = np.linalg.norm(np.linalg.pinv(design), axis=1)
    assert result.errors["x"] == pytest.approx(errors, rel=1e-3)
    assert np.all(np.abs(result.x - np.linalg.lstsq(design, Y)[0]) < 0.01 * errors)


@pytest.mark.parametrize("noise", [1e-8, 1e-5, 1e-3, 1e-2])
def test_a_noisy_likelihood_keeps_its_errors(noise):
    result = pf.minimize(lambda p: gaussian(p) + noise * jitter(p), start=[1, 1], kind="nll")
    errors = EVENTS.std() / np.sqrt([200, 400])
    assert result.ok
    assert np.all(
        np.abs(result.x - [EVENTS.mean(), EVENTS.std()]) < (0.01 + 5 * noise**0.5) * errors
    )
    assert result.errors["x"] == pytest.approx(errors, rel=0.04)


def test_a_likelihood_in_single_precision():
    result = pf.minimize(lambda p: float(np.float32(gaussian(p))), start=[1, 1], kind="nll")
    assert result.errors["x"] == pytest.approx(EVENTS.std() / np.sqrt([200, 400]), rel=0.03)


@pytest.mark.parametrize("kind", ["cost", "nll"])
@pytest.mark.parametrize("noise", [1e-5, 1e-2])
def test_noise_does_not_excuse_a_wrong_point(noise, kind):
    with pytest.warns(pf.FitWarning, match="not converged"):
        pf.minimize(
            lambda p: gaussian(p) + noise * jitter(p),
            start=[1, 1],
            kind=kind,
            optimizer=Jump([5.3, 2]),
        )


@both_engines
def test_a_laplace_likelihood_gets_the_errors_of_its_fisher_information(engine):
    result = pf.minimize(
        lambda p: np.abs(Y - LINE @ p) / 0.3, start=[0, 0], kind="nll", engine=engine
    )
    dual = optimize.linprog(-Y, A_eq=LINE.T, b_eq=[0, 0], bounds=(-1, 1))
    assert result.cost == pytest.approx(-2 * dual.fun / 0.3, abs=1e-3)
    errors = 0.3 * np.sqrt(np.linalg.inv(LINE.T @ LINE).diagonal())
    assert result.errors["x"] == pytest.approx(errors, rel=0.3)  # they converge only as n^(-1/4)


@both_engines
def test_a_likelihood_of_a_product_determines_neither_factor(engine):
    with pytest.warns(pf.FitWarning, match="not separately determined|far from a parabola"):
        pf.minimize(
            lambda p: gaussian([p[0] * p[1], p[2]]), start=[1, 2, 1], kind="nll", engine=engine
        )


@both_engines
@pytest.mark.parametrize("seed", range(5))
def test_natural_steps_follow_units_and_not_offsets(seed, engine):
    rng = np.random.default_rng(seed)
    widths = 10 ** rng.uniform(-20, 20, 3)
    centre = widths * rng.choice([0, 1, 1e8], 3)
    scales = []

    class Reader:
        def minimize(self, problem, rng):
            scales.append(problem.scale)
            return centre

    pf.minimize(
        lambda x: np.sum(np.log(np.cosh((x - centre) / widths))),
        start=centre + widths,
        kind="nll",
        optimizer=Reader(),
        engine=engine,
    )
    assert np.all((scales[0] > 0.02 * widths) & (scales[0] < 5 * widths))


def cubic_valley(x):
    return 100 * (x[1] - x[0] ** 3) ** 2 + (1 - x[0]) ** 2


@both_engines
@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
@pytest.mark.parametrize("start", [1e3, -1e4, 1e6])
@pytest.mark.parametrize("cost", [rosenbrock, cubic_valley, ridge, curved_ridge, cone])
def test_a_far_start_does_not_loosen_the_verdict(cost, start, engine):
    result = pf.minimize(cost, start=[start, 1.3 * start], engine=engine, max_evaluations=3000)
    assert not result.ok or result.cost < 1e-6


@both_engines
@pytest.mark.parametrize("start", [3, 1e3, 1e9])
def test_one_point_gets_one_verdict_from_any_start(start, engine):
    def bowl(x):
        return 7 + (x[0] - 1) ** 2 + (x[1] + 2) ** 2

    options = {"start": [start, start], "engine": engine}
    assert pf.minimize(bowl, optimizer=Jump([1 + 1e-7, -2]), **options).ok
    with pytest.warns(pf.FitWarning, match="not converged"):
        pf.minimize(bowl, optimizer=Jump([1.01, -2]), **options)


@both_engines
@pytest.mark.parametrize("start", [3, 1e4])
@pytest.mark.parametrize(
    "cost",
    [
        lambda x: x[0] ** 2 + x[1] ** 2,
        lambda x: x[0] ** 2 + (x[0] + x[1] - 1) ** 2,
        lambda x: (x[0] * x[1] - 2) ** 2,
        lambda x: 5 + (x[0] + x[1] - 1) ** 2,
    ],
)
def test_a_minimum_at_zero_or_along_a_level_valley_is_no_alarm(cost, start, engine):
    assert pf.minimize(cost, start=[start, 1.3 * start], engine=engine).ok
