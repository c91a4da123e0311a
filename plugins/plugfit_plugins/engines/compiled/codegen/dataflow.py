"""Which registers the instructions of a tape read and write."""

from collections.abc import Iterable, Sequence

from ...qr import PITCH
from . import opcodes as op
from .arithmetic import ELEMENTWISE, SUMMING, operand_count
from .layout import Instruction

# These replace what their target held. A blockwise instruction counts as reading it instead.
WRITING = {*ELEMENTWISE, op.PARAMETER, op.CONSTANT, op.LITERAL, op.LOAD, op.TOTAL}


def operands(instruction: Instruction) -> dict[int, bool]:
    """The registers that it reads, and whether each holds rows."""
    opcode, target, a, b, c, *masks, word, _ = instruction
    if opcode == op.FOLD:
        return {target + PITCH * column: True for column in range(word + 1)}
    if opcode == op.TRANSFORM:
        return {}
    if opcode == op.TOTAL:
        return {target: False}
    if opcode in ELEMENTWISE or opcode in SUMMING:
        count = operand_count(opcode)
    elif opcode in op.BLOCKWISE:
        count = len(masks)
    else:
        count = int(opcode in (op.STORE, op.EMIT))
    read = {at: bool(mask) for at, mask in zip((a, b, c)[:count], masks, strict=False)}
    return read | {target: False} if opcode in SUMMING else read


def needed_by(instructions: Iterable[Instruction]) -> dict[int, bool]:
    """The same for the registers that some instructions read before they write them."""
    needed: dict[int, bool] = {}
    written = set()
    for instruction in instructions:
        needed |= {
            at: is_rows for at, is_rows in operands(instruction).items() if at not in written
        }
        if instruction.opcode in WRITING:
            written.add(instruction.target)
    return needed


def last_readers(instructions: Sequence[Instruction]) -> list[int]:
    """For each instruction, the place of the last that reads its result; or its own."""
    readers = list(range(len(instructions)))
    writers: dict[int, int] = {}
    for place, instruction in enumerate(instructions):
        for register in operands(instruction):
            if register in writers:
                readers[writers[register]] = place
        if instruction.opcode in WRITING:
            writers[instruction.target] = place
    return readers
