"""Finds the files that a `split` argument stands for, and the part of each."""

import os
from collections.abc import Callable

from recfeed._base.log import logger
from recfeed._datasets import detection, listing, shard_names, tfds
from recfeed._datasets.containers import TFRECORD_FRAMING_BYTES
from recfeed._datasets.splits import Part, Term
from recfeed._storage.storage import Storage
from recfeed._storage.urls import is_url

Counter = Callable[[list[str]], list[int]]  # Reads files, and gives the number of records in each.


def find(folder: str, split: str, storage: Storage, count: Counter) -> list[Part]:
    """Only the shards that are used have to be there, if dataset_info.json gives their counts."""
    parts: list[Part] = []
    known: dict[str, list[int]] = {}
    for term, present in listing.split_families(folder, storage, split):
        paths = shard_names.expected(present) if shard_names.describe_gap(present) else present
        if term.needs_counts and paths[0] not in known:
            known[paths[0]] = _counts(paths, present, storage, count)
        own = _parts(term, paths, known.get(paths[0], []))
        if used := [part.path for part in own]:
            shard_names.require_complete(present, used)
        parts += own
    if not parts:
        raise ValueError(f"split={split!r:.200} takes no records")
    return parts


def _parts(term: Term, paths: list[str], counts: list[int]) -> list[Part]:
    return list(term.cut_shards(paths, counts)) if term.needs_counts else term.whole_shards(paths)


def _counts(paths: list[str], present: list[str], storage: Storage, count: Counter) -> list[int]:
    """Every slice of a split must get the same answer, or two of them could overlap."""
    stated = tfds.stated_split(paths[0], storage)
    fits = stated is not None and len(stated.counts) == len(paths)
    if stated and fits and not (present == paths and _has_other_size(paths, stated)):
        return stated.counts
    shard_names.require_complete(present)
    counts = count(paths)
    if stated and stated.counts != counts:
        logger.warning("%s, and the slice is taken from those", stated.fault(counts))
    return counts


def _has_other_size(paths: list[str], stated: tfds.StatedSplit) -> bool:
    """Shows without reading that plain local shards may not be the ones described."""
    if not stated.payload_bytes or is_url(paths[0]):
        return False
    sizes = {path: os.path.getsize(path) for path in paths}
    if sum(sizes.values()) == stated.payload_bytes + TFRECORD_FRAMING_BYTES * sum(stated.counts):
        return False
    return not detection.is_compressed(max(paths, key=sizes.__getitem__))
