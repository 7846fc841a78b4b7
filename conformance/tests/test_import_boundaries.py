"""The census, the oracle and the emulator must stay independent, or their agreement proves nothing."""

import ast
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = (ROOT / "emulator" / "ptxemu", ROOT / "conformance" / "ptxconform")


def within(module, *packages):
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def imported_by(source, package):
    """Wherever the import stands. A name given to import_module counts as far as it is literal."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import(names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module, names, level):
                base = resolve_name("." * level + (module or ""), package)
                yield from (f"{base}.{each.name}" for each in names)
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module"),
                [ast.Constant(name) | ast.JoinedStr([ast.Constant(name), *_]), *_],
            ):
                yield resolve_name(name, package).rstrip(".")


@cache
def graph(packages=PACKAGES):
    """For each module, the modules that it runs: those that it imports, and the packages around them."""
    names = {}
    for package in packages:
        for path in package.rglob("*.py"):
            parts = path.relative_to(package.parent).with_suffix("").parts
            module = ".".join(parts).removesuffix(".__init__")
            names[module] = {module, *imported_by(path.read_bytes(), ".".join(parts[:-1]))}
    return {
        module: {name.rsplit(".", cut)[0] for name in found for cut in range(name.count(".") + 1)}
        & names.keys()
        for module, found in names.items()
    }


def chains(imports, source, forbidden):
    """The ways from a package to a forbidden one, through any modules between."""
    pending = [[module] for module in imports if within(module, source)]
    assert pending and all(package in imports for package in forbidden), "a rule names no package"
    seen = {module for (module,) in pending}
    for chain in pending:
        if within(chain[-1], *forbidden):
            yield " -> ".join(chain)
        else:
            pending += [[*chain, module] for module in sorted(imports[chain[-1]] - seen)]
            seen |= imports[chain[-1]]


@pytest.mark.parametrize(
    ("source", "forbidden"),
    [
        ("ptxemu", ["ptxconform"]),
        ("ptxconform.oracle", ["ptxemu", "ptxconform.probes", "ptxconform.targets"]),
        ("ptxconform.census", ["ptxemu", "ptxconform.oracle", "ptxconform.probes", "ptxconform.targets"]),
    ],
    ids=["emulator", "oracle", "census"],
)
def test_independence(source, forbidden):
    assert list(chains(graph(), source, forbidden)) == []


def test_only_targets_import_the_emulator():
    users = {module for module, imports in graph().items() if "ptxemu" in imports}
    assert "ptxconform.targets.emulator" in users
    assert {module for module in users if not within(module, "ptxemu", "ptxconform.targets")} == set()


@pytest.mark.parametrize(
    "statement",
    [
        "import app.banned.inner as inner",
        "from app import banned",
        "from .banned.inner import name",
        "def later():\n    from . import banned",
        "importlib.import_module('app.banned')",
        "import_module(f'app.banned.{name}')",
    ],
)
def test_an_indirect_breach_is_found(tmp_path, statement):
    sources = {"__init__": "", "pure": "from app.between import x", "between": statement, "banned": ""}
    (tmp_path / "app").mkdir()
    for name, source in sources.items():
        (tmp_path / "app" / f"{name}.py").write_text(source)
    found = chains(graph((tmp_path / "app",)), "app.pure", ["app.banned"])
    assert list(found) == ["app.pure -> app.between -> app.banned"]
