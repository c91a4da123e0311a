"""A repeated fit may share a tape with an earlier one, but never its answer."""

import functools
import gc
import math
import pickle
import types
import weakref

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

import plugfit as pf
from plugfit_plugins.engines.compiled.tracing.recorder import Recorder
from tests.oracles import START, T, Y, decay, noise

GAIN = 1.0


def slope_of(model, x=T, y=6 * T, **options):
    """The one fitted value, which must be the same before and after a tape can be reused."""
    results = [pf.fit(model, x, y, **options) for _ in range(4)]
    # A stale tape would be caught by the plain call, and would show as a fallback.
    assert {result.engine_cause for result in results} == {None}
    assert len({result.x[0] for result in results}) == 1
    return pytest.approx(results[0].x[0])


def scaled(x):
    return GAIN * x


@pytest.mark.parametrize("model", [lambda x, a: a * GAIN * x, lambda x, a: a * scaled(x)])
def test_a_changed_global(model, monkeypatch):
    assert slope_of(model) == 6
    monkeypatch.setitem(globals(), "GAIN", 2.0)
    assert slope_of(model) == 3


def test_a_replaced_helper_and_a_shadowed_builtin(monkeypatch):
    def model(x, a):
        return a * abs(scaled(x))

    assert slope_of(model) == 6
    monkeypatch.setitem(globals(), "scaled", lambda x: 2 * x)
    assert slope_of(model) == 3
    monkeypatch.setitem(globals(), "abs", lambda x: 3 * x)
    assert slope_of(model) == 1


def test_a_changed_closure_default_or_code():
    gain = 1

    def model(x, a, flip=False):
        return (-a if flip else a) * gain * x

    assert slope_of(model) == 6
    gain = 2
    assert slope_of(model) == 3
    model.__defaults__ = (True,)
    assert slope_of(model) == -3
    model.__code__ = (lambda x, a, flip: a * gain**2 * x).__code__
    assert slope_of(model) == 1.5


def test_objects_changed_in_place():
    array, table, holder, module = (
        np.ones(40),
        {"gain": 1},
        type("C", (), {}),
        types.ModuleType("m"),
    )
    holder.gain = module.gain = 1
    models = [
        lambda x, a: a * x * array,
        lambda x, a, array=array: a * x * array,
        lambda x, a, *, table=table: a * x * table["gain"],
        lambda x, a: a * x * holder.gain,
        lambda x, a: a * x * module.gain,
        functools.partial(lambda x, a, array: a * x * array, array=array),
    ]
    assert [slope_of(model) for model in models] == [6] * 6
    array[:] = table["gain"] = holder.gain = module.gain = 2
    assert [slope_of(model) for model in models] == [3] * 6


def test_a_record_or_a_class_changed_in_place():
    class Base:
        gain = 1

    class Derived(Base):
        pass

    class Other:
        gain = 2

    records = np.ones(1, [("gain", float)])
    record, shadowed, recast = records[0], Derived(), Base()
    models = [
        lambda x, a: a * x * record["gain"],
        lambda x, a: a * x * shadowed.gain,
        lambda x, a: a * x * recast.gain,
    ]
    assert [slope_of(model) for model in models] == [6] * 3
    records["gain"], Derived.gain, recast.__class__ = 2, 2, Other
    assert [slope_of(model) for model in models] == [3] * 3


def test_an_attribute_given_to_a_function_later():
    def gain():
        return 2 if hasattr(gain, "doubled") else 1

    def model(x, a):
        return a * x * gain()

    assert slope_of(model) == 6
    gain.doubled = True
    assert slope_of(model) == 3


def test_a_function_made_by_exec():
    namespace = {}
    exec("def twice(x): return 2 * x\ndef model(x, a): return a * twice(x)", namespace)
    assert slope_of(namespace["model"]) == 3


@pytest.mark.parametrize(
    "shape",
    [
        lambda x: x,
        lambda x: x / x.max(),
        lambda x: x - x[0],
        lambda x: x[::-1],
        lambda x: x / len(x),
        lambda x: x**0.3,
        lambda x: np.asarray(x),
        lambda x: x if x[-1] > 15 else -x,
        lambda x: np.where(x > 5, x, 1),
        lambda x: x / x[x > 5].size,
    ],
)
def test_other_data(shape):
    def model(x, a):
        return a * shape(x)

    for seed, x in enumerate([T, 2 * T + 1, T[:17] + 4, T]):
        y, column = 3 * shape(x) + noise(len(x), seed), shape(x)
        assert slope_of(model, x, y) == column @ y / (column @ column)


def test_other_errors_fixed_values_and_predictors():
    def model(x, a, b=1.0):
        return a * b * x["u"]

    for sigma in 0.1, 0.12, np.full(40, 0.09), np.linspace(0.1, 0.12, 40):
        for b in 1, 2:
            for x in {"u": T, "v": Y}, {"v": Y, "u": T}, {"u": 2 * T, "v": 1.0}:
                y = 6 * x["u"] + 0.1 * noise(40)
                result = pf.fit(model, x, y, sigma, fixed={"b": b})
                assert result.engine == "compiled"
                assert result.errors["a"] == pytest.approx(1 / np.linalg.norm(b * x["u"] / sigma))


def test_an_earlier_result_keeps_its_own_data():
    results = [pf.fit(decay, T, n * Y, start=START) for n in range(1, 6)]
    for result in results:
        assert result.problem.cost(result.x) == pytest.approx(result.cost)


@pytest.mark.parametrize("model", [decay, "amp*exp(-x/tau) + base"])
def test_a_pure_model_is_not_traced_again(model, monkeypatch):
    for _ in range(2):
        pf.fit(model, T, Y, start=START)
    monkeypatch.delattr(Recorder, "parameters")
    assert pf.fit(model, T + 1, 2 * Y, start=START).engine == "compiled"


class Smeared:
    def __init__(self):
        self.kernel, self.table = np.array([0.2, 0.6, 0.2]), CubicSpline(T, T)

    def __call__(self, x, a):
        return np.convolve(a * self.table(x * math.exp(0 * a)), self.kernel, "same")

    def method(self, x, a):
        return self(x, a)


@pytest.mark.parametrize("as_model", [lambda item: item, lambda item: item.method])
def test_nor_is_an_object_until_its_arrays_change(as_model, monkeypatch):
    item = Smeared()
    y = item(T, 6.0) + 1e-9 * noise(40)
    assert slope_of(as_model(item), T, y) == 6
    with monkeypatch.context() as patch:
        patch.delattr(Recorder, "parameters")
        assert slope_of(as_model(item), T, y / 2) == 3
    item.kernel *= 2
    assert slope_of(as_model(item), T, y) == 3
    item.table.c *= 3
    assert slope_of(as_model(item), T, y) == 1


def test_nor_is_a_lambda_made_anew_until_it_holds_something_else(monkeypatch):
    table = np.ones(40)

    def slope(gain):
        result = pf.fit(lambda x, a: a * gain * table * x, T, 6 * T + 1e-9 * noise(40))
        assert result.engine == "compiled"
        return pytest.approx(result.x[0])

    assert [slope(1), slope(1)] == [6, 6]
    with monkeypatch.context() as patch:
        patch.delattr(Recorder, "parameters")
        assert slope(1) == 6
    assert [slope(2), slope(2), slope(2), slope(1), slope(1), slope(1)] == [3, 3, 3, 6, 6, 6]
    table *= 3
    assert [slope(1) for _ in range(4)] == [2] * 4


def test_another_covariance():
    for width in 1, 1, 1, 1, 5, 40:
        covariance = np.eye(40) + 0.02 * (abs(np.subtract.outer(range(40), range(40))) < width)
        y, weights = (
            6 * T + np.linalg.cholesky(covariance) @ noise(40),
            np.linalg.solve(covariance, T),
        )
        result = pf.fit(scaled_by, T, y, covariance=covariance, engine="compiled")
        assert result.x[0] == pytest.approx(weights @ y / (weights @ T), rel=1e-12)


def scaled_by(x, a):
    return a * x


def test_neither_the_model_nor_the_data_are_kept_alive():
    def model(x, a):
        return a * np.exp(-x / 2)

    results = [pf.fit(model, list(T), list(Y)) for _ in range(3)]
    columns, function = [weakref.ref(r.objective.data.y) for r in results], weakref.ref(model)
    del results
    gc.collect()
    assert not any(column() is not None for column in columns)
    del model
    gc.collect()
    assert function() is None


def test_a_trace_of_pickled_data_serves_the_original():
    """Pickling writes one σ out for every row, so the two differ in memory though not in value."""
    x, formula = np.linspace(0, 1, 40), "a*sin(6.5*x) + b*x"
    y = np.sin(6.5 * x) + x + np.random.default_rng(0).normal(0, 0.1, 40)
    result = pf.fit(formula, x, y, 0.1, constraints=["a*b < 5"])
    design = np.column_stack([np.sin(6.5 * x), x]) / 0.1
    covariance = np.linalg.inv(design.T @ design)
    expected = (covariance @ design.T @ y / 0.1)[0] + covariance[0, 0] ** 0.5
    for fit in pickle.loads(pickle.dumps(result)), result, result:
        assert fit.profile("a").high == pytest.approx(expected, rel=1e-4)
