"""Tell a table's rows from the titles, settings and footers round it, and from other tables.

A row with a number in it is left out only where it is clearly no data. In doubt, the reader stops.
"""

import bisect
import collections
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import plugfit as pf

from .base import CellReader
from .cells import EMPTY, MISSING, TEXT, VALUES, Row, filled_places
from .header import Extent, are_units, find_names, is_setting, name_cells

_VALUE = "v"
_AS_SHAPE = str.maketrans(dict.fromkeys(VALUES + MISSING, _VALUE))
_RULE = re.compile(r"[-=_+*:`~]*")
_SUMMARY = re.compile(
    r"(grand |sub)?(totals?|sums?|summe|gesamt|mean|mittelwert|average|avg|median|std\.? ?(dev)?"
    r"|min(imum)?|max(imum)?):?",
    re.IGNORECASE,
)


class Block(NamedTuple):
    """A table. `shape` is its typical row, with "v" for each value."""

    names: Sequence[str]
    rows: list[Row]
    shape: str

    @property
    def weight(self) -> tuple[bool, int]:
        """Lists of settings start with text, and may be longer than the table."""
        is_plain = self.shape.lstrip().startswith(_VALUE) and self.shape.count(_VALUE) > 1
        return is_plain and len(self.rows) > 1, len(self.rows) * self.shape.count(_VALUE)


def find_table(rows: list[Row], reader: CellReader) -> Block:
    """The rows that form the table, with their header, among all that a file holds."""
    rows = [row for row in rows if row.line > reader.skip and has_content(row)]
    rows = rows[: max(len(rows) - (reader.footer or 0), 0)]
    if reader.header:
        rows = [row for row in rows if row.line >= reader.header]
        if not rows or rows[0].line != reader.header:
            raise pf.InputError(f"The option header names an empty {reader.noun}.")
        rows[0] = rows[0]._replace(is_comment=True)  # so that numbers in it are not taken for data
    tables = _side_by_side(rows, reader) or _tables(rows, reader)
    if reader.table is None:
        tables = [block for block in tables if not _are_settings(block, tables[-1])]
    block = _chosen(tables, reader)
    _check_rows(block, reader)
    return block


def has_content(row: Row) -> bool:
    """False for a blank line, and for one that only draws a rule."""
    return bool(row.values or not all(_RULE.fullmatch(str(cell)) for cell in row.cells))


def _holds_data(row: Row, is_under_data: bool) -> bool:
    if row.is_comment or TEXT not in row.kinds or row.values:
        return not row.is_comment
    return _is_spoilt(row) and (is_under_data or row.width == 1)  # or else names, such as 0.5V


def _is_spoilt(row: Row) -> bool:
    """Numbers with a stray character or two among them."""
    return _fractions(row) > 1 and sum(map(str.isalpha, row.joined)) <= 2


def _fractions(row: Row) -> int:
    return len(re.findall(r"\d[.,]\d+", row.joined))


def _shape(rows: Sequence[Row]) -> str:
    votes: collections.Counter[str] = collections.Counter()
    for kinds, count in collections.Counter(row.kinds for row in rows).items():
        shape = kinds.translate(_AS_SHAPE).rstrip()
        votes[shape] += count * shape.count(_VALUE) * (1 if TEXT in shape else 4)
    return max(votes, key=votes.__getitem__)


def _fits(row: Row, shape: str) -> bool:
    return (TEXT, _VALUE) not in zip(row.kinds, shape, strict=False)


def _runs(rows: list[Row]) -> list[tuple[list[Row], list[Row]]]:
    """Each unbroken run of rows with numbers, after the other rows that lie above it."""
    runs: list[tuple[list[Row], list[Row]]] = []
    above: list[Row] = []
    for row in rows:
        if not _holds_data(row, is_under_data=bool(runs) and not above):
            above.append(row)
            continue
        breaks = [other for other in above if not other.is_comment] if above else above
        if not runs or (breaks and not _are_labels(breaks, runs[-1][1][-1], row)):
            top = len(above) - _unmeasured_at_top(above, row)
            runs.append((above[:top], above[top:]))
        elif breaks:
            runs[-1][1].extend(breaks)
        runs[-1][1].append(row)
        above = []
    if runs:
        runs[-1][1].extend(_unmeasured_at_end(above, runs[-1][1][-1]))
    return runs


def _unmeasured_at_top(above: list[Row], first: Row) -> int:
    """How many rows between a header and the first values are data: a label with no values."""

    def labels(row: Row) -> str:
        return re.sub(f"[^{TEXT}]", EMPTY, row.kinds)

    def is_data(row: Row) -> bool:
        is_other = row.is_comment or is_setting(row) or are_units(row.cells)
        return labels(row) == labels(first) and not is_other

    count = len(list(itertools.takewhile(is_data, reversed(above))))
    has_header = count < len(above) and above[-count - 1].width >= first.width
    return count if has_header else 0  # or else "id,Na" would be data


def _unmeasured_at_end(below: list[Row], last: Row) -> list[Row]:
    """The rows after the last values that have a label, and a mark for each missing value."""

    def is_data(row: Row) -> bool:
        is_alike = row.kinds.translate(_AS_SHAPE) == last.kinds.translate(_AS_SHAPE)
        return is_alike and not is_setting(row)

    return list(itertools.takewhile(is_data, (row for row in below if not row.is_comment)))


def _are_labels(rows: list[Row], before: Row, after: Row) -> bool:
    """Whether rows without numbers are data all the same: a label, and every value missing."""
    shape = after.kinds.translate(_AS_SHAPE)
    return before.kinds.translate(_AS_SHAPE) == shape and all(
        _fits(row, shape) and len(row.kinds) >= after.width and TEXT in shape for row in rows
    )


def _resembles_data(row: Row, shape: str) -> bool:
    most = max(2, shape.count(_VALUE) - 1)
    is_alike = row.width == len(shape) or max(row.values, _fractions(row)) >= most
    opens_alike = row.kinds[0] in VALUES and shape[0] == _VALUE
    has_split_label = shape[0] == TEXT and row.kinds.translate(_AS_SHAPE).endswith(shape)
    return (is_alike or opens_alike or has_split_label) and not is_setting(row)


def _is_mostly_text(row: Row, shape: str) -> bool:
    """Beyond the labels and remarks that every row has."""
    words = row.kinds.count(TEXT) - shape.count(TEXT)
    return row.kinds.lstrip().startswith(TEXT) and words > row.values


def _is_heading(row: Row, above: list[Row], shape: str, reader: CellReader) -> bool:
    """Whether a row with both text and numbers, at the top of a run, is no data."""
    if _fits(row, shape):
        return False
    if not _resembles_data(row, shape) or (above and are_units(row.cells)):
        return True
    over_table = row.cut(slice(len(shape)))
    if reader.has_delimiter and row.values and not over_table.values and not _is_spoilt(over_table):
        return TEXT not in shape or are_units(over_table.cells)  # with settings beside it
    if reader.header is not None:
        return False
    is_named = any(name_cells(other, len(shape), reader) for other in above[-2:])
    spelled = name_cells(row, len(shape), reader)
    return bool(spelled and (spelled != row.cells or not is_named))


def _is_footer(row: Row, shape: str) -> bool:
    if _fits(row, shape) or _is_spoilt(row) or not row.kinds.lstrip().startswith(TEXT):
        return False
    if shape.lstrip().startswith(TEXT):  # the text is a label, so it proves nothing
        has_value = row.kinds[shape.index(_VALUE) :][:1] in tuple(VALUES)
        return is_setting(row) or not (has_value or _resembles_data(row, shape))
    return not _resembles_data(row, shape) or _is_mostly_text(row, shape) or bool(_summary(row))


def _summary(row: Row) -> str | None:
    texts = (row.text(place) for place, kind in enumerate(row.kinds) if kind == TEXT)
    return first if _SUMMARY.fullmatch(first := next(texts, "")) else None


def _blocks(rows: list[Row], reader: CellReader) -> Iterator[tuple[list[Row], Block]]:
    for above, run in _runs(rows):
        shape, first, end = _shape(run), 0, len(run)
        while first < end - 1 and _is_heading(
            run[first], [*above[-2:], *run[max(first - 2, 0) : first]], shape, reader
        ):
            first += 1
        while first < end - 1 and _is_footer(run[end - 1], shape):
            end -= 1
        shape = shape if _VALUE in shape else _VALUE  # a spoilt row that stands alone
        yield [*above, *run[:first]], Block((), run[first:end], shape)


def _tables(rows: list[Row], reader: CellReader) -> list[Block]:
    """The largest run of data, and any other that could be data too."""
    blocks = list(_blocks(rows, reader))
    if not blocks:
        return []
    main = max((block for _, block in blocks), key=lambda block: block.weight)
    lines = [row.line for row in rows]
    tables: list[Block] = []
    for above, block in blocks:
        if block is main or _is_rival(block, above, main, reader):
            start = bisect.bisect(lines, tables[-1].rows[-1].line) if tables else 0
            preamble = rows[start : bisect.bisect_left(lines, block.rows[0].line)]
            if reader.header and not tables:
                names = [rows[0].text(place) for place in range(len(rows[0].cells))]
                extent = _extent(block)._replace(most=_needed(block))
                names = name_cells(rows[0], extent, reader, is_certain=True) or names
            elif reader.header == 0:
                names = []
            else:
                names = find_names(above, preamble, _extent(block), reader)
            tables.append(block._replace(names=names))
    return tables


def _needed(block: Block) -> int:
    return block.shape.rindex(_VALUE) + 1


def _extent(block: Block) -> Extent:
    longest = max(len(row.cells) for row in block.rows)
    return Extent(_needed(block), longest, filled_places(block.rows))


def _are_settings(block: Block, last: Block) -> bool:
    """Whether lines of bare numbers, above a table with a header, make no table themselves."""
    if block.names or not last.names or block.rows[-1].line >= last.rows[0].line:
        return False
    widths = collections.Counter(row.width for row in block.rows)
    usual, count = widths.most_common(1)[0]
    is_even = usual > 1 and count > 1 and 2 * count > len(block.rows)
    return not is_even and set(widths) != {len(last.shape)}


def _is_rival(block: Block, above: list[Row], main: Block, reader: CellReader) -> bool:
    opening = main.rows[len(main.rows) // 2].kinds.lstrip()[0]
    least = 1 if block.rows[0].line > main.rows[0].line else min(2, main.shape.count(_VALUE))
    if block.shape == main.shape and (opening == TEXT or len(block.rows) > 1):
        return True
    if any(
        row.kinds.lstrip()[0] == opening != TEXT and row.values >= least and _fits(row, main.shape)
        for row in block.rows
    ):
        return True
    is_named = bool(above and name_cells(above[-1], len(block.shape), reader))
    is_large = len(block.rows) > 1 and block.shape.count(_VALUE) > 1
    return is_large and (is_named or TEXT not in block.shape)


def _side_by_side(rows: list[Row], reader: CellReader) -> list[Block]:
    """The tables, if empty columns part ones that differ in their rows or share names."""
    used = set(filled_places(rows))
    groups = itertools.groupby(range(max(used, default=0) + 1), used.__contains__)
    panels = [list(places) for is_used, places in groups if is_used]
    panels = [places for places in panels if len(places) > 1]
    tables, filled = [], 0
    for part in (slice(places[0], places[-1] + 1) for places in panels if len(panels) > 1):
        cut = [row.cut(part) for row in rows]
        found = _tables([row for row in cut if row.width], reader)
        tables += (found := [block for block in found if block.shape.count(_VALUE) > 1])
        filled += bool(found)
    names = [name.casefold() for block in tables for name in block.names]
    spans = {(block.rows[0].line, block.rows[-1].line) for block in tables}
    return tables if filled > 1 and (len(spans) > 1 or len(set(names)) < len(names)) else []


def _chosen(tables: list[Block], reader: CellReader) -> Block:
    if not tables:
        raise pf.InputError("It has no rows of numbers.")
    if reader.table == "all":
        names = {tuple(block.names) for block in tables if block.names}
        if len(names) > 1 or len({len(block.shape) for block in tables}) > 1:
            raise pf.InputError("Its tables have different columns. Set the option table to one.")
        return tables[0]._replace(rows=[row for block in tables for row in block.rows])
    if len(tables) == 1 or reader.table:
        if (place := int(reader.table or 1)) > len(tables):
            raise pf.InputError(f"The option table is {place}, but it holds {len(tables)}.")
        return tables[place - 1]
    spans = (f"{block.rows[0].line} to {block.rows[-1].line}" for block in tables)
    raise pf.InputError(
        f"It holds {len(tables)} tables, in {reader.noun}s {pf.listed(spans)}. Set the option "
        'table to the number of one, from 1, or to "all" to join them.'
    )


def _check_rows(block: Block, reader: CellReader) -> None:
    first, last, noun, needed = block.rows[0], block.rows[-1], reader.noun, _needed(block)
    is_odd = not _fits(first, block.shape) or (first.kinds[0] == EMPTY != block.shape[0])
    if is_odd and not block.names and reader.header is None:
        raise pf.InputError(
            f"{noun.title()} {first.line} could be the header or data. Set the option header to "
            f"{first.line}, or to 0 if there is none; or set skip to {first.line} to ignore it."
        )
    word = _summary(last)
    if word and reader.footer is None and not _summary(first):
        raise pf.InputError(
            f"{noun.title()} {last.line} ({word!r}) could be data or a summary of them. Set the "
            f"option footer to the number of {noun}s to ignore at the end, or to 0 to keep all."
        )
    usual = collections.Counter(len(row.cells) for row in block.rows).most_common(1)[0][0]
    most = max(usual, len(block.names))
    for row in block.rows:
        if len(row.cells) < needed or (row.width > most and row.kinds[most:].strip(TEXT + EMPTY)):
            raise pf.InputError(
                f"{noun.title()} {row.line} has {len(row.cells)} cells where the table has "
                f"{usual}, so its values cannot be placed. Correct it (nan marks a missing value), "
                "or leave it out with the option skip or footer."
            )
