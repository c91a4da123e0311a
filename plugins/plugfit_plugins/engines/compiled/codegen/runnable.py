"""Choose between interpreting a tape and compiling it, by the work that it has to do.

Both give the same numbers to the last bit, so no answer depends on when the choice is made.
"""

from numba.core.compiler_lock import global_compiler_lock

from plugfit.kernels import Ints

from . import layout
from .native import MachineCode

# Both compiling and interpreting take time in proportion to a tape's length, so the work that
# warrants machine code is a number of rows. It is a few milliseconds of interpreting: more of the
# same nearly always follows such a job.
_FIRST_ROWS = 1_000_000
_FURTHER_ROWS = 100_000  # for the same model's other tapes, such as the verdict's
_ROWS_BETWEEN_LOOKS = 20_000  # at the counts, so that small fits seldom spend the time
_LONGEST = 2000  # instructions; LLVM takes about a second for so many, and cannot be interrupted


class Thresholds:
    """What the tapes of one program share: the rows after which the next of them is compiled."""

    rows = _FIRST_ROWS


class Runnable:
    """The `code` for `machine.run`, with any machine code that its headers point to.

    A tape is first compiled with the bet that `speculation` describes. If it loses that often, it
    goes on being interpreted, and so is compiled again without.
    """

    def __init__(self, code: Ints, thresholds: Thresholds) -> None:
        self.code, self._thresholds = code, thresholds
        self._compiled: list[MachineCode] = []  # none is freed, as a thread may be running it
        self._rows_to_next_look = 0
        first_length = code.item(0, layout.LENGTH)
        firsts = [0, first_length] if first_length < len(code) else [0]
        self._compilable = [row for row in firsts if code.item(row, layout.LENGTH) <= _LONGEST]

    def ready_for(self, rows_ahead: int) -> Ints:
        """The code, for a job of about so many rows."""
        self._rows_to_next_look -= rows_ahead
        if self._rows_to_next_look > 0:
            return self.code
        self._rows_to_next_look = min(_ROWS_BETWEEN_LOOKS, self._thresholds.rows)
        for first in self._compilable:
            if self._is_due(first, rows_ahead):
                with global_compiler_lock:  # LLVM's context is numba's too
                    if self._is_due(first, rows_ahead):
                        self._compile(first)
        return self.code

    def _is_due(self, first: int, rows_ahead: int) -> bool:
        """Of the rows ahead, a fallback may get none, and a compiled tape none to interpret."""
        rows = self.code.item(first, layout.ROWS_INTERPRETED)
        if not (first or self._compiled):
            rows += rows_ahead
        return bool(rows >= self._thresholds.rows)

    def _compile(self, first: int) -> None:
        """Another thread may be running the tape. It takes up the address at its next point."""
        header = self.code[first]
        machine_code = MachineCode(self.code[first:], bets=not header[layout.MACHINE_CODE])
        self._compiled.append(machine_code)
        header[layout.MACHINE_CODE], header[layout.ROWS_INTERPRETED] = machine_code.address, 0
        self._thresholds.rows = _FURTHER_ROWS
