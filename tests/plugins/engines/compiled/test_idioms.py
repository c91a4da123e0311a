"""What people write either compiles to the same function, or falls back and says why."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, interpolate, signal, special, stats

import plugfit as pf
from tests.oracles import assert_agrees, compiled, differenced, noise, solved_by_scipy, traced_model

X = np.linspace(0.1, 4, 30)
EDGES = np.linspace(0, 4, 31)
DESIGN = np.column_stack([X, np.sin(X)])
KNOTS = np.linspace(-1, 6, 200) ** 3 / 30
TRUTH = np.array([1.3, 0.7])


def masked_by_data(x, a, b):
    y = np.zeros_like(x)
    y[x < 2] = a * x[x < 2]
    y[x >= 2] = b
    return y


def masked_by_parameter(x, a, b):
    y = np.full_like(x, b)
    late = x > a
    y[late] += b * (x[late] - a) ** 2
    return y


def accumulated(x, a, b):
    y = np.zeros(len(x))
    for order in range(1, 4):
        y += a / order * np.sin(order * b * x)
    return y


def writes_to_x(x, a, b):
    x -= b
    x **= 2
    x *= a
    return x


def sliced(x, a, b):
    y = a * np.ones_like(x)
    y[10:] = np.exp(-b * x[10:])
    y[0] = b
    return y


def guarded_division(x, a, b):
    return np.divide(a, x + b, out=np.zeros_like(x), where=x > 1)


def peak(x, centre):
    return np.exp(-((x - centre) ** 2))


def edited_copy(x, a, b):
    safe = np.sqrt(x + 1).copy()
    safe[safe < 1.2] = 1.2
    steps = np.cumsum(x)
    steps[0] = 1
    return a * safe + b * steps


def edited_power(x, a, b):
    weights = x**0.3
    weights[:3] = 0
    return a * weights + b


def mask_reused(x, a, b):
    inside = x > a
    inside &= x < 3
    return b + inside * (x - a) ** 2


def writes_through_views(x, a, b):
    y = a * x
    tail = y[10:]
    tail += b
    tail[::2] *= a
    y.reshape(5, 6).T[0] = b
    y[:4] -= b
    y.flatten()[1] = y[[2, 3]][0] = 99
    return y


def reads_a_view_after_its_base_has_changed(x, a, b):
    y = a * x
    same = y[:]
    y += b
    return same


def writes_to_a_complex_view(x, a, b):
    z = a * np.exp(1j * x)
    tail = z[10:]
    tail *= b
    return z.real


COMPILED = {
    f.__name__: f
    for f in (
        *(masked_by_data, masked_by_parameter, accumulated, writes_to_x, sliced),
        *(guarded_division, edited_copy, edited_power, mask_reused, writes_through_views),
        *(reads_a_view_after_its_base_has_changed, writes_to_a_complex_view),
    )
} | {
    "where": lambda x, a, b: np.where((x > a) & (x < 3), b * (x - a), 0) + b,
    "select": lambda x, a, b: np.select([x < 1, x < 2], [a, a * x], b),
    "piecewise": lambda x, a, b: np.piecewise(x, [x < 1, x > 3], [a, lambda x: b * x, 0.5]),
    "clip": lambda x, a, b: np.clip(a * x, b, 4),
    "clip method": lambda x, a, b: b * (x - a).clip(min=0),
    "heaviside": lambda x, a, b: b * np.heaviside(x - a, 0.5) * (x - a),
    "flag as integer": lambda x, a, b: b * (x > a).astype(int) * (x - a),
    "flags multiplied": lambda x, a, b: b + np.where(~((x > a) * (x < 3)), 0, x - a),
    "flags added": lambda x, a, b: b * ((x > a) + (x > 2 * a)) * (x - a),
    "piece from its own start": lambda x, a, b: np.piecewise(
        x, [x > 2], [lambda late: b * (late - late[0]), a]
    ),
    "sum of a list": lambda x, a, b: np.sum([a * peak(x, 1), peak(x, 3 * b)], axis=0),
    "array of peaks": lambda x, a, b: np.array([a * peak(x, 1), peak(x, 3 * b)]).sum(axis=0),
    "builtin sum": lambda x, a, b: sum(a * peak(x, n * b) for n in range(3)),
    "broadcast peaks": lambda x, a, b: peak(x[:, None], np.array([a, 4 * b])).sum(axis=1),
    "outer": lambda x, a, b: np.exp(-np.outer(x, [a, b / 5])) @ np.array([1.0, 2.0]),
    "polyval": lambda x, a, b: np.polyval([a, 0, b], x),
    "polyval of a table": lambda x, a, b: np.polyval([1.0, -2.0, 3.0], a * x - b),
    "polynomial.polyval": lambda x, a, b: np.polynomial.polynomial.polyval(x, [a, b, 1]),
    "chebval": lambda x, a, b: np.polynomial.chebyshev.chebval(x / 4, [a, b, a * b]),
    "matrix product": lambda x, a, b: DESIGN @ np.array([a, b]),
    "matrix times list": lambda x, a, b: np.dot(np.column_stack([x, x**2]), [a, b]),
    "diff of a cdf": lambda x, a, b: np.diff(special.ndtr((EDGES - a) / b)),
    "diff with keywords": lambda x, a, b: np.diff(special.erf((EDGES - a) / b), n=1, axis=0),
    "normalised by its sum": lambda x, a, b: a * np.exp(-b * x) / np.exp(-b * x).sum(),
    "normalised by area": lambda x, a, b: a * peak(x, b) / np.trapezoid(peak(x, b), x),
    "normalised by its top": lambda x, a, b: a * peak(x, b) / np.max(peak(x, b)),
    "less its least": lambda x, a, b: a * (peak(x, b) - peak(x, b).min()),
    "normalised by its first": lambda x, a, b: a * peak(x, b) / peak(x, b)[0],
    "statistics of x": lambda x, a, b: a * (x - x.mean()) / x.std() + b * x / x.max() + x[0],
    "asarray": lambda x, a, b: a * np.asarray(x, dtype=float) + b,
    "asarray of the result": lambda x, a, b: np.asarray(a * x + b),
    "atleast_1d": lambda x, a, b: a * np.atleast_1d(x) ** b,
    "comprehension": lambda x, a, b: np.array([a * np.exp(-b * t) for t in x]),
    "concatenate": lambda x, a, b: np.concatenate([a * x[:10], b + x[10:]]),
    "table of x": lambda x, a, b: a * np.interp(x, [0, 2, 4], [1, 3, 2]) + b,
    "table of a parameter": lambda x, a, b: np.interp(a * x - b, KNOTS, np.sin(KNOTS)),
    "table with ends": lambda x, a, b: a * np.interp(x - b, [0, 1, 3], [1, 3, 2], 1.0, right=2),
    "table of one number": lambda x, a, b: a + x * np.interp(b, KNOTS, np.sin(KNOTS)),
    "table of parameters": lambda x, a, b: np.interp(x, [0.5, 2, 3], [a, b, 1.0]),
    "table of the model": lambda x, a, b: np.interp(x, EDGES, a * peak(EDGES, b)),
    "spline of x": lambda x, a, b: a * interpolate.CubicSpline(EDGES, EDGES**2)(x) + b,
    "pandas column": lambda x, a, b: pd.Series(X) * a + b * x**2,
    "modulus of complex": lambda x, a, b: abs(a / (1 + 1j * b * x)),
    "phase of complex": lambda x, a, b: np.angle(a + np.exp(1j * b * x)),
    "phase in degrees": lambda x, a, b: np.angle(a + 1j * b * x, deg=True) + b,
    "complex functions": lambda x, a, b: (np.sin(a + 1j * x) / np.cosh(x * 1j + b)).imag,
    "complex logarithm": lambda x, a, b: (np.log(a + 1j * x) * np.conj(x + 1j * b) ** 3).real,
    "remainder": lambda x, a, b: a * ((x + b) % 10),
    "nan_to_num": lambda x, a, b: b * np.nan_to_num((x - a) ** 2.5),
}


def branches(x, a, b):
    return a * x + b if a > 0 else 0 * x


def tells_numbers_from_stand_ins(x, a, b):
    return a * x + (b if isinstance(b, float) else 0)


def reads_a_buffer_again(x, a, b):
    buffer = np.zeros(len(x))
    np.multiply(a, x, out=buffer)
    return b + buffer


def fills_a_plain_array(x, a, b):
    y = np.empty(len(x))
    for row, t in enumerate(x):
        y[row] = a * t + b
    return y


def wraps_a_phase(x, a, b):
    while b > np.pi:
        b -= 2 * np.pi
    return a * np.sin(x + b)


def bisects(x, a, b):
    low, high = 0 * x, 0 * x + 9 * a
    for _ in range(60):
        middle = (low + high) / 2
        is_above = middle + b * np.tanh(middle) > a * x
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    return b * middle


def swallows_errors(x, a, b):
    try:
        return a * x + math.exp(b)
    except Exception:
        return a * x


COMPILED |= {
    model.__name__: model for model in (branches, reads_a_buffer_again, fills_a_plain_array)
}
FALLING_BACK = [
    (wraps_a_phase, r"32 ways, in test_idioms.py, line \d+"),
    (lambda x, a, b: a * b * x + np.sin(round(b, 12) * x), "steps that have no slope"),
    (lambda x, a, b: a * x + b + math.floor(1e12 * b) / 1e12 * x**2, "steps that have no slope"),
    (bisects, "as bisection does"),
    (tells_numbers_from_stand_ins, "did not agree"),
    (lambda x, a, b: b * (x - a) * np.exp(x > a), "float16"),
    (swallows_errors, "did not agree"),
    (lambda x, a, b: special.jv(a, b * x), "order"),
    (lambda x, a, b: np.sort(a * x**b), r"numpy.sort, in test_idioms.py, line \d+"),
    (lambda x, a, b: stats.rice.pdf(x, a, scale=b), "scipy.stats.rice.pdf, in test_idioms.py"),
    (lambda x, a, b: signal.medfilt(a * peak(x, b)), "scipy.signal.medfilt"),
    (
        lambda x, a, b: a * x * integrate.dblquad(lambda s, t: s * t**b, 0, 1, 0, 1)[0] + b,
        "dblquad",
    ),
    (lambda x, a, b: a * x + b * math.nextafter(b, 1), "math.nextafter"),
]


def fit_and_check(model):
    with np.errstate(all="ignore"):
        y = np.asarray(model(X.copy(), *TRUTH)) + 0.001 * noise(30)
        expected = solved_by_scipy(lambda p: (y - model(X.copy(), *p)) / 0.001, TRUTH)
    result = pf.fit(model, X, y, 0.001, start={"a": 1.28, "b": 0.71})
    assert_agrees(result, *expected)
    return result


@pytest.mark.parametrize("name", COMPILED)
def test_an_idiom_compiles(name):
    model = COMPILED[name]
    rows = traced_model(model, X, TRUTH).jacobians(TRUTH[None] + 0.001)[0]
    with np.errstate(all="ignore"):
        values = model(X.copy(), *TRUTH + 0.001)
        slopes = differenced(lambda p: np.asarray(model(X.copy(), *p)), TRUTH + 0.001, 1e-6)
    np.testing.assert_allclose(rows, [*slopes, values], rtol=1e-7, atol=1e-7)
    assert fit_and_check(model).engine_cause is None


@pytest.mark.parametrize(("model", "cause"), FALLING_BACK)
def test_the_rest_falls_back_and_the_report_says_why(model, cause):
    for _ in range(3):  # later fits may reuse a tape, and skip the check at the start
        result = fit_and_check(model)
        assert result.engine == "python"
        assert re.search(f"python engine .*({cause})", " ".join(str(result).split()))


def test_a_bisection_is_seen_beside_errors_in_x():
    def model(x, a, b):
        return bisects(1.0, a, b) * x + b

    result = pf.fit(model, X, model(X, *TRUTH) + 0.01 * noise(30), 0.01, sigma_x=1e-3, start=TRUTH)
    assert "bisection" in result.engine_cause


def test_the_search_for_the_edge_of_a_domain_is_not_taken_for_one():
    def root(x, a, b):
        return a * np.sqrt(x) + b

    x = np.linspace(0.05, 4, 30)
    result = pf.fit(root, x, root(x, *TRUTH) + 0.05 * noise(30), 0.05, sigma_x=0.05)
    assert result.objective.has_edge and result.engine_cause is None


def test_a_tape_that_is_right_only_at_the_start_is_not_believed():
    model = tells_numbers_from_stand_ins
    y = model(X, *TRUTH) + 0.01 * noise(30)
    result = pf.fit(model, X, y, 0.01, start={"a": 1, "b": 0})
    assert_agrees(result, *solved_by_scipy(lambda p: (y - model(X, *p)) / 0.01, TRUTH))


def test_a_long_recurrence_falls_back():
    def model(x, a, b):
        y = [a]
        for step in np.diff(x):
            y.append(y[-1] * np.exp(-b * step))
        return np.array(y)

    x = np.linspace(0, 4, 5000)
    result = pf.fit(model, x, 1.3 * np.exp(-0.7 * x))
    assert result.x == pytest.approx(TRUTH) and "loops over rows" in result.engine_cause


@pytest.mark.parametrize("size", [5, 300, 60_000])
def test_the_largest_of_any_number_of_rows(size):
    def model(x, a, b):
        y = a * peak(x, b) - 3
        return y / y.max() + np.min(y * x)

    x = np.linspace(0, 3, size)
    rows = compiled(model, x, 2).jacobians(TRUTH[None])[0]
    slopes = differenced(lambda p: model(x, *p), TRUTH, 1e-7)
    np.testing.assert_allclose(rows, [*slopes, model(x, *TRUTH)], atol=1e-6)


def test_interpolation_at_knots_beyond_the_ends_and_at_nan():
    knots, heights = np.array([0, 1, 1.5, 4, 9]), np.array([2, -1, 5, 3, 7])
    x = np.r_[knots, -np.inf, -3, 0.2, 8.9, 20, np.inf, np.nan]
    for ends in {}, {"left": -8, "right": 8}:
        evaluator = compiled(lambda x, a, e=ends: np.interp(a * x, knots, heights, **e), x, 1)
        found = evaluator.terms(np.ones((1, 1)))[0]
        np.testing.assert_allclose(found, np.interp(x, knots, heights, **ends), rtol=1e-15)
