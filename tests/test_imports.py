"""Imports point down the layers, and outwards only to the public API of our dependencies."""

import ast
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import skactive

ROOT = Path(skactive.__file__).parent
# Lowest first. A module that is not listed sits above or beside the estimators.
LAYERS = [
    {"_utils"},
    {"hypotheses"},
    {"_learn"},
    {"_input"},
    {"_record"},
    {"version_spaces"},
    {"_stages"},
    {"_run"},
    {"_search"},
    {"_base"},
    {"_sampler", "_splitting"},
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in sorted(names)}
DEPENDENCIES = {"sklearn", "numpy", "scipy", "joblib", "threadpoolctl", "tqdm", "filelock"}
MODULES = sorted(path.relative_to(ROOT).as_posix() for path in ROOT.rglob("*.py"))


def part_of(module):
    return module.split("/")[0].removesuffix(".py")


@cache
def import_statements(module, deferred):
    tree = ast.parse((ROOT / module).read_text(encoding="utf-8"))
    nodes = ast.walk(tree) if deferred else tree.body
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def imports(module, *, deferred=True):
    """Every imported name, split at its dots. `deferred` includes those inside functions."""
    for node in import_statements(module, deferred):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        else:
            assert node.level == 0, f"{module} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def reachable(part):
    """The parts of the package that `part` imports, directly or through others."""
    found, waiting = set(), {part}
    while waiting:
        current = waiting.pop()
        for module in (each for each in MODULES if part_of(each) == current):
            names = {name[1] for name in imports(module) if name[0] == "skactive" and name[1:]}
            waiting |= names - found - {current}
            found |= names - {current}
    return found


@pytest.mark.parametrize("part", LEVELS)
def test_imports_point_down(part):
    assert part in map(part_of, MODULES)
    used = reachable(part)
    assert part not in used
    assert not used & set(skactive.__all__) - set(map(part_of, MODULES))
    assert not {name for name in used if LEVELS.get(name, len(LAYERS)) > LEVELS[part]}


def test_only_the_public_api_of_dependencies_is_imported():
    private = [
        (module, ".".join(name))
        for module in MODULES
        for name in imports(module)
        if name[0] in DEPENDENCIES
        and (name[1:3] == ["utils", "fixes"] or any(word.startswith("_") for word in name))
    ]
    assert private == []


def test_optional_packages_are_not_needed_to_import():
    allowed = {"skactive", *DEPENDENCIES, *sys.stdlib_module_names}
    needed = {
        name[0]
        for module in MODULES
        if part_of(module) not in ("plot", "app", "_page")
        for name in imports(module, deferred=False)
    }
    assert needed <= allowed


def test_nothing_uses_the_command():
    users = {
        part_of(module)
        for module in MODULES
        for name in imports(module)
        if name[:2] == ["skactive", "app"]
    }
    assert users == {"app", "__main__"}


def test_context_is_passed_and_only_a_search_is_found():
    found = r"contextvars|currentframe|_getframe|inspect\.stack|f_locals|f_back"
    finders = [each for each in MODULES if re.search(found, (ROOT / each).read_text("utf-8"))]
    assert finders == ["_search/caller.py"]


def test_without_the_extras_all_imports_and_the_page_and_the_plots_say_what_to_install():
    script = """
import sys
sys.modules["flask"] = sys.modules["waitress"] = sys.modules["pandas"] = None
sys.modules["matplotlib"] = None
from skactive.app import main
from skactive.oracles import BrowserOracle
from skactive.plot import LabelRateDisplay
try:
    BrowserOracle(["a", "b"])(["row"])
except ImportError as error:
    print(error)
try:
    LabelRateDisplay(n_seen=[1], n_queries=[1]).plot()
except ImportError as error:
    print(error)
main(["label", "tickets.csv"])
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install "skactive[app]"' in ended.stdout
    assert "pip install matplotlib" in ended.stdout
    assert re.fullmatch(
        r'skactive: \w+ is missing. Run: pip install "skactive.app."\n', ended.stderr
    )
