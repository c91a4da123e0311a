"""An objective's terms as a plain function of the free parameters: what an engine is given."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, ModelFailure, mark_as_users, rows_where, shown
from ..inputs.joint import offers
from ..inputs.objective import DataObjective, data_of, model_of, rebuilt
from ..inputs.parameters import Parameters
from ..kernels import Floats
from ..protocols import Objective, Values

Function = Callable[[Any, Values], Any]  # of an objective and its parameter values
Batch = Mapping[str, Any]  # columns that vary between data sets, with those along the first axis

_DOUBLE = np.dtype(float)
_FAILURES = (ModelFailure, ArithmeticError, np.linalg.LinAlgError)
_DOMAIN_ERRORS = (
    "math domain error",
    "expected a positive input",
    "expected a nonnegative input",
    "f(a) and f(b) must have different signs",  # SciPy's, for a root's bracket
)


def terms_of(objective: Objective, values: Values) -> Any:
    """The usual `Terms.function`."""
    return objective.terms(values)


def one_set(objective: Objective, batch: Batch, index: int, omits: bool) -> tuple[Objective, Batch]:
    """The objective for one data set, and its weights; or if `omits`, without its rows of none."""
    if (omits or batch.keys() - {"weights"}) and (data := data_of(objective)) is not None:
        objective = rebuilt(objective, data.for_set(batch, index, omits))
    is_weighted = "weights" in batch and not omits
    return objective, {"weights": batch["weights"][index : index + 1]} if is_weighted else {}


class Terms(NamedTuple):
    """Call it with a vector for `function(objective, values)`, as a flat array of real numbers.

    Attributes:
        squared: whether the cost is the sum of their squares, or else their sum.
        names: the objective's own name for a parameter -> that in `parameters`, if they differ.
        batch: the columns that vary between data sets, and perhaps the rows' "weights".
        label: of the data set, in a joint fit.
    """

    objective: Objective
    parameters: Parameters
    function: Function
    squared: bool
    names: Mapping[str, str] | None
    batch: Batch
    label: str

    def weighted(self, terms: Any, weights: Any) -> Any:
        """With one data set's weights of the rows. A row of weight 0 gives 0, whatever it holds."""
        weights = weights.reshape(terms.shape)
        return np.where(weights > 0, terms * (np.sqrt(weights) if self.squared else weights), 0.0)

    @property
    def has_many_sets(self) -> bool:
        """Then a plain call needs `for_set` first."""
        return bool(self.batch.keys() - {"weights"}) or len(self.batch.get("weights", ())) > 1

    def for_set(self, index: int) -> "Terms":
        """For one data set of the batch."""
        objective, batch = one_set(self.objective, self.batch, index, omits=False)
        parameters = self.parameters.for_set(index)
        return self._replace(objective=objective, parameters=parameters, batch=batch)

    def values(self, vector: Any, fixed: Values | None = None) -> Values:
        """The parameters under the objective's own names, as from `Parameters.values`."""
        values = self.parameters.values(vector, fixed)
        return values if self.names is None else {own: values[n] for own, n in self.names.items()}

    def __call__(self, vector: Floats) -> Floats | None:
        """None where the model fails."""
        outcome = self._outcome(vector)
        return None if isinstance(outcome, Exception) else outcome

    def _outcome(self, vector: Floats) -> Floats | Exception:
        try:
            terms = self.function(self.objective, self.values(vector))
            # A user's function may hand out the same buffer each time.
            is_own = isinstance(self.objective, DataObjective)
            terms = np.asarray(terms) if is_own else np.array(terms)
        except Exception as error:
            is_outside_domain = type(error) is ValueError and str(error).startswith(_DOMAIN_ERRORS)
            if is_outside_domain or isinstance(error, _FAILURES):
                return error
            mark_as_users(error)
            if not isinstance(error, InputError):
                values = dict(zip(self.parameters.names, vector, strict=True))
                error.add_note(f"plugfit called it with {shown(values)}")
            raise
        if "weights" in self.batch:
            terms = self.weighted(terms, self.batch["weights"][0])
        if terms.dtype is _DOUBLE:
            return terms.ravel()
        if terms.dtype.kind == "c":
            terms = np.concatenate([terms.real.ravel(), terms.imag.ravel()])
        try:
            return terms.ravel().astype(float, copy=False)
        except (TypeError, ValueError):
            raise InputError(f"The function must return numbers, not {terms!r}.") from None

    def start_error(self, start: Floats) -> InputError:
        """The error that says why the cost is not finite at this start."""
        outcome, objective = self._outcome(start), self.objective
        subject = "The function" if model_of(objective) is None else "The model"
        if isinstance(outcome, Exception):
            why = f"{subject} raises {type(outcome).__name__} ({outcome})"
        elif (explain := offers(objective).explain) and (
            reason := explain(objective, self.values(start))
        ):
            why = reason
        elif np.isfinite(outcome).all():
            why = f"{subject} is so large that the cost overflows"
        else:
            rows = f" in {rows_where(~np.isfinite(outcome))}" if len(outcome) > 1 else ""
            why = f"{subject} is not finite{rows}"
        where = f" for {self.label}" if self.label else ""
        error = InputError(
            f"{why}{where} at the start {shown(self.parameters.values(start))}. Give a start at "
            "which it can be evaluated."
        )
        error.__cause__ = outcome if isinstance(outcome, Exception) else None
        return error
