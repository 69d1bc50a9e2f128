"""`ImageFeature`: single images, frames, raw pixels, errors and memory."""

import pickle
import time

import numpy as np
import pytest

import recfeed
from framing import entry, example, feature, field, tile, write
from pictures import encode, noise, plain_png, scene
from recfeed import Feature, ImageFeature
from recfeed import transforms as T
from recfeed._fields.recipe import Recipe
from recfeed._fields.schema_fields import fields_of

RANDOM = [T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.ColorJitter(0.4, hue=0.2)]
PICTURE = encode(scene(40, 56), "JPEG")


@pytest.fixture
def records(tmp_path):
    def write_them(*examples):
        payloads = [each if isinstance(each, bytes) else example(each) for each in examples]
        return write(tmp_path, "tfrecord", payloads)

    return write_them


def only_batch(path, schema, **options):
    [batch] = recfeed.ExampleLoader(path, 16, schema, **options)
    return batch


def decoded(data, **options):
    return recfeed.decode_image(data, **options).transpose(2, 0, 1)


def levels(frames):
    return frames[..., 0, 0, 0].tolist()


def video(*frame_levels, size=(8, 8)):
    return {"video": [tile(level, size) for level in frame_levels]}


class TestTheValue:
    @pytest.mark.parametrize(
        "value",
        [
            ImageFeature(),
            ImageFeature(T.Resize(9, T.InterpolationMode.BICUBIC), frames="all", mode="gray"),
            ImageFeature([T.RandomApply([T.Pad(2)]), [T.ToTensor()]], frames=3, shape=(4, 5)),
            ImageFeature(mode="stored", follows='a "b"', fill=65535),
            ImageFeature(follows="a", fill=np.array([1, 2, 3])),
        ],
        ids=repr,
    )
    def test_pickles_hashes_and_prints_as_python(self, value):
        copies = pickle.loads(pickle.dumps(value)), eval(repr(value), {"recfeed": recfeed})
        assert {value, *copies} == {value}
        with pytest.raises(AttributeError):
            value.mode = "bgr"

    def test_a_later_change_to_a_list_is_not_seen(self):
        steps = [T.Resize(4)]
        value = ImageFeature(steps)
        steps.append(T.ToTensor())
        assert value == ImageFeature([T.Resize(4)]) != ImageFeature(steps)

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            ({"transform": T.Views([[], []])}, "Views"),
            ({"transform": [T.ToTensor(), T.MixUp(num_classes=2)]}, "MixUp"),
            ({"transform": len}, "cannot compile"),
            ({"transform": T.ColorJitter(0.5), "mode": "stored"}, "changes colours"),
            ({"mode": "cmyk"}, "mode"),
            ({"frames": 0}, "frames"),
            ({"frames": "every"}, "frames"),
            ({"frames": True}, "frames"),
            ({"shape": (3, 32, 32)}, "channels, which come last"),
            ({"follows": ImageFeature()}, "name of a feature"),
            ({"fill": 255}, "follows another"),
            ({"follows": "a", "fill": 256}, "outside 0..255"),
            ({"follows": "a", "fill": -1, "mode": "stored"}, "outside 0..65535"),
        ],
    )
    def test_bad_arguments_are_refused(self, arguments, message):
        with pytest.raises((TypeError, ValueError), match=message):
            ImageFeature(**arguments)


@pytest.mark.parametrize("mode", ["rgb", "bgr", "gray", "rgba", "stored"])
@pytest.mark.parametrize("transform", [None, [T.Resize(20), T.CenterCrop(17), T.ToTensor()]])
def test_every_reader_gives_the_pixels_of_decode_image(records, mode, transform):
    path = records(*[{"image": tile(1), "left": PICTURE, "label": 3}] * 2)
    schema = {"left": ImageFeature(transform, mode=mode), "label": Feature("int64")}
    [beside] = recfeed.ImageLoader(path, 2, features=schema, layout="NHWC")
    data = recfeed.open(path)
    expected = decoded(PICTURE, mode=mode, transform=transform)
    for found in (
        only_batch(path, schema)["left"][1],
        beside["left"][1],
        next(data.examples(schema))["left"],
        next(data.sequence_examples(schema))[0]["left"],
    ):
        assert found.dtype == expected.dtype
        assert np.allclose(found, expected, atol=1e-6)


def test_depths_keep_sixteen_bits(records):
    depths = [noise(5, 6, 1).astype(np.uint16) * scale for scale in (251, 3)]
    path = records({"depth": list(map(plain_png, depths))})
    found = only_batch(path, {"depth": ImageFeature(mode="stored", frames=2)})["depth"]
    assert found.dtype == np.uint16
    assert np.array_equal(found[0], np.transpose(depths, (0, 3, 1, 2)))


class TestDraws:
    def test_features_draw_apart_and_frames_together(self, records):
        other = encode(recfeed.decode_image(PICTURE))  # The same pixels in other bytes.
        path = records(*[{"a": [PICTURE, other], "b": [PICTURE, other]}] * 2)
        batch = only_batch(path, dict.fromkeys("ab", ImageFeature(RANDOM, frames=2)))
        assert np.array_equal(batch["a"][:, 0], batch["a"][:, 1])
        assert len({each[0].tobytes() for key in "ab" for each in batch[key]}) == 4

    def test_the_rest_of_the_schema_changes_no_draw(self, records):
        path = records(*[dict.fromkeys(["image", "a", "b"], PICTURE)] * 3)
        one = ImageFeature(RANDOM)
        [plain] = recfeed.ImageLoader(path, 3, RANDOM)
        [batch] = recfeed.ImageLoader(path, 3, RANDOM, features={"b": one, "a": one, "image": one})
        assert np.array_equal(batch.images, plain.images)
        assert not np.array_equal(batch["image"], batch.images)
        assert np.array_equal(batch["a"], only_batch(path, {"a": one})["a"])

    def test_the_draws_are_those_that_saved_state_relies_on(self, records):
        ramp = encode(np.arange(256, dtype=np.uint8).reshape(16, 16))
        batch = only_batch(records(*[{"a": ramp}] * 4), {"a": ImageFeature(T.RandomCrop(1))})
        assert levels(batch["a"]) == [57, 134, 178, 99]

    def test_examples_draw_for_each_record_and_alike_in_each_pass(self, records):
        data = recfeed.open(records(*[{"a": PICTURE}] * 3))
        first, second = (
            [each["a"].tobytes() for each in data.examples({"a": ImageFeature(RANDOM)})]
            for _ in range(2)
        )
        assert (first, len(set(first))) == (second, 3)

    def test_a_single_row_draws_from_its_key(self):
        recipe = Recipe("example", fields_of({"a": ImageFeature(RANDOM)}), 100)
        rows = [recipe.make_row(example({"a": PICTURE}), key=key)[0] for key in (1, 1, 2**64 - 1)]
        assert np.array_equal(rows[0], rows[1])
        assert not np.array_equal(rows[0], rows[2])

    def test_later_epochs_jump_to_the_same_pixels(self, records):
        frames = [encode(noise(160 + i, 200)[:160], "JPEG") for i in range(3)]
        path = records(*[{"a": frames, "b": frames[::-1]}] * 2)
        crop = T.RandomCrop(40)
        schema = {"a": ImageFeature(crop, frames=3), "b": ImageFeature(crop, frames="all")}
        warm = recfeed.ExampleLoader(path, 2, schema)
        for epoch in range(3):
            cold = recfeed.ExampleLoader(path, 2, schema)
            cold.set_epoch(epoch)
            [found], [expected] = warm, cold
            assert np.array_equal(found["a"], expected["a"])
            assert np.array_equal(found["b"].values, expected["b"].values)


class TestFrames:
    def test_the_first_are_taken_and_the_last_is_repeated(self, records):
        path = records(video(1, 2, 3, 4), video(5, 6), video(7), video(8, 8, 9))
        frames = only_batch(path, {"video": ImageFeature(frames=3)})["video"]
        assert frames.shape == (4, 3, 3, 8, 8)
        assert levels(frames) == [[1, 2, 3], [5, 6, 6], [7, 7, 7], [8, 8, 9]]
        assert only_batch(path, {"video": ImageFeature(frames=1)})["video"].shape == (4, 1, 3, 8, 8)

    def test_a_bad_frame_that_is_not_taken_does_no_harm(self, records):
        path = records({"video": [tile(1), b"bad"]})
        assert levels(only_batch(path, {"video": ImageFeature(frames=1)})["video"]) == [[1]]

    @pytest.mark.parametrize(
        ("policy", "offsets"), [("skip", [0, 2, 2, 5]), ("mask", [0, 2, 2, 2, 5])]
    )
    def test_all_gives_ragged_rows(self, records, policy, offsets):
        empty = field(1, entry("video", field(1, b"")))
        path = records(video(1, 2), {"video": [tile(9), b"bad"]}, empty, video(3, 4, 5))
        schema = {"video": ImageFeature(T.Resize(4), frames="all")}
        frames = only_batch(path, schema, on_error=policy)["video"]
        assert (frames.values.shape, frames.offsets.tolist()) == ((5, 3, 4, 4), offsets)
        assert levels(frames.values) == [1, 2, 3, 4, 5]
        rows = recfeed.open(path, on_error="skip").examples(schema)
        assert [levels(row["video"]) for row in rows] == [[1, 2], [], [3, 4, 5]]

    def test_a_batch_of_no_frames_has_the_usual_shape(self, records):
        path = records(video(1), field(1, entry("video", field(1, b""))))
        _, batch = recfeed.ExampleLoader(path, 1, {"video": ImageFeature(frames="all")})
        assert batch["video"].values.shape == (0, 3, 8, 8)

    def test_a_feature_list_gives_frames(self, records):
        steps = b"".join(field(1, feature([tile(level)])) for level in (4, 5, 6))
        path = records(example({"label": 1}) + field(2, entry("video", steps)))
        assert levels(only_batch(path, {"video": ImageFeature(frames=2)})["video"]) == [[4, 5]]
        frames = only_batch(path, {"video": ImageFeature(frames="all")})["video"]
        assert levels(frames.values) == [4, 5, 6]

    def test_a_step_without_its_frame_is_a_bad_sample(self, records):
        steps = b"".join(field(1, feature(each)) for each in (tile(4), None, tile(6)))
        with pytest.raises(recfeed.SchemaError, match=r"'video' .*step 1"):
            only_batch(records(field(2, entry("video", steps))), {"video": ImageFeature(frames=2)})

    def test_frames_of_several_sizes_can_be_resized(self, records):
        path = records({"video": [tile(1), tile(2, (5, 30))]})
        schema = {"video": ImageFeature(T.Resize((4, 4)), frames=2)}
        assert levels(only_batch(path, schema)["video"]) == [[1, 2]]

    @pytest.mark.parametrize(
        ("shape", "mode"), [((4, 6, 3), "rgb"), ((4, 6), "gray"), ((4, 6, 2), "stored")]
    )
    def test_raw_pixels_are_never_taken_for_a_file(self, records, shape, mode):
        pixels = np.stack([noise(*(*shape, 1)[:3]), 255 - noise(*(*shape, 1)[:3])])
        pixels.flat[:6] = list(b"GIF89a")
        path = records({"video": [frame.tobytes() for frame in pixels]})
        batch = only_batch(path, {"video": ImageFeature(mode=mode, frames=2, shape=shape)})
        assert np.array_equal(batch["video"][0], pixels.transpose(0, 3, 1, 2))


@pytest.mark.parametrize("frames", [None, 2, "all"])
class TestSizes:
    def test_each_batch_may_have_its_own(self, records, frames):
        path = records(video(1), video(2), {"video": b"bad"}, video(3, size=(5, 5)))
        schema = {"video": ImageFeature(frames=frames)}
        _, batch = recfeed.ExampleLoader(path, 2, schema, on_error="mask")
        found = batch["video"].values if frames == "all" else batch["video"]
        assert found.shape[-2:] == (5, 5)
        assert levels(found) == {None: [0, 3], 2: [[0, 0], [3, 3]], "all": [3]}[frames]

    def test_a_difference_within_a_batch_names_the_feature(self, records, frames):
        path = records(video(1), video(3, size=(5, 5)))
        with pytest.raises(recfeed.SchemaError, match=r"'video': .* 5x5, .* 8x8") as caught:
            only_batch(path, {"video": ImageFeature(frames=frames)})
        assert caught.value.record == 1

    def test_a_row_that_pads_a_rank_may_have_another(self, records, frames):
        path = records(video(1), video(2, size=(5, 5)), video(3))
        batch = only_batch(path, {"video": ImageFeature(frames=frames)}, rank=1, world_size=2)
        found = batch["video"].values if frames == "all" else batch["video"]
        assert batch.valid.tolist() == [True, False]
        assert levels(found) == {None: [2, 0], 2: [[2, 2], [0, 0]], "all": [2]}[frames]


@pytest.mark.parametrize(
    ("value", "options", "error", "message"),
    [
        (b"<html>", {}, recfeed.ImageDecodeError, "'video': found HTML"),
        ([tile(1), PICTURE[:400]], {"frames": 3}, recfeed.ImageDecodeError, "'video', frame 1: "),
        ([tile(1), tile(1), b""], {"frames": "all"}, recfeed.ImageDecodeError, "frame 2: .*empty"),
        ([tile(1), PICTURE], {"frames": 2}, recfeed.SchemaError, "frame 1: .*56x40.*8x8"),
        (
            [tile(1), plain_png(noise(8, 8, 2))],
            {"frames": 2, "mode": "stored"},
            recfeed.SchemaError,
            "frame 1: .*2 x uint8",
        ),
        (bytes(47), {"shape": (4, 4, 3)}, recfeed.ImageDecodeError, "'video': .*47 bytes"),
        ([tile(1)] * 2, {}, recfeed.SchemaError, "'video' holds 2 strings.*frames="),
        (7, {}, recfeed.SchemaError, "'video' is stored as int64"),
        (None, {"frames": "all"}, recfeed.SchemaError, "'video' is missing.*other"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame_is_one_bad_sample(records, value, options, error, message):
    good = {"video": bytes(48) if "shape" in options else tile(1)}
    path = records(good, {"other": 1} if value is None else {"video": value}, good)
    schema = {"video": ImageFeature(**options)}
    with pytest.raises(error, match=message) as caught:
        only_batch(path, schema)
    assert caught.value.record == 1
    assert only_batch(path, schema, on_error="skip").indices.tolist() == [0, 2]
    with pytest.raises(error, match=message):
        list(recfeed.open(path).examples(schema))


def test_an_image_loaders_limits_hold_for_its_features(records):
    cut = encode(noise(64, 64), "JPEG")[:-300]
    path = records({"image": tile(1), "a": [cut, encode(noise(64, 64), "JPEG")]})
    schema = {"a": ImageFeature(frames=2)}
    with pytest.raises(recfeed.LimitError, match=r"'a', frame 0: .*max_pixels"):
        list(recfeed.ImageLoader(path, 1, features=schema, max_pixels=100, strict=False))
    loader = recfeed.ImageLoader(path, 1, features=schema, strict=False)
    assert (len(list(loader)), loader.stats.completed_images) == (1, 1)


def test_bfloat16_needs_a_loader_of_tensors(records):
    path = records({"image": tile(1), "a": tile(255)})
    schema = {"a": ImageFeature(T.ToDtype("bfloat16", scale=True))}
    for kind, name in (recfeed.ExampleLoader, "schema"), (recfeed.ImageLoader, "features"):
        with pytest.raises(ValueError, match="NumPy has no bfloat16"):
            kind(path, 1, **{name: schema})
        [batch] = type("Tensors", (kind,), {"_gives_tensors": True})(path, 1, **{name: schema})
        assert levels(batch["a"]) == [0x3F80]


def test_rare_formats_go_through_pillow(records):
    path = records({"video": [encode(noise(6, 6), kind) for kind in ("BMP", "TIFF", "PPM")]})
    schema = {"video": ImageFeature(frames=3)}
    for frames in (
        only_batch(path, schema)["video"][0],
        next(recfeed.open(path).examples(schema))["video"],
    ):
        assert (frames == noise(6, 6).transpose(2, 0, 1)).all()


def test_close_does_not_wait_for_the_rest_of_a_clip(records):
    large = [
        encode(np.full((2000, 2000), level, np.uint8), "WEBP", lossless=True) for level in (0, 1)
    ]
    path = records(video(1), {"video": large * 5000})  # Minutes of decoding.
    schema = {"video": ImageFeature(T.Resize((4, 4)), frames="all")}
    loader = recfeed.ExampleLoader(path, 1, schema, threads=2)
    batches = iter(loader)
    next(batches)
    time.sleep(0.1)  # By now a thread is within the clip.
    start = time.process_time()
    loader.close()
    assert time.process_time() - start < 10


class TestMemory:
    LARGE = tuple(encode(np.full((600, 600), level, np.uint8)) for level in (0, 1))

    @pytest.mark.parametrize("frames", [100, "all"])
    def test_a_batch_that_cannot_fit_is_refused_at_once(self, records, frames):
        path = records({"video": list(self.LARGE) * 50})
        with pytest.raises(recfeed.LimitError, match="this loader needs"):
            recfeed.ExampleLoader(
                path, 1, {"video": ImageFeature(frames=frames)}, memory_limit="64MiB"
            )

    def test_a_later_record_cannot_pass_the_limit(self, records):
        path = records(*[video(1)] * 8, {"video": list(self.LARGE) * 50})
        loader = recfeed.ExampleLoader(
            path, 8, {"video": ImageFeature(frames="all")}, memory_limit="16MiB"
        )
        batches = iter(loader)
        next(batches)
        with pytest.raises(
            recfeed.LimitError, match=r"'video'.*memory_limit.*100 frames of 600x600"
        ):
            next(batches)

    def test_frames_share_their_scratch(self, records):
        path = records(*[{"video": list(self.LARGE) * 15}] * 2)
        turn = [T.RandomVerticalFlip(1), T.Resize(4)]  # This holds each frame whole.
        loader = recfeed.ExampleLoader(
            path, 1, {"video": ImageFeature(turn, frames="all")}, threads=1
        )
        for batch in loader:
            assert levels(batch["video"].values) == [0, 1] * 15
            assert loader.stats.memory_bytes < 6 << 20

    def test_outside_a_loader_a_small_record_cannot_claim_any_amount(self, records):
        path = records({"video": [self.LARGE[0], *[b""] * 5000]})
        with pytest.raises(recfeed.LimitError, match="5001 frames of 600x600"):
            next(recfeed.open(path).examples({"video": ImageFeature(frames="all")}))
