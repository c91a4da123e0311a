"""One data set of a result, as flat columns. It asks only what a loaded result can answer too."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

import plugfit as pf
from plugfit.inputs import columns_taken, offers
from plugfit.kernels import Floats, Ints

from .counting import count_residuals, success_residuals, with_bars
from .left_out import LeftOut
from .predictors import flat, numeric_columns

ROW = "row"


@attrs.frozen(eq=False, slots=False)
class FittedDataset:
    """One data set with its fit. `label` is its name in a joint fit, and otherwise empty.

    `known_curve` is the fit at the data's own x, where that was worked out for many at once.
    """

    result: pf.Result
    label: str
    objective: Any
    values: Mapping[str, Any]
    known_curve: Floats | None = None

    @property
    def data(self) -> pf.Data:
        """The points that were fitted."""
        return self.objective.data

    def title_of(self, name: str) -> str:
        """For an axis: the name and the unit that this predictor came with."""
        role = f"x[{name!r}]" if isinstance(self.data.x, Mapping) else name
        return self.data.labels.get(role, name)

    def title_of_y(self, default: str) -> str:
        """Likewise for the measured values, as they are drawn."""
        given = self.data.labels.get("y")
        if self.data.trials is not None:
            return f"{given} / trials" if given else "fraction of successes"
        if self.is_counts or self.data.y is None:
            is_weighted = self.data.variances is not None or self.data.weights is not None
            default = "weighted " * is_weighted + ("events" if self.data.y is None else "counts")
        return given or default

    @property
    def title_of_map(self) -> str:
        """For a map of the measured values, in which limits look like any others."""
        return self.title_of_y("data") + " and limits" * (self.data.censored is not None)

    def _counted(self, heights: Any, x: Any) -> Floats:
        """At the data's own x a result gives all the points, and those left out are not drawn."""
        whole = self.data.whole
        is_whole = x is None and whole is not None and np.size(heights) == np.prod(whole.shape)
        return self.data.counted(heights) if is_whole else heights

    def predict(self, x: Any = None) -> Floats:
        """The fitted curve at x, or at the data; from the stored curve if the model is gone."""
        if x is None and self.known_curve is not None:
            return self._counted(self.known_curve, x)
        try:
            return self._counted(self.result.predict(x, dataset=self.label or None), x)
        except pf.InputError:
            if x is None:
                raise
            grid, stored = self.result.smooth_band(dataset=self.label or None)
            return np.interp(x, grid, stored.value, np.nan, np.nan)

    def band(self, x: Any, level: float, kind: str) -> tuple[Floats, Floats] | None:
        """A loaded result that cannot evaluate its model at new x may have a stored curve."""
        try:
            low, high = self.result.band(x, level, kind, dataset=self.label or None)
        except pf.InputError:
            if x is None or kind != "confidence":
                raise
            try:
                grid, stored = self.result.smooth_band(level, self.label or None)
            except pf.InputError:
                return None
            low, high = (np.interp(x, grid, edge, np.nan, np.nan) for edge in stored)
        if self.data.trials is not None:
            low, high = np.clip(low, 0, 1), np.clip(high, 0, 1)
        return self._counted(low, x), self._counted(high, x)

    def _own_detail(self, name: str) -> Any:
        return self.result.details.get(f"{self.label}_{name}" if self.label else name)

    def detail(self, name: str) -> Floats | None:
        """This data set's entry in `result.details`, if that has one value for each point."""
        found = self._counted(self._own_detail(name), None)
        return np.ravel(found) if found is not None and np.size(found) == len(self.data) else None

    @cached_property
    def stacked(self) -> dict[str, Floats]:
        """The detail "components": what each adds to every bin, also to those left out."""
        found = self._own_detail("components") if self.is_counts else None
        if not isinstance(found, Mapping):
            return {}
        shape = (self.data.whole or self.data).shape
        return {str(name): own for name, own in found.items() if np.shape(own) == shape}

    def components(self, x: Any) -> dict[str, Floats]:
        """The curves of a sum's parts, by label; none for another model."""
        model: Any = getattr(self.objective, "model", None)
        is_blurred = self.data.y is None and self.data.sigma_x is not None  # but its parts are not
        if not hasattr(model, "components") or self.conditions or is_blurred:
            return {}
        values = {name: self.values[name] for name in model.parameters}
        found = model.components(self.data.model_x if x is None else x, **values)
        return {name: self._counted(heights, x) for name, heights in found.items()}

    def flat(self, array: ArrayLike) -> Floats:
        """With one value for each point."""
        return flat(array, self.data.shape)

    @cached_property
    def y(self) -> Floats:
        """The measured values, flat. Successes are fractions of their trials."""
        return self._points[0]

    @property
    def bars(self) -> Floats | None:
        """The error bars' lengths below and above, or None."""
        return self._points[1]

    @cached_property
    def _points(self) -> tuple[Floats, Floats | None]:
        rows = {name: own.ravel() for name, own in self.data.per_row.items()}
        return with_bars(
            rows if self.sigma is None else rows | {"sigma": self.sigma}, self.is_counts
        )

    @cached_property
    def fitted(self) -> Floats:
        """The fitted values, flat."""
        return self.flat(self.predict())

    @cached_property
    def predictors(self) -> dict[str, Floats]:
        """By name, the numeric columns of x that vary."""
        found = numeric_columns(self.data.x, self.data.shape)
        return {name: c for name, c in found.items() if len(found) == 1 or np.ptp(c)}

    @cached_property
    def conditions(self) -> dict[str, Floats]:
        """By name, the user's columns that the model takes, for the points left out too."""
        columns = (self.data.whole or self.data).columns
        model = getattr(self.objective, "model", None)  # a loaded result may have none
        names = columns if model is None else columns_taken(model)
        return {name: np.ravel(columns[name]) for name in names if name in columns}

    @cached_property
    def given_columns(self) -> dict[str, Floats]:
        """The columns of x and the row, for the points that are left out too. NaN if missing."""
        whole = self.data.whole
        if whole is None:
            return self.predictors | {ROW: np.arange(len(self.data), dtype=float)}
        found = numeric_columns(whole.x, whole.shape)
        if whole.missing is not None:
            found = {name: np.where(whole.missing.ravel(), np.nan, c) for name, c in found.items()}
        return found | {ROW: np.arange(np.prod(whole.shape), dtype=float)}

    def left_out(self, x: Floats, rows: Ints) -> LeftOut | None:
        """Of these given rows, those that do not count and can be drawn. x is for all rows."""
        whole = self.data.whole
        if whole is None or whole.measured is None:
            return None
        is_shown = np.isfinite(x) & np.isfinite(whole.measured["y"].ravel())
        is_shown[whole.rows] = False
        if not len(rows := rows[is_shown[rows]]):
            return None
        measured = {name: own.ravel()[rows] for name, own in whole.measured.items()}
        y, bars = with_bars(measured, self.is_counts)
        if bars is not None and "censored" in measured:
            bars = np.where(measured["censored"] == 0, bars, 0.0)
        return LeftOut(x[rows], y, bars)

    def moved(self, grid: Floats, row: int) -> Any:
        """x in the form that the model takes, with its one varying column replaced by the grid.

        A model that takes columns gets those of this row.
        """

        def member(old: Any) -> Any:
            if old.size == 1 < len(self.data):
                return old
            if old.size > 1 and (old == old.flat[0]).all():
                return np.full(grid.shape, old.flat[0])
            column = grid
            if old.dtype.kind == "c":  # such as s = iω
                is_real = np.ptp(old.real) > 0
                column = grid + 1j * old.imag.flat[0] if is_real else old.real.flat[0] + 1j * grid
            is_vector = max(old.shape) == old.size
            return column.reshape([-1 if n > 1 else 1 for n in old.shape]) if is_vector else column

        x = self.data.model_x
        if isinstance(x, tuple):
            x = getattr(x, "_make", tuple)(map(member, x))
        else:
            x = {k: member(v) for k, v in x.items()} if isinstance(x, Mapping) else member(x)
        if not self.conditions:
            return x
        row = row if self.data.whole is None else self.data.whole.rows[row]
        columns = {name: np.full(grid.shape, own[row]) for name, own in self.conditions.items()}
        return {**x, **columns} if isinstance(x, Mapping) else {"x": x, **columns}

    @property
    def measure(self) -> str | None:
        """What the likelihood is of, such as "counts", if the objective says."""
        return offers(self.objective).measure or None

    @property
    def is_counts(self) -> bool:
        """Whether y holds counts, or sums of weights."""
        is_binned = self.data.edges is not None or self.data.variances is not None
        return is_binned or (self.measure or "").startswith("counts")

    @cached_property
    def sigma(self) -> Floats | None:
        """The stated errors, or None."""
        data = self.data
        if data.covariance is not None:
            return np.sqrt(data.covariance.diagonal())
        return None if data.sigma is None else data.sigma.ravel()

    @cached_property
    def residuals(self) -> tuple[Floats, str]:
        """In errors where there are any, so that their squares add up to χ². And their name."""
        data, gaps, sigma = self.data, self.y - self.fitted, self.sigma
        if pulls := offers(self.objective).pulls:
            return self.flat(pulls(self.objective, self.values)), "residual / σ"
        if data.trials is not None:
            found = success_residuals(data.y.ravel(), data.trials.ravel(), self.fitted)
            return found, "residual / σ"
        if self.is_counts:
            expected, errors = self.fitted.reshape(data.shape), self.detail("components_error")
            errors = None if errors is None else errors.reshape(data.shape)
            return count_residuals(data.y, expected, data.variances, errors).ravel(), "residual / σ"
        if data.covariance is not None:
            from scipy.linalg import solve_triangular

            factor = np.linalg.cholesky(data.covariance)
            whitened = solve_triangular(factor, gaps, lower=True, check_finite=False)
            return whitened, "decorrelated\nresidual / σ"
        if data.sigma_x is not None:
            return self._distances(), "distance / σ"
        if offers(self.objective).noise:
            sigma = self.flat(self.objective.noise(self.predict(), data.sigma, self.values))
        return (gaps, "residual") if sigma is None else (gaps / sigma, "residual / σ")

    def _distances(self) -> Floats:
        """From the curve's tangent at each point's true x."""
        data, true_x = self.data, self.detail("true_x")
        ends = data.x.min(), data.x.max()
        at = np.clip(data.x if true_x is None else true_x.reshape(data.shape), *ends)
        step = 1e-3 * data.sigma_x + 1e-9 * np.ptp(data.x)
        left, right = np.clip(at - step, *ends), np.clip(at + step, *ends)
        slope = np.nan_to_num((self.predict(right) - self.predict(left)) / (right - left))
        tilt, rho = slope * data.sigma_x, 0.0 if data.rho is None else data.rho
        gaps = data.y - self.predict(at) - slope * (data.x - at)
        return np.ravel(gaps / np.sqrt(data.sigma**2 + tilt * (tilt - 2 * rho * data.sigma)))

    @cached_property
    def outliers(self) -> tuple[NDArray[np.bool], str]:
        """Which points the fit has set aside, and what to call them."""
        if (chances := self.detail("outlier_probability")) is not None:
            return chances > 0.5, "likely outlier"
        if (weights := self.detail("weights")) is not None:
            return weights < 0.5, "weight below ½"
        return np.zeros(len(self.data), bool), ""


def datasets_of(result: pf.Result) -> list[FittedDataset]:
    """Those that have data: none for a bare function, or for a result that is only numbers."""
    try:
        members = result.datasets
    except pf.InputError:
        return []
    members = [(own, values) for own, values in members if hasattr(own, "model")]
    labels = list(result.chi2_by_dataset)
    if len(labels) > len(members):
        labels = [label for label in labels if _has_model(result, label)]
    return [
        FittedDataset(result, label, objective, values)
        for label, (objective, values) in zip(labels, members, strict=True)
        if hasattr(objective, "data")
    ]


def _has_model(result: pf.Result, label: str) -> bool:
    try:
        result.predict(dataset=label or None)
    except pf.InputError:
        return False
    return True
