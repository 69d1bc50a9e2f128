"""Calls go down only, as docs/architecture.md says."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
MAY_INCLUDE = {
    "core": {"core"},
    "records": {"core", "records"},
    "image": {"core", "image"},
    "pipeline": {"core", "records", "image", "pipeline"},
}
# Lowest first. Those in one tuple know nothing of each other.
PACKAGES = [
    ("_base",),
    ("_native",),
    ("_storage", "_transforms"),
    ("transforms", "_images"),
    ("_fields",),
    ("_datasets",),
    ("_writing", "_loading"),
    ("_old_names",),
    ("__init__",),
    ("_cli", "compat", "ray", "torch"),
    ("__main__",),
]
LEVELS = {package: level for level, packages in enumerate(PACKAGES) for package in packages}
NAMED_TUPLE = {"_asdict", "_fields", "_replace"}
TORCHVISION = {"_get_policies", "_labels_getter", "_policies"}  # Settings with no public name.
FSSPEC = {"_get_kwargs_from_urls", "_strip_protocol"}  # How each file system reads its URLs.
PILLOW = {"_size"}  # Which its plugins set.

SOURCE = ROOT / "python/recfeed"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts): ast.parse(path.read_text())
    for path in SOURCE.rglob("*.py")
}


def found_in(paths, pattern):
    return {name for path in paths for name in re.findall(pattern, path.read_text(), re.M)}


@pytest.mark.parametrize("layer", MAY_INCLUDE)
def test_c_includes_only_what_is_below_it(layer):
    sources = list((ROOT / "csrc" / layer).rglob("*.[ch]"))
    assert found_in(sources, r'#include "(\w+)') == MAY_INCLUDE[layer]
    assert not found_in(sources, r"Python\.h|\b(?:abort|exit|printf|fprintf|puts|assert)\(")


def test_cython_takes_only_the_exceptions_from_python():
    assert found_in(ROOT.glob("pyx/*/*"), r"^\s*(?:from|import) (recfeed.*)") == {
        "recfeed._base import errors"
    }


def package_of(module):
    return module.partition(".")[0]


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def imports_of(module):
    """Each module of ours that it imports, and the name that it takes from there, if any."""
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
        elif not isinstance(node, ast.Import):
            continue
        for alias in node.names:
            dotted = [*filter(None, [getattr(node, "module", None)]), alias.name]
            top, *parts = ".".join(dotted).split(".")
            if top != "recfeed":
                continue
            for length in reversed(range(len(parts) + 1)):
                names = ".".join(parts[:length]), ".".join([*parts[:length], "__init__"])
                if found := [name for name in names if name in MODULES or name == "_native"]:
                    yield found[0], "".join(parts[length:])
                    break


@pytest.mark.parametrize("module", MODULES)
def test_a_package_imports_only_public_names_of_lower_ones(module):
    own = package_of(module)
    for imported, name in imports_of(module):
        if package_of(imported) != own:
            assert LEVELS[package_of(imported)] < LEVELS[own], imported
            assert not any(map(is_private, [*imported.split(".")[1:], name])), (imported, name)


def test_no_modules_import_each_other():
    graph = {module: {imported for imported, _ in imports_of(module)} for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == {*MODULES, "_native"}


@pytest.mark.parametrize("package", sorted(set(map(package_of, MODULES))))
def test_a_package_uses_no_private_member_of_another(package):
    trees = [tree for module, tree in MODULES.items() if package_of(module) == package]
    defined, used = {*NAMED_TUPLE, *TORCHVISION, *FSSPEC, *PILLOW}, set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            defined.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
        elif isinstance(node, ast.Attribute):
            is_own = isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self"
            (defined if is_own else used).add(node.attr)
    assert not set(filter(is_private, used)) - defined


def test_the_top_of_the_package_holds_few_modules():
    top = {path.stem for path in SOURCE.glob("*.py")}
    assert top == {"__init__", "__main__", "_old_names", "transforms"}
