"""Switching between decoders and kernels, to hold each to the other."""

from contextlib import contextmanager

import numpy as np

from pictures import encode
from recfeed import _native


@contextmanager
def decoder(name, simd=True):
    before = _native.choose_jpeg_decoder(name)
    _native.allow_simd(simd)
    try:
        yield
    finally:
        _native.choose_jpeg_decoder(before)
        _native.allow_simd(True)


def mutate(rng, data):
    data = bytearray(data)
    start = rng.choice([2, data.index(b"\xff\xda")])
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(min(start, len(data) - 3), len(data) - 2)
        data[at : at + rng.choice([0, 1, 1, 1, 9])] = rng.choice(
            [rng.randbytes(1), rng.randbytes(1), b"", b"\xff", b"\xff\x00", b"\xff\xd1"]
        )
    return bytes(data)


def three_scans(levels):
    """A sequential JPEG with a scan for each component, spliced from a grey one."""
    gray = encode(levels, "JPEG", quality=95)
    frame, scan = gray.index(b"\xff\xc0"), gray.index(b"\xff\xda")
    components = b"".join(bytes([number, 0x11, 0]) for number in (1, 2, 3))
    header = b"\xff\xc0\x00\x11" + gray[frame + 4 : frame + 9] + b"\x03" + components
    scans = [gray[scan : scan + 5] + bytes([number]) + gray[scan + 6 : -2] for number in (1, 2, 3)]
    return gray[:frame] + header + gray[frame + 13 : scan] + b"".join(scans) + gray[-2:]


def with_bad_code(data):
    """No code is all ones, so 64 of them hold a bad code wherever they fall."""
    start = data.rindex(b"\xff\xda")
    start += (len(data) - start) // 5
    at = next(i for i in range(start, len(data)) if 0xFF not in data[i - 1 : i + 17])
    return data[:at] + b"\xff\x00" * 8 + data[at + 8 :]


def assert_twins_agree(compiled, picture, key=0):
    data = encode(picture, compress_level=0)
    fast = compiled.render(data, key)
    _native.allow_simd(False)
    try:
        plain = compiled.render(data, key)
    finally:
        _native.allow_simd(True)
    assert np.array_equal(fast, plain), (picture.shape, fast.shape)
