"""What setup.py asks of the machine that it builds on."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
OLDEST = {
    "libisal": "2.26.0",
    "libjpeg": "2.1.0",
    "libpng": "1.6.0",
    "libwebp": "0.5.0",
    "zlib": "1.2.9",
}
# Runs setup.py, and prints what it would build.
DRY_RUN = """
import json, runpy, sys, sysconfig
from types import SimpleNamespace

def setup(ext_modules, options):
    print(json.dumps({**ext_modules[0], "options": options}))

sys.modules["setuptools"] = SimpleNamespace(Extension=lambda name, **more: more, setup=setup)
sys.modules["Cython.Build"] = SimpleNamespace(cythonize=lambda modules, **more: modules)
sysconfig.get_config_vars()["Py_GIL_DISABLED"] = int(sys.argv[1])
runpy.run_path("setup.py")
"""


def configure(folder, free_threaded=False, **versions):
    for name, version in (OLDEST | versions).items():
        if version:
            (folder / f"{name}.pc").write_text(
                f"Name: {name}\nDescription:\nVersion: {version}\nCflags: -I/opt/{name}\n"
            )
    settings = {"PKG_CONFIG_LIBDIR": str(folder), "PKG_CONFIG_SYSROOT_DIR": "/target"}
    return subprocess.run(
        [sys.executable, "-S", "-c", DRY_RUN, str(int(free_threaded))],
        cwd=ROOT,
        env={"PATH": os.environ["PATH"], **settings},
        capture_output=True,
        text=True,
    )


def test_the_oldest_versions_are_taken_from_the_root_that_pkg_config_is_given(tmp_path):
    flags = json.loads(configure(tmp_path).stdout)["extra_compile_args"]
    assert {f"-I/target/opt/{name}" for name in OLDEST} <= set(flags)


def test_versions_are_compared_as_numbers(tmp_path):
    assert configure(tmp_path, libjpeg="3.1.2", zlib="1.2.13", libisal="2.100").returncode == 0


@pytest.mark.parametrize(
    ("name", "version", "message"),
    [
        ("libisal", "2.25.0", "ISA-L 2.26 or later, and found 2.25.0."),
        ("libjpeg", "1.5.3", "libjpeg-turbo 2.1 or later, and found 1.5.3."),
        ("libjpeg", "2.0.90", "libjpeg-turbo 2.1 or later, and found 2.0.90."),
        ("libjpeg", "9.5.0", "libjpeg-turbo 2.1 or later, and found IJG's libjpeg 9.5.0"),
        ("libpng", "1.5.13", "libpng 1.6 or later, and found 1.5.13."),
        ("libwebp", "0.4.4", "libwebp 0.5 or later, and found 0.4.4."),
        ("zlib", "1.2.8", "zlib 1.2.9 or later, and found 1.2.8."),
        ("libisal", None, "apt install libisal-dev\n  dnf install isa-l-devel\n"),
    ],
)
def test_a_library_that_will_not_do_is_refused_by_name(tmp_path, name, version, message):
    result = configure(tmp_path, **{name: version})
    assert result.returncode == 1
    assert message in result.stderr


def test_every_old_library_is_named_at_once(tmp_path):
    said = configure(tmp_path, libjpeg="1.5.3", zlib="1.2.7").stderr
    assert "found 1.5.3" in said
    assert "found 1.2.7" in said


@pytest.mark.parametrize("free_threaded", [False, True])
def test_only_a_free_threaded_python_goes_without_the_limited_api(tmp_path, free_threaded):
    build = json.loads(configure(tmp_path, free_threaded).stdout)
    assert ("Py_LIMITED_API" not in dict(build["define_macros"])) == free_threaded
    assert build["py_limited_api"] == (not free_threaded)
    assert ("bdist_wheel" not in build["options"]) == free_threaded


@pytest.mark.parametrize("header", ["", "#define LIBJPEG_TURBO_VERSION_NUMBER 1005003\n"])
def test_the_compiler_refuses_headers_that_pkg_config_did_not_speak_of(tmp_path, header):
    (tmp_path / "jpeglib.h").write_text(header)
    command = ["cc", "-E", f"-I{tmp_path}", "-Icsrc", "csrc/image/codecs/jpeg/libjpeg_memory.h"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 1
    assert "recfeed needs libjpeg-turbo 2.1 or later" in result.stderr
