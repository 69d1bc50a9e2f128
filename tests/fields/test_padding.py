import numpy as np
import pytest

from recfeed import Ragged

OFFSETS = np.array([0, 2, 2, 5])


@pytest.mark.parametrize(
    ("length", "expected"),
    [
        (None, [[1, 2, -1], [-1, -1, -1], [3, 4, 5]]),
        (4, [[1, 2, -1, -1], [-1, -1, -1, -1], [3, 4, 5, -1]]),
        (1, [[1], [-1], [3]]),
        (0, [[], [], []]),
    ],
)
def test_rows_are_padded_and_cut(length, expected):
    padded, mask = Ragged(np.arange(1, 6, dtype="i2"), OFFSETS).to_padded(length, fill=-1)
    assert (padded.dtype, padded.tolist()) == ("i2", expected)
    assert (mask.dtype, mask.tolist()) == (bool, (padded > 0).tolist())


def test_frames_keep_their_sides():
    frames = np.arange(5 * 24, dtype="u1").reshape(5, 3, 4, 2)
    padded, _ = Ragged(frames, OFFSETS).to_padded(2, fill=255)
    assert np.array_equal(padded, [frames[:2], np.full_like(frames[:2], 255), frames[2:4]])


@pytest.mark.parametrize(("fill", "pad"), [(0, b""), (b"\0", b"\0"), ("<pad>", b"<pad>")])
def test_byte_strings(fill, pad):
    strings = np.array([b"a\0", b"", b"c", b"d", b"e"], object)
    padded, _ = Ragged(strings, OFFSETS).to_padded(2, fill)
    assert padded.tolist() == [[b"a\0", b""], [pad, pad], [b"c", b"d"]]


@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize("length", [None, 3])
def test_no_rows_and_no_items(rows, length):
    padded, mask = Ragged(np.zeros((0, 7), "f4"), np.zeros(rows + 1, int)).to_padded(length)
    assert (padded.shape, mask.shape) == ((rows, length or 0, 7), (rows, length or 0))
    assert not padded.any()
    assert not mask.any()


def test_offsets_of_some_of_the_rows():
    assert Ragged(np.arange(9), OFFSETS[1:]).to_padded()[0].tolist() == [[0, 0, 0], [2, 3, 4]]


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("u1", -1), ("u1", 256), ("i8", 0.5), ("i8", np.nan), ("?", 2), ("f4", "0"), ("O", -1)],
)
def test_a_fill_that_does_not_fit_is_refused(dtype, fill):
    with pytest.raises(ValueError, match="does not fit"):
        Ragged(np.zeros(5, dtype), OFFSETS).to_padded(fill=fill)


def test_a_negative_length_is_refused():
    with pytest.raises(ValueError, match="length"):
        Ragged(np.zeros(5), OFFSETS).to_padded(-1)
