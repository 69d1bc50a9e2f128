"""Works out a schema from what records hold."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from recfeed._base.errors import Error, Place, placed
from recfeed._fields.payloads import EXAMPLE, Featured
from recfeed._fields.schema import Feature
from recfeed._images.decode import starts_like_image

_RECORDS_READ = 1000
_BYTES_READ = 64 << 20
_LEAST_ARRAY_BYTES = 256
_LEAST_RAW_STRINGS = 16  # A few one-byte strings are more likely letters than pixels.


class Schema(dict[str, Any]):
    """Prints as Python that can be pasted as `schema=`."""

    def __init__(self) -> None:
        self._remarks: dict[str, str] = {}

    @property
    def remarks(self) -> dict[str, str]:
        return self._remarks

    def __repr__(self) -> str:
        lines = [
            f"    {key!r}: {feature!r},"
            + (f"  # {self._remarks[key]}" if key in self._remarks else "")
            for key, feature in self.items()
        ]
        return "\n".join(["{", *lines, "}"])


@dataclass
class _Sightings:
    """What has been seen of one feature with one kind."""

    counts: set[int] = field(default_factory=set)
    string_bytes: set[int] = field(default_factory=set)
    one_byte_strings: bool = True
    encoded: bool = False  # Whether the first was an image file, and so no array.


def default_sample(records: Iterable[tuple[bytes, Place]]) -> Iterator[tuple[bytes, Place]]:
    size = 0
    for payload, place in islice(records, _RECORDS_READ):
        yield payload, place
        if (size := size + len(payload)) > _BYTES_READ:
            return


def infer(
    records: Iterable[tuple[bytes, Place]], max_nesting: int, holder: Featured = EXAMPLE
) -> Schema:
    """Payloads that are not Examples are left to the reader's policy, unless all are such."""
    kinds: defaultdict[str, Counter[str]] = defaultdict(Counter)
    sightings: defaultdict[tuple[str, str], _Sightings] = defaultdict(_Sightings)
    total, refusal = 0, None
    for payload, place in records:
        try:
            features = holder.describe(payload, max_nesting)
        except Error as error:
            refusal = refusal or placed(error, *place)
            continue
        total += 1
        for key, (kind, count, string_bytes) in features.items():
            kinds[key][kind] += 1
            seen = sightings[key, kind]
            if string_bytes >= _LEAST_ARRAY_BYTES and not seen.counts:
                seen.encoded = starts_like_image(holder.parse(payload, max_nesting)[key][0])
            seen.counts.add(count)
            seen.string_bytes.add(string_bytes)
            seen.one_byte_strings &= string_bytes == count
    if refusal and not total:
        raise refusal

    schema = Schema()
    for key in sorted(kinds):
        del kinds[key]["nothing"]
        if not kinds[key]:
            continue
        (kind, present), *others = kinds[key].most_common()
        missing = total - kinds[key].total()
        schema[key] = _feature(kind, sightings[key, kind], optional=bool(missing))
        remarks = [f"missing in {missing} of {total} records"] if missing else []
        remarks += [f"{other} in {count} of {total} records" for other, count in others]
        size, *other_sizes = sightings[key, kind].string_bytes
        one_size = present > 1 and size >= _LEAST_ARRAY_BYTES and not other_sizes
        if schema[key].dtype == "bytes" and one_size and not sightings[key, kind].encoded:
            remarks.append(f"always {size} bytes; if that is an array, raw=True reads it")
        if remarks:
            schema._remarks[key] = "; ".join(remarks)
    return schema


def _feature(kind: str, seen: _Sightings, optional: bool) -> Feature:
    raw = kind == "bytes" and seen.one_byte_strings and min(seen.counts) >= _LEAST_RAW_STRINGS
    dtype = "uint8" if raw else kind
    if optional:
        # An empty row shows that the feature is missing. Any made-up value would hide it.
        return Feature(dtype, (None,), default=[], raw=raw)
    count, *other_counts = seen.counts
    return Feature(
        dtype, (None,) if other_counts or not count else () if count == 1 else (count,), raw=raw
    )
