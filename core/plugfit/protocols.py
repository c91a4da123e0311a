"""The four things that plugfit is made of. Every algorithm is a class that fits one of them.

    Model + Data -> Objective -> Problem -> Optimizer -> Result -> Resampler -> Samples

The four come first, and are all that is required. The rest of the file groups what a plugin may
offer as well. It may have any member of any group, and need not inherit from these classes.
"""

import os
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]  # real, complex or labels
Values = Mapping[str, Any]  # numbers or arrays, by the name of the parameter
FilePath = str | os.PathLike[str]
Choice = str | Mapping[str, Any] | type  # a plugin's name, a dict of "name" and options, or a class
OfParameters = str | Callable[..., Any]  # a formula or a function, which names them

# plugfit's classes of these names are built on this file, so here they are placeholders.
DataT = TypeVar("DataT", contravariant=True)
MinimumT = TypeVar("MinimumT", contravariant=True)
ProblemT = TypeVar("ProblemT", contravariant=True)
ResultT = TypeVar("ResultT", contravariant=True)
SamplesT = TypeVar("SamplesT", covariant=True)


@runtime_checkable
class Model(Protocol):
    """Predicts y from x, in plain NumPy. A function or a formula becomes one by `as_model`."""

    @property
    def parameters(self) -> Sequence[str]:
        """The names that it is called with."""

    def __call__(self, x: Any, /, **values: Any) -> Any: ...


@runtime_checkable
class Objective(Protocol):
    """Says how badly parameter values fit the data. Built as `cls(model, data, **options)`.

    `DataObjective` is a convenient base class.
    """

    @property
    def parameters(self) -> Sequence[str]:
        """The names that `terms` is given values for."""

    @property
    def kind(self) -> str:
        """Either "residuals", when the cost is the sum of the squared terms, or "deviance", when it
        is their sum. Either way the cost is -2 ln L up to a constant."""

    def terms(self, values: Values, /) -> Any:
        """One number for each point. Write it in plain NumPy, and the engine compiles it."""


@runtime_checkable
class Optimizer(Protocol[ProblemT]):
    """Looks for the lowest cost. The core judges what it finds."""

    def minimize(self, problem: ProblemT, rng: np.random.Generator, /) -> Floats:
        """The best vector found for a `plugfit.Problem`."""


@runtime_checkable
class Resampler(Protocol[ResultT, SamplesT]):
    """Draws parameter values that show a result's uncertainty.

    It may have `default_draws` (1000 without it), and `check_draws(draws)`, which raises
    `InputError` for a number that it would refuse, so that a config is refused before its fit.
    """

    def resample(self, result: ResultT, draws: Any, rng: np.random.Generator, /) -> SamplesT:
        """`plugfit.Samples` for a `plugfit.Result`."""


class ModelExtras(Protocol[DataT]):
    """What a model may offer."""

    defaults: Values  # starting values
    bounds: Values  # (low, high), where the model means nothing outside them
    measured_at_origin: Collection[str]  # parameters whose meaning depends on where x begins
    log_scaled: Collection[str]  # parameters and derived quantities with intervals on a log scale
    probed: Mapping[str, str]  # parameters whose intervals the verdict tests, with advice or ""
    identity: Hashable  # equal only for models that compute the same thing, which share a trace

    def guess(self, data: DataT) -> Values:
        """Starting values, estimated from the data."""

    def guess_many(self, data: DataT, ys: Floats) -> Values:
        """The same for each row of ys at once, for `fit_many`."""

    def given(self, values: Values) -> Model:
        """The model to ask for those guesses when some values are known."""

    def anchored(self, x: Any) -> Model:
        """The model to use for data at this x, such as one with a nearer origin."""

    def derived(self, **values: Any) -> Values:
        """Named quantities to report, such as a peak's area."""


class OptimizerExtras(Protocol[ProblemT]):
    """What an optimizer may offer."""

    needs: Collection[str]  # of "residuals", "linear" and "bounds" (finite ones)
    is_deterministic: bool  # it only hands `rng` on, so none need be made until that is used

    def minimize_many(self, problem: ProblemT, rng: np.random.Generator) -> Floats:
        """Solve from every row of `problem.starts` at once."""

    def for_repeats(self, problem: ProblemT) -> Callable[[Any, Floats], tuple[Floats, int]] | None:
        """For `auto` and those that it picks: itself, set up for repeats of this compiled fit.

        That takes `Evaluator.tape("factors")`, or without residuals "expansions", and a start. It
        gives the best point and the evaluations spent, or 0 if it did not finish.
        """


class Starting(Protocol[MinimumT]):
    """For an objective that knows where and how its fit should start."""

    defaults: Values  # as for a model
    bounds: Values
    optimizer: str  # the name of the one that `auto` should use
    retry: bool  # False if `auto` should make no second attempt from other starts
    has_large_residuals: bool  # even at the best fit, so that `auto` tries Newton's method first

    def guess(self) -> Values:
        """Starting values, in place of the model's."""

    def adjusted(self, guesses: Values, known: Values) -> Values:
        """The model's guesses, made to suit this objective."""

    def opening(self) -> Objective | list[Objective]:
        """A simpler objective to fit first; or several, to try until one gives a finite cost."""

    def guess_from(self, values: Values) -> Values:
        """Starts for this objective's own parameters, from that first fit."""

    def guess_many_from(self, minimum: MinimumT) -> Values:
        """The same for many fits at once, which lets a batch of them run in lockstep."""


class ScaleFree(Protocol):
    """For an objective whose cost is blind to the model's overall size."""

    relative: Collection[str]  # the parameters of which only the ratios matter

    def largest(self, values: Values) -> str:
        """The one of them to hold, if nothing else sets their size."""

    def integral(self, values: Values) -> Any:
        """What it divides the model by, to make a density of it."""


class Likelihood(Protocol[MinimumT]):
    """For an objective whose terms are not all that there is to its likelihood."""

    unknown_scatter: bool  # the residuals share one unknown standard deviation
    measure: str  # what the likelihood is of, such as "counts". Only like ones can be compared
    irregular: str  # the flag for a fit to which `p_values` gives NaN
    given_totals: int  # sums of its data that it is conditional on; each costs a degree of freedom

    def derived_columns(self, batch: Mapping[str, Any]) -> Mapping[str, Any]:
        """Columns named "derived_...", computed from each data set of a batch before the fit."""

    def normalization(self, values: Values) -> float:
        """The constant that makes the cost the full -2 ln L."""

    def penalty(self, values: Values) -> Any:
        """A part of the cost that belongs to no row."""

    def p_values(self, minimum: MinimumT) -> Floats | None:
        """The goodness of each fit of a `plugfit.Minimum`, where the cost is not χ²."""


class OwnErrors(Protocol[MinimumT]):
    """For an objective whose errors do not follow from the curvature of its cost alone."""

    noise_parameters: Collection[str]  # those of its own that set the size of the noise
    has_kinks: bool  # its minimum lies at a corner
    no_likelihood: str  # with `sandwich`: why its cost is none, to end the message of a refusal
    difference_error: float  # of its cost, relatively, if a plain call takes slopes by differences

    def information(self, values: Values) -> Any:
        """Terms whose JᵀJ is the Fisher information, to take errors from."""

    def sandwich(self, minimum: MinimumT) -> tuple[Floats, Floats] | Floats:
        """For a cost that is no likelihood: half its expected Hessian and the variance of half its
        gradient, as multiples of that JᵀJ. One for each fit, or one for each of its points.
        Without `information`: the gradient of half of each term, of shape (m, k, n)."""

    def noise_weights(self, values: Values) -> Any:
        """With `noise_parameters`, the share that each point has in the narrowest noise."""

    def noise_at(self, x: Any, values: Values) -> Any:
        """For Gaussian noise that varies with the parameters: σ at x, or for None at each row."""

    def slope_noise(self, values: Values) -> Any:
        """Terms whose JᵀJ is the part of the gradient's variance that comes from noise in the
        derivatives, as with errors in x."""


class Refining(Protocol):
    """For an objective with a grid or a scale that must be adapted to the fitted values."""

    refines_each_fit: bool  # then the fits of a batch cannot share one refinement
    lacks_scale: bool  # its scale, `estimate`, comes from the residuals; joint fits may share it

    def refined(self, values: Values) -> Self | None:
        """An objective to minimise next (with a finer grid, say), or None."""

    def coarseness(self, values: Values) -> Any:
        """Terms whose sum of squares exceeds 1 when that is due. They spare its plain calls."""

    def absolute_residuals(self, values: Values) -> Floats:
        """With `lacks_scale`, what the scale is estimated from."""

    def with_scale(self, scale: float) -> Self:
        """The same objective with this standard deviation."""


class Simulating(Protocol):
    """For an objective that can draw new data from its model."""

    def simulate(self, values: Values, rng: np.random.Generator) -> Any:
        """One data set, as a `Data` or just its y."""

    def draw(self, values: Values, rng: np.random.Generator, count: int) -> Mapping[str, Any]:
        """Many at once: the columns that change, with the data sets along the first axis."""

    def redraw(self, values: Values, rng: np.random.Generator, count: int) -> Mapping[str, Any]:
        """As `draw`, but from the data themselves, for a bootstrap of more than plain counts."""

    def noise(self, curve: Any, sigma: Any, values: Values) -> Any:
        """The standard deviation of a new measurement, if it is not sigma."""

    def standardised(self, values: Values) -> Any:
        """The residuals that a bootstrap may exchange between rows."""

    def with_residuals(self, values: Values, residuals: Floats) -> Any:
        """The y that would give these standardised residuals, for each row of them; or a dict of
        x and y."""


class Reporting(Protocol[MinimumT]):
    """For an objective with something to tell the user."""

    def curve(self, x: Any, values: Values) -> Any:
        """What `predict` gives, if not the model itself. x is None for the data's own."""

    def pulls(self, values: Values) -> Floats:
        """For plots: each row's residual in standard deviations, if the data do not imply it."""

    def expected_counts(self, values: Values, *edges: Any) -> Floats:
        """For plots of events: their histogram, from each predictor's edges or None to sum it."""

    def doubts(self, values: Values) -> Sequence[str]:
        """Flags of its own for one fit."""

    def checks(self, minimum: MinimumT) -> Mapping[str, Bools]:
        """The same for many fits at once, and so quicker: for each flag, the fits that have it."""

    def explain(self, values: Values) -> str | None:
        """Why the cost is not finite at these values."""

    def details(self, values: Values) -> Values:
        """Named results of its own, for `Result.details`."""

    def notes(self, values: Values) -> Sequence[str]:
        """Sentences for the report."""
