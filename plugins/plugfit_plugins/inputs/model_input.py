"""See that the model gets x as it needs it: whole, and in the form that it was given."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from plugfit import DataObjective, InputError, Objective, Values
from plugfit.inputs import (
    Member,
    Shape,
    as_rows,
    by_row,
    data_of,
    each_predictor,
    members_of,
    model_of,
    rebuilt,
    row_axis,
    with_members,
)

_MOVE = 0.37  # of the way to a neighbouring x, for the test of a pointwise model
_UNMOVED = 1e-9  # of the curve's size
MISSING_X = "Some x are missing, and {}. Give every x, and leave points out by mask= or by y."


def with_whole_x(objective: Objective, values: Values) -> Objective:
    """The objective with x in the form that its model needs. Refuses what cannot be given it."""
    members = [_with_columns_kept(member, values) for member in members_of(objective)]
    for member in members:
        if model_of(own := member.objective) is not None and (reason := _why_pointwise(own)):
            check_pointwise(own, member.own(values), reason)
    return with_members(objective, members)


def _called(objective: Any, x: Any, values: Values) -> Any:
    model = objective.model
    return model(each_predictor(x, np.copy), **{name: values[name] for name in model.parameters})


def _gives_each_row(objective: Any, x: Any, values: Values) -> bool:
    data = objective.data
    with contextlib.suppress(Exception):  # the model may refuse the wrong form in any way
        return bool(np.size(_called(objective, x, values)) == np.prod((data.whole or data).shape))
    return False


def _with_columns_kept(member: Member, values: Values) -> Member:
    """An x of shape (n, 1) becomes a vector, unless the model is one for a design matrix."""
    own, named, data = member.objective, member.own(values), data_of(member.objective)
    if data is None or data.column_x is None or model_of(own) is None:
        return member
    if _gives_each_row(own, data.model_x, named) or not _gives_each_row(own, data.column_x, named):
        return member
    return member._replace(objective=rebuilt(own, data.as_columns()))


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


def _why_pointwise(objective: Objective) -> str | None:
    """Where the model cannot be given the whole x as it is, it must not need it."""
    if (data := data_of(objective)) is None:
        return None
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


def require_pointwise(curve: Callable[[Any], Any], x: Any, shape: Shape, message: str) -> None:
    """Refuse a model whose value at one point changes when other points' x are moved."""
    before = curve(x)
    size = np.abs(before[np.isfinite(before)]).max(initial=0)
    for parity in 0, 1:
        is_moved = np.zeros(shape, bool)

        def move(array: Any, parity: int = parity, is_moved: Any = is_moved) -> Any:
            if array.dtype.kind not in "fc" or array.size < 2 or row_axis(array, shape) is None:
                return array
            axis = 0 if row_axis(array, shape) == 0 else -1
            if (length := array.shape[axis]) < 2:
                return array
            is_chosen = np.indices(array.shape)[axis] % 2 == parity
            neighbours = array.take(np.append(np.arange(1, length), length - 2), axis)
            is_moved |= by_row("x", is_chosen, shape)
            return np.where(is_chosen, array + _MOVE * (neighbours - array), array)

        after = curve(each_predictor(x, move))
        if np.any(np.abs(after - before)[~is_moved] > _UNMOVED * size):
            fault = (
                "the model's value at one point depends on the x of others, as in a convolution or "
                "x - x[0]"
            )
            raise InputError(message.format(fault))
