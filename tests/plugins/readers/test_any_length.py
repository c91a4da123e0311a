"""A table reads the same whether it is short, and read cell by cell, or long and read in bulk."""

import numpy as np
import pytest

import plugfit as pf
from plugfit_plugins.readers import bulk
from plugfit_plugins.readers.text import Text

nan = np.nan


def amid(row, usual, rows_each_side, header):
    return "\n".join([header, *[usual] * rows_each_side, row, *[usual] * rows_each_side])


@pytest.mark.parametrize("side", [2, 2000])
@pytest.mark.parametrize(
    ("usual", "row", "missing", "expected"),
    [
        ("1.5,2.5", "1.5,-999.00", -999, nan),
        ("1.5,2.5", "1.5,-999", "-999.0", nan),
        ("1.5,2.5", "1.5,9.90000E+37", 9.9e37, nan),
        ("1.5,2.5", "1.5,-999.001", -999, -999.001),
        ("1.5,2.5", "1.5,1e-20", 0, 1e-20),
        ("1,5;2,5", "1,5;-99,90", -99.9, nan),
        ("1,5;2,5", "1,5;-99,90", "-99,9", nan),
        ("1.5,2.5", "1.5,9.999", 9999, 9.999),
        ("1.5,2.5", "1.5,\0\0003.5", (), 3.5),
        ("1.5,2024-01-02", "1.5,-999.0", -999, np.datetime64("NaT", "us")),
        ("1.5,2024-01-02", "1.5,1900-01-01", "1900-01-01", np.datetime64("NaT", "us")),
        ("1.5,10:30", "1.5,-1.0", -1, nan),
        ("1.5\t2.5", "1.5\t\t3.5", (), 3.5),
    ],
)
def test_one_unusual_cell(read, side, usual, row, missing, expected):
    header = "a;b" if ";" in usual else "a\tb" if "\t" in usual else "a,b"
    column = read(amid(row, usual, side, header), missing=missing)["b"]
    np.testing.assert_equal(column[side], expected)
    assert not np.isnan(column[0])


@pytest.mark.parametrize("side", [2, 1100])
@pytest.mark.parametrize("cell", ["now", "today", "2024", "2024-01", "20240102"])
def test_what_is_no_date_is_refused(read, side, cell):
    with pytest.raises(pf.InputError, match=f"line {side + 2}.*'{cell}' is no date"):
        read(amid(f"{cell},1.5", "2024-01-02,2.5", side, "when,v"))


def test_a_header_settles_commas_however_far_the_numbers_run(read):
    assert read("Run\na,b\n" + "1,05\n2,10\n" * 4000)["b"][:2].tolist() == [5, 10]


def test_a_footer_is_cut_whatever_ends_the_lines(read):
    text = "\r\r\n".join(["a,b", *["1.5,2.5"] * 4000, "9.5,9.5", ""])
    assert read(text, footer=1)["a"].tolist() == [1.5] * 4000


USUAL_CELLS = {
    "number": lambda n: f"{n * 1.25 - 20:.2f}",
    "whole": lambda n: f"{n + 2}",
    "iso": lambda n: f"2024-01-{n % 28 + 1:02}T10:{n % 60:02}",
    "date": lambda n: f"{n % 16 + 13}/01/2024",
    "clock": lambda n: f"10:{n % 60:02}:07",
    "label": lambda n: f"run{n % 7}",
    "unused": lambda n: "",
    "lost": lambda n: "nan",
}
ODD_CELLS = [
    *"-999 -999.00 -9.99e2 nan NaN -nan +nan NA n/a None NULL - -- ? . #N/A #DIV/0! over".split(),
    *"inf -Infinity 1e999 1d3 1e 1e+ 0x10 1_000 +5 5. .5 1,234 1.234 1,5 007 True false".split(),
    *"now today NaT 2024 2024-01 20240102 2024-01-02 2024-1-2 2024-13-01 02/01/2024".split(),
    *"2024-01-02T03 2024-01-02T03:04Z 2024-01-02T03:04+01:00 0001-01-01 10:30 Total".split(),
    *[
        "",
        " ",
        " 5 ",
        "5\t",
        "1 234",
        "−5",
        "\xa05",
        "\0",
        "5\0",
        "\x005",
        "5\x001",
        "5\x1a",
        "a\x1a",
    ],
    *['"5"', '"a b"', '"a,b"', '""', '"', 'a"b', '"a""b"', '"a"b', "#", "#5", "%", "a # b", "é"],
]
ODD_LINES = ["", " ", "# pause", "  % 1,2", "pause", "---", "\x0c", "\0\0"]


def random_file(rng):
    """The text, its encoding and the options. Its middle has one or two unusual rows."""

    def pick(items):
        return items[rng.integers(len(items))]

    delimiter, mark = pick([",.", ",.", ";,", ";.", "\t.", "\t,", " .", " ."])
    kinds = ["number", *(pick(list(USUAL_CELLS)) for _ in range(rng.integers(4)))]
    kinds = [kind for kind in rng.permutation(kinds) if (kind, delimiter) != ("unused", " ")]
    rows = [[USUAL_CELLS[kind](n).replace(".", mark) for kind in kinds] for n in range(160)]
    for row in (rows[place] for place in rng.choice(range(75, 95), pick([1, 1, 2]), replace=False)):
        change = rng.integers(10)
        if change < 6:
            row[rng.integers(len(row))] = pick(ODD_CELLS).replace(".", pick([mark, "."]))
        elif change < 8:
            cell = pick(["", "-", "nan", "-999"])
            row[:] = [own if own.startswith("run") else cell for own in row]
        else:
            row[:] = pick([row[:-1], row[1:], [*row, "7"], [*row, ""], [pick(ODD_LINES)]])
    lines = [delimiter.join("abcd"[: len(kinds)]), *map(delimiter.join, rows), pick(["", "End"])]
    options = pick([{}, {"missing": -999}, {"missing": ["over", "2024-01-02"]}, {"text": "a"}])
    encoding = pick(["utf-8", "utf-8", "utf-8-sig", "utf-16"])
    return pick(["\n", "\r\n"]).join(lines), encoding, options


@pytest.mark.thorough
def test_random_tables_read_the_same_in_bulk(tmp_path, monkeypatch):
    rng, path, compared = np.random.default_rng(0), tmp_path / "data.csv", 0
    monkeypatch.setattr(bulk, "_HEAD", 250)  # so that 160 rows make a long file
    monkeypatch.setattr(bulk, "_TAIL", 130)
    for _ in range(300):
        text, encoding, options = random_file(rng)
        path.write_bytes(text.encode(encoding))
        try:
            in_bulk = Text(**options)._read_long(path)
        except ValueError:
            continue  # left to the reader of cells
        if in_bulk:
            with monkeypatch.context() as patch:
                patch.setattr(bulk, "ends_of", lambda path: ())
                by_cell = dict(pf.read_table(path, **options))
            np.testing.assert_equal(in_bulk, by_cell, err_msg=f"{options} {text!r}")
            compared += 1
    assert compared > 60
