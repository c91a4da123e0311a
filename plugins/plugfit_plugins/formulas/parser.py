"""Formulas such as "a*exp(-x/tau) + c". They are parsed against a whitelist, never run as code."""

import ast
import functools
import keyword
import math
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import plugfit as pf

from .whitelist import FUNCTIONS, OPERATORS

MAX_LENGTH = 10_000
MAX_DEPTH = 300

_SUFFIX = "_keyword_"  # lets `lambda` be a parameter
QUOTED, _QUOTED_PREFIX = re.compile("`([^`]+)`"), "_quoted_"  # as in pandas' queries


class Formula:
    """A parsed expression. `names` are its variables in order of appearance; call it with them."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._names: dict[str, None] = {}
        self._steps: list[tuple[Any, int]] = []  # postfix: (f, arity), (name, -1), (number, 0)
        self._quoted: dict[str, str] = {}  # by the identifiers that stand in for them
        self._has_euler = False
        self._read(self._syntax_tree(), 0)
        if self._has_euler and "e" in self._names:
            raise self._fault("e is both a variable and Euler's number. Write exp(...), or rename")
        self.names = tuple(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.text,)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        stack: list[Any] = []
        for item, arity in self._steps:
            if arity > 0:
                stack[-arity:] = [self._result(item, stack[-arity:])]
            else:
                stack.append(values[item] if arity else item)
        return stack[0]

    def _fault(self, why: str) -> pf.InputError:
        text = self.text if len(self.text) < 200 else self.text[:200] + "..."
        return pf.InputError(f"The formula {text!r} cannot be used: {why}.")

    def _syntax_tree(self) -> ast.expr:
        """Python's, once the spellings that scientists use have been made Python."""
        text = self.text
        if len(text) > MAX_LENGTH:
            raise self._fault(f"it is longer than the limit of {MAX_LENGTH} characters")
        text = QUOTED.sub(self._stand_in, text)
        source = " ".join(text.replace("^", "**").replace("−", "-").split())
        source = re.sub(r"\b(np|numpy|math)\.e\b", "exp(1)", source)
        source = re.sub(r"\b(np|numpy|math)\.(?=[a-z])", "", source)
        source = re.sub(r"\b(lambda|as|is|in|yield|global|del)\b", rf"\1{_SUFFIX}", source)
        if "#" in source:
            raise self._fault("'#' has no meaning in it")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError) as error:
            hint = 'Write only the right-hand side, with * for every product, as in "a*x + b"'
            hint += ". Put a name with spaces or signs in backticks, as in `5-FU_ec50`"
            raise self._fault(f"{getattr(error, 'msg', error)}. {hint}") from None
        except (RecursionError, MemoryError):
            raise self._fault(f"it is nested deeper than the limit of {MAX_DEPTH}") from None

    def _stand_in(self, quoted: re.Match[str]) -> str:
        """An identifier for a name in backticks."""
        self._quoted[stand_in := f"{_QUOTED_PREFIX}{len(self._quoted)}"] = quoted[1]
        return f" {stand_in} "

    def _apply(self, function: Any, arguments: list[ast.expr], depth: int) -> None:
        """Add the steps of a call. If all its arguments are numbers, it becomes one."""
        for argument in arguments:
            self._read(argument, depth + 1)
        operands = self._steps[-len(arguments) :]
        if any(arity for _, arity in operands):
            self._steps.append((function, len(arguments)))
            return
        del self._steps[-len(arguments) :]
        with np.errstate(all="ignore"):
            self._number(self._result(function, [number for number, _ in operands]))

    def _result(self, function: Any, operands: list[Any]) -> Any:
        try:
            return function(*operands)
        except TypeError as error:
            raise self._fault(
                "it applies a real operation to a complex number, or to something that is no number"
            ) from error

    def _number(self, number: Any) -> None:
        try:
            number = np.complex128(number) if np.iscomplexobj(number) else np.float64(number)
        except OverflowError:
            number = np.inf
        if not np.isfinite(number):
            raise self._fault("a constant part of it is infinite, undefined or beyond 1.8e308")
        self._steps.append((number, 0))

    def _read(self, node: ast.expr, depth: int) -> None:
        """Add the steps of one node. Whatever no case names is refused."""
        if depth > MAX_DEPTH:
            raise self._fault(f"it is nested deeper than the limit of {MAX_DEPTH}")
        match node:
            case ast.Constant(int() | float() | complex() as number) if type(number) is not bool:
                self._number(number)
            case ast.Name("pi" | "π"):
                self._number(math.pi)
            case ast.Name(name) if not name.startswith("__") and not keyword.iskeyword(name):
                name = self._quoted.get(name) or name.removesuffix(_SUFFIX)
                self._names[name] = None
                self._steps.append((name, -1))
            case ast.BinOp(ast.Name("e"), ast.Pow(), exponent) if _has_names(exponent):
                self._has_euler = True  # but e**2 is an eccentricity, say
                self._apply(np.exp, [exponent], depth)
            case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
                self._apply(OPERATORS[type(sign)], [left, right], depth)
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                self._apply(OPERATORS[type(sign)], [operand], depth)
            case ast.Compare(left, [sign], [right]) if type(sign) in OPERATORS:
                self._apply(OPERATORS[type(sign)], [left, right], depth)
            case ast.Subscript(ast.Name() as array, ast.Constant(int() as place)) if (
                array.id != "pi"
            ):
                self._apply(functools.partial(self._element, array.id, place), [array], depth)
            case ast.Call(ast.Name(name), arguments, []):
                if name not in FUNCTIONS:
                    raise self._fault(
                        f"there is no function {name!r}. {pf.suggest(name, FUNCTIONS)[:-1]}"
                    )
                function, arity = FUNCTIONS[name]
                if len(arguments) != arity:
                    raise self._fault(f"{name} takes {arity} argument{'s' * (arity > 1)}")
                self._apply(function, arguments, depth)
            case _:
                raise self._fault(
                    f"{type(node).__name__} syntax is not allowed. Use numbers, names, arithmetic, "
                    "single comparisons and functions such as exp, sin and where"
                )

    def _element(self, name: str, place: int, array: Any) -> Any:
        if (not isinstance(array, tuple) and not np.ndim(array)) or place >= len(array):
            raise self._fault(f"{name} has no element {place}")
        return array[place]


def _has_names(node: ast.expr) -> bool:
    return any(isinstance(part, ast.Name) for part in ast.walk(node))


parse: Callable[[str], Formula] = functools.lru_cache(maxsize=256)(Formula)
