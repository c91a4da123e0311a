"""The kernel that runs a tape for many points: as machine code if it has any, or interpreted."""

from plugfit.kernels import (
    In1,
    In2,
    IntsIn1,
    IntsIn2,
    Out2,
    Out3,
    borrow,
    give_back,
    helper,
    inlined,
    kernel,
)

from ... import lanes
from ...cholesky import LEAST_DETERMINANT, factorize_sums
from ...lanes import load_one, start_of, store, word_at
from ...vectors import BYTES, DOUBLE, WIDTH
from . import layout
from .interpreter import interpret

_SHORT_RUN, _BUSY, _ONE_IN = 1000, 100_000, 61  # rows of one run and of all so far; and a prime


@kernel
def run(
    code: IntsIn2,
    links: IntsIn1,
    constants: In1,
    points: In2,
    sets: IntsIn1,
    chunk: int,
    out: Out3,
) -> None:
    """Fill out[i] from points[i] and data set sets[i] (set 0 where `sets` is too short).

    With a positive `chunk`, sets[i] numbers a run of that many rows instead. If `code` holds two
    tapes, the first gives normal equations, and the second runs where they are ill-conditioned.
    """
    length, k = code[0, layout.LENGTH], out.shape[2] - 1
    has_fallback, stride = length < len(code), DOUBLE * out.shape[1] * out.shape[2]
    tape, fallback = start_of(code), start_of(code[length:])
    shared = start_of(links), start_of(constants)

    # The workspace holds the first tape's registers, then Cholesky's scratch, then the fallback's.
    size, scratch_size = code[0, layout.WORKSPACE], BYTES * (k + 1) ** 2
    more = scratch_size + code[length, layout.WORKSPACE] if has_fallback else 0
    workspace = borrow(((size + more + BYTES) // DOUBLE,))
    base = lanes.whole_lanes(start_of(workspace))
    scratch, fallback_base = base + size, base + size + scratch_size

    rows = fallback_rows = fallen_back = 0
    for first in range(0, len(out), WIDTH):  # as many points as are factorised at once
        count, outputs = min(WIDTH, len(out) - first), start_of(out) + first * stride
        lanes.clear(outputs, count * stride * code[0, layout.CLEARS])
        for item in range(first, first + count):
            own = _point_and_set(points, sets, item, start_of(out) + item * stride)
            rows += _run_point((tape, *shared, base, *own, chunk, int(item == 0)))
        if has_fallback:
            factorize_sums(outputs, stride, count, k, scratch)
            for item in range(first, first + count):
                if not load_one(scratch + DOUBLE * (item - first)) > LEAST_DETERMINANT:
                    own = _point_and_set(points, sets, item, start_of(out) + item * stride)
                    lanes.clear(start_of(out) + item * stride, stride)
                    arguments = fallback, *shared, fallback_base, *own, chunk, int(not fallen_back)
                    fallback_rows += _run_point(arguments)
                    fallen_back += 1
    give_back(workspace)
    _count_interpreted(tape, rows, start_of(out))
    _count_interpreted(fallback, fallback_rows, start_of(out))


@inlined
def _point_and_set(points: In2, sets: IntsIn1, item: int, output: int) -> tuple[int, int, int]:
    """The arguments that differ from one point to the next."""
    point = start_of(points) + DOUBLE * item * points.shape[1]
    return point, output, sets[item] if item < len(sets) else 0


@helper
def _run_point(arguments: tuple[int, ...]) -> int:
    """They are `generator.Arguments`. Gives the rows that were interpreted."""
    tape, links, constants, base, point, output, data_set, chunk, is_first = arguments
    function = word_at(tape, layout.MACHINE_CODE)
    if function:
        has_lost_bet = lanes.call_address(function, arguments)
        if not has_lost_bet:
            return 0
        is_first = 1  # what it has left in the workspace may be NaN
    return interpret((tape, links, constants, base, point, output, data_set, chunk, is_first))


@helper
def _count_interpreted(tape: int, rows: int, output: int) -> None:
    """Threads may lose a count now and then, which only puts off the machine code.

    Their writes to one place would take longer than a short run. So of a busy tape's short runs
    only a sample is counted, which the last bits of the output choose.
    """
    so_far = word_at(tape, layout.ROWS_INTERPRETED) if rows else 0
    if rows < _SHORT_RUN and so_far > _BUSY:
        rows = 0 if word_at(output, 0) % _ONE_IN else rows * _ONE_IN
    if rows:
        store(tape + DOUBLE * layout.ROWS_INTERPRETED, so_far + rows)


@kernel
def factorize_in_place(sums: Out2) -> bool:
    """Turn one point's normal equations into its factor. False if they are ill-conditioned."""
    k = sums.shape[1] - 1
    scratch = borrow(((k + 1) ** 2 * WIDTH,))
    factorize_sums(start_of(sums), 0, 1, k, start_of(scratch))
    is_accurate = scratch[0] > LEAST_DETERMINANT
    give_back(scratch)
    return bool(is_accurate)


@kernel
def address_of(array: In1) -> int:
    """Where an array's data begin. This is several times quicker than `array.ctypes.data`."""
    return start_of(array)
