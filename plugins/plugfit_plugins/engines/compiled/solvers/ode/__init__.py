"""Initial value problems, with the forward sensitivities of their solutions.

The sensitivities take the same steps as the solution, so they are its exact derivatives.

    transform        what is recorded, and the machine code that it needs
    system           the arrays of one solution
    integration      the loop over the steps
    dormand_prince   the explicit method
    rosenbrock       the stiff method
    stiffness        when to change between the two
    error_control    what error a step may have
    switches         where the right-hand side jumps or bends
    outputs          the solution at the wanted times
"""
