"""What every optimizer must do, tried on a fit whose minimum is known exactly."""

from collections.abc import Callable
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import OptimizerCapabilities
from plugfit.kernels import Floats

from .running import global_generator_unused, require, run_checks

_T = np.linspace(0, 4, 30)
_TRUTH, _START = np.array([3.0, 1.2, 0.5]), np.array([2.0, 1.8, 1.0])
_BOX = np.array([[0.0, 6.0], [0.2, 4.0], [-2.0, 3.0]])
_BUDGET, _VERDICT_CALLS = 40, 500


class _Trial:
    """A three-parameter fit, of a kind that the optimizer takes, whose minimum is known exactly."""

    def __init__(self, optimizer: Any, within: float) -> None:
        self.optimizer, self.within, self.calls = optimizer, within, 0
        self.needs = set(OptimizerCapabilities(optimizer).needs)
        # Residuals at right angles to the model's derivatives put the minimum at the truth.
        slopes = np.array([self.curve(_TRUTH + 1e-30j * e).imag / 1e-30 for e in np.eye(3)]).T
        noise = np.cos(np.arange(len(_T)) ** 2)
        noise -= slopes @ np.linalg.lstsq(slopes, noise)[0]
        self.sigma = 0.1 * noise.std()
        self.y, self.slopes = self.curve(_TRUTH) + 0.1 * noise, slopes / self.sigma

    def curve(self, p: Any) -> Any:
        if "linear" in self.needs:
            return p[0] * np.exp(-_T) + p[1] * _T + p[2]
        return p[0] * np.exp(-p[1] * _T) + p[2]

    def residuals(self, p: Any) -> Any:
        self.calls += 1
        return (self.y - self.curve(p)) / self.sigma

    def run(self, function: Any = None, **options: Any) -> pf.Result:
        usual: dict[str, Any] = {"kind": "residuals", "start": _START, "bounds": _BOX, "seed": 1}
        return pf.minimize(function or self.residuals, optimizer=self.optimizer, **usual | options)

    def require_minimum(self, x: Floats, minimum: Floats = _TRUTH) -> None:
        errors = np.linalg.norm(self.slopes @ (x - minimum))
        require(errors <= self.within, f"it ended at {x}, {errors:.2g} errors from {minimum}")


def _finds_the_minimum(trial: _Trial) -> None:
    for engine in "auto", "python":
        trial.require_minimum(trial.run(engine=engine).x)


def _takes_open_bounds(trial: _Trial) -> None:
    if "bounds" not in trial.needs:
        trial.require_minimum(trial.run(bounds=None).x)


def _takes_costs_without_residuals(trial: _Trial) -> None:
    if trial.needs.isdisjoint({"residuals", "linear"}):
        for kind in "nll", "cost":
            result = trial.run(lambda p: np.sum(trial.residuals(p) ** 2) / 2 - 50, kind=kind)
            trial.require_minimum(result.x)


def _ignores_units(trial: _Trial) -> None:
    units = np.array([1e-15, 1.0, 1e12])
    result = trial.run(
        lambda p: trial.residuals(p / units), start=_START * units, bounds=_BOX * units[:, None]
    )
    trial.require_minimum(result.x / units)


def _stays_in_bounds(trial: _Trial) -> None:
    """The residuals are linear here, so the minimum on the bound is known as well."""
    box, shift = _BOX.copy(), np.array([0.0, 0.0, 0.25])
    box[2, 0] = _TRUTH[2] + shift[2]
    shift[:2] = -np.linalg.lstsq(trial.slopes[:, :2], trial.slopes @ shift)[0]
    result = trial.run(lambda p: trial.slopes @ (p - _TRUTH), bounds=box)
    trial.require_minimum(result.x, _TRUTH + shift)


def _keeps_to_the_budget(trial: _Trial) -> None:
    at_start, trial.calls = np.sum(trial.residuals(_START) ** 2), 0
    try:
        result = trial.run(max_evaluations=_BUDGET, engine="python")
    except pf.InputError:  # it may refuse a budget that it knows to be hopeless
        return
    require(trial.calls <= _BUDGET + _VERDICT_CALLS, f"it made {trial.calls} calls of {_BUDGET}")
    require(result.cost <= at_start * (1 + 1e-9), "it ended above its start")


def _survives_failed_evaluations(trial: _Trial) -> None:
    if "linear" not in trial.needs:
        result = trial.run(
            lambda p: np.where((p[0] > 3.2) | (p[1] < 1.0), np.nan, trial.residuals(p))
        )
        trial.require_minimum(result.x)


def _repeats_under_a_seed(trial: _Trial) -> None:
    with global_generator_unused():
        one, other = trial.run(keep_path=True), trial.run(keep_path=True)
    require(np.array_equal(one.path, other.path), "two runs with one seed differed")


def _takes_many_starts(trial: _Trial) -> None:
    if OptimizerCapabilities(trial.optimizer).minimize_many:
        problem = trial.run().problem.restart([_START, 1.2 * _TRUTH, 0.7 * _TRUTH])
        with np.errstate(all="ignore"):
            for x in problem.run(trial.optimizer, np.random.default_rng(1)):
                trial.require_minimum(x)


_CHECKS: tuple[Callable[[_Trial], None], ...] = (
    _finds_the_minimum,
    _takes_open_bounds,
    _takes_costs_without_residuals,
    _ignores_units,
    _stays_in_bounds,
    _keeps_to_the_budget,
    _survives_failed_evaluations,
    _repeats_under_a_seed,
    _takes_many_starts,
)


def check_optimizer(optimizer: Any, within: float) -> None:
    """For `plugfit.testing.check_optimizer`."""
    instance = pf.optimizers.create(optimizer)
    label = pf.optimizers.label(instance)
    pf.optimizers.check(type(instance), label)
    run_checks(f"optimizer {label!r}", _CHECKS, lambda: _Trial(instance, within))
