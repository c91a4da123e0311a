"""Excel workbooks."""

import contextlib
import datetime
import warnings
import zipfile
from pathlib import Path
from typing import Any, ClassVar

import attrs

import plugfit as pf

from ..kit import options
from .base import CellReader
from .cells import EMPTY, Row, row_of
from .columns import arrays_of
from .layout import find_table

MAX_UNPACKED_BYTES = 500_000_000
MAX_CELLS = 20_000_000


@attrs.frozen(kw_only=True, slots=False)
class Xlsx(CellReader):
    """One sheet of an Excel workbook. A formula gives the value that it had when saved.

    Options:
        sheet: its name, or its number from 1. The first by default.
    """

    sheet: str | int = options.checked(1, lambda v: type(v) in (str, int), "a name or a number")
    suffixes: ClassVar = (".xlsx", ".xlsm")
    noun: ClassVar[str] = "row"

    def read(self, path: Path) -> dict[str, Any]:
        try:
            rows, name, others = self._rows(path)
        except pf.InputError:
            raise
        except Exception as error:  # openpyxl has no one exception for a damaged file
            raise pf.InputError(
                f"It is damaged, encrypted or no xlsx workbook ({error}). Save it again; or, if it "
                'is text, set the option reader to "text".'
            ) from None
        try:
            return arrays_of(find_table(rows, self), self)
        except pf.InputError as error:
            hint = f" The option sheet can also choose {pf.listed(map(repr, others))}."
            raise pf.InputError(f"sheet {name!r}: {error}{hint * bool(others)}") from None

    def _rows(self, path: Path) -> tuple[list[Row], str, list[str]]:
        """The sheet's rows and name, and the other sheets' names."""
        import openpyxl

        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise pf.InputError(
                    f"It unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB, the limit."
                )
        with (
            path.open("rb") as file,
            warnings.catch_warnings(action="ignore", category=UserWarning),  # about styles
            contextlib.closing(
                openpyxl.load_workbook(file, read_only=True, data_only=True)
            ) as book,
        ):
            sheets: dict[str, Any] = {sheet.title: sheet for sheet in book.worksheets}
            sheet = sheets.pop(name := self._sheet_name(list(sheets)))
            sheet.reset_dimensions()  # some programs state a size that leaves rows out
            rows, width = [], 0
            for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
                if any(cell is not None for cell in cells):
                    rows.append(row := row_of(number, list(map(_plain, cells)), self.marks))
                    if len(rows) * (width := max(width, row.width)) > MAX_CELLS:
                        raise pf.InputError(f"It has over {MAX_CELLS:,} cells, the limit.")
        return [_padded(row, width) for row in rows], name, list(sheets)

    def _sheet_name(self, names: list[str]) -> str:
        for name in names if isinstance(self.sheet, str) else ():
            if name.strip().casefold() == str(self.sheet).strip().casefold():
                return name
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        if str(self.sheet) not in by_number:
            raise pf.InputError(f"It has no sheet {self.sheet!r}. {pf.suggest(self.sheet, names)}")
        return by_number[str(self.sheet)]


def _plain(cell: Any) -> str | float:
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds()
    return float(cell) if type(cell) in (int, float) else "" if cell is None else str(cell)


def _padded(row: Row, width: int) -> Row:
    cells = [*row.cells[:width], *[""] * (width - len(row.cells))]
    return Row(row.line, cells, row.kinds[:width].ljust(width, EMPTY))


@pf.hookimpl
def plugfit_readers() -> dict[str, type]:
    return {"xlsx": Xlsx}
