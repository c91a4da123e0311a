"""One tape serves many data sets, and can differentiate by x."""

import numpy as np
import pytest

from plugfit_plugins.engines.compiled.tracing.recorder import Recorder
from plugfit_plugins.engines.compiled.translation import compile_terms
from plugfit_plugins.kit.slope import slope_of
from tests.oracles import noise


@pytest.mark.parametrize(("size", "count"), [(9, 5), (300, 2000), (50_001, 3)])
def test_each_point_meets_its_own_data_set(size, count):
    x, ys, recorder = np.linspace(0, 1, size), noise((3, size)), Recorder()
    (a,) = recorder.parameters(1)
    terms = recorder.load(ys[0], ys) - np.exp(a * recorder.load(x))
    evaluator = compile_terms(recorder, terms, 1, True)
    points, sets = noise((count, 1), 1), np.arange(count)[::-1] % 3
    expected = np.square(ys[sets] - np.exp(points * x)).sum(axis=1)
    np.testing.assert_allclose(evaluator.costs(points, sets), expected, rtol=1e-12)
    np.testing.assert_allclose(evaluator.factors(points, sets)[:, 1, 1], expected, rtol=1e-12)


def test_the_slope_by_x_can_be_differentiated_by_a_parameter():
    x, recorder = np.linspace(0, 2, 20), Recorder()
    (a,) = recorder.parameters(1)
    slopes = slope_of(lambda x: np.sin(a * x), recorder.load(x), 1e-5)[1]
    rows = compile_terms(recorder, slopes, 1, True).jacobians(np.array([[3.0]]))[0]
    expected = [np.cos(3 * x) - 3 * x * np.sin(3 * x), 3 * np.cos(3 * x)]
    np.testing.assert_allclose(rows, expected, atol=1e-14)
    plain = slope_of(lambda x: np.sin(3 * x), x, 1e-5)[1]
    np.testing.assert_allclose(plain, expected[1], atol=1e-8)
