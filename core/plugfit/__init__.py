"""Parameter estimation for plain NumPy functions: best fit, errors and an honest verdict."""

from .clients import compare, groups, load, read_table, run
from .errors import FitWarning, InputError, ModelFailure, PluginError, listed, rows_where, suggest
from .fitting.entry import fit, fit_joint, fit_many, minimize
from .fitting.sampling import sample
from .inputs.data import Data
from .inputs.model import as_model
from .inputs.objective import DataObjective
from .optimizing.problem import Problem
from .optimizing.run_state import Progress
from .protocols import Model, Objective, Optimizer, Resampler, Values
from .registry.hooks import hookimpl, replaces
from .registry.lookup import (
    REGISTRIES,
    checks,
    engines,
    load_errors,
    models,
    objectives,
    operations,
    optimizers,
    readers,
    register,
    resamplers,
    tools,
    unregister,
    views,
)
from .results.fits import Fits
from .results.propagation import ONE_SIGMA, Estimate
from .results.result import Result
from .results.samples import Deletions, Samples
from .verdict.objections import Minimum
from .verdict.verdicts import Verdicts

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
    "Resampler",
    "Result",
    "Samples",
    "Values",
    "Verdicts",
    "as_model",
    "checks",
    "compare",
    "engines",
    "fit",
    "fit_joint",
    "fit_many",
    "groups",
    "hookimpl",
    "listed",
    "load",
    "load_errors",
    "minimize",
    "models",
    "objectives",
    "operations",
    "optimizers",
    "read_table",
    "readers",
    "register",
    "replaces",
    "resamplers",
    "rows_where",
    "run",
    "sample",
    "suggest",
    "tools",
    "unregister",
    "views",
]
