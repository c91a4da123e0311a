"""A simplified graph in which each subexpression exists once, and its derivatives.

Derivatives are found by reverse mode, and are themselves nodes of the graph. So they share
subexpressions with the function, and can be differentiated again.
"""

import contextlib
import heapq
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..nodes import (
    BOOLEANS,
    BUFFER,
    CHOICES,
    DOMAIN,
    KINKS,
    LARGEST,
    LEAVES,
    LITERAL,
    LOAD,
    MARK,
    PARAMETER,
    PLACEHOLDER,
    PRODUCT,
    QUOTIENT,
    SLOPE,
    STEPS,
    SUM,
    UNFINISHED,
    VECTOR,
    WOFZ_IMAG,
    WOFZ_REAL,
    Node,
    Operation,
    read_by,
)
from ..tracing.recorder import Recorder
from ..tracing.traced import Traced
from ..transforms.base import Transform
from ..untraceable import Untraceable
from .rules import PARTIALS, REWRITES

_COMMUTING = (np.add, np.multiply, PRODUCT)
_JUMPS = STEPS | BOOLEANS | {np.remainder, np.fmod, np.ceil, np.sign, np.heaviside}
# Operations on two literals that are done at once.
_FOLDED: dict[Operation, np.ufunc] = {np.add: np.add, np.subtract: np.subtract}
_FOLDED |= {np.multiply: np.multiply, PRODUCT: np.multiply}
# A longer chain of comparisons closes in on a smooth function, whose slope it does not have.
_LONGEST_CHAIN = 12
ALL_PARAMETERS = -1  # in `depends`: every bit is set, for what reads the VECTOR
_BY_MARK = -1  # in place of a parameter's number: a derivative by a MARK node


def _steered_by_errors_in_x(nodes: Sequence[Node]) -> set[int]:
    """With errors in x the objective searches too, and takes care of those derivatives itself. Its
    nodes follow from a slope, or from asking again and again where the model is finite."""
    steered: set[int] = set()
    after_asking: set[int] = set()
    for number, (operation, *arguments) in enumerate(nodes):
        if operation in LEAVES:
            continue
        asks, has_asked = operation is np.isfinite, not after_asking.isdisjoint(arguments)
        if asks or has_asked:
            after_asking.add(number)
        if operation is SLOPE or (asks and has_asked) or not steered.isdisjoint(arguments):
            steered.add(number)
    return steered


class Graph(Recorder):
    """A recorder that rewrites what it is given into the machine's few operations.

    `sizes` are those of the domains. Only a recording with transforms has them in its structure.
    """

    most_nodes = math.inf  # derivatives are added on demand, when it is too late to fall back

    def __init__(self, sizes: Sequence[int] = ()) -> None:
        super().__init__()
        self.sizes = list(sizes)
        self.held: list[object] = []  # what its tapes point to
        self.is_rows: list[bool] = []  # for each node: whether it varies by row
        self.depends: list[int] = []  # for each node: a bit for each parameter that it reads
        self.kinked = 0  # the parameters that reach a kink or a jump
        self.has_choices = False  # kinks, jumps or branches, also of the data alone
        self._has_jumps = False
        self._steps: set[int] = set()  # the nodes that jump as the parameters change
        self._counts_steps = True
        self._numbers: dict[Node, int] = {}
        self._gradients: dict[int, dict[int, int]] = {}
        self._log_arguments: set[int] = set()  # see `stop_at_logs`
        self._differentiating = False
        self.zero, self.one = self.constant(0), self.constant(1)

    def absorb(self, nodes: tuple[Node, ...], outputs: tuple[int, ...]) -> list[int]:
        """Take in what the outputs of a recording depend on, and return their new numbers."""
        self._has_jumps = any(node[0] in _JUMPS for node in nodes)
        new: dict[int, int] = {}
        steered = _steered_by_errors_in_x(nodes)
        for old in read_by(nodes, outputs, whole=True):
            operation, *arguments = node = nodes[old]
            if operation is UNFINISHED:
                raise Untraceable("it reads an array while it fills that row by row")
            if operation is PLACEHOLDER:
                raise Untraceable("it keeps what a solver has given to its function")
            self._counts_steps = old not in steered
            new[old] = self.add(
                node if operation in LEAVES else (operation, *map(new.get, arguments))
            )
        if self._has_jumps and self._longest_chain_of_steps() > _LONGEST_CHAIN:
            raise Untraceable("it searches by comparisons, as bisection does, which have no slope")
        return [new[output] for output in outputs]

    def _longest_chain_of_steps(self) -> int:
        """The most steps in the parameters of which each reads what the one before has chosen."""
        lengths: list[int] = []
        for node, (operation, *arguments) in enumerate(self.nodes):
            before = 0 if operation in LEAVES else max(lengths[argument] for argument in arguments)
            lengths.append(before + (node in self._steps))
        return max(lengths)

    def constant(self, number: float) -> int:
        """The node for a number. Here it is part of the structure."""
        return self._intern((LITERAL, float(number)))

    def domain(self, size: int) -> int:
        return self._intern((DOMAIN, self.sizes.index(size) if size in self.sizes else -size))

    def size_of(self, domain: int) -> int:
        """The number of a domain's rows, in a graph with transforms."""
        _, number = self.nodes[domain]
        return int(-number if number < 0 else self.sizes[number])

    def transformed(self, transform: Transform, arguments: Sequence[Any]) -> Traced:
        """Record a transform that a rule calls. Here no stand-in has a shape."""
        return Traced(self, self.add((transform, *(self.operand(a).node for a in arguments))))

    def is_variable(self, item: Any) -> bool:
        """A rule is recorded whole, so nothing is computed ahead."""
        return True

    def call(self, ufunc: np.ufunc, *inputs: Any) -> Any:
        """Record a ufunc that a rule calls."""
        return self.call_on_doubles(ufunc, *inputs)  # here a truth is 0.0 or 1.0

    def typed(self, new: Traced, dtype: np.dtype[Any]) -> Traced:
        """Every node here is a double."""
        return new

    def _literal(self, node: int) -> float | None:
        return self.nodes[node][1] if self.nodes[node][0] is LITERAL else None

    def _intern(self, node: Node) -> int:
        """The node's number. It is added only if the graph does not have it."""
        operation, *arguments = node
        if operation in _COMMUTING:
            node = (operation, *sorted(arguments))
        if node in self._numbers:
            return self._numbers[node]
        number = self._numbers[node] = super().add(node)
        depends = 1 << arguments[0] if operation is PARAMETER else 0
        depends = ALL_PARAMETERS if operation is VECTOR else depends
        rows = operation is LOAD or operation is MARK or operation is VECTOR
        if operation not in LEAVES:
            for argument in arguments:
                depends |= self.depends[argument]
                rows = rows or self.is_rows[argument]
        self.depends.append(depends)
        rows = rows and operation is not SUM and operation is not BUFFER
        self.is_rows.append(rows or isinstance(operation, Transform))
        if operation in KINKS and not self._differentiating:
            self.kinked |= depends
            is_step = operation in STEPS and not self._is_boolean(arguments[0])
            if is_step and depends and self._counts_steps:
                self._steps.add(number)
        if isinstance(operation, Transform) and operation.has_kinks:
            self.kinked |= depends
        self.has_choices |= operation in CHOICES and not self._differentiating
        if operation is WOFZ_REAL:
            self._intern((WOFZ_IMAG, number))  # the machine needs the two side by side
        return number

    def add(self, node: Node) -> int:
        """The number of a node that computes this, in simplified form."""
        operation, *arguments = node
        if operation in LEAVES:
            return self._intern(node)
        if isinstance(operation, Transform):
            return self._transform(operation, arguments)
        if operation in REWRITES:
            return int(REWRITES[operation](*(Traced(self, a) for a in arguments)).node)
        if operation is SLOPE:
            with self.differentiating():
                return self._sweep(*arguments).get(_BY_MARK, self.zero)
        return self._simplified(node)

    def _transform(self, transform: Transform, arguments: list[int]) -> int:
        """Scalar factors are taken out, so that a curve and its amplitude's column share one."""
        factor = self.one
        for place in transform.linear_in:
            scalar, arguments[place] = self.split(arguments[place])
            factor = self._times(factor, scalar)
        if factor == self.zero:
            return self.zero
        pairs = zip(arguments, transform.shapes, strict=True)
        stored = [self._in_memory(node, math.prod(shape)) for node, shape in pairs]
        return self._times(factor, self._intern((transform, *stored)))

    def _in_memory(self, node: int, size: int) -> int:
        operation = self.nodes[node][0]
        if operation is LOAD or operation is VECTOR or isinstance(operation, Transform):
            return node
        return self._intern((BUFFER, node, self.domain(size)))

    def unbuffered(self, node: int) -> int:
        """The rows that a transform's argument holds."""
        return int(self.nodes[node][1]) if self.nodes[node][0] is BUFFER else node

    @contextlib.contextmanager
    def differentiating(self) -> Iterator[None]:
        """Within it, 0 times anything is 0, and kinks are not noted."""
        was, self._differentiating = self._differentiating, True
        try:
            yield
        finally:
            self._differentiating = was

    def _simplified(self, node: Node) -> int:
        """Fold literals, drop identities, and turn powers and quotients into quicker forms."""
        operation, *arguments = node
        literals = [self._literal(argument) for argument in arguments]
        if operation in _FOLDED and None not in literals:
            return self.constant(_FOLDED[operation](*literals))
        if operation is np.power and literals[1] is not None and literals[1] * 2 % 1 == 0:
            return int(self._power(Traced(self, arguments[0]), literals[1]).node)
        if operation is np.power and self.is_rows[arguments[0]] and not self.is_rows[arguments[1]]:
            return self._real_power(*(Traced(self, argument) for argument in arguments))
        if operation is PRODUCT and any(number and math.isfinite(number) for number in literals):
            return self._intern((np.multiply, *arguments))  # which is the same here, and quicker
        if operation is np.multiply and self._differentiating:
            return self.product(*arguments)
        if operation is np.divide and literals[0] != 1:
            a, b = arguments
            # Multiplying is quicker, but its other rounding could tip a later comparison.
            is_reused = self.is_rows[a] and not (self.is_rows[b] and self.depends[b])
            if self._differentiating or (is_reused and not self._has_jumps):
                return self.add((np.multiply, a, self._intern((np.divide, self.one, b))))
        if operation is np.multiply and 1 in literals:
            return int(arguments[1] if literals[0] == 1 else arguments[0])
        if operation is np.add and 0 in literals:
            return int(arguments[1] if literals[0] == 0 else arguments[0])
        if operation is np.not_equal and literals[1] == 0 and self._is_boolean(arguments[0]):
            return int(arguments[0])
        return self._intern(node)

    def _is_boolean(self, node: int) -> bool:
        return self.nodes[node][0] in BOOLEANS

    def _power(self, base: Any, exponent: float) -> Any:
        """A whole or half power, by repeated squaring."""
        if exponent < 0:
            return 1 / self._power(base, -exponent)
        if exponent == 0:
            return Traced(self, self.one)
        if exponent <= 1:
            return base if exponent == 1 else np.sqrt(base)
        if exponent % 2 == 0:
            half = self._power(base, exponent / 2)
            return half * half
        return self._power(base, exponent - 1) * base

    def _real_power(self, base: Any, exponent: Any) -> int:
        """By exp and log, which its derivatives need too. It is right to |log of the result|
        ulps."""
        with self.differentiating():  # 0**0 is 1, and this has no kinks
            whole = np.floor(exponent)
            sign = np.where(whole == exponent, 1 - 2 * (whole - 2 * np.floor(whole / 2)), np.nan)
            size = np.exp(exponent * self._log_of_size(base.node))
            signs: Any = np.where(base < 0, sign, 1)
        return self._intern((np.multiply, signs.node, size.node))

    def _log_of_size(self, node: int) -> Any:
        """ln |node|. For data times or over a scalar, as in (x/x0)**b, the data's logarithm is
        taken apart: it is then the same at every point, and has no derivative."""
        operation, *arguments = self.nodes[node]
        if operation is np.multiply or operation is np.divide:
            scalar, rows = sorted(arguments, key=self.is_rows.__getitem__)
            if not self.is_rows[scalar] and not self.depends[rows]:
                first, second = (np.log(abs(Traced(self, argument))) for argument in arguments)
                return first + second if operation is np.multiply else first - second
        return np.log(abs(Traced(self, node)))

    def split(self, node: int) -> tuple[int, int]:
        """A node as a scalar factor and a factor that varies by row."""
        if not self.is_rows[node]:
            return node, self.one
        operation, *arguments = self.nodes[node]
        if operation is PRODUCT or operation is np.multiply:
            scalar, rows = sorted(arguments, key=self.is_rows.__getitem__)
            if not self.is_rows[scalar]:
                return scalar, rows
        return self.one, node

    def _times(self, a: int, b: int) -> int:
        if self.zero in (a, b):
            return self.zero
        if self.one in (a, b):
            return b if a == self.one else a
        return self.add((PRODUCT, a, b))

    def product(self, a: int, b: int) -> int:
        """a·b with the scalar factors gathered, so that they cost nothing per row."""
        (scalar_a, rows_a), (scalar_b, rows_b) = self.split(a), self.split(b)
        return self._times(self._times(scalar_a, scalar_b), self._times(rows_a, rows_b))

    def plus(self, a: int, b: int) -> int:
        """a + b, with a common factor that varies by row taken out."""
        (scalar_a, rows_a), (scalar_b, rows_b) = self.split(a), self.split(b)
        if rows_a == rows_b:
            return self._times(self.add((np.add, scalar_a, scalar_b)), rows_a)
        return self.add((np.add, a, b))

    def summed(self, node: int, domain: int) -> int:
        """The sum of a node over the rows of a domain, with its scalar factor taken out."""
        scalar, rows = self.split(node)
        return self._times(scalar, self._intern((SUM, rows, domain)))

    def is_largest(self, total: int) -> bool:
        """Whether a SUM node stands for the largest row."""
        _, summand, _ = self.nodes[total]
        return self.nodes[summand][0] is LARGEST

    def shares(self, total: int) -> int:
        """The derivative of a SUM node by each row. Rows that tie for the largest share it."""
        if not self.is_largest(total):
            return self.one
        _, marked, domain = self.nodes[total]
        is_top = self.add((np.equal, self.nodes[marked][1], total))
        return self.add((np.divide, is_top, self.summed(is_top, domain)))

    def _gradient_of_sum(self, total: int) -> dict[int, int]:
        _, summand, domain = self.nodes[total]
        shares, inner = self.shares(total), self.gradient(summand)
        return {j: self.summed(self.product(shares, part), domain) for j, part in inner.items()}

    def _gradient_of_transform(self, node: int) -> dict[int, int]:
        """Forward mode: the transform's own rule, for one parameter at a time."""
        transform, *stored = self.nodes[node]
        arguments = [*map(self.unbuffered, stored)]
        gradients, found = [*map(self.gradient, arguments)], {}
        result, *handles = (Traced(self, n) for n in (node, *arguments))
        for j in sorted({j for gradient in gradients for j in gradient}):
            slopes = [Traced(self, own[j]) if j in own else None for own in gradients]
            found[j] = self.operand(transform.derivative(result, handles, slopes)).node
        return found

    def _gradient_of_log(self, argument: int) -> dict[int, int]:
        """As quotients, which stay near 1 however large or small a density is."""
        inverse = self._intern((np.divide, self.one, argument))
        slopes = self.gradient(argument).items()
        return {j: self._intern((QUOTIENT, slope, inverse, argument)) for j, slope in slopes}

    def gradient(self, node: int) -> dict[int, int]:
        """The derivative of a node (row by row) by each parameter that it has one for."""
        if node not in self._gradients:
            with self.differentiating():
                self._gradients[node] = self._sweep(node)
        return self._gradients[node]

    def stop_at_logs(self) -> None:
        """From now on, differentiate the argument of each logarithm once, and use that as a whole.

        A likelihood's second derivatives then cost little more than the products of its density's
        first ones, where each would otherwise go through the whole density again.
        """
        self._log_arguments = {node[1] for node in self.nodes if node[0] is np.log}

    def _sweep(self, output: int, mark: int = -1) -> dict[int, int]:
        """Reverse mode, down to the parameters; or down to one MARK node."""
        adjoints, pending, found = {output: self.one}, [-output], dict[int, int]()
        while pending:
            node = -heapq.heappop(pending)
            adjoint = adjoints[node]
            operation, *arguments = self.nodes[node]
            ends: dict[int, int] = {}
            if node == mark:
                ends = {_BY_MARK: self.one}
            elif mark >= 0 and (node < mark or not self.is_rows[node]):
                continue
            elif operation is PARAMETER:
                ends = {arguments[0]: self.one}
            elif operation is SUM:
                ends = self._gradient_of_sum(node)
            elif isinstance(operation, Transform):
                if mark >= 0:
                    raise Untraceable("its errors in x need a slope through a table or a transform")
                ends = self._gradient_of_transform(node) if node == output else self.gradient(node)
            elif mark < 0 and node in self._log_arguments and node != output:
                ends = self.gradient(node)
            elif mark < 0 and operation is np.log and arguments[0] in self._log_arguments:
                ends = self._gradient_of_log(arguments[0])
            elif operation not in LEAVES and operation not in STEPS:
                for argument, partial in self.partials(node, mark >= 0):
                    if argument not in adjoints:
                        heapq.heappush(pending, -argument)
                    share = self.product(adjoint, partial)
                    adjoints[argument] = self.plus(adjoints.get(argument, self.zero), share)
            for key, part in ends.items():
                found[key] = self.plus(found.get(key, self.zero), self.product(adjoint, part))
        return {key: part for key, part in found.items() if part != self.zero}

    def partials(self, node: int, by_rows: bool) -> list[tuple[int, int]]:
        """Pairs of an argument that matters, and the node's derivative by it."""
        operation, *arguments = self.nodes[node]
        if operation is WOFZ_IMAG:
            arguments = list(self.nodes[arguments[0]][1:])
        handles, partials = [Traced(self, n) for n in (node, *arguments)], []
        for argument, rule in zip(arguments, PARTIALS[operation], strict=True):
            if self.is_rows[argument] if by_rows else self.depends[argument]:
                if rule is None:
                    raise Untraceable(f"{operation.__name__} has no derivative by its order")
                partials.append((argument, self.operand(rule(*handles)).node))
        return partials
