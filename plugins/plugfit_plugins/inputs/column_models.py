"""A model with an argument that is named as one of the data's `columns`, and so gets that column.

The objective passes the columns beside the parameters. At new x the user gives them within x, as
in `result.predict({"x": times, "dose": 2.0})`.
"""

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

import plugfit as pf
from plugfit.inputs import Columns, FunctionModel, ModelCapabilities, Signature, columns_taken


def taking_columns(given: Any, x: Any, columns: Collection[str]) -> pf.Model:
    """`as_model`, without the parameters that are named as columns."""
    try:
        model = pf.as_model(given, x)
    except pf.InputError:  # a formula need not use x if it uses a column
        if not isinstance(given, str):
            raise
        if set(columns).isdisjoint((model := pf.as_model(given)).parameters):
            raise
    if columns_taken(model):
        return model
    if type(model) is not FunctionModel:
        names = tuple(name for name in model.parameters if name in columns)
        return ColumnModel(model, names) if names else model
    signature = model.signature
    names = tuple(name for name in (*signature.names, *signature.constants) if name in columns)
    if not names:
        return model
    promoted = [name for name in model.parameters if name not in names]
    return FunctionModel(model.function, promoted, ColumnSignature(signature, names))


def _with_columns(x: Any, values: pf.Values, names: Collection[str]) -> tuple[Any, pf.Values]:
    """x, and the values with the columns among them."""
    if all(name in values for name in names):
        return x, values
    if not (isinstance(x, Mapping) and all(name in x for name in names)):
        example = ", ".join(f'"{name}": ...' for name in ("x", *names))
        raise pf.InputError(
            f"The model takes {pf.listed(names)} from the data's columns, so a new x needs values "
            f"to go with it. Give x as {{{example}}}."
        )
    predictors = Columns({name: x[name] for name in x if name not in names})
    values = {**values, **{name: x[name] for name in names}}
    return predictors["x"] if predictors.keys() == {"x"} else predictors, values


class ColumnSignature(Signature):
    """A function's signature, of whose arguments the `taken_columns` are no parameters."""

    def __init__(self, whole: Signature, names: tuple[str, ...]) -> None:
        vars(self).update(vars(whole))
        self._whole, self.taken_columns = whole, names
        self.parameters = [name for name in whole.parameters if name not in names]
        self.constants = [name for name in whole.constants if name not in names]
        self.defaults = {name: own for name, own in whole.defaults.items() if name not in names}
        self.names, self.is_simple = tuple(self.parameters), False

    def call(
        self, function: Callable[..., Any], first: tuple[Any, ...], values: Mapping[str, Any]
    ) -> Any:
        x, values = _with_columns(first[0], values, self.taken_columns)
        return self._whole.call(function, (x,), values)


class ColumnModel:
    """The same for a formula or any other Model. It keeps the starts and bounds of the others."""

    def __init__(self, model: pf.Model, names: tuple[str, ...]) -> None:
        self.model, self.taken_columns, can = model, names, ModelCapabilities(model)
        self.parameters = tuple(name for name in model.parameters if name not in names)
        self.defaults, self.bounds = (
            self._own(getattr(model, "defaults", {})),
            self._own(can.bounds),
        )
        self.identity: Hashable = can.identity and (can.identity, names)
        if can.guess:
            self.guess = self._guess

    def _own(self, values: pf.Values) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name in self.parameters}

    def _guess(self, data: pf.Data) -> dict[str, Any]:
        model: Any = self.model
        return self._own(model.guess(data))

    def __call__(self, x: Any, /, **values: Any) -> Any:
        x, arguments = _with_columns(x, values, self.taken_columns)
        return self.model(x, **arguments)

    def __str__(self) -> str:
        return str(self.model)
