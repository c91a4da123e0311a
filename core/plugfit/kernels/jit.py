"""The one way to make a numba kernel: typed by its annotations, compiled on first call, cached."""

import contextlib
import functools
import hashlib
import inspect
import sys
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numba
import numpy as np
from numba import types
from numba.core.caching import FunctionCache

from ..protocols import Floats, Ints
from .pipeline import Compiler
from .sources import sources_of

Compilable = TypeVar("Compilable", bound=Callable[..., Any])
EPSILON = float(np.finfo(float).eps)

# Argument types: C-contiguous arrays that a kernel only reads (In) or also writes (Out).
In1 = Annotated[Floats, types.Array(types.float64, 1, "C", readonly=True)]
In2 = Annotated[Floats, types.Array(types.float64, 2, "C", readonly=True)]
In3 = Annotated[Floats, types.Array(types.float64, 3, "C", readonly=True)]
Out1 = Annotated[Floats, types.Array(types.float64, 1, "C")]
Out2 = Annotated[Floats, types.Array(types.float64, 2, "C")]
Out3 = Annotated[Floats, types.Array(types.float64, 3, "C")]
IntsIn1 = Annotated[Ints, types.Array(types.int64, 1, "C", readonly=True)]
IntsIn2 = Annotated[Ints, types.Array(types.int64, 2, "C", readonly=True)]
IntsOut1 = Annotated[Ints, types.Array(types.int64, 1, "C")]
IntsOut2 = Annotated[Ints, types.Array(types.int64, 2, "C")]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
    "pipeline_class": Compiler,
}
NOTICE = "plugfit: compiling kernels; this takes a few seconds, once per installation"


def helper(function: Compilable) -> Compilable:
    """Compile a function that only kernels call. It is cached as part of its callers.

    LLVM copies it into them, since passing an array takes longer than a small fit's loop over it.
    """
    decorate = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    return typing.cast(Compilable, decorate(function))


def inlined(function: Compilable) -> Compilable:
    """As `helper`, but copied by numba itself. For one that calls other helpers this saves compile
    time: numba optimises all that it reaches anew at each level of calls."""
    return typing.cast(Compilable, numba.njit(inline="always")(function))


def kernel(function: Compilable, **options: Any) -> Compilable:
    """Compile a function that Python calls, for exactly the types in its annotations.

    It releases the GIL, and follows NumPy in giving inf or NaN where Python would raise. It
    cannot create or return arrays: it writes to its arguments, and may `borrow` scratch.
    """
    dispatcher: Any = numba.njit(**_OPTIONS, **options)(function)
    if dispatcher is function:  # NUMBA_DISABLE_JIT
        return function

    def compile_declared(*_: object) -> Any:
        with numba.core.compiler_lock.global_compiler_lock:
            if not dispatcher.overloads:
                try:
                    dispatcher._cache = _SturdyCache(function)
                except (RuntimeError, OSError):  # no writable folder, or no source file
                    _announce()
                dispatcher.compile(signature_of(function))
                dispatcher.disable_compile()
        return dispatcher

    def types_of_call(*call: Any) -> Any:
        """Or a kernel that calls this one would have it compiled for that call's own types."""
        return type(dispatcher).get_call_template(compile_declared(), *call)

    dispatcher._compile_for_args, dispatcher.get_call_template = compile_declared, types_of_call
    return typing.cast(Compilable, dispatcher)


def summing_kernel(function: Compilable) -> Compilable:
    """A kernel whose sums may be reordered, so that they use vector instructions."""
    return kernel(function, fastmath={"reassoc"})


@functools.cache
def machine_code_of(function: Callable[..., Any]) -> int:
    """The address of a kernel, by which other compiled code can call it without holding a copy."""
    dispatcher: Any = function
    (compiled,) = dispatcher._compile_for_args().overloads.values()
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def signature_of(function: Callable[..., Any]) -> tuple[Any, ...]:
    """The numba types of a function's arguments, from its annotations."""
    hints = typing.get_type_hints(function, include_extras=True)
    hints.pop("return", None)
    return tuple(_SCALARS.get(hint) or hint.__metadata__[0] for hint in hints.values())


def _installation_folder() -> Path:
    """Where numba would cache this file's functions. Raises RuntimeError if there is nowhere."""
    return Path(FunctionCache(_digest).cache_path)


@functools.cache
def _announce() -> None:
    """A file beside the cached kernels shows that this installation has said it."""
    try:
        (_installation_folder() / f"announced-with-numba-{numba.__version__}").touch(exist_ok=False)
    except FileExistsError:
        return
    except (RuntimeError, OSError):  # nothing can be cached, so each process has to compile
        pass
    print(NOTICE, file=sys.stderr)


def _digest(function: Callable[..., Any]) -> str:
    files, constants = sources_of(function)
    files |= {__file__, inspect.getfile(Compiler)}  # these say how it is compiled
    parts = sorted([*(Path(name).read_bytes() for name in files), *map(str.encode, constants)])
    return hashlib.sha256(b"".join(parts)).hexdigest()


class _LabelledFiles:
    """numba's index names a numbered file before that is written. If the write fails, or another
    process takes the number, the file holds other code. So each also says what it is for."""

    def __init__(self, files: Any) -> None:
        self._files, self.flush = files, files.flush

    def save(self, key: Any, code: Any) -> None:
        self._files.save(key, ((key, numba.__version__), code))

    def load(self, key: Any) -> Any:
        label, code = self._files.load(key) or (None, None)
        return code if label == (key, numba.__version__) else None


class _SturdyCache(FunctionCache):  # type: ignore[misc]
    """numba's cache, but stale when a callee's file changes, and rebuilt when damaged."""

    _cache_file: Any

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._digest = _digest(function)
        self._cache_file = _LabelledFiles(self._cache_file)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return (*super()._index_key(signature, codegen), self._digest)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # numba's own method first imports all of its compiler, which takes a fifth of a second
            # and which a kernel that creates no arrays does not need.
            loaded = self._load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            loaded = None
            with contextlib.suppress(OSError):
                self.flush()
        if loaded is None:
            _announce()
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):  # a full disk costs only the next run's time
            super().save_overload(signature, compiled)
