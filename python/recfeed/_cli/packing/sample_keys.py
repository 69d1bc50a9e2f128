"""The keys of tar samples, made from file names or other text."""

import os
import re
from collections.abc import Iterable

# A backslash or a colon would be part of a path where the archive is unpacked on Windows.
_UNSAFE = re.compile(r"[\\:]|^\.")
_METADATA = re.compile(r"__.*__")  # WebDataset passes over a first folder with such a name.
_LONGEST = 900  # In letters, so that a member's name stays within the 4096 bytes of a path.


def safe(name: str) -> str:
    """A relative path that stays in its folder, and whose last part has no dot to end it early."""
    printable = "".join(letter if letter.isprintable() else "_" for letter in name[:_LONGEST])
    parts = [_UNSAFE.sub("_", part) for part in printable.split("/") if part not in ("", ".", "..")]
    *folders, last = parts or ["_"]
    if folders and _METADATA.fullmatch(folders[0]):
        folders[0] = folders[0].strip("_") or "_"
    return "/".join([*folders, last.replace(".", "_")])


def of_files(names: Iterable[str]) -> list[str]:
    """Distinct keys. One that is taken, as by a.jpg before a.png, gets "_2" or a higher number."""
    keys = [safe(os.path.splitext(name)[0]) for name in names]
    uses = dict.fromkeys(keys, 0)
    for position, key in enumerate(keys):
        uses[key] += 1
        if uses[key] > 1:
            while f"{key}_{uses[key]}" in uses:
                uses[key] += 1
            keys[position] = f"{key}_{uses[key]}"
    return keys
