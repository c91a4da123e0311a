"""SciPy's methods, and what each can use."""

import enum

import plugfit as pf


class Uses(enum.Flag):
    """What a method takes beside the cost."""

    NOTHING = 0
    GRADIENT = enum.auto()
    HESSIAN = enum.auto()
    BOUNDS = enum.auto()
    CONSTRAINTS = enum.auto()


LOCAL = {
    "nelder-mead": Uses.BOUNDS,
    "powell": Uses.NOTHING,  # with bounds it searches their whole width, and leaves the basin
    "cg": Uses.GRADIENT,
    "bfgs": Uses.GRADIENT,
    "newton-cg": Uses.GRADIENT | Uses.HESSIAN,
    "l-bfgs-b": Uses.GRADIENT | Uses.BOUNDS,
    "tnc": Uses.GRADIENT | Uses.BOUNDS,
    "cobyla": Uses.BOUNDS | Uses.CONSTRAINTS,
    "cobyqa": Uses.BOUNDS | Uses.CONSTRAINTS,
    "slsqp": Uses.GRADIENT | Uses.BOUNDS | Uses.CONSTRAINTS,
    "trust-constr": Uses.GRADIENT | Uses.HESSIAN | Uses.BOUNDS | Uses.CONSTRAINTS,
    "dogleg": Uses.GRADIENT | Uses.HESSIAN,
    "trust-ncg": Uses.GRADIENT | Uses.HESSIAN,
    "trust-exact": Uses.GRADIENT | Uses.HESSIAN,
    "trust-krylov": Uses.GRADIENT | Uses.HESSIAN,
}
GLOBAL = {  # those that use bounds need finite ones
    "basinhopping": Uses.CONSTRAINTS,
    "brute": Uses.BOUNDS,
    "differential_evolution": Uses.BOUNDS | Uses.CONSTRAINTS,
    "direct": Uses.BOUNDS,
    "dual_annealing": Uses.BOUNDS,
    "shgo": Uses.BOUNDS | Uses.CONSTRAINTS,
}
METHODS = LOCAL | GLOBAL


def known_method(name: str | None) -> str | None:
    """The method's name as it is spelt here, whatever its case and its hyphens."""
    if name is None:
        return None
    spellings = {method.replace("_", "-"): method for method in METHODS}
    if (key := str(name).lower().replace("_", "-")) not in spellings:
        raise pf.InputError(f"SciPy has no method {name!r}. {pf.suggest(name, METHODS)}")
    return spellings[key]


def default_method(is_constrained: bool) -> str:
    """The local method to use where none is named."""
    return "slsqp" if is_constrained else "l-bfgs-b"
