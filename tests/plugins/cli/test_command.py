import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from plugfit_plugins.cli import main

EXAMPLES = Path(__file__).parents[3] / "examples"
LINE = 'fit line.csv --model "a*t + b" --x t --y v'  # a = 1.9 and b = 1.15, by hand


def no_constant(name):
    raise AssertionError(f"{name} is not JSON")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("line.csv").write_text("t;v;dv\n0;1;0,5\n1;3,5;0,5\n2;4,5;0,5\n3;7;0,5\n")

    def call(line, status=0):
        assert main(shlex.split(line)) == status, capsys.readouterr()
        out, err = capsys.readouterr()
        if status == 2:
            assert not out and "Traceback" not in err
            return err
        return json.loads(out, parse_constant=no_constant) if "--json" in line else out

    return call


@pytest.mark.parametrize("sigma", ["dv", "3", "0.5"])
def test_fit(command, sigma):
    answer = command(f"{LINE} --sigma {sigma} --start a=1 --start b=-2 --json")
    assert answer["values"] == pytest.approx({"a": 1.9, "b": 1.15})
    assert answer["errors"]["a"] == pytest.approx(0.5 / 5**0.5)
    assert (answer["ok"], answer["flags"], answer["dof"]) == (True, [], 2)
    assert answer["chi2"] == pytest.approx(0.45 / 0.25)


@pytest.mark.parametrize(
    ("options", "slope"),
    [
        ("--fixed b=1", 27.5 / 14),
        ("--tied b=a", 49.5 / 30),
        ("--sigma 1.0 --fix b=1 --prior a=norm:loc=1,scale=0.5", 31.5 / 18),
        ("--bounds a=0: --bounds b=-5:5 --start a=1,b=0", 1.9),
        ("--optimizer simplex:size=0.2 --optimizer lm:tolerance=1e-6,steps=50", 1.9),
        ("--sigma dv --objective huber:threshold=9", 1.9),
    ],
)
def test_options_reach_the_fit(command, options, slope):
    assert command(f"{LINE} {options} --json")["values"]["a"] == pytest.approx(slope)


def test_a_flagged_fit_exits_with_1(command):
    assert "bound" in command(f"{LINE} --bounds a=:1", status=1)
    answer = command('fit line.csv --model "a*b*x" --x 1 --y 2 --json', status=1)
    assert answer["errors"] == {"a": None, "b": None} and answer["flags"] and not answer["ok"]


def test_several_files(command):
    Path("other.csv").write_text("t,v\n0,11\n1,13.5\n2,14.5\n3,17\n")
    answer = command(f"{LINE.replace('.csv', '.csv other.csv')} --sigma 0.5 --shared a --json")
    assert answer["values"] == pytest.approx({"a": 1.9, "line_b": 1.15, "other_b": 11.15})


def test_resampling(command):
    line = f"{LINE} --sigma dv --resample simulate --draws 2000 --seed 1 --json"
    samples = command(line)["samples"]
    assert samples["errors"]["a"] == pytest.approx(0.5 / 5**0.5, rel=0.1)
    assert samples["intervals"]["a"] == pytest.approx([1.9 - 0.2236, 1.9 + 0.2236], abs=0.04)
    assert command(line)["samples"] == samples


def test_run_writes_where_the_command_is_given(command):
    report = command(f"run '{EXAMPLES / 'decay.toml'}' --plot a.png --save a.json")
    assert "tau" in report and "bootstrap" in report
    assert Path("a.png").read_bytes().startswith(b"\x89PNG") and Path("a.json").exists()


def test_json_is_alone_on_standard_output(command):
    Path("m.py").write_text("print('hello')\ndef f(x, a, b):\n print(a)\n return a*x + b")
    assert command("fit line.csv --model m.py:f --x t --y v --json")["ok"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{LINE} --sigma dw", "--sigma: There is no column 'dw'. Did you mean 'dv'?"),
        (f"{LINE} --optimizer simplx", "--optimizer: There is no optimizer 'simplx'. Did you"),
        (f"{LINE} --start a", "NAME=VALUE"),
        (f"{LINE} --start a=1 --start a=2", "twice"),
        (f"{LINE} --start c=1", "no parameter"),
        (f"{LINE} --bounds a=1", "LOW:HIGH"),
        (f"{LINE} --draws 10", "needs --resample"),
        (f"{LINE} --sheet 2", "--sheet"),
        (f"{LINE} --csv line.csv --json", "--csv: It would overwrite"),
        (f"{LINE} --plot out/a.png", "--plot: There is no folder"),
        ("run missing.toml", "no file"),
        ("plugins simplx", "Did you mean 'simplex'?"),
        ("fit line.csv --model m.py:f --x t --y v", "NameError"),
    ],
)
def test_bad_input_exits_with_2(command, line, message):
    Path("m.py").write_text("def f(x, a): return a*y")
    assert message in command(line, status=2)


def test_table(command):
    assert "4 rows" in command("table line.csv")
    assert command("table line.csv --missing 7 --json")["v"] == [1, 3.5, 4.5, None]


def test_a_plugin_is_described_with_its_options(command):
    assert "tolerance=" in command("plugins lm")
    assert all(option in command("plugins xlsx") for option in ("sheet:", "decimal:"))


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=os.environ | environment
    )


def test_plugins_lists_packages_options_and_load_errors(tmp_path):
    (info := tmp_path / "lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[plugfit]\nlab = no_such_module\n")
    done = python(
        "-m", "plugfit_plugins.cli", "plugins", PYTHONPATH=str(tmp_path), PYTHONIOENCODING="ascii"
    )
    assert done.returncode == 0, done.stderr
    assert "lab (from lab): ModuleNotFoundError" in done.stdout
    (lm,) = (line.split() for line in done.stdout.splitlines() if line.startswith("  lm "))
    assert lm[1] == "plugfit" and lm[2].startswith("tolerance=")


def test_help_imports_nothing_heavy():
    done = python("-X", "importtime", "-m", "plugfit_plugins.cli", "fit", "--help")
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "--sigma" in done.stdout
    assert "argparse" in imported and imported.isdisjoint({"plugfit", "numpy"})


def test_several_bounds_or_ties_in_one_option(command):
    answer = command(f"{LINE} --bounds a=0,1.5,b=-5: --json", status=1)
    assert answer["values"] == pytest.approx({"a": 1.5, "b": 1.75})
    tied = 'fit line.csv --model "a*t + b + c" --x t --y v --tied "b=a/2,c=a/2" --workers 1 --json'
    assert command(tied)["values"]["a"] == pytest.approx(49.5 / 30)


def test_a_model_that_exits_is_no_ok_fit(command):
    Path("leaving.py").write_text("import sys\nsys.exit(0)\n")
    assert "SystemExit" in command("fit line.csv --model leaving.py:f --x t --y v", status=2)


def test_files_of_one_name_are_labelled_by_their_folders(command):
    for folder in map(Path, ["cold", "warm"]):
        folder.mkdir()
        (folder / "run.csv").write_text(Path("line.csv").read_text())
    answer = command(
        'fit cold/run.csv warm/run.csv --model "a*t + b" --x t --y v --shared a --json'
    )
    assert answer["values"] == pytest.approx({"a": 1.9, "cold_b": 1.15, "warm_b": 1.15})
