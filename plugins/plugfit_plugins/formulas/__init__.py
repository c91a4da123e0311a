"""Models, ties and derived quantities that are given as text."""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .model import in_terms_of_x, model_from_text
from .parser import parse


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "formulas.parse": parse,
        "formulas.in_terms_of_x": in_terms_of_x,
        "formulas.model_from_text": model_from_text,
    }
