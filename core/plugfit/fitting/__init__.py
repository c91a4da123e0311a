"""The entry functions, and the one `solve` behind them. These names are for plugin authors."""

from .refining import may_refine, refined_at
from .solving import check_enough_data, solve, solve_single
