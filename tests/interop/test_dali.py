"""The real DALI reads what `recfeed pack` and `recfeed index` wrote."""

import pytest
from nvidia.dali import Pipeline, fn, tfrecord

from command import command


@pytest.mark.parametrize(
    "names", [("a.rec", "a.idx"), ("a.tfrecord", "a.tfindex"), ("a.tar", "a.tar.idx")]
)
def test_it_reads_by_our_index(pets, tmp_path, names):
    path, index = (str(tmp_path / name) for name in names)
    assert command("pack", pets, "-o", path).status == 0
    (tmp_path / names[1]).unlink(missing_ok=True)
    assert command("index", path).status == 0
    with Pipeline(12, 1, device_id=None) as pipeline:
        if path.endswith(".rec"):
            pipeline.set_outputs(*fn.readers.mxnet(path=path, index_path=index))
        elif path.endswith(".tar"):
            pipeline.set_outputs(
                *fn.readers.webdataset(paths=path, index_paths=index, ext=["jpg", "cls"])
            )
        else:
            features = {
                "image/encoded": tfrecord.FixedLenFeature((), tfrecord.string, ""),
                "image/class/label": tfrecord.FixedLenFeature([1], tfrecord.int64, -1),
            }
            read = fn.readers.tfrecord(path=path, index_path=index, features=features)
            pipeline.set_outputs(*map(read.get, features))
    images, labels = pipeline.run()
    files = sorted(pets.glob("*/my*"))
    assert [images.at(i).tobytes() for i in range(12)] == [file.read_bytes() for file in files]
    numbers = labels.as_array().ravel() - (ord("0") if path.endswith(".tar") else 0)
    assert numbers.tolist() == [i // 4 for i in range(12)]
