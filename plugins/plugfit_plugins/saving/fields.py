"""The attributes that a file holds under their own names. They are part of its format."""

from typing import Any

BATCH_FIELDS = (
    *("shape", "names", "engine", "values", "errors", "x", "x_errors"),
    *("doubts", "cost", "chi2", "dof", "p_value"),
)
SAMPLE_FIELDS = (
    *("draws", "method", "rule", "estimates", "names", "chain_count", "costs", "ess", "rhat"),
    *("failures", "flags", "notes", "details", "seed", "divergences"),
)
RESULT_FIELDS = (
    *("ok", "converged", "flags", "notes", "names", "x", "covariance", "cost", "chi2", "dof"),
    *("p_value", "log_likelihood", "fitted_parameters", "points", "chi2_by_dataset", "roles"),
    *("scatter_is_estimated", "evaluations", "engine", "engine_cause", "optimizers", "details"),
)
# Beside those that have a value for each row.
DATA_FIELDS = ("sigma_formula", "covariance", "support", "edges", "open_ends", "omitted")
ESTIMATE_FIELDS = ("value", "error", "low", "high", "level")


def as_tuples(item: Any) -> Any:
    """A file holds tuples as lists."""
    return tuple(map(as_tuples, item)) if isinstance(item, list) else item
