"""What a StepLoader's rows hold, however their episodes are stored."""

import gzip
import re

import numpy as np
import pytest

import recfeed
from episodes import FORMS, column, episode, rows_of, strings
from framing import MAGIC, entry, example, feature, field, write
from recfeed import Feature, StepLoader

LENGTHS = [5, 0, 1, 9, 0]
SCHEMA = {
    "steps/action": Feature("float32", (3,)),
    "steps/count": Feature("int64", (2, 2)),
    "steps/done": Feature("bool"),
    "steps/text": Feature("bytes"),
    "steps/names": Feature("bytes", (2,)),
}
OFFSETS = {
    "steps/action": range(4),
    "steps/count": [-2, -1, 0],
    "steps/text": [3, -1, 0, 0, 1, 100, -100],
    "steps/names": range(0, 6, 2),
}


def make_steps(length, seed=0):
    random = np.random.default_rng([length, seed])
    words = [random.bytes(size) for size in random.choice([0, 1, 1, 5, 200], 3 * length)]
    return {
        "steps/action": random.random((length, 3), np.float32),
        "steps/count": random.choice([0, 1, 127, 128, -1, 2**40], (length, 2, 2)),
        "steps/done": random.integers(0, 2, length),
        "steps/text": strings(words[:length]),
        "steps/names": strings(words[length:]).reshape(length, 2),
    }


def load(tmp_path, payloads, schema, batch_size=4, **options):
    return StepLoader(write(tmp_path, "tfrecord", payloads), batch_size, schema, **options)


def sequence(**lists):
    steps = {key: b"".join(field(1, feature(step)) for step in lists[key]) for key in lists}
    return field(2, b"".join(entry(*each) for each in steps.items()))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("offsets", [{}, OFFSETS], ids=["own step", "offsets"])
def test_rows_are_those_of_plain_python(tmp_path, form, compressed, offsets):
    episodes = list(map(make_steps, LENGTHS))
    payloads = [
        episode(steps, {"id": np.array([n, -n]), "name": strings([b"e%d" % n])}, form)
        for n, steps in enumerate(episodes)
    ]
    path = write(tmp_path, "tfrecord", payloads)
    if compressed:
        path.write_bytes(gzip.compress(path.read_bytes()))
    schema = SCHEMA | {"id": Feature("int32", (2,)), "name": Feature("bytes")}
    batches = list(StepLoader(path, 4, schema, offsets=offsets))
    for key in SCHEMA:
        assert column(batches, key) == rows_of(episodes, key, offsets.get(key))
    places = [(n, step) for n, length in enumerate(LENGTHS) for step in range(length)]
    assert [each for b in batches for each in zip(b.episodes, b.steps, strict=True)] == places
    assert column(batches, "id") == [[n, -n] for n, _ in places]
    assert column(batches, "name") == [b"e%d" % n for n, _ in places]
    assert all(batch.is_pad.keys() == offsets.keys() for batch in batches)
    for key, steps in offsets.items():
        expected = [[not 0 <= at + o < LENGTHS[n] for o in steps] for n, at in places]
        assert column([batch.is_pad for batch in batches], key) == expected


@pytest.mark.parametrize("string_bytes", [1, 5, 12, 24, 1000])
def test_raw_bytes_are_cut_wherever_their_strings_end(tmp_path, string_bytes):
    video = np.arange(7 * 6, dtype="<u2").reshape(7, 2, 3) * 301
    data = video.tobytes()
    parts = [data[at : at + string_bytes] for at in range(0, len(data), string_bytes)]
    schema, offsets = {"video": Feature("uint16", (2, 3), raw=True)}, [0, 1, 3]
    loader = load(tmp_path, [example({"video": parts})], schema, offsets={"video": offsets})
    assert column(loader, "video") == rows_of([{"video": video}], "video", offsets)


def test_a_feature_list_needs_no_prefix_and_its_steps_may_vary(tmp_path):
    payload = sequence(tokens=[[1, 2], None, [3], [4, 5, 6]], time=[0.0, 1.0, 2.0, 3.0])
    [batch] = load(tmp_path, [payload], {"tokens": Feature("int64", (None,))})
    assert batch["tokens"].values.tolist() == [1, 2, 3, 4, 5, 6]
    assert batch["tokens"].offsets.tolist() == [0, 2, 2, 3, 6]


def test_defaults(tmp_path):
    payloads = [
        example({"steps/a": [1, 2]}),
        example({"steps/a": [3], "steps/b": [4, 5], "c": 6}),
        sequence(**{"steps/a": [7, 8], "steps/b": [[9, 10], [11, 12]], "c": [None, 13]}),
    ]
    schema = {
        "steps/a": Feature("int64"),
        "steps/b": Feature("int64", (2,), default=[-1, -2]),
        "c": Feature("int64", default=-3),
    }
    [batch] = load(tmp_path, payloads, schema, 8, offsets={"steps/b": [0, 1]})
    assert batch["c"].tolist() == [-3, -3, 6, -3, 13]
    assert batch["steps/b"].tolist() == [
        *[[[-1, -2]] * 2] * 2,
        [[4, 5]] * 2,
        [[9, 10], [11, 12]],
        [[11, 12]] * 2,
    ]


def test_a_ragged_feature_of_the_episode_comes_whole_in_each_row(tmp_path):
    payloads = [example({"steps/a": [1, 2], "tags": [5, 6, 7]}), example({"steps/a": 3, "tags": 8})]
    schema = {"steps/a": Feature("int64"), "tags": Feature("int64", (None,))}
    [batch] = load(tmp_path, payloads, schema)
    assert batch["tags"].to_padded()[0].tolist() == [[5, 6, 7], [5, 6, 7], [8, 0, 0]]


def test_an_episode_that_recordio_stores_in_parts(tmp_path):
    texts = [[b"a", b"b"], [b"c", *(bytes(n) + MAGIC for n in range(4))], [b"d"]]
    path = write(tmp_path, "recordio", [example({"steps/text": each}) for each in texts])
    loader = StepLoader(path, 3, {"steps/text": Feature("bytes")})
    assert column(loader, "steps/text") == [text for each in texts for text in each]


@pytest.mark.parametrize(
    ("payload", "message"),
    [
        (example({"steps/a": [1, 2, 3], "steps/b": [1.0] * 4}), "has 2 steps, and 'steps/a' has 3"),
        (example({"steps/a": [1], "steps/b": [1.0] * 3}), "no whole number of steps of 2"),
        (example({"steps/a": [1], "steps/b": [1, 2]}), "stored as int64, and the schema needs flo"),
        (example({"steps/a": [1], "other": 1}), "'steps/b' is missing.* has 'steps/a', 'other'"),
        (sequence(**{"steps/a": [1, [2, 3], None]}), "'steps/a' has 2 values in step 1"),
        (b"\x0a\x7f", "not a tf.Example"),
    ],
    ids=["lengths", "shape", "kind", "missing", "list", "malformed"],
)
def test_an_episode_that_does_not_fit_is_one_bad_sample(tmp_path, payload, message):
    good = example({"steps/a": [1, 2], "steps/b": [0.5] * 4})
    schema = {"steps/a": Feature("int64"), "steps/b": Feature("float32", (2,))}
    loader = load(tmp_path, [good, payload, good], schema, on_error="skip")
    assert [e for batch in loader for e in batch.episodes] == [0, 0, 2, 2]
    [error] = loader.errors
    assert isinstance(error, recfeed.SchemaError)
    assert re.search(message, error.reason)
    assert (error.path, error.record) == (str(tmp_path / "data.tfrecord"), 1)
    assert error.offset == len(good) + 16


@pytest.mark.parametrize("policy", ["skip", "mask", "replace"])
def test_a_bad_value_costs_only_the_rows_that_take_it(tmp_path, policy):
    payloads = [example({"steps/a": [1, 2]}), example({"steps/a": [3, 4, 999, 5]})]
    options = {"offsets": {"steps/a": [0, 1]}, "on_error": policy}
    loader = load(tmp_path, payloads, {"steps/a": Feature("uint8")}, 8, **options)
    [batch] = loader
    assert [(e.record, e.offset) for e in loader.errors] == [(1, len(payloads[0]) + 16)] * 2
    assert [e.reason[:41] for e in loader.errors] == [
        f"step {step}: the feature 'steps/a' holds 999, " for step in (1, 2)
    ]
    sound = {(0, 0): [1, 2], (0, 1): [2, 2], (1, 0): [3, 4], (1, 3): [5, 5]}
    assert batch.valid.sum() == (6 if policy == "replace" else 4)
    for row in np.flatnonzero(batch.valid):
        values = sound[batch.episodes[row], batch.steps[row]]
        assert batch["steps/a"][row].tolist() == values
        assert batch.is_pad["steps/a"][row].tolist() == [False, values[0] == values[1]]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"a": Feature("int64", (2,))}, "length is not known"),
        ({"steps/a": Feature("int64", (None,))}, "the shape of one step"),
    ],
)
def test_a_schema_that_counts_no_steps(tmp_path, schema, message):
    with pytest.raises(recfeed.SchemaError, match=message):
        list(load(tmp_path, [example({"a": [1, 2], "steps/a": [1, 2]})], schema))


@pytest.mark.parametrize("payloads", [[], [example({"steps/a": None})] * 2])
def test_no_steps_give_no_batches(tmp_path, payloads):
    loader = load(tmp_path, payloads, {"steps/a": Feature("int64")}, shuffle=True)
    assert (len(loader), list(loader)) == (0, [])


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"offsets": [0, 1]}, TypeError, "offsets must map names"),
        ({"offsets": {"steps/a": 1}}, TypeError, "list or a range"),
        ({"offsets": {"steps/a": [0.5]}}, TypeError, "must be an integer"),
        ({"offsets": {"steps/a": []}}, ValueError, "between 1 and 65,536"),
        ({"offsets": {"steps/a": range(10**15)}}, ValueError, "between 1 and 65,536"),
        ({"offsets": {"steps/a": [2**63]}}, ValueError, "must be between"),
        ({"offsets": {"a": [0]}}, ValueError, "'a', which is not in the schema"),
        ({"offsets": {"tags": [0]}}, ValueError, "whose length varies"),
        ({"schema": {}}, ValueError, "schema is empty"),
        ({"schema": None}, ValueError, "needs a schema"),
        ({"indices": [2]}, ValueError, "the data has 2 steps"),
    ],
)
def test_bad_arguments(tmp_path, options, kind, message):
    schema = {"steps/a": Feature("int64"), "tags": Feature("int64", (None,))}
    with pytest.raises(kind, match=message):
        load(tmp_path, [example({"steps/a": [1, 2], "tags": 1})], **{"schema": schema} | options)
