"""Builds the one extension module. Everything else is declared in pyproject.toml."""

import shlex
import subprocess
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# pkg-config name: (Debian and Ubuntu, Fedora, Homebrew)
LIBRARIES = {
    "libisal": ("libisal-dev", "isa-l-devel", "isa-l"),
    "libjpeg": ("libjpeg-dev", "libjpeg-turbo-devel", "jpeg-turbo"),
    "libpng": ("libpng-dev", "libpng-devel", "libpng"),
    "libwebp": ("libwebp-dev", "libwebp-devel", "webp"),
    "zlib": ("zlib1g-dev", "zlib-devel", "zlib"),
}
LAYERS = ["pyx/core", "pyx/records", "pyx/image", "pyx/pipeline"]


def pkg_config(*arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(["pkg-config", *arguments], capture_output=True, text=True)
    except FileNotFoundError:
        raise SystemExit("recfeed needs pkg-config to build: apt install pkg-config") from None


def require_libraries() -> None:
    missing = [name for name in LIBRARIES if pkg_config("--exists", name).returncode]
    if missing:
        apt, dnf, brew = (" ".join(LIBRARIES[name][i] for name in missing) for i in range(3))
        raise SystemExit(
            f"recfeed needs {', '.join(missing)} to build. Run one of:\n"
            f"  apt install {apt}\n  dnf install {dnf}\n  brew install {brew}"
        )


def files(folder: str, pattern: str) -> list[str]:
    return sorted(map(str, Path(folder).rglob(pattern)))


require_libraries()
native = Extension(
    "recfeed._native",
    sources=["pyx/_native.pyx", *files("csrc", "*.c")],
    depends=files("csrc", "*.h"),
    include_dirs=["csrc"],
    define_macros=[("Py_LIMITED_API", "0x030B0000"), ("_GNU_SOURCE", "1"), ("NDEBUG", None)],
    extra_compile_args=[
        *("-std=c11", "-O3", "-fvisibility=hidden", "-pthread"),
        # Without fused multiply-add, a kernel and its plain twin round alike on every CPU.
        "-ffp-contract=off",
        *shlex.split(pkg_config("--cflags", *LIBRARIES).stdout),
    ],
    extra_link_args=["-pthread", *shlex.split(pkg_config("--libs", *LIBRARIES).stdout), "-lm"],
    py_limited_api=True,
)
setup(
    ext_modules=cythonize([native], build_dir="build", include_path=LAYERS, language_level=3),
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
