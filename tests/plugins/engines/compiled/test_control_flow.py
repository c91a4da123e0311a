"""`math`, built-ins, branches and loops, however they are spelled and wherever they are used."""

import copy
import functools
import math
import math as m
import threading
import types
from dataclasses import dataclass
from math import exp

import numba
import numpy as np
import pytest

import plugfit as pf
from tests.oracles import assert_traced_rightly, noise, traced_model

X = np.linspace(0.1, 3, 40)
WEIGHTS = np.linspace(1, 2, 40)
BY_NAME = {"rise": math.expm1}
HOLDER = types.SimpleNamespace(function=math.tanh)
MODELS = {}


def model(function):
    MODELS[function.__name__] = function
    return function


def decorated(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@decorated
@np.errstate(all="ignore")
def helper(a, by=math.sin):
    return by(a) + m.log(a, 2)


@numba.njit
def jitted(x, a):
    return math.cos(a) * x


class Base:
    def __init__(self, rate):
        self.rate = math.sqrt(rate)

    def shape(self, x):
        return math.exp(self.rate) * x


class Derived(Base):
    def __init__(self, rate, size):
        super().__init__(rate)
        self.size = size

    @property
    def height(self):
        return max(self.size, 1.0)

    @staticmethod
    def offset(a):
        return math.atan(a)

    def __call__(self, x):
        return self.height * super().shape(x) + self.offset(self.size)


@dataclass(frozen=True)
class Frozen:
    scale: float

    def of(self, a):
        return math.erf(a / self.scale)


INSTANCE = Frozen(2.0)
MODELS |= {
    "any import": lambda x, a, b: exp(a) * x + m.exp(b) + BY_NAME["rise"](b) + HOLDER.function(a),
    "helpers": lambda x, a, b: helper(a) * x + functools.partial(math.pow, b)(a) + jitted(x, b),
    "classes": lambda x, a, b: Derived(a, b)(x) + INSTANCE.of(a) + Frozen(b).of(a),
    "built-ins": lambda x, a, b: max(a, b, 0.5) * x + min([a, b]) + sum([a, b]) + abs(float(b)),
    "of arrays": lambda x, a, b: (y := np.exp(-b * x) + a) / sum(y) + max(y) + min(x),
    "conversions": lambda x, a, b: np.asarray(a * x, dtype=float)[::-1] + np.float64(b) * int(a),
    "a conditional": lambda x, a, b: (a if a > b else b) * x + (1 if b > 1 and a < 2 else b**2),
    "comprehension": lambda x, a, b: [a * exp(-b * t) if t > b else a for t in x],
    "constants only": lambda x, a, b: b * np.array([1.0 if t > a else 2.0 for t in x]) + a,
    "zip": lambda x, a, b: np.array([w * t**b + a for t, w in zip(x, WEIGHTS, strict=True)]),
    "a global's rows": lambda x, a, b: x * np.array([exp(a * w) + b for w in WEIGHTS]),
    "map": lambda x, a, b: np.fromiter(map(lambda t: math.sin(a * t + b), x), float),  # noqa: C417
    "a sum of rows": lambda x, a, b: a * x / sum(exp(-b * t) for t in x),
    "arrays in a row": lambda x, a, b: [np.sum(np.exp(-b * t * WEIGHTS[:5] ** a)) for t in x],
    "vectorize": lambda x, a, b: np.vectorize(lambda t, c: exp(-b * t) if t < c else c)(x, a),
    "vectorize, few": lambda x, a, b: x[:3] * np.vectorize(math.erf)(a * x[:3] - b),
    "convolved after": lambda x, a, b: np.convolve([a if t < b else t for t in x], [1, b]),
}


@model
def imports_inside(x, a, b):
    import math as inner
    from math import cosh

    return inner.sinh(a) * x + cosh(b)


@model
def asks_for_types(x, a, b):
    scale = a if isinstance(a, int | float) and np.isscalar(b) else 0
    return math.exp(b) + (scale * x if isinstance(x, np.ndarray) else 0)


def ordered(a, b):
    if a < b:
        a, b = b, a
    return a, b


@model
def nested_branches(x, a, b):
    high, low = ordered(a, b)
    y = high * x
    if low > 1:
        y += low
    elif high > 1.5:
        y[:10] = low**2
    else:
        return y * low
    return y


@model
def changes_its_argument(x, a, b):
    def lift(y):
        if b > 1:
            y += b * b
        return y

    x *= a
    lift(x)
    return x + ordered(a, b)[0]


@model
def fills_by_index(x, a, b):
    y = np.empty(len(x))
    for i in range(len(x)):
        if x[i] < b:
            y[i] = a
            continue
        y[i] = WEIGHTS[i] * math.log(x[i] - b + 1)
        y[i] += a * i
    return y


@model
def fills_some(x, a, b):
    y = np.ones_like(x)
    for i, t in enumerate(x):
        if t > b:
            y[i] = a * t
    for i in range(1, len(x)):
        y[i] *= b * (x[i] - x[i - 1])
    return y


@model
def fills_with_complex_numbers(x, a, b):
    y = np.zeros(len(x), dtype=complex)
    y[5:] = a / (1 + 1j * b * x[5:])
    return y


@model
def fills_a_matrix(x, a, b):
    rates = np.zeros((2, 2))
    rates[0, 0], rates[0, 1], rates[1, 1] = a, -b, 2.0
    return rates @ np.array([x, x**2])


@model
def keeps_a_total(x, a, b):
    total = a
    for t, w in zip(x[::-1], WEIGHTS, strict=True):
        total += 0.5
        if t < 2 * b:
            total -= w * math.log(2 * b - t + 0.1)
        else:
            total = t + total
    return x * total


@model
def sums_curves(x, a, b):
    y = np.zeros(len(x))
    for w in WEIGHTS[:20]:
        y = y + np.exp(-b * w * x) * a
    for w in WEIGHTS:
        y += np.cos(a * w * x)
    return y


class Stateful:
    def __init__(self, b=1.0):
        if b > 1:
            self.rate = b**2
        else:
            self.rate = b

    def update(self, a):
        self.size = a if a > 1 else 1 / a

    def prepare(self, a):
        self.update(a)


KEPT = Stateful()


def chooses(settings, weights, a):
    if a > 1.5:
        settings["power"] = 2
        weights *= 3


@model
def helpers_store_what_they_choose(x, a, b):
    KEPT.prepare(a)
    chooses(settings := {"power": 1}, weights := np.arange(40.0), a)
    return KEPT.size * np.exp(-Stateful(b).rate * x) ** settings["power"] * weights


@model
def vectorizes_with_types(x, a, b):
    def one(t):
        y = t
        if t > b:
            y += a * t
        return y

    return np.vectorize(one, otypes=[float])(x) + copy.deepcopy({"b": b})["b"]


# In these, a turn of the loop depends on the one before.


@model
def recurs_by_index(x, a, b):
    y = np.zeros(len(x))
    for i in range(1, len(x)):
        y[i] = b * y[i - 1] / 2 + a * x[i]
    return y


@model
def recurs_by_a_variable(x, a, b):
    y, level = [], a
    for t in x:
        y.append(level + t)
        level *= b
    return y


@model
def counts_by_hand(x, a, b):
    y, count = np.zeros(len(x)), 0
    for i, t in enumerate(x):
        count += 1
        y[i] = a * t + b * count
    return y


@model
def keeps_each_total(x, a, b):
    y, total = [], 0
    for t in x:
        total += a * t**b
        y.append(total)
    return np.array(y)


@model
def turns_as_often_as_there_are_rows(x, a, b):
    root = math.sqrt(a)
    for _ in range(40):
        root = (root + b / root) / 2 + 0.01 * a
    return root * x


@model
def reads_what_it_fills(x, a, b):
    y = np.zeros(len(x))
    for i in range(len(x)):
        y[i] = a * math.exp(-x[i] / b) + max(y[0] - 1.4, 0)
    return y


@model
def reads_a_view_of_it(x, a, b):
    y = np.zeros(len(x))
    head = y[:2]
    for i, t in enumerate(x):
        y[i] = a * t + b * np.sum(head)
    return y


@model
def raises_a_flag(x, a, b):
    y, is_on = [], False
    for t in x:
        if t > 2:
            is_on = True
        y.append(a * t * is_on + b)
    return y


@model
def leaves_early(x, a, b):
    y = np.zeros(len(x))
    for i in range(len(x)):
        if x[i] > 2:
            break
        y[i] = a * x[i] + b
    return y


# Iterations that stop on a tolerance.


@model
def newton_for_arrays(x, a, b):
    root, step = x.copy(), 1.0
    while np.abs(step).max() > 1e-13:
        step = (root - 0.3 * b * np.sin(root) - a * x) / (1 - 0.3 * b * np.cos(root))
        root = root - step
    return root


@model
def newton_for_each_row(x, a, b):
    roots = []
    for t in x:
        root = 1.0
        for _ in range(50):
            new = root - (root**3 + b * root - a * t) / (3 * root**2 + b)
            if abs(new - root) < 1e-13:
                break
            root = new
        roots.append(new)
    return roots


POINTS = [1.31, 0.73], [0.61, 1.17], [1.83, 0.92], [1.21, 1.42]  # on every side of the branches


@pytest.mark.parametrize("name", MODELS)
def test_one_recording_is_right_on_every_branch(name):
    assert_traced_rightly(MODELS[name], X, *POINTS)


@pytest.mark.parametrize("name", ["comprehension", "fills_by_index", "keeps_a_total", "vectorize"])
def test_a_loop_over_rows_costs_the_same_for_any_number(name, monkeypatch):
    x = np.linspace(0.1, 3, 20_000)
    monkeypatch.setitem(globals(), "WEIGHTS", np.linspace(1, 2, len(x)))
    evaluator = traced_model(MODELS[name], x, POINTS[0])
    np.testing.assert_allclose(evaluator.terms(np.array(POINTS))[1], MODELS[name](x, *POINTS[1]))
    assert len(evaluator.program.structure.nodes) < 200


def test_a_likelihood_that_loops_over_a_global():
    events = 2 + 0.5 * noise(3000)

    def nll(mean, width):
        total = 0
        for event in events:
            total += (event - mean) ** 2 / (2 * width**2) + math.log(width)
        return total

    result = pf.minimize(nll, start={"mean": 1, "width": 1}, kind="nll", engine="compiled")
    assert result.x == pytest.approx([events.mean(), events.std()])
    assert result.errors["mean"] == pytest.approx(events.std() / math.sqrt(3000))


def test_a_branch_that_raises_is_a_point_where_the_model_fails():
    def guarded(x, a, b):
        if b <= 0:
            raise ValueError("b must be positive")
        return a * np.exp(-b * x)

    costs = traced_model(guarded, X, POINTS[0]).costs(np.array([[1.0, 1], [1, -1]]))
    assert costs == pytest.approx([np.sum(np.exp(-2 * X)), math.inf])


def test_a_function_that_catches_what_math_raises_is_called_as_it_is():
    def root(x, a, b):
        try:
            return math.sqrt(a) * x + b
        except ValueError:
            return b + 0 * x

    result = pf.fit(root, X, 2 * X + 0.1 * noise(40), 0.1)
    assert result.engine == "python" and "root catches exceptions" in result.engine_cause


def test_a_tie_may_use_math():
    y, tied = 2 * X + math.log(2), {"b": lambda a: math.log(a)}
    result = pf.fit(lambda x, a, b: a * x + b, X, y, tied=tied, engine="compiled")
    assert result.values == pytest.approx({"a": 2, "b": math.log(2)})


def test_another_thread_sees_nothing_of_a_trace():
    seen = []

    def look():
        seen.append((math.exp, np.zeros, exp, type(np.zeros(2))))

    def spying(x, a):
        scale = math.exp(a)
        thread = threading.Thread(target=REAL["look"]())
        thread.start()
        thread.join()
        return scale * x

    REAL = types.MappingProxyType({"look": functools.partial(next, iter([look] * 99))})
    look()
    pf.fit(spying, X, 2 * X + 0.1 * noise(40), 0.1)
    assert len(seen) > 1 and len(set(seen)) == 1


def slow_series(x, a):
    """a/(1 - a), by a sum that takes ever more terms as a nears 1."""
    total = term = a
    while abs(term) > 1e-10:
        term = term * a
        total = total + term
    return total * x


def test_an_iteration_that_needs_more_turns_at_the_solution_is_still_right():
    y = 9 * X + 0.01 * noise(40)
    result = pf.fit(slow_series, X, y, 0.01, start={"a": 0.01}, bounds={"a": (0, 0.99)})
    slope = y @ X / (X @ X)
    assert result.values["a"] == pytest.approx(slope / (1 + slope), abs=1e-8)


def test_and_so_is_one_that_needs_more_where_its_profile_ends():
    sigma = 3.0 * math.sqrt(X @ X)  # so the slope has an error of 3
    fit = {"start": {"a": 0.01}, "bounds": {"a": (-0.9, 0.95)}}
    with pytest.warns(pf.FitWarning):
        result = pf.fit(slow_series, X, 0.01 * X, sigma, **fit)
    assert result.engine == "compiled"
    assert result.profile("a").high == pytest.approx(3.01 / 4.01, abs=1e-4)
