"""A long table split into groups, and a fit of each."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.integrate import solve_ivp
from scipy.optimize import curve_fit

import plugfit as pf
from plugfit_plugins.batches import chunks
from tests.plugins.tables.test_columns import KINDS, table_of

pytestmark = pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
START = {"amp": 4.0, "tau": 2.0}


def decay(t, amp, tau):
    return amp * np.exp(-t / tau)


def long_table(seed=0, groups=12, model=decay, lengths=(5, 70)):
    """With the groups' rows mixed, and each group's in order of time."""
    rng, parts = np.random.default_rng(seed), []
    for place in range(groups):
        t = np.sort(rng.uniform(0, 8, rng.integers(*lengths)))
        dv = rng.uniform(0.03, 0.06, len(t))
        v = model(t, rng.uniform(3, 6), rng.uniform(1, 3)) + rng.normal(0, dv)
        parts.append(pd.DataFrame({"well": f"w{place}", "t": t, "v": v, "dv": dv}))
    return pd.concat(parts).sort_values("t", ignore_index=True)


def assert_as_scipy(fits, table, model=decay, sigma=True, skip=()):
    for label, rows in table.groupby("well"):
        if label not in skip:
            given = {"sigma": rows.dv.to_numpy(), "absolute_sigma": True} if sigma else {}
            t, v = rows.t.to_numpy(), rows.v.to_numpy()
            values, covariance = curve_fit(model, t, v, [4, 2], **given, xtol=1e-13, ftol=1e-13)
            place, errors = fits.labels.index(label), np.sqrt(covariance.diagonal())
            assert np.all(np.abs(fits.x[place] - values) < 2e-3 * errors), label
            assert fits.x_errors[place] == pytest.approx(errors, rel=2e-3), label
            assert fits.dof[place] == len(rows) - 2


@pytest.mark.parametrize("kind", KINDS)
def test_groups_hold_their_rows_in_order_of_appearance(kind):
    frame = long_table()
    columns = {name: np.array(frame[name].tolist()) for name in frame}
    groups = pf.groups(table_of(kind, columns), "well", "t", "v", "dv")
    assert isinstance(groups, dict) and list(groups) == list(frame.well.unique())
    for label, rows in frame.groupby("well"):
        data = groups[label]
        assert np.array_equal([data.x, data.y, data.sigma], rows[["t", "v", "dv"]].T)
        assert data.labels == {"x": "t", "y": "v"} and not data.y.flags.writeable


@pytest.mark.parametrize(
    "first_use",
    [
        copy.copy,
        copy.deepcopy,
        lambda data: pickle.loads(pickle.dumps(data)),
        lambda data: data.replace(y=data.y),
        lambda data: pf.fit(decay, data, start=START).objective.data,
        lambda data: repr(data) and len(data) and data,
    ],
)
def test_a_group_is_whole_at_its_first_use(first_use):
    table = long_table()
    data = first_use(pf.groups(table, "well", "t", "v", "dv", ranges=(0, 6))["w3"])
    rows = table[table.well == "w3"]
    assert type(data) is pf.Data and data.omitted == (rows.t > 6).sum() > 0
    assert np.array_equal(data.y, rows.v[rows.t <= 6]) and np.array_equal(data.whole.x, rows.t)


def test_threads_may_look_at_the_same_groups():
    table = long_table(groups=300)
    groups = pf.groups(table, "well", "t", "v")
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda _: [data.y.sum() for data in groups.values()], range(4)))
    expected = table.groupby("well", sort=False).v.sum()
    assert np.allclose(totals, expected.to_numpy())


def _ripple(t, slope, size, frequency):
    return slope * t + size * np.sin(frequency * t)


@pytest.mark.parametrize("are_groups", [False, True])
def test_each_fit_of_a_batch_has_its_residuals_read_in_the_order_of_its_own_x(are_groups):
    """Only then do they show that the first minimum is not the best."""
    rng = np.random.default_rng(0)
    ts = rng.uniform(0, 8, (30, 80))
    vs = _ripple(ts, 1, 1, 3) + rng.normal(0, 0.02, ts.shape)
    start = {"slope": 1, "size": 1, "frequency": 1.9}
    if are_groups:
        datasets = {i: pf.Data(ts[i, i // 2 :], vs[i, i // 2 :]) for i in range(30)}
        fits = pf.fit_many(_ripple, datasets, start=start)
    else:
        fits = pf.fit_many(_ripple, ts, vs, start=start)
    assert np.abs(fits.values["frequency"]) == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sigma", ["dv", None])
@pytest.mark.parametrize("engine", ["auto", "python"])
def test_groups_of_unequal_length_get_scipys_answers(seed, sigma, engine):
    table = long_table(seed)
    groups = pf.groups(table, "well", "t", "v", sigma)
    fits = pf.fit_many(decay, groups, start=START, engine=engine)
    assert_as_scipy(fits, table, sigma=sigma)
    alone = [pf.fit(decay, data, start=START) for data in groups.values()]
    assert fits.ok.tolist() == [result.ok for result in alone]
    assert fits["w3"].objective.data.omitted == 0
    assert fits["w3"].x == pytest.approx(fits.x[fits.labels.index("w3")])


def test_many_lengths_run_in_a_few_lockstep_batches(monkeypatch):
    sizes, in_lockstep = [], chunks.in_lockstep

    def noting(job, chunk, answers):
        sizes.append(len(chunk.starts))
        return in_lockstep(job, chunk, answers)

    monkeypatch.setattr(chunks, "in_lockstep", noting)
    monkeypatch.delattr(chunks, "solve_one")
    pf.fit_many(decay, pf.groups(long_table(groups=200), "well", "t", "v", "dv"), start=START)
    assert sum(sizes) == 200 and len(sizes) <= 5


def _from_the_middle(t, amp, tau):
    return amp * np.exp(-(t - t.mean()) / tau)


def _hidden_at_the_start(t, amp, tau):
    return decay(t, amp, tau) + (amp - 4) * t[-1] / len(t)


def _solved(t, amp, tau):
    return solve_ivp(lambda _, y: -y / tau, (0, 8), [amp], t_eval=t, rtol=1e-11, atol=1e-13).y[0]


@pytest.mark.parametrize("model", [_from_the_middle, _hidden_at_the_start, _solved])
def test_a_model_that_is_not_pointwise_gets_each_groups_own_x(model):
    table = long_table(groups=5, model=model, lengths=(17, 31))
    fits = pf.fit_many(model, pf.groups(table, "well", "t", "v", "dv"), start=START)
    assert_as_scipy(fits, table, model)


def test_such_a_model_gets_the_points_that_are_left_out_too():
    table = long_table(groups=4, model=_from_the_middle)
    groups = pf.groups(table, "well", "t", "v", "dv", ranges=(0, 6))
    fits = pf.fit_many(_from_the_middle, groups, start=START)
    for label, rows in table.groupby("well"):
        t, kept = rows.t.to_numpy(), rows[rows.t <= 6]

        def cut(_, amp, tau, t=t):
            return _from_the_middle(t, amp, tau)[t <= 6]

        expected = curve_fit(cut, kept.t, kept.v, [4, 2], kept.dv)[0]
        assert fits.x[fits.labels.index(label)] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("where", ["groups", "fit_many"])
def test_gaps_are_left_out_on_request(where):
    table = long_table(lengths=(10, 40))
    table.loc[table.index[table.well == "w0"][0], "v"] = np.nan
    table.loc[::37, "v"] = np.nan
    first, second = (
        {"nan_policy": "omit"} if where == own else {} for own in ("groups", "fit_many")
    )
    fits = pf.fit_many(
        decay, pf.groups(table, "well", "t", "v", "dv", **first), start=START, **second
    )
    assert_as_scipy(fits, table.dropna())
    assert fits.to_pandas().index.name == "well"
    assert fits["w0"].objective.data.omitted == table.v[table.well == "w0"].isna().sum() > 0
    strict = pf.fit_many(decay, pf.groups(table, "well", "t", "v", "dv"), start=START)
    assert "y is NaN or infinite in row" in strict["w0"].flags[0]


def test_a_dict_that_has_been_changed_is_fitted_as_it_is():
    table = long_table()
    groups = pf.groups(table, "well", "t", "v", "dv")
    groups["w1"], groups["w2"] = groups["w2"], groups["w1"]
    del groups["w3"]
    swapped = table[table.well != "w3"].replace({"w1": "w2", "w2": "w1"})
    assert_as_scipy(pf.fit_many(decay, groups, start=START), swapped)


def test_a_masked_column_leaves_its_points_out():
    table = long_table(lengths=(10, 40))
    columns = {**table, "v": np.ma.array(table.v, mask=table.index % 5 == 0)}
    fits = pf.fit_many(decay, pf.groups(columns, "well", "t", "v", "dv"), start=START)
    assert_as_scipy(fits, table[table.index % 5 > 0])


def test_one_bad_group_stops_no_other_and_says_why():
    table = long_table()
    table.loc[table.index[table.well == "w1"][2], "dv"] = 0
    table.loc[table.well == "w4", "v"] = 1.0
    table = pd.concat([table, pd.DataFrame({"well": ["short"], "t": 1.0, "v": 2.0, "dv": 0.1})])
    groups = pf.groups(table, "well", "t", "v", "dv")
    with pytest.warns(pf.FitWarning) as caught:
        fits = pf.fit_many(decay, groups, start=START)
    warning = str(caught[0].message)
    assert "In w1: sigma is zero or negative in row 2" in warning
    assert "fewer points than parameters (short)" in warning and "saturated (w4)" in warning
    assert_as_scipy(fits, table, skip=("w1", "w4", "short"))
    assert "1 data points cannot determine 2" in fits["short"].flags[0]
    frame = fits.to_pandas()
    assert frame.tau[["w1", "short"]].isna().all() and frame.ok.sum() == 10
    assert np.isnan(fits.derive("amp*tau").value).sum() == 3
    for fit_again in (
        lambda: pf.fit(decay, groups["w1"]),
        lambda: pf.fit_joint(decay, groups, shared="tau"),
    ):
        with pytest.raises(pf.InputError, match="sigma is zero or negative"):
            fit_again()


def test_a_group_that_the_objective_refuses_stops_no_other():
    rng, t = np.random.default_rng(1), np.linspace(0, 8, 40)
    groups = {n: pf.Data(t[:n], rng.poisson(decay(t[:n], 100, 2))) for n in (10, 20, 21)}
    groups[40] = pf.Data(t, rng.poisson(decay(t, 100, 2)) - 5)
    fits = pf.fit_many("exponential", groups, objective="poisson")
    assert fits.ok.tolist() == [True, True, True, False] and "negative" in fits[40].flags[0]
    assert fits[20].x == pytest.approx(pf.fit("exponential", groups[20], objective="poisson").x)


def test_data_sets_of_any_form_may_be_mixed():
    rng, t = np.random.default_rng(2), np.linspace(0, 8, 20)
    covariance = 0.01 * np.exp(-np.abs(t - t[:, None]))
    y = decay(t, 5, 2) + rng.multivariate_normal(0 * t, covariance, 5)
    groups = {
        "bare": pf.Data(t, y[0]),
        "sigma": pf.Data(t, y[1], 0.1),
        "covariance": pf.Data(t, y[2], covariance=covariance),
        "another": pf.Data(t, y[3], covariance=2 * covariance, mask=t > 7),
        "masked": pf.Data(t, y[4], 0.1, mask=t < 1),
    }
    fits = pf.fit_many(decay, groups, start=START)
    for place, data in enumerate(groups.values()):
        alone = pf.fit(decay, data, start=START)
        assert fits.x[place] == pytest.approx(alone.x)
        assert fits.x_errors[place] == pytest.approx(
            alone.x * 0 + [*alone.errors.values()], rel=1e-4
        )
        assert fits.p_value[place] == pytest.approx(alone.p_value or np.nan, nan_ok=True)


def test_groups_of_events():
    rng = np.random.default_rng(3)
    table = {"run": rng.integers(0, 4, 400), "mass": rng.normal(3, 0.5, 400)}
    groups = pf.groups(table, "run", "mass", support=(-9, 15))
    fits = pf.fit_many("gaussian", groups, objective="unbinned")
    expected = pd.DataFrame(table).groupby("run").mass.mean()
    assert fits.to_pandas().center.sort_index().to_numpy() == pytest.approx(expected, rel=1e-5)


def test_starts_and_fixed_values_by_label():
    table = long_table()
    groups = pf.groups(table, "well", "t", "v")
    taus = pd.Series(np.linspace(1, 3, 12), [f"w{place}" for place in range(12)])
    for fixed in taus, taus.to_dict(), taus[list(groups)].to_numpy():
        frame = pf.fit_many(decay, groups, fixed={"tau": fixed}).to_pandas()
        for label, rows in table.groupby("well"):
            shape = np.exp(-rows.t / taus[label])
            assert frame.amp[label] == pytest.approx(shape @ rows.v / (shape @ shape))
            assert frame.tau[label] == taus[label]
    with pytest.raises(pf.InputError, match="no value for 'w0'"):
        pf.fit_many(decay, groups, fixed={"tau": taus[1:]})


@pytest.mark.parametrize("by", ["well", ["plate", "well"], "plate"])
def test_labels_reach_tables_and_files(by, tmp_path):
    table = long_table(groups=4).assign(plate=lambda rows: 7 + rows.index % 2)
    fits = pf.fit_many("exponential", pf.groups(table, by, "t", "v"))
    fits.save(tmp_path / "fits")
    fits.to_csv(tmp_path / "fits.csv")
    expected = table.groupby(by, sort=False).size() - 2
    written = pd.read_csv(tmp_path / "fits.csv", index_col=by)
    for frame in fits.to_pandas(), pf.load(tmp_path / "fits").to_pandas(), written:
        pd.testing.assert_series_equal(frame.dof, expected, check_names=False, check_dtype=False)
    assert fits[expected.index[1]].dof == expected.iloc[1]
    assert [result.dof for result in fits] == expected.tolist()
    with pytest.raises(KeyError, match="no data set 0"):
        fits[0]


def test_a_joint_fit_takes_groups():
    table = long_table(groups=3)
    result = pf.fit_joint("amp*exp(-t/tau)", pf.groups(table, "well", "t", "v", "dv"), shared="tau")
    wells = table.well.str[1:].astype(int).to_numpy()

    def stacked(t, tau, *amps):
        return decay(t, np.array(amps)[wells], tau)

    expected = curve_fit(stacked, table.t, table.v, [2, 4, 4, 4], table.dv)[0]
    found = [result.values[name] for name in ("tau", "w0_amp", "w1_amp", "w2_amp")]
    assert found == pytest.approx(expected, rel=1e-5)


def test_a_cube_gives_maps_with_its_coordinates(tmp_path):
    t, taus = np.linspace(0, 8, 20), np.linspace(1, 3, 6).reshape(2, 3)
    coords = {"t": t, "row": ["a", "b"], "depth": [0.5, 1.5, 2.5]}
    cube = xr.DataArray(decay(t[:, None, None], 5, taus), coords, ("t", "row", "depth"))
    fits = pf.fit_many(decay, cube.t, cube, 0.1, start=START)
    assert fits.values["tau"].sel(row="b", depth=1.5).item() == pytest.approx(taus[1, 1])
    assert fits.errors["tau"].dims == ("row", "depth")
    fits.save(tmp_path / "cube")
    for own in fits, pf.load(tmp_path / "cube"):
        assert own.to_pandas().tau["a", 2.5] == pytest.approx(taus[0, 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: pf.groups(t, "wel", "t", "v"), "by: There is no column 'wel'. Did you mean"),
        (lambda t: pf.groups(t, "well", "t", "v", errors="dv"), "no argument 'errors'"),
        (lambda t: pf.groups(t[:0], "well", "t", "v"), "no rows"),
        (lambda t: pf.groups(t, "well", "t", "v", [1, 2]), "sigma has shape"),
        (lambda t: pf.groups(t.mask(t == "w1"), "well", "t", "v"), "well is missing in rows"),
        (lambda t: pf.fit_many(decay, pf.groups(t, "well", "t", "v"), sigma=1), "sigma must be"),
        (lambda t: pf.fit_many(decay, pf.groups(t, "well", "t", "v", 0)), "sigma is zero or neg"),
        (lambda t: pf.fit_many(decay, pf.groups(t, "t", "t", "v")), "1 point, which cannot"),
        (lambda t: pf.fit_many(decay, {}), "no data sets"),
        (lambda t: pf.fit_many(decay, {"a": t}), "'a' must be a plugfit.Data"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(pf.InputError, match=message):
        call(long_table(groups=3))


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_a_joint_fit_takes_fixed_values_by_label(kind):
    table, amps = long_table(groups=3), {"w2": 5.0, "w0": 4.0, "w1": 3.0}
    groups = pf.groups(table, "well", "t", "v", "dv")
    result = pf.fit_joint(decay, groups, shared="tau", start={"tau": 2}, fixed={"amp": kind(amps)})
    amp = table.well.map(amps)
    expected = curve_fit(lambda t, tau: decay(t, amp, tau), table.t, table.v, [2], table.dv)[0]
    assert result.x == pytest.approx(expected, rel=1e-4)


def test_a_formula_takes_any_label_in_backticks():
    table = long_table(groups=2).replace({"w0": "5-FU", "w1": "cpd (2<3"})
    groups = pf.groups(table, "well", "t", "v", "dv")
    first, second = (
        curve_fit(decay, own.x, own.y, [4, 2], own.sigma)[0][1]
        for own in (groups["5-FU"], groups["cpd (2<3"])
    )
    ratio = "`5-FU_tau`/`cpd (2<3_tau`"
    result = pf.fit_joint(decay, groups, start=START)
    assert result.derive(ratio).value == pytest.approx(first / second, rel=1e-5)
    assert f"{result.profile(ratio):.3f}".startswith(f"{first / second:.3f} -0.0")
    result = pf.fit_joint(decay, groups, start=START, constraints=[f"{ratio} == 2"])
    assert result.values["5-FU_tau"] == pytest.approx(2 * result.values["cpd (2<3_tau"])


@pytest.mark.parametrize("fit", [pf.fit_many, pf.fit_joint])
def test_names_of_columns_are_sent_to_groups(fit):
    with pytest.raises(pf.InputError, match=r"plugfit\.groups\(table"):
        fit(decay, "t", "v", data=long_table(), by="well")
