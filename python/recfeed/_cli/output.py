"""Writes the output safely: no file is replaced without --force, and no partial one is left."""

import errno
import os
import re
import resource
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from recfeed._base.log import logger
from recfeed._cli.contents.parts import Contents
from recfeed._cli.report import counted, files
from recfeed._datasets import class_names, index_files, shard_names
from recfeed._datasets.containers import WEBDATASET, Container
from recfeed._datasets.record_files import RecordFiles
from recfeed._storage.atomic_file import StagedFile
from recfeed._storage.urls import is_url
from recfeed._writing import tar_samples
from recfeed._writing.writer import Writer, namesakes, publish_with, shard_paths

_MISLEADING = re.compile(
    r"@\d+|\.(G[Zz]|gZ|(?i:zst|bz2|xz|lz4|zip))$|\.rec\.tfrec\w*|\.tfrec\w*\.rec\b"
)
_AS_A_TAR = re.compile(r"\.tar$", re.IGNORECASE)


def claim(paths: Iterable[str], inputs: Iterable[str], *, force: bool) -> None:
    """Raises unless all of `paths` may be written."""
    existing = []
    for path in paths:
        if not os.path.isdir(folder := os.path.dirname(path) or "."):
            raise FileNotFoundError(errno.ENOENT, "there is no such folder to write in", folder)
        if not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, "this folder cannot be written in", folder)
        if os.path.exists(path) and not os.path.isfile(path):
            raise ValueError(f"{path} exists and is not a file")
        if os.path.lexists(path):
            existing.append(path)
    if not existing:
        return
    read = {_identity(path) for path in inputs if os.path.exists(path)}
    for path in existing:
        if os.path.exists(path) and _identity(path) in read:
            raise ValueError(f"{path} is part of the input, which is never changed; choose another")
    if not force:
        raise FileExistsError(errno.EEXIST, "it exists; --force replaces it", existing[0])


def _identity(path: str) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def files_of(dataset: RecordFiles) -> Iterator[str]:
    for path in dataset.locations:
        if not is_url(path):
            yield from (path, class_names.path_beside(path))
            yield from index_files.candidates(path, dataset.container, dataset.options.storage)


def warn_of_lost_declaration(contents: Contents, output: str) -> None:
    """The copy has the records, but their true shapes and types are in a file of their own."""
    beside = os.path.join(os.path.dirname(output), "features.json")
    if contents.declared and not os.path.exists(beside):
        logger.warning("declared_schema() needs the source's features.json beside %s too", output)


class RecordOutput:
    """Writes record files, their indexes, and the names of their classes."""

    def __init__(self, options: Namespace, container: Container, inputs: Iterable[str]) -> None:
        name = os.path.basename(options.output)
        if misleading := _MISLEADING.search(name) or (
            container is not WEBDATASET and _AS_A_TAR.search(name)
        ):
            raise ValueError(
                f"OUT's name has {misleading[0]!r}, which it would not live up to: name it .rec, "
                ".tfrecord or .tar, with .gz to compress, and use --shards for several files"
            )
        self._options, self.container = options, container
        self.count, self._lost_keys, self._changed_keys = 0, False, False
        self.paths = shard_paths(options.output, options.shards, container)
        self._holds_keys = container.has_keys and not options.output.endswith(".gz")
        self._names_path = class_names.path_beside(self.paths[0])
        self._inputs = list(inputs)
        claim(
            [*self._with_indexes(self.paths), self._names_path], self._inputs, force=options.force
        )

    @contextmanager
    def writing(self, classes: list[str] | None) -> Iterator[None]:
        """Opens the files for `write`, and publishes them if the block ends without an error."""
        _allow_open_files(2 * len(self.paths))
        options = self._options
        names = None if classes is None else class_names.encode(classes)
        superseded = self._superseded_by(names)
        with (
            ExitStack() as stack,
            Writer(options.output, self.container.name, shards=options.shards) as writer,  # type: ignore[arg-type]
        ):
            self._writer, companions = writer, []
            if names is not None:
                staged = StagedFile(self._names_path)
                stack.callback(staged.discard)
                staged.file.write(names)
                staged.finish()
                companions.append((staged, self._names_path))
            publish_with(writer, companions, superseded)
            yield

    def _superseded_by(self, names: bytes | None) -> list[str]:
        """The files that new class names make stale: the old names, and same-named shard sets."""
        old = Path(self._names_path)
        if names == (old.read_bytes() if old.exists() else None):
            return []
        others = self._with_indexes(
            namesakes(self._options.output, self._options.shards, self.container)
        )
        claim(others, self._inputs, force=self._options.force)
        return [*others, self._names_path]

    def _with_indexes(self, paths: list[str]) -> list[str]:
        return paths + [
            name for path in paths for name in index_files.own_names(path, self.container)
        ]

    def write(self, payload: bytes, key: int | str | None) -> None:
        if not self._holds_keys and key not in (None, self.count) and not self._lost_keys:
            self._lost_keys = True
            logger.warning(
                "the records' keys are left out: only plain RecordIO has a place for them"
            )
        try:
            self._writer.write(payload, key if self._holds_keys else None)
        except tar_samples.RepeatedKeyError:
            self._writer.write(self._with_new_key(payload))
        self.count += 1

    def _with_new_key(self, payload: bytes) -> bytes:
        key, members = tar_samples.unpack(payload)
        if not self._changed_keys:
            self._changed_keys = True
            logger.warning(
                "samples that would merge with the one before them get a new key, first %r", key
            )
        return tar_samples.pack(f"{key}_{self.count}", members)

    def describe(self) -> str:
        name = shard_names.shorthand(self.paths) or files(self.paths)
        return f"Wrote {counted(self.count, 'record')} to {name}"


def _allow_open_files(more: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):  # If the limit stays too low, `open` reports that.
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft + more, hard))
