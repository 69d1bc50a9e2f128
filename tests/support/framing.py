"""Both formats written with `struct` alone, so that tests do not lean on recfeed's own writers."""

import struct
from itertools import accumulate

import numpy as np

from pictures import encode

MAGIC = struct.pack("<I", 0xCED7230A)


def _crc_entry(value):
    for _ in range(8):
        value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
    return value


_CRC_TABLE = [_crc_entry(byte) for byte in range(256)]


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _CRC_TABLE[(crc ^ byte) & 0xFF] ^ crc >> 8
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def tfrecord_header(length):
    return struct.pack("<Q", length) + masked_crc(struct.pack("<Q", length))


def tfrecord(payload):
    return tfrecord_header(len(payload)) + payload + masked_crc(payload)


def part(kind, data):
    return MAGIC + struct.pack("<I", kind << 29 | len(data)) + data + bytes(-len(data) % 4)


def recordio(payload):
    cuts = [i for i in range(0, len(payload), 4) if payload[i : i + 4] == MAGIC]
    starts = [0, *(cut + 4 for cut in cuts)]
    pieces = [payload[a:b] for a, b in zip(starts, [*cuts, len(payload)], strict=True)]
    kinds = [1, *[2] * (len(cuts) - 1), 3] if cuts else [0]
    return b"".join(map(part, kinds, pieces))


FRAMERS = {"recordio": recordio, "tfrecord": tfrecord}
SUFFIXES = {"recordio": ".rec", "tfrecord": ".tfrecord"}


def offsets(frames):
    return [0, *accumulate(map(len, frames))]


def index_text(format, frames, keys=None):
    starts = offsets(frames)
    if format == "recordio":
        return "".join(map("{}\t{}\n".format, keys or range(len(frames)), starts))
    return "".join(map("{} {}\n".format, starts, map(len, frames)))


def write(folder, format, payloads, name="data", index=False):
    frames = list(map(FRAMERS[format], payloads))
    path = folder / (name + SUFFIXES[format])
    path.write_bytes(b"".join(frames))
    if index:
        path.with_suffix(".idx").write_text(index_text(format, frames))
    return path


def varint(value):
    value %= 2**64
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def field(number, body):
    return varint(number << 3 | 2) + varint(len(body)) + body


def feature(values):
    """The kind follows from the values. None is a feature with no kind."""
    if values is None:
        return b""
    if isinstance(values, bytes | int | float):
        values = [values]
    if isinstance(values, list) and values and isinstance(values[0], bytes):
        return field(1, b"".join(field(1, string) for string in values))
    values = np.asarray(values).ravel()
    if values.dtype.kind == "f":
        return field(2, field(1, values.astype("<f4").tobytes()))
    return field(3, field(1, b"".join(map(varint, values.tolist()))))


def entry(key, value):
    return field(1, field(1, key.encode()) + field(2, value))


def example(features):
    return field(1, b"".join(entry(key, feature(values)) for key, values in features.items()))


def feature_lists(lists):
    """What follows `example(context)` in a SequenceExample."""
    steps = {key: b"".join(field(1, feature(step)) for step in lists[key]) for key in lists}
    return field(2, b"".join(map(entry, steps, steps.values())))


TENSOR_TYPES = {
    "float32": 1,
    "float64": 2,
    "int32": 3,
    "uint8": 4,
    "int16": 5,
    "int8": 6,
    "bytes": 7,
}
TENSOR_TYPES |= {"int64": 9, "bool": 10, "uint16": 17, "float16": 19, "uint32": 22, "uint64": 23}


def tensor(dtype, shape, values=b""):
    """A TensorProto. `values` are its further fields."""
    sides = b"".join(field(2, b"\x08" + varint(side)) for side in shape)
    return b"\x08" + varint(TENSOR_TYPES[dtype]) + field(2, sides) + values


def image_record(label, image, id=0):
    if np.ndim(label):
        return struct.pack("<IfQQ", len(label), 0, id, 0) + np.array(label, "<f4").tobytes() + image
    return struct.pack("<IfQQ", 0, label, id, 0) + image


def image_payload(format, label, image):
    if format == "recordio":
        return image_record(label, image)
    return example({"image/encoded": image, "image/class/label": label})


def tile(level, size=(8, 8)):
    """A flat PNG, whose level says which record it is."""
    return encode(np.full((*size, 3), level % 256, np.uint8))


def write_images(folder, format, images, labels=None, **options):
    labels = range(len(images)) if labels is None else labels
    payloads = [image_payload(format, *pair) for pair in zip(labels, images, strict=True)]
    return write(folder, format, payloads, **options)


def write_insightface(folder, classic=True, header_first=False):
    """Twelve faces of four people. Face i has level i, class i // 3 and key i + 1 if classic."""
    faces = [image_record([i // 3, 1] if i % 2 else i // 3, tile(i), i + 1) for i in range(12)]
    records = dict(enumerate(faces, start=classic))
    if classic:
        header = {0: image_record([13, 17], b"")}
        people = {13 + k: image_record([3 * k + 1, 3 * k + 4], b"", 13 + k) for k in range(4)}
        records = header | records | people if header_first else records | header | people
    frames = list(map(recordio, records.values()))
    (folder / "train.rec").write_bytes(b"".join(frames))
    (folder / "train.idx").write_text(index_text("recordio", frames, list(records)))
    (folder / "property").write_text("4,8,8\n")
    (folder / "lfw.bin").write_bytes(b"\x80\x02]q")
