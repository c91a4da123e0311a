"""ln Z against closed forms and quadratures. The benchmark `evidence` has the larger problems."""

import math

import numpy as np
import pytest
from scipy import special, stats

import plugfit as pf
from plugfit_plugins.views.integrating.mixture import Mixture
from tests import evidences

X = np.linspace(0, 1, 20)
Y = 1 + 2 * X + np.random.default_rng(0).normal(0, 0.3, 20)
BOX = {"a": (-1, 3), "b": (-1, 5)}
CELLS = (np.arange(400) + 0.5) / 400
A, B = np.meshgrid(-1 + 4 * CELLS, -1 + 6 * CELLS, indexing="ij")
LOG_L = sum(evidences.log_normal(y, A + B * x, 0.3) for x, y in zip(X, Y, strict=True))
NORMAL = stats.multivariate_normal([1.1, 1.8], [[0.04, -0.03], [-0.03, 0.09]])
STUDENT = stats.multivariate_t(NORMAL.mean, NORMAL.cov, df=3)
LOG_NORMAL = NORMAL.logpdf(np.dstack([A, B]))


def line(x, a, b):
    return a + b * x


def on_the_grid(log_prior):
    return special.logsumexp(LOG_L + log_prior) - special.logsumexp(log_prior)


def only(where):
    return np.where(where, 0.0, -np.inf)


def assert_holds(evidence, log_z):
    assert evidence.ok and evidence.error < 0.04
    assert abs(evidence.value - log_z) < 4 * evidence.error


@pytest.mark.parametrize(
    "problem",
    ["linear", "separated", "shells", "peak_search", "bananas", "frequency_search"],
)
def test_known_values(problem):
    known = getattr(evidences, problem)()
    assert_holds(known.result.evidence(seed=0, particles=400), known.log_z)


def test_a_funnel_is_followed_into_its_neck():
    known = evidences.funnel(5)
    assert_holds(known.result.evidence(seed=0, error=0.02, particles=600), known.log_z)


def test_switched_labels_and_signs_are_counted():
    known = evidences.like_peaks(3)
    assert_holds(evidence := known.result.evidence(seed=0, particles=400), known.log_z)
    assert evidence.copies == 6
    result = pf.fit("a + s**2*x", X, Y, 0.3, bounds={"a": (-1, 3), "s": (-2, 2)})
    slopes = (2 * CELLS) ** 2
    heights = sum(evidences.log_normal(y, A + slopes * x, 0.3) for x, y in zip(X, Y, strict=True))
    assert_holds(
        evidence := result.evidence(seed=0, particles=300),
        special.logsumexp(heights) - math.log(A.size),
    )
    assert evidence.copies == 2


def test_the_error_is_the_scatter_between_seeds():
    known = evidences.separated(1)
    found = [known.result.evidence(seed, particles=100, error=0.03) for seed in range(20)]
    pulls = [(own.value - known.log_z) / own.error for own in found]
    assert 0.6 < np.sqrt(np.mean(np.square(pulls))) < 1.4
    assert known.result.evidence(0, particles=100, error=0.03) == found[0]


@pytest.mark.parametrize(
    ("options", "log_prior"),
    [
        ({"bounds": BOX}, 0 * A),
        ({"bounds": BOX, "engine": "python"}, 0 * A),
        ({"priors": {("a", "b"): NORMAL}}, LOG_NORMAL),
        (
            {"priors": {("a", "b"): NORMAL}, "bounds": {"a": (0.9, None)}},
            LOG_NORMAL + only(A > 0.9),
        ),
        ({"priors": {("a", "b"): NORMAL, "a": stats.expon()}}, LOG_NORMAL - A + only(A > 0)),
        ({"priors": {("a", "b"): STUDENT}, "bounds": BOX}, STUDENT.logpdf(np.dstack([A, B]))),
        (
            {"priors": {"a": stats.cauchy(), "b": stats.gamma(3)}, "bounds": BOX},
            stats.cauchy.logpdf(A) + stats.gamma.logpdf(B, 3),
        ),
        ({"bounds": BOX, "constraints": ["a < b"]}, only(A < B)),
        ({"bounds": BOX, "penalty": "4*(a - b)**2 + 7"}, -2 * (A - B) ** 2),
    ],
)
def test_priors_are_normalised(options, log_prior):
    result = pf.fit(line, X, Y, 0.3, **options)
    assert_holds(result.evidence(seed=0, particles=300), on_the_grid(log_prior))


def test_a_correlated_prior_is_conditional_on_a_fixed_member():
    result = pf.fit(line, X, Y, 0.3, priors={("a", "b"): NORMAL}, fixed={"b": B[0, 200]})
    assert_holds(
        result.evidence(seed=0, particles=300), on_the_grid(LOG_NORMAL + only(B == B[0, 200]))
    )


def test_units_change_only_the_density_of_y():
    bounds = {"a": (-1e-12, 3e-12), "b": (-1e-21, 5e-21)}
    result = pf.fit(line, X * 1e9, Y * 1e-12, 0.3e-12, bounds=bounds)
    assert_holds(result.evidence(seed=0, particles=300), on_the_grid(0 * A) + 20 * math.log(1e12))


def test_independent_data_sets_multiply():
    result = pf.fit_joint(line, X, [Y, Y], 0.3, bounds=BOX)
    assert_holds(result.evidence(seed=0, particles=400), 2 * on_the_grid(0 * A))


def test_counts_with_a_gamma_prior():
    counts, prior = np.array([3, 5, 2, 4]), stats.gamma(2, scale=2)
    result = pf.fit("mu + 0*x", np.arange(4), counts, objective="poisson", priors={"mu": prior})
    log_z = (
        special.gammaln(16) - 16 * math.log(4.5) - math.log(4 * special.factorial(counts).prod())
    )
    assert_holds(result.evidence(seed=0, particles=300), log_z)


def test_an_unbinned_peak_is_normalised_wherever_it_lies():
    def density(x, share, mid):
        return (1 - share) / 40 + share * np.exp(evidences.log_normal(x, mid, 0.1))

    rng = np.random.default_rng(0)
    events = np.r_[rng.uniform(0, 40, 80), rng.normal(15, 0.1, 4)]
    roles = {"start": {"share": 0.05, "mid": 15}, "bounds": {"share": (0, 0.2), "mid": (2, 38)}}
    result = pf.fit(density, events, objective="unbinned", support=(0, 40), **roles)
    mids = 2 + (np.arange(900)[:, None] + 0.5) / 25
    heights = [np.log(density(events, share, mids)).sum(1) for share in CELLS[5::10] * 0.2]
    log_z = special.logsumexp(heights) - math.log(np.size(heights))
    assert_holds(result.evidence(seed=0, particles=400, error=0.02), log_z)


def test_a_mode_that_only_the_fit_found_counts_and_is_flagged():
    def log_likelihood(v):
        broad, needle = evidences.log_normal(v, 0, 1), evidences.log_normal(v, 5, 1e-5)
        return np.logaddexp(np.sum(broad), np.sum(needle))

    known = evidences.in_box(log_likelihood, -10, 10, [5.00001] * 2, math.log(2 / 400))
    with pytest.warns(pf.FitWarning, match="there may be more"):
        evidence = known.result.evidence(seed=0, particles=200)
    assert not evidence.ok and evidence.value == pytest.approx(known.log_z, abs=0.05)


def test_with_nothing_free_it_is_the_likelihood():
    evidence = pf.fit(line, X, Y, 0.3, fixed={"a": 1, "b": 2}).evidence()
    assert float(evidence) == pytest.approx(stats.norm.logpdf(Y, 1 + 2 * X, 0.3).sum())
    assert evidence.error == 0


def test_the_mixtures_density_is_scipys():
    rng = np.random.default_rng(0)
    means, roots = rng.normal(size=(2, 3)), rng.normal(size=(2, 3, 3))
    mixture = Mixture(np.array([1.0, 3.0]), means, roots)
    points = mixture.draw(50, rng)
    first, second = (
        stats.multivariate_t(mean, root @ root.T, df=8).pdf(points)
        for mean, root in zip(means, roots, strict=True)
    )
    np.testing.assert_allclose(mixture.log_density(points), np.log((first + 3 * second) / 4))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"bounds": {"a": (0, 3), "b": (0, None)}},
            "b has a flat one.*two finite bounds or a prior",
        ),
        ({"penalty": "a**2 + b**2"}, "a and b.*A penalty"),
        ({"bounds": BOX, "sigma": None}, "unknown sigma"),
        ({"bounds": BOX, "sigma_x": 0.1}, "true x"),
        ({"bounds": BOX, "objective": "huber"}, "need a likelihood"),
        ({"bounds": BOX, "constraints": ["a**2 + b**2 == 5"]}, "Solve it"),
    ],
)
def test_refusals(options, message):
    result = pf.fit(line, X, Y, **{"sigma": 0.3, **options})
    with pytest.raises(pf.InputError, match=message):
        result.evidence()


@pytest.mark.parametrize("option", [{"error": 0}, {"particles": 2.5}, {"seed": -1}])
def test_bad_options(option):
    with pytest.raises(pf.InputError, match=next(iter(option))):
        pf.fit(line, X, Y, 0.3, bounds=BOX).evidence(**option)
