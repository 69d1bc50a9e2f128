"""The loaders' contract, through recfeed.torch."""

import pytest

import recfeed.torch
from contract import BAD, COUNT, Contract, StepContract, example_kind, image_kind, step_kind

KINDS = {
    "images": image_kind(recfeed.torch.ImageLoader),
    "examples": example_kind(recfeed.torch.ExampleLoader),
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


class TestTorch(Contract):
    def test_the_dataset_has_each_record_at_its_position(self, source):
        dataset = recfeed.torch.ImageDataset(source.paths, split=source.split)
        assert len(dataset) == COUNT
        for position in reversed(range(COUNT)):
            if position in BAD:
                with pytest.raises(recfeed.Error, match=f"record {position}"):
                    dataset[position]
            else:
                assert (dataset[position][0] == position).all()


class TestTorchSteps(StepContract):
    @pytest.fixture
    def kind(self):
        return step_kind(recfeed.torch.StepLoader)
