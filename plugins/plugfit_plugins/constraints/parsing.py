"""Read the option `constraints`: comparisons of formulas, such as "0 < a + b < 1"."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import plugfit as pf

from ..formulas.parser import QUOTED, parse

_SIGNS = re.compile(r"([<>=!]=|[<>=≤≥])")
_LIMITS = {  # of the left side less the right
    **dict.fromkeys(("<", "<=", "≤"), (-math.inf, 0.0)),
    **dict.fromkeys((">", ">=", "≥"), (0.0, math.inf)),
    "==": (0.0, 0.0),
}


class Comparison(NamedTuple):
    """low ≤ left − right ≤ high. It is one link of a chain, and `text` is that link."""

    left: str
    right: str
    low: float
    high: float
    text: str


def texts_of(given: object) -> list[str]:
    """The option as a list. Raises InputError unless it is text, or a list of that."""
    texts: list[Any] = (
        [] if given is None else [*given] if isinstance(given, list | tuple) else [given]
    )
    for text in texts:
        if not isinstance(text, str):
            raise pf.InputError(
                f'A constraint must be text such as "c1 < c2" or "a + b == 1", not {text!r:.100}. '
                'Those in SciPy\'s forms are an option of optimizer="scipy".'
            )
    return texts


def _sides_and_signs(text: str) -> tuple[list[str], list[str]]:
    """Split at the signs outside brackets and backticks. One inside belongs to a formula."""
    first, *rest = _SIGNS.split(text)
    sides, signs = [first], list[str]()
    for sign, piece in zip(rest[::2], rest[1::2], strict=True):
        unquoted = QUOTED.sub("", sides[-1])
        if "`" in unquoted or unquoted.count("(") > unquoted.count(")"):
            sides[-1] += sign + piece
        else:
            sides, signs = [*sides, piece], [*signs, sign]
    return [side.strip() for side in sides], signs


def comparisons(given: object) -> Iterator[Comparison]:
    """Each link of each constraint, with its formulas checked."""
    for text in texts_of(given):
        sides, signs = _sides_and_signs(text)
        if not (signs and all(sides) and _LIMITS.keys() >= {*signs}):
            raise pf.InputError(
                f"The constraint {text!r:.200} must compare formulas by <, <=, >, >= or ==, as "
                '"0 < a + b < 1" does.'
            )
        if not any([parse(side).names for side in sides]):  # noqa: C419 - each is to be checked
            raise pf.InputError(f"The constraint {text!r:.200} names no parameter.")
        for (left, right), sign in zip(itertools.pairwise(sides), signs, strict=True):
            yield Comparison(left, right, *_LIMITS[sign], f"{left} {sign} {right}")
