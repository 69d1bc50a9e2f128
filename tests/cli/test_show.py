"""recfeed show."""

import base64
import gzip
import json

import numpy as np
import pytest

import recfeed
from command import command, refusal
from framing import example, feature, field, image_record, tile, write
from recfeed._cli.showing import as_json
from recfeed._datasets.record_files import RecordFiles


def shown(*arguments, status=0):
    """The records, by a parser that is as strict as the standard."""
    outcome = command("show", *arguments, "--json")
    assert outcome.status == status, outcome
    report = json.loads(outcome.out, parse_constant=pytest.fail)
    json.dumps(report["records"], ensure_ascii=False).encode()  # Refuses lone surrogates.
    return report["records"]


def values(record):
    return {key: its["values"] for key, its in record["features"].items()}


def as_bytes(string):
    return string.encode() if isinstance(string, str) else base64.b64decode(string["base64"])


@pytest.fixture(params=["plain", "gzip"])
def numbers(request, tmp_path):
    path = write(tmp_path, "tfrecord", [example({"n": n}) for n in range(10)])
    if request.param == "gzip":
        path.write_bytes(gzip.compress(path.read_bytes()))
    return path


@pytest.mark.parametrize(
    ("words", "positions"),
    [
        ([], [0, 1, 2]),
        (["--records", 7, 2, 2], [7, 2, 2]),
        (["--records", "1,3:5", "8:99"], [1, 3, 4, 8, 9]),
        (["--records", "1:8:3", "--records", 9], [1, 4, 7, 9]),
        (["--records", -1], [9]),
        (["--records=-2:"], [8, 9]),
        (["--records", "::4"], [0, 4, 8]),
        (["--records", "5:2", 6], [6]),
        (["--records", "20:30"], []),
    ],
)
def test_positions_and_ranges(numbers, words, positions):
    records = shown(numbers, *words)
    assert [record["position"] for record in records] == positions
    assert list(map(values, records)) == [{"n": [n]} for n in positions]


def test_choices_that_are_refused(numbers):
    for position in 10, -11, 10**30:
        assert "has 10 records" in refusal("show", numbers, "--records", position)
    assert set(json.loads(command("show", numbers, "--records", 1, 10, "--json").out)) == {
        "faults",
        "warnings",
        "error",
    }
    for word in "1-5", "::0", "", "1:2:3:4":
        assert "such as 10:20" in refusal("show", numbers, "--records", word)


def test_compressed_data_is_not_counted_for_its_first_records(tmp_path, monkeypatch):
    path = write(tmp_path, "tfrecord", [b"text"] * 5)
    path.write_bytes(gzip.compress(path.read_bytes()))
    monkeypatch.setattr(RecordFiles, "index", pytest.fail)
    assert len(shown(path, "--records", 0, "2:4")) == 3


def test_features_by_name_and_pattern(tmp_path):
    path = write(tmp_path, "tfrecord", [example({"a/x": 1, "a/y": 2, "b[0]": 3, "c": 4})])
    assert values(*shown(path, "--features", "a/*", "b[0]")) == {
        "a/x": [1],
        "a/y": [2],
        "b[0]": [3],
    }
    outcome = command("show", path, "--features", "c", "d")
    assert outcome.status == 0
    assert "matches 'd'; they have 'a/x', 'a/y', 'b[0]'" in outcome.err


def test_json_holds_any_value(tmp_path):
    floats = [0.1, float("nan"), float("inf"), -float("inf"), 1e-45]
    strings = ["é\x1b\x7f\u2028".encode(), b"\xff\xfe", b"", b"ends\0\0", tile(1, (4, 6))]
    bad_name = field(1, field(1, field(1, b"\xff") + field(2, feature(1))))
    payload = example({"f": floats, "i": [-(2**63), 2**63 - 1], "s": strings}) + bad_name
    found = values(*shown(write(tmp_path, "tfrecord", [payload])))
    assert found["f"] == [0.1, "NaN", "Infinity", "-Infinity", 1e-45]
    assert (found["i"], found["\\xff"]) == ([-(2**63), 2**63 - 1], [1])
    assert list(map(as_bytes, found["s"])) == strings
    assert [found["s"][-1][key] for key in ("format", "width", "height")] == ["PNG", 6, 4]


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (7,), (2, 3), (9, 2), (3, 5), (2, 2, 5)])
def test_long_lists_are_written_in_pieces(shape, monkeypatch):
    monkeypatch.setattr(as_json, "_NUMBERS_AT_ONCE", 4)
    for dtype in "int64", "float32":
        array = np.arange(np.prod(shape), dtype=dtype).reshape(shape)
        assert json.loads("".join(as_json._nested(array))) == array.tolist()


def test_people_get_the_ends_of_what_is_long(tmp_path):
    long = {"n": np.arange(100_000), "s": [b"%d" % n for n in range(50)], "t": b"word " * 999}
    path = tmp_path / "long.tfrecord"
    with recfeed.Writer(path) as writer:
        writer.write(recfeed.pack_example(long))
    brief, full = command("show", path).out, command("show", path, "--full").out
    assert "int64 (100000,)  [0, 1, 2, 3, ..., 99996, 99997, 99998, 99999]" in brief
    assert len(brief) < 1000
    assert "[49] '49'" in brief
    assert "50000," in full
    assert "[25] '25'" in full
    assert full.count("word") == 999
    assert values(*shown(path))["n"] == list(range(100_000))


def test_text_cannot_drive_the_terminal(tmp_path):
    nasty = "\x1b[2J\x07\x9b\r\n\u202e\x7f"
    payload = recfeed.pack_example({nasty: nasty, "b": b"\xff\x1b[2J"}, {nasty: [[nasty]]})
    path = write(tmp_path, "tfrecord", [payload])
    for flags in [], ["--full"], ["--json"], ["--features", "absent"]:
        _, out, err = command("show", path, *flags)
        assert "[2J" in out + err
        assert (out + err).replace("\n", "").isprintable()
    assert command("show", path).out.count("\n") == 5


def test_image_records_with_their_class_names(tmp_path):
    path = write(tmp_path, "recordio", [image_record(n, tile(n), 2**64 - 1) for n in (1, 5)])
    (tmp_path / "data.rec.classes.json").write_text('["cat", "dog"]')
    first, second = shown(path)
    assert first["features"]["label"] == {
        "dtype": "float32",
        "shape": [1],
        "values": [1],
        "names": ["dog"],
    }
    assert second["features"]["label"]["names"] == [None]
    assert (values(first)["id"], as_bytes(values(first)["image"])) == (2**64 - 1, tile(1))
    assert (first["path"], first["offset"], first["bytes"]) == (str(path), 0, 24 + len(tile(1)))
    out = command("show", path).out
    assert "float32  1 ('dog')" in out
    assert "<PNG colour, 8 x 8, " in out


def test_feature_lists(tmp_path):
    payload = recfeed.pack_example({"id": 7}, {"words": [["a"], ["b", "c"]], "x": [[0.5]] * 20})
    path = write(tmp_path, "tfrecord", [payload])
    [record] = shown(path)
    assert [step["values"] for step in record["feature_lists"]["words"]] == [["a"], ["b", "c"]]
    assert len(record["feature_lists"]["x"]) == 20
    out = command("show", path).out
    assert "float32, 20 steps" in out
    assert "19: [0.5]" in out


def test_payloads_of_no_known_kind(tmp_path, format):
    payloads = [b"some text", b"\xff\x00\x01", b""]
    records = shown(write(tmp_path, format, payloads))
    assert [as_bytes(values(record)["payload"]) for record in records] == payloads


def test_a_record_that_is_no_example_is_a_fault_and_is_still_shown(tmp_path):
    path = write(tmp_path, "tfrecord", [example({"n": 1}), b"\x0a\xff", example({"n": 2})])
    assert as_bytes(values(shown(path, status=1)[1])["payload"]) == b"\x0a\xff"


def test_every_public_file(shared):
    for name, expected in json.loads((shared / "records/expected.json").read_text()).items():
        path = shared / "records" / name
        assert len(shown(path, "--records", ":2")) == min(expected["count"], 2), name
        assert command("show", path).status == 0, name


def test_tfds_values_have_their_declared_shapes(shared):
    zoo = shared / "tfds/zoo"
    schema = recfeed.open(zoo).declared_schema()
    schema = {key: its for key, its in schema.items() if isinstance(its, recfeed.Feature)}
    for record, expected in zip(shown(zoo), recfeed.open(zoo).examples(schema), strict=False):
        for key, found in record["features"].items():
            if key in schema and found["dtype"] != "bytes":
                assert np.array_equal(np.array(found["values"], found["dtype"]), expected[key]), key
    assert shown(zoo)[0]["features"]["z"]["shape"] == [4, 3]
    assert shown(zoo, "--stored")[0]["features"]["z"]["dtype"] == "bytes"
    names = (zoo / "1.0.0/nest-lab.labels.txt").read_text().split()
    label = shown(zoo)[0]["features"]["nest/lab"]
    assert label["names"] == names[label["values"]]
    for folder in (shared / "tfds").iterdir():
        assert command("show", folder, "--split", "train")[::2] == (0, ""), folder
