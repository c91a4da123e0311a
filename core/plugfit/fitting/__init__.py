"""The entry functions, and the one `solve` behind them. These names are for plugin authors."""

from .entry import fitted, objective_and_options, shows_options
from .solving import MOST_REFINEMENTS, check_enough_data, may_refine, solve, solve_single
