"""recfeed.torch in one process, and under DataLoader."""

import gzip
import io
import pickle
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import torch.distributed as dist
from PIL import Image
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import recfeed
from recfeed import Feature
from recfeed import transforms as T
from recfeed.torch import ExampleLoader, ImageDataset, ImageLoader
from recfeed.torch._tensors import Converter

COUNT = 12


def jpeg(seed):
    encoded = io.BytesIO()
    pixels = np.random.default_rng(seed).integers(0, 256, (20, 24, 3), np.uint8)
    Image.fromarray(pixels).save(encoded, "JPEG")
    return encoded.getvalue()


def write(path, payloads):
    with recfeed.Writer(path) as writer:
        for payload in payloads:
            writer.write(payload)
    return path


@pytest.fixture
def recordio(tmp_path):
    return write(tmp_path / "a.rec", (recfeed.pack_image_record(jpeg(i), i) for i in range(COUNT)))


@pytest.fixture
def tfrecord(tmp_path):
    examples = ({"image": jpeg(i), "label": i, "tags": [i] * (i % 3 + 1)} for i in range(COUNT))
    return write(tmp_path / "a.tfrecord", map(recfeed.pack_example, examples))


@pytest.fixture
def folders(tmp_path):
    for i in range(COUNT):
        path = tmp_path / "classes" / f"kind{i // 5}" / f"{i:02}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg(i))
    return tmp_path / "classes"


@pytest.fixture
def faces(tmp_path):
    header = recfeed.pack_image_record(b"", [COUNT + 1, COUNT + 2])
    images = (recfeed.pack_image_record(jpeg(i), [0, 1], id=i + 1) for i in range(COUNT))
    identity = recfeed.pack_image_record(b"", [1, COUNT + 1], id=COUNT + 1)
    return write(tmp_path / "faces.rec", [header, *images, identity])


@pytest.fixture
def damaged(tmp_path):
    images = [jpeg(0), jpeg(1)[:700], jpeg(2)]
    return write(tmp_path / "bad.rec", map(recfeed.pack_image_record, images, range(3)))


def test_importing_recfeed_leaves_torch_alone():
    program = "import sys, recfeed; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.filterwarnings("error")
def test_tensors_share_the_batch_memory(recordio):
    batch = next(iter(recfeed.ImageLoader(recordio, 4)))
    tensors = Converter(False, None)(batch)
    for name in ("images", "labels", "indices", "valid"):
        assert getattr(tensors, name).data_ptr() == getattr(batch, name).ctypes.data


@pytest.mark.parametrize("channels_last", [False, True])
def test_batches_equal_the_arrays(recordio, channels_last):
    options = {"transform": [T.RandomResizedCrop(16), T.ToTensor()], "shuffle": True}
    tensors = list(ImageLoader(recordio, 5, channels_last=channels_last, **options))
    strides = torch.channels_last if channels_last else torch.contiguous_format
    arrays = recfeed.ImageLoader(recordio, 5, **options)
    for (images, labels), batch in zip(tensors, arrays, strict=True):
        assert images.is_contiguous(memory_format=strides)
        assert torch.equal(images, torch.from_numpy(batch.images))
        assert torch.equal(labels, torch.from_numpy(batch.labels))


def test_channels_last_excludes_a_layout(recordio):
    with pytest.raises(ValueError, match="not both"):
        ImageLoader(recordio, 4, channels_last=True, layout="NHWC")


@pytest.mark.filterwarnings("error")
def test_examples_keep_their_structure(tfrecord):
    schema = {"image": Feature("bytes"), "tags": Feature("int64", (None,))}
    batch = next(iter(ExampleLoader(tfrecord, 3, schema)))
    assert batch["image"].tolist() == [jpeg(i) for i in range(3)]
    assert isinstance(batch["tags"], recfeed.Ragged)
    assert torch.equal(batch["tags"].offsets, torch.tensor([0, 1, 3, 6]))
    assert torch.equal(batch.indices[batch.valid], torch.arange(3))


def test_all_of_a_batch_goes_to_the_device(tfrecord):
    features = {"tags": Feature("int64", (None,))}
    batch = next(iter(ImageLoader(tfrecord, 4, features=features, device="meta", pin_memory=True)))
    assert all(part.is_meta for part in (*batch, batch.indices, batch.valid, *batch["tags"]))


def test_boxes_are_tensors(tmp_path):
    label = [2, 5, 3, 0.25, 0.25, 0.5, 0.5]
    path = write(tmp_path / "a.rec", [recfeed.pack_image_record(jpeg(0), label)])
    (batch,) = ImageLoader(path, 1, boxes=True)
    assert all(map(torch.is_tensor, batch.boxes))


def test_the_iterator_goes_on_after_an_error(damaged):
    batches = iter(ImageLoader(damaged, 2))
    with pytest.raises(recfeed.ImageDecodeError):
        next(batches)
    assert next(batches).labels.tolist() == [2]


def test_ranks_before_the_process_group(recordio, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "3")
    (batch,) = ImageLoader(recordio, COUNT)
    (expected,) = recfeed.ImageLoader(recordio, COUNT, rank=1, world_size=3)
    assert batch.indices.tolist() == expected.indices.tolist()
    assert len(ImageLoader(recordio, 1, world_size=1)) == COUNT
    with pytest.raises(ValueError, match="pass rank too"):
        ImageLoader(recordio, 1, world_size=2)


@pytest.fixture
def join_group():
    """Makes this process rank 1 of 2."""
    yield lambda: dist.init_process_group("fake", rank=1, world_size=2, store=FakeStore())
    dist.destroy_process_group()


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("kind", [ImageLoader, ExampleLoader])
def test_ranks_are_read_at_each_pass(tfrecord, join_group, kind, shuffle, compressed):
    if compressed:
        tfrecord.write_bytes(gzip.compress(tfrecord.read_bytes()))
    loader = kind(tfrecord, 3, shuffle=shuffle)
    under_way = iter(loader)
    alone = [next(under_way).indices]
    join_group()
    expected = kind(tfrecord, 3, shuffle=shuffle, rank=1, world_size=2)
    expected.set_epoch(1)
    assert len(loader) == 2
    assert sorted(torch.cat(alone + [batch.indices for batch in under_way])) == [*range(COUNT)]
    assert loader.state_dict() == expected.state_dict()
    assert [b.indices.tolist() for b in loader] == [b.indices.tolist() for b in expected]


def test_what_several_ranks_cannot_do_is_refused_once_there_are_several(tfrecord, join_group):
    tfrecord.write_bytes(gzip.compress(tfrecord.read_bytes()))
    resumed = ImageLoader(tfrecord, 3)
    next(iter(resumed))
    resumed.load_state_dict(resumed.state_dict())
    refusals = {
        "out of step": ImageLoader(tfrecord, 3, on_error="skip"),
        "fill_label": ImageLoader(tfrecord, 3, label_dtype="uint8"),
        "world_size=1": resumed,
    }
    join_group()
    for reason, loader in refusals.items():
        with pytest.raises(ValueError, match=reason):
            iter(loader)


def test_the_sampler_sets_the_epoch(recordio):
    loader = ImageLoader(recordio, 4)
    loader.sampler.set_epoch(7)
    copy = pickle.loads(pickle.dumps(loader))
    copy.sampler.set_epoch(8)
    assert (loader.epoch, copy.epoch) == (7, 8)


def test_a_batch_whose_conversion_is_interrupted_comes_again(recordio, monkeypatch):
    loader = ImageLoader(recordio, 4)
    batches = iter(loader)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "from_numpy", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            next(batches)
    assert loader.state_dict()["position"] == 0
    assert next(batches).labels.tolist() == [0, 1, 2, 3]


def test_pinning_without_cuda_is_ignored_with_a_warning(recordio, caplog, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert not next(iter(ImageLoader(recordio, 4, pin_memory=True))).images.is_pinned()
    assert "pin_memory is ignored" in caplog.text


class Wrapper(IterableDataset):
    def __init__(self, make_loader):
        self.make_loader = make_loader

    def __iter__(self):
        return (batch.indices for batch in self.make_loader())


@pytest.mark.parametrize("context", ["fork", "spawn"])
@pytest.mark.parametrize(
    "kind", [ImageLoader, ExampleLoader, recfeed.ImageLoader, recfeed.ExampleLoader]
)
def test_workers_refuse_a_loader(tfrecord, kind, context):
    # A second worker could still be starting when the first raises, and die in a later test.
    wrapped = DataLoader(kind(tfrecord, 4), None, num_workers=1, multiprocessing_context=context)
    with pytest.raises((TypeError, ValueError), match="ImageDataset"):
        list(wrapped)


def test_workers_refuse_a_loader_within_a_dataset(recordio):
    loader = recfeed.ImageLoader(recordio, 4)
    with pytest.raises(ValueError, match="would repeat data"):
        list(DataLoader(Wrapper(lambda: loader), None, num_workers=1))


def test_workers_may_make_loaders_of_their_own(recordio):
    dataset = Wrapper(lambda: ImageLoader(recordio, 3, rank=get_worker_info().id, world_size=2))
    assert sorted(torch.cat(list(DataLoader(dataset, None, num_workers=2)))) == [*range(COUNT)]


def test_workers_that_make_the_same_loader_are_warned(recordio, monkeypatch, caplog):
    monkeypatch.setattr(torch.utils.data, "get_worker_info", lambda: Mock(id=1, num_workers=2))
    iter(ImageLoader(recordio, 3, rank=1, world_size=2))
    assert not caplog.text
    iter(ImageLoader(recordio, 3))
    assert "will repeat data" in caplog.text


def test_a_dataloader_without_workers_advances_the_epoch(recordio):
    loader = ImageLoader(recordio, 4)
    assert (len(list(DataLoader(loader, None))), loader.epoch) == (3, 1)


@pytest.mark.parametrize("source", ["recordio", "tfrecord", "folders", "faces"])
def test_dataset_equals_the_loader(request, source):
    path = request.getfixturevalue(source)
    (expected,) = ImageLoader(path, COUNT)
    ((images, labels),) = DataLoader(ImageDataset(path), COUNT, num_workers=1)
    assert torch.equal(images, expected.images)
    assert torch.equal(labels, expected.labels)


def test_dataset_in_spawned_workers(recordio, tfrecord, folders, faces):
    v2 = pytest.importorskip("torchvision.transforms.v2")
    transform = v2.Compose([v2.CenterCrop(8), v2.ToDtype(torch.float32, scale=True)])
    parts = [ImageDataset(path, transform) for path in (recordio, tfrecord, folders, faces)]
    dataset = torch.utils.data.ConcatDataset(parts)
    spawned = DataLoader(dataset, 8, num_workers=2, multiprocessing_context="spawn")
    torch.testing.assert_close(list(spawned), list(DataLoader(dataset, 8)))


def test_dataset_stands_in_for_image_folder(folders):
    torchvision = pytest.importorskip("torchvision")
    v1 = torchvision.transforms
    transform = v1.Compose([v1.Resize(10), v1.ToTensor()])
    ours = ImageDataset(folders, transform, pil=True)
    theirs = torchvision.datasets.ImageFolder(folders, transform)
    assert ours.classes == theirs.classes
    torch.testing.assert_close(list(ours), list(theirs))


def test_dataset_errors_say_where(damaged):
    dataset = ImageDataset(damaged, indices=[1, 2])
    assert dataset[-1][1] == 2
    with pytest.raises(recfeed.ImageDecodeError, match=r"bad\.rec, record 1"):
        list(DataLoader(dataset, num_workers=1))


def test_dataset_drops_no_image_of_several(tmp_path):
    examples = [recfeed.pack_example({"image": [jpeg(0)] * count}) for count in (1, 1, 2)]
    dataset = ImageDataset(write(tmp_path / "a.tfrecord", examples))
    with pytest.raises(recfeed.SchemaError, match=r"record 2.*2 bytes values, not one"):
        dataset[2]


def test_dataset_labels_with_fractions(tmp_path):
    path = write(tmp_path / "a.rec", [recfeed.pack_image_record(jpeg(0), [0.5, 2])])
    with pytest.raises(recfeed.SchemaError, match="label_dtype"):
        ImageDataset(path)[0]
    assert ImageDataset(path, label_dtype="float32")[0][1].tolist() == [0.5, 2]
