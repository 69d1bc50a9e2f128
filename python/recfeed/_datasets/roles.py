"""Which features of some Examples are the image, the label and the boxes.

The loaders and the command sample different records, and judge them by these same rules.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from recfeed._base.errors import Place, SchemaError
from recfeed._datasets.survey import Features, strings_of
from recfeed._fields import stored_boxes
from recfeed._fields.raw_pixels import RawPixels
from recfeed._images.decode import starts_like_image

IMAGE_KEYS = ("image/encoded", "image", "image_raw")
LABEL_KEYS = ("image/class/label", "label")
DECIDING_RECORDS = 16  # The first records, which settle a loader's keys and label width.

_MOST_NAMED = 5
_FAILED_DOWNLOAD = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)", re.IGNORECASE)
_LIKE_A_LABEL = re.compile(r"label|target|class|categor|^(y|cls)$", re.IGNORECASE)
_LIKE_BOXES = re.compile(r"box|[xy]_?(min|max)", re.IGNORECASE)
_OF_OBJECTS = re.compile(r"(^|/)objects?/")
_BOOKKEEPING = re.compile(
    r"(^|[/_])(height|width|depth|channels|rows|cols|shape|size|id|idx|index|key)$", re.IGNORECASE
)


def is_meant_as_image(data: bytes) -> bool:
    return starts_like_image(data) or _FAILED_DOWNLOAD.match(data) is not None


def holds_images(key: str, examples: Sequence[Features]) -> bool:
    """Encoded ones, by content: a usual name may hold any array. One confirms such a name."""
    firsts = [strings[0] for e in examples if (strings := strings_of(e, key)) and strings[0]]
    if key in IMAGE_KEYS:
        return any(map(is_meant_as_image, firsts))
    return sum(map(starts_like_image, firsts)) * 2 >= len(firsts) > 0


def describe_late_label(examples: Iterable[Mapping[str, Any]]) -> list[str]:
    """A remark if labels begin only after the records that settle whether a loader has any."""
    for number, example in enumerate(examples):
        for key in LABEL_KEYS:
            if len(values := example.get(key, ())) and not isinstance(values, list):
                remark = (
                    f"the first {number:,} records have no {key!r} and later ones do, so labels "
                    "will be None; read it with features= and a default"
                )
                return [remark] if number >= DECIDING_RECORDS else []
    return []


class Roles:
    """The part that each feature of some Examples plays, and remarks on the choices made.

    The features in `raw_keys` hold raw pixels, as `raw_keys_of` finds, and count as images.

    Attributes:
        image_keys: The features that hold images, the likeliest to be the sample's first.
        single_image_keys: Those of them that mostly hold just one.
        usual_image_key: The feature that a loader reads unless it is told another.
        label_key: The one that was named, or else a usual one.

    Raises:
        SchemaError: A feature that was named is not there.
    """

    def __init__(
        self,
        examples: Sequence[Features],
        image_key: str | None,
        label_key: str | None,
        at: Place | tuple[str],
        raw_keys: Collection[str] = (),
        list_keys: Collection[str] = (),
    ) -> None:
        self._examples, self._place, self._list_keys = examples, at, list_keys
        self._image_was_named = image_key is not None
        self.keys = sorted({key for example in examples for key in example})
        self.strings = [k for k in self.keys if any(isinstance(e.get(k), list) for e in examples)]
        self._numbers = [key for key in self.keys if self.widths(key)]
        if image_key is not None and image_key not in self.strings:
            raise self.missing("image_key", "encoded image", [image_key])
        if label_key is not None and label_key not in self._numbers:
            raise self.missing("label_key", "numbers", [label_key])

        self.image_keys = [
            key
            for key in dict.fromkeys([image_key, *IMAGE_KEYS, *self.strings])
            if key in self.strings
            and (key == image_key or key in raw_keys or holds_images(key, examples))
        ]
        self.single_image_keys = list(filter(self._is_mostly_single, self.image_keys))
        self.usual_image_key = next((key for key in IMAGE_KEYS if key in self.strings), None)
        usual_label_key = next((key for key in LABEL_KEYS if key in self._numbers), None)
        self.label_key = usual_label_key if label_key is None else label_key

        self.has_box_numbers = stored_boxes.CLASS_KEY in self._numbers
        self.has_boxes = set(stored_boxes.SIDE_KEYS) <= set(self.keys) and (
            stored_boxes.CLASS_KEY in self.keys or stored_boxes.NAME_KEY in self.strings
        )
        self.box_lookalikes = [
            key for key in self.keys if _LIKE_BOXES.search(key) and key not in stored_boxes.KEYS
        ]

    def widths(self, key: str) -> list[int]:
        """How many numbers the feature has, in each Example where it has any."""
        found = (example.get(key, ()) for example in self._examples)
        return [len(values) for values in found if len(values) and not isinstance(values, list)]

    def raw_pixels(self, image_key: str) -> RawPixels:
        """Where each record states the shape of that image, in case it is raw pixels."""
        return RawPixels.beside(image_key, self._numbers)

    def missing(self, argument: str, what: str, wanted: Iterable[str]) -> SchemaError:
        has = ", ".join(map(repr, self.keys)) or "no features"
        if lists := ", ".join(map(repr, sorted(self._list_keys))):
            has += f"; their feature lists, which ExampleLoader reads, are {lists}"
        reason = f"no {what} under {' or '.join(map(repr, wanted))}; the records have {has}"
        return SchemaError(f"{reason}; name the right one with {argument}=", *self._place)

    def likely_label_key(self) -> str | None:
        """A feature that is named like a label, and has one width in every Example."""
        for key in filter(_LIKE_A_LABEL.search, self._label_candidates()):
            widths = self.widths(key)
            if len(widths) == len(self._examples) and len(set(widths)) == 1:
                return key
        return None

    def remarks(self, image_key: str, *, boxes: bool, read: Collection[str] = ()) -> Iterator[str]:
        """What a loader of `image_key` passes over. The features in `read` are not lost."""
        others = [key for key in self.single_image_keys if key != image_key and key not in read]
        if others and not self._image_was_named:
            yield (
                f"{len(others) + 1} features could be the image, and {image_key!r} was chosen over "
                f"{some_of(others)}; name the one that you want with image_key="
            )
        if self.label_key is None and not boxes:
            yield from self._remark_on_label(read)
        if boxes and (named := sum(map(stored_boxes.are_only_named, self._examples))):
            yield (
                f"boxes have no {stored_boxes.CLASS_KEY!r} in {named:,} of the records sampled, "
                f"so their class is fill_label; features= can give {stored_boxes.NAME_KEY!r}"
            )

    def _remark_on_label(self, read: Collection[str]) -> Iterator[str]:
        textual = [key for key in LABEL_KEYS if key in self.strings]
        candidates = self._label_candidates()
        if not (textual or candidates) or any(key in read for key in (*textual, *candidates)):
            return
        clauses = [
            f"no label was found in the records sampled ({len(self._examples):,}), "
            "so labels will be None",
            *(f"{key!r} holds bytes, which features= can give" for key in textual),
        ]
        if candidates:
            clauses.append(f"if it is in {some_of(candidates)}, name that with label_key=")
        yield "; ".join(clauses)

    def _label_candidates(self) -> list[str]:
        """The numbers that are named like a label, or else all that could be one."""
        keys = [
            key for key in self._numbers if not (_OF_OBJECTS.search(key) or _LIKE_BOXES.search(key))
        ]
        named = list(filter(_LIKE_A_LABEL.search, keys))
        return named or [key for key in keys if not _BOOKKEEPING.search(key)]

    def _is_mostly_single(self, key: str) -> bool:
        single = sum(len(strings_of(example, key)) == 1 for example in self._examples)
        return single * 2 >= len(self._examples)


def some_of(keys: Sequence[str]) -> str:
    more = [f"{len(keys) - _MOST_NAMED} more"] if len(keys) > _MOST_NAMED else []
    return " or ".join([*map(repr, keys[:_MOST_NAMED]), *more])
