"""The machine's own exp, log, sin, cos and error function, against mpmath."""

import mpmath
import numpy as np
import pytest
from scipy import special

from tests.oracles import compiled

RNG = np.random.default_rng(0)
ANGLES = np.r_[RNG.uniform(-7, 7, 600), 10 ** RNG.uniform(-300, 14, 300), np.pi / 2 * np.arange(99)]
ARGUMENTS = {
    "exp": np.r_[RNG.uniform(-745, 709.7, 600), RNG.uniform(-1, 1, 400), 709.782712893384, -745.1],
    "log": np.r_[10 ** RNG.uniform(-323, 308, 500), RNG.uniform(0.5, 2, 500), 1 + 2e-16, 1.7e308],
    "log1p": np.r_[RNG.uniform(-1, 3, 500), 10 ** RNG.uniform(-300, 300, 300), -1e-17, -1 + 1e-16],
    "sin": ANGLES,
    "cos": ANGLES,
}


def on_the_machine(name, x):
    function = getattr(np, name, None) or getattr(special, name)
    return compiled(lambda x, one: function(one * x), x, 1).terms(np.ones((1, 1)))[0]


@pytest.mark.parametrize("name", ARGUMENTS)
def test_the_error_is_about_one_unit_in_the_last_place(name):
    x, exact = ARGUMENTS[name], getattr(mpmath, name)
    with mpmath.workdps(50):
        ulps = [
            abs(exact(mpmath.mpf(at)) - found) / np.spacing(abs(float(exact(mpmath.mpf(at)))))
            for at, found in zip(x.tolist(), on_the_machine(name, x).tolist(), strict=True)
        ]
    assert max(ulps) < 1.5


def test_logaddexp_is_numpys_at_any_gap():
    ends = [0, 1e-300, -800, 800, 1e308, np.inf, -np.inf, np.nan]
    pairs = np.c_[RNG.normal(0, 30, (2, 500)), np.reshape(np.meshgrid(ends, ends), (2, -1))]
    evaluator = compiled(lambda a, one: np.logaddexp(one * a, pairs[1]), pairs[0], 1)
    with np.errstate(all="ignore"):
        found, exact = evaluator.terms(np.ones((1, 1)))[0], np.logaddexp(*pairs)
    np.testing.assert_allclose(found, exact, rtol=1e-15, atol=3e-16)


ERROR_ARGUMENTS = np.r_[
    RNG.uniform(-6, 6, 600), RNG.uniform(6, 26.5, 300), 10 ** RNG.uniform(-300, 0, 100)
]


@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_the_error_function_keeps_its_digits_in_the_tails(name):
    with mpmath.workdps(50):
        exact = [float(getattr(mpmath, name)(mpmath.mpf(at))) for at in ERROR_ARGUMENTS.tolist()]
    np.testing.assert_allclose(on_the_machine(name, ERROR_ARGUMENTS), exact, rtol=1e-15)
    ends = [0, 28, 1e300, np.inf, -7, -1e300, -np.inf, np.nan]
    np.testing.assert_array_equal(on_the_machine(name, ends), getattr(special, name)(ends))


def exact_log_ndtr(x):
    return mpmath.log1p(-mpmath.ncdf(-x)) if x > 0 else mpmath.log(mpmath.ncdf(x))


@pytest.mark.parametrize(
    ("name", "exact", "side"),
    [("erfcx", lambda x: mpmath.exp(x * x) * mpmath.erfc(x), 1), ("log_ndtr", exact_log_ndtr, -1)],
)
def test_the_scaled_tails_keep_their_digits_far_out(name, exact, side):
    far = np.r_[np.linspace(26, 42, 33), np.geomspace(42, 1e9, 30)]
    x = np.r_[ERROR_ARGUMENTS[::5], -ERROR_ARGUMENTS[::5], side * far]
    with mpmath.workdps(50):
        expected = [float(exact(mpmath.mpf(at))) for at in x.tolist()]
    np.testing.assert_allclose(on_the_machine(name, x), expected, rtol=1.5e-15)
    ends = [0, 50, 1e300, np.inf, -50, -1e300, -np.inf, np.nan]
    np.testing.assert_allclose(on_the_machine(name, ends), getattr(special, name)(ends), rtol=1e-15)


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("exp", [0, 709.79, 710, 1e300, np.inf, -745.2, -746, -1e300, -np.inf, np.nan, 5e-324]),
        ("log", [1, 0, -0.0, -1, -5e-324, np.inf, -np.inf, np.nan]),
        ("log1p", [0, 5e-324, -1, -1.5, np.inf, -np.inf, np.nan]),
        ("sin", [0, 5e-324, np.inf, -np.inf, np.nan]),
        ("cos", [0, 5e-324, np.inf, -np.inf, np.nan]),
    ],
)
def test_overflow_underflow_and_nan_are_numpys(name, x):
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(on_the_machine(name, x), getattr(np, name)(x))
