"""A term that the user has written, on the scale of χ² and -2 ln L."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import ByName, Expression, name_of
from plugfit.protocols import OfParameters


def text_of(source: OfParameters) -> str:
    """What the report calls it."""
    return f'"{source}"' if isinstance(source, str) else name_of(source)


def sources_in(given: Any) -> list[OfParameters]:
    """The formulas and functions in what was given for the keyword `penalty`."""
    if isinstance(given, list | tuple):
        return [source for item in given for source in sources_in(item)]
    return [] if given is None else [given]


@attrs.frozen(eq=False)
class Penalty:
    """Attributes:
    names: of the parameters that it needs: as it knows them -> as the fit does.
    derived: the models' derived quantities that it uses, as functions of those.
    """

    expression: Expression
    names: Mapping[str, str]
    derived: Mapping[str, Callable[[pf.Values], Any]]
    kind = "deviance"

    def terms(self, values: pf.Values) -> Any:
        """What it returns. An array is summed, as any terms are."""
        quantities = {name: quantity(values) for name, quantity in self.derived.items()}
        terms = self.expression.function(ByName({**values, **quantities}))
        if terms is None:
            raise pf.InputError("The penalty returned None. Does it lack a return statement?")
        if isinstance(terms, bool | np.bool):
            raise pf.InputError(
                "The penalty returns true or false, but it must return what to add to the cost. "
                'Give a condition as constraints=["a < b"].'
            )
        return terms
