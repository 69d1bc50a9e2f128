"""Record files as a sequence of payloads."""

import copy
import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import count, islice
from typing import Any, Literal, Self, SupportsIndex

from recfeed._base import checks
from recfeed._base.bad_samples import FaultLog
from recfeed._base.errors import Error, FormatError
from recfeed._datasets import discovery, index_files, record_keys, tfds_features
from recfeed._datasets.options import MAX_NESTING, MAX_RECORD_BYTES, OpenOptions
from recfeed._datasets.record_files import RecordFiles
from recfeed._fields import inference, parsers
from recfeed._fields.schema import Feature
from recfeed._fields.schema_fields import Schema
from recfeed._native import Parsed


class Dataset:
    """The records of one or more files, in file order. `recfeed.open` makes one.

    Iteration streams at once. `len` and `[]` first find where the records lie. A stretch of
    damage takes one position, and asking for that position raises.

    Attributes:
        format: "recordio", "tfrecord" or "webdataset".
        compression: None, "gzip" or "zlib". If the shards differ, the first compressed one's.
        paths: The files, in order. URLs are without their user info and query.
    """

    __module__ = "recfeed"

    def __init__(
        self,
        source: discovery.Paths,
        *,
        on_error: Literal["raise", "skip"] = "raise",
        max_errors: int | None = None,
        split: str | None = None,
        index_dir: discovery.PathLike | None = None,
        max_record_bytes: int | str = MAX_RECORD_BYTES,
        max_nesting: int = MAX_NESTING,
        storage_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._faults = FaultLog(checks.choice("on_error", on_error, ("raise", "skip")), max_errors)
        options = OpenOptions.checked(
            split, index_dir, storage_options, max_record_bytes, max_nesting
        )
        self._wrap(RecordFiles.find(source, options))

    def _wrap(self, files: RecordFiles) -> None:
        self._files, self._max_nesting = files, files.options.max_nesting
        self.paths, self.format = tuple(files.paths), files.container.name
        self.compression = files.compression
        self._keys: dict[int | str, int] | None = None

    @property
    def errors(self) -> list[Error]:
        """The first 1,000 faults that were passed over."""
        return self._faults.errors

    def __iter__(self) -> Iterator[bytes]:
        return self._files.stream(self._on_damage())

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, position: SupportsIndex) -> bytes:
        wanted, length = operator.index(position), len(self._files)
        if not -length <= wanted < length:
            raise IndexError(f"position {wanted} is out of range for {length} records")
        return self._files.read(wanted % length)

    def by_key(self, key: int | str) -> bytes:
        """The payload that the RecordIO index lists under `key`.

        Raises:
            KeyError: There is no such key, several shards have it, or no index matches the data.
        """
        self._files.require_open()
        try:
            position = self._positions_by_key()[index_files.canonical_key(key)]
        except KeyError:
            if self._files.container.has_keys and any(i.index_file for i in self._files.index()):
                raise
            raise KeyError(
                f"{key!r}: keys come from a RecordIO .idx file, and {self.paths[0]} has none "
                "that matches; use [] to read by position"
            ) from None
        if position == record_keys.AMBIGUOUS:
            raise KeyError(f"{key!r} is a key in several shards; open the one that you mean")
        return self[position]

    def examples(self, schema: Schema | None = None) -> Iterator[dict[str, Any]]:
        """Iterates over the records as tf.Examples, or as WebDataset samples.

        With no schema, each feature is a 1-D array or a list of bytes. With one, the features that
        it names have its types and shapes, and byte strings are nested lists, or plain `bytes`.
        """
        limits, holder = self._files.options.parsing_limits, self._files.featured
        return self._parsed(parsers.example_parser(schema, *limits, holder))

    def sequence_examples(
        self, schema: Schema | None = None
    ) -> Iterator[tuple[dict[str, Any], dict[str, list[Any]]]]:
        """Iterates over tf.SequenceExamples as pairs of context and feature lists.

        The context is as in `examples`. A feature list has one such value for each step.
        """
        limits, holder = self._files.options.parsing_limits, self._files.featured
        return self._parsed(parsers.sequence_parser(schema, *limits, holder))

    def schema(self, records: int | None = None) -> dict[str, Feature]:
        """Infers the features of the Examples. It prints as Python to paste as `schema=`.

        Args:
            records: How many to read, from the start. By default 1,000, or fewer past 64 MiB.

        Raises:
            SchemaError: None of those records is an Example.
        """
        sample, holder = self._files.sound_records(), self._files.featured
        if records is None:
            return inference.infer(inference.default_sample(sample), self._max_nesting, holder)
        count = checks.integer("records", records, 1, sys.maxsize)
        return inference.infer(islice(sample, count), self._max_nesting, holder)

    def declared_schema(self) -> dict[str, Any]:
        """The schema that a TFDS folder's features.json states. Images are `ImageFeature`s.

        It prints as Python, with a remark on each feature that is not given as TFDS gives it.

        Raises:
            FormatError: There is no features.json beside the files, or it cannot be read.
        """
        self._files.require_open()
        if (declared := tfds_features.declared(self._files)) is None:
            reason = "TFDS's features.json is not beside all the files; schema() infers a schema"
            raise FormatError(reason, self.paths[0])
        return declared.schema

    def close(self) -> None:
        """Closes the files. Any later use raises ValueError."""
        self._files.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        more = f" and {len(self.paths) - 1} more" if len(self.paths) > 1 else ""
        kind = " ".join(filter(None, [self.compression, self.format]))
        return f"<recfeed.Dataset: {kind}, {self.paths[0]!r}{more}>"

    def __getstate__(self) -> dict[str, Any]:
        self._files.require_open()
        return vars(self) | {"_keys": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_files" not in state:  # Release f9a0b35 kept the options one by one.
            names = ("_index_dir", "_storage", "_max_record_bytes", "_max_nesting")
            options = OpenOptions(None, *map(state.get, names))  # type: ignore[arg-type]
            self._files = RecordFiles(state["_absolute_paths"], options)
        # With copy.copy, the state is still the original's, which closes apart from this one.
        self._wrap(copy.copy(self._files).reopened())
        self.paths = state["paths"]

    def _parsed(self, parse: Callable[[bytes], parsers.ParsedT]) -> Iterator[parsers.ParsedT]:
        on_fault = self._on_damage()
        return Parsed(self._files.stream(on_fault), parse, on_fault)

    def _on_damage(self) -> Callable[[Error], None] | None:
        """What one pass does with a fault, unless it raises it."""
        faults, earlier = self._faults, count()
        if faults.policy == "raise":
            return None
        return lambda error: faults.pass_over(error, next(earlier))

    def _positions_by_key(self) -> dict[int | str, int]:
        if self._keys is None:
            indexes = self._files.index() if self._files.container.has_keys else []
            self._keys = record_keys.positions_by_key(indexes, self._files.options.storage)
        return self._keys


def files_of(dataset: Dataset) -> RecordFiles:
    """The dataset's record set. This is no member, since users see every member of the class."""
    return dataset._files


def open(
    source: discovery.Paths,
    *,
    on_error: Literal["raise", "skip"] = "raise",
    max_errors: int | None = None,
    split: str | None = None,
    index_dir: discovery.PathLike | None = None,
    max_record_bytes: int | str = MAX_RECORD_BYTES,
    max_nesting: int = MAX_NESTING,
    storage_options: Mapping[str, Any] | None = None,
) -> Dataset:
    """Opens RecordIO, TFRecord or tar files. Format and compression are told by content.

    Args:
        source: A file, a folder of shards, a glob, "name@100", "{000..099}.tar", or a list of
            these. Each may be a URL, such as "s3://...", "gs://..." or "https://...".
        on_error: What iteration does with a damaged record: "raise", after which the same
            iterator goes on, or "skip", which lists it in `errors`.
        max_errors: With "skip", raise at faults past this many in one pass.
        split: What to take from a folder of splits, as in TFDS: "train" or "train[:90%]+test".
        index_dir: A folder in which to keep indexes between runs. It is made if need be.
        max_record_bytes: The largest payload to accept.
        max_nesting: The deepest protobuf nesting to accept.
        storage_options: For URLs, the arguments of their fsspec file system.

    Raises:
        FileNotFoundError: A file, or a shard of a numbered set, is missing.
        FormatError: A file holds no records, or a folder does not hold exactly one dataset, or a
            writer has not finished replacing the files.
    """
    return Dataset(
        source,
        on_error=on_error,
        max_errors=max_errors,
        split=split,
        index_dir=index_dir,
        max_record_bytes=max_record_bytes,
        max_nesting=max_nesting,
        storage_options=storage_options,
    )
