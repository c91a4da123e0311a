"""The four things that plugfit is made of. Every algorithm is a class that fits one of them.

    Model + Data -> Objective -> Problem -> Optimizer -> Result -> Resampler -> Samples

Only the members written out here are required. The optional ones are listed in each docstring.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

if TYPE_CHECKING:
    from .engine.jit import Floats
    from .problem import Problem
    from .result import Result
    from .samples import Samples

Values = Mapping[str, Any]


@runtime_checkable
class Model(Protocol):
    """Predicts y from x, in plain NumPy. A function or a formula becomes one by `as_model`.

    Optional:
        defaults: starting values by name.
        guess(data): starting values by name, estimated from the data.
        bounds: (low, high) by name, where the model means nothing outside them.
        derived(**values): named quantities to report, such as a peak's area.
        guess_many(data, ys): the same for each row of ys at once, for `fit_many`.
        given(values): the model to ask for those guesses when some values are known.
        anchored(x): the model to use for data at this x, such as one with a nearer origin.
        identity: a hashable that is equal only for models that compute the same thing, so that
            repeated fits can share one trace.
    """

    @property
    def parameters(self) -> Sequence[str]: ...

    def __call__(self, x: Any, /, **values: Any) -> Any: ...


@runtime_checkable
class Objective(Protocol):
    """Says how badly parameter values fit the data. Built as `cls(model, data, **options)`.

    `kind` is "residuals", when the cost is the sum of the squared terms, or "deviance", when it is
    their sum. Either way the cost is -2 ln L up to a constant. Write `terms` in plain NumPy, and
    the engine compiles it. `DataObjective` is a convenient base class.

    Optional:
        simulate(values, rng): new data drawn from the model, as a `Data` or just its y.
        defaults, guess(), bounds: as for a model.
        adjusted(guesses, known): the model's guesses, made to suit this objective.
        relative, largest(values): parameters of which only the ratios matter, and the one of them
            to hold if nothing else sets their size.
        normalization(values): the constant that makes the cost the full -2 ln L.
        unknown_scatter: True if the residuals share one unknown standard deviation.
        penalty(values): a part of the cost that belongs to no row.
        information(values): terms whose JᵀJ is the Fisher information, to take errors from.
        sandwich(minimum): for a cost that is no likelihood, half its expected Hessian and the
            variance of half its gradient, each as a multiple of that JᵀJ: one for each fit, or
            one for each of its points.
        lacks_scale, absolute_residuals(values), estimate, with_scale(scale): for such a cost
            without stated errors, so that a joint fit can weigh its data sets.
        noise_parameters: those of its own parameters that set the size of the noise.
        noise_weights(values): with those, the share that each point has in the narrowest noise.
        slope_noise(values): terms whose JᵀJ is the part of the gradient's variance that comes
            from noise in the derivatives, as with errors in x. The errors then allow for it.
        p_values(minimum): the goodness of fit, or None, where the cost is not χ².
        irregular: the flag for a fit to which `p_values` gives NaN.
        refined(values): an objective to minimise next (with a finer grid, say), or None.
        coarseness(values): terms whose sum of squares exceeds 1 when that is due; if given, they
            are compiled and spare the plain calls of `refined`.
        optimizer: the name of the optimizer that `auto` should use.
        retry: False if `auto` should make no second attempt from other starts.
        curve(x, values): what `predict` gives, if not the model itself; x is None for the data's.
        noise(curve, sigma, values): the standard deviation of a new measurement, if not sigma.
        opening(), guess_from(values): a simpler objective to fit first, and starts for this one's
            own parameters from that fit.
        measure: what its likelihood is of, such as "counts". Only like ones can be compared.
        has_kinks: True if its minimum lies at a corner.
        doubts(values): flags of its own for one fit.
        checks(minimum): the same for many fits at once, and so quicker in a batch: for each flag,
            a boolean array of the fits that have it.
        explain(values): why the cost is not finite at these values, or None.
        details(values): named results of its own, for `Result.details`.
        notes(values): sentences for the report.
    """

    @property
    def parameters(self) -> Sequence[str]: ...

    @property
    def kind(self) -> str: ...

    def terms(self, values: Values, /) -> Any: ...


@runtime_checkable
class Optimizer(Protocol):
    """Looks for the lowest cost, and returns the best vector found. The core judges it.

    Optional:
        needs: any of "residuals", "linear" and "bounds" (finite ones). The core refuses the rest.
        routine(problem): for the optimizers that `auto` picks; see `plugfit.routine`.
        minimize_many(problem, rng): solve from every row of `problem.starts` in lockstep.
    """

    def minimize(self, problem: Problem, rng: np.random.Generator, /) -> Floats: ...


@runtime_checkable
class Resampler(Protocol):
    """Draws parameter values that show a result's uncertainty. `draws` is None unless stated.

    Optional:
        default_draws: what `draws` is when the user gives none (1000 without it).
        check_draws(draws): raises `InputError` for a number that it would refuse, so that a config
            is refused before its fit.
    """

    def resample(self, result: Result, draws: Any, rng: np.random.Generator, /) -> Samples: ...
