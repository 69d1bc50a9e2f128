"""The MXNet program in the guide to moving, run by the real MXNet."""

import numpy as np

from guide_files import class_colors, record_files
from manual import programs_around_a_move


def test_the_programs_before_and_after_give_alike_batches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record_files()
    before, after = programs_around_a_move("mxnet")
    exec(before, theirs := {})
    exec(after, ours := {})
    assert ours["images"].shape == theirs["images"].shape
    batches = [(batch.data[0].asnumpy(), batch.label[0].asnumpy()) for batch in theirs["train"]]
    np.testing.assert_allclose(class_colors(ours["train"]), class_colors(batches), atol=0.25)
