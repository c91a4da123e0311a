import json

import numpy as np
import pytest

import plugfit as pf
from plugfit_plugins.readers.text import Text
from tests.reference import folder

nan = np.nan
T, V = [0, 1.5, 3], [1234.5, -2.25, 0.001]
ROWS = "0,1234.5\n1.5,-2.25\n3,0.001\n"
SPACED = ROWS.replace(",", "  ")
GERMAN = ROWS.replace(",", ";").replace(".", ",")


def test_files_from_instruments_read_as_expected():
    for entry in json.loads((folder() / "files" / "expected.json").read_text()):
        table = np.column_stack(list(pf.read_table(folder() / "files" / entry["file"]).values()))
        assert table.shape == (entry["rows"], entry["columns"]), entry["file"]
        assert table[0].tolist() == entry["first_row"], entry["file"]
        assert table[-1].tolist() == entry["last_row"], entry["file"]


NAMED = {
    "clean": "t,v\n" + ROWS,
    "windows": ("t,v\n" + ROWS).replace("\n", "\r\n"),
    "old mac": ("t,v\n" + ROWS).replace("\n", "\r"),
    "semicolons": "t;v\n" + GERMAN,
    "sep line": "sep=;\nt;v\n" + GERMAN,
    "thousands points": "t;v\n" + GERMAN.replace("1234", "1.234"),
    "thousands spaces": "t;v\n" + GERMAN.replace("1234", "1\xa0234"),
    "thousands commas": "t,v\n" + ROWS.replace("1234.5", '"1,234.5"'),
    "quoted decimal commas": 't,v\n0,"1234,5"\n"1,5","-2,25"\n3,"0,001"',
    "spaces and decimal commas": "t v\n" + GERMAN.replace(";", " "),
    "aligning tabs": "t\tv\n0\t\t1234.5\n1.5\t-2.25\n3\t\t0.001",
    "tabs and spaces": "t\tv\n0\t1234.5\n1.5  -2.25\n3\t0.001",
    "fortran": "t v\n0.D0 1.2345D+03\n1.5 −2.25\n3. 1E-003",
    "markdown": "| t | v |\n|---|--:|\n| 0 | 1234.5 |\n| 1.5 | -2.25 |\n| 3 | 0.001 |",
    "title": "Run 5, Tuesday\n\nt,v\n" + ROWS,
    "settings": "Gain,20\nPoints,3\nDate,2024-01-02\n\nt,v\n" + ROWS,
    "many settings": "".join(f"key{n},{n}\n" for n in range(50)) + "t,v\n" + ROWS,
    "settings in another style": "Gain:\t20\nRange: 1.5 V\n2048\nt,v\n" + ROWS,
    "units": "t,v\ns,mV\n" + ROWS,
    "units in words": "t,v\nseconds,millivolts\n" + ROWS,
    "announced header": "Data:  t  v\n" + SPACED,
    "a unit of one": "t,v\ns,1\n" + ROWS,
    "groups": "Input,Input\nt,v\n" + ROWS,
    "groups and units": "Input,\nt,v\n[s],[V]\n" + ROWS,
    "underlined": "t  v\n--  -----\n" + SPACED,
    "commented header": '# a "remark\n# t v\n' + ROWS,
    "commented header and units": "% t v\n% s V\n" + SPACED,
    "comment below the header": "t v\n# first run\n" + SPACED,
    "commented-out row": "t,v\n" + ROWS.replace("3,", "#2,7\n3,"),
    "remark after a row": "t v\n" + SPACED.replace("25\n", "25 # run 2\n"),
    "blank rows": "t,v\n\n" + ROWS.replace("\n", "\n,\n \n"),
    "trailing delimiter": "t,v,\n" + ROWS.replace("\n", ",\n"),
    "footer": "t,v\n" + ROWS + "End of data\nPoints: 3\n",
    "footer of words": "t v\n" + SPACED + "Exported 3 rows\nGain: 20\n",
    "totals": "t,v\n" + ROWS + "Total,1232.251\n",
    "units in names": "t (s) v [m/s]\n" + SPACED,
}


@pytest.mark.parametrize("text", NAMED.values(), ids=NAMED)
def test_ordinary_files_read_as_the_clean_one(read, text):
    table = read(text)
    assert len(table) == 2
    assert (table.column("t").tolist(), table.column("v").tolist()) == (T, V)


@pytest.mark.parametrize("top", ["", "Points: 3\n", "# made by a long program\n", "Gain = 2\n"])
@pytest.mark.parametrize("rows", [ROWS, SPACED, GERMAN])
def test_without_a_header_no_row_becomes_one(read, top, rows):
    assert {n: c.tolist() for n, c in read(top + rows).items()} == {"column1": T, "column2": V}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert list(read("t (µs);Größe °C\n" + GERMAN, encoding)) == ["t (µs)", "Größe °C"]


def test_another_code_page_is_an_option(read):
    assert list(read("время,ток\n" + ROWS, "cp1251", encoding="cp1251")) == ["время", "ток"]
    with pytest.raises(pf.InputError, match="option encoding"):
        read("t,v\n" + ROWS * 5, "utf-16-le")
    with pytest.raises(pf.InputError, match="option encoding"):
        read("µ,v\n" + ROWS, "cp1252", encoding="utf-8")


def test_names(read):
    assert list(read("Channel 1   Channel 2\n" + SPACED)) == ["Channel 1", "Channel 2"]
    assert list(read("v,v\n" + ROWS)) == ["v (1)", "v (2)"]
    assert list(read(",v\n" + ROWS)) == ["column1", "v"]
    assert list(read("t,Na\n" + ROWS)) == ["t", "Na"]
    assert list(read("t,300,310\n1,2,3\n4,5,6", header=1)) == ["t", "300", "310"]


def test_a_row_with_missing_values_is_kept(read):
    table = read("t,v\n0,\n1,n/a\n#DIV/0!,2\nnan,nan\n4,-999\n5,6", missing=-999)
    np.testing.assert_equal(table["t"], [0, 1, nan, nan, 4, 5])
    np.testing.assert_equal(table["v"], [nan, nan, 2, nan, nan, 6])
    np.testing.assert_equal(read("id,t,v\na,1,2\nb,,\nc,3,4")["t"], [1, nan, 3])


def test_labels_and_remarks_stay_text(read):
    table = read('id,t,note\nrun 1,1,\n"run, 2",2,"too\nwarm"\nrun 3,3')
    assert table["id"].tolist() == ["run 1", "run, 2", "run 3"]
    assert table["note"].tolist() == ["", "too warm", ""]
    assert table["t"].tolist() == [1, 2, 3]


AMBIGUOUS = [
    ("t\tv\n1\t1,234\n2\t5,678", r"line 2.*'1,234'.*decimal", {"decimal": ","}, [1.234, 5.678]),
    ("t\tv\n1\t1,234\n2\t5,678", "decimal", {"decimal": "."}, [1234, 5678]),
    ("t;v\n1;1.234\n2;980", r"'1.234'.*decimal", {"decimal": ","}, [1234, 980]),
    ("v\n1,5\n2,25", "one number or two", {"decimal": ","}, [1.5, 2.25]),
    ("t,v\n1,2\n3,4\n\nt,v\n5,6\n7,8", "2 to 3 and 6 to 7.*option table", {"table": 2}, [6, 8]),
    ("t,v\n1,2\nreset\n5,6\n7,8", "2 tables", {"table": "all"}, [2, 6, 8]),
    ("t,v\n1,2\n3,4\nreset\n7,8", "2 tables", {"table": "all"}, [2, 4, 8]),
    ("t,v\n1,2\n3,4\n\na,b,c\n5,6,7\n8,9,0", "2 tables", {"table": 1}, [2, 4]),
    ("t,v,,t,v\n1,2,,5,6\n3,4,,7,8", "2 tables", {"table": 2}, [6, 8]),
    ("id,v\na,1\nb,2\nTotal,3", "Line 4.*option footer", {"footer": 1}, [1, 2]),
    ("id,v\na,1\nb,2\nMax,3", "Line 4.*option footer", {"footer": 0}, [1, 2, 3]),
    ("t,300\n1,2\n3,4", "Line 1.*option header", {"header": 1}, [2, 4]),
    (",0,1\n0,1,2\n1,3,4", "Line 1.*option header", {"header": 1}, [2, 4]),
    ("2\n1 2\n3 4", "Line 1 has 1 cells.*skip", {"skip": 1}, [2, 4]),
    ("t,v\n1,2\n3,over\n5,6", "line 3.*'over'.*missing", {"missing": "over"}, [2, nan, 6]),
    ("id,v\n1,2\n2b,3\n5,6", "line 3.*'2b'.*text", {"text": "id"}, [2, 3, 6]),
    ("id,v\na,1\n#2,2\nc,3", "Line 3.*option comment", {"comment": ""}, [1, 2, 3]),
    ("d,v\n01/02/2024,1\n01/03/2024,2", "line 2.*option dates", {"dates": "dmy"}, [1, 2]),
]


@pytest.mark.parametrize(("text", "message", "options", "last_column"), AMBIGUOUS)
def test_an_ambiguous_file_names_the_option_that_settles_it(
    read, text, message, options, last_column
):
    with pytest.raises(pf.InputError, match=message):
        read(text)
    np.testing.assert_equal(list(read(text, **options).values())[-1], last_column)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("t,v\n", "no rows of numbers"),
        ("t v w\n1 2 3\n4 6\n7 8 9", "Line 3 has 2 cells"),
        ("t,v,w\n1,2,3\n4,5,6\n7,8", "Line 4 has 2 cells"),
        ("t,v\n1,2.5\n2,1,234.5\n3,4.5", "Line 3 has 3 cells"),
        ("t,v\n1,5,2,5\n2,5,3,5", "2 names.*4 columns"),
        ("t;v\n1;2,5\n2;3.5", "line 3.*decimal mark"),
        ("t,v\n1,2\n3,4\n5;6", "Line 4"),
        ("t v\nabout 1 2\n3 4\n5 6", "Line 2"),
        ("t,v\n1,2\n3,4\n5x,6", "line 4"),
        ("t,v\n1,2\n3,4\n5.5s,6.5V", "line 4"),
        ('id,v\na,1\nb,2\n"c,3', "quotation mark in line 4"),
        ("t,v\n1.5x2.5\n3,4\n5,6", "Line 2"),
        ('t,v,note\n1,2,"a\n3,4,b\n5,6,c"', "quotation mark in line 2"),
        ("d,v\n2024-02-30,1\n2024-03-01,2", "line 2.*no date"),
    ],
)
def test_a_damaged_file_is_refused_with_its_line(read, text, message):
    with pytest.raises(pf.InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%Y/%m/%d %H:%M",
        "%d %b %Y %H:%M",
        "%B %d, %Y %H:%M",
    ],
)
def test_dates(read, pattern):
    times = np.array(["2024-01-02T03:04", "2024-01-31T15:00"], "datetime64[us]")
    text = "".join(f"{time:{pattern}};1\n" for time in times.tolist())
    np.testing.assert_equal(read("when;v\n" + text)["when"], times)


def test_zones_and_clocks(read):
    table = read("a,b\n2024-03-31T01:30+01:00,1:00:30\n2024-03-31T03:30+02:00,1:15 PM")
    assert np.diff(table["a"])[0] == np.timedelta64(1, "h")
    assert table["b"].tolist() == [3630, 47700]
    table = read("Date Time v\n2024-01-02 03:04:05 1\n2024-01-02 03:04:07 2")
    assert np.diff(table["Date Time"])[0] == np.timedelta64(2, "s")


def long_lines(delimiter=",", decimal="."):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1500, 3)) * 10.0 ** rng.integers(-20, 20, (1500, 3))
    lines = [delimiter.join(repr(v).replace(".", decimal) for v in row) for row in values.tolist()]
    return values, lines


@pytest.mark.parametrize("style", [",.", ";,", "\t,", " ."])
@pytest.mark.parametrize("footer", ["", "The end"])
@pytest.mark.parametrize(
    ("end", "encoding"), [("\n", "utf-8-sig"), ("\r\n", "cp1252"), ("\r\n", "utf-16")]
)
def test_a_long_file_is_read_in_bulk_to_the_last_bit(read, tmp_path, style, footer, end, encoding):
    values, lines = long_lines(*style)
    text = end.join(["Größe", "", style[0].join("abc"), *lines, footer, ""])
    np.testing.assert_equal(np.column_stack(list(read(text, encoding).values())), values)
    assert list(Text()._read_long(tmp_path / "data.csv")) == ["a", "b", "c"]


@pytest.mark.parametrize("style", [",.", ";,", " ."])
@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.thorough
def test_bulk_reading_agrees_with_reading_cell_by_cell(read, style, labels):
    def outcome(text, **options):
        try:
            return {name: c.tolist() for name, c in read(text, **options).items()}
        except pf.InputError as error:
            return "refused" if "tables" in str(error) else str(error)

    _, lines = long_lines(*style)
    lines = [f"id{n}{style[0]}" * labels + line for n, line in enumerate(lines[:900])]
    odd = ["1|2", "1|2|3|4", "||", "1||3", "1|2|", "NaN|NaN|NaN", "1|x|3", "True|2|3", "1|1.234|3"]
    odd = [f"id{style[0]}" * labels + line for line in odd] + ["#1|2|3|4", "a|b|c|d"]
    for line in odd:
        text = "\n".join([*lines[:450], line.replace("|", style[0]), *lines[450:]])
        if (quick := outcome(text)) != "refused":
            np.testing.assert_equal(quick, outcome(text, table=1), err_msg=line)
        else:
            assert line[0] in "aTi"


@pytest.mark.parametrize("pattern", ["%d/%m/%Y %H:%M", "%Y-%m-%d %H:%M"])
def test_long_files_with_dates(read, pattern):
    times = np.datetime64("2024-01-01", "us") + np.arange(3000) * np.timedelta64(1, "h")
    text = "".join(f"{time:{pattern}},{n}\n" for n, time in enumerate(times.tolist()))
    np.testing.assert_equal(read("when,v\n" + text)["when"], times)


def test_no_damage_to_one_row_loses_a_row_silently(read):
    rng = np.random.default_rng(1)
    slips = ["x", "about ", '"', ",", ";", " ", "\t", "-", ".", "e", "?", "/", "", "\0"]
    for _ in range(600):
        delimiter = str(rng.choice([",", ";", "\t", " "]))
        rows = [delimiter.join(f"{v:.2f}" for v in row) for row in rng.uniform(1, 99, (6, 3))]
        if has_labels := rng.integers(3) == 0:
            rows = [f"run{delimiter}{row}" for row in rows]
        place = rng.choice([0, 3, 5])
        at, cut = rng.integers(len(rows[place])), rng.integers(3)
        rows[place] = rows[place][:at] + slips[rng.integers(len(slips))] + rows[place][at + cut :]
        text = "\n".join([delimiter.join("abcd"[: 3 + has_labels])] * rng.integers(2) + rows)
        try:
            table = read(text)
        except pf.InputError:
            continue
        assert len(table.column(1)) == 6, text


def test_any_text_gives_a_table_or_an_input_error(read):
    rng = np.random.default_rng(2)
    pieces = [
        *'1 2 3.5 1,234 a # " , ; - : nan 1/2/24 12:30 (s) Total'.split(),
        " ",
        "\t",
        *"\n" * 4,
    ]
    for _ in range(400):
        text = "".join(rng.choice(pieces, rng.integers(1, 25)))
        options = [{}, {}, {"header": 1}, {"header": 0}, {"table": "all"}][rng.integers(5)]
        try:
            assert len(read(text, **options).column(1)), text
        except pf.InputError:
            continue


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("setting", ["", "# gain {}, as set", "Setting {}: 0.5 V"])
@pytest.mark.parametrize("comment", ["", "# pause, 5 s", "  // 1,2,3"])
@pytest.mark.thorough
def test_comments_and_long_preambles_are_read_in_bulk(read, tmp_path, end, setting, comment):
    values, lines = long_lines()
    preamble = [setting.format(number) for number in range(800) if setting]
    body = [*lines[:3], comment, *lines[3:], comment] * 4
    table = read(end.join([*preamble, "a,b,c", *body, "The end"]))
    np.testing.assert_equal(np.column_stack(list(table.values())), np.tile(values, (4, 1)))
    assert list(Text()._read_long(tmp_path / "data.csv")) == ["a", "b", "c"]


def test_the_commas_of_a_comment_do_not_hide_a_short_row(read):
    _, lines = long_lines()
    with pytest.raises(pf.InputError, match="Line 702 has 2 cells"):
        read("\n".join([*lines[:700], "# one, two, three, four", "1.5,2.5", *lines[700:]]))
