"""Where things lie in the arrays of integers that a tape is run from.

A kernel takes only plain arrays, so each field has its place named here.
"""

from typing import NamedTuple

from ...qr import BLOCK
from ...vectors import DOUBLE


class Instruction(NamedTuple):
    """A row of a tape.

    Its target and operands are registers: offsets in bytes into a workspace. A register holds a
    block of rows, and has the mask -1; or a scalar in one vector, and has the mask 0. Offsets
    within it are masked, so that one loop serves both. The words mean what the opcode wants.
    """

    opcode: int
    target: int
    a: int
    b: int
    c: int
    mask_a: int
    mask_b: int
    mask_c: int
    word: int
    second_word: int


OPCODE, TARGET, A, B, C, MASK_A, MASK_B, MASK_C, WORD, SECOND_WORD = range(10)  # their columns
FIELDS = SECOND_WORD + 1

# A tape's first row is a header.
LENGTH = 0  # its rows, the header among them. A tape to fall back on may follow in the same array
WORKSPACE = 1  # the bytes that its registers need
RESTART = 2  # the first instruction that has to run again for another point
CLEARS = 3  # whether the output has to start as zeros
BLOCKWISE = 4  # the address of `blockwise.execute`, if it has such instructions
MACHINE_CODE = 5  # the address of the function that was generated from it, or 0
ROWS_INTERPRETED = 6  # so far, which shows whether such a function would pay

# The links tie a tape to its data. They hold two words for each input, then each domain's size.
ADDRESS = 0  # of the input's rows in the first data set
SET_STRIDE = 1  # the bytes from one data set to the next; 0 if they all share it
LINK_WORDS = 2

# The workspace begins with scratch for the arguments of a ufunc's C loop, at these offsets.
LOOP_OPERANDS = 0
LOOP_STEPS = 4 * DOUBLE
LOOP_COUNT = 8 * DOUBLE
COMPLEX_VALUES = 16 * DOUBLE
COMPLEX = 2 * DOUBLE  # the size of one of those
PLACES = COMPLEX_VALUES + COMPLEX * BLOCK  # for STAIRS: an address for each row
SCRATCH_BYTES = PLACES + DOUBLE * BLOCK
