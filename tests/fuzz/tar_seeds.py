"""Writes a starting corpus for tar.c: python tests/fuzz/tar_seeds.py FOLDER"""

import re
import sys
import tarfile
from pathlib import Path

from tars import BLOCK, FORMATS, archive, entry, sample

ZEROS, ALIGN = b"\xfe", b"\xff"


def shortened(data):
    """The form that tar.c expands and seals."""
    for start in range(0, len(data), BLOCK):
        block = data[start : start + BLOCK]
        if block[257:262] == b"ustar":
            block = block[:148] + b"SUM!" + block[152:]
        text = block.rstrip(b"\0")
        yield re.sub(rb"\0{3,255}", lambda run: ZEROS + bytes([len(run[0])]), text)
        yield ALIGN * (text != block)


def archives(format):
    members = {"cls": b"-12\n", "TXT": b"0.5e1, inf"}
    samples = [sample(f"d/{i}", members, format) for i in range(4)]
    others = [entry("d", format=format, type=tarfile.DIRTYPE), entry("__m__/a.b"), entry("._a.b")]
    yield samples[0]
    yield archive(others + samples + others)
    yield archive(samples[:2], BLOCK) + archive(samples[2:])
    yield archive([*samples[:2], entry("s.tar", archive(samples[:1]), format), *samples[2:]])
    yield archive([*samples[:2], bytes(3 * BLOCK), samples[2][BLOCK:], samples[3]], BLOCK)
    yield archive(sample("d" * 99 + f"/{i}", members, format) for i in range(3))
    headers = {"size": "0", "GNU.sparse.name": "a.b"}
    yield archive([entry("a.a", type=b"S"), entry("b.a", b"", "pax", pax_headers=headers)], BLOCK)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for format in FORMATS:
        for number, data in enumerate(archives(format)):
            for options in 0, 1, 2, 5:
                seed = bytes([options]) + b"".join(shortened(data))
                (folder / f"{format} {number} {options}").write_bytes(seed)
