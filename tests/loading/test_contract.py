"""What every loader promises on every source: each record once, with the right content.

A new source joins `SOURCES`, and a new loader `LOADERS`. tests/interop does the adapters.
"""

import numpy as np
import pytest

import recfeed
from contract import COUNT, LOADERS, Contract, StepContract, step_kind
from recfeed import transforms as T


@pytest.fixture(params=LOADERS)
def kind(request):
    return LOADERS[request.param]


class TestLoaders(Contract):
    pass


class TestSteps(StepContract):
    @pytest.fixture
    def kind(self):
        return step_kind(recfeed.StepLoader)


class TestRecipes:
    """Views and mixing, on every source and with ranks that need padding."""

    source = vars(Contract)["source"]

    @pytest.fixture(params=[("skip", 1), ("mask", 4), ("replace", 4)], ids=str)
    def batches(self, request, source):
        policy, ranks = request.param
        options = {
            "shuffle": True,
            "shuffle_window": source.window,
            "on_error": policy,
            "world_size": ranks,
        }

        def of_every_rank(transform):
            for rank in range(ranks):
                yield from recfeed.ImageLoader(
                    source.paths, 3, transform, rank=rank, split=source.split, **options
                )

        return of_every_rank

    def test_every_view_shows_its_rows_record(self, batches):
        for batch, plain in zip(batches(T.Views([[], T.Resize(2)])), batches(None), strict=True):
            whole, small = batch.images
            assert np.array_equal(whole, plain.images)
            assert np.array_equal(small, plain.images[:, :, :2, :2])

    def test_only_valid_rows_are_mixed_and_labels_follow(self, batches):
        steps = [T.ToDtype("float32"), T.MixUp(num_classes=COUNT)]
        for batch, plain in zip(batches(steps), batches(None), strict=True):
            valid = plain.valid
            own = np.c_[plain.images[valid, 0, 0, 0], np.eye(COUNT)[plain.labels[valid]]]
            found = np.c_[batch.images[valid, 0, 0, 0], batch.labels[valid]]
            step = np.roll(own, 1, 0) - own
            share = np.sum((found - own) * step) / (np.sum(step**2) or 1)
            assert np.allclose(found, own + share * step, atol=1e-4)
            assert not batch.labels[~valid].any()
