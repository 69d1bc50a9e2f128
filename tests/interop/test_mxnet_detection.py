"""Detection records that the real MXNet wrote."""

import mxnet as mx
import numpy as np

import recfeed
from pictures import encode, scene


def test_boxes_are_those_of_image_det_iter(tmp_path):
    draw = np.random.default_rng(0)
    path = str(tmp_path / "a.rec")
    writer = mx.recordio.MXRecordIO(path, "w")
    for i in range(8):
        corners = draw.uniform(0, 0.5, (1 + i % 3, 2))
        # Each has a sixth value, as VOC's "difficult" is.
        objects = [[i + k, *corner, *(corner + 0.4), 1] for k, corner in enumerate(corners)]
        label = np.concatenate([[4, 6, 60, 40], *objects, [-1] * 6 * (i % 2)])
        writer.write(mx.recordio.pack((0, label, i, 0), encode(scene(40, 60), "JPEG")))
    writer.close()

    theirs = mx.image.ImageDetIter(8, (3, 40, 60), path_imgrec=path, aug_list=[])
    labels = theirs.next().label[0].asnumpy()
    present = labels[..., 0] >= 0
    [batch] = recfeed.ImageLoader(path, 8, boxes=True)
    assert batch.labels is None
    assert np.diff(batch.boxes.offsets).tolist() == present.sum(axis=1).tolist()
    assert batch.boxes.classes.tolist() == labels[present][:, 0].tolist()
    expected = labels[present][:, 1:5] * (60, 40, 60, 40)
    np.testing.assert_allclose(batch.boxes.xyxy, expected, atol=1e-4)
