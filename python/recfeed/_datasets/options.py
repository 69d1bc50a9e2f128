"""How a set of records is opened."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from recfeed._base import checks
from recfeed._datasets import discovery
from recfeed._storage.storage import Storage

MAX_RECORD_BYTES = 512 << 20  # RecordIO's own limit.
MAX_NESTING = 100  # Protobuf's own limit.


@dataclass(frozen=True)
class OpenOptions:
    """The arguments of `recfeed.open` that every reader of files takes, once checked."""

    split: str | None = None
    index_dir: str | None = None
    storage: Storage = field(default_factory=Storage)
    max_record_bytes: int = MAX_RECORD_BYTES
    max_nesting: int = MAX_NESTING

    @property
    def parsing_limits(self) -> tuple[int, int]:
        """In the order in which a `Recipe` takes them."""
        return self.max_nesting, self.max_record_bytes

    @classmethod
    def checked(
        cls,
        split: str | None = None,
        index_dir: discovery.PathLike | None = None,
        storage_options: Mapping[str, Any] | None = None,
        max_record_bytes: int | str = MAX_RECORD_BYTES,
        max_nesting: int = MAX_NESTING,
    ) -> Self:
        if not isinstance(split, str | None):
            raise TypeError(f'split must be a str such as "train[:90%]+test", not {split!r:.80}')
        return cls(
            split,
            None if index_dir is None else os.path.abspath(discovery.local(index_dir, "index_dir")),
            Storage(storage_options),
            checks.byte_count("max_record_bytes", max_record_bytes),
            checks.integer("max_nesting", max_nesting, 0, 2**32 - 2),
        )
