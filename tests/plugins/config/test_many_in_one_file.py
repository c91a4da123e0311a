"""Long and wide tables, from configs and from the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

import plugfit as pf
from plugfit_plugins.cli import main

T, RNG = np.linspace(0, 8, 20), np.random.default_rng(0)
YS = np.outer([3, 4, 5], np.exp(-T / 2)) + RNG.normal(0, 0.05, (3, 20))
MODEL = "amp*exp(-t/tau)"


def decay(t, amp, tau):
    return amp * np.exp(-t / tau)


EACH = np.array([curve_fit(decay, T, y)[0] for y in YS])
SHARED = curve_fit(
    lambda t, tau, *amps: decay(t, np.c_[amps].T, tau).ravel(), T, YS.ravel(), [1] * 4
)[0]


@pytest.fixture
def long(tmp_path):
    columns = {"plate": np.repeat([7, 8, 9], 20), "t": np.tile(T, 3), "v": YS.ravel()}
    pd.DataFrame(columns).assign(drug=np.repeat([*"abc"], 20)).to_csv(
        tmp_path / "l.csv", index=False
    )
    return str(tmp_path / "l.csv")


@pytest.fixture
def wide(tmp_path):
    columns = {"t": T, **dict(zip(["A [V]", "B [V]", "C [V]"], YS, strict=True)), "dv": 0.05}
    pd.DataFrame(columns).to_csv(tmp_path / "w.csv", index=False)
    return str(tmp_path / "w.csv")


@pytest.mark.parametrize(
    ("by", "labels"),
    [("drug", "abc"), (1, (7, 8, 9)), (["plate", "drug"], [(7, "a"), (8, "b"), (9, "c")])],
)
def test_a_fit_for_each_group(long, by, labels):
    fits = pf.run({"model": MODEL, "data": {"file": long, "x": "t", "y": "v"}, "by": by})
    assert fits.labels == tuple(labels) and fits.x == pytest.approx(EACH, rel=1e-5)


def test_groups_that_share_a_parameter(long):
    config = {"model": MODEL, "data": {"file": long, "x": "t", "y": "v", "by": "plate"}}
    result = pf.run(config, shared="tau", scatter="pooled")
    names = "tau", "7_amp", "8_amp", "9_amp"
    assert [result.values[name] for name in names] == pytest.approx(SHARED, rel=1e-5)


@pytest.mark.parametrize("y", ["*", "* [V]", ["A", "B", 4]])
def test_a_curve_in_each_column(wide, y):
    config = {"model": MODEL, "data": {"file": wide, "x": "t", "y": y, "sigma": "dv"}}
    assert pf.run(config)["B [V]"].x == pytest.approx(EACH[1], rel=1e-5)
    result = pf.run(config, shared="tau")
    assert [result.values["tau"], *result.values["amp"]] == pytest.approx(SHARED, rel=1e-5)


def test_the_command_writes_a_row_for_each_group(long, tmp_path, capsys):
    files = {name: tmp_path / f"out.{name}" for name in ("csv", "save", "png")}
    command = ["fit", long, "--model", MODEL, "--x", "t", "--y", "v", "--by", "drug"]
    outputs = ["--csv", files["csv"], "--save", files["save"], "--plot", files["png"]]
    assert main([*command, *map(str, outputs)]) == 0
    assert "All 3 fits are ok" in capsys.readouterr().out and files["png"].stat().st_size
    assert pd.read_csv(files["csv"], index_col="drug").tau["c"] == pytest.approx(
        EACH[2, 1], rel=1e-5
    )
    assert pf.load(files["save"]).labels == ("a", "b", "c")
    with open(long, "a") as file:
        file.write("9,1.0,2.0,lone\n")
    assert main([*command, "--json"]) == 1
    printed = json.loads(capsys.readouterr().out)
    assert printed["labels"][3] == "lone" and "fewer points" in printed["fits"]["flags"][3]
    assert printed["fits"]["tau"] == [*map(pytest.approx, EACH[:, 1], [1e-5] * 3), None]


def test_the_command_makes_a_global_fit(wide, capsys):
    columns = ["--x", "t", "--y", "*", "--sigma", "dv"]
    assert main(["fit", wide, "--model", MODEL, *columns, "--shared", "tau", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["values"]["amp"] == pytest.approx(
        SHARED[1:], rel=1e-5
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"by": "drugs"}, "data.by: There is no column 'drugs'"),
        ({"by": "drug", "resample": "bootstrap"}, "resample: It is for one fit"),
        ({"by": "drug", "output": {"html": "a.html"}}, "output.html: It is for one fit"),
        ({"y": "w*"}, "data.y: No column matches"),
        ({"y": "*"}, "data.y: The column 'drug' holds text"),
        ({"y": ["v", "plate"], "by": "drug"}, "data.by: It groups the rows of one column"),
        ({"by": "drug", "start": {"tua": 1}}, "start.tua: "),
    ],
)
def test_refusals(long, changes, message):
    with pytest.raises(pf.InputError, match=message):
        pf.run({"model": MODEL, "data": long, "x": "t", "y": "v"} | changes)


def test_fixed_values_by_label(long):
    data = {"file": long, "x": "t", "y": "v", "by": "plate"}
    amps = dict(zip(("7", "8", "9"), EACH[:, 0].tolist(), strict=True))
    fits = pf.run({"model": MODEL, "data": data, "fixed": {"amp": amps}})
    assert fits.values["tau"] == pytest.approx(EACH[:, 1], rel=1e-5)


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
def test_a_pattern_leaves_out_the_column_of_a_response(tmp_path):
    columns = {"t": T, "first": YS[0], "irf": np.exp(-((T - 1) ** 2)), "second": YS[1]}
    pd.DataFrame(columns).to_csv(tmp_path / "w.csv", index=False)
    model = [{"name": "convolved", "model": "exponential", "response": "irf"}, "constant"]
    fits = pf.run({"model": model, "data": {"file": str(tmp_path / "w.csv"), "x": "t", "y": "*"}})
    assert fits.labels == ("first", "second")
