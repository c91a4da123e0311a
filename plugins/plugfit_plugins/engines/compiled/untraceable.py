"""The one way that any stage of this engine gives up."""

from plugfit.cost import Unsupported


class Untraceable(Unsupported):
    """The function does something that cannot be recorded, differentiated or run from a tape.

    The message becomes `result.engine_cause`, so write it as "it branches on a parameter".
    """


class RowsTooCostly(Untraceable):
    """The derivatives of each row are out of reach. Those of their total may not be."""
