"""recfeed.ray on a real cluster of two nodes, all on loopback."""

import os
import signal
import tempfile
import threading
import traceback
from pathlib import Path

# Ray reads these on import. Without the first, it finds its address through a public one.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")

import numpy as np
import pytest
import ray
import simplejpeg
from ray._private.node import Node
from ray.cluster_utils import Cluster
from s3_server import s3_server, upload

import framing
import recfeed
import recfeed.ray
import tars
from bench.file_server import FileServer
from manual import ROOT, run_page
from pictures import encode, noise, plain_png
from recfeed import transforms as T
from tfds_folders import write_splits

COUNT = 120
TASKS = {"override_num_blocks": 4}
BLOCK_BYTES = 16 << 10
JPEG = simplejpeg.encode_jpeg(np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8))


@pytest.fixture(scope="module", autouse=True)
def cluster():
    # Not under tmp_path, which is too long for a socket's name.
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_TMPDIR", folder)
        # This process asks cloud metadata servers even with the dashboard and statistics off.
        patch.setattr(Node, "start_api_server", lambda *args, **kwargs: None)
        nodes = Cluster()
        try:
            for _ in range(2):
                # A stated TPU count forestalls detection, which may ask a metadata server too.
                nodes.add_node(
                    node_ip_address="127.0.0.1", include_dashboard=False, resources={"TPU": 0}
                )
            ray.init(address=nodes.address)
            assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"] * 2
            context = ray.data.DataContext.get_current()
            context.target_max_block_size = BLOCK_BYTES
            context.enable_progress_bars = False
            yield
        finally:
            ray.shutdown()
            nodes.shutdown()


def example(number, image=JPEG):
    return recfeed.pack_example(
        {"image": image, "label": number, "pair": [0.5, number], "tags": [7] * (1 + number % 3)}
    )


def write(path, payloads, **options):
    with recfeed.Writer(path, **options) as writer:
        for payload in payloads:
            writer.write(payload)
    return path


@pytest.fixture
def files(tmp_path):
    return [
        write(tmp_path / "a.tfrecord", map(example, range(90))),
        write(tmp_path / "b.tfrecord", map(example, range(90, COUNT)), compression="gzip"),
    ]


def rows_of(dataset):
    return sorted(dataset.take_all(), key=lambda row: row["position"])


def test_each_record_comes_once_from_two_nodes_in_bounded_blocks(files):
    dataset = recfeed.ray.read_records(files, ray_options=TASKS).materialize()
    assert rows_of(dataset) == [{"position": n, "payload": example(n)} for n in range(COUNT)]
    blocks = [meta for bundle in dataset.iter_internal_ref_bundles() for meta in bundle.metadata]
    nodes = {getattr(block, "node_id", None) or block.exec_stats.node_id for block in blocks}
    assert len(nodes) == 2
    assert max(block.size_bytes for block in blocks) <= 2 * BLOCK_BYTES


def test_examples_share_one_inferred_schema(files):
    rows = rows_of(recfeed.ray.read_examples(files, ray_options=TASKS))
    assert [row["position"] for row in rows] == list(range(COUNT))
    for n, row in enumerate(rows):
        assert (row["image"], row["label"], list(row["pair"])) == (JPEG, n, [0.5, n])
        assert list(row["tags"]) == [7] * (1 + n % 3)


def test_chosen_images_equal_the_loaders(files):
    chosen = [3, 3, 50, 89, 100]
    rows = rows_of(recfeed.ray.read_images(files, T.Resize(16), indices=chosen, ray_options=TASKS))
    (batch,) = recfeed.ImageLoader(files, 5, T.Resize(16), indices=chosen)
    assert [row["label"] for row in rows] == [row["position"] for row in rows] == chosen
    np.testing.assert_array_equal([row["image"] for row in rows], batch.images)


def test_image_features_are_tensors_however_many_frames_there_are(tmp_path):
    frames = [noise(8, 8) + np.uint8(n) for n in range(3)]
    records = [
        recfeed.pack_example({"image": JPEG, "video": list(map(plain_png, frames[: 1 + n % 3]))})
        for n in range(12)
    ]
    path = write(tmp_path / "a.tfrecord", records)
    schema = {
        "image": recfeed.ImageFeature(T.Resize(4)),
        "video": recfeed.ImageFeature(frames="all"),
    }
    follower = {"video": recfeed.ImageFeature(frames=2, follows="image")}
    rows = rows_of(recfeed.ray.read_examples(path, schema, ray_options=TASKS))
    for n, row in enumerate(rows):
        assert row["image"].shape == (3, 4, 4)
        np.testing.assert_array_equal(row["video"].transpose(0, 2, 3, 1), frames[: 1 + n % 3])
    assert len(rows) == 12
    rows = rows_of(recfeed.ray.read_images(path, T.Resize(4), features=follower))
    assert {row["video"].shape for row in rows} == {(2, 3, 4, 4)}


def test_boxes_come_as_lists(tmp_path):
    sides = {"xmin": 0.25, "ymin": 0.0, "xmax": 0.5, "ymax": 1.0}
    box = {f"image/object/bbox/{side}": value for side, value in sides.items()}
    record = recfeed.pack_example({"image": JPEG, "image/object/class/label": 3, **box})
    path = write(tmp_path / "a.tfrecord", [record] * 8)
    rows = rows_of(recfeed.ray.read_images(path, T.Resize(16), boxes=True, ray_options=TASKS))
    found = [(row["boxes"], row["box_classes"]) for row in rows]
    assert found == [([[4, 0, 8, 16]], [3])] * 8


def test_a_worker_dies_in_mid_task(files, tmp_path):
    died = tmp_path / "died"

    def die_once(batch):
        if 20 in batch["position"] and not died.exists():
            died.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return batch

    dataset = recfeed.ray.read_images(files, T.RandomResizedCrop(32), ray_options=TASKS)
    calm = rows_of(dataset)
    retried = rows_of(dataset.map_batches(die_once, batch_size=None))  # Fused with the read.
    assert died.exists()
    assert [row["position"] for row in retried] == list(range(COUNT))
    np.testing.assert_array_equal([r["image"] for r in retried], [r["image"] for r in calm])
    # All records hold one picture, so tasks that shared their draws would repeat crops.
    assert len({row["image"].tobytes() for row in calm}) > 0.9 * COUNT


def test_damage_is_raised_with_its_place_or_skipped(files):
    offset = sum(len(example(n)) + 16 for n in range(70))
    with files[0].open("r+b") as file:
        file.seek(offset + 100)
        file.write(b"damage")
    with pytest.raises(recfeed.CorruptRecordError, match=f"record 70, offset {offset}") as caught:
        recfeed.ray.read_records(files, ray_options=TASKS).materialize()
    assert (caught.value.path, caught.value.offset) == (str(files[0]), offset)
    rows = rows_of(recfeed.ray.read_records(files, on_error="skip", ray_options=TASKS))
    assert [row["position"] for row in rows] == [n for n in range(COUNT) if n != 70]


def test_a_bad_image_is_raised_or_masked(tmp_path):
    records = (recfeed.pack_image_record(JPEG[:50] if n == 30 else JPEG, n) for n in range(40))
    path = write(tmp_path / "a.rec", records)
    with pytest.raises(recfeed.ImageDecodeError, match=r"a\.rec, record 30, offset \d+"):
        recfeed.ray.read_images(path, ray_options=TASKS).materialize()
    rows = rows_of(recfeed.ray.read_images(path, on_error="mask", ray_options=TASKS))
    assert [(row["label"], row["valid"]) for row in rows] == [
        (-100, False) if n == 30 else (n, True) for n in range(40)
    ]


def test_bad_arguments_are_refused_on_the_driver(files):
    with pytest.raises(TypeError, match="shuffle"):
        recfeed.ray.read_images(files, shuffle=True)
    for name in ("drop_last", "rank", "world_size"):
        with pytest.raises(TypeError, match=name):
            recfeed.ray.read_examples(files, **{name: 1})
    with pytest.raises(ValueError, match="on_error"):
        recfeed.ray.read_records(files, on_error="mask")
    with pytest.raises(ValueError, match="'position'"):
        recfeed.ray.read_examples(files, {"position": recfeed.Feature("int64")})


@pytest.fixture(params=["local", "http", "s3"])
def publish(request, tmp_path):
    """Gives the names at which files of `tmp_path` can be read, and the options that takes."""
    if request.param == "local":
        yield lambda paths: (paths, {})
    elif request.param == "http":
        with FileServer(tmp_path) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            server.token, root = "Basic bWU6SFVTSA==", server.url.replace("//", "//me:HUSH@")
            yield lambda paths: ([f"{root}/{path.name}?sig=HUSH" for path in paths], {})
            server.shutdown()
    else:
        with s3_server() as options:

            def publish(paths):
                root = upload(tmp_path, options)
                return [f"{root}/{path.name}" for path in paths], {"storage_options": options}

            yield publish


def numbered(number):
    return example(number, encode(np.full((8, 8, 3), number, np.uint8)))


def damaged_shards(folder):
    """Records 0 to 39, 40 to 59 in gzip, and 60 to 79. The checksums of 7 and 70 are wrong."""
    paths = [
        write(folder / "a.tfrecord", map(numbered, range(40))),
        write(folder / "b.tfrecord.gz", map(numbered, range(40, 60))),
        write(folder / "c.tfrecord", map(numbered, range(60, 80)), index=False),
    ]
    for path, number in ((paths[0], 7), (paths[2], 70)):
        payload = numbered(number)
        path.write_bytes(path.read_bytes().replace(payload, payload[::-1]))
    return paths


def read(kind, source, **options):
    """Each row's position, and the number that its content stands for, or None if masked."""
    rows = rows_of(getattr(recfeed.ray, f"read_{kind}")(source, ray_options=TASKS, **options))
    if kind == "records":
        numbers = {numbered(n): n for n in range(80)}
        return [(row["position"], numbers[row["payload"]]) for row in rows]
    if kind == "images":
        assert all((row["image"] == max(row["label"], 0)).all() for row in rows)
    return [(row["position"], row["label"] if row.get("valid", True) else None) for row in rows]


@pytest.mark.parametrize("kind", ["records", "images"])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_sliced_split_counts_its_records_from_zero(tmp_path, kind, compressed):
    frames = [framing.tfrecord(numbered(number)) for number in range(80)]
    write_splits(tmp_path, {"train": [frames[:30], frames[30:60], frames[60:]]}, compressed)
    rows = read(kind, tmp_path, split="train[20:70]+train[22:33]")
    assert rows == list(enumerate([*range(20, 70), *range(22, 33)]))


@pytest.mark.parametrize("kind", ["records", "examples", "images"])
def test_every_source_and_policy_gives_each_record_once(tmp_path, publish, kind):
    whole = write(tmp_path / "whole.tfrecord", map(numbered, range(50)))
    (single, *shards), options = publish([whole, *damaged_shards(tmp_path)])
    sound = [(n, n) for n in range(80) if n not in (7, 70)]
    assert read(kind, single, **options) == [(n, n) for n in range(50)]
    assert read(kind, shards[1], **options) == [(n, 40 + n) for n in range(20)]
    assert read(kind, shards, on_error="skip", **options) == sound
    with pytest.raises(recfeed.CorruptRecordError, match=r"c\.tfrecord, record 30,") as caught:
        read(kind, shards[1:], **options)
    assert "HUSH" not in "".join(traceback.format_exception(caught.value))
    if kind == "records":
        return
    masked = read(kind, shards, on_error="mask", **options)
    assert masked == [(n, None if n in (7, 70) else n) for n in range(80)]
    replaced = read(kind, shards, on_error="replace", **options)
    assert (len(replaced), sorted(set(replaced))) == (80, sound)
    chosen = read(kind, shards, on_error="skip", indices=[79, 3, 7, 41, 3, 39, 60], **options)
    assert chosen == [(n, n) for n in (3, 3, 39, 41, 60, 79)]


@pytest.mark.parametrize("indices", [None, [0, 2, 5]])
def test_a_task_of_only_bad_records_agrees_with_the_others(tmp_path, publish, indices):
    bodies = [b"" if n == 2 else JPEG for n in range(6)]
    records = [
        recfeed.pack_image_record(body or bytes(len(JPEG)), [n, n] if body else n)
        for n, body in enumerate(bodies)
    ]
    source, options = publish([write(tmp_path / "a.rec", records)])
    options |= {"on_error": "skip", "indices": indices, "ray_options": {"override_num_blocks": 12}}
    rows = rows_of(recfeed.ray.read_images(source, **options))
    assert [list(row["label"]) for row in rows] == [[n, n] for n in indices or range(6) if n != 2]


def test_ray_is_told_the_files_without_their_secrets(files, publish):
    source, options = publish(files)
    dataset = recfeed.ray.read_records(source, **options)
    assert {Path(name).name for name in dataset.input_files()} == {path.name for path in files}
    assert "HUSH" not in f"{dataset.input_files()} {dataset} {dataset.materialize().stats()}"


def test_a_file_that_changed_since_the_driver_read_it_is_refused(files):
    dataset = recfeed.ray.read_records(files, on_error="skip", ray_options=TASKS)
    write(files[1], map(example, range(5)), compression="gzip")
    with pytest.raises(OSError, match="has changed since it was opened"):
        dataset.materialize()


def test_the_seed_decides_the_draws(files):
    def crops(seed):
        dataset = recfeed.ray.read_images(files, T.RandomCrop(8), seed=seed, ray_options=TASKS)
        return [row["image"].tobytes() for row in rows_of(dataset)]

    assert crops(1) == crops(1) != crops(2)


def test_max_errors_counts_within_each_task(tmp_path):
    shards = damaged_shards(tmp_path)
    assert len(read("records", shards, on_error="skip", max_errors=1)) == 78
    with pytest.raises(recfeed.CorruptRecordError):
        read("records", shards, on_error="skip", max_errors=0)


def test_the_manuals_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_page(ROOT / "docs/ray.md")["batch"]["image"].shape == (12, 3, 224, 224)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transform": T.Views([[], []])}, "cannot be used in Ray"),
        ({"transform": [T.ToTensor(), T.MixUp(num_classes=9)]}, "cannot be used in Ray"),
        ({"repeats": 2}, "repeats"),
    ],
)
def test_what_works_on_whole_batches_or_epochs_is_refused(files, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        recfeed.ray.read_images(files, **options)


def test_stored_values_raw_pixels_and_cut_jpegs(tmp_path):
    depth, picture = noise(32, 32, 1).astype(np.uint16) * 257, noise(32, 32)
    size = {"height": 32, "width": 32, "depth": 3}
    deep = framing.write_images(tmp_path, "recordio", [plain_png(depth)])
    images = picture.tobytes(), JPEG[:-100]
    payloads = [framing.example({"image": each} | size) for each in images]
    mixed = framing.write(tmp_path, "tfrecord", payloads)
    options = {"layout": "NHWC", "mode": "stored", "strict": False}
    [row] = recfeed.ray.read_images(deep, **options).take_all()
    assert (row["image"].dtype, row["image"].tolist()) == (np.uint16, depth.tolist())
    rows = {r["position"]: r["image"] for r in recfeed.ray.read_images(mixed, **options).take_all()}
    assert np.array_equal(rows[0], picture)
    assert np.array_equal(rows[1], recfeed.decode_image(images[1], strict=False))


def test_tar_shards(tmp_path):
    samples = [{"jpg": JPEG, "cls": b"%d" % i, "txt": b"pet %d" % i} for i in range(20)]
    for number in range(2):
        tars.write(tmp_path / f"{number}.tar", samples[10 * number :][:10])
    source, caption = f"{tmp_path}/{{0..1}}.tar", {"txt": recfeed.Feature("bytes")}
    rows = recfeed.ray.read_images(source, features=caption, ray_options=TASKS).take_all()
    assert sorted((row["label"], row["txt"]) for row in rows) == [
        (i, b"pet %d" % i) for i in range(20)
    ]
    rows = recfeed.ray.read_examples(source, ray_options=TASKS).take_all()
    assert sorted(row["__key__"] for row in rows) == sorted([b"%04d" % i for i in range(10)] * 2)
