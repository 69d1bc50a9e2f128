"""What a TFDS folder declares of its records: their schema, their class names and their boxes."""

import os
import re
from collections.abc import Callable, Iterator
from functools import cached_property

from recfeed._base.errors import FormatError
from recfeed._base.log import logger
from recfeed._datasets import tfds, tfds_leaves
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import RecordSet
from recfeed._datasets.tfds_leaves import Leaf
from recfeed._datasets.tfds_schema import Stored, one_step_of, stored_as
from recfeed._fields import inference
from recfeed._fields.schema import Feature
from recfeed._fields.schema_fields import AnyFeature
from recfeed._fields.stored_boxes import BoxKeys
from recfeed._storage.storage import Storage
from recfeed._storage.urls import display_name, has_query, is_url

_FEATURES = "features.json"
_NAMES_OF_BOX_CLASSES = ("label", "category", "class", "type")


class Declared:
    """The content of a features.json, and of the label files beside it.

    Attributes:
        boxes: The keys of the boxes that are fractions, as ymin, xmin, ymax and xmax.
        masks: The keys of the images whose pixels are classes.
        image_shapes: Frames first and channels last, with None for a side that varies.
    """

    def __init__(self, records: RecordSet, folders: list[str], leaves: list[Leaf]) -> None:
        self._records, self._folders, self._leaves = records, folders, leaves
        self._path = display_name(os.path.join(folders[0], _FEATURES))
        self._stored: dict[str, Stored] = {}
        self._by_key: dict[str, Leaf] = {}  # By the key that holds the values.
        for leaf in leaves:
            if leaf.kind != "unknown":
                self._add(leaf)
        self.boxes = [key for key, leaf in self._by_key.items() if leaf.kind == "box"]
        self.masks = [key for key, leaf in self._by_key.items() if leaf.kind == "mask"]
        images = {key: leaf for key, leaf in self._by_key.items() if leaf.kind in ("image", "mask")}
        self.image_shapes = {key: (*leaf.lengths, *leaf.shape) for key, leaf in images.items()}

    @cached_property
    def schema(self) -> inference.Schema:
        schema = inference.Schema()
        for key, feature, remark in sorted([*self._stored.values(), *self._inferred()]):
            schema[key] = feature
            if remark:
                schema.remarks[key] = remark
        return schema

    @property
    def remarks(self) -> dict[str, str]:
        """For each key that is not given as TFDS gives it, how it differs."""
        return self.schema.remarks

    def of_steps(
        self, is_per_step: Callable[[str], bool]
    ) -> tuple[dict[str, AnyFeature], list[str]]:
        """The schema less the side that counts steps, and the keys that have no such side."""
        per_step = [leaf for leaf in self._leaves if is_per_step(leaf.key)]
        steps = {key: feature for leaf in per_step for key, feature, _ in one_step_of(leaf)}
        kept = [key for key in self.schema if key in steps or not is_per_step(key)]
        schema = {key: steps.get(key) or self.schema[key] for key in kept}
        return schema, [key for key in self.schema if key not in schema]

    @cached_property
    def class_names(self) -> dict[str, list[str]]:
        found = {key: self.names_of(key) for key in self._by_key}
        return {key: names for key, names in found.items() if names}

    def names_of(self, key: str) -> list[str] | None:
        """The class names of one feature. Those that cannot be trusted get a warning."""
        leaf = self._by_key.get(key)
        if leaf is None or leaf.kind not in ("label", "mask"):
            return None
        return _class_names(self._folders, leaf, self._records.options.storage)

    @property
    def box_keys(self) -> BoxKeys | None:
        """Where `boxes=True` finds the boxes, which are the objects' if there are several kinds."""
        boxes = [leaf for key in self.boxes if (leaf := self._by_key[key]).key == key]
        if not boxes:
            return None
        box = min(boxes, key=lambda leaf: (leaf.path[0] != "objects", not leaf.lengths, leaf.key))
        beside = {
            leaf.path[-1]: leaf
            for leaf in self._leaves
            if (leaf.path[:-1], leaf.lengths) == (box.path[:-1], box.lengths)
            and ("int" in leaf.dtype and leaf.encoding == "none" and not leaf.shape)
            and leaf.kind in ("label", "tensor")
        }
        labels = [leaf for leaf in beside.values() if leaf.kind == "label"]
        named = [beside[name] for name in _NAMES_OF_BOX_CLASSES if name in beside]
        classes = named or (labels if len(labels) == 1 else [])
        return BoxKeys(box.key, classes[0].key if classes else None)

    def _add(self, leaf: Leaf) -> None:
        try:
            parts = list(stored_as(leaf))
        except ValueError as error:
            reason = f"the feature {leaf.key!r:.80} cannot be read: {error}"
            raise FormatError(reason, self._path) from None
        self._by_key[parts[0].key] = leaf
        for part in parts:
            if self._stored.setdefault(part.key, part) is not part:
                raise FormatError(f"two features have the key {part.key!r:.80}", self._path)

    def _inferred(self) -> Iterator[Stored]:
        """Only the records can tell what keys a feature of an unknown kind has."""
        unknown = {leaf.key: leaf for leaf in self._leaves if leaf.kind == "unknown"}
        if not unknown:
            return
        sample = inference.default_sample(self._records.sound_records())
        for key, found in inference.infer(sample, self._records.options.max_nesting).items():
            starts = (key[: end.start()] for end in re.finditer(r"/|\Z", key))
            leaf = next(filter(None, map(unknown.get, starts)), None)
            if leaf and key not in self._stored:
                # The first records say nothing about a sequence's length in the others.
                if leaf.lengths:
                    found = Feature(found.dtype, (None,), found.default, found.raw)
                yield Stored(key, found, leaf.remark)


def _class_names(folders: list[str], leaf: Leaf, storage: Storage) -> list[str] | None:
    # As in TFDS, a slash in a name becomes a dot. So no name leads out of the folder.
    name = "-".join(leaf.path).replace("/", ".") + ".labels.txt"
    paths = [os.path.join(folder, name) for folder in folders]
    try:
        if any(map(is_url, folders)) and re.search(r"[?#%\\\x00-\x1f]", name):
            raise FormatError(f"{name!r:.80} cannot be part of a URL", display_name(folders[0]))
        first = _read_names(paths[0], leaf, storage)
        for path in paths[1:]:
            if _read_names(path, leaf, storage) != first:
                reason = f"its classes are not those of {display_name(paths[0])}"
                raise FormatError(reason, display_name(path))
    except FormatError as error:
        logger.warning("%s, so the names are ignored", error)
        return None
    return first


def _read_names(path: str, leaf: Leaf, storage: Storage) -> list[str] | None:
    if (text := tfds.read_text(path, storage)) is None:
        return None
    names = list(filter(None, map(str.strip, re.split("[\r\n]", text))))
    if leaf.class_count not in (None, len(names)):
        reason = f"it has {len(names)} names, and {_FEATURES} has {leaf.class_count} classes"
        raise FormatError(reason, display_name(path))
    return names


def _folders_of(records: RecordSet) -> list[str]:
    """Where TFDS's description would be, for records that can have one."""
    if not isinstance(records, RecordFiles) or records.payload != "example":
        return []
    if any(map(has_query, records.locations)):  # A signature is good for one file.
        return []
    return list(dict.fromkeys(map(os.path.dirname, records.locations)))


def declared(records: RecordSet) -> Declared | None:
    """None unless all the files have a features.json beside them.

    Raises:
        FormatError: It cannot be read, or those of several folders differ.
    """
    if not (folders := _folders_of(records)):
        return None
    first: list[Leaf] | None = None
    for path in (os.path.join(folder, _FEATURES) for folder in folders):
        if not records.options.storage.is_file(path):
            return None
        try:
            leaves = tfds_leaves.parse(tfds.read_json(path, records.options.storage))
        except FormatError as error:
            raise FormatError(error.reason, display_name(path)) from None
        if first is not None and set(leaves) != set(first):
            reason = f"it declares other features than the one in {display_name(folders[0])}"
            raise FormatError(reason, display_name(path))
        first = leaves
    return Declared(records, folders, first or [])


def declared_or_warn(records: RecordSet) -> Declared | None:
    """For a reader that can do without."""
    try:
        return declared(records)
    except FormatError as error:
        logger.warning("%s; it is ignored", error)
        return None


def classes(records: RecordSet, label_key: str | None, boxes: BoxKeys | None) -> list[str] | None:
    """The records' own class names, or else those that TFDS has for the boxes or for the label."""
    key = (boxes.classes if boxes else None) or label_key
    if (names := records.classes()) is not None or not key:
        return names
    if found := declared_or_warn(records):
        return found.names_of(key)
    # Before there was a features.json, TFDS already wrote label files.
    folders = _folders_of(records)
    if not (folders and all(map(tfds.stem_of, records.paths))):
        return None
    return _class_names(folders, Leaf(tuple(key.split("/"))), records.options.storage)
