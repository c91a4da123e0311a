"""Write a tape as one LLVM function, which gives the same numbers as the interpreter, sooner.

The interpreter takes a block of rows through one instruction at a time, by way of memory. Here a
whole *stretch* of instructions shares one loop, so that its values and sums stay in the
processor's registers. A stretch ends only at a long series or where an instruction needs the whole
block, and only what is read after it is stored.
"""

import itertools
import struct
from collections.abc import Sequence
from typing import NamedTuple

from llvmlite import ir

from plugfit.kernels import Ints

from ...lanes import emit_kernel_call
from ...qr import BLOCK
from ...vectors import DOUBLE, INTEGER, REAL, WIDTH, Processor, Truths, Value, Vector, VectorCode
from . import layout
from . import opcodes as op
from .arithmetic import ELEMENTWISE, SUMMING, operand_count
from .control import either, loop, smaller
from .dataflow import last_readers, needed_by
from .layout import Instruction
from .native import new_function
from .speculation import with_plain_products

_NOTHING = Instruction(op.END, *[0] * (layout.FIELDS - 1))  # stands in the header's place

# These have loops of their own. A processor overlaps the turns of a loop only if they are short.
_SERIES: tuple[int, ...] = (op.EXP, op.LOG, op.LOG1P, op.LOGADDEXP, op.SIN, op.COS)
_SERIES += (op.ERF, op.ERFC, op.ERFCX, op.LOG_NDTR)


class Arguments(NamedTuple):
    """Those of the function. The first six are addresses. It returns 1 if it has lost a bet on
    plain products, and otherwise 0."""

    tape: Value
    links: Value
    constants: Value
    base: Value  # of the workspace
    point: Value
    output: Value
    data_set: Value
    chunk: Value  # if positive, `data_set` numbers a run of that many rows instead
    is_first: Value  # if not, the workspace still has what an earlier point left there


class _Block(NamedTuple):
    """Some rows of a domain."""

    first: Value
    rows: Value
    domain_size: Value
    inputs: Sequence[Instruction] = ()  # the loads of data that run for each block


class _Generator:
    """Writes a tape's function. A place is the number of an instruction's row."""

    def __init__(self, tape: Ints, function: ir.Function, processor: Processor, bets: bool) -> None:
        self.header, *rows = tape[: tape[0, layout.LENGTH]].tolist()
        exact = [_NOTHING, *(Instruction(*row) for row in rows)]
        self.instructions = with_plain_products(exact) if bets else exact
        self.last_readers = last_readers(self.instructions)
        self.has_bet = self.instructions != exact
        self.has_lost = ir.IntType(1)(False)
        self.arguments = Arguments(*function.args)
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.code = VectorCode(self.builder, processor)
        self.literals: dict[int, Vector] = {}  # by register. LLVM simplifies what uses them

    def whole_tape(self) -> None:
        """What is the same for every point, then the scalars and the passes in their order."""
        first = self.header[layout.RESTART]
        with self.builder.if_then(self._is_true(self.arguments.is_first)):
            self._stretches(1, first, None)
        for place, instruction in enumerate(self.instructions):
            if instruction.opcode == op.BEGIN:
                self._stretches(first, place, None)
                self._pass(place)
                first = instruction.second_word
        self._stretches(first, len(self.instructions), None)
        self.builder.ret(self.builder.zext(self.has_lost, INTEGER))

    def _is_true(self, integer: Value) -> Value:
        return self.builder.icmp_signed("!=", integer, INTEGER(0))

    def _offset(self, address: Value, distance: int) -> Value:
        return self.builder.add(address, INTEGER(distance))

    def _link(self, word: int) -> Value:
        return self.code.read(self._offset(self.arguments.links, DOUBLE * word), INTEGER)

    def _register(self, register: int) -> Value:
        return self._offset(self.arguments.base, register)

    def _scalar(self, register: int) -> Vector:
        return self.literals.get(register) or self.code.load(self._register(register))

    def _pass(self, place: int) -> None:
        """The loop over the blocks of a domain, from its BEGIN to its END."""
        builder, arguments, begin = self.builder, self.arguments, self.instructions[place]
        size = self._link(begin.word) if begin.word >= 0 else INTEGER(-begin.word)
        start = builder.mul(arguments.data_set, arguments.chunk)
        chunk_end = smaller(builder, size, builder.add(start, arguments.chunk))
        stop = builder.select(self._is_true(arguments.chunk), chunk_end, size)
        # With a single block, the rows that no parameter changes are still there.
        is_new = builder.or_(
            self._is_true(builder.or_(arguments.is_first, arguments.chunk)),
            builder.icmp_signed(">", size, INTEGER(BLOCK)),
        )
        with builder.if_then(builder.icmp_signed("<", start, stop)):
            with loop(builder, start, stop, BLOCK) as blocks:
                rows = smaller(builder, INTEGER(BLOCK), builder.sub(stop, blocks.index))
                block = _Block(blocks.index, rows, size)
                with builder.if_then(is_new):
                    self._stretches(place + 1, begin.target, block)
                main = self.instructions[begin.target : begin.second_word - 1]
                loads = [i for i in main if i.opcode == op.LOAD and not i.second_word]
                block = block._replace(inputs=loads)
                self._stretches(begin.target, begin.second_word - 1, block)

    def _stretches(self, first: int, last: int, block: _Block | None) -> None:
        """Instructions on the rows of a block, or on scalars."""
        for kind, group in itertools.groupby(range(first, last), self._kind_at):
            places = list(group)
            if kind == "blockwise":
                for place in places:
                    self._blockwise(place, block.rows if block else INTEGER(1))
            elif block:
                self._rows(places, block)
            else:
                self._scalars(places)

    def _kind_at(self, place: int) -> str:
        opcode = self.instructions[place].opcode
        if opcode in op.BLOCKWISE:
            return "blockwise"
        return "series" if opcode in _SERIES else "plain"

    def _blockwise(self, place: int, rows: Value) -> None:
        tape, links, constants, base, point, output, data_set, *_ = self.arguments
        instruction = self._offset(tape, DOUBLE * layout.FIELDS * place)
        function = INTEGER(self.header[layout.BLOCKWISE])
        arguments = instruction, base, constants, output, rows, links, data_set, point
        emit_kernel_call(self.code, function, *arguments)

    def _to_store(self, places: Sequence[int]) -> list[int]:
        """The registers that a stretch writes and later instructions read."""
        lasting = (place for place in places if self.last_readers[place] > places[-1])
        return [self.instructions[place].target for place in lasting]

    def _scalars(self, places: Sequence[int]) -> None:
        """A stretch outside any pass."""
        code, arguments = self.code, self.arguments
        own = [self.instructions[place] for place in places]
        values = {at: self._scalar(at) for at in needed_by(own)}
        for instruction in own:
            opcode, target, a, *_, word, adds = instruction
            if opcode == op.LITERAL:
                (number,) = struct.unpack("d", struct.pack("q", word))
                values[target] = self.literals[target] = code.vector(number)
            elif opcode in (op.PARAMETER, op.CONSTANT):
                table = arguments.point if opcode == op.PARAMETER else arguments.constants
                values[target] = code.spread(code.read(self._offset(table, DOUBLE * word), REAL))
            elif opcode == op.TOTAL:
                values[target] = code.spread(total := values[target].total())
                if self.has_bet:
                    is_nan = self.builder.fcmp_unordered("uno", total, total)
                    self.has_lost = self.builder.or_(self.has_lost, is_nan)
            elif opcode == op.EMIT:
                place, value = self._offset(arguments.output, DOUBLE * word), values[a].first()
                code.write(
                    place, self.builder.fadd(code.read(place, REAL), value) if adds else value
                )
            else:
                values[target] = _elementwise(instruction, values)
        for register in self._to_store(places):
            code.write(self._register(register), values[register].value)

    def _rows(self, places: Sequence[int], block: _Block) -> None:
        """A stretch within a pass, as one loop over the block's vectors."""
        builder, code = self.builder, self.code
        own = [self.instructions[place] for place in places]
        sums = [instruction.target for instruction in own if instruction.opcode in SUMMING]
        needed = needed_by(own)
        sources = [self._input(i, block) for i in own if i.opcode == op.LOAD]
        sinks = [self._output(i, block) for i in own if i.opcode == op.STORE]
        # The next block, or the next data set, comes from memory while this one is summed.
        is_last = self.instructions[places[-1] + 1].opcode == op.END
        following = block._replace(first=builder.add(block.first, block.rows))
        coming = [self._input(load, following) for load in block.inputs if is_last]
        with loop(builder, INTEGER(0), block.rows, WIDTH) as vectors:
            so_far = {at: Vector(code, vectors.variable(code.vector(0.0).value)) for at in sums}
            lanes = _Lanes(code, vectors.index, block.rows)
            for address in coming:
                code.prefetch(lanes.within(address))
            loaded, stored = iter(lanes.load(sources)), []
            values = {
                at: code.load(lanes.within(self._register(at))) if is_rows else self._scalar(at)
                for at, is_rows in needed.items()
                if at not in sums
            }
            for instruction in own:
                opcode, target, a, b, *_ = instruction
                if opcode == op.LOAD:
                    values[target] = next(loaded)
                elif opcode == op.STORE:
                    stored.append(values[a])
                elif opcode in SUMMING:
                    total = SUMMING[opcode](values[a], values[b], so_far[target])
                    values[target] = lanes.inside().choose(total, so_far[target])
                else:
                    values[target] = _elementwise(instruction, values)
            for register in self._to_store(places):
                code.write(lanes.within(self._register(register)), values[register].value)
            lanes.store(sinks, stored)
            for register in sums:
                vectors.carry(so_far[register].value, values[register].value)
        for register in sums:
            address = self._register(register)
            code.write(address, (code.load(address) + values[register]).value)

    def _buffer(self, instruction: Instruction, block: _Block) -> Value:
        """The address of the block's rows in a buffer."""
        offset = self.builder.mul(block.first, INTEGER(DOUBLE))
        return self.builder.add(self._register(instruction.second_word), offset)

    def _input(self, load: Instruction, block: _Block) -> Value:
        """The same in what a LOAD reads."""
        if load.second_word:
            return self._buffer(load, block)
        builder, arguments, link = self.builder, self.arguments, layout.LINK_WORDS * load.word
        data_set = builder.select(self._is_true(arguments.chunk), INTEGER(0), arguments.data_set)
        first = builder.mul(data_set, self._link(link + layout.SET_STRIDE))
        first = builder.add(first, self._link(link + layout.ADDRESS))
        return builder.add(first, builder.mul(block.first, INTEGER(DOUBLE)))

    def _output(self, store: Instruction, block: _Block) -> Value:
        """The same in what a STORE writes."""
        if store.second_word:
            return self._buffer(store, block)
        builder = self.builder
        place = builder.add(builder.mul(block.domain_size, INTEGER(store.word)), block.first)
        return builder.add(self.arguments.output, builder.mul(place, INTEGER(DOUBLE)))


def _elementwise(instruction: Instruction, values: dict[int, Vector]) -> Vector:
    registers = (instruction.a, instruction.b, instruction.c)[: operand_count(instruction.opcode)]
    return ELEMENTWISE[instruction.opcode](*(values[register] for register in registers))


class _Lanes:
    """One vector of a block. The last may reach past the rows, where no array may be touched."""

    def __init__(self, code: VectorCode, first_row: Value, rows: Value) -> None:
        builder = code.builder
        self._code, self._offset = code, builder.mul(first_row, INTEGER(DOUBLE))
        self._left = builder.sub(rows, first_row)
        self._is_full = builder.icmp_signed(">=", self._left, INTEGER(WIDTH))
        self._inside = code.first_lanes(self._left)

    def inside(self) -> Truths:
        """Which lanes hold rows."""
        return self._inside

    def within(self, block_address: Value) -> Value:
        """Its own address."""
        return self._code.builder.add(block_address, self._offset)

    def load(self, blocks: Sequence[Value]) -> list[Vector]:
        """From each of these addresses."""
        code, addresses = self._code, [*map(self.within, blocks)]
        if not blocks:
            return []
        values = either(
            code.builder,
            self._is_full,
            lambda: [code.load(address).value for address in addresses],
            lambda: [code.load_some(address, self._inside).value for address in addresses],
        )
        return [Vector(code, value) for value in values]

    def store(self, blocks: Sequence[Value], vectors: Sequence[Vector]) -> None:
        """To each of these addresses."""
        code, pairs = self._code, list(zip(map(self.within, blocks), vectors, strict=True))
        if not blocks:
            return
        with code.builder.if_else(self._is_full, likely=True) as (full, partial):
            with full:
                for address, vector in pairs:
                    code.write(address, vector.value)
            with partial:
                for address, vector in pairs:
                    code.store_some(address, vector, self._inside)


def module_for(tape: Ints, processor: Processor, bets: bool) -> ir.Module:
    """With the function for the first tape in this array. `speculation` explains `bets`."""
    function = new_function(processor, len(Arguments._fields))
    _Generator(tape, function, processor, bets).whole_tape()
    return function.module
