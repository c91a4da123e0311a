"""Residuals, R², tables with intervals, LaTeX and format specifications."""

import shutil
import subprocess

import numpy as np
import pandas
import pytest
from scipy import stats

import plugfit as pf
from plugfit_plugins.cli import main

X = np.linspace(0, 4, 12)
YS = 1 + 2 * X + np.random.default_rng(0).normal(0, 0.3, (2, 3, 12))
Y = YS[0, 0]
LINE = stats.linregress(X, Y)
PEAKS = 20 * np.exp(-((X - 2) ** 2)) + YS - 1 - 2 * X


def polynomial(x, c):
    return c[0] + c[1] * x


@pytest.fixture(params=["live", "loaded"])
def kept(request, tmp_path):
    def through_a_file(item):
        item.save(tmp_path / "saved")
        return pf.load(tmp_path / "saved")

    return through_a_file if request.param == "loaded" else lambda item: item


def test_residuals_and_r_squared_of_a_line(kept):
    result = kept(pf.fit(lambda x, a, b: a + b * x, X, Y))
    np.testing.assert_allclose(result.residuals, Y - LINE.intercept - LINE.slope * X, atol=1e-10)
    assert result.r_squared == pytest.approx(LINE.rvalue**2)


def test_residuals_keep_the_shape_of_y(kept):
    mask = YS[0] > 8
    result = kept(pf.fit("a + b*x", np.tile(X, (3, 1)), YS[0], mask=mask))
    expected = YS[0] - np.polyval(np.polyfit(np.tile(X, (3, 1))[~mask], YS[0][~mask], 1), X)
    np.testing.assert_allclose(result.residuals, np.where(mask, np.nan, expected), atol=1e-9)


def test_residuals_of_joint_fits(kept):
    datasets = {label: pf.Data(X, y) for label, y in zip("uvw", YS[0], strict=True)}
    result = kept(pf.fit_joint("a + b*x", datasets, shared=["b"], scatter="pooled"))
    centred = YS[0] - YS[0].mean(axis=1, keepdims=True)
    line = stats.linregress(np.tile(X - 2, 3), centred.ravel())
    matrix = pf.fit_joint("a + b*x", X, YS[0], shared=["b"], scatter="pooled")
    for found in [result.residuals[label] for label in "uvw"], matrix.residuals:
        np.testing.assert_allclose(found, centred - line.slope * (X - 2), atol=1e-6)
    assert [result.r_squared, matrix.r_squared] == pytest.approx([line.rvalue**2] * 2)
    assert matrix.to_pandas().loc["a[1]", "high"] == pytest.approx(result.interval("v_a").high)


def test_residuals_of_a_histogram_are_counts(kept):
    result = kept(pf.fit("a + 0*x", [0, 1, 3, 6.0], [12, 18, 30], objective="poisson"))
    np.testing.assert_allclose(result.residuals, [2, -2, 0], atol=1e-3)


def test_there_are_no_residuals_without_y(kept):
    events = pf.fit("exp(-x/tau)", X, objective="unbinned", support=(0, None))
    bare = pf.minimize(lambda a: (a - 1) ** 2, start={"a": 0})
    for result, message in (events, "events have no y"), (bare, "bare function"):
        with pytest.raises(pf.InputError, match=message):
            kept(result).residuals  # noqa: B018


def test_r_squared_is_weighted_by_stated_errors(kept):
    sigma = np.linspace(0.2, 0.5, 12)
    covariance = np.cov(X, Y, aweights=sigma**-2)
    expected = covariance[0, 1] ** 2 / covariance[0, 0] / covariance[1, 1]
    for errors in {"sigma": sigma}, {"covariance": np.diag(sigma**2)}:
        assert kept(pf.fit("a + b*x", X, Y, **errors)).r_squared == pytest.approx(expected)


def test_the_table_has_every_number_with_students_interval(kept):
    def model(x, c, offset, twice):
        return polynomial(x, c) + offset

    roles = {"start": {"c": [1, 1]}, "fixed": {"offset": 0}, "tied": {"twice": "2*c[1]"}}
    table = kept(pf.fit(model, X, Y, **roles)).to_pandas(level=0.95)
    assert table["role"].to_dict() == {
        "c[0]": "free",
        "c[1]": "free",
        "offset": "fixed",
        "twice": "tied",
    }
    ends = stats.t.interval(0.95, 10, LINE.slope, LINE.stderr)
    expected = np.outer([1, 0, 2], [LINE.slope, LINE.stderr, *ends])
    np.testing.assert_allclose(table[["value", "error", "low", "high"]][1:], expected, rtol=1e-6)


def test_the_table_takes_profiles_or_samples():
    result = pf.fit("gaussian", X, PEAKS[0, 0])
    samples, name = result.resample("simulate", 100, seed=1), result.names[0]
    profiled, sampled = (result.to_pandas(0.9, own) for own in ("profile", samples))
    assert [*profiled.loc[name, ["low", "high"]]] == [*result.profile(name, 0.9)]
    assert [*sampled.loc["area", ["low", "high"]]] == [*samples.interval("area", 0.9)]
    assert [*sampled.loc["area", ["role", "interval"]]] == ["derived", "samples"]
    assert result.with_samples(samples).to_pandas(0.9, "samples").equals(sampled)
    other = pf.fit("gaussian", X, PEAKS[0, 1])
    for intervals, message in (
        ("samples", "no samples"),
        ("profil", "profile"),
        (samples, "another"),
    ):
        with pytest.raises(pf.InputError, match=message):
            other.to_pandas(intervals=intervals)


def test_elements_are_found_by_name_and_are_not_iterated(kept):
    start = {"c": [1.0, 1.0]}
    result, fits = (
        pf.fit(polynomial, X, Y, start=start),
        pf.fit_many(polynomial, X, YS, start=start),
    )
    samples, result, fits = kept(result.resample("simulate", 50, 1)), kept(result), kept(fits)
    assert [result.values["c[1]"], fits.values["c[1]"][0, 0]] == pytest.approx([LINE.slope] * 2)
    assert [result.errors["c[1]"], fits.errors["c[1]"][0, 0]] == pytest.approx([LINE.stderr] * 2)
    assert samples.errors["c[1]"] == pytest.approx(samples.draws["c"][:, 1].std(ddof=1))
    assert [*result.values] == [*fits.errors] == [*samples.values] == ["c"]


@pytest.mark.parametrize(
    ("ys", "options"),
    [
        (YS, {"mask": YS > 9}),
        (YS, {"sigma": 0.3}),
        (np.round(YS), {"objective": "poisson"}),
        (YS, {"objective": "huber"}),
        (YS, {"priors": {"c": stats.norm(1.5, 2)}}),
    ],
)
def test_a_batch_has_the_intervals_of_its_fits(kept, ys, options):
    def model(x, c, twice, offset):
        return polynomial(x, c) + offset

    roles = {"start": {"c": [1.0, 1.0]}, "tied": {"twice": "2*c[1]"}, "fixed": {"offset": 0}}
    fits = pf.fit_many(model, X, ys, **roles, **options)
    one, fits = fits[1, 2], kept(fits)
    for name in "c", "c[1]", "twice", "offset":
        found = [end[1, 2] for end in fits.interval(name, 0.95)]
        np.testing.assert_allclose(found, [*one.interval(name, 0.95)], rtol=1e-3)


def test_a_batch_gives_derived_quantities_on_request():
    fits = pf.fit_many("gaussian", X, PEAKS)
    table = fits.to_pandas(level=0.95, derived=True)
    expected = [*fits[1, 2].interval("area", 0.95)]
    assert [*table.loc[(1, 2), ["area_low", "area_high"]]] == pytest.approx(expected)
    assert fits.interval("area", 0.95).high[1, 2] == pytest.approx(expected[1])
    assert fits.to_pandas().equals(pandas.DataFrame(fits.columns(), table.index))
    with pytest.raises(pf.InputError, match="Did you mean 'area'"):
        fits.interval("aera")


@pytest.mark.parametrize(
    ("value", "error", "specification", "expected"),
    [
        (1.23412, 0.0561, ".2f", "1.23 ± 0.06"),
        (1234.12, 56.1, ".3g", "(1.23 ± 0.06)e+03"),
        (1.23412, 0.0561, ".2e", "(1.23 ± 0.06)e+00"),
        (1.23412, 0.0561, ".1u", "1.23 ± 0.06"),
        (1.23412, 0.0561, "S", "1.234(56)"),
        (12.3412, 1.23, ".2uS", "12.3(1.2)"),
        (1.23412e-9, 5.61e-11, ".2uS", "1.234(56)e-09"),
        (1.23412e-9, 5.61e-11, ".1uL", r"\left(1.23 \pm 0.06\right) \times 10^{-9}"),
        (1.23412e-9, 5.61e-11, ".1uP", "(1.23±0.06)×10⁻⁹"),
        (0.123412, 0.00561, ".1%", "(12.3 ± 0.6)%"),
        (9.9996, 0.0996, ".2u", "10.00 ± 0.10"),
        (-0.001, 0.3, "+.1f", "+0.0 ± 0.3"),
        (2.5, np.inf, ".2uL", r"2.5 \pm \infty"),
        (2.5, 0.0, "S", "2.5(0)"),
        (1.0, 0.1, "*<12.1f", "1.0 ± 0.1***"),
        (1 + 2j, 0.1 + 0.2j, ".1f", "(1.0 ± 0.1) + (2.0 ± 0.2)j"),
        (np.array([1.0, 2.0]), np.array([0.1, 0.02]), ".1uS", "[1.0(1), 2.00(2)]"),
    ],
)
def test_format_specifications(value, error, specification, expected):
    assert format(pf.Estimate(value, error, value, value, 0.68), specification) == expected


def test_an_unknown_specification_is_refused():
    estimate = pf.Estimate(1.0, 0.1, 0.9, 1.1, 0.68)
    assert f"{estimate}" == str(estimate)
    with pytest.raises(pf.InputError, match="no format"):
        f"{estimate:d}"


AWKWARD = [r"\input{secret}", "50% & $5 #1", "[a]_b^c~", "*µ-α²--°", "two\n\nlines", '"<é>|`']


def awkward_tables():
    datasets = {
        label: pf.Data(X, 1e-9 * y) for label, y in zip(AWKWARD, YS.reshape(6, -1), strict=True)
    }
    with pytest.warns(pf.FitWarning):
        flagged = pf.fit("a + b*x + c", X, Y)
        fits = pf.fit_many("a + b*x", datasets | {"flat": pf.Data(X, 0 * X)})
    joint = pf.fit_joint("a + b*x", datasets, shared=["b"])
    return [fits.to_latex(level=0.95), joint.to_latex(), flagged.to_latex()]


def test_latex_rounds_to_the_errors_and_keeps_text_as_text():
    low, high = stats.t.interval(0.95, 10, LINE.slope, LINE.stderr)
    row = rf"b & ${LINE.slope:.3f} \pm {LINE.stderr:.3f}$ & $[{low:.3f}, {high:.3f}]$ \\"
    assert row in pf.fit("a + b*x", X, Y).to_latex(level=0.95).splitlines()
    batch, joint, flagged = awkward_tables()
    for text in batch, joint:
        assert r"\input" not in text and r"50\% \& \$5 \#1" in text and "\n{}[a]" in text
        assert r"\times 10^{-9}" in text and "\n\n" not in text
    assert "dead or saturated" in batch
    assert flagged.startswith("% Fit NOT ok") and "undetermined" in flagged


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    lines = [r"\documentclass{article}\begin{document}", *awkward_tables(), r"\end{document}"]
    (tmp_path / "paper.tex").write_text("\n".join(lines), encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60, check=False)
    assert run.returncode == 0, run.stdout[-1000:]


def test_the_command_line_writes_latex(tmp_path):
    file, output = tmp_path / "run.csv", tmp_path / "table.tex"
    table = pandas.DataFrame(
        {"x": np.tile(X, 3), "y": PEAKS[0].ravel(), "well": np.repeat([*"ABC"], 12)}
    )
    table.to_csv(file, index=False)
    command = ["fit", str(file), "--model", "gaussian", "--latex", str(output)]
    main(command)
    assert output.read_text() == pf.fit("gaussian", table.x, table.y).to_latex()
    main([*command, "--by", "well"])
    assert output.read_text().splitlines()[2].startswith("well & ") and "area" in output.read_text()
