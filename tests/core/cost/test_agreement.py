"""A recording that is wrong for a few fits, or on a few rows, is not believed."""

import math

import attrs
import numpy as np
import pytest

import plugfit as pf
from tests.oracles import noise, solved_linearly

X = np.linspace(0, 10, 50)
LONG = np.linspace(0, 10, 40_000)


def by_type(x, a):
    return a * x + (1 if isinstance(a, float) and 5 < a < 6 else 0)


def by_exception(x, a):
    try:
        return a * x + (math.floor(a) == 5)
    except Exception:
        return a * x


class ByHelper:
    def extra(self, a):
        return np.isscalar(a) and 5 < a < 6

    def __call__(self, x, a):
        return a * x + self.extra(a)


@pytest.mark.parametrize("model", [by_type, by_exception, ByHelper()])
def test_a_function_that_differs_for_one_fit_in_the_middle(model):
    slopes = [1, 2, 5.5, 8, 9]
    ys = np.array([model(X, float(a)) for a in slopes]) + 0.01 * noise((5, 50))
    fits = pf.fit_many(model, X, ys, 0.01, start={"a": slopes})
    assert fits.values["a"] == pytest.approx(slopes, abs=2e-3)


def test_a_fixed_value_that_varies_and_matters_in_one_fit():
    def model(x, a, m):
        return a * x + (m if np.ndim(m) == 0 and m == 3 else 0)

    m = np.arange(1.0, 6)
    ys = np.array([model(X, 2, each) for each in m]) + 0.01 * noise((5, 50))
    assert pf.fit_many(model, X, ys, 0.01, fixed={"m": m}).x == pytest.approx(2, abs=2e-3)


def test_windows_that_overlap_in_some_fits():
    def model(x, a, m):
        return a * ((abs(x - 3) < 1) + (abs(x - m) < 1))

    m = np.array([8, 3.5, 3.5, 9])
    ys = np.array([model(X, 2, each) for each in m]) + 0.01 * noise((4, 50))
    fits = pf.fit_many(model, X, ys, 0.01, fixed={"m": m})
    assert fits.x == pytest.approx(2, abs=0.02)


def test_a_wrong_recording_of_a_pure_function_is_found_by_one_call_for_all():
    def model(x, a):
        curve = np.zeros(x.shape) * 1.0
        other_name = curve
        curve += 1.0 * (abs(a - 5.5) < 0.5)  # a stand-in cannot be written into a plain array
        return a * x + (other_name + 0)

    slopes = [1, 2, 5.5, 8, 9]
    ys = np.array([model(X, a) for a in slopes]) + 0.01 * noise((5, 50))
    fits = pf.fit_many(model, X, ys, 0.01, start={"a": slopes})
    assert fits.values["a"] == pytest.approx(slopes, abs=2e-3)


def test_an_objective_that_differs_for_one_fit():
    @attrs.frozen
    class Own(pf.DataObjective):
        kind = "residuals"

        def terms(self, values):
            return (self.data.y - self.predict(values) - by_type(0, values["a"])) / 0.01

    slopes = [1, 2, 5.5, 8, 9]
    ys = np.array([by_type(X, float(a)) for a in slopes]) + 0.01 * noise((5, 50))
    fits = pf.fit_many("a*x", X, ys, objective=Own, start={"a": slopes})
    assert fits.values["a"] == pytest.approx(slopes, abs=2e-3)


def one_row_by_type(x, a):
    return a * x + isinstance(a, float) * 1000.0 * (x == LONG[12_345])


def one_row_by_a_stale_name(x, a):
    spike = np.zeros(x.shape)
    other_name = spike
    spike += 1000 * (x == LONG[12_345])
    return a * x + (other_name + 0) * np.sign(a)


@pytest.mark.parametrize("model", [one_row_by_type, one_row_by_a_stale_name])
def test_a_large_fit_is_checked_on_every_row(model):
    y = model(LONG, 2.0) + 0.1 * noise(len(LONG))
    result = pf.fit(model, LONG, y, 0.1, start=[2])
    assert result.chi2 == pytest.approx(np.sum((y - model(LONG, result.x[0])) ** 2) / 0.01)


@pytest.mark.parametrize("objective", ["chi2", "huber"])
def test_a_function_that_could_notice_always_gets_the_whole_x(objective):
    sizes = set()

    def model(x, a, tau):
        sizes.add(len(x))
        return a * np.exp(-x / tau)

    y = model(LONG, 5, 2) + 0.1 * noise(len(LONG))
    for _ in range(3):
        assert pf.fit(model, LONG, y, 0.1, objective=objective, start=[4, 3]).ok
    assert sizes == {len(LONG)}


@pytest.mark.parametrize(
    "shape", [lambda x: x - x[1], lambda x: x - x.mean(), np.cumsum, lambda x: x / len(x)]
)
def test_a_thinned_fit_has_the_same_model(shape):
    column, found = shape(LONG), []

    class Reader:
        def minimize(self, problem, rng):
            found.append(problem.thinned().residuals(np.array([3.0])))
            return np.array([3.0])

    y = 3 * column
    result = pf.fit(lambda x, a: a * shape(x), LONG, y, start=[1], optimizer=Reader())
    assert result.x == pytest.approx(solved_linearly(column[:, None], y)[0])
    assert len(found[0]) < len(LONG) / 8 and np.abs(found[0]).max() < 1e-12 * y.max()


def test_a_derived_quantity_that_differs_for_one_fit():
    slopes = np.array([1, 2, 5.5, 8, 9])
    fits = pf.fit_many("a*x", X, slopes[:, None] * X + 0.01 * noise((5, 50)), 0.01)
    derived = fits.derive(lambda a: by_type(1, a))
    assert derived.value == pytest.approx([1, 2, 6.5, 8, 9], abs=2e-3)


def test_a_large_fit_notices_that_its_function_has_changed():
    rate = 1.0
    y = 5 * np.exp(-LONG / 2) + 0.1 * noise(len(LONG))
    result = pf.fit(lambda x, a, tau: a * np.exp(-rate * x / tau), LONG, y, 0.1, start=[4, 3])
    rate = 2.0
    with pytest.raises(pf.InputError, match="changed"):
        result.predict([1.0])


def test_a_batch_that_fell_back_says_so():
    ys = np.array([by_type(X, a) for a in (2.0, 5.5)]) + 0.01 * noise((2, 50))
    assert pf.fit_many(by_exception, X, ys, 0.01, start={"a": [2, 5.5]}).engine == "python"
