"""Public reference data, read from the folder that PLUGFIT_DATA names."""

import importlib.util
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from numpy import arctan, cos, exp, pi, sin


def folder():
    if not Path(path := os.environ.get("PLUGFIT_DATA") or "/nonexistent").is_dir():
        pytest.skip("PLUGFIT_DATA does not name the folder of reference data")
    return Path(path)


def paper(name):
    return np.genfromtxt(folder() / "papers" / f"{name}.csv", delimiter=",", names=True)


def analyses():
    """The module whose functions each give the arguments of one published analysis."""
    spec = importlib.util.spec_from_file_location("problems", folder() / "analyses/problems.py")
    spec.loader.exec_module(problems := importlib.util.module_from_spec(spec))
    return problems


def untraceable(function):
    """The same model, but asking for the value of its first parameter as a plain number."""
    import functools

    @functools.wraps(function)
    def opaque(*args, **kwargs):
        float(np.ravel([*kwargs.values(), *args[::-1]][0])[0])
        return function(*args, **kwargs)

    return opaque


def digits(found, certified):
    """The least number of correct digits, of the 11 that NIST certifies for nonlinear fits."""
    error = np.abs(np.subtract(found, certified)) / np.where(
        np.equal(certified, 0), 1, np.abs(certified)
    )
    return float(np.clip(-np.log10(np.nan_to_num(error, nan=1).max() + 1e-16), 0, 15))


def _chwirut(x, b1, b2, b3):
    return exp(-b1 * x) / (b2 + b3 * x)


def _gauss(x, b1, b2, b3, b4, b5, b6, b7, b8):
    return (
        b1 * exp(-b2 * x) + b3 * exp(-((x - b4) ** 2) / b5**2) + b6 * exp(-((x - b7) ** 2) / b8**2)
    )


def _lanczos(x, b1, b2, b3, b4, b5, b6):
    return b1 * exp(-b2 * x) + b3 * exp(-b4 * x) + b5 * exp(-b6 * x)


def _cubics(x, b1, b2, b3, b4, b5, b6, b7):
    return (b1 + b2 * x + b3 * x**2 + b4 * x**3) / (1 + b5 * x + b6 * x**2 + b7 * x**3)


def _enso(x, b1, b2, b3, b4, b5, b6, b7, b8, b9):
    cycles = (12, b2, b3), (b4, b5, b6), (b7, b8, b9)
    return b1 + sum(
        c * cos(2 * pi * x / period) + s * sin(2 * pi * x / period) for period, c, s in cycles
    )


NONLINEAR = {
    "Bennett5": lambda x, b1, b2, b3: b1 * (b2 + x) ** (-1 / b3),
    "BoxBOD": lambda x, b1, b2: b1 * (1 - exp(-b2 * x)),
    "Chwirut1": _chwirut,
    "Chwirut2": _chwirut,
    "DanWood": lambda x, b1, b2: b1 * x**b2,
    "ENSO": _enso,
    "Eckerle4": lambda x, b1, b2, b3: (b1 / b2) * exp(-0.5 * ((x - b3) / b2) ** 2),
    "Gauss1": _gauss,
    "Gauss2": _gauss,
    "Gauss3": _gauss,
    "Hahn1": _cubics,
    "Kirby2": lambda x, b1, b2, b3, b4, b5: (b1 + b2 * x + b3 * x**2) / (1 + b4 * x + b5 * x**2),
    "Lanczos1": _lanczos,
    "Lanczos2": _lanczos,
    "Lanczos3": _lanczos,
    "MGH09": lambda x, b1, b2, b3, b4: b1 * (x**2 + x * b2) / (x**2 + x * b3 + b4),
    "MGH10": lambda x, b1, b2, b3: b1 * exp(b2 / (x + b3)),
    "MGH17": lambda x, b1, b2, b3, b4, b5: b1 + b2 * exp(-x * b4) + b3 * exp(-x * b5),
    "Misra1a": lambda x, b1, b2: b1 * (1 - exp(-b2 * x)),
    "Misra1b": lambda x, b1, b2: b1 * (1 - (1 + b2 * x / 2) ** -2),
    "Misra1c": lambda x, b1, b2: b1 * (1 - (1 + 2 * b2 * x) ** -0.5),
    "Misra1d": lambda x, b1, b2: b1 * b2 * x * (1 + b2 * x) ** -1,
    "Nelson": lambda x, b1, b2, b3: b1 - b2 * x[0] * exp(-b3 * x[1]),
    "Rat42": lambda x, b1, b2, b3: b1 / (1 + exp(b2 - b3 * x)),
    "Rat43": lambda x, b1, b2, b3, b4: b1 / (1 + exp(b2 - b3 * x)) ** (1 / b4),
    "Roszman1": lambda x, b1, b2, b3, b4: b1 - b2 * x - arctan(b3 / (x - b4)) / pi,
    "Thurber": _cubics,
}
LINEAR = ["Filip", "Longley", "NoInt1", "NoInt2", "Norris", "Pontius"]
LINEAR += [f"Wampler{number}" for number in range(1, 6)]


class Certified(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    values: np.ndarray
    errors: np.ndarray
    starts: np.ndarray
    rss: float


def nist(name):
    kind = "nonlinear" if name in NONLINEAR else "linear"
    lines = (folder() / "nist" / kind / f"{name}.dat").read_text().splitlines()
    y, *x = np.loadtxt(lines[60:]).T
    rows = [re.match(r"\s+[bB]\d+ +=?(.*\d)\s*$", line) for line in lines[30:60]]
    table = np.array([row[1].split() for row in rows if row], float).T
    rss = [float(line.split()[-1]) for line in lines[:60] if line.startswith("Residual Sum")]
    y = np.log(y) if name == "Nelson" else y
    return Certified(np.squeeze(x), y, table[-2], table[-1], table[:-2], sum(rss))
