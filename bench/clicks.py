"""Invents a click log, shaped like Criteo's: a label, 13 measures, 26 categories and a site."""

import numpy as np

from bench.workloads import FEATURES, Columns

CLICK_RATE = 0.25
SITES = 50_000
# From a few device types to hashed user ids, so that varints take one to six bytes.
FEWEST_CATEGORIES, MOST_CATEGORIES = 4, 2**40


def invent(rows: int) -> Columns:
    rng = np.random.default_rng(0)
    (measures,), (categories,) = FEATURES["dense"][1], FEATURES["sparse"][1]
    sizes = rng.permutation(np.geomspace(FEWEST_CATEGORIES, MOST_CATEGORIES, categories))
    # Vocabularies are sorted by frequency, so small ids are the commonest: Zipf's law.
    ids = sizes ** rng.random((rows, categories)) - 1
    sites = (SITES ** rng.random(rows)).astype(np.int64)
    return {
        "label": (rng.random(rows) < CLICK_RATE).astype(np.int64),
        "dense": rng.lognormal(0, 2, (rows, measures)).astype(np.float32),
        "sparse": ids.astype(np.int64),
        "site": np.array([b"site-%d.example" % site for site in sites.tolist()], object),
    }
