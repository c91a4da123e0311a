"""An engine from outside serves every kind of fit, and is held to the same checks."""

import math

import numpy as np
import pytest
from scipy import optimize, special, stats

import plugfit as pf
from plugfit.cost import NO_BATCH, Unsupported
from plugfit.inputs import Symbolic
from plugfit_plugins.kit.evaluators import JacobianEvaluator
from tests.oracles import (
    BEST,
    START,
    T,
    Y,
    assert_agrees,
    decay,
    differenced,
    noise,
    solved_by_scipy,
    solved_linearly,
)

PARTIALS = {
    np.add: lambda a, b: (1, 1),
    np.subtract: lambda a, b: (1, -1),
    np.multiply: lambda a, b: (b, a),
    np.divide: lambda a, b: (1 / b, -a / b**2),
    np.power: lambda a, b: (b * a ** (b - 1), a**b * np.log(a)),
    np.negative: lambda a: (-1,),
    np.absolute: lambda a: (np.sign(a),),
    np.sqrt: lambda a: (0.5 / np.sqrt(a),),
    np.exp: lambda a: (np.exp(a),),
    np.log: lambda a: (1 / a,),
    special.xlogy: lambda a, b: (np.log(b), a / b),
}
LINE = np.column_stack([T, np.ones(40)])
YS = decay(T, 5, 2, 1) + 0.1 * noise((6, 40), 1)
ALL = {**START, "base": 0.5}


def line(x, a, b):
    return a * x + b


def value_of(item):
    return item.value if isinstance(item, Dual) else item


class Dual(Symbolic, np.lib.mixins.NDArrayOperatorsMixin):
    """Values, and their slopes along one direction."""

    def __init__(self, value, slope):
        self.value, self.slope = np.broadcast_arrays(value, slope)
        self.shape, self.dtype = self.value.shape, self.value.dtype

    def __array_ufunc__(self, ufunc, method, *inputs):
        values = [*map(value_of, inputs)]
        if (result := ufunc(*values)).dtype == bool:
            return result
        if ufunc not in PARTIALS:
            raise Unsupported(f"it calls {ufunc.__name__}")
        pairs = zip(PARTIALS[ufunc](*values), inputs, strict=True)
        return Dual(result, sum(p * item.slope for p, item in pairs if isinstance(item, Dual)))

    def __array_function__(self, function, types, args, kwargs):
        if function is np.size:
            return self.value.size
        if function is not np.where:
            raise Unsupported(f"it calls {function.__name__}")
        condition, *choices = args
        slopes = [getattr(choice, "slope", 0.0) for choice in choices]
        return Dual(np.where(condition, *map(value_of, choices)), np.where(condition, *slopes))


class DualEvaluator(JacobianEvaluator):
    asked = []  # noqa: RUF012 - every point at which any of them was differentiated

    def jacobians(self, points, sets=NO_BATCH):
        self.asked += points.tolist()
        out = np.empty((len(points), points.shape[1] + 1, self.count))
        with np.errstate(all="ignore"):
            for rows, x in zip(out, points, strict=True):
                for j, direction in enumerate(np.eye(len(x))):
                    terms = self.call([*map(Dual, x, direction)])
                    rows[j], rows[-1] = terms.slope.ravel(), terms.value.ravel()
        return out


class ManySets(DualEvaluator):
    """It claims to be a translation, and takes a whole batch."""

    compiled = takes_many_sets = True
    most_sets = 0

    def jacobians(self, points, sets=NO_BATCH):
        if not self.function.has_many_sets:
            return super().jacobians(points)
        ManySets.most_sets = max(ManySets.most_sets, len(set(sets)))
        out = np.empty((len(points), points.shape[1] + 1, self.count))
        for item, index in enumerate(sets if len(sets) else [0] * len(points)):
            out[item] = DualEvaluator(self.function.for_set(index)).jacobians(points[[item]])
        return out

    def terms(self, points, sets=NO_BATCH):
        return self.jacobians(points, sets)[:, -1]


class Mistaken(ManySets):
    def jacobians(self, points, sets=NO_BATCH):
        return super().jacobians(points + 0.01, sets)


def engine_of(kind):
    class Engine:
        def evaluator(self, terms):
            evaluator = kind(terms)
            try:
                evaluator.jacobians(terms.parameters.start[None])
            except (TypeError, AttributeError) as error:
                raise Unsupported(f"dual numbers raised {error!r}") from None
            return evaluator

    return Engine


@pytest.fixture(autouse=True)
def registered():
    kinds = {"dual": DualEvaluator, "translating": ManySets, "mistaken": Mistaken}
    for name, kind in kinds.items():
        pf.engines.register(name)(type(name, (engine_of(kind),), {}))
    DualEvaluator.asked.clear()
    ManySets.most_sets = 0
    yield
    for name in kinds:
        pf.engines.unregister(name)


engines = pytest.mark.parametrize("engine", ["dual", "translating"])


@engines
def test_a_single_fit(engine):
    for _ in range(3):  # a repeat may take a shorter way
        DualEvaluator.asked.clear()
        result = pf.fit(decay, T, Y, 0.1, start=ALL, engine=engine)
        assert (result.engine, result.engine_cause) == (engine, None)
        assert result.x.tolist() in DualEvaluator.asked
        assert_agrees(result, *BEST)
    assert f"{engine} engine" in str(result)


@engines
def test_a_fit_with_a_fixed_value_a_tie_and_a_prior(engine):
    options = {
        "fixed": {"tau": 2},
        "tied": {"base": "amp/5"},
        "priors": {"amp": stats.norm(5, 0.1)},
    }
    result = pf.fit(decay, T, Y, 0.1, engine=engine, **options)
    design = np.append(decay(T, 1, 2, 0.2), 1)[:, None]
    assert result.engine == engine
    assert_agrees(result, *solved_linearly(design, np.append(Y, 5), 0.1))


@engines
def test_a_joint_fit(engine):
    sets = {"one": pf.Data(T, YS[0], 0.1), "two": pf.Data(T, 2 * YS[1], 0.2)}
    result = pf.fit_joint(decay, sets, shared=["tau"], start=ALL, engine=engine)

    def residuals(vector):
        values = dict(zip(result.names, vector, strict=True))
        own = [(data, values[f"{s}_amp"], values[f"{s}_base"]) for s, data in sets.items()]
        return np.ravel([(d.y - decay(T, a, values["tau"], b)) / d.sigma for d, a, b in own])

    assert result.engine == engine
    assert_agrees(result, *solved_by_scipy(residuals, np.full(5, 2.0)))


@engines
def test_a_poisson_fit(engine):
    shape = np.exp(-T / 3)
    counts = np.random.default_rng(0).poisson(60 * shape)
    result = pf.fit(lambda t, n: n * np.exp(-t / 3), T, counts, objective="poisson", engine=engine)
    assert result.engine == engine
    assert_agrees(result, counts.sum() / shape.sum(), math.sqrt(counts.sum()) / shape.sum())


@engines
def test_a_likelihood_that_is_a_plain_sum(engine):
    events = 1e6 + 1e-3 * noise(200)

    class Normal:
        kind, parameters = "deviance", ("mean", "width")

        def terms(self, values):
            return ((events - values["mean"]) / values["width"]) ** 2 + 2 * np.log(values["width"])

    start = {"mean": 1e6 + 1e-3, "width": 2e-3}
    result = pf.minimize(Normal(), start=start, bounds={"width": (0, None)}, engine=engine)
    assert result.engine == engine
    assert_agrees(result, [events.mean(), events.std()], events.std() / np.sqrt([200, 400]))


@engines
def test_a_bare_cost(engine):
    def rosenbrock(a, b):
        return (1 - a) ** 2 + 100 * (b - a**2) ** 2

    result = pf.minimize(rosenbrock, start={"a": -1, "b": 1}, engine=engine)
    assert result.ok and result.engine == engine
    np.testing.assert_allclose(result.x, 1, atol=1e-5)
    np.testing.assert_allclose(result.problem.hessian(np.ones(2)), optimize.rosen_hess(np.ones(2)))


@pytest.mark.parametrize("tau", [1.0, 2.5, 4.0], ids=["lower", "inside", "upper"])
def test_second_derivatives_stay_within_the_bounds(tau):
    result = pf.fit(decay, T, Y, 0.1, start=ALL, bounds={"tau": (1, 4)}, engine="dual")
    point = np.array([4.0, tau, 0.0])

    def cost(p):
        return np.sum(((Y - decay(T, *p)) / 0.1) ** 2)

    expected = differenced(lambda p: differenced(cost, p, 1e-3), point, 1e-3)
    np.testing.assert_allclose(result.problem.hessian(point), expected, rtol=1e-6)
    np.testing.assert_allclose(result.problem.gradient(point), differenced(cost, point), rtol=1e-8)
    assert all(1 <= asked[1] <= 4 for asked in DualEvaluator.asked)


@engines
def test_a_batch(engine):
    fits = pf.fit_many(decay, T, YS, 0.1, start=ALL, engine=engine)
    assert fits.engine == engine and fits.ok.all()
    assert ManySets.most_sets == (len(YS) if engine == "translating" else 0)
    for index, y in enumerate(YS):
        values, errors = solved_by_scipy(lambda p, y=y: (y - decay(T, *p)) / 0.1, [5, 2, 1])
        np.testing.assert_allclose((fits.x[index] - values) / errors, 0, atol=1e-3)
        np.testing.assert_allclose(fits.errors["tau"][index], errors[1], rtol=1e-3)
    assert fits[2].engine == engine


@engines
def test_a_profile(engine):
    def chi2(tau):
        design = np.column_stack([np.exp(-T / tau), np.ones(40)])
        return np.linalg.lstsq(design / 0.1, Y / 0.1)[1][0]

    best = BEST[0][1]
    ends = [optimize.brentq(lambda tau: chi2(tau) - chi2(best) - 1, best, far) for far in (1, 4)]
    result = pf.fit(decay, T, Y, 0.1, start=ALL, engine=engine)
    DualEvaluator.asked.clear()
    np.testing.assert_allclose([*result.profile("tau")], ends, atol=0.01 * BEST[1][1])
    assert DualEvaluator.asked


@engines
def test_a_band_and_derived_quantities(engine):
    y = line(T, 2, 1) + 0.1 * noise(40)
    result = pf.fit(line, T, y, 0.1, engine=engine)
    values, covariance = solved_linearly(LINE, y)[0], 0.01 * np.linalg.inv(LINE.T @ LINE)
    errors = np.sqrt(np.einsum("ni,ij,nj->n", LINE, covariance, LINE))
    band = result.band(T, level=math.erf(0.5**0.5))
    np.testing.assert_allclose([band.low, band.high], LINE @ values + [[-1], [1]] * errors)
    DualEvaluator.asked.clear()
    assert result.derive(lambda a, b: 10 * a + b).error == pytest.approx(errors[-1])
    assert DualEvaluator.asked
    # The engine has no rule for this one, so finite differences step in.
    angle_error = math.sqrt(covariance[0, 0]) / (1 + values[0] ** 2)
    assert result.derive(lambda a: np.arctan(a)).error == pytest.approx(angle_error)


@engines
@pytest.mark.parametrize("column", ["y", "weights"])
def test_refits(engine, column):
    y = line(T, 2, 1) + 0.1 * noise(40)
    ys, weights = np.tile(y, (5, 1)), np.ones((5, 40))
    varied = {"y": ys, "weights": weights}[column]
    varied[:] = np.random.default_rng(0).poisson(1, (5, 40))
    result = pf.fit(line, T, y, 0.1, engine=engine)
    fits = result.refit(5, lambda _, a, b: [{column: varied[a:b]}], np.random.default_rng(0))
    expected = [np.polyfit(T, y, 1, w=np.sqrt(w)) for y, w in zip(ys, weights, strict=True)]
    assert fits.engine == engine
    np.testing.assert_allclose(fits.x, expected, atol=1e-6)


def test_a_config():
    data = {"x": T.tolist(), "y": Y.tolist(), "sigma": 0.1}
    result = pf.run(
        {"model": "amp*exp(-x/tau) + base", "data": data, "start": ALL, "engine": "dual"}
    )
    assert result.engine == "dual"
    assert_agrees(result, *BEST)


def single(model, engine):
    return pf.fit(model, T, Y, 0.1, engine=engine)


def joint(model, engine):
    sets = {"one": pf.Data(T, YS[0], 0.1), "two": pf.Data(T, YS[1], 0.1)}
    return pf.fit_joint(model, sets, shared=["a"], engine=engine)


def batch(model, engine):
    return pf.fit_many(model, T, YS, 0.1, engine=engine)


@pytest.mark.parametrize("fit", [single, joint, batch])
@pytest.mark.parametrize(
    ("engine", "model", "reason"),
    [
        ("dual", lambda x, a, b: np.tanh(a * x) + b, "it calls tanh"),
        ("translating", lambda x, a, b: np.tanh(a * x) + b, "it calls tanh"),
        ("compiled", lambda x, a, b: np.sort(a * x) + b, "it passes a parameter to numpy.sort"),
        ("mistaken", line, "did not agree with a plain call"),
    ],
)
def test_a_named_engine_that_refuses_or_is_wrong_gives_an_error(fit, engine, model, reason):
    with pytest.raises(pf.InputError, match=f"The engine '{engine}' cannot run .*{reason}"):
        fit(model, engine)


def test_a_translation_that_is_right_only_at_the_start_is_caught():
    def model(x, a, b):
        return a * x + b + (0.3 * (a - 1) ** 2 if isinstance(a, Dual) else 0)

    with pytest.raises(pf.InputError, match="did not agree with a plain call"):
        pf.fit(model, T, Y, 0.1, start={"a": 1, "b": 1}, engine="translating")
