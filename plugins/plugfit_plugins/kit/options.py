"""attrs fields that check an option's value and say what is allowed."""

import numbers
from collections.abc import Callable
from typing import Any

import attrs

import plugfit as pf


def checked(default: Any, is_valid: Callable[[Any], Any], allowed: str) -> Any:
    """A field whose value must pass `is_valid`. None passes if it is the default."""

    def validate(instance: object, field: Any, value: Any) -> None:
        if not (value is None and default is None) and not is_valid(value):
            raise pf.InputError(
                f"The option {field.name} is {value!r:.100}, but must be {allowed}."
            )

    return attrs.field(default=default, validator=validate)


def is_number(value: Any) -> bool:
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return is_real and abs(value) < 1e308


def positive(default: float | None) -> Any:
    return checked(default, lambda value: is_number(value) and value > 0, "a positive number")


def between(default: float | None, low: float, high: float) -> Any:
    allowed = f"a number from {low:g} to {high:g}"
    return checked(default, lambda value: is_number(value) and low <= value <= high, allowed)


def whole(default: int | None, least: int = 1) -> Any:
    def is_valid(value: Any) -> bool:
        return is_number(value) and isinstance(value, numbers.Integral) and int(value) >= least

    return checked(default, is_valid, f"a whole number of at least {least}")


def switch(default: bool) -> Any:
    return checked(default, lambda value: isinstance(value, bool), "true or false")


def one_of(default: str | None, *others: str) -> Any:
    choices = [choice for choice in (default, *others) if choice is not None]
    allowed = " or ".join(map(repr, choices))
    return checked(default, lambda value: isinstance(value, str) and value in choices, allowed)
