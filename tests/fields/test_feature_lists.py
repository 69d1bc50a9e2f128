"""A SequenceExample's feature lists as columns."""

import numpy as np
import pytest

import recfeed
from framing import entry, example, feature, feature_lists, field, tile, write
from recfeed import ExampleLoader, Feature

NO_NUMBERS = np.zeros(0, int)


def load(tmp_path, payloads, wanted, **options):
    path = write(tmp_path, "tfrecord", payloads)
    [batch] = ExampleLoader(path, len(payloads), {"x": wanted}, **options)
    return batch["x"]


def rows_of(column):
    if isinstance(column, recfeed.Ragged):
        return [row.tolist() for row in np.split(column.values, column.offsets[1:-1])]
    return column.tolist()


@pytest.mark.parametrize(
    ("steps", "wanted", "expected"),
    [
        ([1, 300, -2], Feature("int16", (None,)), [1, 300, -2]),
        ([[1, 2], [3, 4]], Feature("int64", (None, 2)), [[1, 2], [3, 4]]),
        ([[1, 2], [3, 4]], Feature("uint8", (2, 1, 2)), [[[1, 2]], [[3, 4]]]),
        ([-1], Feature("uint64"), 2**64 - 1),
        ([[0.5] * 5000] * 2, Feature("float64", (None, 5000)), [[0.5] * 5000] * 2),
        ([0.5, 1.5], Feature("float32", (2,)), [0.5, 1.5]),
        ([b"a", b"", b"c"], Feature("bytes", (None,)), [b"a", b"", b"c"]),
        ([[b"a", b"b"]], Feature("bytes", (1, 2)), [[b"a", b"b"]]),
        ([b"only"], Feature("bytes"), b"only"),
        ([b"\1\2", [b"\3", b"\4"]], Feature("uint8", (None, 2), raw=True), [[1, 2], [3, 4]]),
        ([b"\1\2", b"\3\0"], Feature("uint16", (2,), raw=True), [513, 3]),
        ([], Feature("float32", (None, 3)), []),
        ([], Feature("bytes", (None,)), []),
        ([None, NO_NUMBERS], Feature("int64", (2, 0)), [[], []]),
    ],
)
def test_the_first_side_counts_steps(tmp_path, steps, wanted, expected):
    payload = example({"id": 1}) + feature_lists({"other": [b"?"], "x": steps})
    assert rows_of(load(tmp_path, [payload] * 2, wanted)) == [expected] * 2
    [parsed] = next(recfeed.open(tmp_path / "data.tfrecord").examples({"x": wanted})).values()
    assert (parsed if wanted.dtype == "bytes" else parsed.tolist()) == expected


@pytest.mark.parametrize(
    ("steps", "wanted", "message"),
    [
        ([[1, 2], [3, 4, 5, 6]], Feature("int64", (None, 3)), "2 values in step 0.*needs 3"),
        ([[1, 2], [3, 4, 5, 6]], Feature("int64", (None, 2)), "4 values in step 1"),
        ([[1, 2, 3], [4, 5, 6]], Feature("int64", (3, 2)), "3 values in step 0"),
        ([[1, 2, 3]], Feature("int64", (3,)), "3 values in step 0"),
        ([1, [2, 3]], Feature("int64", (None,)), "2 values in step 1"),
        ([1, NO_NUMBERS, 2], Feature("int64", (None,)), "0 values in step 1"),
        ([1, None], Feature("int64", (None,)), "0 values in step 1"),
        ([None], Feature("int64", (None,)), "0 values in step 0"),
        ([[b"a", b"b"], None], Feature("bytes", (2,)), "2 values in step 0"),
        ([b"abc", b"d"], Feature("uint8", (None, 2), raw=True), "3 bytes in step 0"),
        ([1, 2, 3], Feature("int64", (2,)), "3 steps, and its shape needs 2"),
        ([], Feature("int64"), "0 steps, and its shape needs 1"),
        ([1, None, 0.5], Feature("int64", (None,)), "float32 in step 2, and as int64"),
        ([b"ab"], Feature("uint8", (None, 2)), "raw=True"),
        ([1, 300], Feature("uint8", (None,)), "holds 300"),
    ],
)
def test_steps_are_never_regrouped(tmp_path, steps, wanted, message):
    payload = example({"id": 1}) + feature_lists({"x": steps})
    listing = "the record has 'id'; its feature lists are 'x'$"
    with pytest.raises(recfeed.SchemaError, match=f"'x' .*{message}.*{listing}"):
        load(tmp_path, [payload], wanted)


def test_each_record_is_searched_context_first(tmp_path):
    lists = feature_lists({"x": [7, 8]})
    payloads = [example({"x": 1}) + lists, lists, example({"x": None}) + lists, example({"x": 2})]
    payloads += [example({"x": NO_NUMBERS}) + lists, feature_lists({"y": [1]}), lists]
    column = load(tmp_path, payloads, Feature("int64", (None,)), on_error="skip", threads=1)
    assert rows_of(column) == [[1], [7, 8], [7, 8], [2], [], [7, 8]]


def test_protobufs_rules(tmp_path):
    unknown, loose = b"\x78\x05", field(3, b"\x08\x03")
    first = field(1, feature(b"overruled") + loose + unknown + feature(4)) + unknown
    merged = field(1, field(2, first) + field(1, b"x") + field(2, field(1, feature([5, 6]))))
    payload = feature_lists({"x": [[1, 2]]}) + example({"id": 1}) + field(2, merged)
    assert rows_of(load(tmp_path, [payload], Feature("int64", (None, 2)))) == [[[3, 4], [5, 6]]]


@pytest.mark.parametrize(
    "lists",
    [
        entry("x", field(1, feature(1))) + b"\x0a\x7f",
        entry("x", field(1, feature(1)) + b"\x0a\x7f"),
    ],
)
def test_malformed_lists_matter_only_when_they_are_read(tmp_path, lists):
    wanted = Feature("int64", (None,))
    assert rows_of(load(tmp_path, [example({"x": 5}) + field(2, lists)], wanted)) == [[5]]
    with pytest.raises(recfeed.SchemaError, match="malformed"):
        load(tmp_path, [field(2, lists)], wanted)


def test_a_long_list_of_features_leaves_room_for_the_lists(tmp_path):
    payload = example({f"feature{i}": 1 for i in range(200)}) + feature_lists({"rgb": [1]})
    with pytest.raises(recfeed.SchemaError, match=r"and more; its feature lists are 'rgb'$"):
        load(tmp_path, [payload], Feature("int64"))


def test_an_image_loader_that_finds_no_image_names_the_lists(tmp_path):
    path = write(tmp_path, "tfrecord", [example({"id": 1}) + feature_lists({"video": [tile(0)]})])
    with pytest.raises(recfeed.SchemaError, match=r"have 'id'; their feature lists.*'video'"):
        recfeed.ImageLoader(path, 1)


READERS = {
    "ExampleLoader": lambda path, schema: ExampleLoader(path, 1, schema),
    "ImageLoader": lambda path, schema: recfeed.ImageLoader(path, 1, features=schema),
    "examples": lambda path, schema: recfeed.open(path).examples(schema),
}


@pytest.mark.parametrize("reader", READERS)
def test_a_default_looks_only_in_the_context_and_warns(tmp_path, caplog, reader):
    lists = feature_lists({"x": [1], "both": [2], "read": [3]})
    path = write(tmp_path, "tfrecord", [example({"image": tile(0), "both": 4}) + lists] * 2)
    optional = Feature("int64", default=-1)
    schema = {"x": optional, "both": optional, "absent": optional, "read": Feature("int64")}
    found = [[row[key].item() for key in schema] for row in READERS[reader](path, schema)]
    assert found == [[-1, 4, -1, 3]] * 2
    [warning] = caplog.messages
    assert "'x' is a feature list" in warning


def test_inference_leaves_lists_out(tmp_path, caplog):
    path = write(tmp_path, "tfrecord", [example({"id": 1}) + feature_lists({"x": [1]})])
    assert recfeed.open(path).schema() == ExampleLoader(path, 1).schema == {"id": Feature("int64")}
    assert not caplog.records


def test_the_memory_plan_counts_lists(tmp_path):
    path = write(tmp_path, "tfrecord", [feature_lists({"x": [[0] * 100] * 100})])
    schema = {"x": Feature("int64", (None, 100))}
    ExampleLoader(path, 50, schema, memory_limit="8MiB")
    with pytest.raises(recfeed.LimitError, match="for one batch of 100"):
        ExampleLoader(path, 100, schema, memory_limit="8MiB")


@pytest.mark.parametrize("name", ["torchdata_sequence_example.tfrecord", "tfx_sequence_eval.gz"])
def test_public_lists_load_as_they_iterate_or_are_refused(shared, name):
    dataset = recfeed.open(shared / "records" / name)
    records = [lists for _, lists in dataset.sequence_examples()]
    for key in records[0]:
        first = next(s for r in records for s in r[key] if s is not None and len(s))
        wanted = Feature(getattr(first, "dtype", "bytes"), (None, len(first)))
        [batch] = ExampleLoader(dataset, len(records), {key: wanted}, on_error="mask")
        for lists, valid, row in zip(records, batch.valid, rows_of(batch[key]), strict=True):
            assert valid == all(s is not None and len(s) == len(first) for s in lists[key])
            assert row == (list(map(list, lists[key])) if valid else [])
