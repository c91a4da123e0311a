import gc
import pickle
import weakref

import numpy as np
import pytest
from scipy import stats

import plugfit as pf

X = np.linspace(0, 5, 12)
Y = 1 + 2 * X + np.random.default_rng(0).normal(size=12)
POINTS = np.random.default_rng(1).uniform(0.5, 3, (2, 3, 2))
SQUARES = ((Y - POINTS[..., :1] - POINTS[..., 1:] * X) ** 2).sum(axis=-1)


def line(x, a, b):
    return a + b * x


def test_is_the_likelihood_times_the_priors_for_one_vector_or_many(fit):
    result = fit(line, X, Y, 1.0, priors={"b": stats.gamma(3)})
    logs = result.log_posterior(POINTS)
    assert np.ptp(logs + SQUARES / 2 - stats.gamma.logpdf(POINTS[..., 1], 3)) < 1e-9
    one = result.log_posterior(POINTS[1, 2].tolist())
    assert type(one) is float and one == pytest.approx(logs[1, 2])
    assert result.log_posterior(np.empty((0, 2))).shape == (0,)


def test_an_unknown_sigma_is_integrated_out(fit):
    assert np.ptp(fit(line, X, Y).log_posterior(POINTS) + len(X) / 2 * np.log(SQUARES)) < 1e-9


def test_is_minus_infinity_where_there_is_no_probability(fit):
    result = fit("sqrt(a) + b*x", X, Y, 1.0, bounds={"b": (0, 9)}, constraints=["a < 3*b"])
    excluded = [[-1, 2], [1, 10], [7, 2], [np.nan, 2]]
    assert [result.log_posterior(point) for point in excluded] == [-np.inf] * 4
    assert np.isfinite(result.log_posterior([[1, 2], *excluded])).tolist() == [True] + [False] * 4


def test_refuses_what_has_no_density():
    with pytest.raises(pf.InputError, match="2 free parameters: a and b"):
        pf.fit(line, X, Y, 1.0).log_posterior([1, 2, 3])
    with pytest.raises(pf.InputError, match="likelihood"):
        pf.fit(line, X, Y, objective="huber").log_posterior([1, 2])
    with pytest.raises(pf.InputError, match="surface"):
        pf.fit(line, X, Y, 1.0, constraints=["a**2 + b**2 == 5"]).log_posterior([1, 2])


def test_a_result_can_still_be_sent_to_a_pool_and_be_freed():
    result = pf.fit(line, X, Y, 1.0)
    value = result.log_posterior([1, 2])
    assert pickle.loads(pickle.dumps(result.log_posterior))([1, 2]) == value
    reference = weakref.ref(result)
    del result
    gc.collect()
    assert reference() is None


def test_takes_values_by_name():
    result = pf.fit(line, X, Y, 1.0)
    many = {"b": POINTS[..., 1], "a": POINTS[..., 0]}
    assert np.array_equal(result.log_posterior(many), result.log_posterior(POINTS))
    with pytest.raises(pf.InputError, match="value for b"):
        result.log_posterior({"a": 1})
    with pytest.raises(pf.InputError, match="no parameter 'c'"):
        result.log_posterior({"a": 1, "b": 2, "c": 3})


@pytest.mark.parametrize("held", [{"fixed": {"b": 2}}, {"tied": {"b": "2 * a[0]"}}])
def test_a_value_that_is_not_free_must_be_the_one_that_the_fit_would_use(held):
    result = pf.fit(lambda x, a, b: a[0] + a[1] * x**2 + b * x, X, Y, start={"a": [1, 0]}, **held)
    assert result.log_posterior(result.values) == result.log_posterior(result.x)
    with pytest.raises(pf.InputError, match="b is fixed or tied"):
        result.log_posterior(result.values | {"b": 7})
