"""The traced functions of scipy.special, beyond those of the table of rules."""

import numpy as np
import pytest
from scipy import special as sp

from plugfit_plugins.engines.compiled.untraceable import Untraceable
from tests.plugins.engines.compiled.scipy_checks import (
    assert_derivatives,
    assert_fits,
    assert_values,
    compiled,
)

WIDE = np.array([-40, -11.3, -2.2, -0.6, -1e-3, 0, 0.02, 0.7, 1.9, 4.4, 9.1, 13.5, 60])
POSITIVE = np.array([0.05, 0.6, 1.7, 4.2, 11.3, 60])
BELOW_1 = np.array([-30, -0.8, -0.031, -0.029, 0, 1e-7, 0.029, 0.031, 0.5, 0.95])
# A function of one argument, and where to try it.
FUNCTIONS = {
    "logsumexp": (lambda u: u + sp.logsumexp(20 * u), WIDE),
    "logsumexp of a list": (lambda u: sp.logsumexp([20 * u, -(u**2), 1 + 0 * u], axis=0), WIDE),
    "logsumexp, weighted": (lambda u: sp.logsumexp(u[:, None] * [1, 2, 99], 1, [2, 1, 0]), WIDE),
    "logsumexp, long": (
        lambda u: sp.logsumexp(u[:, None] * np.arange(12), -1, None, True),
        POSITIVE,
    ),
    "softmax": (lambda u: sp.softmax(u / 9), WIDE),
    "softmax by rows": (lambda u: sp.softmax(np.stack([u, 1 - u], 1), axis=1)[:, 0], WIDE / 9),
    "log_softmax": (lambda u: sp.log_softmax(u), POSITIVE),
    "polygamma 0": (lambda u: sp.polygamma(0, u), POSITIVE),
    "polygamma 1": (lambda u: sp.polygamma(1, u), POSITIVE),
    "polygamma 2": (lambda u: sp.polygamma(2, u), POSITIVE),
    "zeta": (lambda u: sp.zeta(2.5, u), POSITIVE),
    "factorial": (lambda u: sp.factorial(u), np.r_[-0.5, POSITIVE]),
    "comb": (lambda u: sp.comb(u, 2), POSITIVE),
    "poch": (lambda u: sp.poch(u, 0.3 * u), POSITIVE),
    "lambertw": (lambda u: sp.lambertw(u).real, np.r_[-0.35, -0.2, 0, 1e-9, POSITIVE]),
    "lambertw, large": (lambda u: np.real(sp.lambertw(np.exp(11 * u))), POSITIVE),
    "wrightomega": (lambda u: sp.wrightomega(u), WIDE),
    "k0e": (lambda u: sp.k0e(u), POSITIVE),
    "k1e": (lambda u: sp.k1e(u), POSITIVE),
    "kve": (lambda u: sp.kve(1.3, u), POSITIVE),
    "ive": (lambda u: sp.ive(2, u), WIDE[WIDE != 0]),
    "ellipk": (lambda u: sp.ellipk(u), BELOW_1),
    "ellipe": (lambda u: sp.ellipe(u), BELOW_1),
    "ellipkm1": (lambda u: sp.ellipkm1(u), 1 - BELOW_1),
    "hyp0f1": (lambda u: sp.hyp0f1(1.5, u), WIDE),
    "hyp1f1": (lambda u: sp.hyp1f1(-0.5, 1, -u), POSITIVE),
    "fresnel": (lambda u: sp.fresnel(u)[0] + 2 * sp.fresnel(u)[1], WIDE / 4),
    "sinc": (lambda u: sp.sinc(u), WIDE / 7),
    "spherical_yn": (lambda u: sp.spherical_yn(2, u), POSITIVE),
    "spherical_jn'": (lambda u: sp.spherical_jn(1, u, derivative=True), WIDE),
    "degrees": (lambda u: sp.eval_legendre(np.arange(6), u), POSITIVE / 60),
    "eval_genlaguerre": (lambda u: sp.eval_genlaguerre(3, 0.5 + u / 3, u), POSITIVE),
    "eval_gegenbauer": (lambda u: sp.eval_gegenbauer(4, 1.5, u), WIDE),
}
FUNCTIONS |= {f"j{n}": (lambda u, n=n: sp.spherical_jn(n, u), WIDE) for n in (0, 1, 4, 12)}
FUNCTIONS |= {
    f"{name} {n}": (lambda u, name=name, n=n: getattr(sp, f"eval_{name}")(n, u), WIDE / 9)
    for name in ("legendre", "chebyt", "chebyu", "hermite", "hermitenorm", "laguerre")
    for n in (1, 6)
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_two_derivatives(name):
    function, x = FUNCTIONS[name]

    def model(x, stretch, shift):
        return function(x * stretch + shift)

    assert_values(model, x, (1, 0), atol=1e-15)
    assert_derivatives(model, x, (1, 0), floor=1e-3)


@pytest.mark.parametrize(
    "name",
    ["logsumexp of a list", "softmax", "lambertw", "polygamma 1", "ellipk", "j1", "hermite 6"],
)
def test_a_fit(name):
    function, x = FUNCTIONS[name]
    assert_fits(lambda x, size, stretch: size * function(x * stretch), x, (2, 0.9))


def test_functions_of_the_data_alone_are_scipys():
    def model(k, rate):
        return rate**k / sp.factorial(k) + sp.eval_legendre(2.5, k / 9) + sp.fresnel(k)[0]

    assert_values(model, np.arange(8), [1.7])


@pytest.mark.parametrize(
    "model",
    [
        lambda x, a: sp.zeta(a, x),
        lambda x, a: sp.lambertw(-a / x, 1).real,
        lambda x, a: sp.spherical_jn(40, a * x),
        lambda x, a: sp.eval_legendre(a, x),
        lambda x, a: sp.eval_legendre(0.5, a * x),
    ],
)
def test_what_has_no_formula_is_refused(model):
    with pytest.raises(Untraceable):
        compiled(model, POSITIVE, 1)
