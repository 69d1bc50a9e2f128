"""What a folder holds: one family of record files, or class folders of images."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import filterfalse
from typing import NamedTuple

from recfeed._base.errors import FormatError
from recfeed._datasets import (
    containers,
    detection,
    replacing,
    shard_names,
    splits,
    tar_shards,
    tfds,
)
from recfeed._datasets.splits import Term
from recfeed._storage.storage import Storage
from recfeed._storage.urls import is_url

# Kinds that cannot be decoded are listed too, so that they are reported and not left out.
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp"),
    *(".avif", ".bmp", ".gif", ".heic", ".pgm", ".ppm", ".tif", ".tiff"),
)
# Listed only where there are no others, since adding to a folder's files would move the positions
# that saved states and `indices` refer to.
LAST_RESORT_SUFFIXES = (".pbm", ".pnm")
_SIDE_SUFFIXES = (
    *containers.INDEX_SUFFIXES,
    *(".lst", ".json", ".txt", ".md", ".csv", ".tsv", ".pbtxt", ".yaml", ".yml"),
    *(".md5", ".sha256", ".crc", ".rfindex"),
)


def is_side_file(path: str) -> bool:
    return path.lower().endswith(_SIDE_SUFFIXES)


def is_named_as_records(path: str) -> bool:
    name = path.lower().removesuffix(".gz")
    return name.endswith(containers.SUFFIXES) or shard_names.is_numbered_shard(name)


def is_image(path: str, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> bool:
    return path.lower().endswith(suffixes)


def describe(paths: Sequence[str], most: int = 12) -> str:
    shown = ", ".join(repr(os.path.basename(path)) for path in paths[:most])
    return shown + (f" and {len(paths) - most} more" if len(paths) > most else "")


def _is_hidden(path: str) -> bool:
    return os.path.basename(path).startswith((".", "__MACOSX"))


def _remote_entries(url: str, storage: Storage) -> tuple[list[str], list[str]]:
    files, subfolders = storage.entries(url)
    return list(filterfalse(_is_hidden, files)), list(filterfalse(_is_hidden, subfolders))


def entries(folder: str) -> tuple[list[str], list[str]]:
    """The files and the subfolders, in bytewise order. Hidden ones are left out."""
    files, subfolders = list[str](), list[str]()
    with os.scandir(folder) as scan:
        for entry in scan:  # Only paths are kept, since there may be millions of entries.
            if not _is_hidden(entry.name):
                (subfolders if entry.is_dir() else files).append(entry.path)
    for paths in (files, subfolders):
        paths.sort(key=lambda path: path if path.isascii() else os.fsencode(path).decode("latin-1"))
    return files, subfolders


def images_within(
    folder: str, suffixes: tuple[str, ...], ancestors: tuple[str, ...] = ()
) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in ancestors:  # A link that leads round in a circle.
        return
    files, subfolders = entries(folder)
    yield from (path for path in files if is_image(path, suffixes))
    for subfolder in subfolders:
        yield from images_within(subfolder, suffixes, (*ancestors, real))


def has_images(folder: str, suffixes: tuple[str, ...] = IMAGE_SUFFIXES) -> bool:
    return any(images_within(folder, suffixes))


def image_suffixes(folders: list[str]) -> tuple[str, ...]:
    """The suffixes of the files that these class folders stand for."""
    return IMAGE_SUFFIXES if any(map(has_images, folders)) else LAST_RESORT_SUFFIXES


def record_families(files: list[str]) -> list[list[str]]:
    return _families(files)[0]


def without_rivals_of_tars(matches: list[str]) -> list[str]:
    """Of a glob's matches, the tars alone if there are no record files, and else all but them."""
    if not (tars := list(filter(tar_shards.is_named_as_tar, matches))):
        return matches
    others = list(filterfalse(tar_shards.is_named_as_tar, matches))
    return others if record_families(others) else tars


def _families(files: list[str]) -> tuple[list[list[str]], list[list[str]]]:
    """Those of record files, and those of tars.

    A telling name is enough, so that a damaged file gets its own error and is not left out.
    """
    records, tars = [], []
    candidates = [path for path in files if not (is_side_file(path) or is_image(path))]
    for family in shard_names.families(candidates):
        if tar_shards.is_named_as_tar(family[0]):
            tars.append(family)
        elif is_named_as_records(family[0]):
            records.append(family)
        elif format := next(filter(None, map(detection.format_of, family[:3])), None):
            (tars if format == containers.WEBDATASET.name else records).append(family)
    return records, tars


class _Contents(NamedTuple):
    """What a folder holds. For a TFDS dataset, that is the folder of its version."""

    folder: str
    files: list[str]
    subfolders: list[str]
    families: list[list[str]]


def _contents(folder: str, storage: Storage) -> _Contents:
    def entries_of(path: str) -> tuple[list[str], list[str]]:
        return _remote_entries(path, storage) if is_url(path) else entries(path)

    files, subfolders = entries_of(folder)
    families, tars = _families(files)
    if not families:
        version = tfds.version_within(folder, subfolders, storage, lambda f: entries_of(f)[1])
        if version:
            return _contents(version, storage)
        families = tars  # Beside a dataset, a tar is more likely the download that it came in.
    return _Contents(folder, files, subfolders, tfds.without_other_formats(families, folder))


def record_files(folder: str, storage: Storage) -> list[str]:
    contents = _contents(folder, storage)
    classes = []
    if not is_url(folder):
        # While a writer has one set of shards moved aside, another could pass for the only one.
        replacing.require_finished(replacing.markers_in(contents.folder))
        classes = list(filter(has_images, contents.subfolders))
    shard_names.require_complete(family := _only_family(contents, classes))
    return family


def split_families(folder: str, storage: Storage, split: str) -> list[tuple[Term, list[str]]]:
    """The terms of `split`, each with those shards of its family that are there."""
    contents = _contents(folder, storage)
    # Files may have "all" or a plus in their name, and then that is what is meant.
    is_name = bool(_named(contents.families, split))
    found = []
    for term in [Term(split)] if is_name else splits.parse(split):
        if term.name == splits.ALL and not is_name and (every := _tfds_splits(contents, storage)):
            found += [(term, family) for family in every]
            continue
        families = _named(contents.families, term.name)
        if contents.families and not families:
            names = describe([_name(family) for family in contents.families])
            raise FormatError(f"holds no split {term.name!r}, only {names}", contents.folder)
        found.append((term, _only_family(contents._replace(families=families), [])))
    return found


def _tfds_splits(contents: _Contents, storage: Storage) -> list[list[str]]:
    """In the order of dataset_info.json, which also shows if one is missing."""
    families = [family for family in contents.families if tfds.stem_of(family[0])]
    stated = tfds.stated_splits(contents.folder, storage) if families else []
    own = [tfds.split_among(stated, family[0]) for family in families]
    if missing := [split.name for split in stated if split not in own and any(split.counts)]:
        reason = f"lacks the split {missing[0]!r:.80}; name those that it has, as in 'train+test'"
        raise FormatError(reason, contents.folder)
    ranks = [stated.index(split) if split else len(stated) for split in own]
    return [family for _, family in sorted(zip(ranks, families, strict=True))]


def _only_family(contents: _Contents, classes: list[str]) -> list[str]:
    """`classes` are the subfolders that hold images."""
    folder, files, subfolders, families = contents
    if len(families) == 1 and not classes:
        return families[0]
    if families:
        names = [_name(family) for family in families] + classes
        raise FormatError(
            f"holds more than one dataset: {describe(names)}; name one, or pass split= or a glob",
            folder,
        )
    if classes:
        reason = "holds folders of images, not record files; give it alone to ImageLoader or pack"
        raise FormatError(reason, folder)
    if any(map(is_image, files)):
        raise FormatError(
            "holds loose images; move them into a subfolder for each class, or into a single "
            "subfolder if they have no classes. If this is one class's folder, name its parent",
            folder,
        )
    content = f", only {describe(subfolders + files)}" if subfolders or files else ""
    raise FormatError(f"holds no record files{content}", folder)


def _named(families: list[list[str]], split: str) -> list[list[str]]:
    """TFDS's "c4-validation" is the split "validation", even beside "c4-de-validation"."""
    exact = [f for f in families if (tfds.stem_of(f[0]) or "").partition("-")[2] == split != ""]
    return exact or [family for family in families if _is_split(family[0], split)]


def _is_split(path: str, split: str) -> bool:
    if stem := tfds.stem_of(path):
        return stem.endswith(f"-{split}")
    return bool(re.search(rf"(^|[-_.]){re.escape(split)}($|[-_.\d])", os.path.basename(path)))


def _name(family: list[str]) -> str:
    return (
        family[0]
        if len(family) == 1
        else re.sub(r"\d+(?=-of-\d+\D*$|\D*$)", "*", family[0], count=1)
    )
