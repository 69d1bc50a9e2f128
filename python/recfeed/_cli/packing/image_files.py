"""Image files as the input of `pack`, from class folders or from a list."""

import os
from argparse import Namespace
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np

from recfeed._base.errors import Error, FormatError, LimitError, placed
from recfeed._base.log import logger
from recfeed._cli import labels, read_ahead, source
from recfeed._cli.checking import check_images
from recfeed._cli.contents.parts import Sample
from recfeed._cli.decoding import Decoder
from recfeed._cli.packing import sample_keys
from recfeed._cli.packing.pack_source import Packable, packing_order
from recfeed._datasets import lst
from recfeed._datasets.containers import WEBDATASET, Container
from recfeed._datasets.record_set import RecordSet

_TYPICAL_FILE_BYTES = 128 << 10
_FILES_SOUGHT = 100


class _File(NamedTuple):
    """One image file, with the labels and key that its folder or list gives it."""

    path: str
    labels: Sequence[float]
    key: int | None
    image: bytes | None = None  # Its content, if that was read ahead.
    name: str | None = None


def _named(files: list[_File], names: Iterable[str], container: Container) -> list[_File]:
    if container is not WEBDATASET:
        return files
    pairs = zip(files, sample_keys.of_files(names), strict=True)
    return [file._replace(name=name) for file, name in pairs]


class ImageFiles:
    """The PackSource for image files, from class folders or a .lst file."""

    plural_keys: Collection[str] = ()

    def __init__(self, files: list[_File], classes: list[str] | None, options: Namespace) -> None:
        self._files, self._options, self._decoder = files, options, Decoder(options)
        self.classes = classes
        self.first_faults: list[Error] = []
        self.count: int | None = len(files)
        distinct = dict.fromkeys(file.labels for file in files)
        self.label_kind = labels.kind_of(
            filter(labels.are_finite, map(np.array, distinct)), may_be_boxes=True
        )

    def inputs(self) -> Iterable[str]:
        return chain(self._options.source, (file.path for file in self._files))

    def items(self) -> Iterable[_File]:
        files = [self._files[number] for number in packing_order(len(self._files), self._options)]
        most_bytes = self._options.max_record_bytes
        return read_ahead.files(files, lambda file: file.path, self._loaded, most_bytes)

    def _loaded(self, item: _File) -> _File:
        """A file that cannot be read is tried again by `prepare`, which reports it."""
        with suppress(Error, OSError):
            return item._replace(image=self._read(item.path))
        return item

    def item_bytes(self, item: _File) -> int:
        return _TYPICAL_FILE_BYTES

    def prepare(self, item: _File) -> Packable | Error:
        values, suspicions = np.array(item.labels), []
        try:
            labels.require_finite(values)
            image = item.image or self._read(item.path)
            if self._options.resize:
                resized = self._decoder.resize(image, None, upright=not self.label_kind.boxes)
                image = resized.jpeg if resized else image
            else:
                suspicions = check_images([image], self._decoder, (item.path,))
        except Error as error:
            return placed(error, item.path)
        except PermissionError as error:
            return FormatError(error.strerror or "unreadable", item.path)
        return Packable(Sample(image, values), item.key, suspicions, item.name)

    def _read(self, path: str) -> bytes:
        if not os.path.isfile(path):
            advice = "" if path.isprintable() else "; if this is from a list, save it as UTF-8"
            raise FormatError(f"there is no such file{advice}")
        if (size := os.path.getsize(path)) > self._options.max_record_bytes:
            raise LimitError(f"it has {size} bytes, more than max_record_bytes")
        with open(path, "rb") as file:
            return file.read()


def of_class_folders(data: RecordSet, container: Container, options: Namespace) -> ImageFiles:
    assert data.labels_of
    classes = data.labels_of(np.arange(len(data))).tolist()
    files = [_File(path, (label,), None) for path, label in zip(data.paths, classes, strict=True)]
    names = (os.path.relpath(path, options.source[0]) for path in data.paths)
    return ImageFiles(_named(files, names, container), data.classes(), options)


def of_list(path: str, container: Container, options: Namespace) -> ImageFiles:
    root = os.path.dirname(path) if options.root is None else options.root
    entries = list(lst.read(path))
    if not entries:
        raise FormatError("it lists no images", path)
    keyed = len({entry.index for entry in entries}) == len(entries)
    if not keyed:
        logger.warning("%s repeats an index, so the records are numbered anew", path)
    files = [
        _File(
            _locate(root, entry.path),
            tuple(map(float, entry.labels)),
            entry.index if keyed else None,
        )
        for entry in entries
    ]
    if not any(os.path.exists(files[i].path) for i in source.spread(len(files), _FILES_SOUGHT)):
        reason = (
            f"its images, such as {files[0].path}, are not there; name their folder with --root"
        )
        raise FormatError(reason, path)
    names = (entry.path.replace("\\", "/") for entry in entries)
    return ImageFiles(_named(files, names, container), None, options)


def _locate(root: str, listed: str) -> str:
    """A backslash is Windows' separator, unless a file really has one in its name."""
    path = os.path.join(root, listed)
    if "\\" in listed and not os.path.exists(path):
        return os.path.join(root, listed.replace("\\", "/"))
    return path
