"""From objectives to one evaluator, by way of an engine. These names are for plugin authors."""

from .agreement import batch_agrees
from .engine import AUTOMATIC, Engine, EngineChoice, Unsupported, engine_named
from .evaluator import (
    NO_BATCH,
    Evaluator,
    NaturalSteps,
    Tape,
    TapeArguments,
    Template,
    finite_or_inf,
)
from .part import LARGE_FIT, CostPart, spread_rows
from .sums import EvaluatorSum, Summand
from .terms import Batch, Function, Terms, terms_of
from .total import Cost, FitSpec
