"""Python's built-in functions. `abs`, `pow` and `divmod` need no operation."""

from typing import Any

import plugfit as pf

from ..declare import declared
from . import loops as loops
from . import numbers as numbers
from . import reductions as reductions


@pf.hookimpl
def plugfit_operations() -> dict[str, Any]:
    return declared("builtins")
