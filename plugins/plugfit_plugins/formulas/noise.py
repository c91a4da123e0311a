"""A sigma that is a formula or a function of the model's curve, of x and of parameters."""

import contextlib
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import each_predictor, name_of, read_signature

from ..readers.table import Table, without_unit
from .model import in_terms_of_x
from .parser import parse

CURVE = "model"  # what the formula calls the fitted curve
_OPERATOR = re.compile(r"[-+*/^(]")
_HYPHENATED = re.compile(r"\w+(-\w+)+")  # such as "y-err"


def is_formula(sigma: object) -> bool:
    """Whether a sigma that names no column is a formula or a function, and not numbers."""
    return isinstance(sigma, str) or callable(sigma)


def is_noise_formula(text: str, predictors: Collection[str] = ("x",)) -> bool:
    """Whether text that names no column is meant as a formula for sigma, and is no misspelt column.

    It is if it uses `model`, a predictor or an operator.
    """
    if re.search(rf"\b{CURVE}\b", text):
        return True
    try:
        names = parse(text).names
    except pf.InputError:  # such as "error (m/s)"
        return False
    if not names or _HYPHENATED.fullmatch(text.strip()):
        return False
    return bool(_OPERATOR.search(text)) or names[0] in predictors


def noise_formula(
    text: str, columns: Collection[str], x: Any, x_name: str | None, further: Collection[str] = ()
) -> str | None:
    """For sigma beside a table: the formula, in terms of x; None if the text is to name a column.

    `x` is as it was given, and `x_name` the name of its column if it is one. `further` are the
    names of the data's own `columns`.
    """
    with contextlib.suppress(pf.InputError):
        Table(dict.fromkeys(columns)).name(text)
        return None
    x_names = [] if x_name is None else [x_name, without_unit(x_name)]
    predictors = list(x) if isinstance(x, Mapping) else ["x", *x_names]
    if not is_noise_formula(text, predictors):
        return None
    text = in_terms_of_x(text, x_names)
    for name in parse(text).names:
        if name in map(without_unit, columns) and name not in (CURVE, "y", *predictors, *further):
            raise pf.InputError(
                f"The formula {text!r} would fit {name}, which is also a column. To use that "
                "column, list it in x or in columns. Otherwise rename the parameter."
            )
    return text


class NoiseFormula:
    """Call it with the curve, x and the parameters, for the standard deviation of each point.

    Attributes:
        names: all that it reads.
        further: those of them that are among the data's `columns`. Give them with the values.
        predictors: those, and any that are x or its columns.
        parameters: those that are new: neither the curve, a predictor nor one of the model's.
        defaults: a function's own starting values.
    """

    def __init__(
        self, source: Any, x: Any, model_parameters: Collection[str], further: Collection[str] = ()
    ) -> None:
        self.source = source
        self.defaults: Mapping[str, Any] = {}
        if isinstance(source, str):
            self.names = parse(source).names
        else:
            self._signature = read_signature(source, 0)
            self.names, self.defaults = self._signature.names, self._signature.defaults
        self._columns = [name for name in self.names if isinstance(x, Mapping) and name in x]
        self.further = tuple(name for name in self.names if name in further)
        self.predictors = tuple(n for n in self.names if n in ("x", *self._columns, *further))
        given = {CURVE, *self.predictors, *model_parameters}
        self.parameters = tuple(name for name in self.names if name not in given)

    def __call__(self, curve: Any, x: Any, values: pf.Values) -> Any:
        known = {**values, "x": x, **{name: x[name] for name in self._columns}, CURVE: curve}
        if isinstance(self.source, str):
            return parse(self.source)(known)
        # The function gets copies, so it may write to them.
        for name in {CURVE, *self.predictors}.intersection(self.names):
            known[name] = each_predictor(known[name], np.copy)
        return self._signature.call(self.source, (), {name: known[name] for name in self.names})

    def __str__(self) -> str:
        return self.source if isinstance(self.source, str) else name_of(self.source)

    def check(self, x: Any, model_parameters: Collection[str]) -> None:
        """Refuse names that would be fitted, or read, as something that was not meant."""
        fault = None
        if "y" in self.parameters:
            fault = (
                f"uses y. Write {CURVE} for the fitted curve, since errors taken from the measured "
                "y bias the fit. If they are meant, pass them as an array"
            )
        elif CURVE in self.names and CURVE in (*model_parameters, *self._columns):
            fault = f"uses {CURVE}, which is both the curve and another name of this fit. Rename it"
        elif not self.names:
            fault = f"uses neither {CURVE}, x nor a parameter. For one value, pass a number"
        elif isinstance(self.source, str) and isinstance(x, Mapping) and "x" not in x:
            if "x" in self.names:
                fault = f"uses x, but the predictors are called {pf.listed(x)}"
        if fault:
            raise pf.InputError(f"sigma = {self} {fault}.")
