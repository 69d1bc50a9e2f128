"""WebDataset samples as payloads: each member's tar header, then its data in whole blocks."""

import tarfile
from collections.abc import Mapping

from recfeed._base.errors import SchemaError
from recfeed._datasets.member_roles import KEY
from recfeed._native import is_bare_tar_sample, members_of

END_OF_ARCHIVE = bytes(2 * tarfile.BLOCKSIZE)


class RepeatedKeyError(ValueError):
    """A sample has the key of the one before it."""


def pack(key: str, members: Mapping[str, bytes]) -> bytes:
    """The headers have no time and no owner, so equal samples give equal bytes."""
    pieces = []
    for extension, data in sorted(members.items()):
        header = tarfile.TarInfo(f"{key}.{extension}")
        header.size = len(data)
        padding = bytes(-len(data) % tarfile.BLOCKSIZE)
        pieces += [header.tobuf(tarfile.PAX_FORMAT, "utf-8"), data, padding]
    return b"".join(pieces)


def unpack(payload: bytes) -> tuple[str, dict[str, bytes]]:
    """What `pack` takes."""
    members = members_of(payload)
    return decode_key(members.pop(KEY)), members


def decode_key(key: bytes) -> str:
    return key.decode("utf-8", "surrogateescape")


def checked_key(payload: bytes) -> str:
    """Raises ValueError unless a reader would give this very payload back as one record."""
    wanted = "a tar's payload must be one whole sample, without the zeros that end an archive"
    try:
        key, _ = unpack(payload)
    except SchemaError as error:
        raise ValueError(f"{wanted}; {error.reason}") from None
    if not is_bare_tar_sample(payload):
        raise ValueError(f"{wanted}; {key!r} begins or ends with an entry that is no member of it")
    return key
