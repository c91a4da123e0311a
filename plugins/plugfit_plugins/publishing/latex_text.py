"""Text and numbers as LaTeX that needs no package."""

import math
import re
import unicodedata
from typing import Any

from ..report.layout import rounded, rounded_ends

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
).split()
_CAPITALS = "A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P - Sigma T Upsilon Phi X Psi Omega"
_MATHS = {
    chr(ord(first) + place): f"\\{name}" if len(name) > 1 else name
    for first, names in (("\N{GREEK SMALL LETTER ALPHA}", _GREEK), ("\u0391", _CAPITALS.split()))
    for place, name in enumerate(names)
}
_MATHS |= {"\N{MICRO SIGN}": r"\mu", "°": r"^\circ", "−": "-", "±": r"\pm", "×": r"\times"}
_MATHS |= {"≤": r"\leq", "≥": r"\geq", "≈": r"\approx", "∞": r"\infty", "→": r"\rightarrow"}
_MATHS |= {"<": "<", ">": ">", "|": "|", "\N{PRIME}": "'"}
_MATHS |= {
    small: f"^{{{sign}}}" for small, sign in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)
}
_MATHS |= {
    small: f"_{{{sign}}}" for small, sign in zip("₀₁₂₃₄₅₆₇₈₉₊₋", "0123456789+-", strict=True)
}
_ESCAPES = {character: f"${maths}$" for character, maths in _MATHS.items()}
_ESCAPES |= {character: f"\\{character}" for character in "&%$#_{}"}
_ESCAPES |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_ESCAPES |= {'"': r"\texttt{\char34}", "`": r"\texttt{\char18}"}  # or they would become quotes


def escaped(text: object) -> str:
    """Any text, so that it prints as it is and runs nothing."""
    plain = unicodedata.normalize("NFC", str(text))
    plain = "".join(own if own.isprintable() else " " for own in plain)
    found = re.sub("-(?=-)", "-{}", "".join(_ESCAPES.get(own, own) for own in plain)).strip()
    # After the \\ that ends a row, these would be read as its options.
    return "{}" + found if found.startswith(("[", "*")) else found


def _in_maths(number: str) -> str:
    """From the way that Python writes it."""
    digits, _, exponent = number.partition("e")
    digits = digits.replace("inf", r"\infty").replace("nan", r"\mathrm{nan}")
    return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits


def with_error(value: Any, error: Any) -> str:
    """Both rounded to two digits of the error. A value with no error stands alone."""
    if isinstance(value, complex):
        real, imaginary = with_error(value.real, error.real), with_error(value.imag, error.imag)
        return f"({real}) + ({imaginary})i"
    if math.isnan(value):
        return "--"
    value_text, error_text = rounded(value, error or math.nan)
    if math.isinf(error):
        value_text = f"{value:.3g}"
    digits, _, exponent = value_text.partition("e")
    if exponent and error_text.endswith(f"e{exponent}"):
        return rf"$({digits} \pm {error_text.partition('e')[0]}) \times 10^{{{int(exponent)}}}$"
    return "$" + r" \pm ".join(map(_in_maths, filter(None, (value_text, error_text)))) + "$"


def interval(low: Any, high: Any, error: Any) -> str:
    """Its ends, rounded as the value is. Empty if it has no width."""
    if isinstance(low, complex) or not low < high:
        return ""
    error = error if 0 < error < math.inf else (high - low) / 2
    ends = rounded_ends(low, high, error) if math.isfinite(error) else (f"{low:.3g}", f"{high:.3g}")
    return "$[{}, {}]$".format(*map(_in_maths, ends))
