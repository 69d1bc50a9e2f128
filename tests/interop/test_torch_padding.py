"""`Ragged.to_padded` on the tensors that recfeed.torch puts in a batch."""

import numpy as np
import pytest
import torch

from recfeed import Ragged

OFFSETS = np.array([0, 2, 2, 5])
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", ["?", "u1", "u2", "u4", "u8", "i4", "f2", "f8"])
@pytest.mark.parametrize("length", [None, 0, 2, 4])
@pytest.mark.parametrize("offsets", [OFFSETS, OFFSETS[:1]], ids=["rows", "no rows"])
def test_tensors_pad_as_arrays_do(device, dtype, length, offsets):
    arrays = Ragged(np.arange(10).reshape(5, 2).astype(dtype), offsets)
    tensors = Ragged(*(torch.from_numpy(part).to(device) for part in arrays))
    fill = np.iinfo(dtype).max if dtype[0] == "u" else 1
    pairs = zip(tensors.to_padded(length, fill), arrays.to_padded(length, fill), strict=True)
    for tensor, array in pairs:
        assert tensor.device.type == device
        np.testing.assert_array_equal(tensor.cpu().numpy(), array, strict=True)


def test_bfloat16():
    padded, _ = Ragged(torch.ones(5).bfloat16(), torch.tensor(OFFSETS)).to_padded(1, -0.5)
    assert (padded.dtype, padded.tolist()) == (torch.bfloat16, [[1], [-0.5], [1]])


def test_byte_strings_stay_an_array_beside_a_tensor_of_offsets():
    strings = np.array([b"a", b"b", b"c", b"d", b"e"], object)
    padded, mask = Ragged(strings, torch.tensor(OFFSETS)).to_padded(1)
    assert padded.tolist() == [[b"a"], [b""], [b"c"]]
    assert torch.equal(mask, torch.tensor([[True], [False], [True]]))


def test_a_fill_does_not_wrap_around():
    with pytest.raises(ValueError, match="does not fit"):
        Ragged(torch.zeros(5, dtype=torch.uint8), torch.tensor(OFFSETS)).to_padded(fill=-1)
