"""Writes a starting corpus for png.c: python tests/fuzz/png_seeds.py FOLDER"""

import sys
import zlib
from pathlib import Path

from PIL import Image

from pictures import encode, noise, scene

AS_IT_IS, WITH_RIGHT_CRCS, FILTERED_ROWS, DEFLATE_STREAM = range(4)


def files():
    picture = Image.fromarray(scene(19, 23))
    for mode in "1", "L", "LA", "P", "RGB", "RGBA":
        yield encode(picture.convert(mode))
    yield encode(picture.convert("L").convert("I;16"))
    yield encode(picture.quantize(11), transparency=b"\0\x80")
    yield encode(picture, transparency=(1, 2, 3))


def streams():
    for content in scene(9, 11), scene(30, 40) // 16, noise(8, 8) // 64, scene(3, 4) * 0:
        for level, strategy in (0, 0), (6, 0), (6, zlib.Z_FIXED), (6, zlib.Z_HUFFMAN_ONLY):
            for window in 9, 15:
                deflater = zlib.compressobj(level, wbits=window, memLevel=2, strategy=strategy)
                yield (deflater.compress(b"\0" + content.tobytes()) + deflater.flush())[:-4]


def seeds():
    for file in files():
        yield from ((AS_IT_IS, file), (WITH_RIGHT_CRCS, file))
    for kind in range(15):
        yield FILTERED_ROWS, bytes([kind, 20 + kind, 18]) + scene(9, 11).tobytes()
    yield FILTERED_ROWS, bytes([246, 99, 200]) + noise(31, 33).tobytes()
    for stream in streams():
        yield DEFLATE_STREAM, stream


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, (form, content) in enumerate(seeds()):
        (folder / f"seed{number}").write_bytes(bytes([form, number]) + content)
