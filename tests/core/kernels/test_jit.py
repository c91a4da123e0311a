"""Kernels compile once, and their cache survives damage, edits and unwritable folders."""

import importlib
import sys

import numba
import numpy as np
import pytest

from plugfit.kernels import jit

KERNEL = """
from plugfit.kernels import In1, kernel
import far_callee
from near_callee import OFFSET, twice

@kernel
def first(values: In1) -> float:
    return twice(values[0]) + OFFSET + far_callee.zero() + far_callee.NOTHING
"""
NEAR = """
from plugfit.kernels import helper
from its_constants import OFFSET

@helper
def twice(value):
    return 2 * value
"""
FAR = """
from plugfit.kernels import helper
from its_constants import NOTHING

@helper
def zero():
    return 0
"""
FILES = {
    "its_kernel": KERNEL,
    "near_callee": NEAR,
    "far_callee": FAR,
    "its_constants": "OFFSET = 1\nNOTHING = 0\n",
}


@pytest.fixture
def load(tmp_path, monkeypatch, capsys):
    """Import a small kernel afresh, as a new process would. Gives its answer and its notice."""
    for name, source in FILES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def run(*arrays):
        jit._announce.cache_clear()
        first = importlib.import_module("its_kernel").first
        (answer,) = {first(array) for array in arrays or [np.array([3.0])]}
        for name in FILES:
            del sys.modules[name]
        assert len(first.overloads) == 1
        return answer, capsys.readouterr().err.strip()

    return run


def test_it_compiles_once_with_a_notice(load):
    assert [load(), load()] == [(7, jit.NOTICE), (7, "")]


def test_a_read_only_array_needs_no_second_compilation(load):
    assert load(np.array([3.0]), np.frombuffer(np.array([3.0]).tobytes()))[0] == 7


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_cache_is_rebuilt(load, tmp_path, suffix):
    load()
    (path,) = tmp_path.glob(f"__pycache__/*.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert [load(), load()] == [(7, jit.NOTICE), (7, "")]


@pytest.mark.parametrize(
    ("name", "old", "new", "answer"),
    [
        ("near_callee", "2 *", "3 *", 10),
        ("far_callee", "return 0", "return 5", 12),
        ("its_constants", "OFFSET = 1", "OFFSET = 2", 8),
        ("its_constants", "NOTHING = 0", "NOTHING = 2", 9),
    ],
)
def test_a_change_in_another_file_is_seen(load, tmp_path, name, old, new, answer):
    load()
    (tmp_path / f"{name}.py").write_text(FILES[name].replace(old, new))
    assert load()[0] == answer


@pytest.mark.parametrize("has_home", [True, False])
def test_an_installation_that_cannot_be_written(load, tmp_path, monkeypatch, has_home):
    # A file in the folder's place stops even a user whom permissions would not.
    (blocked := tmp_path / "__pycache__").touch()
    for variable in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(variable, str(tmp_path / "home" if has_home else blocked))
    assert [load(), load()] == [(7, jit.NOTICE), (7, "" if has_home else jit.NOTICE)]
