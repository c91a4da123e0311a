import pytest

import plugfit as pf


@pytest.fixture
def read(tmp_path):
    def from_text(text, saved_as="utf-8", /, **options):
        (tmp_path / "data.csv").write_bytes(text.encode(saved_as))
        return pf.read_table(tmp_path / "data.csv", **options)

    return from_text
