"""Steps of a recording in which a row depends on other rows: a convolution, a matrix, an FFT.

A tape stores a transform's arguments in buffers, calls its routine, and reads the result back as
rows. A derivative is the same transform of another buffer, so all of it runs inside one kernel.

    base           what a transform is: its shapes, its derivative and its routine
    callback       routines that are Python functions
    picking        slices and other rearrangements
    matrices       constant matrices, banded or sparse
    convolution    direct or by FFT; and recursive filters
    running_sums   sums along an axis
    fourier        the FFTs
    linalg         products, solutions and factors of matrices that hold parameters
    small_linalg   the same for small ones, without a call of Python
    matrix_of      the matrix that a linear one amounts to
    routines       a user's own function with its Jacobian
"""
