"""The loaders' contract, for feature lists and encoded features."""

import zlib

import numpy as np
import pytest

import recfeed
from contract import BAD, Contract, Kind, Row, Source, write_shards
from framing import example, feature_lists, field, tensor
from recfeed import Feature

SCHEMA = {
    "pairs": Feature("int16", (None, 2)),
    "packed": Feature("uint8", (None, 2), encoding="zlib"),
    "tensor": Feature("uint8", (2,), encoding="tensor"),
}


def payload(i):
    """Record i has i % 4 steps, which all hold i."""
    pair, steps = bytes([i, i]), i % 4
    context = example({"tensor": tensor("uint8", [2], field(4, pair)), "unread": bytes(100)})
    lists = {"pairs": [[i, i]] * steps, "packed": [zlib.compress(pair)] * steps}
    return context + feature_lists(lists)


def rows(batch, source):
    level = np.where(np.isin(batch.indices, list(BAD)), 0, batch.indices)
    assert batch["tensor"].tolist() == np.c_[level, level].tolist()
    for key in ("pairs", "packed"):
        padded, mask = batch[key].to_padded(3)
        assert mask.sum(1).tolist() == (level % 4).tolist()
        assert (padded == (mask * level[:, None])[..., None]).all()
    return map(Row, batch.indices.tolist(), batch.valid.tolist(), map(bytes, padded))


@pytest.fixture
def kind():
    def make(paths, batch_size, **options):
        return recfeed.ExampleLoader(paths, batch_size, SCHEMA, **options)

    return Kind(make, rows)


class TestSequences(Contract):
    @pytest.fixture(scope="class", params=["plain", "gzip"])
    @classmethod
    def source(cls, request, tmp_path_factory):
        folder, compressed = tmp_path_factory.mktemp("sequences"), request.param == "gzip"
        paths = write_shards(folder, compressed=compressed, payload=payload)
        return Source(list(paths), "tfrecord", windowed=compressed)
