"""Every rule gives the function's own values, and derivatives that match its differences."""

import numpy as np
import pytest
from scipy import special

from plugfit_plugins.engines.compiled.derivatives import rules
from plugfit_plugins.engines.compiled.untraceable import Untraceable
from tests.oracles import compiled, differenced

UFUNCS = sorted(
    (f for f in rules.KNOWN if isinstance(f, np.ufunc)), key=lambda f: (f.__name__, f.types)
)
ON_FLAGS = {np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert}
# Both signs, and both sides of 1; rows outside a function's domain must be NaN on the tape too.
X = np.array(
    [
        [0.31, 0.83, 1.47, 2.93, 6.1, -0.43, -0.77, -1.61, -3.3],
        [0.72, 0.29, 2.23, 1.11, -0.9, 1.39, -0.53, -2.57, 0.6],
        [0.41, 1.37, 0.58, 2.09, 0.7, 0.21, 1.93, 0.33, 1.2],
    ]
)


def as_model(ufunc):
    """The ufunc, with a parameter added to each argument that it has a derivative by."""
    partials = rules.PARTIALS.get(ufunc, [True] * ufunc.nin)
    columns = np.abs(X) if ufunc in (special.voigt_profile, special._ufuncs._zeta) else X
    if ufunc is special._ufuncs._zeta:
        columns = columns + 1

    def model(_, *shifts):
        arguments = [c + s if r else c for c, s, r in zip(columns, shifts, partials, strict=False)]
        return 1.0 * ufunc(*[a > 0 if ufunc in ON_FLAGS else a for a in arguments])

    return model


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_values_and_two_derivatives(ufunc):
    model, point, k = as_model(ufunc), np.zeros(ufunc.nin), ufunc.nin
    with np.errstate(all="ignore"):
        values = model(None, *point)
        slopes = differenced(lambda p: model(None, *p), point)
    rows = compiled(model, X[0], k).jacobians(point[None])[0]
    inside = np.isfinite(values)
    assert inside.sum() >= 2
    np.testing.assert_allclose(rows[-1], values, rtol=1e-13)
    np.testing.assert_allclose(rows[:-1, inside], slopes[:, inside], rtol=1e-8, atol=1e-10)

    total = compiled(lambda *a: np.where(inside, model(*a), 0), X[0], k, squared=False)
    bends = differenced(lambda p: total.gradients(p[None])[0, :-1], point)
    halves = total.expansions(point[None])[0, k + 1 :, :k]
    np.testing.assert_allclose(2 * halves, bends, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "x", "slope"),
    [
        (lambda x, b: x**b, 0, 0),
        (lambda x, b: (b * x) ** 1.7, 0, 0),
        (lambda x, b: (b * x) ** b, 0, 0),
        (lambda x, b: np.sqrt(b * x), 0, 0),
        (lambda x, b: np.exp(-b / x), 0, 0),
        (lambda x, b: 1 / (1 + (b / x) ** b), 0, 0),
        (lambda x, b: np.where(x > b, np.sqrt(x - b), b), 1, 1),
        (lambda x, b: np.where(x > 0, b * np.log(x), 0), 0, 0),
        (lambda x, b: np.maximum(x - b, 0) ** 0.3, 1, 0),
        (lambda x, b: np.hypot(b * x, x), 0, 0),
        (lambda x, b: 1 / (1 + np.exp(b * x)), 1000, 0),
        (lambda x, b: special.expit(b * x), -1000, 0),
        (lambda x, b: np.tanh(b * x), 1000, 0),
        (lambda x, b: 1 / np.cosh(b * x), 1000, 0),
        (lambda x, b: np.exp(-np.exp(b * x)), 1000, 0),
        (lambda x, b: np.logaddexp(0, b * x), 1000, 1000),
        (lambda x, b: special.xlogy(b * x, x), 0, 0),
        (lambda x, b: np.sinc(x - b), 2, 0),
        (lambda x, b: special.j1(x - b), 2, -0.5),
        (lambda x, b: special.exprel(b - x), 2, 0.5),
        (lambda x, b: special.voigt_profile(x, 0.0, b), 0, -1 / (4 * np.pi)),
        (lambda x, b: np.real((1j * b * x) ** 0.8), 0, 0),
    ],
)
@pytest.mark.parametrize("squared", [True, False])
def test_derivatives_are_finite_wherever_the_mathematics_is(model, x, slope, squared):
    evaluator, point = compiled(model, [x, x], 1, squared), np.array([[2.0]])
    np.testing.assert_allclose(evaluator.jacobians(point)[0, 0], slope, atol=1e-15)
    assert np.isfinite(evaluator.expansions(point)).all()


def test_an_order_with_no_derivative_is_not_compiled():
    with pytest.raises(Untraceable, match="jv has no derivative by its order"):
        compiled(lambda x, order: special.jv(order, x), X[0], 1)
