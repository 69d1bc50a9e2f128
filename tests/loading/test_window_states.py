"""Each version of the state stands for one order of windows.

Release bfb2b8f made window-orders-1.json and the pickle, and neither may be changed. A change to
window-orders-2.json breaks saved states too, and needs a new version beside it.
"""

import json
import pickle
from pathlib import Path

import pytest

import recfeed
import window_jobs as jobs
from contract import serving
from released import jobs as released_jobs

HERE = Path(__file__).parent
PINNED = {n: json.loads((HERE / f"window-orders-{n}.json").read_text()) for n in (1, 2)}
SCHEMA = {"n": recfeed.Feature("int64")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    jobs.write(folder := tmp_path_factory.mktemp("windows"))
    return folder


def resumed(loader, state):
    loader.load_state_dict(state | {"fingerprint": loader.state_dict()["fingerprint"]})
    return loader


@pytest.mark.parametrize("order", jobs.ORDERS)
@pytest.mark.parametrize("source", jobs.SOURCES)
def test_each_version_has_its_order(folder, source, order):
    old, new = (PINNED[version][f"{source}, {order}"] for version in (1, 2))
    loader = jobs.loader(folder, source, order)
    assert jobs.outline(loader) == new
    assert (new == old) == ("shuffle" not in jobs.ORDERS[order])
    following = jobs.digest(loader)
    for pinned in (old, new):
        assert jobs.digest(resumed(loader, pinned["state"])) == pinned["rest"]
        assert jobs.digest(loader) == following


def test_an_old_epoch_saves_version_1_until_it_ends(folder):
    pinned = PINNED[1]["gzip, shuffled"]
    loader = resumed(jobs.loader(folder, "gzip", "shuffled"), pinned["state"])
    loader.set_epoch(2)
    assert jobs.digest(pickle.loads(pickle.dumps(loader))) == pinned["rest"]
    batches, states = zip(*((batch, loader.state_dict()) for batch in loader), strict=True)
    assert {state["version"] for state in states} == {1}
    assert loader.state_dict()["version"] == 2
    assert jobs.digest(resumed(loader, states[3])) == jobs.digest(batches[4:])
    assert jobs.digest(loader) != jobs.digest(batches)

    batches = iter(resumed(loader, pinned["state"]))
    loader.set_epoch(7)
    fresh = jobs.loader(folder, "gzip", "shuffled")
    fresh.set_epoch(7)
    assert jobs.digest(batches) == jobs.digest(fresh)


def test_an_old_state_from_the_start_of_an_epoch_has_the_old_order_too(folder):
    pinned = PINNED[1]["gzip, shuffled"]
    loader = resumed(jobs.loader(folder, "gzip", "shuffled"), pinned["state"] | {"position": 0})
    assert jobs.digest(list(loader)[1:]) == pinned["rest"]


def test_a_loader_that_was_pickled_in_mid_epoch_keeps_the_old_order(monkeypatch):
    data = HERE.parent / "released" / "f9a0b35"
    expected = json.loads((data / "expected.json").read_text())["epochs"]["gzip, shuffled"]
    monkeypatch.chdir(data)  # The pickle names its files by /proc/self/cwd.
    loader = pickle.loads((HERE / "loader-bfb2b8f.pickle").read_bytes())
    assert loader.state_dict() == expected["state"]
    assert released_jobs.outline(loader) == expected["first"] + expected["rest"]
    assert loader.state_dict()["version"] == 2


def test_a_release_that_knows_only_the_old_order_refuses_the_new(folder):
    """It reads version 2 only with these fields."""
    assert not {"weights", "repeats"} & jobs.loader(folder, "gzip", "shuffled").state_dict().keys()


@pytest.mark.parametrize("suffix", ["tfrecord", "tfrecord.gz"])
def test_a_copy_of_the_data_resumes_in_the_same_order_or_not_at_all(folder, suffix):
    def loader(place):
        paths = [f"{place}/part{shard:02}.{suffix}" for shard in range(12)]
        options = {"shuffle": True, "shuffle_window": 400_000, "on_error": "mask"}
        return recfeed.ExampleLoader(paths, 32, SCHEMA, **options)

    with serving(folder) as ranged, serving(folder) as streamed:
        streamed.ranges = False
        places = [folder, f"file://{folder}", ranged.url, streamed.url]
        orders = [0, 0, 0, 1] if suffix.endswith("gz") else [0, 1, 1, 2]
        loaders = list(map(loader, places))
        for saver, saved_order in zip(loaders, orders, strict=True):
            saver.set_epoch(9)
            start, batches = saver.state_dict(), iter(saver)
            next(batches)
            state, rest = saver.state_dict(), jobs.digest(batches)
            for other, order in zip(loaders, orders, strict=True):
                other.load_state_dict(start)
                assert other.state_dict()["version"] == (
                    1 if "gz" not in suffix and not order else 2
                )
                if order == saved_order:
                    other.load_state_dict(state)
                    assert jobs.digest(other) == rest
                else:
                    with pytest.raises(ValueError, match="another order"):
                        other.load_state_dict(state)
