"""Learns from the first records where a dataset keeps its images and labels."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from recfeed import _insightface
from recfeed._dataset import Dataset
from recfeed._errors import Error, Place, SchemaError
from recfeed._faults import logger
from recfeed._feed import Feed
from recfeed._native import parse_example, parse_image_record

IMAGE_KEYS = ("image/encoded", "image", "image_raw")
LABEL_KEYS = ("image/class/label", "label")
_PROBED = 16


class ImageContent(NamedTuple):
    kind: str  # as `rf_content` has it
    image_key: str = ""
    label_key: str = ""
    label_width: int = 0  # 0 if the records have no labels
    any_width: bool = False  # only the first values count


def inspect(feed: Feed, image_key: str | None, label_key: str | None, boxes: bool) -> ImageContent:
    if isinstance(feed.data, Dataset) and feed.data.format == "tfrecord":
        return _inspect_examples(feed, image_key, label_key)
    if image_key is not None or label_key is not None:
        raise ValueError("image_key and label_key name features, which only TFRecord data has")
    if not isinstance(feed.data, Dataset):
        if boxes:
            raise ValueError("boxes=True needs record files: class folders have no boxes")
        return ImageContent("image file")
    if boxes:  # They are the labels.
        return ImageContent("image record")
    bookkeeping = _insightface.bookkeeping_positions(feed.data)
    if len(bookkeeping):
        feed.leave_out(bookkeeping)
    if len(bookkeeping) or _insightface.has_property_file(feed.data):
        return ImageContent("image record", label_width=1, any_width=True)
    widths = (len(labels) // 4 for labels, image in _image_records(feed) if image)
    return ImageContent("image record", label_width=_commonest(islice(widths, _PROBED)) or 1)


def _commonest(widths: Iterable[int]) -> int:
    """Not the first, since one damaged record would then make all the others look wrong."""
    return statistics.mode(list(widths) or [0])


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
            labels, _, image = parse_image_record(payload)
            yield labels, image


def _examples(feed: Feed) -> Iterator[tuple[dict[str, Any], Place]]:
    assert isinstance(feed.data, Dataset)
    for payload, place in feed.probe():
        with suppress(Error):
            yield parse_example(payload, feed.data._max_nesting), place


def _inspect_examples(feed: Feed, image_key: str | None, label_key: str | None) -> ImageContent:
    strings: set[str] = set()
    widths: defaultdict[str, list[int]] = defaultdict(list)
    first_place = None
    for example, place in islice(_examples(feed), _PROBED):
        first_place = first_place or place
        for key, values in example.items():
            if isinstance(values, list):
                strings.add(key)
            elif len(values):
                widths[key].append(len(values))
    if first_place is None:  # Each record will get its own error, if there are any.
        return ImageContent("example", image_key or IMAGE_KEYS[0], label_key or LABEL_KEYS[0], 1)

    def missing(argument: str, what: str, wanted: Sequence[str]) -> SchemaError:
        has = ", ".join(map(repr, sorted({*strings, *widths}))) or "no features"
        reason = f"no {what} under {' or '.join(map(repr, wanted))}; the records have {has}"
        return SchemaError(f"{reason}; name the right one with {argument}=", *first_place)

    wanted = IMAGE_KEYS if image_key is None else (image_key,)
    image_key = next((key for key in wanted if key in strings), None)
    if image_key is None:
        raise missing("image_key", "encoded image", wanted)
    if label_key is None:
        label_key = next((key for key in LABEL_KEYS if key in widths), None)
    elif label_key not in widths:
        raise missing("label_key", "numbers", [label_key])
    if label_key is not None:
        return ImageContent("example", image_key, label_key, _commonest(widths[label_key]))
    for key in strings.intersection(LABEL_KEYS):
        logger.warning("%s: %r holds bytes, so labels will be None", first_place[0], key)
    return ImageContent("example", image_key)
