"""A second instance of Pillow's Python modules, whose globals are recfeed's to set.

Pillow is configured through module globals, such as LOAD_TRUNCATED_IMAGES, and complains through
`warnings` and `logging`. None of these can be changed for one thread. Its modules import each other
by relative names, so importing them under another name gives a set that the program's settings do
not reach, and whose settings do not reach the program. The C extension is shared.
"""

import importlib
import importlib.util
import logging
import os
import sys
import threading
from functools import cache
from types import ModuleType, SimpleNamespace
from typing import NoReturn

from recfeed import _native

_PACKAGE = "_recfeed_pillow"
_PLUGINS = ("BmpImagePlugin", "GifImagePlugin", "PpmImagePlugin", "TiffImagePlugin")

# A child that was forked in the middle of the import would wait for its locks for ever.
_importing = threading.Lock()
os.register_at_fork(
    before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
)


def pillow() -> ModuleType:
    """The package, with `Image` and the four plugins imported."""
    with _importing:
        return _import()


@cache
def _import() -> ModuleType:
    extension = importlib.import_module("PIL._imaging")
    spec = importlib.util.spec_from_file_location(_PACKAGE, sys.modules["PIL"].__file__)
    assert spec
    assert spec.loader
    package = sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    sys.modules[f"{_PACKAGE}._imaging"] = extension
    spec.loader.exec_module(package)
    logging.getLogger(_PACKAGE).setLevel(logging.CRITICAL + 1)
    for name in ("Image", "ImageFile", *_PLUGINS):
        module = importlib.import_module(f"{_PACKAGE}.{name}")
        vars(module)["warnings"] = SimpleNamespace(warn=_raise)

    package.Image.MAX_IMAGE_PIXELS = None  # max_pixels is checked in its place.
    package.ImageFile.SAFEBLOCK = 16 << 10  # Plain PPM makes an object of each number in a block.
    # Otherwise reading a GIF's header allocates a background for the second frame.
    package.GifImagePlugin.GifImageFile.disposal_method = property(lambda _: 0, lambda *_: None)
    # Otherwise a TIFF is always turned upright.
    package.TiffImagePlugin.TiffImageFile.load_end = lambda _: None
    _native.hook_libtiff(os.fsencode(extension.__file__ or ""))
    return package


def _raise(message: object, *_: object, **__: object) -> NoReturn:
    raise UserWarning(message)
