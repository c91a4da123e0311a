"""Tell the edges of a histogram's bins from an x for each point."""

import math
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import Shape, bin_centres, frozen, named_predictors
from plugfit.kernels import Floats


def bins_of(x: Any, shape: Shape) -> dict[str, Any] | None:
    """`Data.x`, `edges` and any `open_ends`, if x holds the edges of bins along each axis of y.

    With one axis, x stays the edges. With several, it becomes a tuple of the bins' centres, and the
    lower and the upper edges are such tuples too. All their arrays have the `shape` of y.
    """
    _refuse_other_layouts(x, shape)
    is_list = type(x) is tuple or (type(x) is np.ndarray and x.ndim == 2)
    axes = [*x] if is_list and len(x) == len(shape) > 1 else [x]
    if len(axes) != len(shape) or not all(map(_are_edges, axes, shape)):
        return None
    open_ends = tuple((math.isinf(edges[0]), math.isinf(edges[-1])) for edges in axes)
    found: dict[str, Any] = {}
    if any(map(any, open_ends)):
        axes, found = [*map(_with_finite_ends, axes)], {"open_ends": open_ends}
    if len(axes) == 1:
        edges = frozen(axes[0])
        return found | {"x": edges, "edges": (edges[:-1], edges[1:])}
    lower, upper = (
        tuple(map(frozen, np.meshgrid(*(edges[part] for edges in axes), indexing="ij")))
        for part in (slice(-1), slice(1, None))
    )
    return found | {"x": bin_centres(lower, upper), "edges": (lower, upper)}


def _refuse_other_layouts(x: Any, shape: Shape) -> None:
    """Edges in a dict, or in the order of a transposed y, would only fail inside the model."""
    axes = [*named_predictors(x).values()]
    if not len(axes) == len(shape) > 1:
        return
    if isinstance(x, dict) and all(map(_are_edges, axes, shape)):
        raise pf.InputError(
            "Give the edges of a histogram as a tuple, and write x[0] and x[1] in the model."
        )
    if shape != shape[::-1] and all(map(_are_edges, axes, shape[::-1])):
        raise pf.InputError(
            f"x has edges for {' × '.join(map(str, shape[::-1]))} bins, but y has shape {shape}. "
            "The first axis of y must belong to the first edges, as np.histogram2d has it."
        )


def _are_edges(array: Any, bins: int) -> bool:
    is_one_longer = type(array) is np.ndarray and array.shape == (bins + 1,)
    return is_one_longer and array.dtype.kind == "f" and bool((array[1:] > array[:-1]).all())


def _with_finite_ends(edges: Floats) -> Floats:
    """An open bin is made as wide as its neighbour, so that guesses and plots can use it."""
    finite = edges[np.isfinite(edges)]
    if not len(finite):
        return np.array([0.0, 1.0])
    widths = np.diff(finite) if len(finite) > 1 else np.ones(1)
    return np.clip(edges, finite[0] - widths[0], finite[-1] + widths[-1])
