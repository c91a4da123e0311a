"""The result of a global fit: arrays for the rows' own parameters, and curves for all the rows."""

import contextlib
import copy
import math
import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.cost import CostPart
from plugfit.inputs import ByName, Member, Parameters, frozen, name_and_index
from plugfit.kernels import Floats
from plugfit.results import (
    Covariance,
    Propagated,
    Propagator,
    Quantity,
    Solution,
    offered_by_models,
    plain,
)

from ...bands import curve_of, grid_across
from ...batches.cubes import as_map
from ...inputs.row_layout import RowLayout
from ...intervals import log_scaled
from ...publishing.residuals import Fitted, explained_share
from .rows import Matrix
from .verdict import own_flags

_SAME = 1e-9  # a quantity's relative change that is only rounding


def row_propagator(
    matrix: Matrix, points: Floats, covariance: Covariance, dofs: Floats
) -> Propagator:
    """For all the rows at once. A fixed value that differs between them is one with no error."""
    row, varying = matrix.parameters, matrix.chunk.fixed
    points = np.column_stack([points, *(column[matrix.sets] for column in varying.values())])
    free = {**row.free, **dict.fromkeys(varying, (0.0, -math.inf, math.inf))}
    fixed = {name: value for name, value in row.fixed.items() if name not in varying}
    parameters = Parameters(row.shapes, free, fixed, row.tied).moved(points[0])
    wider = [(0, 0), (0, 0), (0, len(varying))]
    covariance = Covariance(*(np.pad(matrices, wider) for matrices in covariance))
    dofs = np.pad(dofs, wider[1:], constant_values=math.inf)
    return Propagator(parameters, points, covariance, dofs, matrix.job.spec.engine)


def _are_same(found: Any, expected: Any) -> bool:
    return found.shape == expected.shape and np.allclose(found, expected, _SAME, 0, equal_nan=True)


class MatrixResult(pf.Result):
    """A parameter that is not shared is an array, of the leading shape of ys.

    So are the quantities that are derived from it. `predict`, `band` and `residuals` give all the
    rows, or with `dataset=` the one of that index.

    Attributes:
        matrix: the rows, and which parameters they share.
        by_row: propagates errors within each row, the shared parameters included.
    """

    matrix: Matrix
    by_row: Propagator

    @property
    def row_layout(self) -> RowLayout:
        """What a saved file keeps of the `matrix`."""
        return self.matrix

    def __getstate__(self) -> dict[str, Any]:
        return {name: field for name, field in vars(self).items() if name != "_part"}

    @cached_property
    def _arrays(self) -> tuple[ByName, ByName]:
        """The values and the errors, as NumPy's arrays."""
        parameters, points, covariance, *_ = self.by_row
        with np.errstate(all="ignore"):
            values = parameters.columns(points)
            errors = parameters.columns(covariance.errors(np.eye(points.shape[1])), fixed=False)
            for name in parameters.tied:
                values[name], errors[name], _ = self.by_row.propagate(operator.itemgetter(name))
        laid_out = (
            ByName({name: self._laid_out(name, own[name]) for name in parameters.shapes})
            for own in (values, errors)
        )
        return next(laid_out), next(laid_out)

    def _laid_out(self, name: str, by_row: Any) -> Any:
        return frozen(self.matrix.spread(by_row)) if self.matrix.is_own(name) else plain(by_row[0])

    def _with_coordinates(self, arrays: ByName) -> ByName:
        matrix, found = self.matrix, ByName(arrays)
        for name in filter(matrix.is_own, arrays) if matrix.cube is not None else ():
            found[name] = as_map(matrix.cube, len(matrix.shape), name, arrays[name])
        return found

    @property
    def values(self) -> dict[str, Any]:
        """Every parameter by name. A row that was left out has NaN."""
        return self._with_coordinates(self._arrays[0])

    @property
    def errors(self) -> dict[str, Any]:
        """Standard errors by name, which allow for those of the shared parameters."""
        return self._with_coordinates(self._arrays[1])

    @cached_property
    def roles(self) -> dict[str, str]:
        """Either "fixed" or "tied", for each parameter or element that is not free."""
        matrix, row = self.matrix, self.matrix.parameters
        roles = dict.fromkeys(row.tied, "tied")
        for name in row.fixed:
            rows = range(len(matrix.indices))
            roles |= (
                {matrix.name_in(i, name): "fixed" for i in rows}
                if name_and_index(name)[1]
                else {name: "fixed"}
            )
        return roles

    @property
    def leading_correlation(self) -> tuple[tuple[str, ...], Floats]:
        """The shared parameters and their correlations, which are those that a report shows."""
        shared = slice(self.matrix.own_count, len(self.matrix.parameters.names))
        root = self.by_row.covariance.root[0, :, shared]
        with np.errstate(all="ignore"):
            root = (
                root / self.by_row.covariance.errors(np.eye(self.by_row.points.shape[1]))[0, shared]
            )
        return self.matrix.parameters.names[shared], root.T @ root

    @property
    def offered(self) -> dict[str, Quantity]:
        """Those of `derived` as functions of the parameters."""
        objective, parameters = self.matrix.job.spec.objective, self.by_row.parameters
        member = Member("", objective, {name: name for name in objective.parameters})
        return offered_by_models([member], parameters.values(parameters.start))

    @cached_property
    def log_scaled(self) -> tuple[str, ...]:
        """Those of any one row."""
        return log_scaled(self.matrix.job.spec.objective)

    def propagate(self, function: Quantity) -> Propagated:
        """Row by row, if that gives the same as for the whole arrays. Most formulas do."""
        expected = None
        with contextlib.suppress(Exception), np.errstate(all="ignore"):  # it may need one row
            expected = np.asarray(function(self._arrays[0]))
        try:
            found = self.by_row.propagate(function)
        except Exception:  # or it may need them all
            return super().propagate(function)
        of_rows = Propagated(*map(self.matrix.spread, found))
        if expected is None or _are_same(of_rows.value, expected):
            return of_rows
        if all(_are_same(value, expected) for value in found.value[[0, -1]]):  # it is shared
            return Propagated(*(column[0] for column in found))
        return super().propagate(function)

    def _objective_of(self, place: int) -> Any:
        return self.solution.cost.parts[place].objective

    def _require_unchanged(self) -> None:
        self.solution.require_unchanged()

    def _values_of(self, place: int) -> dict[str, Any]:
        return self.by_row.parameters.values(self.by_row.points[place])

    @cached_property
    def _part(self) -> CostPart:
        return CostPart.of(self._objective_of(0), self.by_row.parameters, self.by_row.engine)

    def _curve_of(self, place: int, x: Any) -> Quantity:
        """One row's, as a function of one row's parameters."""
        part = self._part
        terms = part.terms._replace(objective=self._objective_of(place))
        return curve_of(CostPart(terms, part.evaluator, part.engine, part.can), x)

    def _for_rows(self, function: Callable[[int], Any], dataset: Any = None) -> list[Any]:
        """The function of each row's place; or of just that of the row `dataset`."""
        self._require_unchanged()
        matrix = self.matrix
        places = range(len(matrix.sets)) if dataset is None else [matrix.place_of(dataset)]
        with np.errstate(all="ignore"):
            return [*map(function, places)]

    def curves_by_row(self, x: Any = None, dataset: Any = None) -> list[Any]:
        """The fitted curve of each row that takes part."""
        return self._for_rows(lambda i: self._curve_of(i, x)(self._values_of(i)), dataset)

    def _labelled(self, like_ys: Any) -> Any:
        """With the coordinates of ys, if that is a cube."""
        cube, axes = self.matrix.cube, self.matrix.given_axes
        if axes is None:
            return like_ys
        return cube.transpose(*(cube.dims[axis] for axis in axes)).copy(data=like_ys)

    def predict(self, x: Any = None, dataset: Any = None) -> Any:
        """The fitted curves at x or at the data's own: of every row, or of the row `dataset`."""
        curves = self.curves_by_row(x, dataset)
        if dataset is not None:
            return np.asarray(curves[0])[()]
        whole = self.matrix.curves(curves, x)
        return self._labelled(whole) if x is None else whole

    def _fitted(self, place: int) -> Fitted:
        curve = self._curve_of(place, None)(self._values_of(place))
        return Fitted.of(self._objective_of(place).data, curve)

    @property
    def residuals(self) -> Any:
        """ys less the curves, with NaN where a point or a row was left out."""
        by_row = [fitted.laid_out for fitted in self._for_rows(self._fitted)]
        return self._labelled(self.matrix.like_ys(by_row))

    @cached_property
    def r_squared(self) -> float:
        """The share of the rows' variation that the curves explain."""
        with np.errstate(all="ignore"):
            return explained_share(self._for_rows(self._fitted))

    def band(
        self,
        x: Any = None,
        level: float = pf.ONE_SIGMA,
        kind: str = "confidence",
        sigma: Any = None,
        dataset: Any = None,
    ) -> pf.Estimate:
        """The curves' uncertainty, laid out as by `predict`."""

        def band_of(place: int) -> pf.Estimate:
            if kind == "confidence" and sigma is None:
                found = self._row_alone(place).propagate(self._curve_of(place, x))
                return Propagated(*(column[0] for column in found)).estimate(level)
            label = self.matrix.label(self.matrix.sets[place])
            return pf.Result.band(self, x, level, kind, sigma, label)

        bands = self._for_rows(band_of, dataset)
        return self.matrix.band(bands, x) if dataset is None else bands[0]

    def _row_alone(self, place: int) -> Propagator:
        parameters, points, covariance, dofs, engine, _ = self.by_row
        own = slice(place, place + 1)
        covariance = Covariance(*(matrices[own] for matrices in covariance))
        return Propagator(
            parameters.moved(points[place]), points[own], covariance, dofs[own], engine
        )

    def smooth_band(
        self, level: float = pf.ONE_SIGMA, dataset: Any = None
    ) -> tuple[Floats, pf.Estimate]:
        """A fine grid across a row's x (by default the first row's), and the band on it."""
        place = 0 if dataset is None else self.matrix.place_of(dataset)
        grid = grid_across(self._objective_of(place).data)
        return grid, self.band(grid, level, dataset=dataset)


def dense_result(matrix: Matrix, solution: Solution) -> MatrixResult:
    """From the solution of the ordinary joint fit."""
    places, p = matrix.places, matrix.own_count
    root, flat = (matrices[0] for matrices in solution.covariance())
    flat = flat[flat.any(axis=1)][:, places].swapaxes(0, 1)
    roots = np.array([np.linalg.qr(root[:, own], mode="r") for own in places])
    dofs, verdicts = solution.interval_dofs()[0, places], copy.deepcopy(solution.verdicts)
    by_row = row_propagator(matrix, solution.point[places], Covariance(roots, flat), dofs)
    # The core would give a sentence for each element, and here there is one for each array.
    marks = verdicts.marks
    flags = [*own_flags(matrix, marks[0, places[:, :p]], np.ones(len(places), bool))]
    marks[0, places[:, :p]] = 0
    verdicts.marks = marks
    solution.run.notes += matrix.notes
    matrix = attrs.evolve(matrix, options=solution.run.options)  # without a callback, to pickle
    result = MatrixResult(solution, matrix=matrix, by_row=by_row)
    goodness = pf.tools["report.goodness"](result)
    return result._with(flags=(*solution._replace(verdicts=verdicts).flags(goodness), *flags))
