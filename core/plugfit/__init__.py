"""Parameter estimation for plain NumPy functions: the best fit, its errors and an honest verdict."""

from .data import Data
from .engine import slope
from .errors import FitWarning, InputError, ModelFailure, PluginError, listed, rows_where, suggest
from .fitting import fit, fit_joint, minimize
from .hooks import hookimpl, replaces
from .ledger import Progress
from .model import as_model
from .objective import DataObjective
from .part import Minimum
from .problem import Problem
from .propagation import Estimate
from .protocols import Model, Objective, Optimizer, Resampler, Values
from .registry import (
    load_errors,
    models,
    objectives,
    optimizers,
    readers,
    register,
    resamplers,
    unregister,
    views,
)
from .result import Result
from .samples import Samples
from .verdict import Verdicts

__version__ = "0.1.0"

__all__ = [
    "Data",
    "DataObjective",
    "Estimate",
    "FitWarning",
    "InputError",
    "Minimum",
    "Model",
    "ModelFailure",
    "Objective",
    "Optimizer",
    "PluginError",
    "Problem",
    "Progress",
    "Resampler",
    "Result",
    "Samples",
    "Values",
    "Verdicts",
    "as_model",
    "fit",
    "fit_joint",
    "hookimpl",
    "listed",
    "load_errors",
    "minimize",
    "models",
    "objectives",
    "optimizers",
    "readers",
    "register",
    "replaces",
    "resamplers",
    "rows_where",
    "slope",
    "suggest",
    "unregister",
    "views",
]
