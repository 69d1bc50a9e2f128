"""Masks, frames, boxes and steps, through recfeed.torch."""

import pickle

import numpy as np
import pytest
import torch

import recfeed
from pictures import plain_png
from recfeed import Feature, ImageFeature
from recfeed import transforms as T
from recfeed._fields.stored_boxes import to_features
from recfeed.torch import ExampleLoader, ImageDataset, ImageLoader, StepLoader

MASK = np.zeros((40, 60, 1), np.uint8)
MASK[10:30, 6:24] = 7
FOLLOWER = {"mask": ImageFeature(mode="stored", follows="image")}


def frame(level):
    return plain_png(np.full((4, 6, 3), level, np.uint8))


@pytest.fixture
def v2():
    return pytest.importorskip("torchvision.transforms.v2")


@pytest.fixture
def path(tmp_path):
    """Record i has a white object, its mask and its box, and i + 1 frames."""
    picture = plain_png((MASK > 0).repeat(3, axis=2).astype(np.uint8) * 255)
    shared = {"image": picture, "mask": plain_png(MASK), "small": np.array([-2, 5])}
    shared |= to_features(np.array([[3, 0.1, 0.25, 0.4, 0.75]]))
    with recfeed.Writer(tmp_path / "a.tfrecord") as writer:
        for i in range(3):
            video = [frame(10 * i + step) for step in range(i + 1)]
            writer.write(recfeed.pack_example(shared | {"label": i, "video": video}))
    return tmp_path / "a.tfrecord"


def test_images_are_bfloat16_where_asked_and_int16_columns_stay(path):
    cast = T.ToDtype("bfloat16")
    schema = {
        "mask": ImageFeature(cast, mode="gray"),
        "video": ImageFeature(cast, frames="all"),
        "small": Feature("int16", (2,)),
    }
    [images] = ImageLoader(path, 3, features=schema, channels_last=True)
    [examples] = pickle.loads(pickle.dumps(ExampleLoader(path, 3, schema)))
    for features in images.features, examples:
        assert (features["mask"].dtype, features["mask"].shape) == (torch.bfloat16, (3, 1, 40, 60))
        assert features["small"].tolist() == [[-2, 5]] * 3
        video, present = features["video"].to_padded()
        assert video.dtype == torch.bfloat16
        assert video[:, :, 0, 0, 0].tolist() == [[0, 0, 0], [10, 11, 0], [20, 21, 22]]
        assert present.sum(1).tolist() == [1, 2, 3]


def test_steps_are_tensors_and_move_with_their_batch(path, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    [batch] = StepLoader(path, 8, {"video": ImageFeature()}, offsets={"video": [-1, 0]})
    assert (batch.episodes.tolist(), batch.steps.tolist()) == ([1, 2, 2], [0, 0, 2])
    assert batch["video"][:, :, 0, 0, 0].tolist() == [[10, 10], [20, 20], [21, 22]]
    assert batch.is_pad["video"].tolist() == [[True, False], [True, False], [False, False]]
    moved = batch.to("meta")
    assert all(each.is_meta for each in (moved["video"], moved.steps, moved.is_pad["video"]))


def test_a_target_has_the_label_the_boxes_and_the_features(path):
    features = FOLLOWER | {"video": ImageFeature(frames=2), "small": Feature("int16", (2,))}
    dataset = ImageDataset(path, boxes=True, features=features)
    for image, target in dataset[2], pickle.loads(pickle.dumps(dataset))[2]:
        assert image.shape == (3, 40, 60)
        assert (target["label"], target["labels"].tolist()) == (2, [3])
        assert target["boxes"].round().tolist() == [[6, 10, 24, 30]]
        assert np.array_equal(target["mask"], MASK.transpose(2, 0, 1))
        assert target["video"][:, 0, 0, 0].tolist() == [20, 21]
        assert target["small"].tolist() == [-2, 5]


@pytest.mark.parametrize("pil", [False, True])
def test_torchvision_moves_boxes_and_masks_with_the_image(v2, path, pil):
    steps = [v2.RandomHorizontalFlip(1), v2.Resize((80, 120)), v2.RandomInvert(1), v2.ToImage()]
    dataset = ImageDataset(path, v2.Compose(steps), boxes=True, features=FOLLOWER, pil=pil)
    image, target = dataset[0]
    assert target["boxes"].round().tolist() == [[72, 20, 108, 60]]
    assert torch.equal(target["mask"][0], (image[0] < 128).to(torch.uint8) * 7)


def test_a_transform_gets_only_the_image_if_nothing_follows_it(path):
    dataset = ImageDataset(path, torch.numel, sorted, features={"mask": ImageFeature()})
    assert dataset[0] == (3 * 40 * 60, ["label", "mask"])


def test_features_draw_from_torchs_generator(path):
    dataset = ImageDataset(path, features={"mask": ImageFeature(T.RandomCrop(20))})

    def crops():
        torch.manual_seed(1)
        return [dataset[0][1]["mask"].numpy().tobytes() for _ in range(8)]

    assert crops() == crops()
    assert len(set(crops())) > 1


def test_workers_collate_targets_and_errors_name_the_record(path):
    batches = torch.utils.data.DataLoader(ImageDataset(path, features=FOLLOWER), 3, num_workers=1)
    [(_, target)] = batches
    assert (target["mask"].shape, target["label"].tolist()) == ((3, 1, 40, 60), [0, 1, 2])
    with pytest.raises(recfeed.SchemaError, match=r"record 1.*'video'"):
        ImageDataset(path, features={"video": ImageFeature()})[1]
    with pytest.raises(ValueError, match="'labels' is a key that boxes=True fills"):
        ImageDataset(path, boxes=True, features={"labels": Feature("int64")})


def test_a_target_is_marked_for_a_transform_that_is_applied_later(v2, path):
    pair = ImageDataset(path, boxes=True, features=FOLLOWER)[0]
    image, target = v2.RandomHorizontalFlip(1)(*pair)
    assert target["boxes"].round().tolist() == [[36, 10, 54, 30]]
    assert torch.equal(target["mask"][0], (image[0] > 128).to(torch.uint8) * 7)


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"fill": 255}, "fill={tv_tensors.Mask: 255"),
        ({"transform": T.Resize((20, 30))}, "no longer line up"),
        ({"transform": T.Resize(20)}, "no longer line up"),
        ({"transform": T.ToDtype("float32")}, None),
    ],
)
def test_options_of_a_follower_that_the_transform_cannot_see(v2, path, caplog, options, warning):
    features = {"mask": ImageFeature(mode="stored", follows="image", **options)}
    ImageDataset(path, features=features)
    assert not caplog.text
    ImageDataset(path, v2.CenterCrop(50), features=features)
    assert warning in caplog.text if warning else not caplog.text
