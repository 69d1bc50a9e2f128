"""Writes the Python with which `info` shows how to load a dataset."""

import inspect
from argparse import Namespace
from collections.abc import Iterator

from recfeed._cli import loading, source
from recfeed._cli.contents.parts import STEPS, Contents
from recfeed._cli.reading import Reading
from recfeed._cli.terminal import printable
from recfeed._datasets import shard_names
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import RecordSet
from recfeed._fields.image_feature import ImageFeature
from recfeed._loading.image_loader import ImageLoader
from recfeed._storage.urls import display_name

_TRANSFORMS = "from recfeed import transforms as T"


def write(
    data: RecordSet,
    contents: Contents,
    reading: Reading | None,
    options: Namespace,
    record_bytes: float,
    *,
    damaged: bool,
) -> str:
    """`reading` is None if a loader needs no schema, and for payloads that are not Examples."""
    name = repr(_short_name(data, options))
    one_by_one = reading is not None and reading.needs_single_records
    opening = _changed(options, "split", "max_record_bytes")
    if damaged or (reading and reading.skips and not one_by_one):
        opening.append("on_error='skip'")
    if options.storage_options:
        opening.append("storage_options=storage_options")  # The value may hold secrets.
    if contents.has_samples and (reading is None or reading.loader == "ImageLoader"):
        opening += _changed(options, "max_pixels", "max_scans")
        lines = _of_images(name, opening, contents, reading)
    elif one_by_one:
        opened = f"recfeed.open({', '.join([name, *opening])})"
        lines = [
            "",
            f"for context, lists in {opened}.sequence_examples():",
            "    print(context, lists)",
        ]
    elif reading:
        lines = _of_schema(name, opening, reading, record_bytes)
    elif contents.has_features:
        arguments = [name, f"batch_size={loading.example_batch_size(record_bytes)}", *opening]
        loader = f"recfeed.ExampleLoader({', '.join(arguments)})"
        lines = ["", f"for batch in {loader}:", "    print(batch)"]
    else:
        opened = f"recfeed.open({', '.join([name, *opening])})"
        lines = ["", f"for payload in {opened}:", "    print(len(payload))"]
    return "\n".join(["import recfeed", *lines])


def _of_images(
    name: str, opening: list[str], contents: Contents, reading: Reading | None
) -> list[str]:
    arguments = [
        name,
        f"batch_size={loading.image_batch_size(reading)}",
        "transform=[T.RandomResizedCrop(224), T.RandomHorizontalFlip(), T.ToTensor()]",
        "shuffle=True",
        *opening,
        *(f"{key}={value!r}" for key, value in contents.loader_arguments().items()),
    ]
    shown = "batch.boxes" if contents.label_kind.boxes else "batch.labels"
    features = []
    if reading and (reading.schema or reading.left_out):
        features = [*_schema("features", reading)]
        arguments.append("features=features")
        shown += ", batch.features"
    return [
        _TRANSFORMS,
        "",
        *features,
        *_loop("ImageLoader", arguments),
        f"    print(batch.images.shape, {shown})",
    ]


def _of_schema(name: str, opening: list[str], reading: Reading, record_bytes: float) -> list[str]:
    batch_size = loading.batch_size(reading, record_bytes)
    arguments = [name, f"batch_size={batch_size}", "schema=schema"]
    if reading.has_images or reading.loader == "StepLoader":
        arguments.append("shuffle=True")
    arguments += opening
    if reading.loader == "StepLoader" and (action := f"{STEPS}action") in reading.schema:
        arguments.append(f"# offsets={{{action!r}: range(8)}} would give the next 8 in each row")
    return [
        *[_TRANSFORMS] * reading.has_images,
        "",
        *_schema("schema", reading),
        *_loop(reading.loader, arguments),
        "    print(batch)",
    ]


def _loop(loader: str, arguments: list[str]) -> list[str]:
    lines = (f"    {each}" + ("" if each.startswith("#") else ",") for each in arguments)
    return [f"loader = recfeed.{loader}(", *lines, ")", "for batch in loader:"]


def _schema(variable: str, reading: Reading) -> Iterator[str]:
    """A remark may quote the data, whose line breaks must not end a comment."""
    leaders = {
        key
        for key, feature in reading.schema.items()
        if isinstance(feature, ImageFeature) and feature.follows is None
    }
    if leaders:
        yield "crop = T.RandomResizedCrop(224)"
    yield f"{variable} = {{"
    for key, feature in reading.schema.items():
        called, _, arguments = repr(feature).partition("(")
        if key in leaders:
            arguments = "crop)" if arguments == ")" else f"crop, {arguments}"
        remark = f"  # {printable(reading.remarks[key])}" if key in reading.remarks else ""
        yield f"    {key!r}: {called}({arguments},{remark}"
    for key, why in reading.left_out.items():
        yield f"    # Left out: {key!r}: {printable(why)}"
    yield "}"


def _changed(options: Namespace, *names: str) -> list[str]:
    parameters = inspect.signature(ImageLoader).parameters
    given = {name: getattr(options, name) for name in names}
    return [
        f"{name}={value!r}" for name, value in given.items() if value != parameters[name].default
    ]


def _short_name(data: RecordSet, options: Namespace) -> str | list[str]:
    """A shell may have turned a pattern into a thousand names."""
    named = source.named(options)
    if isinstance(named, str):
        return display_name(named)
    assert isinstance(data, RecordFiles)
    return shard_names.shorthand(data.paths) or list(map(display_name, named))
