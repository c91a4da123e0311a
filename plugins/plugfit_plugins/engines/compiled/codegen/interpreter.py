"""Run a tape as it stands, so that a new model needs no compilation.

Each instruction works on a whole block of rows, which hides much of the cost of interpreting it.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic

from plugfit.kernels import inlined

from ... import lanes
from ...lanes import load, load_one, lowered, spread, store, word_at
from ...qr import BLOCK
from ...vectors import BYTES, DOUBLE, INTEGER, WIDTH, Value, Vector, VectorCode
from . import layout
from . import opcodes as op
from .arithmetic import ELEMENTWISE, SUMMING, operand_count
from .control import loop
from .transform_calls import input_address

OVERHEAD = 40  # rows that take as long as finding an instruction does

OperandsAt = Callable[[Value], list[Vector]]  # from the number of a vector's first row


def _emit_elementwise(
    code: VectorCode, opcode: int, to: Value, operands: OperandsAt, rows: Value
) -> None:
    with loop(code.builder, INTEGER(0), rows, WIDTH) as vectors:
        result = ELEMENTWISE[opcode](*operands(vectors.index))
        offset = code.builder.mul(vectors.index, INTEGER(DOUBLE))
        code.write(code.builder.add(to, offset), result.value)


def _emit_sum(code: VectorCode, opcode: int, to: Value, operands: OperandsAt, rows: Value) -> None:
    with loop(code.builder, INTEGER(0), rows, WIDTH) as vectors:
        so_far = Vector(code, vectors.variable(code.vector(0.0).value))
        a, b = operands(vectors.index)
        is_inside = code.first_lanes(code.builder.sub(rows, vectors.index))
        total = is_inside.choose(SUMMING[opcode](a, b, so_far), so_far)
        vectors.carry(so_far.value, total.value)
    code.write(to, (code.load(to) + total).value)


def _emit_arithmetic(code: VectorCode, instruction: Value, base: Value, rows: Value) -> None:
    """A switch, with a loop for each opcode, so that no row pays for a branch."""
    builder = code.builder

    def field(column: int) -> Value:
        return code.read(builder.add(instruction, INTEGER(DOUBLE * column)), INTEGER)

    to = builder.add(base, field(layout.TARGET))
    registers = [builder.add(base, field(column)) for column in (layout.A, layout.B, layout.C)]
    masks = [field(column) for column in (layout.MASK_A, layout.MASK_B, layout.MASK_C)]

    def reader(count: int) -> OperandsAt:
        def operands(row: Value) -> list[Vector]:
            offset = builder.mul(row, INTEGER(DOUBLE))
            pairs = zip(registers[:count], masks, strict=False)
            return [code.load(builder.add(at, builder.and_(offset, mask))) for at, mask in pairs]

        return operands

    done = builder.append_basic_block()
    switch = builder.switch(field(layout.OPCODE), done)
    for opcode in *ELEMENTWISE, *SUMMING:
        builder.position_at_end(builder.append_basic_block())
        switch.add_case(INTEGER(opcode), builder.block)
        emit = _emit_sum if opcode in SUMMING else _emit_elementwise
        emit(code, opcode, to, reader(operand_count(opcode)), rows)
        builder.branch(done)
    builder.position_at_end(done)


_arithmetic: Any = intrinsic(
    lambda _, instruction, base, rows: (types.void(*[types.int64] * 3), lowered(_emit_arithmetic))
)


@inlined
def interpret(arguments: tuple[int, ...]) -> int:
    """Run a tape for one point, and give the work in rows. See `generator.Arguments`."""
    tape, links, constants, base, point, output, data_set, chunk, is_first = arguments
    row = stop = size = 0
    rows = 1  # of the block, which begins at `row`. Outside a pass there is one scalar
    work, following = OVERHEAD, 1 if is_first else word_at(tape, layout.RESTART)
    length = word_at(tape, layout.LENGTH)
    while following < length:
        instruction, following = tape + DOUBLE * layout.FIELDS * following, following + 1
        opcode, word = word_at(instruction, layout.OPCODE), word_at(instruction, layout.WORD)
        buffer = word_at(instruction, layout.SECOND_WORD)  # for LOAD and STORE
        to, a = base + word_at(instruction, layout.TARGET), base + word_at(instruction, layout.A)
        if opcode < op.FIRST_BLOCKWISE:
            _arithmetic(instruction, base, rows)
        elif opcode <= op.LAST_BLOCKWISE:
            function = word_at(tape, layout.BLOCKWISE)
            lanes.call_kernel(
                function, (instruction, base, constants, output, rows, links, data_set, point)
            )
        elif opcode == op.PARAMETER:
            store(to, spread(load_one(point + DOUBLE * word)))
        elif opcode == op.CONSTANT:
            store(to, spread(load_one(constants + DOUBLE * word)))
        elif opcode == op.LITERAL:
            store(to, spread(load_one(instruction + DOUBLE * layout.WORD)))
        elif opcode == op.LOAD:
            first = (
                base + buffer if buffer else input_address(links, word, 0 if chunk else data_set)
            )
            _load_block(to, first + DOUBLE * row, rows)
        elif opcode == op.STORE:
            first = base + buffer if buffer else output + DOUBLE * word * size
            lanes.copy_rows(a, first + DOUBLE * row, rows)
        elif opcode == op.TOTAL:
            store(to, spread(lanes.total(load(to))))
        elif opcode == op.EMIT:
            place, adds = output + DOUBLE * word, word_at(instruction, layout.SECOND_WORD)
            store(place, load_one(place) + load_one(a) if adds else load_one(a))
        else:
            if opcode == op.BEGIN:
                size, row = word_at(links, word) if word >= 0 else -word, data_set * chunk
                stop = min(size, row + chunk) if chunk else size
                work += max(stop - row, 0)
                if not (is_first or chunk) and size <= BLOCK:
                    following = to - base  # the rows that no parameter changes are still there
            else:
                row += BLOCK
            if (row < stop) == (opcode == op.END):  # the next block, or past an empty pass
                following = word_at(instruction, layout.SECOND_WORD)
            rows = min(BLOCK, stop - row) if row < stop else 1
    return work


@inlined
def _load_block(to: int, source: int, rows: int) -> None:
    last = DOUBLE * (rows - 1) & -BYTES
    for offset in range(0, last, BYTES):
        store(to + offset, load(source + offset))
    store(to + last, lanes.load_first(source + last, rows - last // DOUBLE))
