"""Columns by name, from any library's table; their labels; and predictors by name."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pint import UnitRegistry

import plugfit as pf

RNG = np.random.default_rng(0)
T, U = np.linspace(0, 5, 30), RNG.uniform(1, 2, 30)
V, DV = 1 + 2 * T + 3 * U + RNG.normal(0, 0.1, 30), RNG.uniform(0.08, 0.12, 30)
COLUMNS = {"t": T, "u": U, "v": V, "dv": DV, "bad": T > 4}


def table_of(kind, columns):
    if kind == "records":
        return pd.DataFrame(columns).to_records(index=False)
    if kind == "xarray":
        return xr.Dataset({name: ("row", column) for name, column in columns.items()})
    if kind == "astropy":
        return pytest.importorskip("astropy.table").Table(columns)
    if kind == "pyarrow":
        return pytest.importorskip("pyarrow").table(columns)
    return dict(columns) if kind == "dict" else pytest.importorskip(kind).DataFrame(columns)


KINDS = ["dict", "pandas", "polars", "pyarrow", "records", "xarray", "astropy"]


def weighted_line(design, keep=slice(None)):
    return np.linalg.lstsq((np.column_stack(design) / DV[:, None])[keep], (V / DV)[keep])[0]


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_strings_name_the_columns(kind):
    result = pf.fit("a + b*t", "t", "v", "dv", mask="bad", data=table_of(kind, COLUMNS))
    assert result.x == pytest.approx(weighted_line([T**0, T], T <= 4))
    assert result.objective.data.labels == {"x": "t", "y": "v"}


@pytest.mark.parametrize("kind", KINDS)
def test_several_predictors_reach_a_function_by_name(kind):
    def plane(u, t, a, b, c):
        return a + b * t + c * u

    table = table_of(kind, COLUMNS)
    result = pf.fit(plane, ["t", "u"], "v", "dv", data=table)
    assert result.names == ("a", "b", "c") and result.engine == "compiled"
    assert result.x == pytest.approx(a_b_c := weighted_line([T**0, T, U]))
    if kind != "xarray":
        new = table_of(kind, {"t": np.array([1.0]), "u": np.array([10.0])})
        assert result.predict(new) == pytest.approx([a_b_c @ [1, 1, 10]])


@pytest.mark.parametrize("kind", ["pandas", "polars", "pyarrow"])
def test_missing_values_in_a_librarys_own_form_are_gaps(kind):
    counts = [None if row == 3 else round(value) for row, value in enumerate(100 * V)]
    table = table_of(kind, {"t": T, "n": counts})
    with pytest.raises(pf.InputError, match="y is NaN or infinite in row 3"):
        pf.fit("line", "t", "n", data=table)
    result = pf.fit("line", table["t"], table["n"], nan_policy="omit")
    assert result.x == pytest.approx(np.polyfit(np.delete(T, 3), np.delete(100 * V, 3).round(), 1))


@pytest.mark.parametrize(
    "model",
    [lambda t, a, b: a + b * t, lambda t, a, b: a + b * t["t"], lambda x, a, b: a + b * x.t],
)
def test_a_lone_predictor_comes_as_the_function_uses_it(model):
    for _ in range(2):  # the second is a repeat
        assert pf.fit(model, {"t": T}, V).x == pytest.approx(np.polyfit(T, V, 1)[::-1])


def test_predictors_by_name_in_a_batch_and_after_loading(tmp_path):
    def plane(t, u, a, b=1.0, *, c, power=None):
        return a + b * t + c * u

    fits = pf.fit_many(plane, {"t": T, "u": U}, [V, 2 * V], DV * [[1], [2]])
    expected = weighted_line([T**0, T, U])
    assert fits.x == pytest.approx(np.outer([1, 2], expected))
    fits[0].save(tmp_path / "plane")
    loaded = pf.load(tmp_path / "plane", model=plane)
    assert loaded.predict({"t": [0.0], "u": [0.0]}) == pytest.approx(expected[:1])
    with pytest.raises(pf.InputError, match="takes t and u by name"):
        fits[0].predict({"t": T})


def test_a_repeated_formula_follows_the_name_of_its_column():
    table = {"a": T, "b": T, "y": 3 * T + V - V.mean()}
    assert [pf.fit("a*b", name, "y", data=table).names for name in "abab"] == [("b",), ("a",)] * 2


def test_names_and_units_become_labels(tmp_path):
    unit = UnitRegistry()
    result = pf.fit("line", "time", "U", data={"Time": T * unit.ms, "U (mV)": V})
    result.save(tmp_path / "line")
    for own in result, pf.load(tmp_path / "line"):
        assert own.datasets[0][0].data.labels == {"x": "Time (ms)", "y": "U (mV)"}
    signal = xr.DataArray(V, {"t": T}, attrs={"long_name": "signal", "units": "V"})
    assert pf.Data(signal.t, signal).labels == {"x": "t", "y": "signal (V)"}
    assert pf.Data(pd.Series(T, name="delay"), pd.Series(V)).labels == {"x": "delay"}


@pytest.mark.parametrize(
    ("arguments", "table", "message"),
    [
        (("t", "vv"), COLUMNS, "y: There is no column 'vv'. Did you mean 'v'"),
        (("t", "v", "err"), COLUMNS, "sigma: There is no column 'err'"),
        (("1", "v"), COLUMNS, "x: There is no column '1'"),
        (("t", "v"), None, "give its table as data="),
        ((T, V), COLUMNS, "no column of it is named"),
        (("t", "v"), [T, V], "must be a DataFrame"),
        (("t", "t"), pd.DataFrame(np.c_[T, V], columns=["t", "t"]), "Several columns are called"),
        (("t", "v"), {"t": T, "v": ["high"] * 30}, "y must be an array of numbers"),
    ],
)
def test_what_is_wrong_with_a_column_is_named(arguments, table, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit("line", *arguments, data=table)
