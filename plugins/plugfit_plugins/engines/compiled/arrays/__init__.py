"""Long arrays of parameters, as in `z[county]` or `X @ b`, kept as arrays.

Each row then depends on a few *inputs*: some scalars, and its own entry of each such array. The
tapes differentiate by those alone, so their length does not grow with the number of parameters.
The inputs are linear in the parameters, and the chain rule through them is a scatter or a product
of matrices.

    inputs      those linear maps
    stages      a recording, cut at its sums into functions of such inputs
    evaluator   the chain rule through the stages
    factors     the triangular factor for many parameters, by LAPACK
"""
