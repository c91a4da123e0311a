"""An estimate under a format specification, with the letters of the `uncertainties` package."""

import math
import re
from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import Any, NamedTuple

import numpy as np

import plugfit as pf

_SPECIFICATION = re.compile(
    r"(?P<padding>(?:.?[<>^])?)(?P<sign>[-+ ]?)(?P<width>[1-9]\d*)?(?:\.(?P<precision>\d{1,2}))?"
    r"(?P<of_error>u?)(?P<notation>[feEg%]?)(?P<options>[SLPp]*)"
)
_USUAL_DIGITS = 2  # of the error, as in a report
_LEAST_FIXED = -4  # the exponent below which "g" turns to "e", as for a float
_EXACT = Context(prec=1000, rounding=ROUND_HALF_EVEN)  # enough for the digits of any two doubles
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class _Style(NamedTuple):
    sign: str
    precision: int | None
    of_error: bool  # the precision counts the error's significant digits
    notation: str
    options: str


def formatted(estimate: pf.Estimate, specification: str) -> str:
    """For `format`. An array gives each of its elements so."""
    if not specification:
        return str(estimate)
    match = _SPECIFICATION.fullmatch(specification)
    precision = int(match["precision"]) if match and match["precision"] else None
    if not match or (match["of_error"] and precision == 0):
        raise pf.InputError(
            f"{specification!r} is no format for an estimate. Use .2f, .3g or .2e; .2u for two "
            "digits of the error; and add S for 1.234(56), L for LaTeX or P for superscripts."
        )
    of_error = bool(match["of_error"]) or precision is None
    style = _Style(match["sign"], precision, of_error, match["notation"], match["options"])
    padding = (match["padding"] or ">") + (match["width"] or "")

    def text(value: Any, error: Any) -> str:
        if isinstance(value, complex):
            parts = (value.real, error.real), (value.imag, error.imag)
            return format("({}) + ({})j".format(*(_text(*own, style) for own in parts)), padding)
        return format(_text(value, error, style), padding)

    if not np.ndim(estimate.value):
        return text(estimate.value, estimate.error)
    values, errors = np.ravel(estimate.value), np.ravel(estimate.error)
    places = np.arange(values.size).reshape(np.shape(estimate.value))
    return np.array2string(
        places, separator=", ", formatter={"int": lambda i: text(values[i], errors[i])}
    )


def _exponent(number: Decimal, digits: int) -> int:
    """Of its first digit, once it is rounded to that many."""
    return Context(prec=digits).plus(number).adjusted() if number else 0


def _last_place_and_exponent(
    value: Decimal, error: Decimal, style: _Style
) -> tuple[int, int | None]:
    """The power of ten of the last digit shown; and the one that is factored out, if any."""
    largest = max((abs(own) for own in (value, error) if own.is_finite()), default=Decimal(0))
    if style.of_error and error.is_finite() and error:
        digits = style.precision or _USUAL_DIGITS
        place = _exponent(error, digits) - digits + 1
    elif style.of_error:  # nothing says how far to round
        place = min(int(Decimal(repr(float(largest))).normalize().as_tuple().exponent), 0)
    elif style.notation in ("f", "%"):
        place = -(style.precision or 0)
    else:
        digits = (
            (style.precision or 0) + 1 if style.notation in ("e", "E") else style.precision or 1
        )
        place = _exponent(largest, digits) - digits + 1
    shown = _rounded(largest, place)
    exponent = shown.adjusted() if shown else 0
    is_fixed = style.notation in ("f", "%")
    if style.notation in ("", "g"):
        is_fixed = exponent >= _LEAST_FIXED and place <= 0
    return place, None if is_fixed else exponent


def _rounded(number: Decimal, place: int) -> Decimal:
    return number.quantize(Decimal(1).scaleb(place), context=_EXACT)


def _text(value: float, error: float, style: _Style) -> str:
    is_latex, scale = "L" in style.options, 2 * (style.notation == "%")
    numbers = [Decimal(float(own)).scaleb(scale, _EXACT) for own in (value, error)]
    place, exponent = _last_place_and_exponent(numbers[0], numbers[1], style)

    def digits(number: Decimal, sign: str = "") -> str:
        if number.is_finite():
            return f"{_rounded(number, place).scaleb(-(exponent or 0), _EXACT):{sign}zf}"
        text = f"{float(number):{sign}}"
        return text.replace("inf", r"\infty").replace("nan", r"\mathrm{nan}") if is_latex else text

    first, second = digits(numbers[0], style.sign), digits(numbers[1]) if error else "0"
    left, right = (r"\left(", r"\right)") if is_latex else "()"
    suffix = _suffix(exponent, style)
    if "S" in style.options:
        if math.isfinite(error) and second.startswith("0."):
            second = second[2:].lstrip("0") or "0"
        return f"{first}{left}{second}{right}{suffix}"
    between = r" \pm " if is_latex else "±" if "P" in style.options else " ± "
    pair = first + between + second
    return f"{left}{pair}{right}{suffix}" if suffix or "p" in style.options else pair


def _suffix(exponent: int | None, style: _Style) -> str:
    if style.notation == "%":
        return r" \%" if "L" in style.options else "%"
    if exponent is None:
        return ""
    if "L" in style.options:
        return rf" \times 10^{{{exponent}}}"
    if "P" in style.options:
        return "×10" + str(exponent).translate(_SUPERSCRIPTS)
    return f"{'E' if style.notation == 'E' else 'e'}{exponent:+03d}"
