"""What each release stored still opens, and gives what it gave.

tests/released/ has a folder for each release, and nothing in one may be changed.
"""

import shutil

import numpy as np

import recfeed
from released import jobs, loaders
from released.pins import Release, each_file, each_name, each_pin, each_release

PLAIN_AND_LOCAL = ("plain,", "sharded,", "folders,")


@each_pin("epochs")
def test_a_saved_state_goes_on_with_the_same_batches(release, name):
    expected = release.expected["epochs"][name]
    loader = jobs.loader(release.folder, *name.split(", "))
    loader.load_state_dict(expected["state"])
    assert loader.state_dict() == expected["state"]
    assert jobs.outline(loader) == expected["rest"]


@each_pin("epochs", lambda name: name.startswith(PLAIN_AND_LOCAL))
def test_plain_local_files_keep_their_order_and_draws(release, name):
    expected = release.expected["epochs"][name]
    loader = jobs.loader(release.folder, *name.split(", "), seed=7)
    loader.set_epoch(2)
    assert jobs.outline(loader) == expected["first"] + expected["rest"]
    assert jobs.outline(loader) == expected["next epoch"]


@each_pin("loaders")
def test_every_kind_of_loader_resumes_from_a_saved_state(release, name):
    expected = release.expected["loaders"][name]
    loader = loaders.EXACT[name](release.folder, seed=0)
    loader.load_state_dict(expected["state"])
    assert loader.state_dict() == expected["state"]
    assert loaders.outline(loader) == expected["rest"]


@each_pin("loaders")
def test_every_kind_of_loader_keeps_its_order_and_draws(release, name):
    expected = release.expected["loaders"][name]
    loader = loaders.EXACT[name](release.folder)
    assert loaders.outline(loader) == expected["first"] + expected["rest"]
    assert loaders.outline(loader) == expected["next epoch"]


@each_file("batches/*.npz")
def test_mixing_noise_and_boxes_make_the_same_draws(release, name):
    make = loaders.CLOSE[name.removesuffix(".npz").replace("-", " ")]
    found = loaders.joined(make(release.folder))
    with np.load(release.folder / "batches" / name) as expected:
        assert {key: found[key].dtype for key in found} == {k: expected[k].dtype for k in expected}
        for key, values in found.items():
            tolerance = {"uint8": 2, "float32": 1e-4}.get(values.dtype.name, 0)
            np.testing.assert_allclose(
                values.astype(float), expected[key], 0, tolerance, err_msg=key
            )


@each_release()
def test_image_record_iter_keeps_its_order_and_draws(release):
    assert jobs.record_iter(release.folder) == release.expected["record iter"]


@each_release("drawn alone")
def test_images_outside_loaders_keep_their_draws(release):
    assert jobs.drawn_alone(release.folder) == release.expected["drawn alone"]
    assert jobs.drawn_in_examples(release.folder) == release.expected["drawn in examples"]


@each_release("packed in order")
def test_pack_shuffles_in_the_same_order(release, tmp_path):
    assert jobs.packed_in_order(release.folder, tmp_path) == release.expected["packed in order"]


@each_pin("splits")
def test_a_slice_takes_the_same_records(release, name):
    assert jobs.sliced(release.folder, name) == release.expected["splits"][name]


@each_pin("decoded")
def test_decoded_pixels(release, name):
    assert jobs.decoded(release.folder, name) == release.expected["decoded"][name]


@each_pin("exact")
def test_transforms_that_resize_nothing_give_the_same_pixels(release, name):
    for transform in (jobs.EXACT[name], release.unpickled("transforms")[name]):
        pixels = jobs.transformed(release.folder, transform)
        assert jobs.digest(pixels) == release.expected["exact"][name]


@each_name(Release.resized_names)
def test_transforms_that_resize_make_the_same_draws(release, name):
    expected = np.load(release.folder / "resized.npz")[name].astype(int)
    for transform in (jobs.RESIZED[name], release.unpickled("transforms")[name]):
        assert np.abs(jobs.transformed(release.folder, transform) - expected).max() <= 2


@each_release()
def test_pickled_transforms_and_features_equal_new_ones(release):
    new = jobs.EXACT | jobs.RESIZED
    names = [*release.expected["exact"], *release.resized_names()]
    assert release.unpickled("transforms") == {name: new[name] for name in names}
    features = release.unpickled("features")
    assert len(features) >= 4
    assert features == jobs.FEATURES[: len(features)]
    schema = release.unpickled("schema")
    assert schema == {"image": recfeed.Feature("bytes"), "label": recfeed.Feature("int64")}
    assert eval(repr(schema)) == schema


@each_release("loaders")
def test_pickled_views_mixing_and_declared_schemas_equal_new_ones(release):
    transforms = release.unpickled("of-batches")
    assert len(transforms) >= 4
    assert transforms == jobs.OF_BATCHES[: len(transforms)]
    declared = recfeed.open(release.folder / "tfds", split="all").declared_schema()
    assert release.unpickled("declared") == declared


@each_release("loaders")
def test_pickled_loaders_and_datasets_go_on_as_they_did(release, monkeypatch):
    monkeypatch.chdir(release.folder)  # The pickles name their files by /proc/self/cwd.
    for name, loader in release.unpickled("loaders").items():
        expected = release.expected["loaders"][name]
        assert loader.state_dict() == expected["state"], name
        assert loaders.outline(loader) == expected["first"] + expected["rest"], name
        assert loaders.outline(loader) == expected["next epoch"], name
    for old, new in zip(release.unpickled("datasets"), jobs.datasets(release.folder), strict=False):
        assert [old[position] for position in range(len(old))] == list(new)


@each_release()
def test_pickled_exceptions_keep_their_classes_and_places(release):
    found = release.unpickled("exceptions")
    assert list(map(jobs.describe_exception, found)) == release.expected["exceptions"]
    assert str(found[0]) == "a.rec, record 3, offset 120: why"


@each_file("*.rfindex")
def test_an_entry_of_index_dir_is_used_as_it_is(release, name, tmp_path):
    entry = release.folder / name
    data = jobs.copy_for_indexing(entry.with_suffix(""), tmp_path)
    kept = shutil.copyfile(entry, tmp_path / jobs.index_entry_name(data))
    inode = kept.stat().st_ino
    dataset = recfeed.open(data, index_dir=tmp_path)
    assert [dataset[i] for i in range(len(dataset))] == list(recfeed.open(entry.with_suffix("")))
    assert (list(tmp_path.glob("*.rfindex")), kept.stat().st_ino) == ([kept], inode)


@each_file("steps/*")
def test_an_entry_for_steps_is_used_as_it_is(release, name, tmp_path):
    entry = release.folder / "steps" / name
    original = release.folder / entry.stem
    data = jobs.copy_for_indexing(original, tmp_path)
    kept = shutil.copyfile(entry, tmp_path / jobs.index_entry_name(data, entry.suffix))
    inode = kept.stat().st_ino
    batches = loaders.outline(loaders.indexing_steps(data, tmp_path))
    assert batches == loaders.outline(loaders.indexing_steps(original))
    assert (list(tmp_path.glob("*.steps-*")), kept.stat().st_ino) == ([kept], inode)


@each_release()
def test_indexes_keys_and_class_names(release, caplog):
    assert recfeed.ImageLoader(release.folder / "named.rec", 1).classes == ["cat", "dog", "emu"]
    dataset = recfeed.open(release.folder / "plain.rec")
    assert (len(dataset), dataset.by_key(103)) == (26, dataset[3])
    assert len(recfeed.open(release.folder / "sharded.tfrecord@3")) == 26
    assert "index" not in caplog.text


@each_release("loaders")
def test_class_names_of_tar_shards_and_tfds(release):
    for source, split in [("named@2.tar.gz", None), ("tfds", "train")]:
        loader = recfeed.ImageLoader(release.folder / source, 1, split=split)
        assert loader.classes == ["cat", "dog", "emu"]
