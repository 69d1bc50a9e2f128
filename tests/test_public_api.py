"""docs/api.md is the record of what is public. The code may have no more and no less."""

import inspect
import re
from importlib import resources

import pytest

import recfeed
from manual import ROOT

REFERENCE = (ROOT / "docs/api.md").read_text()
SIGNATURES = dict(re.findall(r"^recfeed\.(\w+)(\(.*?\))$", REFERENCE, re.M | re.S))
INHERITED = {*dir(dict), *dir(tuple), *dir(Exception)}


def bare_signature(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(bare))


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures(name):
    assert bare_signature(getattr(recfeed, name)) == " ".join(SIGNATURES[name].split())


@pytest.mark.parametrize("name", recfeed.__all__)
def test_every_name_and_member_is_listed(name):
    assert f"`{name}`" in REFERENCE or f"recfeed.{name}" in REFERENCE
    kind = getattr(recfeed, name)
    for member in set(dir(kind)) - INHERITED if inspect.isclass(kind) else ():
        if not member.startswith("_"):
            value = getattr(kind, member)
            assert f"`{member}{bare_signature(value) if callable(value) else ''}`" in REFERENCE


def test_nothing_else_is_exposed():
    shown = {name for name in vars(recfeed) if not name.startswith("_")}
    assert shown - {"compat", "ray", "torch"} == set(recfeed.__all__)
    assert bare_signature(recfeed.Dataset) == bare_signature(recfeed.open)
    transforms = (ROOT / "docs/transforms.md").read_text()
    assert all(f"`{name}" in transforms for name in recfeed.transforms.__all__)


def test_types_are_shipped():
    assert all((resources.files(recfeed) / name).is_file() for name in ("py.typed", "_native.pyi"))
