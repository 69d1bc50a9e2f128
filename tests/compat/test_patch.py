"""`patch()` where the real packages are absent. tests/interop has it where they are present."""

import re

import numpy as np
import pytest

import recfeed.compat.mxnet as mx
from framing import example, tile, write, write_images
from manual import ROOT
from mxnet_programs import FACE_PROGRAM, write_faces
from processes import run_python

pytestmark = pytest.mark.process
PATCH = "import recfeed.compat.mxnet as ours; ours.patch()\n"


def test_nothing_is_patched_unless_it_is_called():
    program = """
        import importlib.util, recfeed.compat.mxnet, recfeed.compat.tfrecord
        print(importlib.util.find_spec("mxnet"), importlib.util.find_spec("tfrecord"))
    """
    assert run_python(program) == "None None"


@pytest.mark.parametrize("package", ["mxnet", "tfrecord"])
def test_the_lines_in_the_manual(package):
    page = (ROOT / "docs/drop-ins.md").read_text()
    lines = re.findall(rf"^import recfeed.compat.{package};.*patch\(.*", page, re.M)
    program = "\n".join([*lines, f"import {package}; print({package}.__name__)"])
    assert run_python(program) == f"recfeed.compat.{package}"


def test_every_form_of_import_gives_the_same_modules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mxnet").mkdir()  # A folder of data is no installation.
    program = """
import mxnet.gluon.data.vision.datasets, mxnet.io as io
from mxnet.recordio import MXRecordIO
from mxnet.gluon.data import dataset
from mxnet import nd
from mxnet.io.io import DataIter
assert DataIter is ours.io.DataIter
ours.patch()
assert mxnet is ours and io is ours.io and MXRecordIO is ours.recordio.MXRecordIO
assert dataset is ours.gluon.data.dataset and nd is ours.nd
print(io.__name__, io.__spec__.name)
"""
    assert run_python(PATCH + program) == "recfeed.compat.mxnet.io recfeed.compat.mxnet.io"


def test_missing_names_say_what_to_use_however_they_are_reached():
    advice = {
        "mxnet.image.ImageDetIter": "mxnet.image.ImageDetIter: use recfeed.ImageLoader with boxes",
        "from mxnet.io import ImageDetRecordIter": "boxes=True",
        "from mxnet.gluon.data import DataLoader": "torch.utils.data",
        "from mxnet.gluon.data.vision import transforms": "recfeed.transforms",
        "import mxnet.symbol": "no mxnet.symbol: only the loading",
        "from mxnet import autograd": "only the loading",
        "mxnet.nd.dot": "use NumPy",
    }
    program = f"""
import mxnet
assert not hasattr(mxnet, "sym")
for code in {list(advice)}:
    try:
        exec(code)
    except (AttributeError, ImportError) as error:
        print(error)
"""
    for message, expected in zip(
        run_python(PATCH + program).splitlines(), advice.values(), strict=True
    ):
        assert expected in message


def test_defaults_for_iterators(tmp_path):
    path = write_images(tmp_path, "recordio", [tile(0), b"", tile(2)])
    program = f"""
import logging; logging.disable()
ours.patch(on_error="skip")
ours.patch(memory_limit=1000)
from mxnet.io import ImageRecordIter
options = dict(path_imgrec="{path}", data_shape=(3, 8, 8), batch_size=3, ndarray=True)
print(ImageRecordIter(memory_limit="32MiB", **options).next().label[0].asnumpy())
try:
    ImageRecordIter(**options)
except ours.MXNetError as error:
    print("memory_limit" in str(error))
"""
    assert run_python(PATCH + program) == "[0. 2.]\nTrue"


@pytest.mark.parametrize("option", [{"on_error": "ignore"}, {"memory_limit": "lots"}])
def test_wrong_defaults_are_refused_at_once(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        mx.patch(**option)


def test_an_installation_that_cannot_be_imported_is_named(tmp_path, monkeypatch):
    (tmp_path / "mxnet.py").write_text("raise AttributeError('numpy has no bool')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match="uninstall it"):
        mx.patch()


def test_a_program_that_loads_faces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_faces(tmp_path)
    run_python(PATCH + "OUTPUT = 'found.npz'" + FACE_PROGRAM)
    found = np.load("found.npz")
    assert found["labels"].tolist() == [0, 0, 1, 1]
    assert (found["pairs"][1, 0] == found["train 1"].transpose(2, 0, 1)[..., ::-1]).all()


def test_tfrecord(tmp_path):
    path = write(tmp_path, "tfrecord", [example({"label": 7})])
    program = f"""
        import recfeed.compat.tfrecord as ours; ours.patch()
        from tfrecord.reader import tfrecord_loader
        from tfrecord.tools.tfrecord2idx import create_index
        print(next(tfrecord_loader("{path}", None))["label"], "torch" in sys.modules)
        try:
            from tfrecord import example_pb2
        except ImportError as error:
            print("pack_example" in str(error))
    """
    assert run_python(program) == "[7] False\nTrue"
