import pytest

import plugfit as pf


@pytest.fixture(params=["live", "loaded"])
def kept(request, tmp_path):
    """A result as it is, and as it comes back from a file."""

    def through_file(result):
        result.save(tmp_path / "fit")
        return pf.load(tmp_path / "fit")

    return through_file if request.param == "loaded" else lambda result: result
