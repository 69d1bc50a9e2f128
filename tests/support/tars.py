"""WebDataset shards, made with Python's tarfile."""

import tarfile

BLOCK = 512
FORMATS = {"ustar": tarfile.USTAR_FORMAT, "gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT}


def entry(name, data=b"", format="ustar", **fields):
    """With "pax" there is always an extended header, as the webdataset package writes one."""
    info = tarfile.TarInfo(name)
    info.size, info.mtime = len(data), 1.5 if format == "pax" else 1
    for field, value in fields.items():
        setattr(info, field, value)
    return info.tobuf(FORMATS[format], "utf-8") + data + bytes(-len(data) % BLOCK)


def sample(key, members, format="ustar"):
    return b"".join(entry(f"{key}.{name}", data, format) for name, data in members.items())


def archive(entries, padding=20 * BLOCK):
    body = b"".join(entries) + bytes(2 * BLOCK)
    return body + bytes(-len(body) % padding)


def write(path, samples, format="ustar"):
    """Each of `samples` maps extensions to bytes, and its key is its number."""
    path.write_bytes(archive(sample(f"{i:04}", each, format) for i, each in enumerate(samples)))
    return path
