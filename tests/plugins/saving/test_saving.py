import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import stats

import plugfit as pf

SAVED = Path(__file__).parent / "saved"
X = np.linspace(0, 8, 30)
Y = 5 * np.exp(-X / 2) + np.random.default_rng(0).normal(0, 0.1, 30)
COUNTS = np.random.default_rng(1).poisson(50 * np.exp(-X / 3))


def decay(t, amp, tau):
    return amp * np.exp(-t / tau)


FITS = {
    "formula": lambda: pf.fit(
        "a*exp(-x/tau) + c", X, Y, 0.1, tied={"c": "a/1000"}, priors={"tau": stats.norm(2, 1)}
    ),
    "function": lambda: pf.fit(decay, X, Y, fixed={"amp": 5}, keep_path=True),
    "registered": lambda: pf.fit("exponential + constant", X + 1.8e9, Y),
    "array": lambda: pf.fit("c[0] + c[1]*t", {"t": X}, Y, start={"c": [1, 1]}),
    "complex": lambda: pf.fit("a/(1 + 1j*x*tau)", X, 5 / (1 + 2j * X) + 0.01 * Y),
    "histogram": lambda: pf.fit("a*exp(-x/tau)", np.append(X, 8.3), COUNTS, objective="poisson"),
    "events": lambda: pf.fit("exp(-x/tau)", X**2 / 8, objective="unbinned", support=(0, None)),
    "joint": lambda: pf.fit_joint(
        "a*exp(-x/tau)", {"p": pf.Data(X, Y), "q": pf.Data(X, 2 * Y)}, shared=["tau"]
    ),
    "robust": lambda: pf.fit(decay, X, Y, objective="huber"),
    "bare": lambda: pf.minimize(lambda v: np.sum((v - 1) ** 2), start=[0, 0]),
    "flagged": lambda: pf.fit("a + b + c*x", X, Y, 0.1),
}


def again(item, tmp_path, **options):
    item.save(tmp_path / "fit.plugfit")
    return pf.load(tmp_path / "fit.plugfit", **options)


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
@pytest.mark.parametrize("kind", FITS)
def test_a_result_comes_back_whole(kind, tmp_path):
    result = FITS[kind]()
    loaded = again(again(result, tmp_path), tmp_path)
    assert str(loaded) == str(result)
    for name in (
        "values",
        "errors",
        "covariance",
        "x",
        "names",
        "ok",
        "flags",
        "chi2",
        "p_value",
        "aic",
        "bic",
        "details",
    ):
        assert_equal(getattr(loaded, name), getattr(result, name))
    quantity = f"2*{result.names[-1]}"
    assert_allclose(loaded.derive(quantity).error, result.derive(quantity).error)
    dataset = "q" if kind == "joint" else None
    if kind != "bare":
        assert_array_equal(loaded.predict(dataset=dataset), result.predict(dataset=dataset))
    if kind not in ("bare", "function", "robust"):
        new = {"t": X[:3]} if kind == "array" else result.datasets[0][0].data.x[:3] + 0.1
        assert_allclose(loaded.predict(new, dataset), result.predict(new, dataset))
        if kind not in ("events", "flagged"):
            assert_allclose(
                loaded.band(new, 0.9, dataset=dataset).high,
                result.band(new, 0.9, dataset=dataset).high,
            )


def test_a_function_is_not_saved_but_can_be_given_back(tmp_path):
    result = FITS["function"]()
    with pytest.raises(pf.InputError, match="model=that_function"):
        again(result, tmp_path).predict([1.0])
    with pytest.raises(pf.InputError, match="another one"):
        again(result, tmp_path, model=lambda t, amp, tau: amp - t / tau)
    assert again(result, tmp_path, model=decay).band(1.5).error == pytest.approx(
        result.band(1.5).error
    )
    assert_array_equal(again(result, tmp_path).smooth_band()[1].low, result.smooth_band()[1].low)


def test_the_seed_options_and_versions_are_recorded(tmp_path):
    options = {"bounds": {"amp": (0, 9), "tau": (0.1, 9)}, "optimizer": {"name": "annealing"}}
    result = pf.fit(decay, X, Y, **options)
    record = again(result, tmp_path).provenance
    assert record["versions"]["numpy"] == np.__version__
    assert record["options"]["bounds"] == {"amp": [0, 9], "tau": [0.1, 9]}
    assert_array_equal(pf.fit(decay, X, Y, seed=record["seed"], **options).x, result.x)


@pytest.mark.parametrize(
    "strategy", ["jackknife", "simulate", {"name": "bootstrap", "interval": "bca"}, "mcmc"]
)
def test_samples_come_back_whole(strategy, tmp_path):
    result = FITS["formula"]()
    samples = result.resample(strategy, seed=4)
    for loaded in again(samples, tmp_path), again(result.with_samples(samples), tmp_path).samples:
        assert str(loaded) == str(samples) and loaded.seed == 4
        assert tuple(loaded.derive("a/tau", 0.9)) == tuple(samples.derive("a/tau", 0.9))
        assert_equal(dict(loaded.details), dict(samples.details))


def test_a_batch_comes_back_whole(tmp_path):
    with pytest.warns(pf.FitWarning):
        fits = pf.fit_many(decay, X, np.array([[Y, 0 * Y], [Y + 0.01, Y * np.nan]]), 0.1)
    loaded = again(fits, tmp_path)
    assert str(loaded) == str(fits)
    assert loaded.to_pandas().equals(fits.to_pandas())


def test_files_of_format_1_still_open():
    """They hold y = 1, 3, 2, 5 at x = 0, 1, 2, 3 with σ = 1, fitted by "a + b*x"."""
    result = pf.load(SAVED / "result-1.plugfit")
    assert result.values == pytest.approx({"a": 1.1, "b": 1.1})
    assert result.errors == pytest.approx({"a": 0.7**0.5, "b": 0.2**0.5})
    assert (result.chi2, result.predict(10.0), result.band(1.5).error) == pytest.approx(
        (2.7, 12.1, 0.5)
    )
    assert result.samples.draws["b"] == pytest.approx([1, 17 / 14, 9 / 7, 0.5])
    assert pf.load(SAVED / "samples-1.plugfit").errors == result.samples.errors
    fits = pf.load(SAVED / "fits-1.plugfit")  # with a second row of zeros
    assert fits.values["b"][0] == pytest.approx(1.1) and fits.flags[
        "dead or saturated"
    ].tolist() == [False, True]


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path, result = tmp_path / "fit.plugfit", FITS["formula"]()
    path.write_text("old")
    monkeypatch.setattr(
        np.lib.format,
        "write_array",
        lambda *_, **__: (_ for _ in ()).throw(OSError(28, "No space left")),
    )
    with pytest.raises(pf.InputError, match="No space left"):
        result.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def rewritten(tmp_path, change):
    with (
        zipfile.ZipFile(SAVED / "result-1.plugfit") as old,
        zipfile.ZipFile(tmp_path / "new", "w") as new,
    ):
        document = json.loads(old.read("document.json"))
        change(document)
        for name in old.namelist():
            new.writestr(name, json.dumps(document) if name == "document.json" else old.read(name))
    return tmp_path / "new"


def test_newer_foreign_and_missing_files(tmp_path):
    with pytest.raises(pf.InputError, match="newer plugfit"):
        pf.load(rewritten(tmp_path, lambda document: document.update(version=3)))
    with pytest.raises(pf.InputError, match="damaged"):
        pf.load(rewritten(tmp_path, lambda document: document["result"].pop("errors")))
    with pytest.raises(pf.InputError, match="not a file that plugfit saved"):
        pf.load(__file__)
    with pytest.raises(pf.InputError, match="no file"):
        pf.load(tmp_path / "absent")


def test_damage_is_refused_or_harmless(tmp_path):
    rng, good = np.random.default_rng(2), (SAVED / "result-1.plugfit").read_bytes()
    expected, refused = str(pf.load(SAVED / "result-1.plugfit")), 0
    for trial in range(200):
        damaged = bytearray(good[: rng.integers(len(good))] if trial % 4 == 0 else good)
        if trial % 4:
            damaged[rng.integers(len(good))] ^= 1 << int(rng.integers(8))
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            assert str(pf.load(tmp_path / "damaged")) == expected
        except pf.InputError:
            refused += 1
    assert refused > 150


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    result = pf.fit_joint("a + b*x", {"=cmd()": pf.Data(X, Y)})
    result.to_csv(tmp_path / "fit.csv")
    name, value, _ = (tmp_path / "fit.csv").read_text().splitlines()[2].split(",")
    assert (name, float(value)) == ("'=cmd()_b", result.x[1])


def test_a_loaded_fit_is_ranked_beside_a_live_one(tmp_path):
    x, y = np.array([1.0, 2, 3, 4]), np.array([2.1, 3.9, 6.2, 7.8])
    pf.fit("a*x", x, y, 0.3).save(tmp_path / "line.plugfit")
    with pytest.warns(pf.FitWarning):
        square = pf.fit("a*x**2", x, y, 0.3)
    ranking = pf.compare(line=pf.load(tmp_path / "line.plugfit"), square=square)
    chi2 = [(y @ y - (f @ y) ** 2 / (f @ f)) / 0.3**2 for f in (x, x**2)]
    assert ranking.best == "line"
    assert ranking["square"]["delta_aic"] == pytest.approx(chi2[1] - chi2[0])


@pytest.mark.parametrize("roles", [{"fixed": {"d": 0}}, {"tied": {"d": "b - c"}}])
def test_second_order_errors_are_the_same_when_loaded(roles, tmp_path):
    x = np.linspace(0, 2, 30)
    live = pf.fit("a + b*x + c*x**2 + d*x**3", x, 1 + np.cos(x * x * 90) / 7, 0.1, **roles)
    live.save(tmp_path / "fit.plugfit")
    loaded = pf.load(tmp_path / "fit.plugfit")
    for formula in "b**2 + c**2", "(b + 10*c)**2", "d*b":
        assert loaded.derive(formula).error == pytest.approx(live.derive(formula).error, rel=1e-9)
