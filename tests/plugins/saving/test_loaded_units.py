"""A file holds no units, so a loaded result must refuse a quantity and never misread it."""

import numpy as np
import pint
import pytest
from astropy import units
from pytest import approx

import plugfit as pf

ANGLES = np.linspace(0, 90, 20)
Y = 1 + 0.1 * ANGLES + np.random.default_rng(0).normal(0, 0.05, 20)
FORMS = {
    "array": lambda unit: np.array([30.0, 60.0]) * unit,
    "number": lambda unit: 30.0 * unit,
    "list": lambda unit: [30.0 * unit, 60.0 * unit],
    "list with a plain number": lambda unit: [30.0, 60.0 * unit],
    "nested list": lambda unit: [[30.0 * unit, 60.0 * unit]],
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("degree", [pint.UnitRegistry().deg, units.deg], ids=["pint", "astropy"])
def test_a_quantity_is_refused(degree, form, tmp_path):
    result = pf.fit("a + b*x", ANGLES * degree, Y, 0.05)
    result.save(tmp_path / "fit.plugfit")
    loaded, x = pf.load(tmp_path / "fit.plugfit"), FORMS[form](degree)
    assert loaded.predict(30.0) == approx(np.ravel(result.predict(x))[0])
    for evaluate in loaded.predict, loaded.band:
        with pytest.raises(pf.InputError, match=r"x is in deg.*Give plain numbers"):
            evaluate(x)
