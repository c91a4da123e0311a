"""A base class for objectives, and the objective that a bare function becomes."""

import functools
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from .arrays import each_predictor
from .data import Data
from .errors import InputError, PluginError, listed, suggest
from .joint import Addable
from .model import FunctionModel, as_model, signature_of
from .protocols import Values
from .registry import objectives
from .units import converted

_REMEDIES = {
    "y": 'Give only the events, or choose an objective such as "chi2" or "poisson"',
    "sigma_x": 'Leave it out, or choose objective="xy" (with outliers, "mixture")',
    "rho": 'Leave it out, or give sigma_x and choose objective="xy"',
    "support": 'Leave it out, or choose objective="unbinned"',
}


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
        if type(data) is not Data:
            raise InputError(f"An objective takes a plugfit.Data, not {type(data).__name__}.")
        if data.is_traced:  # the real data have been checked
            return
        if type(self.model) is not FunctionModel:
            object.__setattr__(self, "model", as_model(self.model, data.model_x))
        refuse_unused(self, data, self.uses)
        for name in self.requires:
            if name not in data.__dict__:
                hint = ' For events without y, use objective="unbinned".' if name == "y" else ""
                raise InputError(f"The objective {objectives.label(self)!r} needs {name}.{hint}")
        self.check()

    def check(self) -> None:
        """Raise InputError if the data do not suit this objective."""

    @property
    def parameters(self) -> Sequence[str]:
        return self.model.parameters

    def evaluate(self, x: Any, values: Values) -> Any:
        """The model at any x. It gets a copy, so it may write to it."""
        model = self.model
        if len(values) != len(model.parameters):
            values = {name: values[name] for name in model.parameters}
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
        predicted = self.evaluate(rows.x if x is None else x, values)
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
    if not hasattr(predicted, "recorder"):
        predicted = np.asarray(converted("The model's value", predicted, unit, "y"))
        if predicted.dtype.kind in "SU":
            raise InputError("The model must return numbers, not text.")
        if predicted.dtype.kind == "O" and hasattr(first := predicted.flat[0], "recorder"):
            predicted = first.recorder.operand(predicted)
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


def has_unknown_scatter(objective: Any) -> bool:
    return bool(getattr(objective, "unknown_scatter", False))


def refuse_unused(objective: object, data: Data, uses: Collection[str]) -> None:
    for name in data.given:
        if name == "edges" and name not in uses:
            raise data.unequal("x", data.x.shape)
        if name not in uses:
            raise InputError(
                f"The objective {objectives.label(objective)!r} does not use {name}. "
                f"{_REMEDIES.get(name, 'Leave it out, or choose another objective')}."
            )


@functools.cache
def _option_names(cls: type) -> tuple[tuple[str, str], ...] | None:
    if not attrs.has(cls):
        return None
    return tuple((field.alias, field.name) for field in attrs.fields(cls) if field.init)[2:]


def option_fields(objective: Any) -> dict[str, Any]:
    cls: type = type(objective)
    return {alias: getattr(objective, name) for alias, name in _option_names(cls) or ()}


def option_values(objective: Any) -> Any:
    cls: type = type(objective)
    return _option_getter(cls)(objective)


@functools.cache
def _option_getter(cls: type) -> Callable[[Any], Any]:
    return operator.attrgetter("kind", *(name for _, name in _option_names(cls) or ()))


def rebuilt(objective: Any, data: Any, model: Any = None) -> Any:
    """The same objective, with the same options, for other data or another model."""
    cls: Any = type(objective)
    names = _option_names(cls)
    if names is None or not hasattr(objective, "model"):
        raise PluginError(
            f"The objective {cls.__name__} cannot be applied to other data. Make it an attrs class "
            "whose first two fields are `model` and `data`."
        )
    return cls(model or objective.model, data, **{a: getattr(objective, n) for a, n in names})


class FunctionObjective(Addable):
    """A bare function of named parameters, or of one vector."""

    KINDS: ClassVar = {"cost": "cost", "nll": "deviance", "residuals": "residuals"}

    def __init__(
        self, function: Callable[..., Any], kind: str, named: Collection[str] | None
    ) -> None:
        if kind not in self.KINDS:
            raise InputError(f"kind is {kind!r}. {suggest(kind, self.KINDS)}")
        self.function, self.kind = function, self.KINDS[kind]
        self.signature = None if named is None else signature_of(function, 0)
        self.parameters = self.signature.promoted(named or ()) if self.signature else ("x",)
        self.defaults: Mapping[str, Any] = self.signature.defaults if self.signature else {}

    def terms(self, values: Values) -> Any:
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
        return str(getattr(self.function, "__name__", type(self.function).__name__))


def named_in(options: Mapping[str, Any]) -> list[str]:
    roles = (options.get(role) for role in ("start", "fixed", "tied"))
    return [name for given in roles if isinstance(given, Mapping) for name in given]


def checked_objective(objective: Any, options: Mapping[str, Any]) -> Any:
    """The objective, its contract checked, with the model's named constants made parameters."""
    if not isinstance(objective, Addable):
        model = getattr(objective, "model", objective)
        if model is not objective and not hasattr(model, "parameters"):
            # It was built by hand, from a function, a formula or a name.
            objective = rebuilt(objective, objective.data, as_model(model, objective.data.model_x))
        missing = [member for member in ("parameters", "kind") if not hasattr(objective, member)]
        if missing:
            raise PluginError(
                f"The objective {objectives.label(objective)} lacks {listed(missing)}."
            )
    if getattr(objective, "kind", None) not in ("residuals", "deviance", "cost"):
        raise PluginError(
            f'The objective {objectives.label(objective)} must have the kind "residuals" or '
            '"deviance".'
        )
    model = getattr(objective, "model", None)
    if type(model) is FunctionModel and (model.signature.constants or model.signature.is_open):
        own = set(objective.parameters) - set(model.parameters)
        named = [name for name in named_in(options) if name not in own]
        wider = FunctionModel(model.function, [*model.parameters, *named])
        if wider.parameters != model.parameters:
            return rebuilt(objective, objective.data, wider)
    return objective
