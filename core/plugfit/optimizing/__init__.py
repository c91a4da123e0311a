"""What an optimizer sees, its budget, and running it. These names are for plugin authors."""

from .run_state import LazyGenerator, RunState, StopRun
from .strategy import stages_of
