"""The eigenvalues and vectors of each of a stack of symmetric matrices, by LAPACK.

Their derivatives are those of perturbation theory. With M = Vᵀ·dA·V, an eigenvalue moves by Mᵢᵢ,
and its vector by Σ Mᵢⱼ/(λᵢ − λⱼ)·vⱼ. Equal eigenvalues are taken to stay so, and do not mix.
"""

import math

import attrs
from numba.extending import get_cython_function_address

from plugfit.kernels import give_back, helper, kernel, machine_code_of

from ... import lanes
from ...lanes import load, load_one, spread, store, word_at
from ...vectors import BYTES, DOUBLE
from ..transforms.base import Routine
from .base import Solver, call_at, read_dual, write_dual, write_failure
from .dual_matrices import add_block_times, add_times_block
from .duals import blocks_for, borrow_vectors, dual_bytes, value_bytes

_EQUAL = 1e-12  # of the largest eigenvalue: a gap that is only rounding
_SCRATCH_BLOCKS = 4  # each of a matrix's derivatives: enough for `_perturb`, and for LAPACK
_PRODUCTS = 10  # of two matrices, that take as long as one solution
_LAPACK, _SIZE, _STACK, _WANTS_VECTORS, _IS_HERMITIAN = range(5)  # the routine's words
_WITH_VECTORS, _UPPER = ord("V"), ord("U")  # LAPACK sees the transpose


@attrs.frozen(cache_hash=True)
class Eigensystem(Solver):
    """Its one input is the stack, of which the lower triangles are read. Each result has the rising
    eigenvalues as its first row, and any vectors as the others.

    A Hermitian matrix comes as the real one of twice the size. Each eigenvalue then comes twice,
    with the vectors v and iv.
    """

    is_hermitian: bool

    @property
    def work(self) -> int:
        return _PRODUCTS * math.prod(self.shape[:-2]) * self.shape[-1] ** 3

    def own_routine(self) -> Routine:
        *stack, rows, size = self.shape
        name = "zheev" if self.is_hermitian else "dsyev"
        lapack = get_cython_function_address("scipy.linalg.cython_lapack", name)
        words = [lapack, size, math.prod(stack), rows > 1, self.is_hermitian]
        return Routine(machine_code_of(_eigensystems), words)


@kernel
def _eigensystems(table: int, directions: int, words: int) -> None:
    call, size, blocks = call_at(table, directions), word_at(words, _SIZE), blocks_for(directions)
    entries, wants_vectors = size * size, word_at(words, _WANTS_VECTORS) != 0
    length, results = dual_bytes(entries, blocks), size + entries * wants_vectors
    needed = length + dual_bytes(size, blocks) + _SCRATCH_BLOCKS * BYTES * entries
    memory, matrix = borrow_vectors(needed)
    values, scratch = matrix + length, matrix + length + dual_bytes(size, blocks)
    for number in range(word_at(words, _STACK)):
        lanes.clear(matrix, length)
        for i in range(size):
            for j in range(size):
                lower = number * entries + max(i, j) * size + min(i, j)
                read_dual(call, 0, lower, matrix, entries, i * size + j)
        is_solved = _by_lapack(words, matrix, values, size, scratch)
        for block in range(blocks):
            _perturb(matrix, values, size, block, wants_vectors, scratch)
        for place in range(results):
            if not is_solved:
                write_failure(call, number * results + place)
            elif place < size:
                write_dual(call, number * results + place, values, size, place)
            else:
                write_dual(call, number * results + place, matrix, entries, place - size)
    give_back(memory)


@helper
def _by_lapack(words: int, matrix: int, values: int, size: int, scratch: int) -> bool:
    """The matrix's rows become the vectors. Every argument is an address, as Fortran has it."""
    for place in range(size * size):
        if not math.isfinite(load_one(matrix + DOUBLE * place)):
            return False
    lapack, is_hermitian = word_at(words, _LAPACK), word_at(words, _IS_HERMITIAN) != 0
    rows = size // 2 if is_hermitian else size
    for place, word in enumerate((_WITH_VECTORS, _UPPER, rows, 3 * rows, 0)):
        store(scratch + DOUBLE * place, word)
    job, triangle, order = scratch, scratch + DOUBLE, scratch + 2 * DOUBLE
    room, failure, work = scratch + 3 * DOUBLE, scratch + 4 * DOUBLE, scratch + BYTES
    if not is_hermitian:
        lanes.call_address(
            lapack, (job, triangle, order, matrix, order, values, work, room, failure)
        )
        return word_at(failure, 0) == 0
    real_work, own = work + BYTES * size, work + 2 * BYTES * size
    _as_complex(matrix, own, rows)
    lanes.call_address(
        lapack, (job, triangle, order, own, order, values, work, room, real_work, failure)
    )
    _as_pairs(own, matrix, values, rows)
    return word_at(failure, 0) == 0


@helper
def _as_complex(matrix: int, columns: int, rows: int) -> None:
    """From [[Re, −Im], [Im, Re]], complex numbers by columns."""
    for i in range(rows):
        for j in range(rows):
            for part in range(2):
                entry = load_one(matrix + DOUBLE * (2 * rows * (i + rows * part) + j))
                store(columns + DOUBLE * (2 * (rows * j + i) + part), entry)


@helper
def _as_pairs(vectors: int, matrix: int, values: int, rows: int) -> None:
    """Write each complex vector v as the real rows for v and iv, and each eigenvalue twice."""
    for j in range(rows - 1, -1, -1):
        first, second = matrix + DOUBLE * 4 * rows * j, matrix + DOUBLE * (4 * rows * j + 2 * rows)
        for i in range(rows):
            at = vectors + 2 * DOUBLE * (rows * j + i)
            real, imag = load_one(at), load_one(at + DOUBLE)
            store(first + DOUBLE * i, real)
            store(first + DOUBLE * (rows + i), imag)
            store(second + DOUBLE * i, -imag)
            store(second + DOUBLE * (rows + i), real)
        store(values + DOUBLE * (2 * j + 1), load_one(values + DOUBLE * j))
        store(values + DOUBLE * 2 * j, load_one(values + DOUBLE * j))


@helper
def _perturb(
    matrix: int, values: int, size: int, block: int, wants_vectors: bool, scratch: int
) -> None:
    """Turn one block of the matrix's derivatives into those of the vectors and the eigenvalues."""
    block_bytes = BYTES * size * size
    change = matrix + value_bytes(size * size) + block_bytes * block
    half, mixing, columns = scratch, scratch + block_bytes, scratch + 2 * block_bytes
    lanes.clear(half, 2 * block_bytes)
    for i in range(size):
        for j in range(size):
            store(columns + DOUBLE * (j * size + i), load_one(matrix + DOUBLE * (i * size + j)))
    add_times_block(half, matrix, change, size)
    add_block_times(mixing, half, columns, size)
    largest = max(abs(load_one(values)), abs(load_one(values + DOUBLE * (size - 1))))
    for i in range(size):
        row = mixing + BYTES * size * i
        store(values + value_bytes(size) + BYTES * (size * block + i), load(row + BYTES * i))
        for j in range(size if wants_vectors else 0):
            gap = load_one(values + DOUBLE * i) - load_one(values + DOUBLE * j)
            factor = 1 / gap if abs(gap) > _EQUAL * largest else 0.0
            store(row + BYTES * j, load(row + BYTES * j) * spread(factor))
    if wants_vectors:
        lanes.clear(change, block_bytes)
        add_block_times(change, mixing, matrix, size)
