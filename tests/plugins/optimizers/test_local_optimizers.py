"""The optimizers for any cost, and what `auto` makes of them."""

import numpy as np
import pytest
from scipy import optimize

import plugfit as pf
from plugfit_plugins.kit import line_search
from tests.benchmarks import local
from tests.benchmarks.costs import CASES, booth, rosenbrock

NAMES = ["newton", "bfgs", "cg", "powell", "simplex", "gradient-descent"]
EVENTS = np.random.default_rng(0).normal(5, 2, 200)


def gaussian(mean, width):
    return 0.5 * ((EVENTS - mean) / width) ** 2 + np.log(width)


def decay(t, amp, tau, base):
    return amp * np.exp(-t / tau) + base


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize("name", ["auto", *NAMES])
class TestEachByName:
    def test_a_bounded_curve_fit(self, name, engine):
        t = np.linspace(0, 10, 60)
        y = decay(t, 5, 2, 1) + np.random.default_rng(2).normal(0, 0.1, 60)
        values, covariance = optimize.curve_fit(decay, t, y, [5, 2, 1])
        result = pf.fit(
            decay,
            t,
            y,
            start={"amp": 1, "tau": 5, "base": 0},
            bounds={"amp": (0, 1e12), "tau": (0, 50), "base": (0, None)},
            optimizer=name,
            engine=engine,
        )
        assert np.all(np.abs(result.x - values) < 0.01 * np.sqrt(covariance.diagonal()))

    @pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-19, 0), (1e20, 0), (1, 1.7e9)])
    def test_a_likelihood_in_any_units(self, name, engine, unit, offset):
        result = pf.minimize(
            lambda mean, width: gaussian((mean - offset) / unit, width / unit),
            start={"mean": offset, "width": unit},
            kind="nll",
            optimizer=name,
            engine=engine,
        )
        errors = EVENTS.std() / np.sqrt([200, 400])
        found = (result.x - [offset, 0]) / unit
        assert np.all(np.abs(found - [EVENTS.mean(), EVENTS.std()]) < 0.01 * errors)
        assert np.array([*result.errors.values()]) / unit == pytest.approx(errors, rel=2e-3)

    def test_a_minimum_on_a_bound(self, name, engine):
        def fenced(x):
            assert not isinstance(x[0], float) or -2 <= x[0] <= 0.5
            return rosenbrock(x)

        with pytest.warns(pf.FitWarning, match="upper bound"):
            result = pf.minimize(
                fenced,
                start=[-1.2, 1],
                bounds=[(-2, 0.5), (None, 2)],
                optimizer=name,
                engine=engine,
            )
        assert result.converged
        assert result.x == pytest.approx([0.5, 0.25], abs=1e-4)

    def test_it_leaves_a_saddle(self, name, engine):
        result = pf.minimize(
            lambda a, b: a**2 + (b**2 - 1) ** 2,
            start={"a": 0, "b": 0},
            optimizer=name,
            engine=engine,
        )
        assert np.abs(result.x) == pytest.approx([0, 1], abs=1e-3)

    def test_a_start_at_the_minimum(self, name, engine):
        result = pf.minimize(rosenbrock, start=[1, 1], optimizer=name, engine=engine)
        assert result.x == pytest.approx([1, 1], abs=1e-7)

    def test_one_parameter(self, name, engine):
        result = pf.minimize(lambda x: np.cosh(x[0] - 2), start=0, optimizer=name, engine=engine)
        assert result.x == pytest.approx([2], abs=1e-3)

    @pytest.mark.parametrize("seed", range(4))
    @pytest.mark.filterwarnings("ignore:.*bound:plugfit.FitWarning")
    def test_random_bounded_quadratics(self, name, engine, seed):
        rng = np.random.default_rng(seed)
        matrix, target = rng.normal(size=(12, 4)), rng.normal(0, 3, 12)
        result = pf.minimize(
            lambda x: 0.5 * (matrix @ x - target) ** 2,
            start=rng.choice([-0.5, 0, 1], 4),
            bounds=[(-0.5, 1)] * 4,
            kind="nll",
            optimizer=name,
            engine=engine,
        )
        assert result.converged
        expected = optimize.lsq_linear(matrix, target, (-0.5, 1), "bvls")
        assert result.cost == pytest.approx(2 * expected.cost, abs=2e-4)


@pytest.mark.parametrize("name", local.METHODS)
@pytest.mark.thorough
def test_it_solves_as_many_as_scipy_with_a_search_no_longer(name):
    solved, ratios = np.zeros(2), []
    for label, case in CASES.items():
        results = local.ours(name, case, engine="python"), local.scipys(name, case)
        solved += (both := [local.solves(label, result) for result in results])
        ratios += [results[0].evaluations / results[1].nfev] * all(both)
    assert solved[0] >= solved[1]
    assert np.log(ratios).mean() < 0


@pytest.mark.parametrize("name", NAMES)
def test_tolerance_and_steps(name):
    def run(**options):
        return local.ours({"name": name, **options}, CASES["mixture"])

    loose, tight = run(tolerance=0.5), run(tolerance=1e-5)
    assert loose.evaluations < tight.evaluations
    assert tight.cost == pytest.approx(2 * local.minimum("mixture"), abs=1e-7)
    assert loose.cost < tight.cost + 1
    assert not run(steps=1).converged


@pytest.mark.parametrize(
    "options",
    [
        *({"name": name, "tolerance": 0} for name in NAMES),
        {"name": "simplex", "size": -1},
        {"name": "powell", "update": "no"},
        {"name": "newton", "damping": "none"},
        {"name": "cg", "steps": 2.5},
        {"name": "gradient-descent", "rate": -1},
        {"name": "gradient-descent", "rate": lambda step: -1},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(pf.InputError, match=list(options)[1]):
        pf.minimize(booth, start=[0, 0], optimizer=options)


@pytest.mark.parametrize(
    "options",
    [
        {"name": "powell", "update": False},
        {"name": "newton", "damping": "line-search"},
        {"name": "simplex", "size": 0.01},
        {"name": "gradient-descent", "rate": 0.5},
        {"name": "gradient-descent", "rate": 100},
        {"name": "gradient-descent", "rate": lambda step: 1 / (1 + step / 100)},
    ],
)
def test_variants(options):
    assert pf.minimize(booth, start=[0, 0], optimizer=options).x == pytest.approx([1, 3], abs=1e-3)


def test_a_fixed_rate_is_a_share_of_the_exact_step():
    optimizer = {"name": "gradient-descent", "rate": 0.25}
    path = pf.minimize(lambda x: 7 * x[0] ** 2, start=[8], optimizer=optimizer, keep_path=True).path
    assert path[path > 0][path[path > 0] < 7][:3] == pytest.approx([6, 4.5, 3.375])


@pytest.mark.parametrize("seed", range(10))
def test_line_searches_meet_their_conditions(seed):
    problem = pf.minimize(rosenbrock, start=[0, 0]).problem
    rng = np.random.default_rng(seed)
    x = rng.normal(size=2)
    origin = line_search.Point(x, rosenbrock(x), optimize.rosen_der(x))
    way = -origin.gradient * 10 ** rng.uniform(-8, 2)
    found = line_search.wolfe(problem, origin, way, 1.0, 0.0, flatness=0.1, strong=True)
    assert rosenbrock(found.x) <= origin.cost + 1e-4 * origin.gradient @ (found.x - x)
    assert abs(optimize.rosen_der(found.x) @ way) <= 0.1 * abs(origin.gradient @ way)
    _, cost, length = line_search.brent(problem, x, origin.cost, way, 0.0)
    nearby = min(rosenbrock(x + t * length * way) for t in np.linspace(0.8, 1.2, 41))
    assert cost - nearby <= 0.1 * (origin.cost - cost)


class Mean:
    parameters, kind = ("mean",), "deviance"

    def __init__(self, optimizer=None):
        self.optimizer = optimizer

    def terms(self, values):
        return (EVENTS - values["mean"]) ** 2


def test_auto_follows_the_objective():
    assert pf.minimize(Mean()).optimizers == ("auto", "newton")
    assert pf.minimize(Mean(), engine="python").optimizers == ("auto", "bfgs")
    assert pf.minimize(Mean("powell")).optimizers == ("auto", "powell")
    chi2 = pf.objectives["chi2"]("mean + 0*x", pf.Data(EVENTS, EVENTS, 2.0))
    joint = pf.minimize(chi2 + Mean("powell"))
    assert joint.optimizers == ("auto", "powell")
    assert joint.x == pytest.approx([EVENTS.mean()], abs=1e-3)


def test_auto_takes_many_starts_on_a_kinked_cost():
    problem = pf.minimize(lambda x: np.sum(np.abs(x - 1)), start=[3, 4]).problem
    starts = np.random.default_rng(0).normal(0, 3, (5, 2))
    with np.errstate(all="ignore"):
        ends = problem.restart(starts).run("auto", np.random.default_rng(0))
    assert ends == pytest.approx(np.ones((5, 2)), abs=1e-4)


def test_auto_needs_few_passes_for_a_smooth_likelihood():
    assert local.ours("auto", CASES["mixture"]).evaluations < 20


FAR_COSTS = [
    lambda a, b: 7 + (a - 1) ** 2 + 3 * (b - 2) ** 2 + (a - 1) * (b - 2),
    lambda a, b: (a - 1) ** 2 + (b - 2) ** 2 + (a - 1) ** 4 + (b - 2) ** 4,
    lambda a, b: np.sqrt(1 + (a - 1) ** 2) + np.sqrt(1 + (b - 2) ** 2),
]


@pytest.mark.parametrize("engine", ["auto", "python"])
@pytest.mark.parametrize("name", ["simplex", "powell", "bfgs", "cg", "scipy"])
@pytest.mark.parametrize("far", [1e2, 1e4])
def test_a_far_start_does_not_cost_a_bare_cost_its_digits(name, engine, far):
    for cost in FAR_COSTS[:: 2 if name == "scipy" else 1]:  # L-BFGS-B stalls on the quartic
        start = {"a": 1.3 * far, "b": -2 * far}
        result = pf.minimize(cost, start=start, optimizer=name, engine=engine)
        np.testing.assert_allclose(result.x, [1, 2], rtol=3e-4)
