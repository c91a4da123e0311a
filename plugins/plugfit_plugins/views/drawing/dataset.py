"""One data set of a result, as flat columns. It asks only what a loaded result can answer too."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

import plugfit as pf
from plugfit.inputs import offers
from plugfit.kernels import Floats, Ints

from .left_out import LeftOut
from .predictors import flat, numeric_columns

ROW = "row"
_TAIL = 0.158655  # beyond one standard deviation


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

    def band(self, x: Any, level: float, kind: str) -> tuple[Floats, Floats]:
        """A loaded result that cannot evaluate its model at new x has a stored curve."""
        try:
            low, high = self.result.band(x, level, kind, dataset=self.label or None)
        except pf.InputError:
            if x is None or kind != "confidence":
                raise
            grid, stored = self.result.smooth_band(level, self.label or None)
            low, high = (np.interp(x, grid, edge, np.nan, np.nan) for edge in stored)
        return self._counted(low, x), self._counted(high, x)

    def detail(self, name: str) -> Floats | None:
        """This data set's entry in `result.details`, if that has one value for each point."""
        found = self.result.details.get(f"{self.label}_{name}" if self.label else name)
        found = self._counted(found, None)
        return np.ravel(found) if found is not None and np.size(found) == len(self.data) else None

    def components(self, x: Any) -> dict[str, Floats]:
        """The curves of a sum's parts, by label; none for another model."""
        model: Any = getattr(self.objective, "model", None)
        if not hasattr(model, "components"):
            return {}
        values = {name: self.values[name] for name in model.parameters}
        found = model.components(self.data.model_x if x is None else x, **values)
        return {name: self._counted(heights, x) for name, heights in found.items()}

    def flat(self, array: ArrayLike) -> Floats:
        """With one value for each point."""
        return flat(array, self.data.shape)

    @cached_property
    def y(self) -> Floats:
        """The measured values, flat."""
        return self.data.y.ravel()

    @cached_property
    def fitted(self) -> Floats:
        """The fitted values, flat."""
        return self.flat(self.predict())

    @cached_property
    def predictors(self) -> dict[str, Floats]:
        """By name, the numeric columns of x that vary."""
        found = numeric_columns(self.data.x, self.data.shape)
        return {name: c for name, c in found.items() if np.ptp(c) or len(found) == 1}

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
        y, sigma = whole.measured["y"].ravel(), whole.measured.get("sigma")
        is_shown = np.isfinite(x) & np.isfinite(y)
        is_shown[whole.rows] = False
        if not len(rows := rows[is_shown[rows]]):
            return None
        if self.is_counts:
            return LeftOut(x[rows], y[rows], count_bars(y[rows]))
        bars = None if sigma is None else np.tile(sigma.ravel()[rows], (2, 1))
        return LeftOut(x[rows], y[rows], bars)

    def moved(self, grid: Floats) -> Any:
        """x in the form that the model takes, with its one varying column replaced by the grid."""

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
            return getattr(x, "_make", tuple)(map(member, x))
        return {k: member(v) for k, v in x.items()} if isinstance(x, Mapping) else member(x)

    @property
    def measure(self) -> str | None:
        """What the likelihood is of, such as "counts", if the objective says."""
        return offers(self.objective).measure or None

    @property
    def is_counts(self) -> bool:
        """Whether y holds counts."""
        return self.data.edges is not None or self.measure == "counts"

    @cached_property
    def sigma(self) -> Floats | None:
        """The stated errors, or None."""
        data = self.data
        if data.covariance is not None:
            return np.sqrt(data.covariance.diagonal())
        return None if data.sigma is None else data.sigma.ravel()

    @cached_property
    def bars(self) -> Floats | None:
        """The error bars' lengths below and above, or None."""
        if self.is_counts:
            return count_bars(self.y)
        return None if self.sigma is None else np.broadcast_to(self.sigma, (2, len(self.y)))

    @cached_property
    def residuals(self) -> tuple[Floats, str]:
        """In errors where there are any, so that their squares add up to χ². And their name."""
        data, gaps, sigma = self.data, self.y - self.fitted, self.sigma
        if self.is_counts:
            return deviance_residuals(self.y, self.fitted), "residual / σ"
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


def count_bars(counts: Floats) -> Floats:
    """Garwood's central 68% interval, which unlike √n also holds for few counts or none."""
    if len(counts) > 10_000:  # too many to get bars, and the exact ones are slow
        return np.broadcast_to(np.sqrt(counts), (2, len(counts)))
    low = np.where(counts > 0, special.gammaincinv(counts, _TAIL), 0)
    return np.array([counts - low, special.gammaincinv(counts + 1, 1 - _TAIL) - counts])


def deviance_residuals(counts: Floats, expected: Floats) -> Floats:
    """The signed roots of each bin's Poisson deviance."""
    return np.sign(counts - expected) * np.sqrt(2 * np.abs(special.kl_div(counts, expected)))
