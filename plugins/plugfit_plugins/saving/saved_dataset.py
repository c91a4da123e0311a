"""A data set of a loaded result: its data, and its model if that is no code."""

import functools
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import (
    Columns,
    Whole,
    as_predictors,
    as_rows,
    columns_of,
    named_predictors,
    per_row_of,
)
from plugfit.results import (
    Propagated,
    Quantity,
)

from ..inputs.model_input import call_model
from ..inputs.quantities import refuse_units_within
from ..objectives.binomial.shares import band_of_probability
from .fields import DATA_FIELDS, as_tuples
from .for_plots import SavedForPlots
from .model_specs import model_from

# Of a value, and of the curve's size: more than another machine's rounding changes.
_SAME_CURVE, _NEAR_ZERO = 1e-6, 1e-9


@attrs.frozen(eq=False, slots=False)
class SavedDataset(SavedForPlots):
    """Stands where the objective stood. `given_model` is that of `load`, or None."""

    content: Mapping[str, Any]
    given_model: Any

    @functools.cached_property
    def data(self) -> pf.Data:
        """The data as they were fitted, without their units."""
        whole = self.content["whole"]
        if whole is not None:
            edges = as_tuples(whole["edges"])
            x, shape = self._predictors(whole["x"]), tuple(whole["shape"])
            whole = Whole(**whole | {"x": x, "edges": edges, "shape": shape})
        saved = dict(self.content["data"])
        fields = {name: as_tuples(saved[name]) for name in DATA_FIELDS if name in saved}
        fields |= per_row_of(saved)
        x, shape = self._predictors(self.content["x"]), tuple(self.content["shape"])
        fields["labels"] = dict(self.content.get("labels", {}))
        return pf.Data.unchecked({**fields, "x": x, "whole": whole, "shape": shape})

    def _predictors(self, x: Any) -> Any:
        return tuple(x) if self.content["x_is_tuple"] else Columns(x) if isinstance(x, dict) else x

    @property
    def measure(self) -> str | None:
        """What the objective's likelihood was of, if it said."""
        return self.content["measure"]

    @functools.cached_property
    def model(self) -> pf.Model | None:
        """The one that was given or saved; None if it was code."""
        if self.given_model is not None:
            return pf.as_model(self.given_model, self.data.model_x, self.data.columns)
        model = model_from(self.content["model"])
        return model and pf.as_model(model, None, self.data.columns)

    def at(self, x: Any = None) -> Quantity:
        """The model at x, by default the data's own, as a function of the fit's parameters.

        The file holds no units, so an x that has any is refused.
        """
        if self.content["objective"] == "template":
            raise pf.InputError(
                "Templates have values only in their own bins. Leave out x to get those."
            )
        if (model := self.model) is None:
            raise pf.InputError(
                "This result's model was a Python function, and code is not saved. To evaluate it "
                "at new x, load the result with model=that_function."
            )
        if self.content.get("is_averaged"):
            raise pf.InputError(
                "This curve is an average over the events' columns or errors, so a loaded result "
                "has only the curves that were saved. Fit again for other x."
            )
        for name, predictor in named_predictors(columns_of(x)).items():
            refuse_units_within(name, predictor)
        points, data = (self.data.model_x, self.data) if x is None else (as_predictors(x), None)
        divisor = self.content["divisor"]
        names = {own: self.content["names"][own] for own in self.content["model_parameters"]}
        return lambda values: call_model(model, points, values, names, data) / divisor

    def band(self, curve: Propagated, level: float) -> pf.Estimate:
        """The confidence band of its curve, as the fit itself gave it."""
        band = curve.estimate(level)
        return band if self.data.trials is None else band_of_probability(band)

    def check_model(self, values: pf.Values) -> None:
        """Refuse a model that was given to `load` unless it gives the saved curve."""
        data, saved = self.data, self.content["at_data"]
        assert self.model is not None
        if set(self.model.parameters) - set(self.content["model_parameters"]):
            raise pf.InputError("The model has other parameters than the one that was fitted.")
        if not saved or data.edges or self.content.get("is_averaged"):
            return
        with np.errstate(all="ignore"):
            now, then = self.at()(values), Propagated(*saved).value
        if data.whole is not None:
            now, then = (data.counted(as_rows(own, data.whole.shape)) for own in (now, then))
        if not np.allclose(now, then, _SAME_CURVE, _NEAR_ZERO * np.max(np.abs(then))):
            raise pf.InputError(
                "The model does not give the curve that was fitted, so it is another one."
            )
