"""The machine's instruction set. `layout` has the fields of an instruction."""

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
    SQRT,
    EXP,
    LOG,
    SINE,  # turned by a number of right angles
    COPY,
    ABSOLUTE,
    FLOOR,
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

# The machine tells the families of elementwise instructions apart by this order.
LAST_ARITHMETIC, LAST_FUSED, LAST_ELEMENTARY, LAST_CHOICE = PRODUCT, PRODUCT_PRODUCT, SINE, WHERE
