"""Find plugins, and look them up by name."""

from .discovery import BUILT_IN, plugins
from .lookup import OF_FUNCTIONS, Registry
