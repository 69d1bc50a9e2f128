"""What an installed wheel holds and needs. `make test-wheel-old` and `test-wheel-arm` run this."""

import re
from importlib import metadata
from pathlib import Path

import recfeed

WHEEL = metadata.distribution("recfeed")
LIBRARIES = ["isa-l", "libjpeg-turbo", "libpng", "libwebp", "zlib"]


def test_the_wheel_is_what_runs():
    assert Path(recfeed.__file__).samefile(WHEEL.locate_file("recfeed/__init__.py"))
    assert "manylinux_2_17" in WHEEL.read_text("WHEEL")


def test_no_image_library_comes_from_the_system():
    maps = Path("/proc/self/maps").read_text()
    loaded = {Path(path) for path in re.findall(r"/\S+/lib(?:isal|jpeg|png|webp)\S+", maps)}
    assert all(path.parent.suffix == ".libs" for path in loaded), loaded
    ours = {path.name.split("-")[0] for path in loaded if path.parent.name == "recfeed.libs"}
    assert ours == {"libisal", "libjpeg", "libwebp"}


def test_libjpeg_turbo_is_version_3_with_its_vector_code():
    [library] = (file for file in WHEEL.files if file.match("recfeed.libs/libjpeg*"))
    assert b"libjpeg-turbo version 3." in library.read_binary()
    assert b"JSIMD_FORCENONE" in library.read_binary()


def test_each_library_has_its_licence():
    notices = [file for file in WHEEL.files if file.match("*.dist-info/licenses/*/*")]
    assert sorted({file.parent.name for file in notices}) == LIBRARIES
    assert all(b"copyright" in file.read_binary().lower() for file in notices)
