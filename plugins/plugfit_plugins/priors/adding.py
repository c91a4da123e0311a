"""`objective + function`: the same as giving the function as the keyword `penalty`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import plugfit as pf
from plugfit.inputs import Expression, Joint, Penalised, members_of
from plugfit.protocols import OfParameters


class WithPenalties(Penalised):
    """A fit takes it apart again, so that the penalties count as no data."""

    kind = "deviance"

    def __init__(self, objective: pf.Objective, penalties: Sequence[OfParameters]) -> None:
        self.objective, self.penalties = objective, penalties
        self.parameters = objective.parameters

    def terms(self, values: pf.Values) -> Any:
        """The objective's, squared if they are residuals, and then the penalties'."""
        own = Joint(members_of(self.objective)).terms(values)
        parts = [np.abs(own) ** 2 if self.objective.kind == "residuals" else own]
        for source in self.penalties:
            parts.append(np.ravel(Expression.of(source, values, "The penalty").function(values)))
        return np.concatenate(parts)


def added(a: Any, b: Any) -> Any:
    """The sum of two operands, of which one is or holds a penalty."""
    objectives: list[Any] = []
    penalties: list[OfParameters] = []
    for operand in a, b:
        if isinstance(operand, Penalised):
            objectives.append(operand.objective)
            penalties += operand.penalties
        elif isinstance(operand, type):
            return NotImplemented
        elif hasattr(operand, "terms"):
            objectives.append(operand)
        elif callable(operand) or isinstance(operand, str):
            penalties.append(operand)
        else:
            return NotImplemented
    return WithPenalties(sum(objectives[1:], objectives[0]), penalties)
