"""Loops over the cells of a mesh, which NumPy would make in many small passes.

Cells are given by their lowest and highest corners, of shape (cells, predictors).
"""

import numpy as np

from plugfit.kernels import In1, In2, In3, IntsOut1, Out2, Out3, kernel, summing_kernel


@kernel
def place_nodes(lows: In2, highs: In2, nodes: In2, points: Out3) -> None:
    """Fill `points`, of shape (predictors, cells, nodes), from nodes in the unit cube."""
    for axis in range(points.shape[0]):
        for cell in range(points.shape[1]):
            low, width = lows[cell, axis], highs[cell, axis] - lows[cell, axis]
            for node in range(points.shape[2]):
                points[axis, cell, node] = width * nodes[axis, node] + low


@kernel
def find_cells(lows: In2, highs: In2, points: In2, cells: IntsOut1) -> None:
    """For each point a cell that holds it, or -1; on a face between two, the upper one.

    Each search begins where the last one ended, so sorted points are found at once.
    """
    cell = 0
    for point in range(points.shape[1]):
        cells[point] = -1
        for _ in range(len(lows)):
            is_held = is_clear = True
            for axis in range(len(points)):
                place = points[axis, point]
                is_held &= (lows[cell, axis] <= place) & (place <= highs[cell, axis])
                is_clear &= place < highs[cell, axis]
            if is_held:
                cells[point] = cell
                if is_clear:
                    break
            cell = cell + 1 if cell + 1 < len(lows) else 0


@summing_kernel
def integrate_twice(heights: In3, weights: In1, count: int, volumes: In1, found: Out3) -> None:
    """For each density and cell: the integral by the first `count` nodes; half its difference from
    that by the others; and the greatest height."""
    for density in range(heights.shape[0]):
        for cell in range(heights.shape[1]):
            first = second = 0.0
            top = -np.inf
            for node in range(count):
                first += weights[node] * heights[density, cell, node]
            for node in range(count, len(weights)):
                second += weights[node] * heights[density, cell, np.uint64(node)]
            for node in range(len(weights)):
                if heights[density, cell, node] > top:
                    top = heights[density, cell, node]
            found[0, density, cell] = first * volumes[cell]
            found[1, density, cell] = (first - second) * volumes[cell] / 2
            found[2, density, cell] = top


@summing_kernel
def add_roughness(heights: In3, line: In1, roughness: Out2) -> None:
    """Add up |line · heights| over the lines of nodes along each axis, and over the densities.

    `heights` has the shape (densities, cells, nodes), and each cell's nodes end with a cube that
    is as long as `line`. `roughness` has a row for each axis.
    """
    order = len(line)
    size = order ** len(roughness)
    for density in range(heights.shape[0]):
        for cell in range(heights.shape[1]):
            stride, start = size, heights.shape[2] - size
            for axis in range(len(roughness)):
                stride //= order
                total = 0.0
                for block in range(start, start + size, order * stride):
                    for first in range(block, block + stride):
                        term = 0.0
                        for node in range(order):
                            term += (
                                line[node]
                                * heights[density, cell, np.uint64(first + node * stride)]
                            )
                        total += abs(term)
                roughness[axis, cell] += total


@kernel
def limit_widths(lows: In2, highs: In2, allowed: In2, limits: Out2) -> None:
    """Lower each cell's `limits` to what is `allowed` by each cell that shares a face with it."""
    for one in range(len(lows)):
        for other in range(one):
            touching = overlapping = 0
            for axis in range(lows.shape[1]):
                low = max(lows[one, axis], lows[other, axis])
                high = min(highs[one, axis], highs[other, axis])
                touching += low == high
                overlapping += low < high
            if touching == 1 and overlapping == lows.shape[1] - 1:
                for axis in range(lows.shape[1]):
                    limits[one, axis] = min(limits[one, axis], allowed[other, axis])
                    limits[other, axis] = min(limits[other, axis], allowed[one, axis])
