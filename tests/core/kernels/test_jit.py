"""Kernels compile once, and their cache survives damage, edits and unwritable folders."""

import importlib
import pickle
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.caching import FunctionCache, IndexDataCacheFile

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

from numba import types
from numba.extending import intrinsic
from its_writer import TABLE

_written = intrinsic(lambda _: (types.int64(), lambda *_: TABLE["zero"]()))

@helper
def zero():
    return 0 + _written()
"""
WRITER = """
from llvmlite import ir

TABLE = {"zero": lambda: ir.IntType(64)(0)}
"""
FILES = {
    "its_kernel": KERNEL,
    "near_callee": NEAR,
    "far_callee": FAR,
    "its_writer": WRITER,
    "its_constants": "OFFSET = 1\nNOTHING = 0\n",
}


def folder_of(tmp_path):
    """Where numba caches the small kernel, which stands for a whole installation."""
    return Path(FunctionCache(sys.modules["its_kernel"].first.py_func).cache_path)


@pytest.fixture
def load(tmp_path, monkeypatch, capsys):
    """Import a small kernel afresh, as a new process would. Gives its answer and its notice."""
    for name, source in FILES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(jit, "_installation_folder", lambda: folder_of(tmp_path))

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
    assert [load(), load()] == [(7, ""), (7, "")]
    assert pickle.loads(path.read_bytes())


def test_a_failed_write_leaves_no_stale_code(load, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    load()
    (tmp_path / "its_kernel.py").write_text(KERNEL.replace("+ OFFSET", "+ 100 * OFFSET"))
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full_disk)
    assert [load()[0], load()[0]] == [106, 106]


def test_another_processors_code_is_not_run(tmp_path):
    """Two machines that share a folder can both take the same file's number."""
    files = jit._LabelledFiles(IndexDataCacheFile(tmp_path, "kernel", 0))
    files.save("for this processor", "its code")
    index = (tmp_path / "kernel.nbi").read_bytes()
    files.flush()
    files.save("for another", "other code")
    assert files.load("for another") == "other code"
    (tmp_path / "kernel.nbi").write_bytes(index)
    assert files.load("for this processor") is None


@pytest.mark.parametrize(
    ("name", "old", "new", "answer"),
    [
        ("near_callee", "2 *", "3 *", 10),
        ("far_callee", "return 0", "return 5", 12),
        ("its_writer", "(64)(0)", "(64)(4)", 11),
        ("its_constants", "OFFSET = 1", "OFFSET = 2", 8),
        ("its_constants", "NOTHING = 0", "NOTHING = 2", 9),
    ],
)
def test_a_change_in_another_file_is_seen(load, tmp_path, name, old, new, answer):
    load()
    (tmp_path / f"{name}.py").write_text(FILES[name].replace(old, new))
    assert load() == (answer, "")  # and the notice is not given again


@pytest.mark.parametrize("has_home", [True, False])
def test_an_installation_that_cannot_be_written(load, tmp_path, monkeypatch, has_home):
    # A file in the folder's place stops even a user whom permissions would not.
    (blocked := tmp_path / "__pycache__").touch()
    for variable in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(variable, str(tmp_path / "home" if has_home else blocked))
    assert [load(), load()] == [(7, jit.NOTICE), (7, "" if has_home else jit.NOTICE)]


def test_a_kernel_that_another_has_called_first_keeps_its_declared_types():
    @jit.kernel
    def inner(values: jit.In1) -> float:
        return values[0]

    @jit.kernel
    def outer(values: jit.Out1) -> float:
        return 2 * inner(values)

    values = np.array([3.0])
    assert outer(values) == 6
    values.setflags(write=False)
    assert inner(values) == 3
    assert inner.signatures == [jit.signature_of(inner.py_func)]
