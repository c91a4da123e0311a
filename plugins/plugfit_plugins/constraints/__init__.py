"""Patterns, derived names and constraints: all that is said of parameters beyond their own names.

building.py    from the user's keywords to `Parameters`, by way of names.py, patterns.py, parsing.py
recording.py   each quantity as a form (forms.py), with its slopes (slopes.py)
reducing.py    what can be solved for a parameter (isolating.py) becomes a tie (eliminating.py) or
               a bound; the rest (relations.py) stays, and gets a start that meets it (feasible.py)
solving.py     the fit within those, in coordinates where they are bounds (charts.py)
exploring.py   such coordinates for profiles and samplers, which meet the constraints as walls.py
"""

from collections.abc import Callable
from typing import Any

import plugfit as pf

from .building import build
from .exploring import on_surface
from .solving import solve_within
from .walls import walled


@pf.hookimpl
def plugfit_tools() -> dict[str, Callable[..., Any]]:
    return {
        "constraints.build": build,
        "constraints.on_surface": on_surface,
        "constraints.solve_within": solve_within,
        "constraints.walled": walled,
    }
