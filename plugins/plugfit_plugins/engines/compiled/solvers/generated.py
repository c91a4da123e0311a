"""Machine code for an inner function: its values, and then its derivatives, eight at a time.

Each operation is the tape's own instruction. The values are the same in every lane; the lanes of a
derivative belong to different parameters of the fit. `duals` has how they lie in memory.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba.core.compiler_lock import global_compiler_lock

from ...lanes import emit_kernel_call, host
from ...vectors import BYTES, DOUBLE, INTEGER, REAL, WIDTH, Value, Vector, VectorCode
from ..codegen import blockwise, layout
from ..codegen.arithmetic import ELEMENTWISE, operand_count
from ..codegen.control import loop
from ..codegen.native import MachineCode, new_function
from ..codegen.tape import instruction_for
from ..nodes import CONSTANT, LITERAL, PARAMETER, WOFZ_REAL, read_by
from ..untraceable import Untraceable
from .inner import InnerFunction
from .inner_graph import CAPTURED_SEEDS, STATE_SEEDS, InnerGraph, graph_of

_MOST_OPERATIONS = 20_000  # LLVM takes some seconds for so many, and cannot be interrupted
# Where a blockwise instruction finds its three operands, and leaves its result.
*_OPERANDS, _TARGET = range(layout.SCRATCH_BYTES, layout.SCRATCH_BYTES + 4 * BYTES, BYTES)


class Arguments(NamedTuple):
    """Those of the function. The first five are the groups of `inner_graph`, and all but the last
    are addresses."""

    state: Value
    captured: Value
    direction: Value
    state_seeds: Value
    captured_seeds: Value
    numbers: Value
    values: Value
    tangents: Value
    blocks: Value  # of eight derivatives each; there may be none


class _Writer:
    def __init__(self, graph: InnerGraph, function: ir.Function) -> None:
        self.graph, self.arguments = graph, Arguments(*function.args)
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.code = VectorCode(self.builder, host())
        scratch = self.builder.alloca(REAL, (_TARGET + BYTES) // DOUBLE)
        self.scratch = self.builder.ptrtoint(scratch, INTEGER)
        self.groups = list(self.arguments[: CAPTURED_SEEDS + 1])
        self.vectors: dict[int, Vector] = {}
        self.leaves: dict[int, Vector] = {}  # those loaded since the last branch or call
        self.instructions: list[np.ndarray[tuple[int], np.dtype[np.int64]]] = []  # to be kept

    def write(self, outputs: Sequence[int]) -> None:
        graph, builder, arguments = self.graph, self.builder, self.arguments
        tangents = graph.tangents(outputs)
        needed = read_by(graph.nodes, tangents)
        if len(needed) > _MOST_OPERATIONS:
            raise Untraceable(f"it hands a solver a function of over {_MOST_OPERATIONS} operations")
        seeds = range(graph.numbers_of(STATE_SEEDS).start, graph.numbers_of(CAPTURED_SEEDS).stop)
        self._compute(read_by(graph.nodes, outputs))
        self._store_values(outputs)
        with builder.if_then(builder.icmp_signed(">", arguments.blocks, INTEGER(0))):
            self._compute([node for node in needed if not graph.reads(node, seeds)])
            with loop(builder, INTEGER(0), arguments.blocks, 1) as blocks:
                for group in STATE_SEEDS, CAPTURED_SEEDS:
                    size = graph.group_sizes[group]
                    self.groups[group] = self._block(self.groups[group], blocks.index, size)
                self._compute(needed)
                first = self._block(arguments.tangents, blocks.index, len(outputs))
                for place, node in enumerate(tangents):
                    self.code.write(self._offset(first, BYTES * place), self._vector(node).value)
        builder.ret(INTEGER(0))

    def _offset(self, address: Value, distance: int) -> Value:
        return self.builder.add(address, INTEGER(distance))

    def _block(self, first: Value, index: Value, size: int) -> Value:
        return self.builder.add(first, self.builder.mul(index, INTEGER(BYTES * size)))

    def _store_values(self, outputs: Sequence[int]) -> None:
        """As whole vectors, which is how the solver reads them next."""
        for first in range(0, len(outputs), WIDTH):
            packed = self.code.vector(0.0)
            for lane, node in reversed(list(enumerate(outputs[first : first + WIDTH]))):
                packed = self.code.first_lanes(INTEGER(lane + 1)).choose(self._vector(node), packed)
            self.code.write(self._offset(self.arguments.values, DOUBLE * first), packed.value)

    def _vector(self, node: int) -> Vector:
        if node in self.vectors:
            return self.vectors[node]
        if node not in self.leaves:
            self.leaves[node] = self._leaf(node)
        return self.leaves[node]

    def _leaf(self, node: int) -> Vector:
        operation, number, *_ = self.graph.nodes[node]
        if operation is LITERAL:
            return self.code.vector(number)
        if operation is CONSTANT:
            return self._spread(self.arguments.numbers, number)
        group = next(g for g in range(len(self.groups)) if number in self.graph.numbers_of(g))
        place = number - self.graph.numbers_of(group).start
        if group >= STATE_SEEDS:
            return self.code.load(self._offset(self.groups[group], BYTES * place))
        return self._spread(self.groups[group], place)

    def _spread(self, first: Value, place: int) -> Vector:
        return self.code.spread(self.code.read(self._offset(first, DOUBLE * place), REAL))

    def _compute(self, nodes: Sequence[int]) -> None:
        self.leaves.clear()  # loading one again is cheaper than holding it in a register
        for node in nodes:
            operation, *arguments = self.graph.nodes[node]
            if operation in (LITERAL, CONSTANT, PARAMETER) or node in self.vectors:
                continue
            opcode, *_ = instruction_for(operation)
            if opcode in ELEMENTWISE:
                operands = map(self._vector, arguments[: operand_count(opcode)])
                self.vectors[node] = ELEMENTWISE[opcode](*operands)
                continue
            self._blockwise(node)
            if operation is WOFZ_REAL:
                self._blockwise(node + 1)  # the imaginary part, before it is overwritten

    def _blockwise(self, node: int) -> None:
        """On a block of one row, whose result fills the vector."""
        operation, *arguments = self.graph.nodes[node]
        for register, argument in zip(_OPERANDS, arguments, strict=False):
            self.code.write(self._offset(self.scratch, register), self._vector(argument).value)
        registers = [*_OPERANDS[: len(arguments)], _TARGET, _TARGET][: len(_OPERANDS)]
        opcode, *words = instruction_for(operation)
        fields = [opcode, _TARGET, *registers, -1, -1, -1, *words, 0, 0][: layout.FIELDS]
        self.instructions.append(instruction := np.array(fields, np.int64))
        tables = self._offset(self.arguments.numbers, DOUBLE * self.graph.constant_count)
        none, one = INTEGER(0), INTEGER(1)
        call = INTEGER(instruction.ctypes.data), self.scratch, tables, none, one, none, none
        emit_kernel_call(self.code, INTEGER(blockwise.address()), *call)
        self.leaves.clear()  # no register outlasts a call
        self.vectors[node] = self.code.load(self._offset(self.scratch, _TARGET))


class InnerCode:
    """Computes these nodes of a graph. It lies at `address` for as long as this object lives."""

    def __init__(self, graph: InnerGraph, outputs: Sequence[int]) -> None:
        with global_compiler_lock:  # LLVM's context is numba's too
            function = new_function(host(), len(Arguments._fields))
            writer = _Writer(graph, function)
            writer.write(outputs)
            self._instructions = writer.instructions
            self._code = MachineCode(function.module, host())
        self.address = self._code.address


@functools.lru_cache(maxsize=256)
def values_code(function: InnerFunction) -> InnerCode:
    """That of the function's own outputs."""
    graph = graph_of(function)
    return InnerCode(graph, graph.outputs)
