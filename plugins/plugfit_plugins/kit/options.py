"""attrs fields that check an option's value and say what is allowed.

    tolerance: float = options.positive(1e-3)

Like `attrs.field`, each is typed as returning `Any`, so that it can be assigned to any annotation.
"""

import numbers
from collections.abc import Callable
from typing import Any

import attrs

import plugfit as pf


def checked(
    default: object, is_valid: Callable[[Any], object], allowed: str, **keywords: Any
) -> Any:
    """A field whose value must pass `is_valid`. None passes if it is the default.

    `allowed` completes the sentence "The option is ..., but must be". The keywords are those of
    `attrs.field`.
    """

    def validate(instance: object, field: "attrs.Attribute[object]", value: object) -> None:
        if not (value is None and default is None) and not is_valid(value):
            raise pf.InputError(
                f"The option {field.name} is {value!r:.100}, but must be {allowed}."
            )

    return attrs.field(default=default, validator=validate, **keywords)


def is_number(value: Any) -> bool:
    """Whether this is a finite real number, and not a bool."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_real and abs(value) < 1e308


def positive(default: float | None) -> Any:
    """A field for a finite number above 0."""
    return checked(default, lambda value: is_number(value) and value > 0, "a positive number")


def between(default: float | None, low: float, high: float) -> Any:
    """A field for a number from `low` to `high`, both included."""
    allowed = f"a number from {low:g} to {high:g}"
    return checked(default, lambda value: is_number(value) and low <= value <= high, allowed)


def whole(default: int | None, least: int = 1) -> Any:
    """A field for an integer of at least `least`."""

    def is_valid(value: Any) -> bool:
        return is_number(value) and isinstance(value, numbers.Integral) and int(value) >= least

    return checked(default, is_valid, f"a whole number of at least {least}")


def switch(default: bool) -> Any:
    """A field for True or False."""
    return checked(default, lambda value: isinstance(value, bool), "true or false")


def one_of(default: str | None, *others: str) -> Any:
    """A field for one of these words."""
    choices = [choice for choice in (default, *others) if choice is not None]
    allowed = " or ".join(map(repr, choices))
    return checked(default, lambda value: isinstance(value, str) and value in choices, allowed)
