"""What every input of `pack` offers."""

from argparse import Namespace
from collections.abc import Collection, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

from recfeed._base.errors import Error
from recfeed._cli import keys, labels
from recfeed._cli.contents.parts import Sample
from recfeed._native import permutation

BOXES_MOVED = "the boxes are in the member 'json', where boxes=True does not read them"


class Packable(NamedTuple):
    """One checked item, ready to be written as a record."""

    content: Sample | bytes  # A sample to encode, or a finished payload.
    key: keys.Key | None
    suspicions: Sequence[Error]
    name: str | None = None  # Its key in a tar, if it was a file.
    carried: Mapping[str, Any] = MappingProxyType({})  # The other features that the target holds.


class PackSource(Protocol):
    """The input of `pack`: items, and how to check and convert each one."""

    classes: list[str] | None
    count: int | None
    label_kind: labels.LabelKind
    plural_keys: Collection[str]  # The features that hold several strings in some record.
    first_faults: list[Error]  # The faults that are known before any item is read.

    def inputs(self) -> Iterable[str]:
        """The files that must not be replaced."""

    def items(self) -> Iterable[Any]:
        """The items, in the order in which they are written."""

    def item_bytes(self, item: Any) -> int: ...

    def prepare(self, item: Any) -> Packable | Error | None:
        """Checks and converts an item, on any thread. Returns None if the item is not a sample."""


def packing_order(count: int, options: Namespace) -> Sequence[int]:
    return permutation(count, options.seed) if options.shuffle else range(count)
