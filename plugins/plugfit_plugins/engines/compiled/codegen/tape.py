"""Turn chosen nodes of a graph into instructions for the machine."""

import collections
import itertools
import math
import struct
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from plugfit.kernels import Ints

from ...qr import PITCH
from ...vectors import BYTES
from ..derivatives.graph import Graph
from ..nodes import (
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
    STAIRS,
    SUM,
    TAKE,
    WHERE,
    WOFZ_IMAG,
    WOFZ_REAL,
    Operation,
)
from . import blockwise, layout
from . import opcodes as op
from .loops import loop_address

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
    np.sin: op.SIN,
    np.cos: op.COS,
    special.erf: op.ERF,
    special.erfc: op.ERFC,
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
_USES = (op.DOT, op.PRODUCT_DOT, op.LARGEST, op.STORE, op.COPY)  # they make no rows of their own
_SUMMED: dict[Operation, int] = {np.multiply: op.DOT, PRODUCT: op.PRODUCT_DOT}

Folds = Sequence[Sequence[int]]  # the columns of [J r]; a second list is for imaginary parts


class Request(NamedTuple):
    """What a tape computes. Rows are those of `domain`."""

    domain: int
    scalars: Sequence[tuple[int, int]] = ()  # (place in the output, node)
    folds: Folds = ()  # their factor starts the output
    stores: Sequence[int] = ()  # one row of the output each


class Inputs(NamedTuple):
    """The arrays that a tape reads."""

    numbers: list[int]  # of the arrays, in the order of their links
    varying: Collection[int] = ()  # those that differ between data sets


class Pass(NamedTuple):
    """One pass over the rows of a domain, and the SUM nodes that it finds."""

    domain: int
    sums: list[int]


def _reach(graph: Graph, nodes: Iterable[int], stop: Callable[[int], bool]) -> list[int]:
    """The nodes and what they read, in order, without going past those for which `stop` holds."""
    found = set(nodes)
    pending = list(found)
    while pending:
        node = pending.pop()
        operation, *arguments = graph.nodes[node]
        if operation not in LEAVES and not stop(node):
            pending += [argument for argument in arguments if argument not in found]
            found.update(arguments)
    return sorted(found)


def _roots(request: Request) -> list[int]:
    scalars = (node for _, node in request.scalars)
    return [*scalars, *itertools.chain(*request.folds), *request.stores]


def plan(graph: Graph, request: Request, known: Iterable[int] = ()) -> list[Pass]:
    """Group the sums into passes over the rows, as few as their dependence on each other allows."""
    done = set(known)
    needs: dict[int, frozenset[int]] = {}
    waiting: dict[int, frozenset[int]] = {}
    for node in _reach(graph, _roots(request), done.__contains__):
        operation, *arguments = graph.nodes[node]
        if operation in LEAVES or node in done:
            needs[node] = frozenset()
        elif operation is SUM:
            waiting[node], needs[node] = needs[arguments[0]], frozenset([node])
        else:
            needs[node] = frozenset().union(*(needs[argument] for argument in arguments))
    passes = []
    while waiting:
        domain_of = {node: graph.nodes[node][2] for node in waiting}
        ready = [node for node, needed in waiting.items() if needed <= done]
        unfinished = {domain_of[node] for node in waiting.keys() - ready}
        domain = min((domain_of[node] for node in ready), key=unfinished.__contains__)
        passes.append(Pass(domain, [node for node in ready if domain_of[node] == domain]))
        done.update(passes[-1].sums)
        waiting = {node: needed for node, needed in waiting.items() if node not in done}
    return passes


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
            is_steady = operation is not SUM and steady.issuperset(arguments)
        if is_steady:
            steady.add(node)
    return steady


class _Writer:
    """Emits instructions and hands out registers."""

    def __init__(self, graph: Graph, inputs: Inputs, known: dict[int, int]) -> None:
        self.graph, self.inputs, self.known = graph, inputs.numbers, known
        self.steady = _steady(graph, inputs.varying)
        self.code: list[list[int]] = [[0] * layout.FIELDS]
        self.scalars: dict[int, int] = {}  # node -> its register
        self.rows: dict[int, int] = {}  # likewise, within a pass
        self.spare: list[int] = []  # registers of rows that are free again
        self.used = layout.SCRATCH_BYTES  # bytes of the workspace

    def reserve(self, size: int) -> int:
        """The offset of that many new bytes of the workspace."""
        self.used += size
        return self.used - size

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
        elif operation is LITERAL:
            self.emit(op.LITERAL, target, (), *struct.unpack("q", struct.pack("d", arguments[0])))
        elif operation is LOAD:
            self.emit(op.LOAD, target, (), self.inputs.index(arguments[0]))
        elif operation in LEAVES:
            self.emit(_OPCODES[operation], target, (), arguments[0])
        elif operation in _OPCODES:
            self.emit(_OPCODES[operation], target, arguments)
        elif operation is WOFZ_REAL:
            self.emit(op.CALL_COMPLEX, target, arguments, *loop_address(special.wofz, "D"))
        else:
            self.emit(op.CALL, target, arguments, *loop_address(operation))

    def prepare(self, nodes: Iterable[int], only_fixed: bool = False) -> None:
        """Compute the scalars that the nodes need."""
        graph = self.graph
        unready: set[int] = set()
        for node in _reach(graph, nodes, lambda n: n in self.scalars or n in self.known):
            operation, *arguments = graph.nodes[node]
            if node in self.scalars or operation is DOMAIN:
                continue
            late = operation in (SUM, PARAMETER) or (
                operation not in LEAVES and not unready.isdisjoint(arguments)
            )
            if graph.is_rows[node] or (only_fixed and late):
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

    def sweep(self, domain: int, sums: list[int], folds: Folds, stores: Sequence[int]) -> None:
        """One pass over the rows of a domain."""
        graph, steps = self.graph, self._additions(sums)
        steps += [_Step(op.STORE, place, (node,)) for place, node in enumerate(stores)]
        starts = [self.reserve(PITCH * len(columns)) for columns in folds]
        targets, copies = self._placed(folds, starts)
        steps += copies
        roots = [*targets, *(node for step in steps for node in step.reads)]
        origins = [graph.constant(-math.inf) if graph.is_largest(n) else graph.zero for n in sums]
        self.prepare([*origins, *roots])
        for node, origin in zip(sums, origins, strict=True):
            self.scalars[node] = self.reserve(BYTES)
            self.emit(op.COPY, self.scalars[node], (origin,))
        for node in _reach(graph, roots, lambda n: not graph.is_rows[n]):
            if graph.is_rows[node]:
                operation, *arguments = graph.nodes[node]
                steps.append(_Step(_COMPUTE, node, () if operation in LEAVES else arguments))
        steps = sorted(self._fused(steps, targets), key=self._order)
        once = sum(map(self._runs_once, steps))
        kept = {node for step in steps[once:] for node in step.reads if node in self.steady}
        targets |= {node: self.reserve(PITCH) for node in sorted(kept) if graph.is_rows[node]}

        _, number = graph.nodes[domain]
        begin, size_link = len(self.code), layout.LINK_WORDS * len(self.inputs) + number
        self.emit(op.BEGIN, begin + 1 + once, (), size_link)
        self._emit_steps(steps, targets)
        for start, columns in zip(starts, folds, strict=True):
            self.emit(op.FOLD, start, (), len(columns) - 1, self.reserve(BYTES * len(columns)))
        self.emit(op.END, 0, (), 0, begin + 1)
        self.code[begin][layout.SECOND_WORD] = len(self.code)
        self.rows.clear()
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
        return not self._runs_once(step), max(step.reads) if follows else step.subject, follows

    def _emit_steps(self, steps: list[_Step], targets: dict[int, int]) -> None:
        """`targets` has the registers set aside for some nodes. The others share the spare ones."""
        last_read = {node: index for index, step in enumerate(steps) for node in step.reads}
        for index, (opcode, subject, reads) in enumerate(steps):
            finished = {n for n in reads if n in self.rows and last_read[n] == index}
            self.spare += [self.rows[node] for node in sorted(finished - targets.keys())]
            if opcode == op.STORE:
                self.emit(opcode, 0, reads, subject)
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
    # STORE copies whole blocks, so a scalar has to be spread over the rows first.
    stores = [n if graph.is_rows[n] else graph.add((MARK, n, n)) for n in request.stores]
    request = request._replace(stores=stores)
    writer, roots = _Writer(graph, inputs, known), _roots(request)
    writer.prepare([graph.zero, graph.one, *roots], only_fixed=True)
    restart = len(writer.code)

    passes, last_sums = plan(graph, request, known), []
    if request.folds or stores:
        needed = _reach(graph, roots[len(request.scalars) :], lambda n: graph.nodes[n][0] is SUM)
        if passes and passes[-1].domain == request.domain and not {*needed} & {*passes[-1].sums}:
            last_sums = passes.pop().sums
    for domain, sums in passes:
        writer.sweep(domain, sums, (), ())
    if request.folds or stores:
        writer.sweep(request.domain, last_sums, request.folds, stores)
    writer.prepare(node for _, node in request.scalars)
    for place, node in request.scalars:
        writer.emit(op.EMIT, 0, (node,), place)

    header, *instructions = writer.code
    header[layout.LENGTH], header[layout.WORKSPACE] = len(writer.code), writer.used
    header[layout.RESTART], header[layout.CLEARS] = restart, not stores
    if any(instruction[layout.OPCODE] in op.BLOCKWISE for instruction in instructions):
        header[layout.BLOCKWISE] = blockwise.address()
    return np.array(writer.code, np.int64)
