"""See that the model gets x as it needs it: whole, and in the form that it was given."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import (
    Member,
    Shape,
    as_rows,
    by_row,
    columns_taken,
    data_of,
    each_predictor,
    members_of,
    model_of,
    rebuilt,
    row_axis,
    with_members,
)
from plugfit.protocols import Bools

from .unused import check_columns_read

_MOVE = 0.37  # of the way to a neighbouring x, for the test of a pointwise model
_UNMOVED = 1e-9  # of the curve's size: a change that is only rounding
MISSING_X = "Some x are missing, and {}. Give every x, and leave points out by mask= or by y."


def with_whole_x(objective: pf.Objective, values: pf.Values) -> pf.Objective:
    """The objective with x in the form that its model needs. Refuses what cannot be given it."""
    members = [_with_columns_kept(member, values) for member in members_of(objective)]
    for member in members:
        check_columns_read(member.objective, member.own(values))
        if reason := _why_pointwise(member.objective):
            check_pointwise(member.objective, member.own(values), reason)
    return with_members(objective, members)


def call_model(
    model: pf.Model,
    x: Any,
    values: pf.Values,
    names: Mapping[str, str] | None = None,
    data: pf.Data | None = None,
) -> Any:
    """The model at a copy of x, to which it may write.

    `names` maps its parameters to those of `values`. By default they are the same. If x belongs to
    the rows of some `data`, give those too, for a model that takes their columns.
    """
    if names is None:
        names = {name: name for name in model.parameters}
    arguments = {own: values[name] for own, name in names.items()}
    if data is not None:
        columns = (data.whole or data).columns
        arguments |= {name: np.copy(columns[name]) for name in columns_taken(model)}
    return model(each_predictor(x, np.copy), **arguments)


def _gives_each_row(model: pf.Model, data: pf.Data, x: Any, values: pf.Values) -> bool:
    with contextlib.suppress(Exception):  # the model may refuse the wrong form in any way
        curve = call_model(model, x, values, data=data)
        return bool(np.size(curve) == np.prod((data.whole or data).shape))
    return False


def _with_columns_kept(member: Member, values: pf.Values) -> Member:
    """An x of shape (n, 1) becomes a vector, unless the model is one for a design matrix."""
    model, data, own = model_of(member.objective), data_of(member.objective), member.own(values)
    if data is None or data.column_x is None or model is None:
        return member
    takes_vectors = _gives_each_row(model, data, data.model_x, own)
    if takes_vectors or not _gives_each_row(model, data, data.column_x, own):
        return member
    return member._replace(objective=rebuilt(member.objective, data.as_columns()))


def check_pointwise(objective: pf.Objective, values: pf.Values, reason: str) -> None:
    """Refuse a model that is not pointwise. One that fails at these values is left to the fit.

    `reason` is the message, with {} where the model's fault is to be named.
    """
    model, data = model_of(objective), data_of(objective)
    if model is None or data is None:
        return
    rows, unit = data.whole or data, data.units.y

    def curve(x: Any) -> Any:
        return as_rows(call_model(model, x, values, data=data), rows.shape, unit)

    try:
        _require_pointwise(curve, rows.x, rows.shape, reason)
    except pf.InputError:
        raise
    except Exception:
        return


def _why_pointwise(objective: pf.Objective) -> str | None:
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
    if data.omitted and data.whole is not None and not isinstance(objective, pf.DataObjective):
        return "Points are left out, and {}. Make the objective a plugfit.DataObjective."
    return None


def _require_pointwise(curve: Callable[[Any], Any], x: Any, shape: Shape, message: str) -> None:
    """Refuse a model whose value at one point changes when other points' x are moved."""
    before = curve(x)
    size = np.abs(before[np.isfinite(before)]).max(initial=0)
    for parity in 0, 1:
        is_moved = np.zeros(shape, bool)

        def move(array: Any, parity: int = parity, is_moved: Bools = is_moved) -> Any:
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
            raise pf.InputError(message.format(fault))
