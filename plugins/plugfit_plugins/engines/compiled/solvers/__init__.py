"""Transforms that solve a problem by iteration: an ODE, an integral, a root, a matrix function.

Most are given one of the user's functions, such as a right-hand side. That *inner function* is
recorded apart from the model, and gets machine code of its own, which the solver's kernel calls.
The kernel carries the derivatives by eight parameters at a time along with the values.

    inner          record an inner function; `elements` takes its arrays apart into numbers
    inner_graph    its derivatives, and the places at which it jumps
    generated      its machine code
    base           what every solver's transform is, and how its kernel finds its arguments
    duals          arrays of values with their derivatives, in a kernel
    dual_matrices  products of square ones
    jacobian       an inner function's derivatives by its state
    elimination    linear systems
    ode            initial value problems
    quadrature     integrals
    roots          roots, in a bracket or from a guess
    exponential    the matrix exponential
    eigen          the eigenvalues and vectors of a symmetric matrix
    evaluator      second derivatives and the tolerance, for a recording that holds a solver
    reference      the plain call that such a recording is compared with
"""
