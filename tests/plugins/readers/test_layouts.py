"""Headers and preambles as instruments write them."""

import numpy as np
import pytest

import plugfit as pf

ROWS = [[0.25, 8.5], [1.25, 6.75], [2.25, 4.5], [3.25, 2.125]]

# What lies above the rows, the format of a row, and the names of its two numbers.
LAYOUTS = {
    "unused first and last columns": ("Rate\t50\t\t\n***\nX\tF\tL\tNote\n", "\t{}\t{}", "F", "L"),
    "a name past the data": ("Time\tLoad\tNote\n", "{}\t{}", "Time", "Load"),
    "a name past the data, under settings": ("By,Ann\n\nt,v,note\n", "{},{}", "t", "v"),
    "a remark under the header": ("t,v\nlamp on,cold,wet\n", "{},{}", "t", "v"),
    "settings beside the units": (
        "X,CH1,Start,Step,\nSequence,Volt,-2,1e-3\n",
        "{},{},",
        "X",
        "CH1",
    ),
    "settings beside the names": ("t;v;gain;20;range;5\n", "{};{}", "t", "v"),
    "units after commas": ("Time, s,Load, N\n", "{},{}", "Time, s", "Load, N"),
    "uneven lines of numbers": ('"Sweep"\n1,0,0,3,0.5,9,7,7,1\n4\nf,g\n', "{},{}", "f", "g"),
    "one line of numbers": ("1 0 0.5 100\nf g\n", "{} {}", "f", "g"),
    "three lines of numbers": ("1;2\n4\n0;0;1\nf;g\n", "{};{}", "f", "g"),
    "names lined up in one cell": ('"  f (Hz)   Re Z"\n', "{},{}", "f (Hz)", "Re Z"),
    "a channel's number": ("time,2\ns,V\n", "{},{}", "time", "2"),
    "channels' numbers": ("Scope\n\nt\t11\t12\n(s)\t(V)\t(V)\n", "0\t{}\t{}", "11", "12"),
    "a setting over units": ("Gain,20\nmV,mA\n", "{},{}", "mV", "mA"),
    "a setting over symbols": ("Run,1\nT,V\n", "{},{}", "T", "V"),
    "doubled tabs in the rows": ("angle\tcount rate\n", "{}\t\t{}", "angle", "count rate"),
    "doubled tabs in the header": ("a\t\tcount rate\n", "{}\t{}", "a", "count rate"),
    "tripled tabs under a comment": ("# a [deg]\tN [1/s]\n#\n", "{}\t\t\t{}", "a [deg]", "N [1/s]"),
    "indented rows": ("a\tb\n", "\t{}\t{}", "a", "b"),
    "an empty column": ("a\tunused\tb\n", "{}\t\t{}", "a", "b"),
    "an unnamed index": ("\tv\tnote\n", "{}\t{}\t", "column1", "v"),
    "a numbered list": ("#  1 X_POS  Along x [px]\n#  2 MAG\n", "{} {}", "X_POS", "MAG"),
    "a list of columns": (
        "% Column 1: Wave number (1/cm)\n% Column 2: Signal\n%\n",
        "{},{}",
        "Wave number (1/cm)",
        "Signal",
    ),
    "a list from zero": ("# [0] t\n# [1] v\n#\n# a\n# b\n# c\n", "{}\t{}", "t", "v"),
    "a list in plain lines": ("Col. 1 = t\nCol. 2 = v\n\n", "{} {}", "t", "v"),
    "numbered remarks over a header": ("# 1. Warm up\n# 2. Measure\nt v\n", "{} {}", "t", "v"),
    "numbered remarks over a comment": ("# 1. Warm up\n# 2. Measure\n# t v\n", "{} {}", "t", "v"),
}


@pytest.mark.parametrize("repeats", [1, 1000])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout(read, layout, repeats):
    top, row, *names = LAYOUTS[layout]
    table = read(top + "".join(row.format(*values) + "\n" for values in ROWS) * repeats)
    assert np.column_stack([table[name] for name in names]).tolist() == ROWS * repeats


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2\nt,v\n3,4\n5,6", "2 tables"),
        ("1,2,3\n4,5,6\nt,v\n3,4\n5,6", "2 tables"),
        ("a,b,c\n1,2,3\nt,v\n3,4\n5,6", "2 tables"),
        ("Time,s,Load,N\n3.5,4\n5.5,6", "4 names"),
        ("x,y,z\n3.5,4\n5.5,6", "3 names"),
        ("d,v,by\n2024-01-01,2,Al\n2024-01-02,3,Bo\ntoday,4,Cy", "line 4.*no date"),
        ("id,v\nBo,2\nCy,3\nLee,Ann,1", "[Ll]ine 4"),
        ("id,v\nLee,Ann,1\nBo,2\nCy,3", "[Ll]ine 2"),
    ],
)
def test_what_could_be_data_is_not_taken_for_settings(read, text, message):
    with pytest.raises(pf.InputError, match=message):
        read(text)


def test_the_option_table_counts_lines_of_settings_too(read):
    assert read("1,0,3\n4\nt,v\n3,4\n5,6", table=2)["v"].tolist() == [4, 6]


@pytest.mark.parametrize("mark", ["nan", "-999", "-999.0"])
def test_a_labelled_row_without_values_is_kept_at_either_end(read, mark):
    table = read(f"id,v\na,{mark}\nb,2\nc,3\nd,{mark}\nThe end", missing=-999)
    np.testing.assert_equal(dict(table), {"id": list("abcd"), "v": [np.nan, 2, 3, np.nan]})
    assert read("Salts\nid,Na\na,1\nb,2")["Na"].tolist() == [1, 2]


def test_a_first_row_with_only_a_label_is_kept(read):
    np.testing.assert_equal(read("id,t,v\na,,\nb,2,3\nc,3,4")["t"], [np.nan, 2, 3])


def test_units_and_a_footer_are_no_rows_with_missing_values(read):
    assert read("id,t,v\nname,-,-\na,1,2\nb,3,4\nErrors,none,")["id"].tolist() == ["a", "b"]
