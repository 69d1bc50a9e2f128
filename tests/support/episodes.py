"""Episodes in each form that protobuf allows for the same values."""

import struct
from itertools import pairwise

import numpy as np

from framing import entry, feature, field, varint

KINDS = {"O": 1, "f": 2, "i": 3}
UNKNOWN = field(9, b"\x0a\x01x") + varint(7 << 3) + varint(300)


def _list(values, body):
    return field(KINDS[values.dtype.kind], body)


def _packed(values):
    """The body of a list."""
    if values.dtype.kind == "O":
        return b"".join(field(1, string) for string in values)
    if values.dtype.kind == "f":
        return field(1, values.astype("<f4").tobytes())
    return field(1, b"".join(map(varint, values.tolist())))


def _unpacked(values):
    if values.dtype.kind == "f":
        return b"".join(b"\x0d" + struct.pack("<f", value) for value in values)
    if values.dtype.kind == "i":
        return b"".join(b"\x08" + varint(value) for value in values.tolist())
    return _packed(values)


def _rows(steps):
    return steps.reshape(len(steps), -1) if len(steps) else []


def _cut(values):
    """In parts that end in the middle of steps, and one that is empty."""
    return [values[a:b] for a, b in pairwise([0, 0, *range(1, len(values), 5), len(values)])]


def _other_kind(values):
    return feature([1.5] if values.dtype.kind == "i" else [7])


def _map_entry(key, *values):
    return field(1, b"".join(field(2, value) for value in values) + field(1, key.encode()))


# Each takes a key and an array with a row for each step, and gives an entry of `features`.
FLAT_FORMS = {
    "packed": lambda key, s: entry(key, _list(s, _packed(s.ravel()))),
    "unpacked": lambda key, s: entry(key, _list(s, _unpacked(s.ravel()))),
    "a run a step": lambda key, s: entry(key, _list(s, UNKNOWN.join(map(_packed, _rows(s))))),
    "split runs": lambda key, s: entry(key, _list(s, b"".join(map(_packed, _cut(s.ravel()))))),
    "split lists": lambda key, s: entry(
        key, _other_kind(s) + b"".join(_list(s, _packed(part)) for part in _cut(s.ravel()))
    ),
    "split values": lambda key, s: (
        entry(key, feature([1, 2, 3]))
        + _map_entry(key, *(_list(s, _unpacked(part)) for part in _cut(s.ravel())))
    ),
}


def _steps(steps, before=b""):
    return [field(1, before + _list(row, _packed(row))) for row in _rows(steps)]


# Likewise, an entry of `feature_lists`.
LIST_FORMS = {
    "list": lambda key, s: entry(key, b"".join(_steps(s))),
    "list with unknown fields": lambda key, s: entry(key, UNKNOWN.join(_steps(s))),
    "list in parts": lambda key, s: _map_entry(key, *_steps(s)),
    "list with changes of kind": lambda key, s: entry(key, b"".join(_steps(s, _other_kind(s)))),
}
FORMS = [*FLAT_FORMS, *LIST_FORMS]


def strings(items):
    return np.fromiter(items, object)


def episode(steps, context=None, form="packed"):
    """`steps` maps names to arrays with a row for each step. `context` is for the whole episode."""
    flat = FLAT_FORMS.get(form, FLAT_FORMS["packed"])
    features = b"".join(flat(key, values[None]) for key, values in (context or {}).items())
    if form in FLAT_FORMS:
        return field(1, features) + field(1, b"".join(flat(*each) for each in steps.items()))
    return field(2, b"".join(LIST_FORMS[form](*each) for each in steps.items())) + field(
        1, features
    )


def stacked_rows(episodes, key, offsets=None):
    """What plain NumPy makes of `key`: a row for each step of all the episodes."""
    rows = []
    for values in (steps[key] for steps in episodes):
        wanted = np.add.outer(np.arange(len(values)), offsets or 0)
        rows.append(values[wanted.clip(0, len(values) - 1)])
    return np.concatenate(rows)


def rows_of(episodes, key, offsets=None):
    return stacked_rows(episodes, key, offsets).tolist()


def column(batches, key):
    return [row for batch in batches for row in batch[key].tolist()]
