"""The outcome of one fit."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from . import flags, propagation, report
from .arrays import frozen
from .cost import Cost, has_unknown_scatter
from .curvature import UNCONVERGED, UNDETERMINED
from .errors import InputError
from .ledger import Ledger
from .problem import Problem
from .propagation import ONE_SIGMA
from .registry import optimizers
from .verdict import Verdicts

if TYPE_CHECKING:
    from .engine.jit import Floats


class Result:
    """The best fit, its uncertainties and a verdict. Immutable; `print` it for a report.

    Attributes:
        ok: True if nothing is in doubt. Otherwise `flags` says what is, and what to do.
        converged: within 0.01 of an error of a minimum, or as near as rounding allows.
        names, x, covariance: the free parameters, in one order.
        cost: the objective's value here, priors included.
        evaluations: how many parameter vectors the optimizer tried.
    """

    ok: bool
    converged: bool
    names: tuple[str, ...]
    evaluations: int
    _cost: Cost
    _verdicts: Verdicts
    _ledger: Ledger
    _options: Mapping[str, Any]

    def __init__(
        self, cost: Cost, verdicts: Verdicts, ledger: Ledger, options: Mapping[str, Any]
    ) -> None:
        doubts, ledger.callback = verdicts.doubts.item(), None
        self.__dict__.update(
            ok=not (doubts or ledger.halted or ledger.flags),
            converged=not doubts & UNCONVERGED,
            names=cost.parameters.names,
            evaluations=ledger.spent,
            _cost=cost,
            _verdicts=verdicts,
            _ledger=ledger,
            _options={"seed": options.get("seed")},
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Result is immutable; {name} cannot be set.")

    def __str__(self) -> str:
        return report.text(self)

    __repr__ = __str__

    @cached_property
    def x(self) -> Floats:
        return frozen(self._verdicts.points[0].copy())

    @cached_property
    def cost(self) -> float:
        return float(self._verdicts.costs[0])

    @property
    def values(self) -> dict[str, Any]:
        """Every parameter by name, the fixed and tied ones too."""
        parameters, point = self._cost.parameters, self._verdicts.points[0]
        if parameters.is_plain:
            return dict(zip(self.names, point.tolist(), strict=False))
        with np.errstate(all="ignore"):
            return {name: _native(value) for name, value in parameters.values(point).items()}

    @property
    def errors(self) -> dict[str, Any]:
        """Standard errors by name: 0 if fixed, propagated if tied, inf if undetermined."""
        parameters, verdicts = self._cost.parameters, self._verdicts
        if parameters.is_plain and self.ok and self._cost.kind != "cost":
            variances = verdicts.table[0].diagonal().tolist()
            return dict(zip(self.names, map(math.sqrt, variances), strict=False))
        errors = parameters.columns(np.sqrt(self.covariance.diagonal()), fixed=False)
        errors |= self._tied_errors
        return {name: _native(errors[name]) for name in parameters.shapes}

    @cached_property
    def _tied_errors(self) -> dict[str, Any]:
        ties = self._cost.parameters.tied
        return {
            name: propagation.propagated(self, lambda values, n=name: values[n])[1] for name in ties
        }

    @cached_property
    def covariance(self) -> Floats:
        """Of the free parameters. An undetermined one has variance inf; a bare cost gives NaN."""
        covariance = self._verdicts.covariances[0].copy()
        unknown = np.flatnonzero(self._verdicts.marks[0] & UNDETERMINED)
        covariance[unknown] = covariance[:, unknown] = math.nan
        covariance[unknown, unknown] = math.inf
        if self._cost.kind == "cost":
            covariance[:] = math.nan
        return frozen(covariance)

    @property
    def correlation(self) -> Floats:
        errors = np.sqrt(self.covariance.diagonal())
        with np.errstate(all="ignore"):
            return self.covariance / np.outer(errors, errors)

    @cached_property
    def flags(self) -> tuple[str, ...]:
        if self.ok:
            return ()
        own = flags.sentences(
            self._cost, self._verdicts, self._ledger.halted, report.goodness(self)
        )
        return (*own, *dict.fromkeys(self._ledger.flags))

    @property
    def objective(self) -> Any:
        return self._cost.objective

    @cached_property
    def engine(self) -> str:
        """ "compiled", or "python" with the reason in `engine_cause`."""
        return "python" if self.engine_cause else "compiled"

    @cached_property
    def engine_cause(self) -> str | None:
        return self._cost.evaluator.cause

    @cached_property
    def optimizers(self) -> tuple[str, ...]:
        """The names of those that ran, in order."""
        return tuple(map(optimizers.label, self._ledger.ran.values()))

    @cached_property
    def points(self) -> int:
        """The number of data points; a complex one counts as two."""
        return self._cost.count

    @cached_property
    def dof(self) -> int | None:
        """Data points less determined parameters; None for a function that is one number."""
        if self._cost.kind == "cost" or (self.points == 1 and not self._cost.has_residuals):
            return None
        return self.points - int(self._verdicts.ranks[0])

    @cached_property
    def _part_costs(self) -> list[float]:
        known = self._verdicts.part_costs
        return [self.cost] if known is None else known[0].tolist()

    @cached_property
    def chi2(self) -> float | None:
        """The sum of the squared residuals (for counts, the deviance), without priors."""
        is_chi2 = self._cost.has_residuals and self._verdicts.plain_covariances is None
        return sum(self._part_costs) if is_chi2 else None

    @cached_property
    def chi2_by_dataset(self) -> dict[str, float]:
        """Each data set's own cost, in a joint fit."""
        return dict(zip((part.label for part in self._cost.parts), self._part_costs, strict=True))

    @cached_property
    def p_value(self) -> float | None:
        """The chance of a worse fit if the model and the stated errors are right."""
        verdicts, cost = self._verdicts, self._cost
        if verdicts.part_costs is not None:
            known = verdicts.known_p_values
            return None if known is None or math.isnan(known[0]) else float(known[0])
        if not cost.has_residuals or cost.scaled or not self.dof:
            return None
        return float(special.chdtrc(self.dof, self.cost))

    @cached_property
    def scatter_is_estimated(self) -> bool:
        """Whether the errors rest on the residuals' scatter, so that intervals use Student's t."""
        return any(map(has_unknown_scatter, self._cost.parts))

    @cached_property
    def log_likelihood(self) -> float | None:
        """The full ln L, constants in and priors out; None for a cost that is no likelihood."""
        cost, total = self._cost, 0.0
        if cost.kind == "cost" or self._verdicts.plain_covariances is not None:
            return None
        for part, own in zip(cost.parts, self._part_costs, strict=True):
            values, count = part.values(part.own_points(self.x[None])[0]), part.evaluator.count
            if has_unknown_scatter(part):
                own = count * (math.log(2 * math.pi * own / count + 1e-300) + 1)
            for extra in ("normalization", "penalty"):
                if function := getattr(part.objective, extra, None):
                    own += float(function(values))
            total += own
        return -total / 2

    @cached_property
    def fitted_parameters(self) -> int:
        """What AIC and BIC count: the free parameters, and each estimated scatter."""
        return len(self.names) + sum(map(has_unknown_scatter, self._cost.parts))

    def _criterion(self, price: float) -> float | None:
        return (
            None
            if self.log_likelihood is None
            else price * self.fitted_parameters - 2 * self.log_likelihood
        )

    @property
    def aic(self) -> float | None:
        return self._criterion(2)

    @property
    def bic(self) -> float | None:
        return None if self.dof is None else self._criterion(math.log(self.points))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What the report says beside the flags: how the fit ran, and what was assumed."""
        return report.notes(self, self._cost, self._ledger)

    @cached_property
    def roles(self) -> dict[str, str]:
        """ "fixed" or "tied", for each parameter or element that is not free."""
        parameters = self._cost.parameters
        return dict.fromkeys(parameters.fixed, "fixed") | dict.fromkeys(parameters.tied, "tied")

    @cached_property
    def details(self) -> dict[str, Any]:
        """What the optimizer and the objective add: the minima found, a grid's map, outliers."""
        details = dict(self._ledger.details)
        for part in self._cost.parts:
            if hasattr(part.objective, "details"):
                with np.errstate(all="ignore"):
                    own = part.objective.details(part.values(part.own_points(self.x[None])[0]))
                details |= {f"{part.label}_{n}" if part.label else n: v for n, v in own.items()}
        return details

    @cached_property
    def path(self) -> Floats:
        """The successive best points, of shape (steps, k). Needs `keep_path=True`."""
        if self._ledger.path is None:
            raise InputError("The path was not kept. Fit again with keep_path=True.")
        return np.array([*(point for point, _ in self._ledger.path), self.x])

    @property
    def problem(self) -> Problem:
        """The cost as an optimizer sees it, starting from this fit, with no budget."""
        return Problem(self._cost, Ledger(self._cost.parameters, math.inf), self.x[None])

    def predict(self, x: Any = None, dataset: str | None = None) -> Any:
        """The fitted model at x, or at the data's own x. `dataset` picks one of a joint fit."""
        return propagation.predict(self, x, dataset)

    def band(
        self,
        x: Any = None,
        level: float = ONE_SIGMA,
        kind: str = "confidence",
        sigma: Any = None,
        dataset: str | None = None,
    ) -> propagation.Estimate:
        """The curve's uncertainty at x, with `.low`, `.high`, `.value` and `.error`.

        A "prediction" band adds the noise of a new measurement: `sigma`, or else the data's.
        """
        return propagation.band(self, x, level, kind, sigma, dataset)

    def derive(self, function: Any, level: float = ONE_SIGMA) -> propagation.Estimate:
        """A formula or function of the parameters, with `.value` and its propagated `.error`."""
        return propagation.derive(self, function, level)

    def interval(self, name: str, level: float = ONE_SIGMA) -> propagation.Estimate:
        """A parameter's symmetric interval from its standard error, with `.low` and `.high`."""
        return propagation.interval(self, name, level)

    @cached_property
    def derived(self) -> dict[str, propagation.Estimate]:
        """The quantities that the model offers, such as a peak's area and full width."""
        return propagation.offered_quantities(self)


def _native(value: Any) -> Any:
    return np.array(value, float) if np.ndim(value) else float(value)
