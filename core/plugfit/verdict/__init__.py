"""Judge points, whichever optimizer found them. These names are for authors of checks."""

from .checks import PATTERNED, Check, Finding
from .curvature import NEAR
from .doubts import (
    AT_BOUND,
    BAD_DATA,
    CONSTANT,
    DEGENERATE,
    DOUBTS,
    FAILED,
    FEW_POINTS,
    NO_FREEDOM,
    NOT_AT_MINIMUM,
    NOT_PARABOLIC,
    OTHER,
    SADDLE,
    UNCONVERGED,
    UNDETERMINED,
    UNEVEN,
    UNEXPLAINED,
)
from .measure import examined
from .plan import IMPOSSIBLE, plan_for
