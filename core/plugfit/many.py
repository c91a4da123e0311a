"""`fit_many`: one model fitted to every row of an array."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np

from .arrays import as_numbers, as_predictors, each_predictor, named_predictors
from .chunks import Chunk, Job, solve_all, solve_one
from .curvature import FAILED
from .data import Data
from .engine.jit import Floats, In2, IntsOut1, kernel
from .errors import FitWarning, InputError, rows_where, suggest
from .fits import Fits
from .flags import BAD_DATA, CONSTANT
from .options import Options, check_seed, check_workers, objective_for, prepared
from .parameters import Parameters, elements
from .settings import moved_inside

_TEMPLATE_TRIES = 20


@kernel
def _screen(values: In2, least: float, greatest: float, must_vary: bool, doubts: IntsOut1) -> None:
    """Mark the rows that hold a value outside (least, greatest), or that do not vary."""
    for row in range(len(values)):
        good = same = 0
        for index in range(values.shape[1]):
            good += (values[row, index] > least) & (values[row, index] < greatest)
            same += values[row, index] == values[row, 0]
        if good < values.shape[1]:
            doubts[row] |= BAD_DATA
        elif must_vary and same == good > 2:
            doubts[row] |= CONSTANT


_LIMITS = {"sigma": (0.0, math.inf), "sigma_x": (-5e-324, math.inf), "rho": (-1 - 3e-16, 1 + 3e-16)}


def _lazily(name: str, value: Any) -> Any:
    """An array without copying it, since it may be a file larger than memory."""
    is_ready = isinstance(value, np.ndarray) and value.dtype.kind in "biufc"
    return value if is_ready else as_numbers(name, value)


class Rows:
    """The user's arrays: which axes count the fits, and which columns differ between them."""

    def __init__(self, x: Any, ys: Any, errors: Mapping[str, Any], omit: bool) -> None:
        main = _lazily("x" if ys is None else "ys", x if ys is None else ys)
        x = (
            main
            if ys is None
            else _lazily("x", x)
            if getattr(x, "shape", 0) == main.shape
            else as_predictors(x)
        )
        if not main.ndim or not main.size:
            raise InputError(
                f"ys has shape {main.shape}. Give an array of shape (..., n): a row for each fit."
            )
        shared = [a.shape for a in named_predictors(x).values() if a.shape != main.shape and a.ndim]
        axes = max((_grid_axes(shape, main.shape) for shape in shared), default=1)
        self.shape, self.data_shape = main.shape[:-axes], main.shape[-axes:]
        self.x, self.count = x, math.prod(self.shape)
        self.columns: dict[str, Any] = {} if ys is None else {"y": main}
        if len(shared) < sum(bool(a.ndim) for a in named_predictors(x).values()):
            self.columns["x"] = x
        self.shared: dict[str, Any] = {}
        for name, value in errors.items():
            if value is not None:
                self._sort(name, _lazily(name, value), main.shape)
        self.is_masked = any(
            isinstance(value, np.ma.MaskedArray) for value in (ys, *errors.values())
        )
        self.omits, self._omits_all = omit or self.is_masked, omit

    def _sort(self, name: str, value: Any, whole: tuple[int, ...]) -> None:
        if value.shape in ((), self.data_shape):
            self.shared[name] = value
            return
        if value.shape == self.shape:
            value = value.reshape(self.shape + (1,) * len(self.data_shape))
        try:
            self.columns[name] = value if value.shape == whole else np.broadcast_to(value, whole)
        except ValueError:
            raise InputError(
                f"{name} has shape {value.shape}, but ys has shape {whole}. Give one value, one for "
                "each point, one for each fit, or one for each of both."
            ) from None

    def take(self, array: Any, first: int, last: int) -> Any:
        """Some fits' share of an array whose leading axes count the fits."""
        if array.flags.c_contiguous or len(self.shape) <= 1:
            return array.reshape(self.count, *array.shape[len(self.shape) :])[first:last]
        return array[np.unravel_index(np.arange(first, last), self.shape)]

    def load(self, first: int, last: int) -> tuple[dict[str, Any], Any]:
        """The columns of some fits as doubles, and the doubts about each fit's data."""
        batch: dict[str, Any] = {}
        doubts, count = np.zeros(last - first, np.int64), last - first
        absent = np.zeros((count, *self.data_shape), bool) if self.omits else None

        def load(name: str, array: Any) -> Any:
            if array.shape != self.shape + self.data_shape:
                return array
            part = self.take(array, first, last)
            if absent is not None:
                absent[np.ma.getmaskarray(part)] = True
                if self._omits_all:
                    absent[~np.isfinite(np.ma.getdata(part))] = True
            return np.ascontiguousarray(
                np.ma.getdata(part), complex if part.dtype.kind == "c" else float
            )

        for name, column in self.columns.items():
            batch[name] = each_predictor(column, lambda array, name=name: load(name, array))  # type: ignore[misc]
        for name, column in batch.items():
            for array in named_predictors(column).values():
                if array.shape == (count, *self.data_shape):
                    if (
                        absent is not None
                    ):  # an absent point takes the value of the first present one
                        flat, gone = array.reshape(count, -1), absent.reshape(count, -1)
                        array = np.where(
                            gone, flat[np.arange(count), gone.argmin(axis=1), None], flat
                        )
                    limits = _LIMITS.get(name, (-math.inf, math.inf))
                    _screen(array.reshape(count, -1).view(float), *limits, name == "y", doubts)
        if absent is not None:
            doubts[absent.reshape(count, -1).all(axis=1)] = BAD_DATA
            batch["weights"] = 1.0 - absent
        return batch, doubts

    def data(self, index: int, others: Mapping[str, Any], neutral: bool = False) -> Data:
        """One fit's data; or if `neutral`, data of the same form that no objective refuses."""
        batch = self.load(index, index + 1)[0]
        columns = {name: batch[name][0] for name in batch.keys() - {"x", "weights"}}
        own_shape = (1, *self.data_shape)
        x = (
            each_predictor(batch["x"], lambda a: a[0] if a.shape == own_shape else a)
            if "x" in batch
            else self.x
        )
        if neutral:
            columns = {n: np.full_like(c, 0.5) for n, c in columns.items()}
            x = (
                each_predictor(x, lambda a: np.nan_to_num(a, posinf=0, neginf=0))
                if "x" in batch
                else x
            )
        return Data(x, **columns, **self.shared, **others)


def _grid_axes(shape: tuple[int, ...], whole: tuple[int, ...]) -> int:
    """How many of the last axes of ys a shared predictor spans, as an image's coordinates do."""
    for axes in range(min(len(shape), len(whole) - 1), 1, -1):
        if all(a in (1, b) for a, b in zip(shape[-axes:], whole[-axes:], strict=True)):
            return axes
    return 1


class Starts:
    """Each fit's start: shared, given for each fit, or guessed from its data."""

    def __init__(self, rows: Rows, options: Mapping[str, Any]) -> None:
        self._rows, self.own = rows, {}
        start, axes = options.get("start"), len(rows.shape)
        for role in ("start", "fixed"):
            for name, value in (
                given.items() if isinstance(given := options.get(role), Mapping) else ()
            ):
                if axes and np.shape(value)[:axes] == rows.shape:
                    if role == "fixed":
                        raise InputError(
                            f"fixed[{name!r}] must be the same for all fits. Pass it within x."
                        )
                    self.own[name] = as_numbers(f"start[{name!r}]", value)
        self.template = start
        if self.own:
            flat = {n: v.reshape(rows.count, *v.shape[axes:]) for n, v in self.own.items()}
            self.template = {**start, **{n: _first_finite(v) for n, v in flat.items()}}  # type: ignore[dict-item]
        self._stated = start if isinstance(start, Mapping) else None if start is not None else {}

    def settle(self, objective: Any, parameters: Parameters) -> None:
        self._parameters, self._objective = parameters, objective
        self._places = {
            name: [
                (i, parameters.place(e))
                for i, e in enumerate(elements(name, shape))
                if e in parameters.free
            ]
            for name, shape in parameters.shapes.items()
        }
        for name, values in self.own.items():
            for element, j in self._places[name]:
                column = values.reshape(*self._rows.shape, -1)[..., element]
                if (
                    outside := (column < parameters.table[1, j]) | (column > parameters.table[2, j])
                ).any():
                    raise InputError(
                        f"start[{name!r}] is outside its bounds in {rows_where(outside)}."
                    )
        can_guess = self._stated is not None and hasattr(objective.model, "guess")
        self._guessed = [
            n
            for n, at in self._places.items()
            if at and can_guess and n not in (self._stated or ())
        ]

    def load(self, first: int, last: int, batch: Mapping[str, Any], doubts: Any) -> Floats:
        start, lower, upper = self._parameters.table
        starts = np.tile(start, (last - first, 1))
        guesses = self._guesses(first, batch, doubts) if self._guessed else {}
        for name in guesses.keys() & self._guessed:
            for element, j in self._places[name]:
                guess = np.reshape(guesses[name], (len(starts), -1))[:, element]
                guess = np.where(np.isfinite(guess), guess, start[j])
                is_inside = (lower[j] <= guess) & (guess <= upper[j])
                starts[:, j] = (
                    guess
                    if is_inside.all()
                    else np.where(is_inside, guess, moved_inside(guess, lower[j], upper[j]))
                )
        for name, values in self.own.items():
            for element, j in self._places[name]:
                starts[:, j] = self._rows.take(values, first, last).reshape(len(starts), -1)[
                    :, element
                ]
            doubts[~np.isfinite(starts).all(axis=1) & (doubts == 0)] = FAILED
        return starts

    def _guesses(self, first: int, batch: Mapping[str, Any], doubts: Any) -> Mapping[str, Any]:
        model, data = self._objective.model, self._objective.data
        is_whole = "weights" not in batch or batch["weights"].all(
            axis=tuple(range(1, 1 + len(data.shape)))
        )
        guesses = {
            n: np.full((len(doubts), *self._parameters.shapes[n]), np.nan) for n in self._guessed
        }
        singly = doubts == 0
        if hasattr(model, "guess_many") and "x" not in batch:
            guesses |= {
                n: np.array(v, float) for n, v in model.guess_many(data, batch["y"]).items()
            }
            singly &= ~np.asarray(is_whole)
        for index in np.flatnonzero(singly):
            columns = {n: batch[n][index] for n in batch.keys() - {"x", "weights"}}
            if "x" in batch:
                columns["x"] = each_predictor(
                    batch["x"], lambda a, i=index: a[i] if a.ndim > len(data.shape) else a
                )  # type: ignore[misc]
            own = data.replace(**columns)
            own = own.take(np.flatnonzero(batch["weights"][index])) if "weights" in batch else own
            for name, value in model.guess(own).items():
                if name in guesses:
                    guesses[name][index] = value
        return guesses


def _first_finite(values: Any) -> Any:
    finite = np.isfinite(values).reshape(len(values), -1).all(axis=1)
    return values[finite.argmax()]


def fit_many(
    model: Any,
    x: Any,
    ys: Any = None,
    sigma: Any = None,
    *,
    objective: Any = None,
    sigma_x: Any = None,
    rho: Any = None,
    covariance: Any = None,
    support: Any = None,
    nan_policy: str = "raise",
    **options: Unpack[Options],
) -> Fits:
    """Fit one model to each row of `ys`, of shape (..., n). It may be a memory-mapped file.

    The arguments are those of `fit`. x, sigma and each start are shared, or have the leading
    shape of `ys` and so differ between the fits. If x holds grids, such as an image's
    coordinates, each fit takes as many of the last axes of `ys`. A row that cannot be fitted is
    flagged and stops no other; with nan_policy="omit" only its bad points are left out.

    `workers` is the number of threads for a compiled model (all cores by default), or of
    processes for any other (one by default; -1 for all cores).
    """
    if nan_policy not in ("raise", "omit"):
        raise InputError(f"nan_policy is {nan_policy!r}. {suggest(nan_policy, ['raise', 'omit'])}")
    check_workers(workers := options.pop("workers", None))
    check_seed(seed := options.pop("seed", None))
    rows = Rows(x, ys, {"sigma": sigma, "sigma_x": sigma_x, "rho": rho}, nan_policy == "omit")
    starts, others = Starts(rows, options), {"covariance": covariance, "support": support}
    with np.errstate(all="ignore"):
        template = _template(objective, model, rows, others)
        template, parameters, priors = prepared(template, {**options, "start": starts.template})
    starts.settle(template, parameters)
    entropy = int(np.random.default_rng(seed).integers(2**63))
    job = Job(template, parameters, priors, options, entropy, omits=rows.omits)

    def load(first: int, last: int) -> Chunk:
        batch, doubts = rows.load(first, last)
        return Chunk(first, [batch], starts.load(first, last, batch, doubts), doubts)

    outcome, is_compiled = solve_all(job, rows.count, load, workers)
    if np.all(outcome.doubts & (FAILED | BAD_DATA | CONSTANT)) and np.any(
        failed := outcome.doubts & FAILED
    ):
        first = int(np.flatnonzero(failed)[0])
        with np.errstate(all="ignore"):
            solve_one(job, load(first, first + 1), 0)  # the fault is the model's or the start's
    fits = Fits(job, outcome, rows.shape, load, is_compiled)
    if outcome.doubts.any():
        warnings.warn(fits.summary(), FitWarning, stacklevel=2)
    return fits


def _template(spec: Any, model: Any, rows: Rows, others: Mapping[str, Any]) -> Any:
    """The objective for the first sound row. A fault that all rows share is raised."""
    for index in range(min(rows.count, _TEMPLATE_TRIES)):
        try:
            return objective_for(spec, model, rows.data(index, others))
        except InputError:
            continue
    return objective_for(spec, model, rows.data(0, others, neutral=True))
