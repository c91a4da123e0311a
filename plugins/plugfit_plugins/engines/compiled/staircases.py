"""A model that rounds a parameter may move in steps so fine that it seems smooth. Its derivatives
are then wrong, where differences over many steps are right."""

import numpy as np

from plugfit.cost import Evaluator
from plugfit.kernels import Floats

# A step as a share of a value; the slopes that are averaged over it; and the share of the change
# that they may miss, where a staircase's miss all of it.
_LONG_STEP, _SAMPLES, _MOST_MISSED = 0.01, 17, 0.2


def slopes_hold(evaluator: Evaluator, start: Floats) -> bool:
    """Whether the derivatives foretell the change over a long step. They do where a fraction makes
    up for what was rounded away, but not on a staircase, however fine."""
    for move in np.diag(_LONG_STEP * np.where(start == 0, 1.0, np.abs(start))):
        rows = evaluator.jacobians(start + np.outer(np.linspace(-1, 1, _SAMPLES), move))
        change, foretold = rows[-1, -1] - rows[0, -1], 2 * move @ rows[:, :-1].mean(axis=0)
        if not np.linalg.norm(change - foretold) <= _MOST_MISSED * np.linalg.norm(change):
            return False
    return True
