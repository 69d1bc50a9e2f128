"""The `split` argument, in TFDS's notation: "train", "train[:95%]", "train[:100]+test" or "all"."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

ALL = "all"

_TERM = re.compile(r"([^\[\]]+?)\s*(?:\[([^\[\]]*)\])?")
_BOUND = re.compile(r"(-?[0-9_.]{1,30})\s*(%|shard|)")
_EXAMPLES = '"train", "train[:90%]", "train[10:20]", "train[:2shard]" or "train+test"'


class Cut(NamedTuple):
    """The records that a slice takes from one shard, which is said to hold `stated`.

    Should the shard hold another number, the cuts still lie where they were within it, and the last
    runs to its end. So slices that do not overlap never share a record, and none is lost.
    """

    start: int
    stop: int
    stated: int

    @property
    def records(self) -> slice:
        return slice(self.start, None if self.stop == self.stated else self.stop)


class Part(NamedTuple):
    """A file, and how much of it is wanted. With no cut, that is all of it."""

    path: str
    cut: Cut | None = None


class Term(NamedTuple):
    """One split in a sum, and its slice."""

    name: str
    start: float | None = None
    stop: float | None = None
    unit: str = ""  # or "%" or "shard"

    @property
    def is_whole(self) -> bool:
        return self.start is None and self.stop is None

    @property
    def needs_counts(self) -> bool:
        return not self.is_whole and self.unit != "shard"

    def whole_shards(self, paths: Sequence[str]) -> list[Part]:
        """For a term that needs no counts."""
        start, stop = (None if bound is None else int(bound) for bound in (self.start, self.stop))
        self._require_forwards(*slice(start, stop).indices(len(paths))[:2])
        return list(map(Part, paths[start:stop]))

    def cut_shards(self, paths: Sequence[str], counts: Sequence[int]) -> Iterator[Part]:
        total, first = sum(counts), 0
        start, stop = self._position(self.start, 0, total), self._position(self.stop, total, total)
        self._require_forwards(start, stop)
        for path, count in zip(paths, counts, strict=True) if start < stop else ():
            low, high = max(start - first, 0), min(stop - first, count)
            # A shard that is said to be empty belongs to one slice too, in case it is not.
            if low < high or (start <= first < stop or first == stop == total):
                yield Part(path, Cut(low, high, count))
            first += count

    def _require_forwards(self, start: int, stop: int) -> None:
        """In a sum, a slip of this kind would otherwise go unnoticed."""
        if start > stop:
            raise ValueError(f"split slices {self.name!r} backwards, from {start} to {stop}")

    def _position(self, bound: float | None, default: int, total: int) -> int:
        if bound is None:
            return default
        # As in TFDS, a half goes to the even side, and a negative bound is rounded first.
        position = round(bound * total / 100.0) if self.unit == "%" else int(bound)
        if abs(position) > total:
            raise ValueError(
                f"split asks for record {position} of {self.name!r}, which has {total} records"
            )
        return position + total if position < 0 else position


def is_sliced(split: str | None) -> bool:
    return split is not None and "[" in split


def parse(split: str) -> list[Term]:
    terms = []
    for text in split.split("+"):
        try:
            terms.append(_term(text.strip()))
        except ValueError as error:
            raise ValueError(f"split={split!r:.200} cannot be read: {error}") from None
    return terms


def _term(text: str) -> Term:
    if not (match := _TERM.fullmatch(text)):
        raise ValueError(f"write it as {_EXAMPLES}")
    name, selector = match.groups()
    if selector is None:
        return Term(name)
    if name == ALL:
        raise ValueError('"all" takes no slice; slice each split, as in "train[:9]+test[:9]"')
    sides = [side.strip() for side in selector.split(":")]
    bounds = list(map(_BOUND.fullmatch, sides))
    if len(sides) > 2 or any(side and not bound for side, bound in zip(sides, bounds, strict=True)):
        raise ValueError(f"write it as {_EXAMPLES}")
    unit, *other_units = {bound[2] for bound in bounds if bound and bound[2]} or {""}
    if other_units:
        raise ValueError("the two ends of a slice cannot have different units")
    numbers = [bound and _number(bound[1], unit) for bound in bounds]
    if len(numbers) == 2:
        return Term(name, numbers[0], numbers[1], unit)
    if unit != "shard" or numbers[0] is None:
        raise ValueError('a slice needs a colon, unless it is one shard, as in "train[3shard]"')
    return Term(name, numbers[0], numbers[0] + 1 or None, unit)


def _number(text: str, unit: str) -> float:
    try:
        number = float(text) if unit == "%" else int(text)
    except ValueError:
        raise ValueError(f"{text} is not a {'number' if unit == '%' else 'whole number'}") from None
    if unit == "%" and abs(number) > 100:
        raise ValueError(f"{text}% is not between -100% and 100%")
    return number
