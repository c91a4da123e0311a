"""Judge points, whichever optimizer found them. These names are for authors of checks."""

from .checks import PATTERNED, Check, Finding, FitKind
from .curvature import NEAR, examine
from .doubts import (
    AT_BOUND,
    AT_LOWER,
    AT_UPPER,
    BAD_DATA,
    CONSTANT,
    DEGENERATE,
    DOUBTS,
    FAILED,
    FEW_POINTS,
    NO_EFFECT,
    NO_FREEDOM,
    NOT_AT_MINIMUM,
    NOT_PARABOLIC,
    OTHER,
    SADDLE,
    TOO_FEW_POINTS,
    TOO_HIGH,
    TOO_LOW,
    TOO_NARROW,
    UNCONVERGED,
    UNDETERMINED,
    UNEVEN,
    UNEXPLAINED,
    UNFITTED,
)
from .measure import examined
from .plan import IMPOSSIBLE, plan_for
