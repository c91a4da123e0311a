"""The entry functions: `fit`, `fit_joint`, `minimize` and `fit_many`."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..cost.engine import engine_named
from ..cost.total import FitSpec
from ..errors import InputError, warn_unless_ok
from ..inputs.data import Data, Range
from ..inputs.joint import Joint, forget_offers, offers
from ..inputs.model import ModelLike
from ..inputs.objective import FunctionObjective, named_in, objective_for
from ..inputs.options import Options, prepared
from ..protocols import Choice, Objective, OfParameters
from ..registry.lookup import tools
from ..results.fits import Fits
from ..results.result import Result
from .solving import solve_single

Entry = TypeVar("Entry", bound=Callable[..., Any])


def shows_options(function: Entry) -> Entry:
    """Spell out the keywords behind `**options`, for `help` and for editors."""
    signature, keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
    defaults = {"optimizer": "auto", "engine": "auto", "keep_path": False}
    *own, _ = (p.replace(annotation=p.empty) for p in signature.parameters.values())
    own += [inspect.Parameter(n, keyword, default=defaults.get(n)) for n in Options.__annotations__]
    vars(function)["__signature__"] = signature.replace(parameters=own)
    function.__doc__ = f"{inspect.getdoc(function)}\n\n{Options.__doc__}"
    return function


@shows_options
def fit(
    model: ModelLike,
    x: Any,
    y: ArrayLike | None = None,
    sigma: ArrayLike | OfParameters | None = None,
    *,
    objective: Choice | None = None,
    sigma_x: ArrayLike | None = None,
    rho: ArrayLike | None = None,
    covariance: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    variances: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    columns: Mapping[str, Any] | Sequence[str] | None = None,
    support: Range | Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    ranges: Range | Sequence[Range] | None = None,
    nan_policy: str = "raise",
    data: Any = None,
    **options: Unpack[Options],
) -> Result:
    """Fit a model to data.

    Args:
        model: a function `f(x, a, b, ...)`, a formula such as "a*exp(-x/tau)", the name of a
            registered model, or a Model.
        x: whatever the model takes; or a `Data`, which then holds the other inputs too.
        y: the measured values. Without them, x holds events.
        sigma: the standard deviation of y. It is absolute; without it the scatter is estimated.
            A formula or function such as "cv*model + floor" has its new names fitted.
        sigma_x, rho: the standard deviation of x, and its correlation with y.
        covariance: of y, in place of sigma.
        weights, variances, trials, censored, columns, support: as for `Data`.
        mask, ranges: true for each point to leave out; a list of the (low, high) of x to keep.
        nan_policy: "raise", or "omit" to leave out the points that are not finite.
        data: a table. Then any input with a value for each row may name one of its columns.
        objective: a name, or a dict of a name and options. By default "chi2", or the one that the
            inputs imply: "xy", "poisson" (with variances), "binomial" or "censored".
    """
    if not isinstance(x, Data):
        data = Data(
            x,
            y,
            sigma,
            sigma_x=sigma_x,
            rho=rho,
            covariance=covariance,
            weights=weights,
            variances=variances,
            trials=trials,
            censored=censored,
            columns=columns,
            support=support,
            mask=mask,
            ranges=ranges,
            nan_policy=nan_policy,
            data=data,
        )
    else:
        others = (sigma_x, rho, covariance, weights, variances, trials, censored, columns, support)
        given = (y, sigma, *others, mask, ranges, data)
        if nan_policy != "raise" or any(item is not None for item in given):
            raise InputError("x is a plugfit.Data, so y, sigma and the like belong inside it.")
        data = x
    if solution := tools["repeats.solve_again"](model, objective, data, options):
        return Result(solution)
    result = _warned(fitted(objective_for(objective, model, data), options))
    tools["repeats.keep"](model, objective, result.solution)
    return result


@shows_options
def fit_joint(
    model: ModelLike,
    x: Any,
    ys: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    *,
    shared: Collection[str] = (),
    objective: Choice | None = None,
    weights: ArrayLike | None = None,
    variances: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    columns: Mapping[str, Any] | Sequence[str] | None = None,
    mask: ArrayLike | None = None,
    ranges: Range | Sequence[Range] | None = None,
    nan_policy: str = "raise",
    **options: Unpack[Options],
) -> Result:
    """Fit one model to several data sets at once. The parameters in `shared` are common to all.

    x may be a dict of label to `Data`, as from `groups`. The other parameters are then named
    "<label>_<name>", and in start, bounds, fixed, tied and priors the plain name stands for each
    data set's own. Or each row of `ys` is a data set, laid out as for `fit_many`; the other
    parameters are then arrays, of the leading shape of `ys`.

    Data sets without sigma share their scatter as far as their residuals agree. `scatter="pooled"`
    gives them one for all, and `scatter="separate"` one each.
    """
    inputs = {"sigma": sigma, "mask": mask, "ranges": ranges, "columns": columns}
    inputs |= {"weights": weights, "variances": variances, "trials": trials, "censored": censored}
    result = tools["joint.fit_joint"](model, objective, x, ys, inputs, nan_policy, shared, options)
    warn_unless_ok(result.flags, stacklevel=2)
    return result


@shows_options
def minimize(objective: Any, *, kind: str | None = None, **options: Unpack[Options]) -> Result:
    """Find the parameters that minimise an objective, or any function.

    Args:
        objective: an Objective, or a function. With a dict `start` the function is called by
            keyword; with an array `start` it gets one vector, and `bounds` is a list of pairs.
        kind: what a function returns: "cost" (the default; it has no errors), "nll" for -ln L as
            one number or one term per point, or "residuals" for standardised residuals.
    """
    return _warned(fitted(*objective_and_options(objective, kind, options)))


def objective_and_options(
    objective: Any, kind: str | None, options: Options
) -> tuple[Any, Options]:
    """What the arguments of `minimize` mean: a function becomes an objective."""
    if hasattr(objective, "terms") and not isinstance(objective, type):
        if kind is not None:
            raise InputError("kind is for plain functions; an objective states its own.")
        forget_offers(objective)
    elif not callable(objective) or isinstance(objective, type):
        raise InputError(f"minimize takes an objective or a function, not {objective!r}.")
    elif (start := options.get("start")) is None or isinstance(start, Mapping):
        objective = FunctionObjective(objective, kind or "cost", named_in(options))
    else:
        objective = FunctionObjective(objective, kind or "cost", None)
        bounds = options.get("bounds")
        options["start"] = {"x": np.atleast_1d(start)}
        if bounds is not None and not isinstance(bounds, Mapping):
            if hasattr(bounds, "lb"):  # scipy.optimize.Bounds
                bounds = np.stack(np.broadcast_arrays(bounds.lb, bounds.ub, start)[:2], -1)
            options["bounds"] = {"x": bounds}
    return objective, options


def fitted(objective: Objective, options: Options) -> Result:
    """The result of any objective with the user's keywords. It gives no warning."""
    with np.errstate(all="ignore"):
        objective, parameters, priors = prepared(objective, options)
        spec = FitSpec(objective, parameters, priors, engine_named(options.get("engine", "auto")))
        if type(objective) is Joint or offers(objective).opening:
            spec = tools["starts.opened"](spec, options)
        return Result(solve_single(spec, options))


def _warned(result: Result) -> Result:
    if not result.ok:
        warn_unless_ok(result.flags, stacklevel=3)
    return result


@shows_options
def fit_many(
    model: ModelLike,
    x: Any,
    ys: ArrayLike | None = None,
    sigma: ArrayLike | OfParameters | None = None,
    *,
    objective: Choice | None = None,
    sigma_x: ArrayLike | None = None,
    rho: ArrayLike | None = None,
    covariance: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    variances: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    columns: Mapping[str, Any] | Sequence[str] | None = None,
    support: Range | Sequence[Any] | None = None,
    mask: ArrayLike | None = None,
    ranges: Range | Sequence[Range] | None = None,
    nan_policy: str = "raise",
    **options: Unpack[Options],
) -> Fits:
    """Fit one model to each row of `ys`, of shape (..., n); or to each of a dict x of `Data`.

    The arguments are those of `fit`. x, any input for each row, and each start and fixed value are
    shared, or have the leading shape of `ys` and so differ between the fits. If x holds grids,
    such as an image's coordinates, each fit takes as many of the last axes of `ys`. An xarray cube
    is fitted along the dimensions of x. A row that cannot be fitted is flagged and stops no other;
    with nan_policy="omit" only its bad points are left out.

    `workers` is the number of threads for a compiled model (all cores by default), or of
    processes for any other (one by default; -1 for all cores).
    """
    own = {"sigma": sigma, "sigma_x": sigma_x, "rho": rho, "mask": mask, "columns": columns}
    own |= {"weights": weights, "variances": variances, "trials": trials, "censored": censored}
    common = {"covariance": covariance, "support": support, "ranges": ranges}
    fits = tools["batches.fit_many"](model, objective, x, ys, own, common, nan_policy, options)
    warn_unless_ok([] if fits.ok.all() else [fits.summary()], stacklevel=2)
    return fits
