"""An engine turns terms into an evaluator. What one cannot take goes to the Python engine."""

from typing import NamedTuple, Protocol

from ..registry.lookup import engines
from .evaluator import Evaluator
from .terms import Terms


class Unsupported(Exception):
    """An engine cannot take these terms. The message says why, as in "it calls odeint"."""


class Engine(Protocol):
    """What `plugfit.engines` holds, and the keyword `engine` names."""

    def evaluator(self, terms: Terms, /) -> Evaluator:
        """Raises `Unsupported` for terms that it cannot take."""


class EngineChoice(NamedTuple):
    """An engine's name and, if it is the Python engine, why no quicker one is used."""

    name: str
    cause: str | None = None
    is_required: bool = False  # the user named it, so no other will do for the fit itself


AUTOMATIC = EngineChoice("compiled")
MISTRANSLATED = EngineChoice("python", "its recording did not agree with a plain call")


def engine_named(name: str) -> EngineChoice:
    """What the keyword `engine` asks for."""
    if name == "auto":
        return AUTOMATIC
    return EngineChoice(name, "as asked" if name == "python" else None, is_required=True)


def evaluator_for(terms: Terms, engine: EngineChoice) -> tuple[Evaluator, EngineChoice]:
    """An evaluator, and the engine that it came from."""
    try:
        return engines.create(engine.name).evaluator(terms), engine
    except Unsupported as refusal:
        if engine.name == "python" or terms.has_many_sets:
            raise
        fallback = EngineChoice("python", str(refusal))
    return evaluator_for(terms, fallback)
