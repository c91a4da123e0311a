"""The instructions that take a whole block of rows at once.

The interpreter and generated code both reach them through the address of one kernel.
"""

from plugfit.kernels import inlined, kernel, machine_code_of

from ... import lanes
from ...lanes import load_integer, load_one, spread, store, word_at
from ...qr import fold_block
from ...vectors import DOUBLE
from . import layout, transform_calls
from . import opcodes as op

Operands = tuple[int, int, int, int, int, int]  # the addresses a, b and c, then their masks


@kernel
def execute(
    instruction: int,
    base: int,
    constants: int,
    output: int,
    rows: int,
    links: int,
    data_set: int,
    point: int,
) -> None:
    """Carry out an instruction on so many rows of a data set. The other arguments are addresses."""
    opcode, word = word_at(instruction, layout.OPCODE), word_at(instruction, layout.WORD)
    to, operands = base + word_at(instruction, layout.TARGET), _operands(instruction, base)
    if opcode == op.FOLD:
        fold_block(to, rows, word, output, base + word_at(instruction, layout.SECOND_WORD))
        return
    if opcode == op.TRANSFORM:
        transform_calls.carry_out(word, to, base, links, data_set, point)
        return
    if opcode == op.LARGEST:
        _raise_to_largest(to, operands, rows)
        return
    if opcode == op.STAIRS:
        _stairs(to, operands, constants, base + layout.PLACES, rows)
    elif opcode == op.TAKE:
        _take(to, operands, constants, rows)
    elif opcode == op.IMAGINARY:
        _take_part(to, base + layout.COMPLEX_VALUES + DOUBLE, rows)
    else:
        if opcode == op.CALL_COMPLEX:
            operands = _joined(operands, base + layout.COMPLEX_VALUES, rows)
        stride = layout.COMPLEX if opcode == op.CALL_COMPLEX else DOUBLE
        _list_arguments(to, operands, stride, base, rows)
        arguments = base + layout.LOOP_OPERANDS, base + layout.LOOP_COUNT, base + layout.LOOP_STEPS
        lanes.call_address(word, (*arguments, word_at(instruction, layout.SECOND_WORD)))
        if opcode == op.CALL_COMPLEX:
            _take_part(to, base + layout.COMPLEX_VALUES, rows)
    # No spare lane may hold rubbish, and a scalar has to fill its vector.
    for offset in range(DOUBLE * rows, lanes.whole_lanes(DOUBLE * rows), DOUBLE):
        store(to + offset, load_one(to))


@inlined
def _operands(at: int, base: int) -> Operands:
    a, b, c = (
        base + word_at(at, layout.A),
        base + word_at(at, layout.B),
        base + word_at(at, layout.C),
    )
    return (
        a,
        b,
        c,
        word_at(at, layout.MASK_A),
        word_at(at, layout.MASK_B),
        word_at(at, layout.MASK_C),
    )


@inlined
def _raise_to_largest(to: int, operands: Operands, rows: int) -> None:
    source, _, _, mask, _, _ = operands
    top = load_one(to)
    for j in range(rows):
        value = load_one(source + (DOUBLE * j & mask))
        top = value if value > top or value != value else top
    store(to, spread(top))


@inlined
def _stairs(to: int, operands: Operands, constants: int, places: int, rows: int) -> None:
    """Count the edges at or below each row, by bisection.

    All the rows take each step together, so that none waits for its own last one.
    """
    a, b, c, _, _, _ = operands
    edges, width = constants + DOUBLE * int(load_one(b)), int(load_one(c)) + 1
    for offset in range(0, DOUBLE * rows, DOUBLE):
        store(places + offset, edges)
    while width > 1:
        half = width >> 1
        for offset in range(0, DOUBLE * rows, DOUBLE):
            place = load_integer(places + offset)
            is_beyond = load_one(place + DOUBLE * (half - 1)) <= load_one(a + offset)
            store(places + offset, place + DOUBLE * half * is_beyond)
        width -= half
    for offset in range(0, DOUBLE * rows, DOUBLE):
        store(to + offset, float((load_integer(places + offset) - edges) // DOUBLE))


@inlined
def _take(to: int, operands: Operands, constants: int, rows: int) -> None:
    a, b, _, _, _, _ = operands
    first = constants + DOUBLE * int(load_one(b))
    for offset in range(0, DOUBLE * rows, DOUBLE):
        store(to + offset, load_one(first + DOUBLE * int(load_one(a + offset))))


@inlined
def _joined(operands: Operands, values: int, rows: int) -> Operands:
    """Write a + ib as complex numbers. Gives the operands of a loop that works on them in place."""
    a, b, c, mask_a, mask_b, mask_c = operands
    for j in range(rows):
        store(values + layout.COMPLEX * j, load_one(a + (DOUBLE * j & mask_a)))
        store(values + layout.COMPLEX * j + DOUBLE, load_one(b + (DOUBLE * j & mask_b)))
    return values, values, c, -1, -1, mask_c


@inlined
def _take_part(to: int, first: int, rows: int) -> None:
    """Copy the real parts of complex numbers, or the imaginary ones."""
    for j in range(rows):
        store(to + DOUBLE * j, load_one(first + layout.COMPLEX * j))


@inlined
def _list_arguments(to: int, operands: Operands, stride: int, base: int, rows: int) -> None:
    """As a ufunc's loop wants them."""
    a, b, c, mask_a, mask_b, mask_c = operands
    for j, (operand, mask) in enumerate(((a, mask_a), (b, mask_b), (c, mask_c), (to, -1))):
        store(base + layout.LOOP_OPERANDS + DOUBLE * j, operand)
        store(base + layout.LOOP_STEPS + DOUBLE * j, stride & mask)
    store(base + layout.LOOP_COUNT, rows)


def address() -> int:
    """Of `execute`, for a tape's header."""
    return machine_code_of(execute)
