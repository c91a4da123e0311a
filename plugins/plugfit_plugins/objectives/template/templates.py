"""The option `templates`: read, checked, and turned into the columns that the likelihood needs."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

import plugfit as pf
from plugfit.inputs import DERIVED, as_numbers, column_key
from plugfit.kernels import Floats

from ..counting import whole_numbers
from ..counting.weighted import Scaling, has_positive_sum

NEEDS_TEMPLATES = (
    "The objective 'template' needs the option templates: a dict of histograms, or a list of the "
    'names of columns. Write fit(None, edges, y, objective={"name": "template", "templates": '
    '{"signal": counts, "background": counts}}), with any further component in place of None.'
)
_FORMS = (
    "Give its counts in the shape of y; or if it is weighted, the pair (sums of weights, sums of "
    "squared weights); or the names of such columns"
)


@attrs.frozen(slots=False, cache_hash=True)
class Histogram:
    """One template. Its numbers reach the likelihood as columns of the data, so two that have the
    same keys are equal, and share a trace.

    Attributes:
        sums_key, squares_key: of those columns. They are the same if it is not weighted.
        sides: its sums of weights and of their squares, each an array or a column's name.
    """

    name: str
    sums_key: str
    squares_key: str
    sides: tuple[Any, Any] = attrs.field(eq=False, repr=False)

    def given(self, data: pf.Data) -> tuple[Floats, Floats]:
        """Its sums and squares for these data, also in the bins that are left out."""
        columns = (data.whole or data).columns
        sums, squares = (columns[side] if isinstance(side, str) else side for side in self.sides)
        return sums, squares

    @property
    def is_weighted(self) -> bool:
        """Whether it was given with its variances."""
        return self.sums_key != self.squares_key

    @functools.cached_property
    def keys(self) -> tuple[str, ...]:
        """Of the columns that hold its `Parts`."""
        return tuple(f"{DERIVED}{part}_of_{self.name}" for part in Parts._fields)


class Parts(NamedTuple):
    """What a yield of 1 gives in each bin.

    Attributes:
        means: of y.
        squares, variances: its summed squared weights, and the variance that the fit takes.
        hidden: events that a bin's sum does not show, since their weights cancel; or the one event
            that could have fallen into an empty bin.
        lacking: how much lighter than one typical event the bin's events are, together.
    """

    means: Floats
    squares: Floats
    variances: Floats
    hidden: Floats
    lacking: Floats


def read_templates(given: Any, data: pf.Data) -> tuple[Histogram, ...]:
    """From a dict of names to histograms, or a list of the names of columns."""
    if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
        given = {name: name for name in given}
    if not (isinstance(given, Mapping) and given):
        raise pf.InputError(NEEDS_TEMPLATES)
    return tuple(_read(name, histogram, data) for name, histogram in given.items())


def _read(name: Any, given: Any, data: pf.Data) -> Histogram:
    if not (isinstance(name, str) and name.isidentifier()):
        raise pf.InputError(
            f"The template {name!r} needs a name that a parameter could have, such as 'signal'."
        )
    sides = _sums_and_squares(given, (data.whole or data).shape)
    keys = [
        column_key(side) if isinstance(side, str) else f"{DERIVED}given_{part}_of_{name}"
        for part, side in zip(("sums", "squares"), sides, strict=False)
    ]
    sides = [_checked_side(name, side, data) for side in sides]
    histogram = Histogram(name, keys[0], keys[-1], (sides[0], sides[-1]))
    _check(histogram, data)
    return histogram


def _sums_and_squares(given: Any, shape: tuple[int, ...]) -> list[Any]:
    """Only the sums, if it is not weighted."""
    if callable(getattr(given, "variances", None)):  # a histogram of `hist`, `uproot` and the like
        return [side for side in (given.values(), given.variances()) if side is not None]
    if isinstance(given, tuple | list) and len(given) == 2:
        if isinstance(given[0], str) or np.shape(given[0]) == shape:
            return list(given)
    if getattr(given, "shape", None) == (*shape, 2):  # as iminuit takes it
        return [given[..., 0], given[..., 1]]
    return [given]


def _checked_side(name: str, given: Any, data: pf.Data) -> Floats | str:
    rows = data.whole or data
    if not isinstance(given, str):
        array = np.array(as_numbers(f"The template {name!r}", given))
        # One number is as in (sums, 0), for a template that has no errors.
        return in_shape_of(data, name, array if array.ndim else np.full(rows.shape, array))
    if given not in rows.columns:
        raise pf.InputError(
            f"The template {name!r} names the column {given!r}, which columns= lacks. "
            f"{pf.suggest(given, rows.columns)}"
        )
    return given


def in_shape_of(data: pf.Data, name: str, array: Floats) -> Floats:
    """A template's array, if it has a real number for each bin of these data."""
    if array.shape != (shape := (data.whole or data).shape) or array.dtype.kind == "c":
        raise pf.InputError(
            f"The template {name!r} has shape {array.shape}, but y has {shape}. {_FORMS}."
        )
    return array


def _check(histogram: Histogram, data: pf.Data) -> None:
    label, (sums, squares) = f"The template {histogram.name!r}", histogram.given(data)
    if data.whole and data.whole.measured:  # a column as it was, before its gaps were filled
        sums = data.whole.measured.get(histogram.sums_key, sums)
    if not math.isfinite(total := sums.sum()) or not math.isfinite(variance := squares.sum()):
        raise pf.InputError(
            f"{label} is NaN or infinite in {pf.rows_where(~np.isfinite(sums + squares))}."
        )
    if not (total or sums.any()):
        raise pf.InputError(
            f"{label} is empty, so it has no shape and its yield cannot be fitted. Fill it, or "
            "leave it out."
        )
    if data.whole and not data.counted(sums).any():
        raise pf.InputError(
            f"{label} is empty in all the bins that are fitted. Leave it out, or keep more bins."
        )
    if not histogram.is_weighted:
        if sums.min() < 0 or whole_numbers.have_fractions(sums):
            raise pf.InputError(
                f"{label} is not counts, so its statistical errors are unknown. Give the pair "
                "(sums of weights, sums of squared weights), or (values, 0) if it is exact."
            )
    elif squares.min() < 0:
        raise pf.InputError(f"{label} has a negative variance in {pf.rows_where(squares < 0)}.")
    if not has_positive_sum(total, variance):
        raise pf.InputError(
            f"{label} has weights that sum to {total:.3g}, so it has no shape. Their sum must be "
            "positive."
        )


def parts_of(sums: Floats, squares: Floats, scaling: Scaling | None, divisor: Any) -> Parts:
    """For templates along the first axis, divided by `divisor`.

    A weighted one's variances come from its `scaling`. Its own would bias the fit.
    """
    if scaling is None:
        variances, hidden, lacking = np.maximum(sums, 1), sums == 0, np.zeros(sums.shape)
    else:
        has_errors = squares.any(axis=tuple(range(1, squares.ndim)), keepdims=True)
        variances = np.maximum(
            scaling.scales * (sums + scaling.shifts), scaling.sizes**2 * (sums <= 0)
        )
        variances = np.where(has_errors, variances, 0.0)
        # A sum of positive weights hides none, however light they are.
        least = np.fmin(np.sqrt(variances), variances / scaling.sizes)
        hidden = np.maximum(least - sums, 0)
        lacking = np.where(variances > 0, np.maximum(scaling.sizes - sums - hidden, 0), 0.0)
    inverse = 1 / divisor
    square = inverse * inverse
    return Parts(
        sums * inverse, squares * square, variances * square, hidden * inverse, lacking * inverse
    )
