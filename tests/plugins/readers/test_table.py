import attrs
import pytest

import plugfit as pf
from plugfit_plugins.readers.table import MAX_BYTES, Table


def test_a_column_is_found_by_a_loose_name_or_by_number():
    table = Table({"Time (ms)": 1, "Kanal A": 2, "U[V]": 3, "t": 4, "T": 5, "1": 6})
    keys = ["time(MS)", "time", " kanal  a ", "u", "t", "T", "1", 1, "2"]
    assert [table.column(key) for key in keys] == [1, 1, 2, 3, 4, 5, 6, 1, 2]
    for key, message in ("Kanal B", "Did you mean 'Kanal A'"), (0, "from 1 to 6"), ("t ", "'T'"):
        with pytest.raises(pf.InputError, match=message):
            table.column(key)


@pytest.fixture
def lab_reader():
    @pf.readers.register("lab")
    @attrs.frozen
    class Lab:
        gain: float = 1.0
        suffixes = (".lab", ".dat")

        def read(self, path):
            counts = [self.gain * byte for byte in path.read_bytes()]
            return {"channel": range(3), "counts": counts, "last": [1 / counts[-1]] * 3}

    yield
    pf.readers.unregister("lab")


@pytest.mark.parametrize("name", ["a.lab", "a.LAB", "a.dat"])
def test_a_labs_reader_takes_its_suffixes(tmp_path, lab_reader, name):
    (path := tmp_path / name).write_bytes(bytes([1, 2, 3]))
    assert pf.read_table(path, gain=2)["counts"].tolist() == [2, 4, 6]
    data = {"file": path, "x": "channel", "y": "counts", "gain": 3, "sigma": 1.0}
    with pytest.warns(pf.FitWarning):  # too good a fit for these errors
        assert pf.run({"model": "a*x + b", "data": data}).values["a"] == pytest.approx(3)
    with pytest.raises(pf.InputError, match="Did you mean 'gain'"):
        pf.read_table(path, gian=2)
    path.write_text("1,2\n3,4")
    assert pf.read_table(path, "text").column(2).tolist() == [2, 4]


@pytest.mark.parametrize(("content", "message"), [(b"\1\2", "one length"), (b"\0", "ZeroDivision")])
def test_a_faulty_reader_is_named(tmp_path, lab_reader, content, message):
    (tmp_path / "a.lab").write_bytes(content)
    with pytest.raises(pf.PluginError, match=f"'lab.*{message}"):
        pf.read_table(tmp_path / "a.lab")


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    with (tmp_path / "run.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(pf.InputError, match="limit is 500 MB"):
        pf.read_table(tmp_path / "run.csv")
    with pytest.raises(pf.InputError, match=r"Did you mean 'run\.csv'"):
        pf.read_table(tmp_path / "rnu.csv")
    for path in tmp_path, tmp_path / "run.csv" / "a", 3:
        with pytest.raises(pf.InputError):
            pf.read_table(path)
