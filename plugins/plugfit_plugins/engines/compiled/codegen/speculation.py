"""Multiply plainly in machine code, on the bet that no product is 0 times inf or NaN.

In a derivative such a product must be 0, and testing for that takes a third of a pass. Without the
test it gives NaN. So the test is left out wherever that NaN would be sure to reach a sum. A point
whose sums hold a NaN is then interpreted, and no answer changes.
"""

from collections.abc import Sequence

from . import opcodes as op
from .dataflow import WRITING, operands
from .layout import Instruction

_PLAIN = {
    op.PRODUCT: op.MULTIPLY,
    op.PRODUCT_ADD: op.MULTIPLY_ADD,
    op.PRODUCT_PRODUCT: op.MULTIPLY_MULTIPLY,
    op.PRODUCT_DOT: op.DOT,
}
# These pass a NaN on, and make nothing of the sign of a zero.
_PASSING = {op.ADD, op.SUBTRACT, op.SUBTRACT_MULTIPLY, *_PLAIN, *_PLAIN.values()}


def with_plain_products(instructions: Sequence[Instruction]) -> list[Instruction]:
    """The same instructions, but for the products of rows that lead only to sums."""
    changed, is_in_pass = [], False
    exact: set[int] = set()  # the registers that some later instruction needs as they are
    for instruction in reversed(instructions):
        opcode, target, *_ = instruction
        is_in_pass = opcode == op.END or (is_in_pass and opcode != op.BEGIN)
        is_needed = opcode in WRITING and target in exact
        if opcode in WRITING:
            exact.discard(target)
        if is_in_pass and opcode in _PASSING and not is_needed:
            instruction = instruction._replace(opcode=_PLAIN.get(opcode, opcode))
        else:
            exact.update(operands(instruction))
        changed.append(instruction)
    return changed[::-1]
