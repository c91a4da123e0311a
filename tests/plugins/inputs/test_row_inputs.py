"""Trials, censoring, weights and named columns stay with their rows on every route."""

import json
import pickle

import attrs
import numpy as np
import pytest
from scipy.special import expit

import plugfit as pf
from plugfit_plugins.cli import main

X = np.linspace(0, 4, 24)
IS_OUT = np.arange(24) % 5 == 0


def plane(x, a, b, z):
    return a * x + b * z


def logit(x, a, b):
    return expit(a + b * (x - 2))


def with_column(rng):
    z = rng.normal(size=24)
    return {"y": rng.normal(2 * X + 3 * z, 0.1), "sigma": np.full(24, 0.1), "columns": {"z": z}}


def with_trials(rng):
    trials = rng.integers(5, 30, 24)
    return {"y": rng.binomial(trials, logit(X, 0.3, 1)), "trials": trials}


def with_limits(rng):
    y = rng.normal(X, 0.5)
    return {"y": np.maximum(y, 1), "sigma": np.full(24, 0.5), "censored": -1 * (y < 1)}


KINDS = pytest.mark.parametrize(
    ("model", "draw"),
    [
        (plane, with_column),
        ("a*x + b*z", with_column),
        (logit, with_trials),
        ("a + b*x", with_limits),
    ],
)


def each(change, *inputs):
    """The same inputs, with `change` applied to each array of all of them."""
    return {
        name: (each if name == "columns" else lambda f, *own: f(*own))(
            change, *(i[name] for i in inputs)
        )
        for name in inputs[0]
    }


def two_sets(draw):
    return [draw(np.random.default_rng(seed)) for seed in (0, 1)]


def test_a_column_is_a_second_predictor():
    inputs = with_column(np.random.default_rng(0))
    exact = np.linalg.lstsq(np.column_stack([X, inputs["columns"]["z"]]), inputs["y"])[0]
    for model in plane, "a*x + b*z", lambda x, a, b, z=1.0: a * x + b * z:
        result = pf.fit(model, X, **inputs)
        assert result.engine == "compiled" and result.names == ("a", "b")
        assert result.predict() == pytest.approx(plane(X, *exact, inputs["columns"]["z"]))
        assert result.band({"x": [1, 2], "z": 3}).value == pytest.approx(
            plane(np.r_[1, 2], *exact, 3)
        )
        with pytest.raises(pf.InputError, match="a new x needs values"):
            result.predict(X + 1)


@KINDS
def test_repeats_see_new_values(model, draw):
    rng = np.random.default_rng(0)
    for _ in range(5):
        inputs = draw(rng)
        repeated, plain = (pf.fit(model, X, **inputs, **own) for own in ({}, {"engine": "python"}))
        assert repeated.x == pytest.approx(plain.x, abs=1e-4)


def test_repeats_see_a_new_number_of_trials():
    k = np.random.default_rng(0).binomial(10, logit(X, 0, 0.2))
    for trials in 10, 10, 10, 10, 12, 14:
        result = pf.fit(logit, X, k, trials=trials, start={"a": 0, "b": 1})
        assert result.predict().mean() == pytest.approx(k.mean() / trials)


@KINDS
def test_masks_and_gaps_leave_rows_out(model, draw):
    inputs = draw(np.random.default_rng(0))
    cut = pf.fit(model, X[~IS_OUT], **each(lambda array: array[~IS_OUT], inputs))
    gaps = each(lambda array: np.where(IS_OUT, np.nan, array), inputs) | {"y": inputs["y"]}
    for result in (
        pf.fit(model, X, **inputs, mask=IS_OUT),
        pf.fit(model, X, **gaps, nan_policy="omit"),
    ):
        assert result.x == pytest.approx(cut.x)
        assert result.p_value == pytest.approx(cut.p_value, rel=1e-4)
        assert result.predict()[~IS_OUT] == pytest.approx(cut.predict())


@KINDS
def test_batches_and_joint_fits_give_each_set_its_own(model, draw):
    sets, masks = two_sets(draw), np.array([IS_OUT, IS_OUT[::-1] & (X > 2)])
    datasets = {
        label: pf.Data(X, **own, mask=m) for label, own, m in zip("pq", sets, masks, strict=True)
    }
    alone = [pf.fit(model, data) for data in datasets.values()]
    stacked = each(lambda *arrays: np.array(arrays), *sets) | {"mask": masks}
    ys = stacked.pop("y")
    for fits in pf.fit_many(model, X, ys, **stacked), pf.fit_many(model, datasets):
        assert fits.engine == "compiled"
        assert fits.x == pytest.approx(np.array([own.x for own in alone]), abs=1e-5)
        assert fits.p_value == pytest.approx([own.p_value for own in alone], rel=1e-3)
    matrix = pf.fit_joint(model, X, ys, **stacked, shared=["b"])
    labelled = pf.fit_joint(model, datasets, shared=["b"])
    assert matrix.values["b"] == pytest.approx(labelled.values["b"], abs=1e-4)
    assert matrix.errors["b"] == pytest.approx(labelled.errors["b"], rel=1e-3)


def test_a_formula_may_use_a_column_in_place_of_x():
    z, y = X**2, np.random.default_rng(0).normal(3 * X**2)
    assert pf.fit("a*z", X, y, 1, columns={"z": z}).values["a"] == pytest.approx(y @ z / (z @ z))


@pytest.mark.parametrize("inputs", [{"columns": {"z": X}}, {"censored": 0}])
def test_a_batch_refuses_data_sets_with_unlike_inputs(inputs):
    with pytest.raises(pf.InputError, match="'p' and 'q' differ in whether they have c"):
        pf.fit_many("a*x", {"p": pf.Data(X, X, 1), "q": pf.Data(X, X, 1, **inputs)})


def test_a_batch_does_not_take_predictors_for_data_sets():
    with pytest.raises(pf.InputError, match="events of several predictors"):
        pf.fit_many("exp(-a*x)", (np.ones((3, 9)),) * 2, objective="unbinned", support=(0, 2))


def test_an_impossible_row_stops_only_its_own_fit():
    ys = np.random.default_rng(0).binomial(10, logit(X, 0, 1), (3, 24))
    ys[1, 4] = 11
    with pytest.warns(pf.FitWarning, match="1 with invalid data"):
        assert pf.fit_many(logit, X, ys, trials=10).ok.tolist() == [True, False, True]


@KINDS
def test_tables_configs_and_the_command(model, draw, tmp_path, capsys):
    first, second = two_sets(draw)
    alone = pf.fit(model, X, **second)
    joined = each(lambda *arrays: np.concatenate(arrays), first, second)
    names = {name: ["z"] if name == "columns" else name for name in joined}
    table = joined | joined.pop("columns", {}) | {"t": np.tile(X, 2), "run": np.repeat([1, 2], 24)}
    table.pop("columns", None)
    by_mask = pf.fit(model, "t", **names, mask=table["run"] == 1, data=table)
    assert by_mask.x == pytest.approx(alone.x)
    assert pf.fit_many(model, pf.groups(table, "run", "t", **names)).x[1] == pytest.approx(alone.x)

    path = tmp_path / "runs.csv"
    np.savetxt(
        path, np.transpose([*table.values()]), delimiter=",", header=",".join(table), comments=""
    )
    config = {"model": model, "data": {"file": str(path), "x": "t", "by": "run", **names}}
    assert pf.run(config).x[1] == pytest.approx(alone.x)
    if isinstance(model, str):
        options = [f"--{name}={np.ravel(own)[0]}" for name, own in names.items()]
        main(["fit", str(path), f"--model={model}", "--x=t", *options, "--json"])
        both = pf.fit(model, "t", **names, data=table)
        assert json.loads(capsys.readouterr().out)["values"] == pytest.approx(both.values)


@KINDS
def test_files_and_pickles_keep_them(model, draw, tmp_path):
    result = pf.fit(model, X, **draw(np.random.default_rng(0)), mask=IS_OUT)
    result.save(tmp_path / "fit.plugfit")
    loaded = pf.load(tmp_path / "fit.plugfit", model=model if callable(model) else None)
    data, at = result.objective.data, {"x": [1.0], "z": 2.0} if draw is with_column else [1.0]
    for twin in loaded.datasets[0][0].data, pickle.loads(pickle.dumps(data)):
        np.testing.assert_equal(twin.per_row, data.per_row)
    assert loaded.band(at).error == pytest.approx(result.band(at).error)
    assert loaded.predict() == pytest.approx(result.predict())


@pytest.mark.parametrize("resampler", ["bootstrap", "jackknife"])
def test_a_column_is_resampled_as_a_predictor_is(resampler):
    inputs = with_column(np.random.default_rng(0))
    as_column = pf.fit(plane, X, **inputs)
    as_predictor = pf.fit("a*x + b*z", {"x": X, **inputs.pop("columns")}, **inputs)
    one, other = (own.resample(resampler, draws=50, seed=0) for own in (as_column, as_predictor))
    assert one.errors == pytest.approx(other.errors, rel=1e-4)


def test_a_noise_formula_reads_a_column():
    table = {"t": X, "w": 1 + X, "v": np.random.default_rng(0).normal(X, 0.1 * (1 + X))}
    result = pf.fit("a*x", "t", "v", "s*w", columns=["w"], data=table, mask=IS_OUT)
    x, y, w = (table[name][~IS_OUT] for name in "tvw")
    slope = np.sum(x * y / w**2) / np.sum(x**2 / w**2)
    assert result.values == pytest.approx({"a": slope, "s": np.std((y - slope * x) / w, mean=0)})
    assert np.all(result.band(kind="prediction").error > 0.05 * (1 + X))


def test_a_batch_of_histograms_with_two_axes():
    edges = np.linspace(0, 1, 5), np.linspace(0, 2, 7)
    counts = np.random.default_rng(0).poisson(9, (3, 4, 6))
    fits = pf.fit_many("n + 0*x[0]", edges, counts, objective="poisson", mask=counts > 99)
    assert fits.values["n"] == pytest.approx(counts.sum(axis=(1, 2)) / 2)


@attrs.frozen
class OwnSigma(pf.DataObjective):
    kind = "residuals"

    def terms(self, values):
        return (self.data.y - self.predict(values)) / self.data.columns["noise"]


def test_an_outsiders_objective_reads_columns_and_others_are_refused():
    noise = np.linspace(0.1, 0.5, 24)
    y = np.random.default_rng(0).normal(X, noise)
    result = pf.fit("a*x", X, y, columns={"noise": noise}, objective=OwnSigma, mask=IS_OUT)
    assert result.engine == "compiled"
    assert result.x == pytest.approx(pf.fit("a*x", X, y, noise, mask=IS_OUT).x)
    for objective in OwnSigma, "chi2":
        with pytest.raises(pf.InputError, match=r"Nothing uses columns\['spare'\]"):
            pf.fit("a*x", X, y, columns={"spare": X, "noise": noise}, objective=objective)


@pytest.mark.parametrize(
    ("x", "given", "expected"),
    [
        (X, {"support": [(3, None), (0, 1), (1, 2)]}, ((0, 2), (3, np.inf))),
        (X, {"support": [(0, 4)]}, (0, 4)),
        (X, {"support": (0, 4), "ranges": [(None, 1), (3, 9)]}, ((0, 1), (3, 4))),
        ((X, X), {"support": ((0, 4), [(2, 3), (0, 1)])}, ((0, 4), ((0, 1), (2, 3)))),
        ({"p": X, "q": X}, {"support": {"q": (0, 5), "p": (0, 4)}}, ((0, 4), (0, 5))),
    ],
)
def test_the_support_has_one_form(x, given, expected):
    assert pf.Data(x, **given).support == expected


def test_a_histogram_with_two_axes_keeps_each_bins_edges():
    counts, across, up = np.histogram2d(*np.random.default_rng(0).normal(size=(2, 300)), (4, 5))
    data = pf.Data((across, up), counts, mask=counts < 5)
    rows, columns = np.nonzero(counts >= 5)
    np.testing.assert_equal(
        data.edges, ((across[rows], up[columns]), (across[rows + 1], up[columns + 1]))
    )


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"columns": X}, "columns must be a dict"),
        ({"columns": {"z": X[1:]}}, r"columns\['z'\] has length 23"),
        ({"columns": {"z": X * np.nan}}, r"columns\['z'\] is NaN"),
        ({"columns": ["z"]}, "give its table"),
        ({"x": (X, X[:4]), "y": np.ones((3, 23))}, "edges for 23 × 3 bins"),
        ({"x": {"u": X, "v": X}, "y": np.ones((23, 23))}, "as a tuple"),
        ({"variances": -X}, "variances is negative"),
        ({"x": (X, X), "y": None, "support": (0, 1)}, "each of the 2 predictors"),
    ],
)
def test_refusals(inputs, message):
    with pytest.raises(pf.InputError, match=message):
        pf.Data(**{"x": X, "y": X} | inputs)
