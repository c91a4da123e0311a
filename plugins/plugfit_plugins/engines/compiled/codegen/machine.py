"""The kernel that runs a tape for many parameter vectors and data sets, by blocks of rows.

It is an interpreter, so a new model needs no compilation. Each instruction works on a whole block,
which hides the cost of interpreting it. `opcodes` lists the instructions, `layout` their fields.
"""

import functools

from plugfit.kernels import In1, In2, IntsIn1, IntsIn2, Out3, borrow, give_back, inlined, kernel

from ... import lanes
from ...lanes import BYTES, DOUBLE, load, load_one, spread, start_of, store
from ...qr import BLOCK, fold_block
from . import layout
from . import opcodes as op
from .elementary import exp, log, sine

Operands = tuple[int, int, int, int, int, int]  # the addresses a, b and c, then their masks


@kernel
def run(
    code: IntsIn2,
    links: IntsIn1,
    constants: In1,
    points: In2,
    sets: IntsIn1,
    chunk: int,
    out: Out3,
) -> None:
    """Fill out[i] from points[i] and data set sets[i] (set 0 where `sets` is too short).

    With a positive `chunk`, sets[i] numbers a run of that many rows instead. This is only the
    dispatch, with the state of the pass over the rows; the work is in the steps below.
    """
    workspace = borrow((code[0, layout.WORKSPACE] + lanes.WIDTH,))
    base = lanes.whole_lanes(start_of(workspace))
    scratch, width = base + code[0, layout.SCRATCH], DOUBLE * out.shape[1] * out.shape[2]
    for item in range(out.shape[0]):
        output = start_of(out) + item * width
        if code[0, layout.CLEARS]:
            for i in range(0, width, DOUBLE):
                store(output + i, 0.0)
        data_set = sets[item] if item < len(sets) else 0
        # The block has `rows` rows from `row`, in `span` bytes. Outside a pass it is one scalar.
        row = stop = size = 0
        rows, span = 1, BYTES
        following = code[0, layout.RESTART] if item else 1
        while following < code.shape[0]:
            at, following = following, following + 1
            opcode, word = code[at, layout.OPCODE], code[at, layout.WORD]
            to, operands = base + code[at, layout.TARGET], _operands(code, at, base)
            a, _, _, mask_a, _, _ = operands
            if opcode <= op.LAST_ARITHMETIC:
                _arithmetic(opcode, to, operands, span)
            elif opcode <= op.LAST_FUSED:
                _fused_arithmetic(opcode, to, operands, span)
            elif opcode <= op.LAST_ELEMENTARY:
                _elementary(opcode, to, a, word, span)
            elif opcode <= op.LAST_CHOICE:
                _choice(opcode, to, operands, span)
            elif opcode == op.DOT:
                _add_products(to, operands, rows, span)
            elif opcode == op.PARAMETER:
                store(to, spread(points[item, word]))
            elif opcode == op.CONSTANT:
                store(to, spread(constants[word]))
            elif opcode == op.LITERAL:
                store(scratch, word)
                store(to, spread(load_one(scratch)))
            elif opcode == op.LOAD:
                _load_block(to, links, word, 0 if chunk else data_set, row, rows, span)
            elif opcode == op.BEGIN or opcode == op.END:
                if opcode == op.BEGIN:
                    size, row = links[word], data_set * chunk
                    stop = min(size, row + chunk) if chunk else size
                    if item and not chunk and 0 < size <= BLOCK:
                        following = to - base  # the rows that no parameter changes are still there
                else:
                    row += BLOCK
                if (row < stop) == (opcode == op.END):  # the next block, or past an empty pass
                    following = code[at, layout.SECOND_WORD]
                rows = min(BLOCK, stop - row) if row < stop else 1
                span = lanes.whole_lanes(DOUBLE * rows)
            elif opcode == op.TOTAL:
                store(to, spread(lanes.total(load(to))))
            elif opcode == op.LARGEST:
                _raise_to_largest(to, a, mask_a, rows)
            elif opcode == op.STAIRS:
                _stairs(to, operands, constants, span)
            elif opcode == op.EMIT:
                store(output + DOUBLE * word, load_one(a))
            elif opcode == op.STORE:
                lanes.copy_rows(a, output + DOUBLE * (word * size + row), rows)
            elif opcode == op.FOLD:
                fold_block(to, rows, word, output, scratch)
            else:
                extra = code[at, layout.SECOND_WORD]
                _call_ufunc(opcode, to, operands, word, extra, scratch, rows, span)
    give_back(workspace)


@inlined
def _operands(code: IntsIn2, at: int, base: int) -> Operands:
    a, b, c = base + code[at, layout.A], base + code[at, layout.B], base + code[at, layout.C]
    return a, b, c, code[at, layout.MASK_A], code[at, layout.MASK_B], code[at, layout.MASK_C]


# Each common instruction has a loop of its own, so that no row pays for a branch.
@inlined
def _arithmetic(opcode: int, to: int, operands: Operands, span: int) -> None:
    a, b, _, ma, mb, _ = operands
    i = 0
    if opcode == op.PRODUCT:
        while i < span:
            store(to + i, load(a + (i & ma)) & load(b + (i & mb)))
            i += BYTES
    elif opcode == op.MULTIPLY:
        while i < span:
            store(to + i, load(a + (i & ma)) * load(b + (i & mb)))
            i += BYTES
    elif opcode == op.ADD:
        while i < span:
            store(to + i, load(a + (i & ma)) + load(b + (i & mb)))
            i += BYTES
    elif opcode == op.SUBTRACT:
        while i < span:
            store(to + i, load(a + (i & ma)) - load(b + (i & mb)))
            i += BYTES
    else:
        while i < span:
            store(to + i, load(a + (i & ma)) / load(b + (i & mb)))
            i += BYTES


@inlined
def _fused_arithmetic(opcode: int, to: int, operands: Operands, span: int) -> None:
    a, b, c, ma, mb, mc = operands
    i = 0
    if opcode == op.MULTIPLY_ADD:
        while i < span:
            store(to + i, load(a + (i & ma)) * load(b + (i & mb)) + load(c + (i & mc)))
            i += BYTES
    elif opcode == op.MULTIPLY_MULTIPLY:
        while i < span:
            store(to + i, load(a + (i & ma)) * load(b + (i & mb)) * load(c + (i & mc)))
            i += BYTES
    elif opcode == op.SUBTRACT_MULTIPLY:
        while i < span:
            store(to + i, (load(a + (i & ma)) - load(b + (i & mb))) * load(c + (i & mc)))
            i += BYTES
    elif opcode == op.PRODUCT_ADD:
        while i < span:
            store(to + i, (load(a + (i & ma)) & load(b + (i & mb))) + load(c + (i & mc)))
            i += BYTES
    else:
        while i < span:
            store(to + i, (load(a + (i & ma)) & load(b + (i & mb))) & load(c + (i & mc)))
            i += BYTES


@inlined
def _elementary(opcode: int, to: int, a: int, quarter_turns: int, span: int) -> None:
    i = 0
    if opcode == op.EXP:
        while i < span:
            store(to + i, exp(load(a + i)))
            i += BYTES
    elif opcode == op.LOG:
        while i < span:
            store(to + i, log(load(a + i)))
            i += BYTES
    elif opcode == op.SINE:
        while i < span:
            store(to + i, sine(load(a + i), float(quarter_turns)))
            i += BYTES
    else:
        while i < span:
            store(to + i, lanes.sqrt(load(a + i)))
            i += BYTES


@inlined
def _choice(opcode: int, to: int, operands: Operands, span: int) -> None:
    """These are rarer, so they share one loop, which is quicker to compile. COPY stores a."""
    a, b, c, ma, mb, mc = operands
    i = 0
    while i < span:
        u, v = load(a + (i & ma)), load(b + (i & mb))
        if opcode == op.WHERE:
            u = lanes.select(u, v, load(c + (i & mc)))
        elif opcode == op.ABSOLUTE:
            u = lanes.absolute(u)
        elif opcode == op.FLOOR:
            u = lanes.floor(u)
        elif opcode == op.MINIMUM:
            u = lanes.select(u != u, u, lanes.select(u < v, u, v))
        elif opcode == op.MAXIMUM:
            u = lanes.select(u != u, u, lanes.select(v < u, u, v))
        elif opcode == op.LESS:
            u = u < v
        elif opcode == op.LESS_EQUAL:
            u = u <= v
        elif opcode == op.EQUAL:
            u = u == v
        elif opcode == op.NOT_EQUAL:
            u = u != v
        store(to + i, u)
        i += BYTES


@inlined
def _add_products(to: int, operands: Operands, rows: int, span: int) -> None:
    a, b, _, ma, mb, _ = operands
    whole = DOUBLE * rows & -BYTES
    even = odd = spread(0.0)  # two sums, so that neither waits for the other
    i = 0
    while i < whole:
        even, odd = odd, even + (load(a + (i & ma)) & load(b + (i & mb)))
        i += BYTES
    if i < span:
        products = load(a + (i & ma)) & load(b + (i & mb))
        even = even + (products & (lanes.places(i // DOUBLE) < rows))
    store(to, load(to) + (even + odd))


@inlined
def _load_block(
    to: int, links: IntsIn1, number: int, data_set: int, row: int, rows: int, span: int
) -> None:
    link = layout.LINK_WORDS * number
    first = links[link + layout.ADDRESS] + data_set * links[link + layout.SET_STRIDE]
    source = first + DOUBLE * row
    store(to + span - BYTES, spread(load_one(source)))  # so that no spare lane holds rubbish
    lanes.copy_rows(source, to, rows)


@inlined
def _raise_to_largest(to: int, source: int, mask: int, rows: int) -> None:
    top = load_one(to)
    for j in range(rows):
        value = load_one(source + (DOUBLE * j & mask))
        top = value if value > top or value != value else top
    store(to, spread(top))


@inlined
def _stairs(to: int, operands: Operands, table: In1, span: int) -> None:
    """Find each row's level by bisection among the edges."""
    a, b, c, _, _, _ = operands
    first, count = int(load_one(b)), int(load_one(c))
    for i in range(0, span, DOUBLE):
        x, place, width = load_one(a + i), first, count
        while width > 1:
            half = width >> 1
            place += half * (table[place + half - 1] <= x)
            width -= half
        store(to + i, table[place + count - 1])


@inlined
def _call_ufunc(
    opcode: int,
    to: int,
    operands: Operands,
    loop: int,
    extra: int,
    scratch: int,
    rows: int,
    span: int,
) -> None:
    """CALL and CALL_COMPLEX, and IMAGINARY, which fetches what the latter has left."""
    a, b, c, ma, mb, mc = operands
    values, stride = scratch + layout.COMPLEX_VALUES, DOUBLE
    if opcode == op.IMAGINARY:
        for j in range(span // DOUBLE):
            store(to + DOUBLE * j, load_one(values + layout.COMPLEX * min(j, rows - 1) + DOUBLE))
        return
    if opcode == op.CALL_COMPLEX:  # which works in place
        for j in range(rows):
            store(values + layout.COMPLEX * j, load_one(a + (DOUBLE * j & ma)))
            store(values + layout.COMPLEX * j + DOUBLE, load_one(b + (DOUBLE * j & mb)))
        a, b, ma, mb, stride = values, values, -1, -1, layout.COMPLEX
    addresses, steps = scratch + layout.LOOP_OPERANDS, scratch + layout.LOOP_STEPS
    for j, (operand, mask) in enumerate(((a, ma), (b, mb), (c, mc), (to, -1))):
        store(addresses + DOUBLE * j, operand)
        store(steps + DOUBLE * j, stride & mask)
    store(scratch + layout.LOOP_COUNT, rows)
    lanes.call_loop(loop, addresses, scratch + layout.LOOP_COUNT, steps, extra)
    if opcode == op.CALL_COMPLEX:
        for j in range(rows):
            store(to + DOUBLE * j, load_one(values + layout.COMPLEX * j))
    for j in range(rows, span // DOUBLE):  # so that no spare lane holds rubbish
        store(to + DOUBLE * j, load_one(to))


@kernel
def address_of(array: In1) -> int:
    """Where an array's data begin. This is several times quicker than `array.ctypes.data`."""
    return start_of(array)


@functools.cache
def machine_address() -> int:
    """Of `run`, for `plugfit.kernels.run_tape`."""
    run._compile_for_args()  # type: ignore[attr-defined]
    (compiled,) = run.overloads.values()  # type: ignore[attr-defined]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))
