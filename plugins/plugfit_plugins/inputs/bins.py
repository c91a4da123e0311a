"""Tell the edges of a histogram's bins from an x for each point."""

from typing import Any

import numpy as np

from plugfit.inputs import Shape, bin_centres, frozen


def bins_of(x: Any, shape: Shape) -> tuple[Any, tuple[Any, Any]] | None:
    """`Data.x` and `Data.edges`, if x holds the edges of bins along each axis of a y of this shape.

    With one axis, x stays as it is. With several, x becomes a tuple of the bins' centres, and the
    lower and the upper edges are such tuples too. All their arrays have the shape of y.
    """
    axes = x if type(x) is tuple and len(x) > 1 else (x,)
    if len(axes) != len(shape) or not all(map(_are_edges, axes, shape)):
        return None
    if len(axes) == 1:
        return x, (x[:-1], x[1:])
    lower, upper = (
        tuple(map(frozen, np.meshgrid(*(edges[part] for edges in axes), indexing="ij")))
        for part in (slice(-1), slice(1, None))
    )
    return bin_centres(lower, upper), (lower, upper)


def _are_edges(array: Any, bins: int) -> bool:
    is_one_longer = type(array) is np.ndarray and array.shape == (bins + 1,)
    return is_one_longer and array.dtype.kind == "f" and bool(np.all(array[1:] > array[:-1]))
