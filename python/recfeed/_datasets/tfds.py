"""Folders that TensorFlow Datasets has prepared."""

import codecs
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from recfeed._base.errors import FormatError
from recfeed._base.log import logger
from recfeed._storage.storage import Storage
from recfeed._storage.urls import display_name, is_url

_INFO = "dataset_info.json"
_LARGEST_TEXT = 16 << 20

_SHARD = re.compile(r"(.*-[^-]+)\.tfrecords?-\d+-of-\d+", re.DOTALL)
_OTHER_SHARD = re.compile(r".*\.(array_record|riegeli|parquet)-\d+-of-\d+", re.DOTALL)
_OTHER_FORMATS = {"array_record": "ArrayRecord", "riegeli": "Riegeli", "parquet": "Parquet"}
_VERSION = re.compile(r"([0-9]+)\.([0-9]+)\.([0-9]+)")


class StatedSplit(NamedTuple):
    """What dataset_info.json says of one split."""

    name: str
    counts: list[int]  # of each shard's records
    payload_bytes: int
    info_path: str

    def fault(self, counts: Sequence[int]) -> FormatError:
        """For shards that hold these counts instead."""
        said, found = sum(self.counts), sum(counts)
        reason = f"it says that this split has {said} records, but its shards hold {found}"
        if said == found:
            reason = f"it shares out the {said} records of this split otherwise than its shards do"
        return FormatError(reason, display_name(self.info_path))


def read_text(path: str, storage: Storage) -> str | None:
    """None if there is no such file."""
    if not storage.is_file(path):
        return None
    with storage.open(path) as file:
        content = file.read(_LARGEST_TEXT + 1)
    if len(content) > _LARGEST_TEXT:
        raise FormatError(f"it is larger than {_LARGEST_TEXT >> 20} MiB", display_name(path))
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeError:
        raise FormatError("it is not text in UTF-8", display_name(path)) from None


def read_json(path: str, storage: Storage) -> Any:
    """None if there is no such file."""
    text = read_text(path, storage)
    try:
        return None if text is None else json.loads(text)
    except ValueError as error:
        raise FormatError(f"it is not JSON ({error!s:.80})", display_name(path)) from None
    except RecursionError:
        raise FormatError("it is nested too deeply", display_name(path)) from None


def stem_of(path: str) -> str | None:
    """DATASET-SPLIT, if this is named as TFDS names its shards. Either part may hold hyphens."""
    match = _SHARD.fullmatch(os.path.basename(path))
    return match[1] if match else None


def without_other_formats(families: list[list[str]], folder: str) -> list[list[str]]:
    """TFDS can keep a dataset in several formats at once. Raises if TFRecord is not among them."""
    others = [_OTHER_SHARD.fullmatch(family[0]) for family in families]
    if others and all(others) and others[0]:
        raise FormatError(
            f"holds {_OTHER_FORMATS[others[0][1]]} files, which recfeed does not read; have TFDS "
            'prepare the dataset with file_format="tfrecord"',
            folder,
        )
    return [family for family, other in zip(families, others, strict=True) if not other]


def version_within(
    folder: str, subfolders: list[str], storage: Storage, subfolders_of: Callable[[str], list[str]]
) -> str | None:
    """The folder of shards that NAME or NAME/CONFIG stands for, as TFDS would choose it."""
    if (version := _newest(subfolders, storage)) or not subfolders:
        return version
    metadata = read_json(os.path.join(folder, ".config", "metadata.json"), storage)
    default = metadata.get("default_config_name") if isinstance(metadata, dict) else None
    # The default is looked for among the subfolders, so that it cannot lead anywhere else.
    configs = [path for path in subfolders if default in (None, os.path.basename(path))]
    if default is not None and not configs:
        names = ", ".join(repr(os.path.basename(path)) for path in subfolders[:12])
        reason = f"lacks its default config, {default!r:.80}; name one of its folders: {names}"
        raise FormatError(reason, folder)
    return _newest(subfolders_of(configs[0]), storage) if len(configs) == 1 else None


def _newest(folders: list[str], storage: Storage) -> str | None:
    named = ((_VERSION.fullmatch(os.path.basename(folder)), folder) for folder in folders)
    versions = [(tuple(map(int, match.groups())), folder) for match, folder in named if match]
    newest_first = (folder for _, folder in sorted(versions, reverse=True))
    return next((f for f in newest_first if storage.is_file(os.path.join(f, _INFO))), None)


def stated_splits(folder: str, storage: Storage) -> list[StatedSplit]:
    """In TFDS's order. A file that cannot be read gets a warning."""
    path = os.path.join(folder, _INFO)
    try:
        info = read_json(path, storage)
        return [] if info is None else [_stated(split, path) for split in info["splits"]]
    except FormatError as error:
        logger.warning("%s, so it is ignored", error)
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        if isinstance(error, OSError) and is_url(path):
            raise  # A fault of the network says nothing about the file.
        logger.warning("%s cannot be read, and is ignored: %.200r", display_name(path), error)
    return []


def _stated(split: Any, path: str) -> StatedSplit:
    name, counts = split["name"], split.get("shardLengths", [])
    if not (isinstance(name, str) and isinstance(counts, list)):
        raise TypeError("a split needs a name and a list of shardLengths")
    return StatedSplit(name, list(map(_count, counts)), _count(split.get("numBytes", 0)), path)


def _count(value: object) -> int:
    if not re.fullmatch("[0-9]{1,18}", str(value)):
        raise ValueError(f"{value!r:.40} is not a count")
    return int(str(value))


def split_among(splits: Iterable[StatedSplit], shard: str) -> StatedSplit | None:
    stem = stem_of(shard) or ""
    fitting = (split for split in splits if stem.endswith(f"-{split.name}"))
    return max(fitting, key=lambda split: len(split.name), default=None)


def stated_split(shard: str, storage: Storage) -> StatedSplit | None:
    """None unless the counts of this shard's split are stated."""
    splits = stated_splits(os.path.dirname(shard), storage) if stem_of(shard) else []
    split = split_among(splits, shard)
    return split if split and split.counts else None


def miscount(counts: dict[str, int], storage: Storage) -> FormatError | None:
    """A fault if some of these files are a whole split, and its description has another count."""
    families: defaultdict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for path, count in counts.items():
        if stem := stem_of(path):
            families[os.path.dirname(path), stem][path] = count
    for family in families.values():
        first, found = next(iter(family)), list(family.values())
        is_whole = len(family) == int(first.rpartition("-")[2])
        if (
            is_whole
            and (stated := stated_split(first, storage))
            and sum(stated.counts) != sum(found)
        ):
            return stated.fault(found)
    return None


def miscount_of_shard(path: str, stated: int, found: int) -> FormatError:
    reason = f"it holds {found} records, and the slice was cut for the {stated} that {_INFO} gives"
    return FormatError(reason, path)
