"""See that the model gets x as it needs it: whole, and in the form that it was given."""

import contextlib
from typing import Any

import numpy as np

from .arrays import each_predictor
from .data import Data
from .errors import InputError
from .joint import Joint, members_of
from .masking import require_pointwise
from .objective import DataObjective, as_rows, rebuilt
from .protocols import Values

MISSING_X = "Some x are missing, and {}. Give every x, and leave points out by mask= or by y."


def is_special(objective: Any) -> bool:
    """Whether some data set has points left out, single columns as x, or errors in x."""
    if type(objective) is Joint:
        return any(is_special(member.objective) for member in objective.members)
    data = getattr(objective, "data", None)
    return type(data) is Data and not (data.whole is data.column_x is data.sigma_x is None)


def _called(objective: Any, x: Any, values: Values) -> Any:
    model = objective.model
    return model(each_predictor(x, np.copy), **{name: values[name] for name in model.parameters})


def _gives_each_row(objective: Any, x: Any, values: Values) -> bool:
    data = objective.data
    with contextlib.suppress(Exception):  # the model may refuse the wrong form in any way
        return bool(np.size(_called(objective, x, values)) == np.prod((data.whole or data).shape))
    return False


def with_columns_kept(objective: Any, values: Values) -> Any:
    """An x of shape (n, 1) becomes a vector, unless the model is one for a design matrix."""
    members = list(members_of(objective))
    for place, member in enumerate(members):
        own, named = member.objective, member.own(values)
        if is_special(own) and own.data.column_x is not None and hasattr(own, "model"):
            if not _gives_each_row(own, own.data.model_x, named):
                if _gives_each_row(own, own.data.column_x, named):
                    members[place] = member._replace(objective=rebuilt(own, own.data.as_columns()))
    return objective.with_members(members) if type(objective) is Joint else members[0].objective


def check_pointwise(objective: Any, values: Values, reason: str) -> None:
    """Refuse a model that is not pointwise. One that fails at these values is left to the fit."""
    data = objective.data
    rows = data.whole or data

    def curve(x: Any) -> Any:
        return as_rows(_called(objective, x, values), rows.shape, data.units.y)

    try:
        require_pointwise(curve, rows.x, rows.shape, reason)
    except InputError:
        raise
    except Exception:
        return


def check_whole_x(objective: Any, values: Values) -> None:
    """Where the model cannot be given the whole x as it is, it must not need it."""
    for member in members_of(objective):
        own = member.objective
        if is_special(own) and hasattr(own, "model") and (reason := _why_pointwise(own)):
            check_pointwise(own, member.own(values), reason)


def _why_pointwise(objective: Any) -> str | None:
    data = objective.data
    if data.sigma_x is not None:
        return (
            "With sigma_x each x is moved by itself, but {}. Use a fixed number there, as in "
            "x - 2000."
        )
    if data.whole is not None and data.whole.missing is not None:
        return MISSING_X
    if data.omitted and data.whole is not None and not isinstance(objective, DataObjective):
        return "Points are left out, and {}. Make the objective a plugfit.DataObjective."
    return None
