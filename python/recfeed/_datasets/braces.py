"""Brace patterns, as in "shards/{00000..00099}.tar" and "{train,val}.tar"."""

import re
from collections.abc import Iterator
from itertools import islice

_MOST_NAMES = 1_000_000
_MOST_GROUPS = 32
_RANGE = r"(\d{1,18})\.\.(\d{1,18})(?:\.\.(0*[1-9]\d{0,17}))?"
_GROUP = re.compile(rf"\{{(?:{_RANGE}|([^{{}},]*,[^{{}}]*))\}}", re.ASCII)


def expand(pattern: str) -> list[str]:
    """The names that `pattern` stands for, in order and once each. Empty if it is no pattern."""
    if not _GROUP.search(pattern):
        return []
    if pattern.count("{") > _MOST_GROUPS:
        raise ValueError(f"a pattern may have at most {_MOST_GROUPS} pairs of braces")
    names = list(islice(_names(pattern), _MOST_NAMES + 1))
    if len(names) > _MOST_NAMES:
        raise ValueError(f"a brace pattern may stand for at most {_MOST_NAMES:,} files")
    return list(dict.fromkeys(names))  # A nested group repeats its neighbours.


def _names(pattern: str) -> Iterator[str]:
    if not (group := _GROUP.search(pattern)):
        yield pattern
        return
    for choice in _choices(*group.groups("")):
        yield from _names(pattern[: group.start()] + choice + pattern[group.end() :])


def _choices(first: str, last: str, step: str, listed: str) -> Iterator[str]:
    if listed:
        return iter(listed.split(","))
    is_padded = any(end.startswith("0") and end != "0" for end in (first, last))
    width = max(len(first), len(last)) if is_padded else 0
    way = 1 if int(first) <= int(last) else -1
    numbers = range(int(first), int(last) + way, way * int(step or 1))
    return (str(number).zfill(width) for number in numbers)
