"""Lists what a program can name in a module: its members, theirs, and their signatures.

`python -m released.surface MODULE` prints that as JSON, for modules that need torch or Ray.
"""

import enum
import importlib
import inspect
import json
import re
import sys
import tempfile
from itertools import takewhile

import recfeed

MODULES = ["recfeed", "recfeed.compat.mxnet", "recfeed.compat.tfrecord"]


def of_module(name):
    return dict(_entries(name, importlib.import_module(name)))


def of_instances(folder):
    """The attributes that objects have, and their classes do not show."""
    examples = folder / "sharded.tfrecord@3"
    images = recfeed.ImageLoader(examples, 1, on_error="mask")
    columns = recfeed.ExampleLoader(examples, 1)
    schema = {"steps/camera": recfeed.Feature("bytes")}
    steps = recfeed.StepLoader(folder / "episodes.tfrecord", 1, schema)
    with tempfile.TemporaryDirectory() as scratch, recfeed.Writer(f"{scratch}/a.rec") as writer:
        writer.write(b"payload")
    instances = {
        "Dataset": recfeed.open(examples),
        "Writer": writer,
        "Error": recfeed.Error("why"),
        "Feature": recfeed.Feature("int64"),
        "ImageFeature": recfeed.ImageFeature(),
        "ImageLoader": images,
        "ExampleLoader": columns,
        "StepLoader": steps,
        "ExampleBatch": next(iter(columns)),
        "StepLoader's batch": next(iter(steps)),
    }
    found = {
        f"{kind}.{name}": "value"
        for kind, instance in instances.items()
        for name in getattr(instance, "__dict__", ())
        if not name.startswith("_")
    }
    return found | dict(_entries("stats", type(images.stats)))


def _entries(path, value):
    """Yields each name with its parameters, an enum member's value, or else just "value"."""
    if isinstance(value, enum.Enum):
        yield path, f"equals {value.value!r}"
    else:
        yield path, _signature(value)
    for name in _members(value):
        yield from _entries(f"{path}.{name}", getattr(value, name, None))


def _members(value):
    if inspect.ismodule(value):
        return value.__all__
    if not inspect.isclass(value):
        return []
    ours = [kind for kind in value.__mro__ if kind.__module__.startswith("recfeed")]
    names = {name for kind in ours for name in vars(kind)}
    names |= {*getattr(value, "__dataclass_fields__", ()), *getattr(value, "__members__", ())}
    return sorted(name for name in names if not name.startswith("_"))


def _signature(value):
    if isinstance(value, enum.EnumType) or not (
        inspect.isclass(value) or inspect.isfunction(value)
    ):
        return "value"
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # The class has the constructor of a built-in type.
        return "value"
    bare = (each.replace(annotation=each.empty) for each in parameters)
    texts = [re.sub(r" at 0x\w+", "", str(each)) for each in bare]
    by_name = [each.kind == each.KEYWORD_ONLY for each in parameters]
    if any(by_name) and not any(each.kind == each.VAR_POSITIONAL for each in parameters):
        texts.insert(by_name.index(True), "*")
    return texts


def accepts_the_same_calls(old, new):
    """Whether every call that fitted the parameters `old` means the same with `new`."""

    def is_kept(was, now):
        return was == now or was == now.partition("=")[0]

    old_places, new_places = (list(takewhile(lambda p: p[0] != "*", each)) for each in (old, new))
    return (
        len(old_places) <= len(new_places)
        and all(map(is_kept, old_places, new_places))
        and all(was == "*" or any(is_kept(was, now) for now in new) for was in old)
        and all(now in old or "=" in now or now[0] == "*" for now in new)
    )


def breaks(pinned, present):
    """The entries of `pinned` that `present` no longer honours, with what they are now."""

    def is_honoured(old, new):
        if isinstance(old, list) and isinstance(new, list):
            return accepts_the_same_calls(old, new)
        return old == new or (old == "value" and new is not None)

    return {
        name: (old, present.get(name))
        for name, old in pinned.items()
        if not is_honoured(old, present.get(name))
    }


def as_json(table):
    """One entry a line."""
    lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in table.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    print(as_json(of_module(sys.argv[1])), end="")
