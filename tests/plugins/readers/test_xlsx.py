import datetime

import numpy as np
import openpyxl
import pytest

import plugfit as pf
from plugfit_plugins.readers import xlsx

TABLE = [["t", "v"], [0, 1.234], [1, 2.5]]


@pytest.fixture
def book(tmp_path):
    def saved(**sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return saved


def test_a_table_among_titles_units_and_remarks(book):
    rows = [["Decay"], ["Gain", 20], [], ["t", "v"], ["s", "V"], [0, 1.234], [], [1, "2,5"]]
    rows += [[2, "#DIV/0!"], ["Mean", 1.9], ["checked"]]
    table = pf.read_table(book(data=[[None, *row] for row in rows]))
    np.testing.assert_equal(dict(table), {"t": [0, 1, 2], "v": [1.234, 2.5, np.nan]})


def test_the_first_sheet_is_read_unless_another_is_named(book):
    path = book(first=TABLE, Second=[["t", "v"], [5, 6]])
    assert pf.read_table(path)["t"].tolist() == [0, 1]
    for sheet in "second", 2, "2":
        assert pf.read_table(path, sheet=sheet)["t"].tolist() == [5]
    with pytest.raises(pf.InputError, match="Did you mean 'Second'"):
        pf.read_table(path, sheet="secnd")
    with pytest.raises(pf.InputError, match=r"no rows of numbers.*option sheet.*'data'"):
        pf.read_table(book(notes=[["Read me"]], data=TABLE))


@pytest.mark.parametrize(
    "rows",
    [
        [*TABLE, [], ["t", "v"], [5, 6], [7, 8]],
        [["t", "v", None, "t", "v"], [0, 1, None, 5, 6], [1, 2, None, 7, 8]],
        [["a", "b", None, "t", "v"], [0, 1, None, 5, 6], [1, 2, None, 7, 8], [2, 3]],
    ],
)
def test_two_tables_in_a_sheet_need_the_option(book, rows):
    with pytest.raises(pf.InputError, match=r"2 tables.*option table"):
        pf.read_table(book(data=rows))
    assert pf.read_table(book(data=rows), table=2)["v"].tolist() == [6, 8]


def test_cells_beside_the_table_do_not_disturb_it(book):
    rows = [
        ["t", "v", None, "Settings"],
        [0, 1, None, "gain", 20],
        [1, 2, None, "range", 5],
        [2, 3],
    ]
    table = pf.read_table(book(data=rows))
    assert (table["t"].tolist(), table["v"].tolist()) == ([0, 1, 2], [1, 2, 3])


def test_dates_and_times(book):
    when = datetime.datetime(2024, 1, 2, 3, 4, 5)
    table = pf.read_table(book(data=[["a", "b", "c"], [when, when.time(), 1]]))
    assert table["a"].tolist() == [when]
    assert table["b"].tolist() == [3 * 3600 + 4 * 60 + 5]


def test_a_missing_number_matches_by_value_in_any_column(book):
    when, lowest = datetime.datetime(2024, 1, 2), float(np.finfo("f4").min)
    rows = [["d", "v"], [when, -999], [-999, "-999.0"], [when, lowest], [when, 1.5]]
    table = pf.read_table(book(data=rows), missing=["-999.00", lowest])
    assert table["d"].tolist() == [when, None, when, when]
    np.testing.assert_equal(table["v"], [np.nan, np.nan, np.nan, 1.5])


def test_a_damaged_or_oversized_workbook_is_refused(book, monkeypatch):
    path = book(data=TABLE)
    monkeypatch.setattr(xlsx, "MAX_CELLS", 5)
    with pytest.raises(pf.InputError, match="over 5 cells"):
        pf.read_table(path)
    monkeypatch.setattr(xlsx, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(pf.InputError, match="unpacks"):
        pf.read_table(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(pf.InputError, match="damaged"):
        pf.read_table(path)
