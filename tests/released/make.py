"""Writes the files of a release, and what it reads from them: `python -m released.make FOLDER`.

Run it once, with that release, tests/ and tests/support/ on the path. Use the oldest NumPy that
recfeed supports, since its pickles load in all the others. What it wrote is never regenerated.
"""

import json
import pickle
import sys
import tempfile
from contextlib import chdir, contextmanager
from itertools import product
from pathlib import Path

import numpy as np

import recfeed
from released import commands, data, jobs, loaders, surface

INDEXED = ["sharded.tfrecord-00001-of-00003", "packed.tfrecord-00001-of-00003.gz"]
INDEXED += ["dealt-00001-of-00002.tar", "named-00001-of-00002.tar.gz"]
INDEXED_BY_STEP = ["episodes.tfrecord", "episodes.tfrecord.gz", "sequences.tfrecord"]


@contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch)


def write_index_entries(folder):
    (folder / "steps").mkdir()
    with scratch_folder() as scratch:
        for name in INDEXED:
            copy = jobs.copy_for_indexing(folder / name, scratch)
            len(recfeed.open(copy, index_dir=scratch))
            entry = scratch / jobs.index_entry_name(copy)
            (folder / f"{name}.rfindex").write_bytes(entry.read_bytes())
    for name in INDEXED_BY_STEP:
        with scratch_folder() as scratch:
            loaders.indexing_steps(jobs.copy_for_indexing(folder / name, scratch), scratch)
            [entry] = scratch.glob("*.steps-*.rfindex")
            (folder / "steps" / f"{name}{entry.suffixes[-2]}").write_bytes(entry.read_bytes())


def after_one_batch(loader):
    next(iter(loader))
    return loader


def write_pickles(folder):
    with chdir(folder):  # The loaders name their files by /proc/self/cwd, so the folder can move.
        made = {name: loaders.EXACT[name]("/proc/self/cwd") for name in loaders.PICKLED}
        pickled = {
            "transforms": jobs.EXACT | jobs.RESIZED,
            "features": jobs.FEATURES,
            "schema": recfeed.open(folder / "sharded.tfrecord@3").schema(),
            "declared": recfeed.open(folder / "tfds", split="all").declared_schema(),
            "exceptions": jobs.exceptions(folder),
            "loaders": {name: after_one_batch(loader) for name, loader in made.items()},
            "datasets": jobs.datasets("/proc/self/cwd"),
            "of-batches": jobs.OF_BATCHES,
        }
        for name, value in pickled.items():
            (folder / f"{name}.pickle").write_bytes(pickle.dumps(value, 4))


def write_arrays(folder):
    resized = {name: jobs.transformed(folder, steps) for name, steps in jobs.RESIZED.items()}
    np.savez_compressed(folder / "resized.npz", **resized)
    (folder / "batches").mkdir()
    for name, make in loaders.CLOSE.items():
        path = folder / "batches" / f"{name.replace(' ', '-')}.npz"
        np.savez_compressed(path, **loaders.joined(make(folder)))


def write_names(folder):
    (folder / "names").mkdir()
    for name in surface.MODULES:
        (folder / "names" / f"{name}.json").write_text(surface.as_json(surface.of_module(name)))


def resumption(loader, outline):
    batches = iter(loader)
    first = outline([next(batches)])
    state = loader.state_dict()
    rest, following = outline(batches), outline(loader)
    return {"first": first, "state": state, "rest": rest, "next epoch": following}


def epochs(folder, source, order):
    loader = jobs.loader(folder, source, order, seed=7)
    loader.set_epoch(2)
    return resumption(loader, jobs.outline)


def expected(folder, scratch):
    return {
        "epochs": {
            f"{source}, {order}": epochs(folder, source, order)
            for source, order in product(jobs.SOURCES, jobs.ORDERS)
        },
        "loaders": {
            name: resumption(make(folder), loaders.outline) for name, make in loaders.EXACT.items()
        },
        "exact": {n: jobs.digest(jobs.transformed(folder, t)) for n, t in jobs.EXACT.items()},
        "decoded": {name: jobs.decoded(folder, name) for name in jobs.PICTURES},
        "drawn alone": jobs.drawn_alone(folder),
        "drawn in examples": jobs.drawn_in_examples(folder),
        "splits": {split: jobs.sliced(folder, split) for split in jobs.SPLITS},
        "packed in order": jobs.packed_in_order(folder, scratch),
        "record iter": jobs.record_iter(folder),
        "exceptions": list(map(jobs.describe_exception, jobs.exceptions(folder))),
        "attributes": surface.of_instances(folder),
        "flags": commands.flags(),
        "commands": {name: commands.outcome(folder, name) for name in commands.RUNS},
    }


def main(folder):
    folder.mkdir()
    for write in (data.write, write_index_entries, write_pickles, write_arrays, write_names):
        write(folder)
    with scratch_folder() as scratch, chdir(scratch):
        results = expected(folder, scratch)
    (folder / "expected.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
