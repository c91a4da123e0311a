"""What every objective must do, tried on one fit by all the routes that a user may take."""

import tempfile
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import objective_for, offers, rebuilt

from .running import global_generator_unused, require, run_checks

_SAME = 0.05  # of an error: fits that have each converged differ by less
_SIMULATIONS = 400  # which give the pulls' width to 4%
_MOST_WIDTH, _MOST_MEAN = 1.2, 0.5  # of the pulls. A cost that is twice too large gives 1.41.
_CLEAR_OF_BOUNDS = 3.0  # errors. Nearer to a bound, right pulls are not standard normal.
_MEASURES = ("y", "sigma", "sigma_x", "weights", "variances", "trials")  # all of which can double


def _decay(x: Any, amp: Any = 50.0, tau: Any = 2.0) -> Any:
    return amp * np.exp(-x / tau)


def _usual_data(objective: Any) -> pf.Data:
    """Counts, which are also positive and nearly Gaussian, with whichever errors it needs."""
    name = objective["name"] if isinstance(objective, Mapping) else objective
    cls = pf.objectives[name] if isinstance(name, str) else name
    x = np.linspace(0, 3, 80)
    y, errors = np.random.default_rng(1).poisson(_decay(x)), {}
    if "sigma" in getattr(cls, "uses", ("sigma",)):
        errors["sigma"] = np.sqrt(_decay(x))
    if "sigma_x" in getattr(cls, "requires", ()):
        errors["sigma_x"] = np.full(len(x), 0.03)
    return pf.Data(x, y, **errors)


class _Trial:
    """One fit, which each check repeats in some other way."""

    def __init__(self, objective: Any, model: Any, data: pf.Data, options: dict[str, Any]) -> None:
        self.choice, self.model, self.data, self.options = objective, model, data, options
        self.objective = objective_for(objective, model, data)

    def fit(self, data: pf.Data | None = None, **changes: Any) -> pf.Result:
        data = self.data if data is None else data
        return pf.fit(self.model, data, objective=self.choice, **self.options | changes)

    @cached_property
    def result(self) -> pf.Result:
        return self.fit()

    def require_same(self, values: Any, errors: Any, expected: pf.Result | None = None) -> None:
        expected = expected or self.result
        widths = np.sqrt(expected.covariance.diagonal())
        gap = np.max(np.abs(values - expected.x) / widths)
        require(gap < _SAME, f"the values differ by {gap:.2g} errors")
        gap = np.max(np.abs(errors / widths - 1))
        require(gap < _SAME, f"the errors differ by {gap:.0%}")

    def require_same_fit(self, found: pf.Result, expected: pf.Result | None = None) -> None:
        self.require_same(found.x, np.sqrt(found.covariance.diagonal()), expected)


def _fits(trial: _Trial) -> None:
    result = trial.result
    has_errors = np.isfinite(result.covariance).all()
    require(result.converged and has_errors, f"the fit is flagged: {' '.join(result.flags)}")


def _depends_only_on_its_values(trial: _Trial) -> None:
    objective, values = trial.result.objective, trial.result.values
    with global_generator_unused():
        first = np.array(objective.terms(values))
        objective.terms({name: 1.01 * value for name, value in values.items()})
        require(np.array_equal(first, objective.terms(values)), "the same values gave other terms")


def _compiles(trial: _Trial) -> None:
    """Unless the author has asked for another engine."""
    if "engine" not in trial.options:
        require(
            trial.result.engine == "compiled", f"it runs as Python: {trial.result.engine_cause}"
        )
        trial.require_same_fit(trial.fit(engine="python"))


def _uses_or_refuses_each_input(trial: _Trial) -> None:
    def terms_with(data: pf.Data) -> Any:
        return rebuilt(trial.objective, data).terms(trial.result.values)

    usual = terms_with(trial.data)
    for name in _MEASURES:
        if (given := trial.data.per_row.get(name)) is None:
            continue
        doubled = given * np.resize([1, 2], given.shape)  # a common factor may rightly cancel
        try:
            changed = terms_with(trial.data.replace(**{name: doubled}))
        except pf.InputError:
            continue
        require(not np.array_equal(usual, changed), f"it ignores {name}: leave that out of `uses`")


def _leaves_out_masked_points(trial: _Trial) -> None:
    """Whatever their y is, it must not matter."""
    data = trial.data
    if data.y is None or data.whole is not None or data.edges is not None:
        return
    kept = np.flatnonzero(np.arange(data.y.size) % 5)
    spoiled = data.y.ravel()[::-1].copy()
    spoiled[kept] = data.y.ravel()[kept]
    others = data.replace(y=spoiled.reshape(data.shape))
    one, other = trial.fit(data.take(kept)), trial.fit(others.take(kept))
    trial.require_same_fit(other, one)
    require(one.points < trial.result.points, "the masked points are still counted")


def _fits_in_a_batch(trial: _Trial) -> None:
    datasets = dict.fromkeys(("one", "other"), trial.data)
    fits = pf.fit_many(trial.model, datasets, objective=trial.choice, **trial.options)
    trial.require_same(fits.x[1], fits.x_errors[1])


def _has_errors_that_match_its_simulations(trial: _Trial) -> None:
    """This is what shows that the cost is -2 ln L, with the right factor."""
    if not offers(trial.objective).simulate:
        return
    result = trial.result
    pulls = result.resample("simulate", _SIMULATIONS, seed=1).pulls
    rooms = np.abs(result.problem.limits[0] - result.x).min(axis=0)
    is_clear = rooms > _CLEAR_OF_BOUNDS * np.sqrt(result.covariance.diagonal())
    for name in np.array(result.names)[is_clear].tolist():
        low, middle, high = np.nanquantile(pulls[name], [0.1587, 0.5, 0.8413])
        width = (high - low) / 2
        require(1 / _MOST_WIDTH < width < _MOST_WIDTH, f"{name} scatters by {width:.2f} errors")
        require(abs(middle) < _MOST_MEAN, f"{name} has a bias of {middle:.2f} errors")


def _is_reported_and_saved(trial: _Trial) -> None:
    """This calls its `notes`, `details`, `curve` and `normalization`."""
    result = trial.result
    with tempfile.TemporaryDirectory() as folder:
        result.save(path := Path(folder) / "fit.plugfit")
        require(str(pf.load(path)) == str(result), "the loaded result has another report")


_CHECKS: tuple[Callable[[_Trial], None], ...] = (
    _fits,
    _depends_only_on_its_values,
    _compiles,
    _uses_or_refuses_each_input,
    _leaves_out_masked_points,
    _fits_in_a_batch,
    _has_errors_that_match_its_simulations,
    _is_reported_and_saved,
)


def check_objective(
    objective: Any, model: Any, data: pf.Data | None, options: dict[str, Any]
) -> None:
    """For `plugfit.testing.check_objective`."""
    if data is None and model is not None:
        raise pf.InputError("With a model, give a plugfit.Data that it describes too.")
    if data is None:
        model, data = _decay, _usual_data(objective)
    trial = _Trial(objective, model, data, options)
    label = pf.objectives.label(trial.objective)
    pf.objectives.check(type(trial.objective), label)
    run_checks(f"objective {label!r}", _CHECKS, lambda: trial)
