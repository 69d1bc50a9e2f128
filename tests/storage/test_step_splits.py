"""StepLoader on slices and sums of splits, wherever their shards are."""

import pickle
from itertools import islice

import numpy as np
import pytest

import recfeed
from episodes import column, episode, rows_of, strings
from framing import tfrecord
from recfeed import Feature, StepLoader
from tfds_folders import write_splits

NUMBER = "steps/number"
SCHEMA = {NUMBER: Feature("int64"), "steps/text": Feature("bytes"), "id": Feature("int64")}
OFFSETS = {NUMBER: [-1, 0, 2]}
SHARDS = {"train": [range(7), range(7, 8), range(8, 20)], "test": [range(20, 23)]}
SPLITS = {
    "train[:95%]": range(19),
    "train[3:12]": range(3, 12),
    "train[6:8]": [6, 7],
    "test+train[-3:]": [20, 21, 22, 17, 18, 19],
    "train[9:14]+train[2:11]+train[9:14]": [*range(9, 14), *range(2, 11), *range(9, 14)],
}


def numbers_of(number):
    """Every seventh episode is empty, and so is the second shard."""
    return 100 * number + np.arange(number % 7)


def frame_of(number):
    numbers = numbers_of(number)
    steps = {NUMBER: numbers, "steps/text": strings(b"x" * n for n in numbers)}
    return tfrecord(episode(steps, {"id": np.array([number])}))


@pytest.fixture(params=["plain", "gzip", "http"])
def publish(request, tmp_path):
    """Writes the splits, and gives their source."""
    server = request.getfixturevalue("server") if request.param == "http" else None
    folder = server.folder if server else tmp_path / "data"

    def publish(frame_of=frame_of):
        splits = {name: [[*map(frame_of, s)] for s in shards] for name, shards in SHARDS.items()}
        write_splits(folder, splits, compressed=request.param == "gzip")
        return f"{server.url}/" if server else folder

    return publish


def open_loader(source, split, **options):
    return StepLoader(source, 4, SCHEMA, offsets=OFFSETS, split=split, **options)


def places(batches):
    """The position, episode and step of each valid row."""
    rows = (np.stack([b.indices, b.episodes, b.steps], 1)[b.valid] for b in batches)
    return [tuple(row) for part in rows for row in part.tolist()]


def places_in(chosen):
    pairs = [(at, step) for at, number in enumerate(chosen) for step in range(number % 7)]
    return [(position, *pair) for position, pair in enumerate(pairs)]


def test_a_split_counts_episodes_and_keeps_entries_of_its_own(publish, tmp_path):
    source = publish()
    for split, chosen in [*SPLITS.items()] * 2:
        batches = list(open_loader(source, split, index_dir=tmp_path / "index"))
        episodes = [{NUMBER: numbers_of(number)} for number in chosen]
        assert column(batches, NUMBER) == rows_of(episodes, NUMBER, OFFSETS[NUMBER])
        assert places(batches) == places_in(chosen)
        assert column(batches, "id") == [chosen[at] for _, at, _ in places_in(chosen)]


@pytest.mark.parametrize("split", SPLITS)
def test_three_ranks_share_the_steps_and_resume(publish, split):
    source, seen = publish(), []
    for rank in range(3):
        options = {"shuffle": True, "shuffle_window": "64KiB", "rank": rank, "world_size": 3}
        loader = open_loader(source, split, **options)
        copy, batches = pickle.loads(pickle.dumps(loader)), iter(loader)
        start = list(islice(batches, 1))
        resumed = open_loader(source, split, **options)
        resumed.load_state_dict(loader.state_dict())
        rest, whole = list(batches), list(copy)
        assert places(start + rest) == places(whole)
        assert column(start + rest, NUMBER) == column(whole, NUMBER)
        if rest:
            assert column(resumed, NUMBER) == column(rest, NUMBER)
        seen += places(whole)
    assert sorted(seen) == places_in(SPLITS[split])


def test_a_state_fits_no_other_slice_of_the_same_lengths(publish):
    source = publish()
    state = open_loader(source, "train[8:11]").state_dict()
    with pytest.raises(ValueError, match="state"):
        open_loader(source, "train[15:18]").load_state_dict(state)


@pytest.mark.parametrize("policy", ["raise", "skip", "replace"])
def test_a_bad_episode_counts_only_within_the_slice(publish, policy):
    def with_damage(number):
        frame = frame_of(number)
        return frame[:-1] + bytes([frame[-1] ^ 1]) if number in (8, 11, 15) else frame

    loader = open_loader(publish(with_damage), "test+train[9:13]", shuffle=True, on_error=policy)
    if policy == "raise":
        with pytest.raises(recfeed.CorruptRecordError) as caught:
            list(loader)
        assert caught.value.record == 5
        return
    batches = list(loader)
    sound = [n for number in (20, 21, 22, 9, 10, 12) for n in numbers_of(number).tolist()]
    own = [row[1] for row in column(batches, NUMBER)]
    assert set(own) == set(sound)
    assert len(own) == len(sound) + (policy == "replace")
    assert [step for _, _, step in places(batches)] == [number % 100 for number in own]
    assert [error.record for error in loader.errors] == [5]
