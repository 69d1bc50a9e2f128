"""Checks every record of the data, and decodes its images."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from recfeed._base.errors import Error, ImageDecodeError, Place, placed
from recfeed._cli import findings, read_ahead, source, terminal
from recfeed._cli.contents.parts import Contents, Origin
from recfeed._cli.decoding import Decoder
from recfeed._cli.parallel import map_in_order
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._images.decode import RawShape

_T = TypeVar("_T")


class Intact(NamedTuple):
    """A record that passed every check, with its image count and anything worth a warning."""

    record: Record
    images: int
    finding: findings.Finding | None
    suspicions: list[Error]


def check_images(
    images: Iterable[bytes],
    decoder: Decoder,
    place: Place | tuple[str],
    shape: RawShape | None = None,
    origins: Sequence[Origin] = (),
) -> list[Error]:
    """Raises if an image does not decode. Returns the decoder's distinct warnings.

    `shape` is what is stated for the first image.
    """
    warnings = for_each_image(decoder.check, images, shape, origins)
    firsts: dict[tuple[str, str], str] = {}  # A warning often holds for every frame of a feature.
    for warning, origin in zip_longest(warnings, origins):
        if warning:
            named = f"{origin}: {warning}" if origin else warning
            firsts.setdefault((origin.key if origin else "", warning), named)
    return [Error(reason, *place) for reason in firsts.values()]


def for_each_image(
    look: Callable[[bytes, RawShape | None], _T],
    images: Iterable[bytes],
    shape: RawShape | None,
    origins: Sequence[Origin],
) -> list[_T]:
    """The fault of an image with an origin names that."""
    results: list[_T] = []
    try:
        for image in images:
            results.append(look(image, None if results else shape))
    except Error as error:
        if origins:
            raise type(error)(f"{origins[len(results)]}: {error.reason}") from None
        raise
    return results


def check_all(
    data: RecordSet, contents: Contents, options: Namespace, found: findings.Findings
) -> Iterator[Intact | Error]:
    """Yields each record or its fault. Warns of suspicious images, and lastly of the findings."""
    decoder = Decoder(options)

    def check(record: Record | Error) -> Intact | Error:
        if isinstance(record, Error):
            return record
        try:
            parts = contents.parts(record)
            suspicions = (
                check_images(parts.images, decoder, record.place, parts.shape, parts.origins)
                if parts.images
                else []
            )
            finding = findings.of_parts(parts, contents, decoder)
            return Intact(record, len(parts.images), finding, suspicions)
        except Error as error:
            return placed(error, *record.place)

    checked = map_in_order(check, read_ahead.records(data), options.threads, source.record_bytes)
    for each in terminal.progress(checked, options.command, data.known_count):
        if isinstance(each, Intact):
            found.add(each.finding, each.record.place)
            findings.warn_of_suspicions(each.suspicions)
        yield each
    found.warn("intact record")


def explained(
    faults: Iterable[Error], data: RecordSet, contents: Contents, options: Namespace
) -> Iterator[Error]:
    """A loader's distinct faults. Those of JPEGs that `strict=False` would load say so."""
    distinct = {str(fault): fault for fault in faults}.values()
    of_jpegs = (f for f in distinct if isinstance(f, ImageDecodeError) and "JPEG" in f.reason)
    positions = sorted({fault.record for fault in of_jpegs if fault.record is not None})
    decoder, advice = Decoder(options), {}
    for record in source.records(data, positions) if positions else ():
        if isinstance(record, Record):
            advice[record.position] = _advice(contents.parts(record).images, decoder)
    for fault in distinct:
        more = advice.get(-1 if fault.record is None else fault.record, "")
        yield (
            type(fault)(fault.reason + more, fault.path, fault.record, fault.offset)
            if more
            else fault
        )


def _advice(images: Iterable[bytes], decoder: Decoder) -> str:
    """For the first image that does not decode."""
    for image in images:
        try:
            decoder.check(image)
        except Error:
            return decoder.advice(image)
    return ""
