"""Jobs whose orders in windows are pinned. They use only the public API, so any release runs them.

Run as a program, this prints the table of the release that it imports.
"""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np

import recfeed

SOURCES = ["gzip", "remote", "gzip steps", "remote steps"]
ORDERS = {
    "shuffled": {"shuffle": True},
    "large window": {"shuffle": True, "shuffle_window": "3MiB"},
    "rank 2 of 3": {"shuffle": True, "rank": 2, "world_size": 3},
    "chosen": {"shuffle": True, "indices": [i * i % 599 for i in range(400)]},
    "replacing": {"shuffle": True, "on_error": "replace"},
    "in order": {"rank": 1, "world_size": 2, "on_error": "replace"},
    "as listed": {"indices": [i * i % 599 for i in range(100)], "on_error": "replace"},
}


def write(folder):
    """Twelve shards of uneven records, among which are a large one and some that lack a number."""
    for suffix in ("tfrecord", "tfrecord.gz"):
        for shard in range(12):
            with recfeed.Writer(folder / f"part{shard:02}.{suffix}") as writer:
                for n in range(50 * shard, 50 * shard + 50):
                    bulk = [bytes(n * 37 % 500 + 3000 * (n == 77) + 5000 * (shard > 8))] * 3
                    number = {} if n % 97 == 5 else {"n": n}
                    writer.write(recfeed.pack_example({"steps/bulk": bulk} | number))


def loader(folder, source, order):
    pattern = "{}/part{:02}.tfrecord.gz" if "gzip" in source else "file://{}/part{:02}.tfrecord"
    paths = [pattern.format(folder, shard) for shard in range(12)]
    options = {"seed": 5, "shuffle_window": 400_000, "on_error": "mask"} | ORDERS[order]
    schema = {"n": recfeed.Feature("int64")}
    if "steps" not in source:
        return recfeed.ExampleLoader(paths, 32, schema, **options)
    return recfeed.StepLoader(
        paths, 32, schema | {"steps/bulk": recfeed.Feature("bytes")}, **options
    )


def digest(batches):
    indices = np.concatenate([batch.indices for batch in batches]).astype("<i8")
    return hashlib.sha256(indices).hexdigest()[:16]


def outline(loader):
    """The state after a batch of epoch 2, but for what depends on zlib, and the rows after it."""
    loader.set_epoch(2)
    batches = iter(loader)
    next(batches)
    state = loader.state_dict()
    del state["fingerprint"]
    return {"state": state, "rest": digest(batches)}


if __name__ == "__main__":
    write(folder := Path(sys.argv[1]))
    jobs = {f"{s}, {o}": outline(loader(folder, s, o)) for s in SOURCES for o in ORDERS}
    print("{\n" + ",\n".join(f'"{key}": {json.dumps(job)}' for key, job in jobs.items()) + "\n}")
