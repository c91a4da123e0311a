"""The record of one call made with stand-ins: a flat list of nodes, and the data they read."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..derivatives.rules import KNOWN
from ..nodes import (
    BOOLEANS,
    CHEAP,
    CONSTANT,
    DOMAIN,
    LARGEST,
    LEAVES,
    LINEAR,
    LITERAL,
    LOAD,
    MARK,
    PARAMETER,
    PLACEHOLDER,
    STACK,
    STAIRS,
    SUM,
    TAKE,
    UNFINISHED,
    VECTOR,
    WHERE,
    Node,
    Operation,
    mixes_rows,
    read_by,
)
from ..transforms.base import Transform
from ..transforms.picking import Slice, picked
from ..untraceable import Untraceable
from .complex import TracedComplex, complex_call, is_complex
from .dtypes import is_double, typed_call
from .flow import Flow
from .handlers import HANDLERS
from .rows import is_in_loop, lifted
from .standin import DOUBLE, Move, Shape, StandIn, on_values
from .traced import Traced

Array = np.ndarray[Any, Any]
# A longer recording comes from a Python loop over rows, and takes longer to compile than to fit.
_MOST_NODES, _MORE_PER_PARAMETER = 5000, 50
_FEW_ROWS = 256  # on which a slow function of the data costs less than tracing again
# Whole and half powers up to these become products: of a variable, and of the data alone.
_HIGHEST_POWER, _HIGHEST_POWER_OF_DATA = 16, 6
_VARIABLE = (PARAMETER, PLACEHOLDER, STACK, LINEAR, VECTOR, MARK, UNFINISHED)
_UNROLL = 2000  # nodes that a sum over an array of parameters may be unrolled into
_FEW_ELEMENTS = 24  # of an array of parameters. Up to so many, a tape treats each as a scalar


class LinearMap(NamedTuple):
    """A LINEAR node stands for (matrix @ members)[rows], or without a matrix members[rows]."""

    matrix: Array | None
    members: Array  # nodes of parameters and constants, all different
    rows: Array  # in the shape of the array


def _same_memory(a: Array, b: Array) -> bool:
    if not (a.size == b.size and a.dtype == b.dtype and a.flags.c_contiguous):
        return False
    return bool(b.flags.c_contiguous and a.ctypes.data == b.ctypes.data)


def _is_frozen(array: Array) -> bool:
    owner = array if array.base is None else array.base
    is_owner = type(owner) is np.ndarray and owner.base is None
    return bool(is_owner and array.flags.c_contiguous and not owner.flags.writeable)


class Recorder:
    """Collects nodes. Two calls with equal `nodes` differ only in constants, arrays and sizes."""

    has_looked = False  # whether the values of an array have steered the recording
    has_transforms = False
    has_rounded = False  # a parameter, or looked one up among edges; see `staircases`
    flow = Flow()
    most_nodes: float = _MOST_NODES

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.constants: list[float] = []
        self.arrays: list[Array] = []
        self.sizes: list[int] = []  # of the domains
        self.stacks: list[Array] = []
        self.linear_maps: list[LinearMap] = []
        self.batches: dict[int, Array] = {}  # array number -> its values in every data set
        self.dtypes: dict[int, np.dtype[Any]] = {}  # of the nodes that are not doubles
        self.looked_at: set[int] = set()  # the numbers of the arrays that have steered it
        self.tolerances: list[int] = []  # the places of its solvers' among the constants
        self._are_variable: list[bool] = []  # for the first nodes, as far as has been asked
        self.overwritten: list[Array] = []  # plain arrays that a stand-in was to be written to

    def add(self, node: Node) -> int:
        """Append a node, and give its number."""
        nodes = self.nodes
        count = len(nodes)
        if count > self.most_nodes:
            raise Untraceable(f"it takes over {self.most_nodes} operations, as loops over rows do")
        nodes.append(node)
        return count

    def constant(self, number: float) -> int:
        """The node for a number."""
        self.constants.append(number)
        return self.add((CONSTANT, len(self.constants) - 1))

    def typed(self, new: Traced, dtype: np.dtype[Any]) -> Traced:
        """Give a new node the dtype that it has in NumPy."""
        if dtype != DOUBLE:
            self.dtypes[new.node] = dtype
        return new

    def domain(self, size: int) -> int:
        """The node for the rows of an array of this size."""
        if size not in self.sizes:
            self.sizes.append(size)
        return self.add((DOMAIN, self.sizes.index(size)))

    def parameters(self, count: int) -> list[Traced]:
        """A stand-in for each free parameter."""
        self.most_nodes = _MOST_NODES + _MORE_PER_PARAMETER * count
        return [Traced(self, self.add((PARAMETER, index))) for index in range(count)]

    def for_part(self, size: int, batches: dict[int, Array]) -> "Recorder":
        """An empty recording of so many rows, with these constants and arrays and some more."""
        part = Recorder()
        part.constants, part.sizes, part.most_nodes = self.constants, [size], math.inf
        part.arrays = [*self.arrays, *(batch[0] for batch in batches.values())]
        part.batches = self.batches | batches
        return part

    def load(self, array: Array, batch: Array | None = None) -> Any:
        """A stand-in for an array. `batch` holds its values in every data set, along axis 0."""
        if array.dtype.kind == "c":
            parts = (np.real, np.imag)
            pair = [self.load(f(array), None if batch is None else f(batch)) for f in parts]
            return TracedComplex(self, *pair)
        if batch is not None:
            self.batches[len(self.arrays)] = batch
        elif array.size == 1 or (array.size and not any(array.strides)):
            return self.typed(Traced(self, self.constant(array.item(0)), array.shape), array.dtype)
        self.arrays.append(array)
        loaded = Traced(self, self.add((LOAD, len(self.arrays) - 1)), array.shape)
        return self.typed(loaded, array.dtype)

    def stack(self, nodes: Array) -> Traced:
        """An array whose elements are the given scalar nodes."""
        if nodes.size and (nodes.size == 1 or nodes.min() == nodes.max()):
            return Traced(self, int(nodes.flat[0]), nodes.shape)
        self.stacks.append(nodes)
        stacked = Traced(self, self.add((STACK, len(self.stacks) - 1)), nodes.shape)
        return (
            self.typed(stacked, self.dtypes.get(nodes.flat[0], DOUBLE)) if nodes.size else stacked
        )

    def operand(self, item: Any) -> Any:
        """A stand-in for anything that NumPy would take as an array."""
        if isinstance(item, StandIn):
            if item.recorder is not self:
                raise Untraceable("it keeps an array from an earlier call")
            return item.out_of_loop() if item.is_row else item
        if type(item) in (float, int):
            return Traced(self, self.constant(item))
        if (rows := self.flow.collected(item)) is not item:
            return rows
        if isinstance(item, np.ma.MaskedArray):
            raise Untraceable("it uses a masked array")
        array = np.asarray(item)
        if any(np.may_share_memory(array, stale) for stale in self.overwritten):
            raise Untraceable("it writes a parameter into a plain array, and reads that again")
        if array.dtype.kind in "biufc":
            return self.load(array if _is_frozen(array) else array.copy())  # it may change later
        if array.dtype.kind != "O" or not any(isinstance(cell, StandIn) for cell in array.flat):
            raise Untraceable(f"it mixes a parameter with values of type {array.dtype}")
        cells = [self.operand(cell) for cell in array.flat]
        if not array.shape:
            return cells[0]
        if all(type(cell) is Traced and not cell.extent for cell in cells):
            dtype = np.result_type(*{cell.dtype for cell in cells})
            cells = [self.operand(cell.astype(dtype, copy=False)) for cell in cells]
            return self.stack(np.array([cell.node for cell in cells]).reshape(array.shape))
        return np.stack(cells).reshape(array.shape + cells[0].shape)

    def handled(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Record a NumPy function by its handler."""
        if self.flow.has_rows and any(map(is_in_loop, (*args, *kwargs.values()))):
            return lifted(function, args, kwargs)
        return HANDLERS[id(function)](*args, **kwargs)

    def call(self, ufunc: np.ufunc, *inputs: Any) -> Any:
        """Record an elementwise function, or compute it now if it is slow and sees only data."""
        if self.flow.has_rows and any(map(is_in_loop, inputs)):
            return lifted(ufunc, inputs, {})
        if any(map(is_complex, inputs)):
            return complex_call(self, ufunc, inputs)
        if ufunc in BOOLEANS or not any(map(is_double, inputs)):
            return typed_call(self, ufunc, inputs)
        return self.call_on_doubles(ufunc, *inputs)

    def call_on_doubles(self, ufunc: np.ufunc, *inputs: Any) -> Traced:
        """As `call`, for a ufunc whose result is a double."""
        if ufunc is np.power and isinstance(inputs[1], float | int | np.number):
            base, exponent = inputs[0], float(inputs[1])
            if exponent * 2 % 1 == 0:
                highest = _HIGHEST_POWER if self.is_variable(base) else _HIGHEST_POWER_OF_DATA
                if abs(exponent) <= highest:
                    return self.apply(ufunc, base, Traced(self, self.add((LITERAL, exponent))))
        if ufunc in CHEAP or (ufunc in KNOWN and any(map(self.is_variable, inputs))):
            return self.apply(ufunc, *inputs)
        if ufunc in KNOWN and ufunc is not np.power and max(map(np.size, inputs)) <= _FEW_ROWS:
            return self.apply(ufunc, *inputs)  # a recording that has not looked can be reused
        return self.operand(on_values(ufunc, inputs, {}))

    def apply(self, operation: Operation, *inputs: Any) -> Traced:
        """Record an operation as it is, with its inputs broadcast together."""
        operands = [self.operand(item) for item in inputs]
        extents = [operand.extent for operand in operands if operand.extent]
        shape: Shape = extents[0] if extents else ()
        if any(extent != shape for extent in extents):
            shape = np.broadcast_shapes(*(operand.shape for operand in operands))
            operands = [operand.gathered().spread(shape) for operand in operands]
        return Traced(self, self.add((operation, *[operand.node for operand in operands])), shape)

    def transformed(self, transform: Transform, arguments: Sequence[Any]) -> Traced:
        """Record a transform of real arrays."""
        self.has_transforms = True
        node = self.add((transform, *map(self._as_argument, arguments)))
        return Traced(self, node if transform.shape else self._only_row(node), transform.shape)

    def _as_argument(self, item: Any) -> int:
        array = self.operand(item).gathered()
        if self.nodes[array.node][0] not in LEAVES and not self.is_variable(array):
            array = self.operand(array.value())  # once, and not at every point
        return self.without_stacks(array.node)

    def _only_row(self, node: int) -> int:
        """An array of one element as a scalar."""
        return self.add((SUM, node, self.domain(1)))

    def window(self, array: Traced, first: int, shape: Shape) -> Traced:
        """The elements of an array from this flat place on, in this shape."""
        (operation, *arguments), count = self.nodes[array.node], math.prod(shape)
        if count == array.size:
            node = array.node
        elif isinstance(operation, Transform) and (part := operation.window(first, count)):
            node = self.add((part, *arguments))
        else:
            node = Slice((array.shape,), (count,), first)(array).node
        return Traced(self, self._only_row(node) if count == 1 else node, shape)

    def is_variable(self, item: Any) -> bool:
        """Whether it can change between evaluations."""
        if isinstance(item, list | tuple):
            return True
        if not isinstance(item, Traced):  # an array of objects may hold stand-ins
            return getattr(item, "dtype", None) == np.dtype(object)
        known = self._are_variable
        for operation, *arguments in self.nodes[len(known) : item.node + 1]:
            if operation in _VARIABLE or mixes_rows(operation):
                known.append(True)
            elif operation in LEAVES:
                known.append(operation is LOAD and arguments[0] in self.batches)
            else:
                known.append(any(known[argument] for argument in arguments))
        return known[item.node]

    def is_table(self, node: int) -> bool:
        """Whether a node is an array of data, as it was given."""
        return self.nodes[node][0] is LOAD and self.nodes[node][1] not in self.batches

    def has_stack(self, node: int) -> bool:
        """Whether a node reads an array of separate scalars."""
        return bool(self.stacks) and any(
            self.nodes[n][0] is STACK for n in read_by(self.nodes, [node])
        )

    def value(self, node: int, shape: Shape) -> Any:
        """Compute a node from the data. The recording then holds only for these data."""
        if self.is_variable(Traced(self, node)):
            raise Untraceable("it needs the value of a parameter")
        values: dict[int, Any] = {}
        self.has_looked = True
        for index in read_by(self.nodes, [node]):
            operation, *arguments = self.nodes[index]
            if operation is LOAD:
                values[index] = self.arrays[arguments[0]].reshape(shape)
                self.looked_at.add(arguments[0])
            elif operation is CONSTANT:
                values[index] = self.constants[arguments[0]]
            elif operation is LITERAL:
                values[index] = arguments[0]
            else:
                function = np.where if operation is WHERE else operation
                values[index] = function(*[values[argument] for argument in arguments])
            values[index] = np.asarray(values[index], self.dtypes.get(index, DOUBLE))
        return np.broadcast_to(values[node], shape)[()]

    def _rewritten(self, order: list[int], replace: Callable[[int, Operation, int], int]) -> int:
        """Repeat a computation on other arrays."""
        new: dict[int, int] = {}
        for node in order:
            operation, *arguments = self.nodes[node]
            if operation in (LOAD, STACK, LINEAR) or isinstance(operation, Transform):
                new[node] = replace(node, operation, arguments[0])
            elif operation in LEAVES or operation is SUM:
                new[node] = node
            else:
                moved = [new[argument] for argument in arguments]
                if operation is MARK and moved != arguments:
                    raise Untraceable("it rearranges x, whose errors need the slope at each point")
                new[node] = node if moved == arguments else self.add((operation, *moved))
            if node in self.dtypes:
                self.dtypes[new[node]] = self.dtypes[node]
        return new[order[-1]]

    def rearranged(self, array: Traced, move: Move) -> Any:
        """Index, reshape or broadcast a result, by doing so to the arrays that it came from."""
        shape = array.extent
        if array.is_stack():
            nodes = self.stacks[self.nodes[array.node][1]]
            return self.stack(np.asarray(move(nodes.reshape(shape))))
        moved_shape = np.shape(move(np.broadcast_to(np.False_, shape)))
        if not moved_shape and shape:
            self.flow.note_row_read()
        if not moved_shape and not self.is_variable(array):
            return move(array.value())

        def replace(node: int, operation: Operation, index: int) -> int:
            if isinstance(operation, Transform) or (operation is LOAD and index in self.batches):
                places = np.asarray(move(np.arange(math.prod(shape)).reshape(shape)))
                return int(picked(Traced(self, node, shape), places).node)
            if operation is STACK:
                return self.stack(np.asarray(move(self.stacks[index].reshape(shape)))).node
            if operation is LINEAR:
                old_map = self.linear_maps[index]
                return self._linear(
                    old_map._replace(rows=np.asarray(move(old_map.rows.reshape(shape))))
                )
            old = self.arrays[index].reshape(shape)
            new = np.asarray(move(old))
            if _same_memory(new, old):
                return node
            self.has_looked = True
            self.looked_at.add(index)
            return int(self.load(new).node)

        return Traced(
            self, self._rewritten(read_by(self.nodes, [array.node]), replace), moved_shape
        )

    def without_stacks(self, node: int) -> int:
        """The same rows, with each short array of scalars built by selecting on row numbers."""

        def replace(node: int, operation: Operation, index: int) -> int:
            if operation is not STACK:
                return node
            members, places = np.unique(self.stacks[index], return_inverse=True)
            if self._stay_an_array(members):
                return self._linear(LinearMap(None, members, places))
            which, rows = self.load(places.astype(float)).node, int(members[0])
            for place, member in enumerate(members[1:].tolist(), 1):
                chosen = self.add((np.equal, which, self.add((LITERAL, float(place)))))
                rows = self.add((WHERE, chosen, member, rows))
            return rows

        return (
            self._rewritten(read_by(self.nodes, [node]), replace) if self.has_stack(node) else node
        )

    def is_long_array(self, array: Traced) -> bool:
        """Whether it is computed, element by element, from a long array of parameters."""
        leaves = (self.nodes[node] for node in read_by(self.nodes, [array.node]))
        stacks = (self.stacks[leaf[1]] for leaf in leaves if leaf[0] is STACK)
        return any(self._stay_an_array(np.unique(stack)) for stack in stacks)

    def _stay_an_array(self, members: Array) -> bool:
        """Whether these scalars are many, and are free or fixed parameters."""
        kinds = {self.nodes[member][0] for member in members.tolist()}
        return (
            len(members) > _FEW_ELEMENTS and PARAMETER in kinds and kinds <= {PARAMETER, CONSTANT}
        )

    def _linear(self, linear_map: LinearMap) -> int:
        """The node for such an array. One of a single element has to be a scalar."""
        matrix, members, rows = linear_map
        if rows.size != 1:
            self.linear_maps.append(linear_map)
            return self.add((LINEAR, len(self.linear_maps) - 1))
        if matrix is None:
            return int(members[rows.item()])
        return int(self.total(self.stack(members) * matrix[rows.item()]).node)

    def long_product(self, matrix: Any, vector: Any) -> Traced | None:
        """matrix @ vector, if that is a matrix of data times a long array of parameters."""
        if not (type(vector) is Traced and vector.is_stack() and len(vector.shape) == 1):
            return None
        if is_complex(matrix) or matrix.shape[1:] != vector.shape or matrix.is_variable():
            return None
        members = self.stacks[self.nodes[vector.node][1]].ravel()
        if len(np.unique(members)) < len(members) or not self._stay_an_array(members):
            return None
        numbers = np.asarray(matrix.value(), float)
        if not np.isfinite(numbers).all():  # BLAS would spread a NaN from a row that is not used
            return None
        node = self._linear(LinearMap(numbers, members, np.arange(len(numbers))))
        return Traced(self, node, numbers.shape[:1])

    def largest(self, array: Traced) -> Traced:
        """The largest element."""
        array = array.gathered()
        marked = self.add((LARGEST, self.without_stacks(array.node)))
        node = self.add((SUM, marked, self.domain(array.size)))
        return self.typed(Traced(self, node), array.dtype)

    def stairs(self, x: Traced, edges: Array) -> Traced:
        """How many of the rising edges are at or below x."""
        return self.apply(STAIRS, x, self._table(edges), len(edges))

    def take(self, index: Traced, levels: Array) -> Traced:
        """levels[index], for an index from `stairs`."""
        return self.apply(TAKE, index, self._table(levels))

    def _table(self, numbers: Array) -> int:
        """Append them to the constants, and give the place of the first."""
        self.constants += numbers.tolist()
        return len(self.constants) - len(numbers)

    def total(self, array: Traced) -> Any:
        """The sum of all the elements."""
        if array.selection:
            chosen = self.apply(WHERE, array.selection.mask, array.in_place(), 0)
            array = self.typed(chosen, array.dtype)
        size = math.prod(array.extent)
        if not self.is_variable(array):
            return np.sum(array.value())
        if size == 1:
            return array.reshape(())
        # Unrolled, each term depends on few parameters, and so the derivatives are sparse.
        may_unroll = size and self.has_stack(array.node) and not self.linear_maps
        may_unroll = may_unroll and not self.is_long_array(array)
        if may_unroll and size * len(read_by(self.nodes, [array.node])) <= _UNROLL:
            flat = array.reshape(-1)  # by index: iterating would count as a loop of the user's
            return functools.reduce(np.add, (flat[place] for place in range(size)))
        node = self.add((SUM, self.without_stacks(array.node), self.domain(size)))
        return self.typed(Traced(self, node), array.dtype)
