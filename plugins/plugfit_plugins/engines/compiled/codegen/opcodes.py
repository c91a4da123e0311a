"""The machine's instruction set.

An instruction is a row of integers: the opcode, a target, and three operands with a mask each.
Registers are byte offsets into a workspace. A register of rows has the mask -1; a scalar fills
one set of lanes and has the mask 0, so that one loop serves both.
"""

FIELDS = 10  # opcode, target, a, b, c, three masks, two words for the opcode's own use

(
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    PRODUCT,  # a*b, where 0 times anything is 0
    MULTIPLY_ADD,  # a*b + c; this and the next four are two of the above in one pass
    MULTIPLY_MULTIPLY,
    SUBTRACT_MULTIPLY,
    PRODUCT_ADD,
    PRODUCT_PRODUCT,
    COPY,
    ABSOLUTE,
    SQRT,
    FLOOR,
    EXP,
    LOG,
    SINE,  # turned by a number of right angles
    MINIMUM,
    MAXIMUM,
    LESS,
    LESS_EQUAL,
    EQUAL,
    NOT_EQUAL,
    WHERE,
    STAIRS,  # a step function of a; its c - 1 edges and c levels are the constants from number b
    CALL,  # a ufunc's loop; the operand after its inputs is the target again
    CALL_COMPLEX,  # gives the real part and leaves the imaginary one for IMAGINARY
    IMAGINARY,
    PARAMETER,
    CONSTANT,
    LITERAL,
    LOAD,  # a block of an input
    BEGIN,  # a pass over a domain, by blocks; with one block, later points skip to the target
    END,
    DOT,  # adds the block's sum of products to the target's lanes
    TOTAL,
    LARGEST,  # raises the target to the block's largest value
    EMIT,  # a scalar to the output
    STORE,  # a block of rows to the output
    FOLD,  # a block of [J r] into the output's triangular factor
) = range(40)
