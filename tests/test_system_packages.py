"""What `make` says of the Python that it is given, before it installs anything."""

import shutil
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / ".ci" / "system-packages"


def test_a_python_that_is_not_there_is_named(tmp_path):
    env = {"PYTHON": "python3.14t", "PATH": str(tmp_path)}  # With no apt on it.
    done = subprocess.run([shutil.which("sh"), SCRIPT], env=env, capture_output=True, text=True)
    advice = "PYTHON=python3.14t was not found. Install it, or give its whole path.\n"
    assert (done.returncode, done.stderr) == (1, advice)
