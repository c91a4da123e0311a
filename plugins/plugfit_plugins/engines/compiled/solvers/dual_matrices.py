"""Square matrices as dual arrays, by rows."""

from plugfit.kernels import helper

from ... import lanes
from ...lanes import load, load_one, spread, store
from ...vectors import BYTES, DOUBLE, WIDTH
from ..transforms.small_linalg import add_multiple
from .duals import dual_bytes, value_bytes


@helper
def add_times_block(out: int, matrix: int, block: int, size: int) -> None:
    """out += matrix·block, for plain values and one block of derivatives."""
    for i in range(size):
        for k in range(size):
            entry = load_one(matrix + DOUBLE * (i * size + k))
            if entry != 0:
                target, source = out + BYTES * size * i, block + BYTES * size * k
                add_multiple(target, entry, source, WIDTH * size)


@helper
def add_block_times(out: int, block: int, matrix: int, size: int) -> None:
    """out += block·matrix."""
    for i in range(size):
        for j in range(size):
            total = load(out + BYTES * (i * size + j))
            for k in range(size):
                entry = spread(load_one(matrix + DOUBLE * (k * size + j)))
                total = lanes.times_plus(entry, load(block + BYTES * (i * size + k)), total)
            store(out + BYTES * (i * size + j), total)


@helper
def multiply(out: int, a: int, b: int, size: int, blocks: int) -> None:
    """out = a·b, with its derivatives."""
    lanes.clear(out, dual_bytes(size * size, blocks))
    for i in range(size):
        for k in range(size):
            entry = load_one(a + DOUBLE * (i * size + k))
            add_multiple(out + DOUBLE * size * i, entry, b + DOUBLE * size * k, size)
    for block in range(blocks):
        at = value_bytes(size * size) + BYTES * size * size * block
        add_times_block(out + at, a, b + at, size)
        add_block_times(out + at, a + at, b, size)
