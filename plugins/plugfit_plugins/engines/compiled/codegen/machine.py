"""The kernel that runs a tape for many parameter vectors and data sets, by blocks of rows."""

import functools
import math

import numpy as np

from plugfit.kernels import In1, In2, IntsIn1, IntsIn2, Out3, borrow, give_back, helper, kernel

from ... import lanes
from . import opcodes as op
from .elementary import exp, log, sine

_STEP = lanes.BYTES
_TWO_STEPS = 2 * _STEP


@helper
def _dot(a: int, b: int, span: int) -> float:
    even = odd = lanes.spread(0.0)
    i = 0
    while i + _TWO_STEPS <= span:
        even = lanes.fma(lanes.load(a + i), lanes.load(b + i), even)
        odd = lanes.fma(lanes.load(a + i + _STEP), lanes.load(b + i + _STEP), odd)
        i += _TWO_STEPS
    if i < span:
        even = lanes.fma(lanes.load(a + i), lanes.load(b + i), even)
    return lanes.total(even + odd)


@helper
def _reflect(column: int, pivot: int, weight: float, following: int, span: int) -> float:
    """Add weight·pivot to a column, and return the new column's dot product with `following`."""
    even = odd = lanes.spread(0.0)
    i = 0
    while i < span:
        value = lanes.fma(weight, lanes.load(pivot + i), lanes.load(column + i))
        lanes.store(column + i, value)
        even, odd = odd, lanes.fma(value, lanes.load(following + i), even)
        i += _STEP
    return lanes.total(even + odd)


@helper
def _fold(first: int, pitch: int, span: int, k: int, factor: int, dots: int) -> None:
    """Fold k + 1 columns into [R q] by Householder reflections, and add r·r to the last corner."""
    last, corner = first + k * pitch, factor + 8 * (k * (k + 1) + k)
    lanes.store(corner, lanes.load_one(corner) + _dot(last, last, span))
    for j in range(k + 1):
        lanes.store(dots + 8 * j, _dot(first, first + j * pitch, span))
    for j in range(k):
        row, pivot = factor + 8 * j * (k + 1), first + j * pitch
        old, square = lanes.load_one(row + 8 * j), lanes.load_one(dots + 8 * j)
        head = gain = 0.0
        if not square < 1e-290:  # below this the column is lost to underflow anyway
            new = -math.copysign(math.sqrt(old * old + square), old)
            head = old - new
            gain = 1.0 / (new * head)
            lanes.store(row + 8 * j, new)
        for m in range(j + 1, k + 1):
            entry = lanes.load_one(row + 8 * m)
            weight = gain * (head * entry + lanes.load_one(dots + 8 * m))
            lanes.store(row + 8 * m, entry + weight * head)
            if j + 1 < k:
                dot = _reflect(first + m * pitch, pivot, weight, pivot + pitch, span)
                lanes.store(dots + 8 * m, dot)


@helper
def _copy_rows(source: int, target: int, rows: int) -> None:
    whole = 8 * rows & -_STEP
    for i in range(0, whole, _STEP):
        lanes.store(target + i, lanes.load(source + i))
    for i in range(whole, 8 * rows, 8):
        lanes.store(target + i, lanes.load_one(source + i))


@helper
def _largest(top: float, source: int, mask: int, rows: int) -> float:
    for j in range(rows):
        value = lanes.load_one(source + (8 * j & mask))
        top = value if value > top or value != value else top
    return top


@helper
def _stairs(x: float, table: In1, first: int, count: int) -> float:
    place, width = first, count
    while width > 1:
        half = width >> 1
        place += half * (table[place + half - 1] <= x)
        width -= half
    return table[place + count - 1]


@kernel
def address_of(array: In1) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]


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

    `links` holds each input's address and its distance between data sets, then each domain's
    size. With a positive `chunk`, sets[i] numbers a run of that many rows instead.
    """
    block, scratch, restart = code[0, 1], code[0, 2], code[0, 3]
    workspace = borrow((code[0, 0] + lanes.WIDTH,))
    base = (np.int64(workspace.ctypes.data) + _STEP - 1) & -_STEP
    scratch += base
    width = 8 * out.shape[1] * out.shape[2]
    for item in range(out.shape[0]):
        output = np.int64(out.ctypes.data) + item * width
        if code[0, 4]:
            for i in range(0, width, 8):
                lanes.store(output + i, 0.0)
        data_set = sets[item] if item < len(sets) else 0
        row = stop = size = 0
        rows, span = 1, _STEP
        at = restart if item else 1  # what depends on no parameter is computed once
        while at < code.shape[0]:
            opcode, to = code[at, 0], base + code[at, 1]
            a, b, c = base + code[at, 2], base + code[at, 3], base + code[at, 4]
            ma, mb, mc, word = code[at, 5], code[at, 6], code[at, 7], code[at, 8]
            at += 1
            i = 0
            if opcode == op.PRODUCT:
                while i < span:
                    lanes.store(to + i, lanes.load(a + (i & ma)) & lanes.load(b + (i & mb)))
                    i += _STEP
            elif opcode == op.MULTIPLY:
                while i < span:
                    lanes.store(to + i, lanes.load(a + (i & ma)) * lanes.load(b + (i & mb)))
                    i += _STEP
            elif opcode == op.ADD:
                while i < span:
                    lanes.store(to + i, lanes.load(a + (i & ma)) + lanes.load(b + (i & mb)))
                    i += _STEP
            elif opcode == op.SUBTRACT:
                while i < span:
                    lanes.store(to + i, lanes.load(a + (i & ma)) - lanes.load(b + (i & mb)))
                    i += _STEP
            elif opcode == op.DIVIDE:
                while i < span:
                    lanes.store(to + i, lanes.load(a + (i & ma)) / lanes.load(b + (i & mb)))
                    i += _STEP
            elif opcode == op.MULTIPLY_ADD:
                while i < span:
                    u, v = lanes.load(a + (i & ma)), lanes.load(b + (i & mb))
                    lanes.store(to + i, u * v + lanes.load(c + (i & mc)))
                    i += _STEP
            elif opcode == op.MULTIPLY_MULTIPLY:
                while i < span:
                    u, v = lanes.load(a + (i & ma)), lanes.load(b + (i & mb))
                    lanes.store(to + i, u * v * lanes.load(c + (i & mc)))
                    i += _STEP
            elif opcode == op.SUBTRACT_MULTIPLY:
                while i < span:
                    u, v = lanes.load(a + (i & ma)), lanes.load(b + (i & mb))
                    lanes.store(to + i, (u - v) * lanes.load(c + (i & mc)))
                    i += _STEP
            elif opcode == op.PRODUCT_ADD:
                while i < span:
                    u, v = lanes.load(a + (i & ma)), lanes.load(b + (i & mb))
                    lanes.store(to + i, (u & v) + lanes.load(c + (i & mc)))
                    i += _STEP
            elif opcode == op.PRODUCT_PRODUCT:
                while i < span:
                    u, v = lanes.load(a + (i & ma)), lanes.load(b + (i & mb))
                    lanes.store(to + i, (u & v) & lanes.load(c + (i & mc)))
                    i += _STEP
            elif opcode == op.EXP:
                while i < span:
                    lanes.store(to + i, exp(lanes.load(a + i)))
                    i += _STEP
            elif opcode == op.LOG:
                while i < span:
                    lanes.store(to + i, log(lanes.load(a + i)))
                    i += _STEP
            elif opcode == op.SINE:
                while i < span:
                    lanes.store(to + i, sine(lanes.load(a + i), float(word)))
                    i += _STEP
            elif opcode == op.SQRT:
                while i < span:
                    lanes.store(to + i, lanes.sqrt(lanes.load(a + i)))
                    i += _STEP
            elif opcode <= op.WHERE:
                while i < span:
                    u, v = lanes.load(a + (i & ma)), lanes.load(b + (i & mb))
                    if opcode == op.WHERE:
                        u = lanes.select(u, v, lanes.load(c + (i & mc)))
                    elif opcode == op.ABSOLUTE:
                        u = lanes.absolute(u)
                    elif opcode == op.FLOOR:
                        u = lanes.floor(u)
                    elif opcode == op.MINIMUM:
                        u = lanes.select(u != u, u, lanes.select(u < v, u, v))
                    elif opcode == op.MAXIMUM:
                        u = lanes.select(u != u, u, lanes.select(v < u, u, v))
                    elif opcode == op.LESS:
                        u = u < v
                    elif opcode == op.LESS_EQUAL:
                        u = u <= v
                    elif opcode == op.EQUAL:
                        u = u == v
                    elif opcode == op.NOT_EQUAL:
                        u = u != v
                    lanes.store(to + i, u)
                    i += _STEP
            elif opcode == op.DOT:
                whole = 8 * rows & -_STEP
                even = odd = lanes.spread(0.0)
                while i < whole:
                    even, odd = odd, even + (lanes.load(a + (i & ma)) & lanes.load(b + (i & mb)))
                    i += _STEP
                if i < span:
                    u = lanes.load(a + (i & ma)) & lanes.load(b + (i & mb))
                    even = even + (u & (lanes.places(i >> 3) < rows))
                lanes.store(to, lanes.load(to) + (even + odd))
            elif opcode == op.PARAMETER:
                lanes.store(to, lanes.spread(points[item, word]))
            elif opcode == op.CONSTANT:
                lanes.store(to, lanes.spread(constants[word]))
            elif opcode == op.LITERAL:
                lanes.store(scratch, word)
                lanes.store(to, lanes.spread(lanes.load_one(scratch)))
            elif opcode == op.LOAD:
                source = (
                    links[2 * word] + 8 * row + (0 if chunk else data_set * links[2 * word + 1])
                )
                lanes.store(to + span - _STEP, lanes.spread(lanes.load_one(source)))
                _copy_rows(source, to, rows)
            elif opcode == op.BEGIN or opcode == op.END:
                if opcode == op.BEGIN:
                    size = links[word]
                    row = data_set * chunk
                    stop = min(size, row + chunk) if chunk else size
                    if item and not chunk and 0 < size <= block:
                        at = to - base
                else:
                    row += block
                if (row < stop) == (opcode == op.END):
                    at = code[at - 1, 9]  # back for the next block, or past an empty pass
                rows = min(block, stop - row) if row < stop else 1
                span = (8 * rows + _STEP - 1) & -_STEP
            elif opcode == op.TOTAL:
                lanes.store(to, lanes.spread(lanes.total(lanes.load(to))))
            elif opcode == op.LARGEST:
                lanes.store(to, lanes.spread(_largest(lanes.load_one(to), a, ma, rows)))
            elif opcode == op.STAIRS:
                first, count = int(lanes.load_one(b)), int(lanes.load_one(c))
                for j in range(0, span, 8):
                    lanes.store(to + j, _stairs(lanes.load_one(a + j), constants, first, count))
            elif opcode == op.EMIT:
                lanes.store(output + 8 * word, lanes.load_one(a))
            elif opcode == op.STORE:
                _copy_rows(a, output + 8 * (word * size + row), rows)
            elif opcode == op.FOLD:
                inside = lanes.places((span - _STEP) >> 3) < rows
                for j in range(word + 1):
                    tail = to + 8 * j * block + span - _STEP
                    lanes.store(tail, lanes.load(tail) & inside)
                _fold(to, 8 * block, span, word, output, scratch)
            elif opcode == op.IMAGINARY:
                for j in range(span >> 3):
                    lanes.store(to + 8 * j, lanes.load_one(scratch + 136 + 16 * min(j, rows - 1)))
            else:
                # Scratch holds the loop's operands, then its steps, its count and complex values.
                pairs, step = scratch + 128, 8
                if opcode == op.CALL_COMPLEX:
                    for j in range(rows):
                        lanes.store(pairs + 16 * j, lanes.load_one(a + (8 * j & ma)))
                        lanes.store(pairs + 16 * j + 8, lanes.load_one(b + (8 * j & mb)))
                    a, b, ma, mb, step = pairs, pairs, -1, -1, 16
                for j, (operand, mask) in enumerate(((a, ma), (b, mb), (c, mc), (to, -1))):
                    lanes.store(scratch + 8 * j, operand)
                    lanes.store(scratch + 32 + 8 * j, step & mask)
                lanes.store(scratch + 64, rows)
                lanes.call_loop(word, scratch, scratch + 64, scratch + 32, code[at - 1, 9])
                if opcode == op.CALL_COMPLEX:
                    for j in range(rows):
                        lanes.store(to + 8 * j, lanes.load_one(pairs + 16 * j))
                for j in range(rows, span >> 3):
                    lanes.store(to + 8 * j, lanes.load_one(to))
    give_back(workspace)


@functools.cache
def machine_address() -> int:
    """Of `run`, for `plugfit.kernels.run_tape`."""
    run._compile_for_args()  # type: ignore[attr-defined]
    (compiled,) = run.overloads.values()  # type: ignore[attr-defined]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
