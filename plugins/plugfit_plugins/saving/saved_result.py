"""The Result that is made from a file's content."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.cost import AUTOMATIC
from plugfit.inputs import (
    Member,
    all_free,
)
from plugfit.kernels import Floats
from plugfit.results import (
    Covariance,
    Propagated,
    Propagator,
    Quantity,
    offered_by_models,
)

from ..bands import chosen_dataset
from .fields import RESULT_FIELDS
from .saved_dataset import SavedDataset


class SavedResult(pf.Result):
    """What `load` gives: the numbers as they were saved, the data, and a model that is no code."""

    content: dict[str, Any]
    provenance: Mapping[str, Any]
    _datasets: dict[str, SavedDataset]

    def __init__(self, content: dict[str, Any], provenance: Mapping[str, Any], model: Any) -> None:
        fields = {name: content[name] for name in RESULT_FIELDS}
        fields |= {name: tuple(fields[name]) for name in ("flags", "notes", "names", "optimizers")}
        if content["path"] is not None:
            fields["path"] = content["path"]
        super().__init__(
            None,
            **fields,
            content=content,
            provenance=provenance,
            interval_dofs=content["interval_dofs"],
            log_scaled=tuple(content.get("log_scaled", ())),  # which older files lack
            derived={name: pf.Estimate(*numbers) for name, numbers in content["derived"].items()},
            values=content["values"],
            errors=content["errors"],
            _datasets={own["label"]: SavedDataset(own, model) for own in content["datasets"]},
        )
        if model is not None:
            for dataset in self._datasets.values():
                dataset.check_model(self.values)

    @property
    def datasets(self) -> list[tuple[Any, dict[str, Any]]]:
        """Each saved data set, with the fitted values under its own names."""
        return [(member.objective, member.own(self.values)) for member in self._members]

    @property
    def _members(self) -> list[Member]:
        return [Member(label, own, own.content["names"]) for label, own in self._datasets.items()]

    def _dataset(self, label: str | None) -> SavedDataset:
        if not self._datasets:
            raise pf.InputError(
                "This result comes from a bare function, so it has no model to evaluate."
            )
        return chosen_dataset(self._datasets, label)

    @functools.cached_property
    def propagator(self) -> Propagator:
        """Ties are not saved, so every element counts as free, with the covariance that it had."""
        parameters, dofs = all_free(self.values), self.interval_dofs[None]
        covariance = Covariance(self.content["root"][None], self.content["flat"][None])
        points, by_fitted = parameters.start[None], self.content.get("slopes")
        return Propagator(parameters, points, covariance, dofs, AUTOMATIC, by_fitted)

    @property
    def offered(self) -> dict[str, Quantity]:
        """The quantities that the models offer, where those could be loaded."""
        return offered_by_models(self._members, self.values)

    def predict(self, x: Any = None, dataset: str | None = None) -> Any:
        """The saved curve, or the model at a new x in plain numbers."""
        if x is None:
            return self.band(dataset=dataset).value
        with np.errstate(all="ignore"):
            return np.asarray(self._dataset(dataset).at(x)(self.values))[()]

    def band(
        self,
        x: Any = None,
        level: float = pf.ONE_SIGMA,
        kind: str = "confidence",
        sigma: Any = None,
        dataset: str | None = None,
    ) -> pf.Estimate:
        """The saved confidence band, or that at a new x in plain numbers."""
        own = self._dataset(dataset)
        if kind != "confidence" or sigma is not None:
            raise pf.InputError(
                "A loaded result gives only confidence bands. Fit again for another kind."
            )
        saved = own.content["at_data"] if x is None else None
        if not saved and own.content["divisor"] != 1:
            raise pf.InputError(
                "A loaded unbinned fit has a band only at its events. Fit again for other x."
            )
        return own.band(Propagated(*saved) if saved else self.propagate(own.at(x)), level)

    def smooth_band(
        self, level: float = pf.ONE_SIGMA, dataset: str | None = None
    ) -> tuple[Floats, pf.Estimate]:
        """The fine grid that was saved, and the confidence band on it."""
        content = (own := self._dataset(dataset)).content
        if content["smooth"] is None:
            raise pf.InputError("No smooth curve was saved: the model takes only its own x.")
        return content["smooth_x"], own.band(Propagated(*content["smooth"]), level)
