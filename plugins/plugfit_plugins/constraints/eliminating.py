"""Turn free parameters into ties, for an equality or for a change of coordinates."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from plugfit.inputs import Expression, Parameters, assembled, elements

from .forms import Form
from .relations import Constraints


@attrs.frozen(eq=False)
class FormTie:
    """A parameter of which the elements in `forms` follow from free and fixed ones."""

    name: str
    shape: tuple[int, ...]
    forms: Mapping[str, Form]

    def __call__(self, values: Mapping[str, Any]) -> Any:
        if not self.shape:
            return self.forms[self.name].at(values)
        members = [
            self.forms[name].at(values) if name in self.forms else values[name]
            for name in elements(self.name, self.shape)
        ]
        return assembled(members, self.shape)

    def expression(self) -> Expression:
        """Its source is text that tells it from other ties, by which an engine knows its trace."""
        forms = self.forms
        names = {whole(name) for form in forms.values() for name in form.names} - {self.name}
        is_known = not any(form.is_opaque for form in forms.values())
        source = "; ".join(f"{name} = {form.key}" for name, form in forms.items())
        return Expression(source if is_known else None, tuple(sorted(names)), self)


def whole(element: str) -> str:
    """The name of the parameter that an element belongs to."""
    return element.partition("[")[0]


def eliminated(
    parameters: Parameters,
    forms: Mapping[str, Form],
    new: Mapping[str, tuple[float, float, float]] | None = None,
    constraints: Constraints | None = None,
) -> Parameters:
    """With the free elements in `forms` tied to those, or fixed if they are mere numbers.

    `new` has the start and the bounds of each further free parameter.
    """
    new, shapes, tied = new or {}, parameters.shapes, dict(parameters.tied)
    fixed, by_parameter = dict(parameters.fixed), dict[str, dict[str, Form]]()
    for name, tie in tied.items():
        if isinstance(tie.function, FormTie):
            by_parameter[name] = {n: f.with_forms(forms) for n, f in tie.function.forms.items()}
    for element, form in forms.items():
        if form.parts:
            by_parameter.setdefault(whole(element), {})[element] = form
        else:
            fixed[element] = np.float64(form.constant)
    tied |= {n: FormTie(n, shapes[n], own).expression() for n, own in by_parameter.items()}
    free = {name: own for name, own in parameters.free.items() if name not in forms}
    unstarted = [name for name in parameters.unstarted if name not in forms]
    shapes = {**shapes, **dict.fromkeys(new, ())}
    return Parameters(shapes, {**free, **new}, fixed, tied, unstarted, None, constraints)
