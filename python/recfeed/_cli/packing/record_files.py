"""Record files as the input of `pack`."""

import os
import tempfile
from argparse import Namespace
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from recfeed._base.errors import Error, FormatError, SchemaError, placed
from recfeed._base.log import logger
from recfeed._cli import audit, contents, keys, labels, output, read_ahead, source, terminal
from recfeed._cli.checking import check_images
from recfeed._cli.contents.parts import Parts, Sample
from recfeed._cli.decoding import Decoder
from recfeed._cli.packing.pack_source import BOXES_MOVED, Packable, packing_order
from recfeed._datasets.containers import RECORDIO, TFRECORD, WEBDATASET, Container
from recfeed._datasets.record_files import RecordFiles
from recfeed._datasets.record_set import Record
from recfeed._fields.stored_boxes import is_bad_number


class Records:
    """The PackSource for record files, whose payloads are copied or converted."""

    def __init__(self, dataset: RecordFiles, container: Container, options: Namespace) -> None:
        self._dataset, self._options, self._decoder = dataset, options, Decoder(options)
        self.first_faults: list[Error] = []
        for fault, _, missing in audit.mismatches(dataset):
            if missing:
                self.first_faults.append(fault)
            else:
                logger.warning("%s", fault)
        self._contents = found = contents.survey(dataset, options)
        if dataset.container is WEBDATASET and container is not WEBDATASET:
            found.guess_label()
        if options.resize and not found.has_samples:
            raise FormatError("--resize needs one encoded image a record", dataset.paths[0])
        # A tar's members and an Example's features hold each other, so nothing need be left out.
        self._carries = (container is WEBDATASET) != (dataset.container is WEBDATASET) and not (
            found.has_samples and RECORDIO in (container, dataset.container)
        )
        # InsightFace's bookkeeping records are dropped: they would be wrong once sharded.
        changes = container.payload != dataset.payload or bool(found.left_out)
        self._rebuilds = found.has_samples and changes and not self._carries
        self._keys = None if found.left_out else keys.Keys(dataset)
        self._needs_labels = self._unnumbered = False
        if found.has_features and self._rebuilds:
            self._needs_labels = found.label_key is not None and not found.label_kind.boxes
            if found.label_key is None and not found.label_kind.boxes:
                logger.warning("no label was found, so all are 0; --label-key names one")
            if found.label_kind.boxes and not found.has_box_numbers:
                self._unnumbered = True
                logger.warning("the boxes' classes have no numbers, so all are 0")
        elif found.has_features and options.resize and found.image_keys[1:]:
            logger.warning("only %s is resized, and not the other images", found.image_key)
        has_text_labels = self._carries and container is TFRECORD and found.label_key is not None
        has_float_labels = self._rebuilds and container is not RECORDIO
        if (has_text_labels or has_float_labels) and not found.label_kind.boxes:
            # The source does not say whether its labels are whole numbers, and a feature must have
            # one type throughout.
            found.label_kind = labels.kind_of(
                filter(labels.are_finite, self._all_labels()), may_be_boxes=False
            )
        if container is not RECORDIO:
            output.warn_of_lost_declaration(found, options.output)
        self.classes, self.label_kind = found.classes(dataset), found.label_kind
        self.count, self.plural_keys = dataset.known_count, found.plural_keys
        if self._carries and self.label_kind.boxes:
            self.label_kind = self.label_kind._replace(boxes=False)
            logger.warning(BOXES_MOVED)

    def _all_labels(self) -> Iterator[labels.Values]:
        records = read_ahead.records(self._dataset)
        for record in terminal.progress(records, "labels", self._dataset.known_count):
            with suppress(Error):
                if isinstance(record, Record):
                    yield self._contents.parts(record).labels

    def inputs(self) -> Iterable[str]:
        return output.files_of(self._dataset)

    def items(self) -> Iterable[Record | Error]:
        dataset, options = self._dataset, self._options
        if not options.shuffle:
            return read_ahead.records(dataset)
        if not dataset.random_access:
            return _shuffled_on_disk(source.records(dataset), options)
        return read_ahead.records(dataset, packing_order(len(dataset), options))

    item_bytes = staticmethod(source.record_bytes)

    def prepare(self, item: Record | Error) -> Packable | Error | None:
        if isinstance(item, Error):
            return item
        if item.position in self._contents.left_out:
            return None
        try:
            parts = self._contents.parts(item)
            labels.require_finite(parts.labels)
            if isinstance(parts.boxes, SchemaError) and is_bad_number(parts.boxes):
                raise parts.boxes
            content, carried = self._content(item, parts), dict[str, Any]()
            if self._carries:
                assert isinstance(content, bytes)
                content, carried = self._taken_apart(Record(content, item.place))
            images = parts.images[:1] if self._rebuilds else parts.images  # Rebuilding keeps one.
            shape, origins = parts.shape, parts.origins[: len(images)]
            if self._options.resize:
                # Resizing has already decoded the first.
                images, shape, origins = images[1:], None, origins[1:]
            suspicions = check_images(images, self._decoder, item.place, shape, origins)
        except Error as error:
            return placed(error, *item.place)
        key = self._keys[item.position] if self._keys else None
        return Packable(content, key, suspicions, carried=carried)

    def _content(self, record: Record, parts: Parts) -> Sample | bytes:
        found, resize = self._contents, self._options.resize
        if not (self._rebuilds or (resize and parts.images)):
            return record.payload
        if self._carries and parts.odd:
            return record.payload
        sample = found.sample(parts)
        if not sample.image and found.has_features:
            raise SchemaError(f"it does not hold one image under {found.image_key!r}")
        if self._needs_labels and not len(sample.labels):
            raise SchemaError("it has no label, and RecordIO needs one")
        if self._rebuilds and found.has_features and sample.boxes is not None:
            if self._unnumbered:
                sample.boxes[:, 0] = sample.boxes[:, 0].clip(0)
            if (sample.boxes[:, 0] < 0).any():
                raise SchemaError(
                    "a box's class is missing or negative, which RecordIO takes for padding"
                )
        if parts.shape and self._decoder.describe(sample.image, parts.shape).format == "raw":
            # The other format has no place for the shape, and an image file states its own.
            others = [key for key in sample.other_features if key not in found.raw.keys]
            sample = sample._replace(other_features=others)
            if not resize:
                return sample._replace(image=self._decoder.as_png(sample.image, parts.shape))
        if not resize:
            return sample
        resized = self._decoder.resize(sample.image, parts.shape, upright=sample.boxes is None)
        if self._rebuilds:
            return sample._replace(image=resized.jpeg) if resized else sample
        return found.with_image(record, *resized) if resized else record.payload

    def _taken_apart(self, record: Record) -> tuple[Sample, dict[str, Any]]:
        """The image and label, if the record has them, and all its other features."""
        found = self._contents
        parts = found.parts(record)
        if not found.has_features:
            if parts.images:
                return Sample(parts.images[0], parts.labels), {}
            return Sample(b"", parts.labels), {"bin": [record.payload]}
        carried, image = dict(parts.features), b""
        if found.has_samples and found.has_main_image and not parts.odd:
            [image] = carried.pop(found.image_key or "")
            if parts.shape and self._decoder.describe(image, parts.shape).format == "raw":
                image = self._decoder.as_png(image, parts.shape)
        if len(parts.labels):
            del carried[found.label_key or ""]
        return Sample(image, parts.labels, None, [*parts.lists]), carried


def _shuffled_on_disk(
    records: Iterator[Record | Error], options: Namespace
) -> Iterator[Record | Error]:
    """Shuffles data that has no random access, through a temporary file that has no name."""
    paths, positions, offsets, ends = [], array("q"), array("q"), array("q", [0])
    with tempfile.TemporaryFile(dir=os.path.dirname(options.output) or ".") as copy:
        for record in records:
            if isinstance(record, Error):
                yield record
            else:
                path, position, offset = record.place
                paths.append(path)
                positions.append(position)
                offsets.append(offset or 0)
                ends.append(ends[-1] + copy.write(record.payload))
        for number in packing_order(len(paths), options):
            copy.seek(ends[number])
            place = paths[number], positions[number], offsets[number]
            yield Record(copy.read(ends[number + 1] - ends[number]), place)
