"""recfeed show"""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from recfeed._base.errors import Error
from recfeed._cli import arguments, contents, source
from recfeed._cli.report import Report, counted
from recfeed._cli.showing import as_json, as_text
from recfeed._cli.showing.values import Unpacker
from recfeed._datasets.record_set import Record, RecordSet

_Choice = int | slice

_USUAL_RECORDS = slice(3)
_RANGE = re.compile(r"(-?\d+)?:(-?\d+)?(?::(0*[1-9]\d*)?)?")


def add_arguments(parser: ArgumentParser) -> None:
    arguments.add_source(parser, images=False)
    parser.set_defaults(image_key=None, label_key=None, image_shape=None)
    option = parser.add_argument
    option(
        "--records",
        type=_choices,
        nargs="+",
        action="extend",
        metavar="N",
        help="positions and ranges, as in Python: 7, -1, 10:20 or ::100 (default: :3)",
    )
    option(
        "--features",
        nargs="+",
        action="extend",
        metavar="NAME",
        help='names, or patterns such as "image/*" (default: all)',
    )
    option("--full", action="store_true", help="shorten no list or string, as --json never does")
    option("--stored", action="store_true", help="ignore the types and shapes in features.json")


def run(options: Namespace, report: Report) -> None:
    """Print the values in some records.

    Images are described by their headers, and are not decoded.
    """
    data = source.open_source(options)
    unpacker = Unpacker(data, contents.survey(data, options), options)
    report.start_list("records")
    for record in _chosen(data, [*chain(*options.records or [[_USUAL_RECORDS]])]):
        if isinstance(record, Error):
            report.fault(record)
            continue
        values, faults = unpacker.unpack(record)
        report.add_to_list(
            as_text.lines(record, values, full=options.full), as_json.pieces(record, values)
        )
        for fault in faults:
            report.fault(fault)
    unpacker.warn_of_unmatched()


def _choices(text: str) -> list[_Choice]:
    found: list[_Choice] = []
    for word in text.split(","):
        if re.fullmatch(r"-?\d+", word):
            found.append(int(word))
        elif match := _RANGE.fullmatch(word):
            found.append(slice(*(int(number) if number else None for number in match.groups())))
        else:
            raise ArgumentTypeError(f"{word!r} is neither a position nor a range such as 10:20")
    return found


def _chosen(data: RecordSet, choices: list[_Choice]) -> Iterator[Record | Error]:
    if data.known_count is None and (ranges := _in_file_order(choices)):
        return _streamed(data, choices, ranges)
    positions = [_positions(choice, len(data)) for choice in choices]
    return source.records(data, chain(*positions))


def _positions(choice: _Choice, count: int) -> Sequence[int]:
    """As in Python, a range may reach past the end, and a position may not."""
    if isinstance(choice, slice):
        return range(count)[choice]
    if not -count <= choice < count:
        raise ValueError(f"there is no record {choice}: the data has {counted(count, 'record')}")
    return [choice % count]


def _in_file_order(choices: list[_Choice]) -> list[range] | None:
    """The choices as ranges, if one pass from the start meets them in turn."""
    slices = [each if isinstance(each, slice) else slice(each, each + 1) for each in choices]
    if any(each.stop is None or min(each.start or 0, each.stop) < 0 for each in slices):
        return None
    ranges = [range(each.start or 0, each.stop, each.step or 1) for each in slices]
    return ranges if all(a.start <= a.stop <= b.start for a, b in pairwise(ranges)) else None


def _streamed(
    data: RecordSet, choices: list[_Choice], ranges: list[range]
) -> Iterator[Record | Error]:
    """Reads no further than the last choice. Counting would read all of compressed data."""
    records, count = source.records(data), 0
    for choice, wanted in zip(choices, ranges, strict=True):
        for _, record in zip(range(count, wanted.stop), records, strict=False):
            if count in wanted:
                yield record
            count += 1
        _positions(choice, count)
