"""Where things lie in the arrays of integers that the machine reads.

A kernel takes only plain arrays, so each field has its place named here.
"""

from ...lanes import DOUBLE
from ...qr import BLOCK

# A tape has a row for each instruction. Its target and operands are registers: offsets in bytes
# into a workspace. A register holds a block of rows, and has the mask -1; or a scalar in one set of
# lanes, and has the mask 0. Offsets within it are masked, so that one loop serves both.
OPCODE, TARGET, A, B, C, MASK_A, MASK_B, MASK_C, WORD, SECOND_WORD = range(10)
FIELDS = SECOND_WORD + 1  # the two words mean what the opcode wants

# Its first row is a header.
WORKSPACE = 0  # the doubles that its registers need
SCRATCH = 1  # the offset of the scratch area
RESTART = 2  # the first instruction that has to run again for another point
CLEARS = 3  # whether the output has to start as zeros

# The links tie a tape to its data. They hold two words for each input, then each domain's size.
ADDRESS = 0  # of the input's rows in the first data set
SET_STRIDE = 1  # the bytes from one data set to the next; 0 if they all share it
LINK_WORDS = 2

# The scratch area holds the arguments of a ufunc's C loop, at these offsets.
LOOP_OPERANDS = 0
LOOP_STEPS = 4 * DOUBLE
LOOP_COUNT = 8 * DOUBLE
COMPLEX_VALUES = 16 * DOUBLE
COMPLEX = 2 * DOUBLE  # the size of one of those
SCRATCH_BYTES = COMPLEX_VALUES + COMPLEX * BLOCK
