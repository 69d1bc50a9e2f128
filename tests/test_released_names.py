"""Programs and scripts that were written for a release still run. Later ones may only add."""

import pytest

from released import commands, surface
from released.pins import broken_names, each_file, each_pin, each_release


@each_file(*(f"names/{module}.json" for module in surface.MODULES))
def test_modules_keep_their_names_and_signatures(release, name):
    """tests/interop has this test for the modules that need torch or Ray."""
    assert broken_names(release, name) == {}


@each_release("attributes")
def test_objects_keep_their_attributes(release):
    present = surface.of_instances(release.folder)
    assert surface.breaks(release.expected["attributes"], present) == {}


@each_release("flags")
def test_commands_keep_their_flags(release):
    assert set(release.expected["flags"]) - set(commands.flags()) == set()


@each_pin("commands")
def test_commands_keep_their_statuses_and_json_keys(release, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected, found = release.expected["commands"][name], commands.outcome(release.folder, name)
    assert found["status"] == expected["status"]
    assert set(expected["keys"]) - set(found["keys"]) == set()


@pytest.mark.parametrize(
    ("new", "is_accepted"),
    [
        ("a b=1 * c=2", True),
        ("a=0 b=1 d=3 * e=4 c=2", True),
        ("a b=1 c=2 **more", True),
        ("b=1 a * c=2", False),
        ("a d=3 b=1 * c=2", False),
        ("a * b=1 c=2", False),
        ("a b=5 * c=2", False),
        ("a b * c=2", False),
        ("a b=1", False),
        ("a b=1 * c=2 d", False),
    ],
)
def test_a_signature_may_only_grow(new, is_accepted):
    assert surface.accepts_the_same_calls(["a", "b=1", "*", "c=2"], new.split()) == is_accepted
