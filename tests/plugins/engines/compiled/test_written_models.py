"""Models as people write them give SciPy's answers, and nearly all of them compile."""

import pytest

from tests.oracles import assert_agrees
from tests.plugins.engines.compiled import test_zoo
from tests.written_models import ARRAYS, IDIOMS


@pytest.fixture(autouse=True)
def in_place_of_the_zoo(monkeypatch):
    assert not test_zoo.ZOO.keys() & (ARRAYS | IDIOMS)  # its problems are cached by name
    monkeypatch.setattr(test_zoo, "ZOO", ARRAYS | IDIOMS)


@pytest.mark.parametrize("name", ARRAYS | IDIOMS)
def test_the_fit_is_scipys(name):
    assert_agrees(test_zoo.fitted(name, "auto"), *test_zoo.problem(name)[3:], within=0.01)


@pytest.mark.parametrize("family", [ARRAYS, IDIOMS], ids=["arrays", "idioms"])
def test_nine_in_ten_compile(family):
    causes = {
        name: cause for name in family if (cause := test_zoo.fitted(name, "auto").engine_cause)
    }
    assert len(family) >= 18
    assert len(causes) <= len(family) / 10, causes
