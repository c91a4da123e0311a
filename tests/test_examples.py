"""Each example script, against the truth that it simulated or a formula."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import plugfit as pf
from tests import reference

EXAMPLES = Path(__file__).parents[1] / "examples"
DESIGN = np.column_stack([np.linspace(0, 1, 50), np.ones(50)])
LINE_COVARIANCE = 0.2**2 * np.linalg.inv(DESIGN.T @ DESIGN)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def script(name, figures=1, arguments=()):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        names = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        assert capsys.readouterr().out.strip()
        assert len(list(tmp_path.glob("*.png"))) == figures
        return names

    monkeypatch.chdir(tmp_path)
    return script


def assert_recovers(fit, **truth):
    assert fit.ok
    for name, value in truth.items():
        estimate = fit.interval(name)
        assert abs(estimate.value - value) < 3 * estimate.error < 0.5 * max(value, 2), name


def test_every_script_is_tested_and_listed():
    tests, table = Path(__file__).read_text(), (EXAMPLES / "README.md").read_text()
    for script in EXAMPLES.glob("*.py"):
        assert f'run("{script.stem}"' in tests
        assert f"`{script.name}`" in table


def test_simulated_line(run):
    got = run("exercise1_simulate")
    assert got["truth"].chi2 == approx(np.sum((got["y"] - got["x"]) ** 2) / 0.2**2)
    assert got["truth"].dof == 50


def test_repeated_fits_scatter_as_the_covariance_says(run):
    fits = run("exercise2_repeat", figures=0)["fits"]
    assert fits[0].covariance == approx(LINE_COVARIANCE)
    errors = np.sqrt(LINE_COVARIANCE.diagonal())
    assert fits.x.std(axis=0, ddof=1) == approx(errors, rel=3 / np.sqrt(2 * 29))
    assert np.all(np.abs(fits.x.mean(axis=0) - [1, 0]) < 3 * errors / np.sqrt(30))


def test_resamplers_give_the_sandwich_errors(run):
    got = run("exercise3_resample")
    solver = np.linalg.pinv(DESIGN)
    sandwich = np.linalg.norm(solver * (got["y"] - DESIGN @ solver @ got["y"]), axis=1)
    for method in "bootstrap", "jackknife":
        assert list(got[method].errors.values()) == approx(sandwich, rel=0.08)


def test_errors_in_x(run):
    got = run("exercise4_errors_in_x")
    true_variance = np.var(got["true_x"], ddof=1)
    flattened = true_variance / (true_variance + 0.2**2)
    assert got["ignored"].values["slope"].mean() == approx(flattened, abs=0.02)
    slopes = got["allowed_for"].values["slope"]
    assert (np.median(slopes), slopes.std()) == approx((1, 0.16), abs=0.02)
    errors = got["allowed_for"].errors["slope"]
    assert np.mean(np.abs(slopes - 1) < 1.96 * errors) == approx(0.95, abs=0.025)


def test_the_sine_wins(run):
    with pytest.warns(pf.FitWarning, match="too high"):
        got = run("exercise5_compare", figures=0)
    comparison, slow = got["comparison"], got["slow"]
    assert comparison.best == "sine"
    assert comparison["sine"]["chi2"] == approx(46, abs=30)
    assert [comparison[name]["chi2"] for name in ("line", "quadratic")] == approx([310] * 2, abs=99)
    assert all(slow.errors[name] > abs(value) for name, value in slow.values.items())


def test_overlapping_peaks(run):
    got = run("overlapping_peaks")
    assert_recovers(got["result"], gaussian1_area=1500, gaussian2_area=400, tau=5)
    assert_recovers(got["result"], gaussian1_center=4, gaussian2_sigma=0.3)
    assert 4.8 < got["center"].low < 4.9 < got["center"].high < 5.1
    assert got["ratio"].value == approx(400 / 1500, abs=3 * got["ratio"].error)


def test_gold_doublets(run):
    got = run("gold_doublets")
    assert_recovers(got["result"], voigt3_area=40e3, voigt2_area=12e3, step=0.04, offset=3000)
    assert got["shift"].value == approx(0.3, abs=3 * got["shift"].error)


def test_gold_doublets_as_measured(run):
    with pytest.warns(pf.FitWarning, match="too high"):
        got = run("gold_doublets", arguments=[reference.folder() / "analyses/gold_4f.csv"])
    # The reference's χ² is that of a running sum over the points, in place of the integral.
    assert got["result"].chi2 == approx(4655.098, abs=0.05)


def test_reconvolved_lifetime(run):
    result = run("reconvolved_lifetime")["result"]
    assert_recovers(result, exponential1_tau=0.4, exponential2_tau=3.5, shift=0.03, offset=5)


def test_plate(run):
    got = run("plate")
    table, truth = got["table"], [0.12, 0.5, 0.55, 2.0, 0.3, 1.1]
    assert table.ok.all() and list(table.index) == list("ABCDEF")
    assert np.all(np.abs(table.ec50 - truth) < 3 * table.ec50_error)
    assert np.all(table.ec50_error < 0.15 * table.ec50)
    assert got["test"].best == "each" and got["test"].tests[0].dof == 5


def test_transient_absorption(run):
    result = run("transient_absorption")["result"]
    assert_recovers(result, k1=5, k2=0.06, k3=0.015, zero=1.2, pulse=0.15)
    assert result.values["a1"].shape == (320,)


def test_transient_absorption_as_measured(run, tmp_path):
    (_, time, signal), _ = reference.analyses().transient()
    np.savez(tmp_path / "measured.npz", time=time, signal=signal)
    with pytest.warns(pf.FitWarning, match="uneven"):
        result = run("transient_absorption", arguments=["measured.npz"])["result"]
    rates = sorted(result.values[name] for name in ("k1", "k2", "k3"))
    assert rates == approx([0.017548, 0.056738, 5.6645], rel=1e-3)


def test_shared_lifetime(run):
    result = run("shared_lifetime")["result"]
    assert_recovers(result, tau=2.5, weak_amplitude=2, medium_amplitude=5, strong_amplitude=10)
    assert_recovers(result, weak_offset=0.3, medium_offset=0.5, strong_offset=0.2)


def test_line_with_outliers(run):
    got = run("line_with_outliers")
    assert_recovers(got["result"], slope=2, intercept=1, outlier_fraction=1 / 8)
    far = np.flatnonzero(np.abs(got["y"] - 2 * got["true_x"] - 1) > 5)
    assert set(far) <= set(got["outliers"]) <= set(range(0, 80, 8))


def test_lifetime_map(run):
    with pytest.warns(pf.FitWarning, match="13 dead or saturated"):
        got = run("lifetime_map")
    fits, is_bad = got["fits"], np.ptp(got["counts"], axis=-1) == 0
    assert np.array_equal(fits.ok, ~is_bad)
    assert np.isnan(fits.values["tau"][is_bad]).all()
    pulls = ((fits.values["tau"] - got["true_tau"]) / fits.errors["tau"])[fits.ok]
    assert (pulls.mean(), pulls.std()) == approx((0, 1), abs=0.06)


def test_sine_frequency(run):
    got = run("sine_frequency")
    assert_recovers(got["posterior"], amplitude=1, frequency=2.37, phase=0.8)
    cramer_rao = 0.5 * np.sqrt(2 / 60) / (2 * np.pi * np.std(got["t"]))
    assert got["posterior"].errors["frequency"] == approx(cramer_rao, rel=0.25)


def test_drug_and_metabolite(run):
    got = run("drug_and_metabolite")
    assert got["result"].engine == "compiled"
    assert_recovers(got["result"], **got["truth"])
    legend = got["figure"].axes[0].get_legend()
    assert {"drug", "metabolite"} <= {text.get_text() for text in legend.get_texts()}


def test_ode_that_fails(run, monkeypatch):
    got = run("ode_bootstrap")
    assert_recovers(got["bootstrap"], rate=0.25, order=1.8)
    # Only the Python engine raises where a trial fails; a compiled solver gives NaN.
    failures = []
    monkeypatch.setattr(pf.ModelFailure, "__init__", lambda self, why: failures.append(why))
    plain = pf.fit(got["runaway"], got["t"], got["y"], sigma=0.1, engine="python")
    assert failures
    assert plain.values == approx(got["result"].values, rel=1e-4)
    exact = pf.fit(
        "(1 + (1 - order)*rate*x)**(1/(1 - order))",
        got["t"],
        got["y"],
        start={"rate": 0.25, "order": 1.8},
    )
    assert got["result"].values == approx(exact.values, rel=1e-4)
    assert got["bootstrap"].errors == approx(exact.errors, rel=0.25)


def test_peak_search(run):
    got = run("peak_search")
    found, limit = got["significance"], got["limit"]
    assert abs(got["result"].values["mass"] - 125) < 3 * got["result"].errors["mass"]
    # Rice's formula for the crossings of z, along 50 units of mass by a peak of width 1.5.
    crossings = 50 / (np.sqrt(2) * 1.5) / (2 * np.pi) * np.exp(-(found.local.z**2) / 2)
    assert 0.5 < found.p_value / crossings < 2
    assert found.ok and limit.ok and limit.bands[2][0] < limit.value < limit.bands[2][1]
