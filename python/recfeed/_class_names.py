"""The names of the classes, kept beside record files as a JSON list in the order of the labels."""

import json

from recfeed import _shard_names
from recfeed._faults import logger
from recfeed._remote import Storage
from recfeed._urls import display_name, has_query


def path_beside(data_path: str) -> str:
    """The same for all the shards of a set."""
    return _shard_names.without_number(data_path) + ".classes.json"


def encode(names: list[str]) -> bytes:
    return json.dumps(names, indent=0).encode() + b"\n"


def read(data_path: str, storage: Storage) -> list[str] | None:
    path = path_beside(data_path)
    if has_query(data_path) or not storage.is_file(path):
        return None
    try:
        with storage.open(path) as file:
            names = json.load(file)
    except (ValueError, RecursionError):
        names = None
    if isinstance(names, list) and all(isinstance(name, str) for name in names):
        return names
    logger.warning("%s is ignored: it is not a JSON list of names", display_name(path))
    return None
