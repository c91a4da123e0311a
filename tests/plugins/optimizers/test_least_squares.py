"""Certified and published answers, from chi2 with linear, gauss-newton, lm and auto."""

import warnings

import numpy as np
import pytest
from scipy import linalg, optimize, stats

import plugfit as pf
from tests import reference
from tests.oracles import (
    BEST,
    START,
    T,
    Y,
    assert_agrees,
    decay,
    noise,
    solved_by_scipy,
    solved_linearly,
)
from tests.reference import digits, nist

LOCAL = ["auto", "lm", "gauss-newton"]


def nist_fits(**options):
    for name, model in reference.NONLINEAR.items():
        data = nist(name)
        for start in data.starts:
            with warnings.catch_warnings(action="ignore", category=pf.FitWarning):
                result = pf.fit(model, data.x, data.y, start=start, **options)
            yield name, result, data


def test_nist_nonlinear_with_default_settings():
    scores = []
    for name, result, data in nist_fits():
        assert result.ok and result.engine == "compiled", name
        scores.append(digits(result.x, data.values))
        assert scores[-1] >= 6, name
        if name != "Lanczos1":
            assert digits([*result.errors.values()], data.errors) >= 4, name
            assert digits(result.chi2, data.rss) >= 8, name
    assert len(scores) == 54
    assert np.minimum(scores, 11).mean() >= 8


def test_nist_nonlinear_with_a_tight_tolerance():
    fits = nist_fits(optimizer={"name": "lm", "tolerance": 1e-12})
    assert np.mean([min(digits(result.x, data.values), 11) for _, result, data in fits]) >= 10


def test_nist_nonlinear_by_finite_differences():
    fits = nist_fits(engine="python")
    misses = [(name, result.ok) for name, result, data in fits if digits(result.x, data.values) < 4]
    assert len(misses) <= 1 and not any(ok for _, ok in misses), misses


@pytest.mark.parametrize("name", reference.LINEAR)
def test_nist_linear_is_as_good_as_a_scaled_lapack_qr(name):
    data = nist(name)
    if name == "Longley":
        design = np.column_stack([np.ones(16), data.x.T])
    else:
        design = data.x[:, None] ** (np.arange(len(data.values)) + name.startswith("NoInt"))
    norms = np.linalg.norm(design, axis=0)
    q, r = linalg.qr(design / norms, mode="economic")
    lapack = linalg.solve_triangular(r, q.T @ data.y) / norms
    result = pf.fit(lambda x, beta: beta @ x, design.T, data.y, start={"beta": np.ones(len(norms))})
    assert result.ok and result.engine == "compiled" and result.optimizers == ("auto", "linear")
    assert digits(result.x, data.values) >= digits(lapack, data.values) - 0.5
    if data.errors.all():
        assert digits(result.errors["beta"], data.errors) >= 6


@pytest.mark.parametrize("optimizer", [*LOCAL, "linear"])
def test_hoggs_lines(fit, optimizer):
    table = reference.paper("hogg2010_table1")
    columns = [table[name] for name in ("x", "y", "sigma_y")]
    result = fit("m*x + b", *(column[4:] for column in columns), optimizer=optimizer)
    assert_agrees(result, [2.2399208, 34.047728], [0.1077805, 18.246167], 1e-6)
    assert result.chi2 == pytest.approx(18.680770, abs=1e-6)
    with pytest.warns(pf.FitWarning, match="too high"):
        result = fit("m*x + b", *columns, optimizer=optimizer)
    assert [*result.x, result.chi2] == pytest.approx([1.0767475, 213.27349, 289.96372], rel=1e-7)


@pytest.mark.parametrize("optimizer", LOCAL)
def test_bevingtons_silver(fit, optimizer):
    table = reference.paper("bevington_silver")
    t, counts = (table[name] for name in table.dtype.names[:2])
    start = {"a1": 10, "a2": 900, "a3": 80, "a4": 27, "a5": 225}
    model = "a1 + a2*exp(-x/a4) + a3*exp(-x/a5)"
    result = fit(model, t, counts, np.sqrt(counts), start=start, optimizer=optimizer)
    published = [10.134098, 957.77051, 128.28114, 34.244285, 209.69078]
    assert result.ok and result.chi2 == pytest.approx(66.078524, abs=1e-6)
    assert [result.values[name] for name in start] == pytest.approx(published, rel=1e-6)


def test_stated_errors_are_absolute(fit):
    result = fit(decay, T, Y, 0.08, start=START)
    assert_agrees(result, BEST[0], 0.8 * BEST[1])
    assert result.p_value == pytest.approx(stats.chi2.sf(result.chi2, 37))
    assert "absolute" in str(result)


@pytest.mark.parametrize(
    "options", [{}, {"sigma": 7, "objective": {"name": "chi2", "rescale": True}}]
)
def test_unstated_errors_come_from_the_scatter(fit, options):
    result = fit(decay, T, Y, start=START, **options)
    scatter = np.sqrt(np.sum((Y - decay(T, *BEST[0])) ** 2) / 37)
    assert_agrees(result, BEST[0], BEST[1] * scatter / 0.1)
    assert result.p_value is None and "Student" in str(result)
    reach = result.interval("tau", 0.95).high - result.values["tau"]
    assert reach == pytest.approx(stats.t.ppf(0.975, 37) * result.errors["tau"])


def test_an_error_for_each_point(fit):
    sigma = np.linspace(0.05, 0.2, 40)
    expected = solved_by_scipy(lambda p: (Y - decay(T, *p)) / sigma, BEST[0])
    assert_agrees(fit(decay, T, Y, sigma, start=START), *expected)


@pytest.mark.parametrize("is_complex", [False, True])
def test_a_full_covariance(fit, is_complex):
    covariance = 0.01 * 0.7 ** np.abs(np.subtract.outer(range(40), range(40)))
    root = np.linalg.cholesky(covariance)

    def model(t, amp, tau):
        return amp * np.exp(-t / tau * (1 + 2j if is_complex else 1))

    y = model(T, 5, 2) + root @ (noise(40) + (1j * noise(40, 1) if is_complex else 0))
    result = fit(model, T, y, covariance=covariance, start=START)
    expected = solved_by_scipy(lambda p: linalg.solve(root, y - model(T, *p)).view(float), [5, 2])
    assert_agrees(result, *expected)
    if not is_complex:
        density = stats.multivariate_normal(model(T, *result.x), covariance)
        assert result.log_likelihood == pytest.approx(density.logpdf(y))


def test_a_complex_point_counts_twice(fit):
    y = 2 * T + 0.5j + 0.1 * (noise(40) + 1j * noise(40, 1))
    result = fit("a*x + 1j*b", T, y, 0.1)
    design = linalg.block_diag(T[:, None], np.ones((40, 1)))
    assert_agrees(result, *solved_linearly(design, np.r_[y.real, y.imag], 0.1))
    assert result.dof == 78


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
@pytest.mark.parametrize("optimizer", [*LOCAL, "linear"])
@pytest.mark.thorough
def test_bounded_linear_fits_match_an_active_set_solver(fit, optimizer):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        design = rng.normal(size=(20, 4)) + 2 * rng.normal(size=(20, 1))
        y = design @ rng.normal(size=4) + 0.1 * rng.normal(size=20)
        low, high = -rng.uniform(0, 1, 4), rng.uniform(0, 1, 4)

        def model(x, c, low=low, high=high):
            assert fit.engine == "compiled" or np.all((low <= c) & (c <= high))
            return x @ c

        settings = {"start": {"c": np.zeros(4)}, "bounds": {"c": (low, high)}}
        result = fit(model, design, y, optimizer=optimizer, **settings)
        expected = optimize.lsq_linear(design, y, (low, high), "bvls", tol=1e-14)
        np.testing.assert_allclose(result.x, expected.x, atol=1e-6)
        assert result.converged and len(result.flags) == np.count_nonzero(expected.active_mask)


@pytest.mark.parametrize("optimizer", LOCAL)
def test_a_bound_that_binds_gives_the_best_fit_along_it(fit, optimizer):
    with pytest.warns(pf.FitWarning, match="tau is at its lower bound, 2.2"):
        result = fit(decay, T, Y, start=START, bounds={"tau": (2.2, None)}, optimizer=optimizer)
    amp, base = solved_linearly(np.column_stack([np.exp(-T / 2.2), T**0]), Y)[0]
    assert result.converged and result.values["tau"] == 2.2
    assert result.x == pytest.approx([amp, 2.2, base], rel=1e-6)


def test_linear_refuses_a_curved_model(fit):
    with pytest.raises(pf.InputError, match="linear in its parameters"):
        fit(decay, T, Y, start=START, optimizer="linear")


def test_the_report_says_what_ran():
    assert "auto → linear" in str(pf.fit("a + b*x", T, Y))
    assert "auto → lm" in str(pf.fit(decay, T, Y, start=START))


def test_a_second_attempt_is_bounded_and_reported(fit):
    with pytest.warns(pf.FitWarning, match="too high"):
        result = fit(decay, T, Y + np.sin(3 * T), 0.1, start=START)
    assert "second" in str(result) and result.evaluations < 5000


def test_a_tighter_tolerance_costs_more_and_ends_nearer():
    loose, tight = (
        pf.fit(decay, T, Y, 0.1, start=START, optimizer={"name": "lm", "tolerance": tolerance})
        for tolerance in (5e-3, 1e-12)
    )
    assert loose.evaluations < tight.evaluations
    assert_agrees(loose, *BEST, within=1e-2)
    assert_agrees(tight, *BEST, within=1e-6)
