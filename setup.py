"""Builds the one extension module. Everything else is declared in pyproject.toml."""

import shlex
import subprocess
import sysconfig
from pathlib import Path
from typing import NamedTuple

from Cython.Build import cythonize
from setuptools import Extension, setup


class Library(NamedTuple):
    title: str
    oldest: str
    packages: tuple[str, str, str]  # Of Debian and Ubuntu, Fedora, and Homebrew.


# By pkg-config name. Each comment says what an older version lacks.
LIBRARIES = {
    # isal_adler32.
    "libisal": Library("ISA-L", "2.26", ("libisal-dev", "isa-l-devel", "isa-l")),
    # Fixes to jpeg_skip_scanlines. 1.5 also compiles, and then gives other pixels.
    "libjpeg": Library(
        "libjpeg-turbo", "2.1", ("libjpeg-dev", "libjpeg-turbo-devel", "jpeg-turbo")
    ),
    # A way to skip every ancillary chunk.
    "libpng": Library("libpng", "1.6", ("libpng-dev", "libpng-devel", "libpng")),
    # The present conversion from YUV, and so the same pixels.
    "libwebp": Library("libwebp", "0.5", ("libwebp-dev", "libwebp-devel", "webp")),
    # inflateValidate.
    "zlib": Library("zlib", "1.2.9", ("zlib1g-dev", "zlib-devel", "zlib")),
}
FIRST_IJG_VERSION = "6"  # IJG's libjpeg has the same pkg-config name, and higher numbers.
FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))  # It has no limited API.
LAYERS = ["pyx/core", "pyx/records", "pyx/image", "pyx/pipeline"]


def pkg_config(*arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(["pkg-config", *arguments], capture_output=True, text=True)
    except FileNotFoundError:
        raise SystemExit("recfeed needs pkg-config to build: apt install pkg-config") from None


def require_libraries() -> None:
    missing = [name for name in LIBRARIES if pkg_config("--exists", name).returncode]
    if missing:
        packages = (LIBRARIES[name].packages for name in missing)
        apt, dnf, brew = map(" ".join, zip(*packages, strict=True))
        raise SystemExit(
            f"recfeed needs {', '.join(missing)} to build. Run one of:\n"
            f"  apt install {apt}\n  dnf install {dnf}\n  brew install {brew}"
        )


def is_at_least(name: str, version: str) -> bool:
    return pkg_config(f"--atleast-version={version}", name).returncode == 0


def require_versions() -> None:
    problems = []
    for name, library in LIBRARIES.items():
        needs = f"recfeed needs {library.title} {library.oldest} or later"
        found = pkg_config("--modversion", name).stdout.strip()
        if name == "libjpeg" and is_at_least(name, FIRST_IJG_VERSION):
            problems.append(f"{needs}, and found IJG's libjpeg {found}, which is another library.")
        elif not is_at_least(name, library.oldest):
            problems.append(f"{needs}, and found {found}.")
    if problems:
        advice = "Install what it needs, and put the folder of the .pc files in PKG_CONFIG_PATH."
        raise SystemExit("\n".join([*problems, advice]))


def files(folder: str, pattern: str) -> list[str]:
    return sorted(map(str, Path(folder).rglob(pattern)))


require_libraries()
require_versions()
native = Extension(
    "recfeed._native",
    sources=["pyx/_native.pyx", *files("csrc", "*.c")],
    depends=files("csrc", "*.h"),
    include_dirs=["csrc"],
    define_macros=[
        *([] if FREE_THREADED else [("Py_LIMITED_API", "0x030B0000")]),
        ("_GNU_SOURCE", "1"),
        ("NDEBUG", None),
    ],
    extra_compile_args=[
        *("-std=c11", "-O3", "-fvisibility=hidden", "-pthread"),
        # Without fused multiply-add, a kernel and its plain twin round alike on every CPU.
        "-ffp-contract=off",
        *shlex.split(pkg_config("--cflags", *LIBRARIES).stdout),
    ],
    extra_link_args=["-pthread", *shlex.split(pkg_config("--libs", *LIBRARIES).stdout), "-lm"],
    py_limited_api=not FREE_THREADED,
)
setup(
    ext_modules=cythonize([native], build_dir="build", include_path=LAYERS, language_level=3),
    options={} if FREE_THREADED else {"bdist_wheel": {"py_limited_api": "cp311"}},
)
