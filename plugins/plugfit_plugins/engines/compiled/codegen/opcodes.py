"""The instructions of a tape. `layout` has their fields."""

# Those that work lane by lane. `arithmetic` says what each does.
(
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    PRODUCT,  # a*b, where 0 times anything is 0
    MULTIPLY_ADD,  # a*b + c; this and the next four are two of the above in one instruction
    MULTIPLY_MULTIPLY,
    SUBTRACT_MULTIPLY,
    PRODUCT_ADD,
    PRODUCT_PRODUCT,
    SQRT,
    EXP,
    LOG,
    LOG1P,
    LOGADDEXP,
    SIN,
    COS,
    ERF,
    ERFC,
    ERFCX,
    LOG_NDTR,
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
    DOT,  # adds the block's sum of a*b to the target's lanes
    PRODUCT_DOT,  # the same with PRODUCT
) = range(33)

# Those that take a whole block at once. They are in `blockwise`.
(
    STAIRS,  # how many of c rising edges are at or below a; they are the constants from number b
    TAKE,  # the constant of number a + b
    CALL,  # a ufunc's loop; the operand after its inputs is the target again
    CALL_COMPLEX,  # gives the real part and leaves the imaginary one for IMAGINARY
    IMAGINARY,
    LARGEST,  # raises the target to the block's largest value
    FOLD,  # a block of [J r] into the output's triangular factor
    TRANSFORM,  # calls a routine on whole buffers, outside any pass; `transform_calls` has how
) = BLOCKWISE = range(100, 108)

# Those that move numbers, or steer.
(
    PARAMETER,
    CONSTANT,
    LITERAL,
    LOAD,  # a block of an input; or of a buffer, whose place in the workspace is the second word
    STORE,  # a block of rows to the output; or likewise to a buffer
    TOTAL,  # adds up the target's lanes
    EMIT,  # a scalar to the output; if the second word is set, it is added to what is there
    # A pass over a domain, by blocks. Its word is the link of the size, or the size, negated. With
    # one block, later points skip to the target.
    BEGIN,
    END,
) = range(200, 209)

FIRST_BLOCKWISE, LAST_BLOCKWISE = STAIRS, TRANSFORM
