"""Learns from the first records where a dataset keeps its images and labels."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from recfeed._dataset import Dataset
from recfeed._errors import Error, SchemaError
from recfeed._feed import Feed, Place
from recfeed._native import parse_example, parse_image_record

_IMAGE_KEYS = ("image/encoded", "image", "image_raw")
_LABEL_KEYS = ("image/class/label", "label")
_EXAMPLES_PROBED = 16


class ImageContent(NamedTuple):
    kind: str  # as `rf_content` has it
    image_key: str = ""
    label_key: str = ""
    label_width: int = 0  # 0 if the records have no labels


def inspect(feed: Feed, image_key: str | None, label_key: str | None) -> ImageContent:
    if isinstance(feed.data, Dataset) and feed.data.format == "tfrecord":
        return _inspect_examples(feed, image_key, label_key)
    if image_key is not None or label_key is not None:
        raise ValueError("image_key and label_key name features, which only TFRecord data has")
    if not isinstance(feed.data, Dataset):
        return ImageContent("image file")
    widths = (len(labels) // 4 for labels, image in _image_records(feed) if image)
    return ImageContent("image record", label_width=next(widths, 1))


def encoded_images(feed: Feed, content: ImageContent) -> Iterator[bytes]:
    if content.kind == "image file":
        return (payload for payload, _ in feed.probe())
    if content.kind == "image record":
        return (image for _, image in _image_records(feed))
    found = (example.get(content.image_key) for example, _ in _examples(feed))
    return (strings[0] for strings in found if isinstance(strings, list) and strings)


def _image_records(feed: Feed) -> Iterator[tuple[bytes, bytes]]:
    for payload, _ in feed.probe():
        with suppress(SchemaError):
            labels, _, _, image = parse_image_record(payload)
            yield labels, image


def _examples(feed: Feed) -> Iterator[tuple[dict[str, Any], Place]]:
    assert isinstance(feed.data, Dataset)
    for payload, place in feed.probe():
        with suppress(Error):
            yield parse_example(payload, feed.data._max_nesting), place


def _inspect_examples(feed: Feed, image_key: str | None, label_key: str | None) -> ImageContent:
    widths: dict[str, int | None] = {}  # of the first record that has each; None for strings
    first_place = None
    for example, place in islice(_examples(feed), _EXAMPLES_PROBED):
        first_place = first_place or place
        for key, values in example.items():
            widths.setdefault(key, None if isinstance(values, list) else len(values))
    if first_place is None:  # Each record will get its own error, if there are any.
        return ImageContent("example", image_key or _IMAGE_KEYS[0], label_key or _LABEL_KEYS[0], 1)

    def missing(argument: str, what: str, wanted: Sequence[str]) -> SchemaError:
        has = ", ".join(map(repr, sorted(widths))) or "no features"
        reason = f"no {what} under {' or '.join(map(repr, wanted))}; the records have {has}"
        return SchemaError(f"{reason}; name the right one with {argument}=", *first_place)

    wanted = _IMAGE_KEYS if image_key is None else (image_key,)
    image_key = next((key for key in wanted if widths.get(key, 0) is None), None)
    if image_key is None:
        raise missing("image_key", "encoded image", wanted)
    if label_key is None:
        label_key = next((key for key in _LABEL_KEYS if widths.get(key)), None)
    elif not widths.get(label_key):
        raise missing("label_key", "numbers", [label_key])
    width = 0 if label_key is None else widths[label_key] or 0
    return ImageContent("example", image_key, label_key or "", width)
