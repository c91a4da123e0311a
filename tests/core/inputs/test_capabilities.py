"""Optional members are read afresh for each fit, and an option is not mistaken for one."""

import attrs
import numpy as np
import pytest

import plugfit as pf

DATA = pf.Data([1.0, 2, 3], [2.1, 3.9, 6.0], 0.1)
SLOPE = (2.1 + 7.8 + 18) / 14


def objective_class(**options):
    members = {"kind": "residuals", "terms": lambda self, v: (self.data.y - self.predict(v)) / 0.1}
    fields = {name: attrs.field(default=value) for name, value in options.items()}
    return attrs.frozen(type("Own", (pf.DataObjective,), members | fields))


def test_members_that_are_added_or_removed_between_fits_count():
    cls = objective_class()
    objective = cls("a*x", DATA)
    assert pf.minimize(objective).ok
    cls.doubts, cls.bounds = lambda self, values: ["Too late."], {"a": (0, 1.5)}
    with pytest.warns(pf.FitWarning, match="Too late"):
        assert pf.minimize(objective).values == {"a": 1.5}
    del cls.doubts, cls.bounds
    assert pf.minimize(objective).values["a"] == pytest.approx(SLOPE)


@pytest.mark.parametrize("option", [{"relative": True}, {"penalty": 3.0}, {"notes": "a run"}])
def test_an_option_may_have_the_name_of_a_member(option):
    result = pf.fit("a*x", DATA, objective=objective_class(**option))
    assert result.ok and result.values["a"] == pytest.approx(SLOPE) and str(result)


def test_a_wrapper_offers_what_it_wraps():
    class Wrapper:
        def __init__(self, inner):
            self.inner = inner

        def __getattr__(self, name):
            return getattr(self.inner, name)

    plain = pf.objectives["chi2"]("a*x", DATA.without("sigma"))
    squares = np.sum((DATA.y - SLOPE * DATA.x) ** 2)
    assert pf.minimize(Wrapper(plain)).errors["a"] == pytest.approx(np.sqrt(squares / 2 / 14))
