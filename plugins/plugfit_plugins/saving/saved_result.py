"""A Result as plain data, and the Result that is made of such data."""

import contextlib
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

from plugfit import (
    ONE_SIGMA,
    Data,
    Estimate,
    InputError,
    Result,
    Values,
    as_model,
    objectives,
    suggest,
)
from plugfit.cost import AUTOMATIC
from plugfit.inputs import (
    Columns,
    Member,
    Whole,
    all_free,
    as_predictors,
    as_rows,
    each_predictor,
    elements,
    members_of,
)
from plugfit.kernels import Floats
from plugfit.results import Covariance, FittedParameters, Propagated, least_dofs, offered_by_models

from ..bands import curve, smooth_grid
from .model_specs import model_of, spec_of

_FIELDS = (
    *("ok", "converged", "flags", "notes", "names", "x", "covariance", "cost", "chi2", "dof"),
    *("p_value", "log_likelihood", "fitted_parameters", "points", "chi2_by_dataset", "roles"),
    *("scatter_is_estimated", "evaluations", "engine", "engine_cause", "optimizers", "details"),
)
_DATA_FIELDS = ("y", "sigma", "sigma_x", "rho", "covariance", "support", "edges", "omitted")
_ESTIMATE = ("value", "error", "low", "high", "level")


def _or_none(function: Callable[[], Any]) -> Any:
    """A model need not accept other x, and saving must not fail for that."""
    with contextlib.suppress(Exception):
        return function()
    return None


def _dataset_content(result: Result, member: Any) -> dict[str, Any]:
    label, objective, names = member
    data, dataset, values = objective.data, label or None, member.own(result.values)
    grid = _or_none(lambda: smooth_grid(result, dataset))

    def curve_at(x: Any) -> list[Any]:
        value, error, dofs = result.propagate(curve(result, x, dataset))
        return [value, error, np.min(dofs) if np.ptp(np.minimum(dofs, 1e300)) == 0 else dofs]

    smooth = None if grid is None else _or_none(lambda: curve_at(grid))
    is_density = getattr(objective, "measure", "") == "events"
    return {
        "label": label,
        "names": names,
        "objective": objectives.label(objective),
        "measure": getattr(objective, "measure", None),
        "model": spec_of(objective.model),
        "model_parameters": objective.model.parameters,
        "divisor": objective.integral(values)
        if is_density and hasattr(objective, "integral")
        else 1.0,
        "x": data.x,
        "x_is_tuple": isinstance(data.x, tuple),
        "shape": data.shape,
        "data": {name: getattr(data, name) for name in _DATA_FIELDS if name in vars(data)},
        "whole": data.whole and data.whole._asdict(),
        "smooth_x": None if smooth is None else grid,
        "at_data": _or_none(lambda: curve_at(None)),
        "smooth": smooth,
    }


def _slopes_of_all(result: Result) -> Floats:
    """The derivatives of every parameter's elements by the free ones."""
    parameters, columns = result.fitted.parameters, []
    for name, shape in parameters.shapes.items():
        if name in parameters.tied:
            _, slopes, _ = result.fitted.linearised(operator.itemgetter(name))
            columns.append(slopes[0])
        else:
            columns.append(np.equal.outer(np.array(result.names, str), elements(name, shape)) * 1.0)
    return np.hstack(columns)


def content_of(result: Result) -> dict[str, Any]:
    if isinstance(result, SavedResult):
        return result.content
    content = {name: getattr(result, name) for name in _FIELDS}
    content["root"], content["flat"] = (matrices[0] for matrices in result.fitted.covariance)
    content["interval_dofs"] = result.interval_dofs
    content |= {"values": result.values, "errors": result.errors, "datasets": [], "path": None}
    content["derived"] = {n: [getattr(e, a) for a in _ESTIMATE] for n, e in result.derived.items()}
    if result.has_solution:
        members = (
            m
            for m in members_of(result.objective)
            if hasattr(m.objective, "model") and hasattr(m.objective, "data")
        )
        content["datasets"] = [_dataset_content(result, member) for member in members]
        content["path"] = None if result.solution.run.path is None else result.path
        content["slopes"] = _slopes_of_all(result) if result.roles else None
    return content


@attrs.frozen(eq=False, slots=False)
class SavedDataset:
    """Stands where the objective stood."""

    content: Mapping[str, Any]
    given_model: Any

    @functools.cached_property
    def data(self) -> Data:
        whole = self.content["whole"]
        if whole is not None:
            edges = whole["edges"] and tuple(whole["edges"])
            changes = {
                "x": self._predictors(whole["x"]),
                "edges": edges,
                "shape": tuple(whole["shape"]),
            }
            whole = Whole(**whole | changes)
        fields = {
            n: tuple(v) if isinstance(v, list) else v for n, v in self.content["data"].items()
        }
        fields = {name: fields[name] for name in fields.keys() & _DATA_FIELDS}
        x, shape = self._predictors(self.content["x"]), tuple(self.content["shape"])
        return Data.unchecked({**fields, "x": x, "whole": whole, "shape": shape})

    def _predictors(self, x: Any) -> Any:
        return tuple(x) if self.content["x_is_tuple"] else Columns(x) if isinstance(x, dict) else x

    @property
    def measure(self) -> Any:
        return self.content["measure"]

    @functools.cached_property
    def model(self) -> Any:
        if self.given_model is not None:
            return as_model(self.given_model, self.data.model_x)
        return model_of(self.content["model"])

    def at(self, x: Any) -> Callable[[Values], Any]:
        if self.model is None:
            raise InputError(
                "This result's model was a Python function, and code is not saved. To evaluate it "
                "at new x, load the result with model=that_function."
            )
        points, names = as_predictors(x), self.content["names"]

        def heights(values: Values) -> Any:
            own = {name: values[names[name]] for name in self.content["model_parameters"]}
            return self.model(each_predictor(points, np.copy), **own) / self.content["divisor"]

        return heights


class SavedResult(Result):
    """What `load` gives: the numbers as they were saved, the data, and the model if it is no
    code."""

    content: dict[str, Any]
    _datasets: dict[str, SavedDataset]

    def __init__(self, content: dict[str, Any], model: Any) -> None:
        fields = {name: content[name] for name in _FIELDS}
        fields |= {name: tuple(fields[name]) for name in ("flags", "notes", "names", "optimizers")}
        if content["path"] is not None:
            fields["path"] = content["path"]
        super().__init__(
            None,
            **fields,
            content=content,
            interval_dofs=content["interval_dofs"],
            derived={name: Estimate(*numbers) for name, numbers in content["derived"].items()},
            values=content["values"],
            errors=content["errors"],
            _datasets={own["label"]: SavedDataset(own, model) for own in content["datasets"]},
        )
        for dataset in self._datasets.values() if model is not None else ():
            self._check_model(dataset)

    def _check_model(self, dataset: SavedDataset) -> None:
        data, saved = dataset.data, dataset.content["at_data"]
        if set(dataset.model.parameters) - set(dataset.content["model_parameters"]):
            raise InputError("The model has other parameters than the one that was fitted.")
        if saved and not data.edges:
            with np.errstate(all="ignore"):
                now = dataset.at(data.model_x)(self.values)
            then = saved[0]
            if data.whole is not None:
                now, then = (data.counted(as_rows(own, data.whole.shape)) for own in (now, then))
            if not np.allclose(now, then, 1e-6, 1e-9 * np.max(np.abs(then))):
                raise InputError(
                    "The model does not give the curve that was fitted, so it is another one."
                )

    @property
    def datasets(self) -> list[tuple[Any, dict[str, Any]]]:
        values = self.values
        return [
            (d, {own: values[n] for own, n in d.content["names"].items()})
            for d in self._datasets.values()
        ]

    def _dataset(self, label: str | None) -> SavedDataset:
        if not self._datasets:
            raise InputError(
                "This result comes from a bare function, so it has no model to evaluate."
            )
        if label is None and len(self._datasets) == 1:
            return next(iter(self._datasets.values()))
        if label not in self._datasets:
            raise InputError(
                f"Say which data set is meant, by dataset=. {suggest(label, self._datasets)}"
            )
        return self._datasets[label]

    @functools.cached_property
    def fitted(self) -> FittedParameters:
        """Ties are not saved, so every element counts as free, with the covariance that it had."""
        parameters, dofs = all_free(self.values), self.interval_dofs[None]
        covariance = Covariance(self.content["root"][None], self.content["flat"][None])
        if (by_free := self.content.get("slopes")) is not None:
            covariance, dofs = covariance.of(by_free), least_dofs(dofs, by_free)
        return FittedParameters(parameters, parameters.start[None], covariance, dofs, AUTOMATIC)

    @property
    def offered(self) -> dict[str, Callable[[Values], Any]]:
        members = [Member(label, d, d.content["names"]) for label, d in self._datasets.items()]
        return offered_by_models(members, self.values)

    def predict(self, x: Any = None, dataset: str | None = None) -> Any:
        if x is None:
            return self.band(dataset=dataset).value
        with np.errstate(all="ignore"):
            return np.asarray(self._dataset(dataset).at(x)(self.values))[()]

    def band(
        self,
        x: Any = None,
        level: float = ONE_SIGMA,
        kind: str = "confidence",
        sigma: Any = None,
        dataset: str | None = None,
    ) -> Estimate:
        own = self._dataset(dataset)
        if kind != "confidence" or sigma is not None:
            raise InputError(
                "A loaded result gives only confidence bands. Fit again for another kind."
            )
        saved = own.content["at_data"] if x is None else None
        if not saved and own.content["divisor"] != 1:
            raise InputError(
                "A loaded unbinned fit has a band only at its events. Fit again for other x."
            )
        if saved:
            return Propagated(*saved).estimate(level)
        return self.propagate(own.at(own.data.model_x if x is None else x)).estimate(level)

    def smooth_band(
        self, level: float = ONE_SIGMA, dataset: str | None = None
    ) -> tuple[Any, Estimate]:
        content = self._dataset(dataset).content
        if content["smooth"] is None:
            raise InputError("No smooth curve was saved: the model takes only its own x.")
        return content["smooth_x"], Propagated(*content["smooth"]).estimate(level)
