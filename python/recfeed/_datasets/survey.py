"""A look at some records, in which each is read and parsed once."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from recfeed._base.errors import Error, Place, SchemaError
from recfeed._datasets.options import OpenOptions
from recfeed._datasets.record_set import Record
from recfeed._fields.columns import DecodedSizeField
from recfeed._fields.feature_lists import visible_lists
from recfeed._fields.payloads import EXAMPLE, FEATURED, TAR_SAMPLE, Featured
from recfeed._fields.raw_pixels import stated_shape
from recfeed._fields.recipe import Recipe
from recfeed._fields.schema import Feature, is_ragged
from recfeed._images.decode import RawShape, StoredImage, describe_image, starts_like_image
from recfeed._native import (
    count_words,
    parse_feature_lists,
    parse_image_record,
)

# The names under which payloads that have no features of their own are outlined.
IMAGE, LABEL = "image", "label"

_TYPICAL_RECORDS = 4
_STRING_START = 128  # Enough to tell what a string is, even a PPM with a comment.

Features = dict[str, Any]


class Outline(NamedTuple):
    """One record, with only the starts of the first two strings of each feature."""

    place: Place
    features: Features
    first_steps: Features  # of a SequenceExample's feature lists
    images: dict[str, StoredImage]  # of each feature whose first string is one, raw or encoded
    word_counts: dict[str, int]  # of a tar sample's members, any of which may be numbers as text


class Sizes(NamedTuple):
    """What the first records suggest for planning memory."""

    record_bytes: int
    examples: list[dict[str, tuple[str, int, int]]]  # as `describe_example` gives, with lists
    list_keys: frozenset[str] = frozenset()  # of the feature lists that no feature hides


class Survey:
    """The outlines of the records that parse. It reads on only as far as it is iterated.

    `image_shape` stands in for the shape of raw pixels that an Example states.
    """

    def __init__(
        self,
        records: Iterable[Record],
        payload: str,
        options: OpenOptions,
        image_shape: RawShape | None = None,
    ) -> None:
        self._image_shape = image_shape
        self._payload, self._max_nesting = payload, options.max_nesting
        self._unread = iter(records)
        self._outlines: list[Outline] = []
        self.records_read = self.bytes_read = 0
        largest, examples, list_keys = 0, [], set[str]()
        for record in islice(self._unread, _TYPICAL_RECORDS):
            largest = max(largest, len(record.payload))
            if self._add(record) and (holder := FEATURED.get(payload)):
                lists = visible_lists(record.payload, self._max_nesting, holder)
                examples.append(holder.describe(record.payload, self._max_nesting) | lists)
                list_keys |= lists.keys()
        self.sizes = Sizes(largest, examples, frozenset(list_keys))

    def __iter__(self) -> Iterator[Outline]:
        for number in count():
            if number == len(self._outlines) and not any(map(self._add, self._unread)):
                return
            yield self._outlines[number]

    def _add(self, record: Record) -> bool:
        self.records_read += 1
        self.bytes_read += len(record.payload)
        try:
            features = features_of(record.payload, self._payload, self._max_nesting)
        except Error:
            return False
        lists = lists_of(record.payload, self._max_nesting) if self._payload == "example" else {}
        steps = {key: s for key in lists for s in reversed(lists[key]) if s is not None}
        images = _headers(features, self._image_shape)
        texts = features.items() if self._payload == TAR_SAMPLE.name else ()
        words = {key: count_words(text) for key, [text] in texts if key not in images}
        outline = Outline(record.place, _shortened(features), _shortened(steps), images, words)
        self._outlines.append(outline)
        return True


def with_decoded_sizes(
    sizes: Sizes,
    schema: Mapping[str, object],
    records: Iterable[Record],
    options: OpenOptions,
    holder: Featured = EXAMPLE,
) -> Sizes:
    """Describes encoded features by what they decode to. If no size can vary, nothing is read."""
    recipes = {
        key: Recipe(holder.name, [DecodedSizeField(key, f)], *options.parsing_limits)
        for key, f in schema.items()
        if isinstance(f, Feature) and f.encoding and (is_ragged(f) or f.dtype == "bytes")
    }
    if not recipes:
        return sizes
    totals = {key: np.zeros(2) for key in recipes}
    for record in islice(records, _TYPICAL_RECORDS):
        for key, recipe in recipes.items():
            with suppress(Error):  # That record will get its own error, or a default.
                totals[key] += np.divide(
                    recipe.make_row(record.payload)[0], len(sizes.examples) or 1
                )
    typical = {key: ("bytes", int(count), int(size)) for key, (count, size) in totals.items()}
    return sizes._replace(examples=[example | typical for example in sizes.examples])


def features_of(payload: bytes, kind: str, max_nesting: int) -> Features:
    """Any kind of payload, in the form of a parsed Example."""
    if kind in FEATURED:
        return FEATURED[kind].parse(payload, max_nesting)
    if kind == "image file":
        return {IMAGE: [payload]}
    labels, _, image = parse_image_record(payload)
    return {IMAGE: [image], LABEL: np.frombuffer(labels, "<f4")}


def lists_of(payload: bytes, max_nesting: int) -> dict[str, list[Any]]:
    """An Example is sound whatever it has in the field of a SequenceExample's lists."""
    try:
        return parse_feature_lists(payload, max_nesting)
    except SchemaError:
        return {}


def strings_of(features: Mapping[str, Any], key: str | None) -> list[bytes]:
    values = features.get(key) if key is not None else None
    return values if isinstance(values, list) else []


def raw_keys_of(outlines: Iterable[Outline]) -> set[str]:
    """The features that hold raw pixels in any of these records."""
    return {key for each in outlines for key, image in each.images.items() if image.format == "raw"}


def _shortened(features: Features) -> Features:
    return {
        key: [s[:_STRING_START] for s in values[:2]] if isinstance(values, list) else values
        for key, values in features.items()
    }


def _headers(features: Features, image_shape: RawShape | None) -> dict[str, StoredImage]:
    found = {}
    for key in features:
        if strings := strings_of(features, key):
            shape = image_shape or stated_shape(features, key)
            if starts_like_image(strings[0]) or (shape and len(strings[0]) >= shape[0] * shape[1]):
                with suppress(Error):
                    found[key] = describe_image(strings[0], shape)
    return found
