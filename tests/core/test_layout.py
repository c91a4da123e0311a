"""The core stays small and legible. `lint-imports` checks the order of its folders."""

import ast
import inspect
import pydoc
import re
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import plugfit as pf
from plugfit import protocols
from plugfit.inputs import Options
from plugfit.inputs import capabilities as records

ROOT = Path(__file__).parents[2]
CORE, PLUGINS = ROOT / "core" / "plugfit", ROOT / "plugins" / "plugfit_plugins"
SOURCES = {path: path.read_text(encoding="utf-8") for path in sorted(CORE.rglob("*.py"))}
TEXT = "".join(SOURCES.values())


def imported_by(path):
    """The core's files that it imports, also inside functions and for types."""
    for node in ast.walk(ast.parse(SOURCES[path])):
        if isinstance(node, ast.ImportFrom) and node.level:
            target = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for name in node.names:
                choices = target / f"{name.name}.py", target.with_suffix(".py")
                yield next((c for c in choices if c in SOURCES), target / "__init__.py")


def test_the_core_is_small():
    assert TEXT.count("\n") <= 9000
    assert len([*CORE.glob("*.py")]) <= 8
    assert len(re.findall(r"\b(?:has|get)attr\(", TEXT)) <= 60


def test_no_import_circle_is_long():
    imports = {path: set(imported_by(path)) for path in SOURCES}
    links = np.array([[other in imports[path] for other in SOURCES] for path in SOURCES])
    assert links.sum() > len(SOURCES)
    _, circles = connected_components(links, connection="strong")
    assert np.bincount(circles).max() <= 6


def test_the_tools_that_are_called_are_those_that_are_registered():
    plugins = "".join(path.read_text(encoding="utf-8") for path in PLUGINS.rglob("*.py"))
    assert set(re.findall(r'\btools\["([\w.]+)"\]', TEXT + plugins)) == set(pf.tools)
    for name, tool in pf.tools.items():
        folder, function = name.split(".")
        assert tool.__module__.split(".")[1] == folder
        assert vars(sys.modules[tool.__module__])[function] is tool


def members(*classes):
    names = (name for cls in classes for name in [*vars(cls), *cls.__annotations__])
    return {name for name in names if not name.startswith("_")}


def test_each_optional_member_is_both_described_and_read():
    p = protocols
    groups = p.Starting, p.ScaleFree, p.Likelihood, p.OwnErrors, p.Refining, p.Simulating
    read = members(records.ObjectiveCapabilities, records.Defaults) - {"has_own_statistics"}
    assert members(*groups, p.Reporting) == read
    assert members(p.ModelExtras) == members(records.ModelCapabilities, records.Defaults)
    assert members(p.OptimizerExtras) == members(records.OptimizerCapabilities)


@pytest.mark.parametrize("name", pf.__all__)
def test_everything_public_has_a_docstring(name):
    item = getattr(pf, name)
    if not (inspect.isfunction(item) or (inspect.isclass(item) and "plugfit" in item.__module__)):
        return
    assert inspect.getdoc(item)
    for member, value in vars(item).items():
        is_field = isinstance(value, types.MemberDescriptorType)
        is_code = inspect.isfunction(value) or (hasattr(value, "__get__") and not is_field)
        assert member.startswith("_") or not is_code or value.__doc__, member


@pytest.mark.parametrize("entry", [pf.fit, pf.fit_joint, pf.fit_many, pf.minimize])
def test_help_shows_every_keyword(entry):
    page = pydoc.render_doc(entry, renderer=pydoc.plaintext)
    for keyword in Options.__annotations__:
        assert f"{keyword}=" in page and f" {keyword}: " in page


def test_the_map_names_only_what_exists_and_every_folder():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", page))
    for name in named:
        assert (
            any(any(top.rglob(name.rstrip("/"))) for top in (CORE, PLUGINS))
            or (ROOT / name).exists()
        ), name
    for top in CORE, PLUGINS:
        entries = (path for path in top.iterdir() if path.suffix in ("", ".py"))
        wanted = {p.name + "/" * p.is_dir() for p in entries if not p.name.startswith("_")}
        assert wanted <= named
