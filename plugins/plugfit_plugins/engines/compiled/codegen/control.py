"""Loops and branches in LLVM's code, for the interpreter's arithmetic and for the generator."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from llvmlite import ir

from ...vectors import INTEGER, Value


class Loop:
    """While it is open, instructions go into its body, in which `index` counts."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self.builder, self._before = builder, builder.block
        self.body = builder.append_basic_block()
        builder.branch(self.body)
        builder.position_at_end(self.body)
        self.index: Value = None

    def variable(self, first: Value) -> Value:
        """A value that changes from turn to turn. Make it before anything else in the body."""
        variable = self.builder.phi(first.type)
        variable.add_incoming(first, self._before)
        return variable

    def carry(self, variable: Value, following: Value) -> None:
        """Give a variable its value for the next turn. Do so last of all in the body."""
        variable.add_incoming(following, self.builder.block)


@contextlib.contextmanager
def loop(builder: ir.IRBuilder, start: Value, stop: Value, step: int) -> Iterator[Loop]:
    """As `for index in range(start, stop, step)`, for a range that is known not to be empty."""
    opened = Loop(builder)
    opened.index = opened.variable(start)
    yield opened
    following, after = builder.add(opened.index, INTEGER(step)), builder.append_basic_block()
    opened.carry(opened.index, following)
    builder.cbranch(builder.icmp_signed("<", following, stop), opened.body, after)
    builder.position_at_end(after)


def either(
    builder: ir.IRBuilder,
    condition: Value,
    usually: Callable[[], Sequence[Value]],
    otherwise: Callable[[], Sequence[Value]],
) -> list[Value]:
    """As `usually() if condition else otherwise()`, where both give values of the same types."""
    ends = []
    with builder.if_else(condition, likely=True) as branches:
        for branch, emit in zip(branches, (usually, otherwise), strict=True):
            with branch:
                ends.append((emit(), builder.block))
    (first, first_block), (second, second_block) = ends
    merged = [builder.phi(value.type) for value in first]
    for value, if_true, if_false in zip(merged, first, second, strict=True):
        value.add_incoming(if_true, first_block)
        value.add_incoming(if_false, second_block)
    return merged


def smaller(builder: ir.IRBuilder, a: Value, b: Value) -> Value:
    """Of two integers."""
    return builder.select(builder.icmp_signed("<", a, b), a, b)
