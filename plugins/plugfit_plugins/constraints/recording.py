"""Write out parameters, ties, derived quantities and formulas as forms."""

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import Expression, Member, Parameters, assembled, elements, model_of

from .eliminating import FormTie
from .forms import Form, Opaque, applied
from .names import Names
from .relations import by_element

_SAME = 1e-6  # of a value: a form that is farther from a plain call is not that function


@attrs.frozen
class _OfElements:
    """One element of a function of named arrays, as a function of all their elements in a row."""

    function: Callable[[pf.Values], Any]
    shapes: Mapping[str, tuple[int, ...]]
    place: int

    def __call__(self, *flat: Any) -> Any:
        values, rest = {}, list(flat)
        for name, shape in self.shapes.items():
            own, rest = rest[: math.prod(shape)], rest[math.prod(shape) :]
            values[name] = assembled(own, shape) if shape else own[0]
        value = self.function(values)
        return np.ravel(value)[self.place] if np.ndim(value) else value


def _derived(member: Member, values: pf.Values) -> pf.Values:
    model = model_of(member.objective)
    return model.derived(**{name: values[member.names[name]] for name in model.parameters})


def _derived_one(member: Member, name: str, values: pf.Values) -> Any:
    return _derived(member, values)[name]


def each_of(forms: Any) -> list[Form]:
    """Of one form or an array of them."""
    return [forms] if isinstance(forms, Form) else [*map(Form.of, np.ravel(forms))]


class Recorder:
    """Gives quantities as forms of the free and the fixed elements, or as arrays of forms."""

    def __init__(self, names: Names, parameters: Parameters) -> None:
        self._names, self._parameters = names, parameters
        self._numbers = by_element(parameters, parameters.start)
        self._elements = {name: Form.named(name) for name in self._numbers}
        self._known: dict[str, Any] = dict(self._elements)
        self._offers: dict[str, tuple[Any, pf.Values]] = {}  # by data set: forms, and numbers

    def named(self, name: str) -> Any:
        """A parameter, an element or a derived quantity. Raises KeyError for any other name."""
        if name not in self._known:
            self._known[name] = self._new(name)
        return self._known[name]

    def _new(self, name: str) -> Any:
        parameters, (stem, bracket, _) = self._parameters, name.partition("[")
        if (tie := parameters.tied.get(name)) is not None:
            is_form = isinstance(tie.function, FormTie)
            return tie.function(self._elements) if is_form else self.of(tie, f"tied[{name!r}]")
        if shape := parameters.shapes.get(name):
            return assembled([self._elements[own] for own in elements(name, shape)], shape)
        if bracket:
            forms = self.named(stem)
            return dict(zip(elements(stem, np.shape(forms)), each_of(forms), strict=True))[name]
        member, own = self._names.derived[name]
        inputs = [member.names[name] for name in model_of(member.objective).parameters]
        if member.label not in self._offers:  # a model works them all out at once
            self._offers[member.label] = self._called(functools.partial(_derived, member), inputs)
        forms, numbers = self._offers[member.label]
        function = functools.partial(_derived_one, member, own)
        return self._checked(forms and forms[own], numbers[own], function, inputs, name)

    def of(self, expression: Expression, title: str) -> Any:
        """A formula or function of such names. `title` is what a message calls it."""
        _, inputs, function = expression
        return self._checked(*self._called(function, inputs), function, inputs, title)

    def _called(self, function: Callable[..., Any], inputs: Sequence[str]) -> tuple[Any, Any]:
        """What it gives for forms, or None if it cannot take them; and for numbers."""
        forms = {name: self.named(name) for name in inputs}
        numbers = function({name: self._value(own) for name, own in forms.items()})
        with contextlib.suppress(Exception):
            return function(forms), numbers
        return None, numbers

    def _value(self, forms: Any) -> Any:
        if isinstance(forms, Form):
            return forms.at(self._numbers)
        return np.reshape([form.at(self._numbers) for form in each_of(forms)], np.shape(forms))

    def _checked(
        self, forms: Any, value: Any, function: Any, inputs: Sequence[str], title: str
    ) -> Any:
        """The forms, if they give the function's value. Otherwise an opaque call of it."""
        value = np.asarray(value)
        if value.dtype.kind not in "fiu":
            raise pf.InputError(f"{title} must give real numbers, not {value!r:.100}.")
        with contextlib.suppress(TypeError, ValueError):  # they are not forms
            forms = forms if value.ndim else Form.of(forms)
            found = self._value(forms)
            is_same = (found == value) | (abs(found - value) <= _SAME * abs(value))
            if np.shape(found) == value.shape and (is_same | ~np.isfinite(value)).all():
                return forms
        shapes = {name: np.shape(self.named(name)) for name in inputs}
        flat = [form for name in inputs for form in each_of(self.named(name))]
        calls = [
            applied(Opaque(_OfElements(function, shapes, place)), *flat)
            for place in range(value.size)
        ]
        return assembled(calls, value.shape) if value.ndim else calls[0]
