"""Turn chosen nodes of a graph into instructions for the machine."""

import collections
import math
import struct
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from plugfit.kernels import Ints

from ...qr import PITCH
from ...vectors import BYTES, DOUBLE
from ..derivatives.graph import Graph
from ..nodes import (
    BUFFER,
    CHEAP,
    CONSTANT,
    DOMAIN,
    LARGEST,
    LEAVES,
    LITERAL,
    LOAD,
    MARK,
    PARAMETER,
    PRODUCT,
    QUOTIENT,
    SERIES,
    STAIRS,
    SUM,
    TAKE,
    VECTOR,
    WHERE,
    WOFZ_IMAG,
    WOFZ_REAL,
    Operation,
    mixes_rows,
)
from . import blockwise, layout, transform_calls
from . import opcodes as op
from .loops import loop_address
from .passes import Folds, Pass, Request, plan, reach

_OPCODES: dict[Operation, int] = {
    np.add: op.ADD,
    np.subtract: op.SUBTRACT,
    np.multiply: op.MULTIPLY,
    np.divide: op.DIVIDE,
    np.absolute: op.ABSOLUTE,
    np.sqrt: op.SQRT,
    np.floor: op.FLOOR,
    np.exp: op.EXP,
    np.log: op.LOG,
    np.log1p: op.LOG1P,
    np.logaddexp: op.LOGADDEXP,
    np.sin: op.SIN,
    np.cos: op.COS,
    special.erf: op.ERF,
    special.erfc: op.ERFC,
    special.erfcx: op.ERFCX,
    special.log_ndtr: op.LOG_NDTR,
    np.minimum: op.MINIMUM,
    np.maximum: op.MAXIMUM,
    np.less: op.LESS,
    np.less_equal: op.LESS_EQUAL,
    np.equal: op.EQUAL,
    np.not_equal: op.NOT_EQUAL,
    PRODUCT: op.PRODUCT,
    QUOTIENT: op.MULTIPLY,
    WHERE: op.WHERE,
    MARK: op.COPY,
    LARGEST: op.COPY,
    STAIRS: op.STAIRS,
    TAKE: op.TAKE,
    WOFZ_IMAG: op.IMAGINARY,
    PARAMETER: op.PARAMETER,
    CONSTANT: op.CONSTANT,
    LOAD: op.LOAD,
}
_FUSED: dict[tuple[Operation, Operation], int] = {  # by inner and outer operation
    (np.multiply, np.add): op.MULTIPLY_ADD,
    (np.multiply, np.multiply): op.MULTIPLY_MULTIPLY,
    (np.subtract, np.multiply): op.SUBTRACT_MULTIPLY,
    (PRODUCT, np.add): op.PRODUCT_ADD,
    (PRODUCT, PRODUCT): op.PRODUCT_PRODUCT,
}
_COMPUTE = -1  # in place of an opcode: whichever the node's operation has
_FILL = -2  # likewise: a STORE to a buffer
_USES = (op.DOT, op.PRODUCT_DOT, op.LARGEST, op.STORE, op.COPY, _FILL)  # they make no rows
_SUMMED: dict[Operation, int] = {np.multiply: op.DOT, PRODUCT: op.PRODUCT_DOT}


class Inputs(NamedTuple):
    """The arrays that a tape reads."""

    numbers: list[int]  # of the arrays, in the order of their links
    varying: Collection[int] = ()  # those that differ between data sets


class _Step(NamedTuple):
    opcode: int
    subject: int  # the node that it computes or adds to, or the place that it writes
    reads: Sequence[int]


def _steady(graph: Graph, varying: Collection[int]) -> set[int]:
    """The nodes that are the same for every point and data set."""
    steady: set[int] = set()
    for node, (operation, *arguments) in enumerate(graph.nodes):
        if operation is LOAD:
            is_steady = arguments[0] not in varying
        elif operation in LEAVES:
            is_steady = operation is not PARAMETER
        else:
            is_steady = not mixes_rows(operation) and steady.issuperset(arguments)
        if is_steady:
            steady.add(node)
    return steady


def instruction_for(operation: Operation) -> tuple[int, ...]:
    """The opcode for an operation on rows, and then any words that it needs."""
    if operation in _OPCODES:
        return (_OPCODES[operation],)
    if operation is WOFZ_REAL:
        return op.CALL_COMPLEX, *loop_address(special.wofz, "D")
    return op.CALL, *loop_address(operation)


def _is_costly(operation: Operation) -> bool:
    return operation in SERIES or not (operation in CHEAP or operation in LEAVES)


class _Writer:
    """Emits instructions and hands out registers."""

    def __init__(self, graph: Graph, inputs: Inputs, known: dict[int, int]) -> None:
        self.graph, self.inputs, self.known = graph, inputs.numbers, known
        self.steady = _steady(graph, inputs.varying)
        self.code: list[list[int]] = [[0] * layout.FIELDS]
        self.scalars: dict[int, int] = {}  # node -> its register
        self.rows: dict[int, int] = {}  # likewise, within a pass
        self.buffers: dict[int, int] = {}  # node -> where all of its rows are stored
        self.spare: list[int] = []  # registers of rows that are free again
        self.used = layout.SCRATCH_BYTES  # bytes of the workspace

    def reserve(self, size: int) -> int:
        """The offset of that many new bytes of the workspace."""
        self.used += size
        return self.used - size

    def _new_buffer(self, size: int) -> int:
        return self.reserve(-(-DOUBLE * size // BYTES) * BYTES)

    def emit(self, opcode: int, target: int = 0, reads: Sequence[int] = (), *words: int) -> None:
        """Append an instruction that reads these nodes. The target fills the unused operands."""
        places = [self.rows[n] if n in self.rows else self.scalars[n] for n in reads]
        masks = [-(n in self.rows) for n in reads]
        rest = 3 - len(reads)
        fields = [opcode, target, *places, *[target] * rest, *masks, *[-1] * rest, *words, 0, 0]
        self.code.append(fields[: layout.FIELDS])

    def compute(self, node: int, target: int) -> None:
        """Append the instruction for a node's own operation."""
        operation, *arguments = self.graph.nodes[node]
        if node in self.known:
            self.emit(op.PARAMETER, target, (), self.known[node])
        elif node in self.buffers:
            self.emit(op.LOAD, target, (), 0, self.buffers[node])
        elif operation is LITERAL:
            self.emit(op.LITERAL, target, (), *struct.unpack("q", struct.pack("d", arguments[0])))
        elif operation is LOAD:
            self.emit(op.LOAD, target, (), self.inputs.index(arguments[0]))
        elif operation in LEAVES:
            self.emit(_OPCODES[operation], target, (), arguments[0])
        else:
            opcode, *words = instruction_for(operation)
            self.emit(opcode, target, arguments, *words)

    def prepare(self, nodes: Iterable[int], only_fixed: bool = False) -> None:
        """Compute the scalars that the nodes need."""
        graph = self.graph
        unready: set[int] = set()
        there = self.scalars.keys() | self.buffers.keys()
        for node in reach(graph, nodes, lambda n: n in there or n in self.known):
            operation, *arguments = graph.nodes[node]
            if node in self.scalars or node in self.buffers or operation is DOMAIN:
                continue
            late = operation in (SUM, PARAMETER) or (
                operation not in LEAVES and not unready.isdisjoint(arguments)
            )
            if graph.is_rows[node] or operation is BUFFER or (only_fixed and late):
                unready.add(node)
            else:
                self.scalars[node] = self.reserve(BYTES)
                self.compute(node, self.scalars[node])
                if operation is WOFZ_REAL:
                    self.prepare([node + 1])  # the imaginary part, before it is overwritten

    def _fused(self, steps: list[_Step], targets: Collection[int]) -> list[_Step]:
        """The same steps, with a result that has one reader merged into that reader."""
        nodes, readers = self.graph.nodes, collections.Counter(n for s in steps for n in s.reads)
        plain = {step.subject: step for step in steps if step.opcode == _COMPUTE}
        fused = []
        for node in sorted(plain, reverse=True):
            reads = plain[node].reads if node in plain else ()
            for inner, other in (reads, reads[::-1]) if len(reads) == 2 else ():
                opcode = _FUSED.get((nodes[inner][0], nodes[node][0]))
                is_private = inner in plain and readers[inner] == 1 and inner not in targets
                if opcode and is_private and inner not in self.steady:
                    fused.append(_Step(opcode, node, (*plain.pop(inner).reads, other)))
                    del plain[node]
                    break
        return [*(step for step in steps if step.opcode != _COMPUTE), *plain.values(), *fused]

    def _additions(self, sums: list[int]) -> list[_Step]:
        """The steps that add a block's rows to each sum."""
        graph, steps = self.graph, []
        for node in sums:
            summand = graph.nodes[node][1]
            operation, *factors = graph.nodes[summand]
            if operation is LARGEST:
                steps.append(_Step(op.LARGEST, node, factors))
            elif operation in _SUMMED and graph.is_rows[summand]:
                steps.append(_Step(_SUMMED[operation], node, factors))
            else:
                steps.append(_Step(op.DOT, node, (summand, graph.one)))
        return steps

    def _placed(self, folds: Folds, starts: list[int]) -> tuple[dict[int, int], list[_Step]]:
        """The columns that are computed right where they are folded, and copies of the others."""
        targets: dict[int, int] = {}
        copies = []
        for start, columns in zip(starts, folds, strict=True):
            for place, node in enumerate(columns):
                if self.graph.is_rows[node] and node not in targets and node not in self.steady:
                    targets[node] = start + place * PITCH
                else:
                    copies.append(_Step(op.COPY, start + place * PITCH, (node,)))
        return targets, copies

    def transform(self, nodes: list[int]) -> None:
        """Apply one transform, for each of these nodes."""
        graph, places = self.graph, []
        for node in nodes:
            transform, *arguments = graph.nodes[node]
            self.buffers[node] = self._new_buffer(math.prod(transform.shape))
            places.append([self._place_in_memory(each) for each in (node, *arguments)])
        routine = transform.routine()
        graph.held += [routine, described := transform_calls.description(routine, places)]
        self.emit(op.TRANSFORM, self._new_buffer(np.size(places)), (), described.ctypes.data)

    def _place_in_memory(self, node: int) -> int:
        operation, number, *_ = self.graph.nodes[node]
        if operation is VECTOR:
            return transform_calls.POINT
        return ~self.inputs.index(number) if operation is LOAD else self.buffers[node]

    def _rows_for(self, roots: Iterable[int]) -> list[int]:
        """The nodes that a pass has to compute or load, for the rows of these."""
        graph = self.graph

        def is_there(node: int) -> bool:
            return (
                node in self.buffers or not graph.is_rows[node] or mixes_rows(graph.nodes[node][0])
            )

        return [node for node in reach(graph, roots, is_there) if graph.is_rows[node]]

    def _worth_keeping(self, roots: list[int], later: Iterable[int]) -> list[int]:
        """The costly rows of this pass that a later one would compute again. Only with transforms
        are the sizes known, so that there can be room for them."""
        nodes = self.graph.nodes
        if not self.graph.sizes:
            return []
        shared = set(self._rows_for(roots)) & set(self._rows_for(later)) - self.buffers.keys()
        shared |= {node + 1 for node in shared if nodes[node][0] is WOFZ_REAL}  # made with it
        return [node for node in sorted(shared) if _is_costly(nodes[node][0])]

    def _as_rows(self, node: int) -> int:
        """STORE copies whole blocks, so a scalar has to be spread over the rows first."""
        return node if self.graph.is_rows[node] else self.graph.add((MARK, node, node))

    def sweep(self, own: Pass, folds: Folds, stores: Sequence[int], later: Iterable[int]) -> None:
        """One pass over the rows of a domain. `later` are the rows that other passes will want."""
        graph, domain = self.graph, own.domain
        assert domain is not None
        sums = [node for node in own.nodes if graph.nodes[node][0] is SUM]
        steps = self._additions(sums)
        steps += [_Step(op.STORE, at, (self._as_rows(node),)) for at, node in enumerate(stores)]
        filled = {node: graph.nodes[node][1] for node in own.nodes if node not in sums}
        wanted = [*filled.values(), *(node for step in steps for node in step.reads)]
        filled |= {node: node for node in self._worth_keeping(wanted, later)}
        buffers = {node: self._new_buffer(graph.size_of(domain)) for node in filled}
        steps += [_Step(_FILL, buffers[n], (self._as_rows(rows),)) for n, rows in filled.items()]
        starts = [self.reserve(PITCH * len(columns)) for columns in folds]
        targets, copies = self._placed(folds, starts)
        steps += copies
        roots = [*targets, *(node for step in steps for node in step.reads)]
        origins = [graph.constant(-math.inf) if graph.is_largest(n) else graph.zero for n in sums]
        self.prepare([*origins, *roots])
        for node, origin in zip(sums, origins, strict=True):
            self.scalars[node] = self.reserve(BYTES)
            self.emit(op.COPY, self.scalars[node], (origin,))
        for node in self._rows_for(roots):
            operation, *arguments = graph.nodes[node]
            is_loaded = operation in LEAVES or node in self.buffers
            steps.append(_Step(_COMPUTE, node, () if is_loaded else arguments))
        steps = sorted(self._fused(steps, targets), key=self._order)
        once = sum(map(self._runs_once, steps))
        kept = {node for step in steps[once:] for node in step.reads if node in self.steady}
        targets |= {node: self.reserve(PITCH) for node in sorted(kept) if graph.is_rows[node]}

        _, number = graph.nodes[domain]
        size = number if number < 0 else layout.LINK_WORDS * len(self.inputs) + number
        begin = len(self.code)
        self.emit(op.BEGIN, begin + 1 + once, (), size)
        self._emit_steps(steps, targets)
        for start, columns in zip(starts, folds, strict=True):
            self.emit(op.FOLD, start, (), len(columns) - 1, self.reserve(BYTES * len(columns)))
        self.emit(op.END, 0, (), 0, begin + 1)
        self.code[begin][layout.SECOND_WORD] = len(self.code)
        self.rows.clear()
        self.buffers |= buffers
        for node in sums:
            if not graph.is_largest(node):
                self.emit(op.TOTAL, self.scalars[node])

    def _runs_once(self, step: _Step) -> bool:
        """Whether it computes rows that are the same for every point."""
        return step.opcode not in _USES and step.subject in self.steady

    def _order(self, step: _Step) -> tuple[bool, int, bool]:
        """What runs once comes first. Rows are used at once, which frees their register; and a sine
        and a cosine follow their argument, so that generated code reduces it only once."""
        follows = step.opcode in _USES or self.graph.nodes[step.subject][0] in (np.sin, np.cos)
        follows &= bool(step.reads)  # not if it is loaded from a buffer
        return not self._runs_once(step), max(step.reads) if follows else step.subject, follows

    def _emit_steps(self, steps: list[_Step], targets: dict[int, int]) -> None:
        """`targets` has the registers set aside for some nodes. The others share the spare ones."""
        last_read = {node: index for index, step in enumerate(steps) for node in step.reads}
        for index, (opcode, subject, reads) in enumerate(steps):
            finished = {n for n in reads if n in self.rows and last_read[n] == index}
            self.spare += [self.rows[node] for node in sorted(finished - targets.keys())]
            if opcode == op.STORE:
                self.emit(opcode, 0, reads, subject)
            elif opcode == _FILL:
                self.emit(op.STORE, 0, reads, 0, subject)
            elif opcode in _USES:
                self.emit(opcode, subject if opcode == op.COPY else self.scalars[subject], reads)
            else:
                if subject not in targets and not self.spare:
                    self.spare.append(self.reserve(PITCH))
                self.rows[subject] = targets[subject] if subject in targets else self.spare.pop()
                if opcode == _COMPUTE:
                    self.compute(subject, self.rows[subject])
                else:
                    self.emit(opcode, self.rows[subject], reads)


def write(graph: Graph, request: Request, inputs: Inputs, known: dict[int, int]) -> Ints:
    """The tape for a request. `known` places sums already computed among the parameters."""
    writer = _Writer(graph, inputs, known)
    writer.prepare([graph.zero, graph.one, *request.roots], only_fixed=True)
    restart = len(writer.code)

    passes, last = plan(graph, request, known), Pass(request.domain, [])
    if request.rows and passes and passes[-1].domain == request.domain:
        needed = reach(graph, request.rows, lambda n: mixes_rows(graph.nodes[n][0]))
        if not {*needed} & {*passes[-1].nodes}:
            last = passes.pop()
    for number, own in enumerate(passes):
        if own.domain is None:
            writer.transform(own.nodes)
        else:
            others = (p for p in (*passes[number + 1 :], last) if p.domain == own.domain)
            later = [graph.nodes[node][1] for other in others for node in other.nodes]
            writer.sweep(own, (), (), [*later, *request.rows])
    if request.rows:
        writer.sweep(last, request.folds, request.stores, ())
    writer.prepare(node for _, node in request.scalars)
    for place, node in request.scalars:
        writer.emit(op.EMIT, 0, (node,), place, place in request.added)

    header, *instructions = writer.code
    header[layout.LENGTH], header[layout.WORKSPACE] = len(writer.code), writer.used
    header[layout.RESTART], header[layout.CLEARS] = restart, not request.stores
    if any(instruction[layout.OPCODE] in op.BLOCKWISE for instruction in instructions):
        header[layout.BLOCKWISE] = blockwise.address()
    return np.array(writer.code, np.int64)
