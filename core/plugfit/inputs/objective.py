"""A base class for objectives, and the objective that a bare function becomes."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from ..errors import InputError, PluginError, listed, suggest
from ..protocols import Model, Objective, Values
from ..registry.lookup import objectives, tools
from .arrays import each_predictor
from .data import INPUTS, Data
from .joint import Addable
from .model import FunctionModel, as_model, columns_taken
from .signature import name_of, read_signature

# The default objective is that of the first of these inputs that is given.
_IMPLIED = {"trials": "binomial", "censored": "censored", "variances": "poisson"}
_IMPLIED |= {"weights": "poisson", "sigma_x": "xy", "sigma_formula": "noise"}
_IF_LACKING = {
    "y": ' For events without y, use objective="unbinned".',
    "trials": " If each y is one outcome, 0 or 1, give trials=1.",
}


class Symbolic:
    """The base of what an engine may pass to a function in place of numbers, to record it."""

    __slots__ = ()

    def joined(self, array: np.ndarray[Any, Any]) -> Any:
        """One such object for a NumPy array that holds several, this among them."""
        raise NotImplementedError


def _copy(array: Any) -> Any:
    return array.copy()


@attrs.frozen(eq=False, slots=False)
class DataObjective(Addable):
    """Does what most objectives share, so that a subclass needs only `kind` and `terms`.

    `uses` names the inputs that it takes into account; any other is refused. `requires` names
    those that it cannot do without. Override `check` to refuse unsuitable data. A class may set
    `is_pure` if its terms depend on nothing but its fields, so that repeated fits share one trace.
    """

    model: Any
    data: Data
    uses: ClassVar[Collection[str]] = ("y", "sigma")
    requires: ClassVar[Collection[str]] = ("y",)

    def __attrs_post_init__(self) -> None:
        data = self.data
        if not isinstance(data, Data):
            raise InputError(f"An objective takes a plugfit.Data, not {type(data).__name__}.")
        if data.is_traced:  # the real data have been checked
            return
        if type(self.model) is not FunctionModel:
            object.__setattr__(self, "model", as_model(self.model, data.model_x, data.columns))
        elif columns := data.columns:
            object.__setattr__(self, "model", as_model(self.model, None, columns))
        refuse_unused(self, data, self.uses)
        for name in self.requires:
            if name not in data.__dict__:
                hint = _IF_LACKING.get(name, "")
                raise InputError(f"The objective {objectives.label(self)!r} needs {name}.{hint}")
        self.check()

    def check(self) -> None:
        """Raise InputError if the data do not suit this objective."""

    @property
    def parameters(self) -> Sequence[str]:
        """The model's. Override it to add parameters of the objective's own."""
        return self.model.parameters

    def evaluate(self, x: Any, values: Values, columns: Values | None = None) -> Any:
        """The model at any x. It gets a copy, so it may write to it.

        A model that takes columns gets its own from `columns`; by default the data's, at their x.
        """
        model, rows = self.model, self.data.whole or self.data
        if len(values) != len(model.parameters):
            values = {name: values[name] for name in model.parameters}
        if (names := columns_taken(model)) and (columns is not None or x is rows.x):
            values = {**values, **{name: _copy((columns or rows.columns)[name]) for name in names}}
        if type(model) is FunctionModel and model.signature.is_simple:
            model = model.function  # one call less
        return model(x.copy() if type(x) is np.ndarray else each_predictor(x, _copy), **values)

    def predict(self, values: Values, x: Any = None) -> Any:
        """The model at the data's x (or at another x for each row), in the shape of y.

        If points are left out, the model gets those too, and this gives the ones that count.
        """
        if (whole := self.data.whole) is None:
            return self.predict_all(values, x)
        return whole.counted(self.predict_all(values, None if x is None else whole.x_with(x)))

    def predict_all(self, values: Values, x: Any = None) -> Any:
        """The same for every point that was given, whether it counts or not."""
        data = self.data
        rows = data.whole or data
        columns = rows.columns if x is not None and columns_taken(self.model) else None
        predicted = self.evaluate(rows.x if x is None else x, values, columns)
        if type(predicted) is not np.ndarray or predicted.shape != rows.shape:
            predicted = as_rows(predicted, rows.shape, data.units.y)
        if predicted.dtype.kind == "c" and (data.y is None or data.y.dtype.kind != "c"):
            raise InputError(
                "The model returns complex values but y is real. Give complex y, or return "
                "np.real(...) or np.abs(...)."
            )
        return predicted


def as_rows(predicted: Any, shape: tuple[int, ...], unit: Any = None) -> Any:
    """What a model returned, in the shape and the unit of y."""
    if predicted is None:
        raise InputError("The model returned None. Does it lack a return statement?")
    if not isinstance(predicted, Symbolic):
        predicted = np.asarray(tools["inputs.converted"]("The model's value", predicted, unit, "y"))
        if predicted.dtype.kind in "SU":
            raise InputError("The model must return numbers, not text.")
        if predicted.dtype.kind == "O" and isinstance(first := predicted.flat[0], Symbolic):
            predicted = first.joined(predicted)
    if (own := predicted.shape) == shape:
        return predicted
    long_axes = [sum(length > 1 for length in s) for s in (own, shape)]
    if predicted.size == np.prod(shape) and min(long_axes) <= 1:
        return predicted.reshape(shape)
    is_grid = len(own) == len(shape) > 1
    if not own or (is_grid and all(a in (1, b) for a, b in zip(own, shape, strict=True))):
        return np.broadcast_to(predicted, shape)
    raise InputError(
        f"The model returns shape {own}, but the data have shape {shape}. They must agree."
    )


def data_of(objective: Objective) -> Data | None:
    """An objective's data; None for a bare function."""
    data = getattr(objective, "data", None)
    return data if isinstance(data, Data) else None


def model_of(objective: Objective) -> Any:
    """An objective's model; None for a bare function."""
    return getattr(objective, "model", None)


@functools.cache
def _unusable(uses: tuple[str, ...]) -> frozenset[str]:
    return INPUTS.difference(uses)


def refuse_unused(objective: object, data: Data, uses: Collection[str]) -> None:
    """Input is used or refused, never ignored."""
    if data.fault:
        raise InputError(data.fault)
    if not _unusable(tuple(uses)).isdisjoint(data.__dict__):
        tools["inputs.check_all_used"](objective, data, uses)


@functools.cache
def _option_names(cls: type) -> tuple[tuple[str, str], ...] | None:
    if not attrs.has(cls):
        return None
    return tuple((field.alias, field.name) for field in attrs.fields(cls) if field.init)[2:]


def options_of(objective: Objective) -> dict[str, Any]:
    """The keywords that it was built with: its attrs fields after `model` and `data`."""
    cls: type = type(objective)
    return {alias: getattr(objective, name) for alias, name in _option_names(cls) or ()}


def rebuilt(objective: Objective, data: Data | None, model: Model | None = None) -> Any:
    """The same objective, with the same options, for other data or another model."""
    cls: Any = type(objective)
    if _option_names(cls) is None or model_of(objective) is None:
        raise PluginError(
            f"The objective {cls.__name__} cannot be applied to other data. Make it an attrs class "
            "whose first two fields are `model` and `data`."
        )
    return cls(model or model_of(objective), data, **options_of(objective))


class FunctionObjective(Addable):
    """A bare function of named parameters, or of one vector."""

    KINDS: ClassVar = {"cost": "cost", "nll": "deviance", "residuals": "residuals"}

    def __init__(
        self, function: Callable[..., Any], kind: str, named: Collection[str] | None
    ) -> None:
        if kind not in self.KINDS:
            raise InputError(f"kind is {kind!r}. {suggest(kind, self.KINDS)}")
        self.function, self.kind = function, self.KINDS[kind]
        self.signature = None if named is None else read_signature(function, 0)
        self.parameters = self.signature.promoted(named or ()) if self.signature else ("x",)
        self.defaults: Mapping[str, Any] = self.signature.defaults if self.signature else {}

    def terms(self, values: Values) -> Any:
        """What the function returns; doubled if that is -ln L."""
        if self.signature:
            terms = self.signature.call(self.function, (), values)
        else:
            terms = self.function(values["x"])
        if terms is None:
            raise InputError("The function returned None. Does it lack a return statement?")
        if self.kind == "cost" and not isinstance(terms, float) and np.size(terms) != 1:
            raise InputError(
                f"The function returns {np.size(terms)} values, but a cost is one number. Pass "
                'kind="residuals" or kind="nll" if that is what they are.'
            )
        return np.multiply(terms, 2) if self.kind == "deviance" else terms

    def __str__(self) -> str:
        return name_of(self.function)


def named_in(options: Mapping[str, Any]) -> list[str]:
    """The names that the user gave a value or a tie."""
    roles = (options.get(role) for role in ("start", "fixed", "tied"))
    keys = (name for given in roles if isinstance(given, Mapping) for name in given)
    return [name for name in keys if "*" not in str(name)]  # a pattern brings in no parameter


def checked_objective(objective: Any, options: Mapping[str, Any]) -> Objective:
    """The objective, its contract checked, with the model's named constants made parameters."""
    model = model_of(objective)
    if not isinstance(objective, Addable):
        if model is not None and not hasattr(model, "parameters"):
            # It was built by hand, from a function, a formula or a name.
            model = as_model(model, objective.data.model_x, objective.data.columns)
            objective = rebuilt(objective, objective.data, model)
        if missing := [name for name in ("parameters", "kind") if not hasattr(objective, name)]:
            raise PluginError(
                f"The objective {objectives.label(objective)} lacks {listed(missing)}."
            )
    if getattr(objective, "kind", None) not in ("residuals", "deviance", "cost"):
        raise PluginError(
            f'The objective {objectives.label(objective)} must have the kind "residuals" or '
            '"deviance".'
        )
    if type(model) is FunctionModel and (model.signature.constants or model.signature.is_open):
        own = set(objective.parameters) - set(model.parameters)
        named = [name for name in named_in(options) if name not in own]
        wider = FunctionModel(model.function, [*model.parameters, *named], model.signature)
        if wider.parameters != model.parameters:
            return rebuilt(objective, objective.data, wider)
    return objective


def objective_for(spec: Any, model: Any, data: Data) -> Objective:
    """The objective that the keyword `objective` names, built for this model and these data."""
    if spec is None:
        spec = next((_IMPLIED[name] for name in _IMPLIED if name in data.__dict__), "chi2")
        spec = "unbinned" if spec in ("poisson", "xy", "censored") and data.y is None else spec
    elif not isinstance(spec, str | Mapping | type):
        raise InputError(
            "objective must be a name, a dict or a class. Pass a built one to minimize."
        )
    if isinstance(model, str) and "x" in data.labels:
        model = tools["formulas.in_terms_of_x"](model, [data.labels["x"]])
    cls = objectives.get(str(spec.get("name") if isinstance(spec, Mapping) else spec), spec)
    if not getattr(cls, "reads_model", False):  # else it takes the model as the user gave it
        model = as_model(model, data.model_x, data.columns)
    objective = objectives.create(spec, model, data)
    if not isinstance(objective, DataObjective):
        refuse_unused(objective, data, getattr(objective, "uses", set(data.given) - {"edges"}))
    return objective
