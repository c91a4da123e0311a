"""Inputs mean what their owner means, are never changed, and are refused with a reason."""

import collections
import pickle

import numpy as np
import pandas as pd
import pytest

import plugfit as pf
from tests.oracles import BEST, START, T, Y, assert_agrees, decay, noise, solved_linearly

SIGMA = np.full(40, 0.1)
FORMS = {
    "list": list,
    "tuple": tuple,
    "float32": np.float32,
    "long double": np.longdouble,
    "big-endian": lambda a: a.astype(">f8"),
    "strided": lambda a: np.repeat(a, 2)[::2],
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "column": lambda a: a[:, None],
    "row": lambda a: a[None],
    "objects": lambda a: a.astype(object),
    "series": lambda a: pd.Series(a, index=range(100, 140)),
    "nullable": lambda a: pd.Series(a, dtype="Float64"),
    "nothing masked": np.ma.array,
}


def spoiled(array, rows, value=np.nan):
    array = np.array(array)
    array[rows] = value
    return array


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_array(fit, form):
    assert_agrees(fit(decay, form(T), form(Y), form(SIGMA), start=START), *BEST)
    assert_agrees(fit(decay, form(T), Y, SIGMA, start=START), *BEST)
    assert_agrees(fit(decay, T, form(Y), 0.1, start=START), *BEST)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int64", "Int64"])
def test_integer_columns_neither_wrap_nor_truncate(fit, dtype):
    x = np.arange(10, 250, 6)
    y = np.round(200 - 0.003 * x**2 + 300 / x + noise(40))
    table = pd.DataFrame({"x": x, "y": y, "dy": 1}).astype(dtype)
    result = fit(lambda x, a, b, c: a + b * -(x**2) + c * x**-1, table.x, table.y, table.dy)
    assert_agrees(result, *solved_linearly(np.column_stack([x**0, -(x**2), 1 / x]), y))


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_times_become_seconds(zone):
    times = pd.Series(pd.date_range("2020-01-01", periods=3, freq="min", tz=zone))
    expected = [time.timestamp() for time in times]
    for form in times, pd.DatetimeIndex(times), list(times):
        np.testing.assert_array_equal(pf.Data(form, [1, 2, 3]).x, expected)
    np.testing.assert_array_equal(pf.Data(times - times[0], [1, 2, 3]).x, [0, 60, 120])


Pair = collections.namedtuple("Pair", "u v")
U, V = T, np.cos(T)
PLANE = 2 * U - 3 * V + 0.1 * noise(40)


@pytest.mark.parametrize(
    ("x", "model"),
    [
        (np.array([U, V]), lambda x, a, b: a * x[0] + b * x[1]),
        ([list(U), list(V)], "a*x[0] + b*x[1]"),
        (np.array([U, V]).T, lambda x, a, b: a * x[:, 0] + b * x[:, 1]),
        ((U, V), lambda x, a, b: a * x[0] + b * x[1]),
        ((U, V, 1.0), lambda x, a, b: a * x[0] + b * x[1] * x[2]),
        (Pair(U, V), lambda x, a, b: a * x.u + b * x.v),
        ({"u": U, "v": V}, lambda x, a, b: a * x["u"] + b * x["v"]),
        ({"u": U, "v": V}, "a*u + b*v"),
        (pd.DataFrame({"u": U, "v": V, "note": "text"}), lambda x, a, b: a * x.u + b * x["v"]),
        (np.rec.fromarrays([U, V], names="u,v"), "a*u + b*v"),
        (None, lambda _, a, b: a * U + b * V),
    ],
)
def test_several_predictors(fit, x, model):
    design, rest = np.column_stack([U, V]), np.arange(40) != 5
    for _ in range(3):
        assert_agrees(fit(model, x, PLANE, 0.1), *solved_linearly(design, PLANE, 0.1))
    if x is not None:
        result = fit(model, x, spoiled(PLANE, 5), 0.1, nan_policy="omit")
        assert_agrees(result, *solved_linearly(design[rest], PLANE[rest], 0.1))


def test_one_predictor_in_a_stack_of_predictors(fit):
    y = 2 * (T + 1) + 0.1 * noise(40)
    result = fit(lambda x, a: a * x[0], [T + 1], y, 0.1)
    assert_agrees(result, *solved_linearly(T[:, None] + 1, y, 0.1))


def test_labels_and_flags_beside_numbers(fit):
    x = {"t": T, "group": np.array(["a", "b"] * 20), "late": T > 5}
    result = fit(lambda x, a, b: a * (x["group"] == "a") + b * x["t"] * ~x["late"], x, Y)
    design = np.column_stack([[1, 0] * 20, T * (T <= 5)])
    assert result.x == pytest.approx(solved_linearly(design, Y)[0])


@pytest.mark.parametrize("holes", [False, True])
@pytest.mark.parametrize(
    "grid", [np.mgrid[:6, :9], tuple(np.mgrid[:6, :9]), tuple(np.ogrid[:6, :9])]
)
def test_an_image(fit, grid, holes):
    i, j = np.mgrid[:6, :9]
    image = np.asfortranarray(2 * i + 3 * np.cos(j) + 0.1 * noise((6, 9)))
    kept = ((i + j) % 4 > 0) | (not holes)
    y = np.ma.array(image, mask=~kept) if holes else image
    expected = solved_linearly(np.column_stack([i[kept], np.cos(j[kept])]), image[kept], 0.1)
    for sigma in 0.1, np.full((6, 9), 0.1):
        assert_agrees(fit("a*x[0] + b*cos(x[1])", grid, y, sigma), *expected)


@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize("how", ["mask", "omit"])
def test_masked_and_omitted_rows_are_dropped_and_counted(fit, how, column):
    columns, bad = [T, PLANE + 3 * V, SIGMA], np.isin(np.arange(40), [3, 7])
    expected = solved_linearly(T[~bad, None], columns[1][~bad], 0.1)
    if how == "mask":
        columns[column] = np.ma.array(spoiled(columns[column], bad, -99), mask=bad)
    else:
        columns[column] = spoiled(columns[column], bad, [np.nan, np.inf])
    result = fit("a*x", *columns, nan_policy="omit" if how == "omit" else "raise")
    assert_agrees(result, *expected)
    assert result.dof == 37 and "Omitted 2 rows" in str(result)


def test_omitting_rows_cuts_the_covariance_too():
    data = pf.Data([1, 2, 3], [1, None, 3], covariance=np.diag([1, np.nan, 9]), nan_policy="omit")
    np.testing.assert_array_equal(data.covariance, np.diag([1, 9]))


def test_inputs_are_neither_changed_nor_shared(fit):
    def careless(t, amp, tau, base=0.0):
        t /= -tau
        np.exp(t, out=t)
        return amp * t + base

    t, y, start = T.copy(), Y.copy(), dict(START)
    result = fit(careless, t, y, 0.1, start=start)
    result.predict(t)
    assert (t == T).all() and (y == Y).all() and start == START and t.flags.writeable
    t[:] = y[:] = 0
    assert_agrees(result, *BEST)
    np.testing.assert_allclose(result.predict(), decay(T, *result.x))


@pytest.mark.parametrize("form", [np.array, list])
def test_data_are_immutable(form):
    data = pf.Data(form(T), form(Y), form(SIGMA))
    for twin in data, pickle.loads(pickle.dumps(data)), data.take([1, 2]), data.replace(y=Y):
        assert not any(array.flags.writeable for array in (twin.x, twin.y, twin.sigma))
    with pytest.raises(AttributeError, match="immutable"):
        data.y = Y


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": spoiled(Y, [3, 7])}, r"y is NaN or infinite in rows 3 and 7 .*nan_policy"),
        ({"y": spoiled(Y, slice(9))}, "rows 0, 1, 2, 3, 4, 5 and 3 more"),
        ({"y": pd.Series(spoiled(Y, 2), dtype="Float64")}, "y is NaN or infinite in row 2"),
        ({"y": spoiled(Y + 0j, 2, complex(0, np.inf))}, "y is NaN or infinite in row 2"),
        ({"y": np.ma.array(spoiled(Y, 2), mask=T > 9)}, "y is NaN or infinite in row 2"),
        ({"x": spoiled(T, 4, np.inf)}, "x is NaN or infinite in row 4"),
        ({"x": {"t": spoiled(T, 4)}}, r"x\['t'\] is NaN or infinite in row 4"),
        ({"x": (T, np.nan)}, r"x\[1\] is NaN"),
        ({"sigma": spoiled(SIGMA, 5, 0)}, "sigma is zero or negative in row 5.*positive"),
        ({"sigma": -1}, "sigma is zero or negative"),
        ({"sigma": np.nan}, "sigma is NaN"),
        ({"sigma": 0, "nan_policy": "omit"}, "sigma is zero or negative"),
        ({"sigma": 1j}, "sigma must be real"),
        ({"sigma": SIGMA[1:]}, "sigma has length 39, but y has length 40"),
        ({"sigma": np.eye(40)}, "covariance="),
        ({"x": T[1:]}, "x has length 39, but y has length 40"),
        ({"y": Y[1:]}, "x has length 40, but y has length 39"),
        ({"x": (T, T[2:])}, r"x\[1\] has length 38"),
        ({"x": [], "y": []}, "at least one value"),
        ({"y": 3.0}, "at least one value"),
        ({"x": None, "y": None}, "no data"),
        ({"y": None}, "needs y"),
        ({"y": ["1.5"] * 40}, "y must be an array of numbers.*text"),
        ({"y": pd.Series(["1,5"] * 40)}, "y must be an array of numbers.*1,5"),
        ({"y": [[1, 2], [3]]}, "y must be an array of numbers"),
        ({"y": iter(Y)}, "y must be an array of numbers"),
        ({"y": Y * np.nan, "nan_policy": "omit"}, "No rows are left"),
        ({"nan_policy": "ommit"}, "Did you mean 'omit'"),
        ({"x": T[:2], "y": Y[:2]}, "2 data points cannot determine 3"),
        ({"x": pd.Series(T), "y": pd.Series(Y)[::-1]}, "different orders"),
        ({"sigma": 1, "covariance": np.eye(40)}, "Both sigma and covariance"),
        ({"covariance": np.eye(39)}, "covariance has shape"),
        ({"covariance": np.ones((40, 40))}, "not positive definite: row 1"),
        ({"covariance": np.tri(40)}, "not symmetric"),
        ({"covariance": spoiled(np.eye(40), (2, 2))}, "not finite in row 2"),
        ({"sigma_x": -1}, "sigma_x is negative"),
        ({"rho": 2}, "rho is outside"),
        ({"rho": 0.5}, "does not use rho"),
        ({"sigma_x": 1, "objective": "chi2"}, "does not use sigma_x"),
        ({"support": (0, 10)}, "does not use support"),
        ({"support": (3, 1)}, "low < high"),
    ],
)
def test_bad_data_are_refused_with_the_argument_and_the_rows(changes, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(decay, **{"x": T, "y": Y, **changes})
