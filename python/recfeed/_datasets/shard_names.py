"""The conventions by which the files of one dataset are named."""

import errno
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

_OF = re.compile(r"(.*)-(\d+)-of-(\d{1,6})(\D.*)?", re.DOTALL)
_NUMBERED = re.compile(r"(.*?)(?<![-_.]v)(?<!\d)(\d+)([^\d/]*)", re.DOTALL)  # but not "_v2"
# On Kaggle a name ends in the shard's count of records: train00-2071 and 00-192x192-798.
_NUMBERED_WITH_COUNT = re.compile(r"(.*[a-z])(\d\d+)-\d+(\.tfrec)", re.DOTALL)
_SIZED_WITH_COUNT = re.compile(r"(.*?)(?<!\d)(\d+)([-_]\d+x\d+)-\d+\.tfrec", re.DOTALL)


def is_numbered_shard(path: str) -> bool:
    return _OF.fullmatch(os.path.basename(path)) is not None


def whole_set(stem: str, count: int, suffix: str) -> list[str]:
    return [f"{stem}-{number:05}-of-{count:05}{suffix}" for number in range(count)]


def without_number(path: str) -> str:
    """The name that `whole_set` was given, if this is one of its shards."""
    match = _OF.fullmatch(path) if is_numbered_shard(path) else None
    return match[1] + (match[4] or "") if match else path


def rival_sets(paths: Iterable[str]) -> tuple[str, str] | None:
    """A shard from each of two sets that differ only in their count, if there are such."""
    firsts: dict[str, re.Match[str]] = {}
    for match in filter(None, map(_OF.fullmatch, filter(is_numbered_shard, paths))):
        first = firsts.setdefault(match[1] + (match[4] or ""), match)
        if first[3] != match[3]:
            return first[0], match[0]
    return None


def shorthand(paths: Sequence[str]) -> str | None:
    """Such as "train@100", if that stands for just these files."""
    if not (match := _OF.fullmatch(paths[0])):
        return None
    stem, _, _, suffix = match.groups("")
    is_whole = list(paths) == whole_set(stem, len(paths), suffix) and suffix[:1] in ("", ".")
    return f"{stem}@{len(paths)}{suffix}" if is_whole else None


def families(paths: Iterable[str]) -> list[list[str]]:
    """Groups files that differ only in a shard number, keeping their order."""
    groups: defaultdict[tuple[object, ...], list[str]] = defaultdict(list)
    numbers = {}
    for path in paths:
        if is_numbered_shard(path) and (match := _OF.fullmatch(path)):
            groups[match[1], match[3], match[4]].append(path)
        elif match := _match_numbered(path):
            groups[match[1], match[3]].append(path)
            numbers[path] = match[2]
        else:
            groups[path,].append(path)
    found = []
    for group in groups.values():
        if group[0] in numbers and not _count_shards([numbers[path] for path in group]):
            found += [[path] for path in group]
        else:
            found.append(group)
    return found


def _match_numbered(path: str) -> re.Match[str] | None:
    """The groups are what comes before the shard's number, that, and what all share after it."""
    patterns = _SIZED_WITH_COUNT, _NUMBERED_WITH_COUNT, _NUMBERED
    tried = patterns if path.endswith(".tfrec") else patterns[-1:]
    return next(filter(None, (pattern.fullmatch(path) for pattern in tried)), None)


def _count_shards(numbers: list[str]) -> bool:
    """False for numbers that mean something else, as in cifar10 and cifar100."""
    return min(map(int, numbers)) <= 1 or any(number.startswith("0") for number in numbers)


def expected(family: list[str]) -> list[str]:
    """The whole numbered set that these shards belong to."""
    match = _OF.fullmatch(family[0])
    if not match or not is_numbered_shard(family[0]):
        return family
    stem, digits, count, suffix = match.groups("")
    # A few tools count from 1, which shows in a last shard that has the count for its number.
    names = [f"{stem}-{n:0{len(digits)}}-of-{count}{suffix}" for n in range(int(count) + 1)]
    return names[1:] if names[-1] in family else names[:-1]


def _missing(present: list[str], wanted: list[str]) -> list[str]:
    return [] if present == wanted else sorted(set(wanted).difference(present))


def describe_gap(present: list[str], wanted: list[str] | None = None) -> str | None:
    wanted = wanted or expected(present)
    if not (missing := _missing(present, wanted)):
        return None
    return f"{len(missing)} of {len(wanted)} shards missing, first {os.path.basename(missing[0])}"


def require_complete(present: list[str], wanted: list[str] | None = None) -> None:
    wanted = wanted or expected(present)
    if gap := describe_gap(present, wanted):
        advice = "; fetch the rest, or name those that you have with a glob" if present else ""
        raise FileNotFoundError(errno.ENOENT, gap + advice, _missing(present, wanted)[0])
