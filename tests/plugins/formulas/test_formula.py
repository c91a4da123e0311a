"""Formulas mean what they look like, and nothing in one is ever run as code."""

import numpy as np
import pytest
from scipy import special

import plugfit as pf
from plugfit_plugins.formulas import parser as formula

X = np.array([0.5, 1.5, 2.5])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a*exp(-x/a) + 1e-3", 2 * np.exp(-X / 2) + 1e-3),
        ("-x^a^3 + 1", 1 - X**8),
        ("a*np.sin(2*np.pi*x + 1)", 2 * np.sin(2 * np.pi * X + 1)),
        ("a*e^(-x)", 2 * np.exp(-X)),
        ("np.e*x + math.e**a", np.e * X + np.e**2),
        ("x*sqrt(5 - e**2)", X),
        ("(5 - e^2)/(1 + e*x)", 1 / (1 + 2 * X)),
        ("lambda*x − gamma", 2 * X - 2),
        ("gamma(x)*τ\n  + ln(x)", 2 * special.gamma(X) + np.log(X)),
        ("where((x > 1) & (x < a), 1, -1)", [-1, 1, -1]),
        ("(x > 1) + (x > a) - (x < 1)", [-1, 1, 2]),
        ("-((x > 1) | (x > a)) + ((x > 0) & (x > 1))", [0, 0, 0]),
        ("abs(a + 1j*x)", np.hypot(2, X)),
        ("max(x, a) % 2 + clip(x, 1, a)", [1, 1.5, 2.5]),
        ("1/2*x*a", X),
    ],
)
def test_what_a_formula_means(text, expected):
    model = pf.as_model(text)
    np.testing.assert_allclose(model(X, **dict.fromkeys(model.parameters, 2.0)), expected)


def test_parameters_come_in_order_of_appearance():
    assert pf.as_model("b*exp(-x/tau) + a*b + pi").parameters == ("b", "tau", "a")


@pytest.mark.parametrize("name", formula.FUNCTIONS)
def test_every_function_compiles(name):
    arguments = ", ".join(["a*x", "x/2", "x*2"][: formula.FUNCTIONS[name][1]])
    text, x = f"b + real({name}({arguments}))", np.linspace(0.1, 0.8, 9) + (name == "arccosh")
    y = pf.as_model(text)(x, a=1.1, b=1.0)
    result = pf.fit(text, x, y, start={"b": 0}, fixed={"a": 1.1})
    assert result.engine == "compiled" and result.x == pytest.approx([1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y = a*x", "right-hand side"),
        ("2x", r"\* for every product"),
        ("a*expp(x)", "Did you mean 'exp'"),
        ("exp(x, a)", "takes 1 argument"),
        ("exp(x=a)", "not allowed"),
        ("a < x < b", "single comparisons"),
        ("a*x # + b", "'#'"),
        ("a*x[7]", "no element 7"),
        ("a[0]*x", "no element 0"),
        ("a*e^(-x) + e", "Write exp"),
        ("x + 1/0", "infinite"),
        ("x + 9**9**9**9", "infinite"),
        ("x + 1" + "0" * 400, "infinite"),
        ("x + floor(1j)", "complex"),
        ("x" + "+a" * 6000, "longer than"),
        ("x" + "+a" * 4000, "nested deeper"),
        ("-" * 9000 + "x", "nested deeper"),
        ("(" * 900 + "x" + ")" * 900, "nested"),
        ("x\0", "cannot be used"),
        ("x + \ud800", "cannot be used"),
        ("", "cannot be used"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_a_bad_formula_is_explained(text, message):
    with pytest.raises(pf.InputError, match=message):
        pf.fit(text, X, X)


@pytest.mark.parametrize(
    "text",
    [
        "open({path!r}, 'w')",
        "__import__('pathlib').Path({path!r}).touch()",
        "a.tofile({path!r})",
        "a.__class__",
        "__builtins__",
        "(lambda: a)()",
        "[a for a in a]",
        "(a := 1)",
        "f'{{a}}'",
        "a if a else a",
        "exp(*a)",
        "a; a",
        "a[a]",
        "True",
    ],
)
def test_code_is_refused_in_models_and_in_ties(text, tmp_path):
    text = text.format(path=str(tmp_path / "made"))
    with pytest.raises(pf.InputError, match="cannot be used"):
        pf.fit(f"x + {text}", X, X)
    with pytest.raises(pf.InputError, match="cannot be used"):
        pf.fit("a*x + b", X, X, tied={"b": text})
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::plugfit.FitWarning")
def test_random_text_is_fitted_or_refused():
    rng, fitted = np.random.default_rng(0), 0
    leaves = ["x", "x", "a", "b", "0", "2", "1e308", "1j", "pi", "e", "x[0]", "", ")", "'", "."]
    forms = [f"({{}} {sign} {{}})" for sign in "+ - * / ^ % < == & | @ ,".split()]
    forms += ["-{}", "exp({})", "floor({})", "gamma({})", "max({}, {})", "where({}, {}, {})"]

    def text(depth):
        if not depth or rng.random() < 0.2:
            return leaves[int(len(leaves) * rng.random() ** 3)]
        return rng.choice(forms).format(*(text(depth - 1) for _ in range(3)))

    for _ in range(600):
        try:
            pf.fit(text(3), X, X + 1, max_evaluations=30)
            fitted += 1
        except pf.InputError:
            pass
    assert 100 < fitted < 550
