"""Choose between interpreting a tape and compiling it, by the work that it has to do.

Both give the same numbers to the last bit, so no answer depends on when the choice is made.
"""

import os

from numba.core.compiler_lock import global_compiler_lock

from plugfit.kernels import Ints

from ...lanes import host
from . import layout
from .generator import module_for
from .native import MachineCode

# Both compiling and interpreting take time in proportion to a tape's length, so the work that
# warrants machine code is a number of rows.
_REPAYING_ROWS = 10_000_000  # take about as long to interpret as the tape takes to compile
_LONG_JOB = 500_000  # a model that comes back after so many rows will come back many times
_FURTHER_ROWS = 100_000  # then each of its tapes is compiled after so many
_ROWS_BETWEEN_LOOKS = 20_000  # reading the counts for each small fit would slow it
_MOST_LOST = 0.1  # of the rows, that may be interpreted after a lost bet
_LONGEST = 2000  # instructions; LLVM takes about a second for so many, and cannot be interrupted

if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from another thread
    _release = global_compiler_lock.release
    os.register_at_fork(
        before=global_compiler_lock.acquire, after_in_parent=_release, after_in_child=_release
    )


class Thresholds:
    """What the tapes of one program share: the rows after which one of them is compiled."""

    rows = _REPAYING_ROWS

    def __init__(self) -> None:
        self.codes: list[Ints] = []

    def note_new_job(self) -> None:
        """A single job compiles only what it repays itself. One that is repeated does so sooner."""
        if self.rows > _FURTHER_ROWS:
            if sum(code.item(0, layout.ROWS_INTERPRETED) for code in self.codes) >= _LONG_JOB:
                self.rows = _FURTHER_ROWS


class Runnable:
    """The `code` for `machine.run`, with any machine code that its headers point to.

    A tape is first compiled with the bet that `speculation` describes. If it loses that often, it
    goes on being interpreted, and so is compiled again without.
    """

    def __init__(self, code: Ints, thresholds: Thresholds) -> None:
        self.code, self._thresholds = code, thresholds
        thresholds.codes.append(code)
        self._compiled: list[MachineCode] = []  # none is freed, as a thread may be running it
        self._rows = self._next_look = 0  # announced so far; and when to look at the counts again
        first_length = code.item(0, layout.LENGTH)
        firsts = [0, first_length] if first_length < len(code) else [0]
        self._compilable = [row for row in firsts if code.item(row, layout.LENGTH) <= _LONGEST]

    def ready_for(self, rows_ahead: int) -> Ints:
        """The code, for a job of about so many rows."""
        self._rows += rows_ahead
        if self._rows < self._next_look:
            return self.code
        self._next_look = self._rows + min(_ROWS_BETWEEN_LOOKS, self._thresholds.rows)
        for first in self._compilable:
            if self._is_due(first, rows_ahead):
                with global_compiler_lock:  # LLVM's context is numba's too
                    if self._is_due(first, rows_ahead):
                        self._compile(first)
        return self.code

    def _is_due(self, first: int, rows_ahead: int) -> bool:
        """Of the rows ahead, a fallback may get none, and a compiled tape none to interpret."""
        rows = self.code.item(first, layout.ROWS_INTERPRETED)
        if self.code.item(first, layout.MACHINE_CODE):
            return bool(rows >= max(self._thresholds.rows, _MOST_LOST * (self._rows - rows_ahead)))
        return bool(rows + (0 if first else rows_ahead) >= self._thresholds.rows)

    def _compile(self, first: int) -> None:
        """Another thread may be running the tape. It takes up the address at its next point."""
        header = self.code[first]
        module = module_for(self.code[first:], host(), bets=not header[layout.MACHINE_CODE])
        machine_code = MachineCode(module, host())
        self._compiled.append(machine_code)
        header[layout.MACHINE_CODE], header[layout.ROWS_INTERPRETED] = machine_code.address, 0
        self._rows = self._next_look = 0
