"""An inner function's derivatives by its own state, and by the first value that it has captured.

For an ODE that value is the time.
"""

from plugfit.kernels import helper, inlined

from ... import lanes
from ...lanes import load_one, store
from ...vectors import BYTES
from .duals import Inner, blocks_for, dual_bytes, evaluate_along, lane_offset, value_bytes


@inlined
def unit_bytes(inner: Inner) -> int:
    """The memory for `write_units`."""
    return BYTES * (inner.size + inner.captured_size) * blocks_for(inner.size + 1)


@inlined
def jacobian_bytes(inner: Inner, out_size: int) -> int:
    """The memory for a function's values with those derivatives."""
    return dual_bytes(out_size, blocks_for(inner.size + 1))


@inlined
def _captured_units(inner: Inner, units: int) -> int:
    return units + BYTES * inner.size * blocks_for(inner.size + 1)


@helper
def write_units(inner: Inner, units: int) -> None:
    """The seeds that give those derivatives."""
    lanes.clear(units, unit_bytes(inner))
    for j in range(inner.size):
        store(units + lane_offset(inner.size, j, j), 1.0)
    if inner.captured_size:
        store(_captured_units(inner, units) + lane_offset(inner.captured_size, 0, inner.size), 1.0)


@inlined
def differentiate(
    function: int, inner: Inner, units: int, state: int, jacobian: int, out_size: int
) -> None:
    """Write the function's values and those derivatives."""
    seeds = units, _captured_units(inner, units)
    evaluate_along(function, inner, state, seeds, jacobian, out_size, blocks_for(inner.size + 1))


@inlined
def partial(jacobian: int, out_size: int, output: int, by: int) -> float:
    """One of them. After the state's places comes that of the captured value."""
    return load_one(jacobian + value_bytes(out_size) + lane_offset(out_size, output, by))
