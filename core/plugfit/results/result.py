"""The outcome of one fit."""

import copy
import math
import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..cost.agreement import for_exploring
from ..cost.terms import Batch
from ..errors import InputError
from ..inputs.arrays import frozen
from ..inputs.element_names import ByName
from ..inputs.joint import members_of
from ..inputs.options import Seed, check_workers, require_likelihood
from ..kernels import Floats
from ..optimizing.problem import Problem
from ..optimizing.run_state import RunState
from ..protocols import Choice, FilePath, OfParameters, Resampler, Values
from ..registry.lookup import optimizers, tools, views
from ..verdict.doubts import UNCONVERGED, UNDETERMINED
from .propagation import (
    ONE_SIGMA,
    Estimate,
    Propagated,
    Propagator,
    Quantity,
    check_level,
    plain,
)
from .quantities import expression_of, offered_by_models
from .resampling import resample
from .samples import Samples
from .solution import CHANGED, Solution

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from .fits import Fits


class _Lazy:
    """As `cached_property`, whose lock before Python 3.12 takes a twentieth of a small fit."""

    def __init__(self, method: Callable[[Any], Floats]) -> None:
        self._method, self.__doc__ = method, method.__doc__

    def __get__(self, result: Any, _: type | None = None) -> Floats:
        if result is None:
            return self  # type: ignore[return-value]
        result.__dict__[self._method.__name__] = value = self._method(result)
        return value


class Result:
    """The best fit, its uncertainties and a verdict. Immutable; `print` it for a report.

    Attributes:
        ok: True if nothing is in doubt. Otherwise `flags` says what is, and what to do.
        converged: within 0.01 of an error of a minimum, or as near as rounding allows.
        names: of the free parameters, in the order of `x` and `covariance`.
        evaluations: how many parameter vectors the optimizer tried.
        samples: those that `with_samples` or a config has attached, or None.
    """

    ok: bool
    converged: bool
    names: tuple[str, ...]
    evaluations: int
    samples: Samples | None = None
    _solution: Solution | None
    _stored: tuple[dict[str, Any], dict[str, Any]] | None = None  # the values and the errors

    def __init__(self, solution: Solution | None, **known: Any) -> None:
        """Attributes that are `known`, as a saved file's are, are not worked out."""
        fields = self.__dict__
        fields["_solution"] = solution
        if solution is not None:
            cost, verdicts, run, _, objections = solution
            doubts = verdicts.doubts.item()
            fields["ok"] = not (doubts or objections or run.stopped or run.flags)
            fields["converged"] = not doubts & UNCONVERGED
            fields["names"], fields["evaluations"] = cost.parameters.names, run.spent
            ties = cost.parameters.tied
            if ties and any(callable(tie.source) for tie in ties.values()):  # these may change
                fields["_stored"] = (self.values, self.errors)
        if known:
            if "values" in known:
                fields["_stored"] = (known.pop("values"), known.pop("errors"))
            fields.update(known)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A Result is immutable; {name} cannot be set.")

    def __str__(self) -> str:
        return tools["report.text"](self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return views.create("html")(self, page=False)

    def _with(self, **changes: Any) -> Self:
        twin = copy.copy(self)
        twin.__dict__.update(changes)
        return twin

    # The answer

    @property
    def values(self) -> dict[str, Any]:
        """Every parameter by name, the fixed and tied ones too."""
        if self._stored:
            return ByName(self._stored[0])
        parameters, point = self.solution.cost.parameters, self.solution.verdicts.points[0]
        if parameters.is_plain:
            return dict(zip(self.names, point.tolist(), strict=False))
        with np.errstate(all="ignore"):
            return ByName({name: plain(value) for name, value in parameters.values(point).items()})

    @property
    def errors(self) -> dict[str, Any]:
        """Standard errors by name: 0 if fixed, propagated if tied, inf if undetermined."""
        if self._stored:
            return ByName(self._stored[1])
        cost, verdicts, *_ = self.solution
        if cost.parameters.is_plain and self.ok and not cost.is_bare:  # the common case, quickly
            return dict(zip(self.names, verdicts.errors[0].tolist(), strict=True))
        errors = cost.parameters.columns(np.sqrt(self.covariance.diagonal()), fixed=False)
        errors |= self._tied_errors
        return ByName({name: plain(errors[name]) for name in cost.parameters.shapes})

    @cached_property
    def _tied_errors(self) -> dict[str, Any]:
        ties = self.solution.cost.parameters.tied
        return {name: self.propagate(operator.itemgetter(name)).error for name in ties}

    @_Lazy
    def x(self) -> Floats:
        """The free parameters as a vector, in the order of `names`."""
        return frozen(self.solution.point)

    @_Lazy
    def covariance(self) -> Floats:
        """Of the free parameters. An undetermined one has variance inf; a bare cost gives NaN."""
        verdicts, is_bare = self.solution.verdicts, self.solution.cost.is_bare
        root = verdicts.roots[0]
        covariance = root.T.dot(root)
        if is_bare:
            covariance[:] = math.nan
        elif not self.ok and (unknown := np.flatnonzero(verdicts.marks[0] & UNDETERMINED).tolist()):
            covariance[unknown] = covariance[:, unknown] = math.nan
            covariance[unknown, unknown] = math.inf
        return frozen(covariance)

    @property
    def correlation(self) -> Floats:
        """The covariance, scaled to have ones on its diagonal."""
        errors = np.sqrt(self.covariance.diagonal())
        with np.errstate(all="ignore"):
            return self.covariance / np.outer(errors, errors)

    @cached_property
    def roles(self) -> dict[str, str]:
        """Either "fixed" or "tied", for each parameter or element that is not free."""
        return tools["report.roles"](self.solution.cost.parameters)

    @cached_property
    def derived(self) -> dict[str, Estimate]:
        """The quantities that the model offers, such as a peak's area and full width."""
        return tools["intervals.derived"](self)

    @cached_property
    def details(self) -> dict[str, Any]:
        """What the optimizer and the objective add: the minima found, a grid's map, outliers."""
        return self.solution.details()

    # How good it is

    @cached_property
    def flags(self) -> tuple[str, ...]:
        """A sentence for each doubt about the fit, which says what to do. Empty if it is `ok`."""
        return () if self.ok else self.solution.flags(tools["report.goodness"](self))

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What the report says beside the flags: how the fit ran, and what was assumed."""
        return tools["report.notes"](self)

    @cached_property
    def cost(self) -> float:
        """The objective's value at the fit, priors included."""
        return float(self.solution.verdicts.costs[0])

    @cached_property
    def points(self) -> int:
        """The number of data points; a complex one counts as two."""
        return self.solution.cost.count

    @cached_property
    def dof(self) -> int | None:
        """Data points less determined parameters; None for a function that is one number."""
        cost, verdicts, *_ = self.solution
        if cost.is_bare or (self.points == 1 and not cost.has_residuals):
            return None
        given_totals = sum(part.can.given_totals for part in cost.parts)
        return self.points - given_totals - int(verdicts.ranks[0])

    @cached_property
    def chi2(self) -> float | None:
        """The sum of the squared residuals (for counts, the deviance), without priors."""
        cost = self.solution.cost
        if not cost.has_residuals:
            return None if (own := tools["likelihood.chi2s"](self.solution)) is None else sum(own)
        return None if cost.is_robust else sum(self.solution.part_costs)

    @cached_property
    def chi2_by_dataset(self) -> dict[str, float]:
        """Each data set's own cost, in a joint fit."""
        labels = [part.terms.label for part in self.solution.cost.parts]
        costs = tools["likelihood.chi2s"](self.solution) or self.solution.part_costs
        return dict(zip(labels, costs, strict=True))

    @cached_property
    def p_value(self) -> float | None:
        """The chance of a worse fit if the model and the stated errors are right."""
        cost, verdicts, *_ = self.solution
        if verdicts.part_costs is not None:
            known = verdicts.known_p_values
            return None if known is None or math.isnan(known[0]) else float(known[0])
        if not cost.has_residuals or cost.scaled or not self.dof:
            return None
        return float(special.chdtrc(self.dof, self.cost))

    @property
    def residuals(self) -> Any:
        """y less the curve, NaN where a point was left out; for a joint fit, a dict by label."""
        return tools["publishing.residuals"](self)

    @cached_property
    def r_squared(self) -> float:
        """The share of y's variation that the curve explains, weighted by any stated errors."""
        return tools["publishing.r_squared"](self)

    @cached_property
    def scatter_is_estimated(self) -> bool:
        """Whether the errors rest on the residuals' scatter, so that intervals use Student's t."""
        return bool(self.solution.cost.scaled or self.solution.cost.noise_groups)

    @cached_property
    def log_likelihood(self) -> float | None:
        """The full ln L, constants in and priors out; None for a cost that is no likelihood."""
        return tools["likelihood.log_likelihood"](self.solution)

    @cached_property
    def fitted_parameters(self) -> int:
        """What AIC and BIC count: the free parameters, and each estimated scatter."""
        cost = self.solution.cost
        held = cost.parameters.constraints.equalities if cost.parameters.constraints else 0
        return cost.k - held + tools["likelihood.estimated_scatters"](cost)

    @property
    def aic(self) -> float | None:
        """Akaike's criterion, 2k - 2 ln L. Of fits to the same data, the lowest is the best."""
        return self._criterion(2)

    @property
    def bic(self) -> float | None:
        """The Bayesian criterion, k ln n - 2 ln L. It is harder on parameters than AIC."""
        return None if self.dof is None else self._criterion(math.log(max(self.points, 1)))

    def _criterion(self, price: float) -> float | None:
        if self.log_likelihood is None:
            return None
        return price * self.fitted_parameters - 2 * self.log_likelihood

    # How it ran

    @cached_property
    def engine(self) -> str:
        """The engine's name: "compiled" as a rule, or "python" for the reason in `engine_cause`."""
        return self.solution.cost.engine.name

    @cached_property
    def engine_cause(self) -> str | None:
        """Why the function ran as plain Python; None if it did not."""
        return self.solution.cost.engine.cause

    @cached_property
    def optimizers(self) -> tuple[str, ...]:
        """The names of those that ran, in order."""
        return tuple(map(optimizers.label, self.solution.run.ran.values()))

    @cached_property
    def path(self) -> Floats:
        """The successive best points, of shape (steps, k). Needs `keep_path=True`."""
        if self.solution.run.path is None:
            raise InputError("The path was not kept. Fit again with keep_path=True.")
        return np.array([*self.solution.run.path, self.x])

    # Curves, intervals and draws

    def predict(self, x: Any = None, dataset: str | None = None) -> Any:
        """The fitted model at x, or at the data's own x. `dataset` picks one of a joint fit."""
        with np.errstate(all="ignore"):
            values = self.solution.cost.parameters.values(self.x)
            return np.asarray(tools["bands.curve"](self, x, dataset)(values))[()]

    def band(
        self,
        x: Any = None,
        level: float = ONE_SIGMA,
        kind: str = "confidence",
        sigma: ArrayLike | None = None,
        dataset: str | None = None,
    ) -> Estimate:
        """The curve's uncertainty at x, with `.low`, `.high`, `.value` and `.error`.

        A "prediction" band adds the noise of a new measurement: `sigma`, or else the data's.
        """
        return tools["bands.band"](self, x, level, kind, sigma, dataset)

    def smooth_band(
        self, level: float = ONE_SIGMA, dataset: str | None = None
    ) -> tuple[Floats, Estimate]:
        """A fine grid across the data's x, and the confidence band on it."""
        grid = tools["bands.smooth_grid"](self, dataset)
        return grid, self.band(grid, level, dataset=dataset)

    def derive(self, function: OfParameters, level: float = ONE_SIGMA) -> Estimate:
        """A formula or function of the parameters, with `.value` and its propagated `.error`.

        It may also name those in `derived`, as "left_area/right_area" does.
        """
        if function in self.log_scaled:
            return self.interval(str(function), level)
        expression = expression_of(function, self.values, self.offered)
        return self.propagate(expression.function).estimate(level)

    def interval(self, name: str, level: float = ONE_SIGMA) -> Estimate:
        """The interval from a standard error, with `.low` and `.high`. It is symmetric in the
        value, or for a name in `log_scaled` in its logarithm."""
        return tools["intervals.interval"](self, name, level)

    @cached_property
    def log_scaled(self) -> tuple[str, ...]:
        """The parameters and derived quantities that the model asks to have on a log scale."""
        return tools["intervals.log_scaled"](self.objective) if self.has_solution else ()

    def profile(self, name: str | None = None, level: float = ONE_SIGMA) -> Any:
        """The interval where the cost, minimised over the others, stays within the level.

        It has `.low` and `.high`. The name may be that of a tied or a derived quantity, or a
        formula such as "s/b". Without one: a dict of the intervals of all free parameters.
        """
        return views.create("profile")(self, name, check_level(level))

    def contour(self, a: str, b: str, level: float = ONE_SIGMA, points: int = 64) -> Any:
        """The joint region of two parameters, as a closed curve with `.x` and `.y`."""
        return views.create("contour")(self, a, b, check_level(level), points)

    def significance(self, name: str, **options: Any) -> Any:
        """The test against this parameter being 0, with `.z` and `.p_value`."""
        return views.create("significance")(self, name, **options)

    def upper_limit(self, name: str, level: float = 0.95, seed: Seed = None, **options: Any) -> Any:
        """The CLs limit, as `.value`. It is simulated where the asymptotic form does not hold."""
        return views.create("upper-limit")(self, name, check_level(level), seed, **options)

    def evidence(self, seed: Seed = None, **options: Any) -> Any:
        """ln Z, the likelihood averaged over the priors, as `.value` and `.error`."""
        return views.create("evidence")(self, seed, **options)

    def resample(
        self,
        strategy: Choice | Resampler["Result", Samples] = "bootstrap",
        draws: int | None = None,
        seed: Seed = None,
        workers: int | None = None,
    ) -> Samples:
        """Draws that show the uncertainty, by "bootstrap", "mcmc" or another resampler.

        `strategy` is a name, or a dict of a name and options. One `seed` gives one answer, whatever
        the number of `workers`.
        """
        check_workers(workers)
        return resample(self, self._with(workers=workers), strategy, draws, seed)

    def with_samples(self, samples: Samples) -> Self:
        """A copy that holds the samples in `.samples`, and reports them."""
        return self._with(samples=samples)

    # Output

    def plot(self, **options: Any) -> "Figure":
        """The data with the fit, its band and the residuals. Returns the matplotlib figure."""
        return views.create("plot")(self, **options)

    def plot_path(self, a: str | None = None, b: str | None = None, **options: Any) -> "Figure":
        """The optimizer's path over a map of the cost. Needs `keep_path=True`."""
        return views.create("plot-path")(self, a, b, **options)

    def html(self, path: FilePath | None = None, **options: Any) -> str:
        """The report as one self-contained page, with its figure; written to `path` if given."""
        page: str = views.create("html")(self, page=True, **options)
        if path is not None:
            tools["export.write_text"](page, path)
        return page

    def to_csv(self, path: FilePath) -> None:
        """Write a row for each parameter, with its value and error."""
        tools["export.to_csv"](self, path)

    def to_pandas(self, level: float = ONE_SIGMA, intervals: Any = "symmetric") -> "DataFrame":
        """A row for each number. `intervals` may also be "profile", "samples" or some `Samples`."""
        return tools["publishing.table_of_result"](self, level, intervals)

    def to_latex(
        self, path: FilePath | None = None, level: float = ONE_SIGMA, intervals: Any = "symmetric"
    ) -> str:
        """The same as a `tabular`, rounded to the errors; written to `path` if given."""
        return tools["publishing.to_latex"](self, path, level, intervals)

    def save(self, path: FilePath) -> None:
        """Write a file for `plugfit.load`. It holds numbers and text, and never code."""
        tools["saving.save"](self, path)

    # For authors of resamplers and views

    @property
    def solution(self) -> Solution:
        """The cost, the verdict and the run. Raises InputError unless `has_solution`."""
        if self._solution is None:
            raise InputError(
                "This result was loaded or never fitted, so it has no cost to evaluate. Fit again "
                "for that."
            )
        return self._solution

    @property
    def has_solution(self) -> bool:
        """False for a result that was loaded, or whose data could not be fitted."""
        return self._solution is not None

    @property
    def objective(self) -> Any:
        """What was minimised, as it was last refined."""
        return self.solution.cost.objective

    @property
    def datasets(self) -> list[tuple[Any, dict[str, Any]]]:
        """Each data set's objective, with the fitted values under its own names."""
        return tools["likelihood.datasets"](self.solution)

    @cached_property
    def workers(self) -> int | None:
        """How many `refit` and `problem` use."""
        return self.solution.run.options.get("workers")

    @property
    def problem(self) -> Problem:
        """The cost as an optimizer sees it, starting from this fit, with no budget."""
        if self.solution.run.constraint:
            raise InputError(
                "Only the optimizer knows this fit's constraints, so profiles and samplers would "
                'break them. Use "bootstrap", or give them to the fit as constraints=[...].'
            )
        self.solution.require_unchanged()
        run = RunState(self.solution.cost.parameters)
        run.workers = self.workers
        cost = for_exploring(self.solution.cost, self.x, lambda: self.covariance)
        if cost.parameters.constraints:
            cost = tools["constraints.walled"](cost, run, self.solution.verdicts)
        return Problem(cost, run, self.x[None])

    @cached_property
    def interval_dofs(self) -> Floats:
        """For each free parameter, the degrees of freedom of Student's t in its interval."""
        return frozen(self.solution.interval_dofs()[0])

    @cached_property
    def propagator(self) -> Propagator:
        """The parameters with their factored covariance, which every other error comes from."""
        spec, covariance = self.solution.spec, self.solution.covariance()
        dofs = self.interval_dofs[None]
        return Propagator(spec.parameters, self.x[None], covariance, dofs, spec.engine)

    @property
    def offered(self) -> dict[str, Quantity]:
        """Those of `derived` as functions of the parameters."""
        members = members_of(self.objective) if self.has_solution else ()
        return offered_by_models(members, self.values)

    def propagate(self, function: Quantity) -> Propagated:
        """The value, error and degrees of freedom of a function of a dict of the parameters."""
        if self._stored and self.has_solution:  # a tie is a function, which may have changed
            now = self.solution.cost.parameters.values(self.x)
            if not all(np.array_equal(v, now[n], equal_nan=True) for n, v in self.values.items()):
                raise InputError(CHANGED)
        return Propagated(*(column[0] for column in self.propagator.propagate(function)))

    def refit(
        self,
        count: int,
        vary: Callable[[np.random.Generator, int, int], Sequence[Batch]],
        rng: np.random.Generator,
        errors: bool = False,
        tolerance: float | None = None,
    ) -> "Fits":
        """Fit `count` variations of the data, starting from this fit.

        vary(rng, first, last) gives those variations: for each data set a dict of the columns that
        change ("y", "x" or row "weights"), with the variations along the first axis. Without
        `errors`, the fits are judged on convergence alone. `tolerance` is the optimizer's.
        """
        return tools["batches.refit"](self, count, vary, rng, errors, tolerance)

    def place(self, name: str) -> int:
        """Where a free parameter lies in `x`."""
        is_free = name in self.names
        return self.names.index(name) if is_free else self.solution.cost.parameters.place(name)

    def named(self, vectors: Floats) -> dict[str, Any]:
        """Every parameter by name, from many vectors like `x` along the first axis."""
        parameters = self.solution.cost.parameters
        found = parameters.columns(vectors)
        for name in parameters.tied:
            found[name] = self.propagator.evaluate(operator.itemgetter(name), vectors)
        return {name: found[name] for name in parameters.shapes}

    def rise(self, level: float, dimensions: int = 1, of: Sequence[int] | None = None) -> float:
        """How far the cost rises at the edge of a joint region of that probability.

        `of` are the places in `x` of the region's parameters. They matter where the noise was
        estimated, since some parameters then rest on fewer points than others.
        """
        return tools["likelihood.rise"](self, level, dimensions, of)

    def log_posterior(self, points: ArrayLike | Values) -> Any:
        """ln of the posterior, up to a constant, at a dict of values, a vector like `x`, or many.

        It is -inf outside the bounds and wherever the model fails.
        """
        return tools["likelihood.log_posterior"](self, points)

    def deviances(self, costs: Any) -> Any:
        """Costs as -2 ln of the posterior, up to a constant. An unknown σ has Jeffreys' prior.

        Raises InputError if the cost is no likelihood.
        """
        require_likelihood(self.objective, "Samplers")
        return self.solution.cost.as_deviance(costs)
