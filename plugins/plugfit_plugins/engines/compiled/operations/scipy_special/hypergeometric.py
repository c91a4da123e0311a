"""The confluent hypergeometric functions, by their last argument."""

from scipy import special as sp

from ..declare import add_derivatives

add_derivatives(sp.hyp0f1, None, lambda f, b, x: sp.hyp0f1(b + 1, x) / b)
add_derivatives(sp.hyp1f1, None, None, lambda f, a, b, x: a / b * sp.hyp1f1(a + 1, b + 1, x))
