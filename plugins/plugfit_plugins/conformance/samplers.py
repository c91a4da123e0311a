"""What every sampler must do, tried on small posteriors that are known exactly."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import special, stats

import plugfit as pf
from plugfit.kernels import Floats

from .running import global_generator_unused, require, run_checks

PROBABILITIES = np.array([0.005, 0.025, 0.16, 0.5, 0.84, 0.975, 0.995])
MOST_DEPARTURE = 4.5  # standard errors, which chance gives once in some thousand dozens of tries
_PIECES = 40  # of the draws, whose scatter gives those errors
_LEAST_WORTH = 400  # independent draws. The errors are never larger than so many would give.


def departure(uniforms: Iterable[Floats]) -> float:
    """The largest error in the share of draws below a known quantile, in standard errors.

    Each of the `uniforms` is a quantity's exact distribution function, at each draw. The errors
    come from the scatter between pieces of the chains, and not from the sampler's own account.
    They are capped, so that a sampler cannot pass by mixing badly.
    """
    worst, binomial = 0.0, np.sqrt(PROBABILITIES * (1 - PROBABILITIES))
    for uniform in uniforms:
        below = uniform[:, None] < PROBABILITIES
        pieces = [piece.mean(axis=0) for piece in np.array_split(below, _PIECES)]
        errors = np.std(pieces, axis=0, ddof=1) / np.sqrt(_PIECES)
        errors = np.clip(errors, binomial / np.sqrt(len(below)), binomial / np.sqrt(_LEAST_WORTH))
        worst = max(worst, np.max(np.abs(below.mean(axis=0) - PROBABILITIES) / errors))
    return float(worst)


class _Trial:
    """Runs the sampler, and holds its draws against the truth."""

    def __init__(self, sampler: Any, draws: int) -> None:
        self.sampler, self.draws = sampler, draws

    def sampled(self, result: pf.Result) -> dict[str, Floats]:
        samples = result.resample(self.sampler, self.draws, seed=1)
        require(len(samples) >= self.draws, f"it gave {len(samples)} draws of {self.draws}")
        require(samples.ok, f"its samples are flagged: {' '.join(samples.flags)}")
        return dict(samples.draws)

    def require_uniform(self, *uniforms: Floats) -> None:
        found = departure(uniforms)
        require(found < MOST_DEPARTURE, f"a quantile is {found:.1f} standard errors from the truth")


def _correlated(trial: _Trial, units: tuple[float, float] = (1, 1), **options: Any) -> None:
    def white(a: Any, b: Any) -> Any:
        a, b = a / units[0] - 1, b / units[1] + 2
        return np.array([a, (b - 0.9 * a) / 0.4])

    start = {"a": 2 * units[0], "b": -units[1]}
    draws = trial.sampled(pf.minimize(white, kind="residuals", start=start, **options))
    trial.require_uniform(*special.ndtr(white(draws["a"], draws["b"])))


def _draws_from_a_gaussian(trial: _Trial) -> None:
    _correlated(trial)


def _runs_on_the_python_engine(trial: _Trial) -> None:
    _correlated(trial, engine="python")


def _ignores_units(trial: _Trial) -> None:
    _correlated(trial, units=(1e-15, 1e12))


def _stays_in_bounds(trial: _Trial) -> None:
    result = pf.minimize(lambda a: 0.5 * a**2, kind="nll", start={"a": 1}, bounds={"a": (-0.5, 2)})
    draws = trial.sampled(result)["a"]
    require(np.all((draws >= -0.5) & (draws <= 2)), "some draws lie outside the bounds")
    trial.require_uniform(stats.truncnorm.cdf(draws, -0.5, 2))


def _follows_a_skew_posterior_with_a_prior(trial: _Trial) -> None:
    """A gamma prior is conjugate to Poisson counts."""
    counts, priors = np.array([0, 2, 1, 0, 1]), {"rate": stats.gamma(2, scale=0.5)}
    result = pf.fit("rate + 0*x", np.arange(5), counts, objective="poisson", priors=priors)
    trial.require_uniform(stats.gamma.cdf(trial.sampled(result)["rate"], 2 + 4, scale=1 / (2 + 5)))


def _allows_for_an_unknown_sigma(trial: _Trial) -> None:
    """The cost is then no -2 ln L. Under Jeffreys' prior the mean follows Student's t."""
    y = 10 + 30 * np.cos(np.arange(8.0) ** 2)
    draws = trial.sampled(pf.fit("mean + 0*x", np.arange(8), y))["mean"]
    trial.require_uniform(stats.t.cdf(draws, 7, y.mean(), stats.sem(y)))


def _survives_failed_evaluations(trial: _Trial) -> None:
    result = pf.minimize(lambda a: a - 3 * np.log(a), kind="nll", start={"a": 2})
    trial.require_uniform(stats.gamma.cdf(trial.sampled(result)["a"], 4))


def _gives_fixed_and_tied_parameters(trial: _Trial) -> None:
    x = np.arange(20.0)
    result = pf.fit("a*x + b + c", x, 3 * x + np.sin(x), 1.0, fixed={"c": 1}, tied={"b": "-a/3"})
    draws = result.resample(trial.sampler, 1000, seed=1).draws
    require(draws.keys() == {"a", "b", "c"}, "some are missing: use Samples.from_vectors")
    require(np.allclose(draws["b"], -draws["a"] / 3) and np.all(draws["c"] == 1), "they are wrong")


def _repeats_under_a_seed(trial: _Trial) -> None:
    result = pf.minimize(lambda a: 0.5 * a**2, kind="nll", start={"a": 1})
    with global_generator_unused():
        one, same, other = (
            result.resample(trial.sampler, 1000, seed).vectors for seed in (1, 1, 2)
        )
    require(np.array_equal(one, same), "two runs with one seed differed")
    require(not np.array_equal(one, other), "two seeds gave the same draws")


def _refuses_what_is_no_likelihood(trial: _Trial) -> None:
    try:
        pf.minimize(lambda a: (a - 1) ** 2, start={"a": 0}).resample(trial.sampler, 1000, seed=1)
    except pf.InputError:
        return
    raise AssertionError("it sampled a bare cost: use result.log_posterior, which refuses that")


_CHECKS: tuple[Callable[[_Trial], None], ...] = (
    _draws_from_a_gaussian,
    _runs_on_the_python_engine,
    _ignores_units,
    _stays_in_bounds,
    _follows_a_skew_posterior_with_a_prior,
    _allows_for_an_unknown_sigma,
    _survives_failed_evaluations,
    _gives_fixed_and_tied_parameters,
    _repeats_under_a_seed,
    _refuses_what_is_no_likelihood,
)


def check_sampler(sampler: Any, draws: int) -> None:
    """For `plugfit.testing.check_sampler`."""
    instance = pf.resamplers.create(sampler)
    label = pf.resamplers.label(instance)
    pf.resamplers.check(type(instance), label)
    if not isinstance(draws, int | np.integer) or draws < _LEAST_WORTH:
        raise pf.InputError(f"draws is {draws!r}. The checks need at least {_LEAST_WORTH}.")
    run_checks(f"sampler {label!r}", _CHECKS, lambda: _Trial(instance, draws))
