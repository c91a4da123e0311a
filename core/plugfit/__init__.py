"""Parameter estimation for plain NumPy functions: best fit, errors and an honest verdict."""

from .batch.fit_many import fit_many
from .batch.fits import Fits
from .comparison import compare
from .config import run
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
from .progress import ProgressBar
from .propagation import ONE_SIGMA, Estimate
from .protocols import Model, Objective, Optimizer, Resampler, Values
from .registry import (
    REGISTRIES,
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
from .samples import Deletions, Samples
from .saving import load
from .table import read_table
from .verdict import Verdicts

__version__ = "0.1.0"

__all__ = [
    "ONE_SIGMA",
    "REGISTRIES",
    "Data",
    "DataObjective",
    "Deletions",
    "Estimate",
    "FitWarning",
    "Fits",
    "InputError",
    "Minimum",
    "Model",
    "ModelFailure",
    "Objective",
    "Optimizer",
    "PluginError",
    "Problem",
    "Progress",
    "ProgressBar",
    "Resampler",
    "Result",
    "Samples",
    "Values",
    "Verdicts",
    "as_model",
    "compare",
    "fit",
    "fit_joint",
    "fit_many",
    "hookimpl",
    "listed",
    "load",
    "load_errors",
    "minimize",
    "models",
    "objectives",
    "optimizers",
    "read_table",
    "readers",
    "register",
    "replaces",
    "resamplers",
    "rows_where",
    "run",
    "slope",
    "suggest",
    "unregister",
    "views",
]
