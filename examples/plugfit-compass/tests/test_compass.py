from plugfit_compass import Compass

from plugfit.testing import check_optimizer


def test_conformance():
    check_optimizer(Compass)
