# The byte work of writing. The input is `bytes`, so it cannot change between sizing and writing.

ctypedef size_t (*encoder)(core.rf_bytes, uint8_t *) noexcept nogil


cdef bytes encode_with(encoder encode, bytes data):
    encoded = PyBytes_FromStringAndSize(NULL, encode(borrow(data), NULL))
    encode(borrow(data), <uint8_t *>PyBytes_AsString(encoded))
    return encoded


def encode_record(str container_name not None, bytes payload not None):
    cdef const rec.rf_container *container = rec.rf_container_named(container_name.encode())
    if not container:
        raise ValueError(f"there is no container named {container_name!r}")
    if 0 < container.payload_limit <= <uint64_t>len(payload):
        raise ValueError(f"a {container.title.decode('ascii')} payload must be under "
                         f"{container.payload_limit / 2**20:g} MiB, and this has {len(payload)} B")
    return encode_with(container.encode, payload)


def encode_varints(bytes int64s not None):
    return encode_with(rec.rf_encode_varints, int64s)


def is_bare_tar_sample(bytes entries not None):
    """Whether they are one sample, with no folder, link or stray file before or after it."""
    cdef core.rf_bytes payload
    cdef const rec.rf_container *tar = rec.rf_container_named(b"webdataset")
    return tar.unframe(borrow(entries), &payload) and payload.size == <size_t>len(entries)
