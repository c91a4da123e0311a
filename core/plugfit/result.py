"""The outcome of one fit.

The methods that fit again or save import their modules when called, since those make results.
"""

from __future__ import annotations

import contextlib
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from . import bands, flags, propagation, quantities, report
from .arrays import frozen
from .cost import Cost
from .covariance import Covariance
from .curvature import UNCONVERGED
from .errors import InputError
from .joint import members_of
from .ledger import Ledger
from .priors import moves, require_likelihood
from .problem import Problem
from .propagation import ONE_SIGMA, Estimate, Linearised, check_level, plain
from .registry import optimizers, views
from .uncertainty import has_sandwich
from .verdict import Verdicts
from .workings import CHANGED, Workings
from .writing import atomically, write_csv

if TYPE_CHECKING:
    from .batch.fits import Fits
    from .engine.jit import Floats
    from .parameters import Parameters
    from .samples import Samples


def _are_equal(a: Mapping[str, Any], b: Mapping[str, Any]) -> bool:
    return all(np.array_equal(a[name], b[name], equal_nan=True) for name in a)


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
    samples: Samples | None = None
    # The values and errors, where they are not found anew each time.
    _stored: tuple[dict[str, Any], dict[str, Any]] | None = None
    _cost: Cost
    _verdicts: Verdicts
    _ledger: Ledger
    _options: Mapping[str, Any]

    def __init__(
        self, cost: Cost, verdicts: Verdicts, ledger: Ledger, options: Mapping[str, Any]
    ) -> None:
        doubts = verdicts.doubts.item()
        ledger.callback = None  # it may hold anything, and a result should pickle
        self.__dict__.update(
            ok=not (doubts or ledger.halted or ledger.flags),
            converged=not doubts & UNCONVERGED,
            names=cost.parameters.names,
            evaluations=ledger.spent,
            _cost=cost,
            _verdicts=verdicts,
            _ledger=ledger,
            _options={**options, "callback": None} if "callback" in options else options,
        )
        ties = cost.parameters.tied
        if ties and cost.needs_errors and any(callable(tie.source) for tie in ties.values()):
            self.__dict__["_stored"] = (self.values, self.errors)  # such a function may change

    @classmethod
    def unfitted(cls, parameters: Parameters, why: str) -> Result:
        """For a data set of a batch that could not be fitted: all NaN, and flagged."""
        k = len(parameters.names)
        blank = {name: np.full(shape, math.nan)[()] for name, shape in parameters.shapes.items()}
        absent = ("chi2", "dof", "p_value", "log_likelihood", "engine_cause")
        result = object.__new__(cls)
        result.__dict__.update(
            dict.fromkeys(absent),
            **{name: {} for name in ("roles", "derived", "details", "chi2_by_dataset")},
            ok=False,
            converged=False,
            flags=(why,),
            names=parameters.names,
            x=np.full(k, math.nan),
            covariance=np.full((k, k), math.nan),
            factored_covariance=Covariance(np.full((k, k), math.nan), np.zeros((k, k))),
            interval_dofs=np.full(k, math.inf),
            cost=math.nan,
            evaluations=0,
            optimizers=(),
            notes=(),
            _stored=(blank, blank),
        )
        return result

    def _with(self, **changes: Any) -> Result:
        twin = object.__new__(Result)
        twin.__dict__.update(self.__dict__, **changes)
        return twin

    def doubting(self, sentence: str) -> Result:
        """A copy with one more flag."""
        return self._with(ok=False, flags=(sentence, *self.flags))

    def with_samples(self, samples: Samples) -> Result:
        """A copy that holds the samples in `.samples`, and reports them."""
        return self._with(samples=samples)

    def with_workers(self, workers: int | None) -> Result:
        """A copy whose refits and `problem` use that many workers."""
        return self._with(_options={**self._options, "workers": workers})

    def __getattr__(self, name: str) -> Any:
        if name in ("_cost", "_verdicts", "_ledger"):
            raise InputError(
                "This result was loaded or never fitted, so it has no cost to evaluate. Fit again "
                "for that."
            )
        raise AttributeError(f"A Result has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Result is immutable; {name} cannot be set.")

    def __str__(self) -> str:
        return report.text(self)

    __repr__ = __str__

    @property
    def workings(self) -> Workings:
        """For the core's own modules. Raises InputError if the result was loaded."""
        return Workings(self._cost, self._verdicts, self._ledger, self._options)

    @cached_property
    def x(self) -> Floats:
        return frozen(self._verdicts.points[0].copy())

    @cached_property
    def cost(self) -> float:
        return float(self._verdicts.costs[0])

    @property
    def values(self) -> dict[str, Any]:
        """Every parameter by name, the fixed and tied ones too."""
        if self._stored:
            return dict(self._stored[0])
        parameters, point = self._cost.parameters, self._verdicts.points[0]
        if parameters.is_plain:
            return dict(zip(self.names, point.tolist(), strict=False))
        with np.errstate(all="ignore"):
            return {name: plain(value) for name, value in parameters.values(point).items()}

    @property
    def errors(self) -> dict[str, Any]:
        """Standard errors by name: 0 if fixed, propagated if tied, inf if undetermined."""
        if self._stored:
            return dict(self._stored[1])
        parameters, verdicts = self._cost.parameters, self._verdicts
        if parameters.is_plain and self.ok and self._cost.kind != "cost":
            columns = verdicts.table[0, : len(self.names)].T.tolist()
            return {name: math.hypot(*own) for name, own in zip(self.names, columns, strict=False)}
        errors = parameters.columns(np.sqrt(self.covariance.diagonal()), fixed=False)
        errors |= self._tied_errors
        return {name: plain(errors[name]) for name in parameters.shapes}

    @cached_property
    def _tied_errors(self) -> dict[str, Any]:
        ties = self._cost.parameters.tied
        return {
            name: propagation.propagated(self, operator.itemgetter(name)).error for name in ties
        }

    @cached_property
    def covariance(self) -> Floats:
        """Of the free parameters. An undetermined one has variance inf; a bare cost gives NaN."""
        return frozen(self.workings.covariance())

    @cached_property
    def factored_covariance(self) -> Covariance:
        """The covariance as every error, band and derived quantity is found from it."""
        found = self._verdicts.covariance(0)
        return found._replace(root=found.root * math.nan) if self._cost.kind == "cost" else found

    @cached_property
    def interval_dofs(self) -> Floats:
        """For each free parameter, the degrees of freedom of Student's t in its interval."""
        return frozen(self.workings.interval_dofs())

    def linearised(self, function: Callable[[Mapping[str, Any]], Any]) -> Linearised:
        """A function of all the parameters: its value, and its derivatives by the free ones."""
        workings = self.workings
        if self._stored:  # a tie is a function, which may have changed
            if not _are_equal(self._stored[0], workings.cost.parameters.values(self.x)):
                raise InputError(CHANGED)
        return propagation.linearised(function, workings.parameters, workings.cost.forced_cause)

    @property
    def correlation(self) -> Floats:
        errors = np.sqrt(self.covariance.diagonal())
        with np.errstate(all="ignore"):
            return self.covariance / np.outer(errors, errors)

    @cached_property
    def flags(self) -> tuple[str, ...]:
        if self.ok:
            return ()
        goodness = report.goodness(self)
        own = flags.sentences(self._cost, self._verdicts, self._ledger.halted, goodness)
        return (*own, *dict.fromkeys(self._ledger.flags))

    @property
    def objective(self) -> Any:
        return self._cost.objective

    @cached_property
    def engine(self) -> str:
        """Either "compiled", or "python" with the reason in `engine_cause`."""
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
    def chi2(self) -> float | None:
        """The sum of the squared residuals (for counts, the deviance), without priors."""
        is_chi2 = self._cost.has_residuals and not has_sandwich(self._cost)
        return sum(self.workings.part_costs) if is_chi2 else None

    @cached_property
    def chi2_by_dataset(self) -> dict[str, float]:
        """Each data set's own cost, in a joint fit."""
        labels = [part.label for part in self._cost.parts]
        return dict(zip(labels, self.workings.part_costs, strict=True))

    @cached_property
    def p_value(self) -> float | None:
        """The chance of a worse fit if the model and the stated errors are right."""
        return self.workings.p_value(self.dof)

    @cached_property
    def scatter_is_estimated(self) -> bool:
        """Whether the errors rest on the residuals' scatter, so that intervals use Student's t."""
        return bool(self._cost.scaled or self._cost.noise_groups)

    @cached_property
    def log_likelihood(self) -> float | None:
        """The full ln L, constants in and priors out; None for a cost that is no likelihood."""
        return self.workings.log_likelihood()

    @cached_property
    def fitted_parameters(self) -> int:
        """What AIC and BIC count: the free parameters, and each estimated scatter."""
        return len(self.names) + self.workings.estimated_scatters()

    def _criterion(self, price: float) -> float | None:
        if self.log_likelihood is None:
            return None
        return price * self.fitted_parameters - 2 * self.log_likelihood

    @property
    def aic(self) -> float | None:
        return self._criterion(2)

    @property
    def bic(self) -> float | None:
        return None if self.dof is None else self._criterion(math.log(self.points))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What the report says beside the flags: how the fit ran, and what was assumed."""
        return report.notes(self)

    @cached_property
    def roles(self) -> dict[str, str]:
        """Either "fixed" or "tied", for each parameter or element that is not free."""
        parameters = self._cost.parameters
        return dict.fromkeys(parameters.fixed, "fixed") | dict.fromkeys(parameters.tied, "tied")

    @cached_property
    def details(self) -> dict[str, Any]:
        """What the optimizer and the objective add: the minima found, a grid's map, outliers."""
        return self.workings.details()

    @cached_property
    def path(self) -> Floats:
        """The successive best points, of shape (steps, k). Needs `keep_path=True`."""
        if self._ledger.path is None:
            raise InputError("The path was not kept. Fit again with keep_path=True.")
        return np.array([*(point for point, _ in self._ledger.path), self.x])

    @property
    def problem(self) -> Problem:
        """The cost as an optimizer sees it, starting from this fit, with no budget."""
        if self._ledger.constraint:
            raise InputError(
                "Only the optimizer knows this fit's constraints, so profiles and samplers would "
                'break them. Use "bootstrap", or state them as bounds and ties.'
            )
        self.workings.require_unchanged()
        ledger = Ledger(self._cost.parameters, math.inf)
        ledger.workers = self.workers
        return Problem(self._cost, ledger, self.x[None])

    def predict(self, x: Any = None, dataset: str | None = None) -> Any:
        """The fitted model at x, or at the data's own x. `dataset` picks one of a joint fit."""
        return bands.predict(self, x, dataset)

    def band(
        self,
        x: Any = None,
        level: float = ONE_SIGMA,
        kind: str = "confidence",
        sigma: Any = None,
        dataset: str | None = None,
    ) -> Estimate:
        """The curve's uncertainty at x, with `.low`, `.high`, `.value` and `.error`.

        A "prediction" band adds the noise of a new measurement: `sigma`, or else the data's.
        """
        return bands.band(self, x, level, kind, sigma, dataset)

    def smooth_band(
        self, level: float = ONE_SIGMA, dataset: str | None = None
    ) -> tuple[Floats, Estimate]:
        """A fine grid across the data's x, and the confidence band on it."""
        grid = bands.smooth_grid(bands.part_named(self, dataset).objective.data)
        return grid, self.band(grid, level, dataset=dataset)

    def derive(self, function: Any, level: float = ONE_SIGMA) -> Estimate:
        """A formula or function of the parameters, with `.value` and its propagated `.error`.

        It may also name those in `derived`, as "left_area/right_area" does.
        """
        return quantities.derive(self, function, level)

    def interval(self, name: str, level: float = ONE_SIGMA) -> Estimate:
        """A parameter's symmetric interval from its standard error, with `.low` and `.high`."""
        return propagation.interval(self, name, level)

    @property
    def offered(self) -> dict[str, Callable[[Mapping[str, Any]], Any]]:
        """Those of `derived` as functions of the parameters."""
        if "_cost" not in vars(self):  # it was never fitted
            return {}
        return quantities.offered(members_of(self.objective), self.values)

    @cached_property
    def derived(self) -> dict[str, Estimate]:
        """The quantities that the model offers, such as a peak's area and full width."""
        return quantities.estimates(self)

    def profile(self, name: str | None = None, level: float = ONE_SIGMA) -> Any:
        """The interval where the cost, minimised over the others, stays within the level.

        It has `.low` and `.high`. Without a name: a dict of those of all free parameters.
        """
        return views.create("profile")(self, name, check_level(level))

    def contour(self, a: str, b: str, level: float = ONE_SIGMA, points: int = 64) -> Any:
        """The joint region of two parameters, as a closed curve with `.x` and `.y`."""
        return views.create("contour")(self, a, b, check_level(level), points)

    def resample(
        self,
        strategy: Any = "bootstrap",
        draws: int | None = None,
        seed: Any = None,
        workers: int | None = None,
    ) -> Samples:
        """Draws that show the uncertainty, by "bootstrap", "mcmc" or another resampler."""
        from .resampling import resample

        return resample(self, strategy, draws, seed, workers)

    def plot(self, **options: Any) -> Any:
        """The data with the fit, its band and the residuals. Returns the matplotlib figure."""
        return views.create("plot")(self, **options)

    def plot_path(self, a: str | None = None, b: str | None = None, **options: Any) -> Any:
        """The optimizer's path over a map of the cost. Needs `keep_path=True`."""
        return views.create("plot-path")(self, a, b, **options)

    def html(self, path: Any = None, **options: Any) -> str:
        """The report as one self-contained page, with its figure; written to `path` if given."""
        page: str = views.create("html")(self, page=True, **options)
        if path is not None:
            with atomically(path) as file:
                file.write(page.encode())
        return page

    def _repr_html_(self) -> str:
        return views.create("html")(self, page=False)

    def report_parts(self) -> dict[str, Any]:
        """For other reports: `rows` of name, value, "±", error and role; and `statistics`."""
        return {"rows": report.parameter_rows(self), "statistics": report.statistics(self)}

    def to_csv(self, path: Any) -> None:
        """A row for each parameter, with its value and error."""
        names, values, errors = zip(*report.flattened(self.values, self.errors), strict=True)
        write_csv(path, {"name": names, "value": values, "error": errors})

    def save(self, path: Any) -> None:
        """Write a file for `plugfit.load`. It holds numbers and text, and never code."""
        from .saving import save

        save(self, path)

    def refit(
        self,
        count: int,
        vary: Callable[[np.random.Generator, int, int], Sequence[Mapping[str, Any]]],
        rng: np.random.Generator,
        errors: bool = False,
        tolerance: float | None = None,
    ) -> Fits:
        """For resamplers: fit `count` variations of the data, starting from this fit.

        vary(rng, first, last) gives those variations: for each data set a dict of the columns that
        change ("y", "x" or row "weights"), with the variations along the first axis. Without
        `errors`, the fits are judged on convergence alone. `tolerance` is the optimizer's.
        """
        from .resampling import refit

        return refit(self, count, vary, rng, errors, tolerance)

    @property
    def datasets(self) -> list[tuple[Any, dict[str, Any]]]:
        """Each data set's objective, with the fitted values under its own names."""
        values = self._cost.parameters.values(self.x)
        parts = self._cost.parts
        variances = self.workings.variances(unbiased=True) if len(parts) > 1 else {}
        found = []
        for member, part in zip(members_of(self.objective), parts, strict=True):
            objective = member.objective
            if part in variances and hasattr(objective, "with_scale"):
                objective = objective.with_scale(math.sqrt(variances[part]))  # to simulate with
            found.append((objective, member.own(values)))
        return found

    @property
    def workers(self) -> int | None:
        return self._options.get("workers")

    @cached_property
    def prior_moves(self) -> Floats:
        """For resamplers: how `x` moves when each prior moves by its own width. Shape (m, k).

        Refits that vary only the data leave out this part of the uncertainty.
        """
        return moves(self._cost.priors, self.names, self.x, self.covariance)

    def place(self, name: str) -> int:
        """Where a free parameter lies in `x`."""
        return self._cost.parameters.place(name)

    def named(self, vectors: Floats) -> dict[str, Any]:
        """Every parameter by name, from many vectors like `x` along the first axis."""
        parameters = self._cost.parameters
        found = parameters.columns(vectors)
        for name in parameters.tied:
            found[name] = propagation.at_vectors(self, operator.itemgetter(name), vectors)
        return {name: found[name] for name in parameters.shapes}

    def rise(self, level: float, dimensions: int = 1, of: Sequence[int] | None = None) -> float:
        """How far the cost rises at the edge of a joint region of that probability.

        `of` are the places in `x` of the region's parameters. They matter where the noise was
        estimated, since some parameters then rest on fewer points than others.
        """
        return propagation.rise(self, level, dimensions, of)

    def deviances(self, costs: Any) -> Any:
        """Costs as -2 ln of the posterior, up to a constant. An unknown σ has Jeffreys' prior.

        Raises InputError if the cost is no likelihood.
        """
        require_likelihood(self.objective, "Samplers")
        return self._cost.as_deviance(costs)

    def holding(self, start: Floats, held: Any) -> Floats:
        """The best vector from this start, with the entries where `held` is true kept still."""
        from .solving import solved

        cost, best = self._cost, start.copy()
        parameters = cost.parameters.moved(start, np.array(self.names)[held].tolist())
        options = {"engine": "python"} if cost.forced_cause else {}
        with contextlib.suppress(InputError):  # the model fails at this start
            best[~held] = solved(
                cost.objective, parameters, cost.priors, options, needs_errors=False
            ).x
        return best
