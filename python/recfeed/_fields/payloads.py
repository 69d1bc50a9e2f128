"""The kinds of payload whose values have names: a tf.Example, and a WebDataset sample."""

from collections.abc import Callable
from typing import Any, NamedTuple

from recfeed import _native

Descriptions = dict[str, tuple[str, int, int]]


class Featured(NamedTuple):
    """How to take one kind of payload apart. Each function takes a payload and `max_nesting`."""

    name: str  # as the C table has it
    parse: Callable[[bytes, int], dict[str, Any]]  # to 1-D arrays, and lists of bytes
    describe: Callable[[bytes, int], Descriptions]  # kinds, counts, and the bytes in strings
    parse_lists: Callable[[bytes, int], dict[str, list[Any]]]
    describe_lists: Callable[[bytes, int], Descriptions]


def _parse_sample(payload: bytes, max_nesting: int) -> dict[str, Any]:
    return {name: [data] for name, data in _native.members_of(payload).items()}


def _describe_sample(payload: bytes, max_nesting: int) -> Descriptions:
    return {name: ("bytes", 1, len(data)) for name, data in _native.members_of(payload).items()}


def _no_lists(payload: bytes, max_nesting: int) -> dict[str, Any]:
    return {}


EXAMPLE = Featured(
    "example",
    _native.parse_example,
    _native.describe_example,
    _native.parse_feature_lists,
    _native.describe_feature_lists,
)
TAR_SAMPLE = Featured("tar sample", _parse_sample, _describe_sample, _no_lists, _no_lists)
FEATURED = {kind.name: kind for kind in (EXAMPLE, TAR_SAMPLE)}


def featured(payload: str) -> Featured:
    """How to read features from a record set's kind of payload. RecordIO may hold Examples."""
    return FEATURED.get(payload, EXAMPLE)
