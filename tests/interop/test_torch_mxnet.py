"""The MXNet drop-in under torch's DataLoader."""

import pytest
from programs import Faces, ForgivingFolder
from torch.utils.data import DataLoader

from framing import tile, write_insightface


def test_a_corrupt_file_becomes_a_dummy(tmp_path):
    paths = [tmp_path / f"{i}.png" for i in range(4)]
    for i, path in enumerate(paths):
        path.write_bytes(b"corrupt" if i == 2 else tile(9))
    ((images, labels),) = DataLoader(ForgivingFolder(paths), 4, num_workers=2)
    assert (images.amax((1, 2, 3)).tolist(), labels.tolist()) == ([9, 9, 0, 9], [0, 1, -1234, 3])


@pytest.mark.parametrize("classic", [True, False])
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_each_face_comes_once(tmp_path, classic, start):
    write_insightface(tmp_path, classic)
    loader = DataLoader(Faces(tmp_path), 3, True, num_workers=2, multiprocessing_context=start)
    seen = [
        (int(image.max()), int(label))
        for images, labels in loader
        for image, label in zip(images, labels, strict=True)
    ]
    assert sorted(seen) == [(i, i // 3) for i in range(12)]
