"""Data, models, objectives and parameters, checked. These names are for plugin authors."""

from .arrays import (
    Columns,
    are_sound,
    as_numbers,
    as_predictors,
    columns_of,
    each_predictor,
    frozen,
    mask_of,
    named_predictors,
    repeated,
)
from .capabilities import ModelCapabilities, OptimizerCapabilities
from .data import omits_bad_rows
from .element_names import ByName, element_name, elements, name_and_index
from .expression import Expression
from .guesses import can_guess, defaults_and_bounds, guessed, guesser
from .joint import Joint, Member, Penalised, Renamed, ScatterPrior, members_of, offers, with_members
from .masking import Whole, as_mask, bin_centres, whole_of, with_gaps_filled
from .model import FunctionModel, columns_taken
from .objective import (
    FunctionObjective,
    Symbolic,
    as_rows,
    checked_objective,
    data_of,
    model_of,
    objective_for,
    options_of,
    rebuilt,
)
from .options import (
    Options,
    Seed,
    Strategy,
    check_run_options,
    check_seed,
    check_workers,
    datasets_of,
    prepared,
    require_likelihood,
    with_scatter,
)
from .parameters import Parameters, all_free, assembled
from .rows import (
    DERIVED,
    PER_ROW,
    Shape,
    batch_key,
    by_row,
    column_key,
    per_row_of,
    row_axis,
    take_rows,
    user_columns,
)
from .settings import (
    Roles,
    as_mapping,
    build_parameters,
    checked_limits,
    checked_value,
    moved_inside,
    plain_parameters,
    start_by_name,
)
from .signature import Signature, name_of, read_signature
from .units import NO_UNITS, Units
