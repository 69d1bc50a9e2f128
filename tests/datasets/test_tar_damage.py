"""Damage in a tar costs only the samples that it touches, and no part of one passes as whole."""

import gzip
import random
from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recfeed
from tars import BLOCK, FORMATS, archive, entry, sample

COUNT = 12


def make_samples(seed=0, stem="", sizes=(1, 3000)):
    """No data has a zero byte, as good as no image or text ends in one."""
    draw = random.Random(seed)

    def data():
        return draw.randbytes(draw.randint(*sizes)).replace(b"\0", b"\1")

    return {f"{stem}{i:04}": {"cls": b"%d" % i, "jpg": data(), "txt": data()} for i in range(COUNT)}


class Shard:
    def __init__(self, samples, format="ustar"):
        self.samples, self.keys = samples, list(samples)
        self.stretches = [sample(key, members, format) for key, members in samples.items()]
        self.starts = list(accumulate(map(len, self.stretches), initial=0))
        self.data = archive(self.stretches)
        self.headers = []  # Where each member's own header starts.
        at = 0
        for key, members in samples.items():
            for name, data in members.items():
                at += len(entry(f"{key}.{name}", data, format))
                self.headers.append(at - -(-len(data) // BLOCK) * BLOCK - BLOCK)

    def touched(self, start, end):
        return {i for i in range(COUNT) if self.starts[i] < end and self.starts[i + 1] > start}

    def lost(self, path, data, compressed=False):
        """The samples that `data` does not give, and its errors. Any other must be just right."""
        path.write_bytes(gzip.compress(data, 1) if compressed else data)
        ds = recfeed.open(path, on_error="skip")
        streamed, errors = list(ds), list(ds.errors)
        by_position, bad = [], []
        for position in range(len(ds)):
            try:
                by_position.append(ds[position])
            except (recfeed.CorruptRecordError, recfeed.LimitError):
                bad.append(position)
        assert (by_position, bad) == (streamed, [error.record for error in errors])
        found = [{name: data for name, [data] in each.items()} for each in ds.examples()]
        keys = [each.pop("__key__").decode() for each in found]
        assert keys == [key for key in self.keys if key in keys]
        assert found == [self.samples[key] for key in keys]
        return {i for i, key in enumerate(self.keys) if key not in keys}, errors


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tar") / "a.tar"


def spliced(data, start, removed, added=b""):
    return data[:start] + added + data[start + removed :]


def flipped(data, at, bit=0):
    return spliced(data, at, 1, bytes([data[at] ^ 1 << bit]))


shards = st.builds(Shard, st.builds(make_samples, st.integers(0, 9)), st.sampled_from([*FORMATS]))
# Not at random, since a rare draw is one of the faults that the manual lists as invisible.
often = settings(max_examples=60, deadline=None, derandomize=True)


@often
@given(shards, st.booleans(), st.data())
def test_a_changed_bit_in_a_header_costs_its_sample(path, shard, compressed, draws):
    header = draws.draw(st.sampled_from(shard.headers))
    at = header + draws.draw(st.integers(0, 154) | st.integers(156, BLOCK - 1))
    data = flipped(shard.data, at, draws.draw(st.integers(0, 7)))
    lost, errors = shard.lost(path, data, compressed)
    if at - header in (148, 154) and data[at] == ord(" "):  # A checksum may have spaces around it.
        assert (lost, errors) == (set(), [])
    else:
        assert (lost, len(errors)) == (shard.touched(at, at + 1), 1)


@often
@given(shards, st.booleans(), st.data())
def test_zeros_over_a_header_cost_the_samples_under_them(path, shard, compressed, draws):
    header = draws.draw(st.sampled_from(shard.headers[:-6]))
    start = max(header - draws.draw(st.integers(0, 2000)), 0)
    end = header + BLOCK * draws.draw(st.integers(1, 8))
    data = spliced(shard.data, start, end - start, bytes(end - start))
    lost, errors = shard.lost(path, data, compressed)
    assert errors
    assert lost <= shard.touched(start, end)


@often
@given(shards, st.booleans(), st.data())
def test_a_cut_costs_what_is_cut_off(path, shard, compressed, draws):
    ends = st.integers(BLOCK, shard.starts[-1] + 2 * BLOCK - 1)
    end = draws.draw(ends | st.sampled_from(shard.starts[1:] + shard.headers[1:]))
    lost, errors = shard.lost(path, shard.data[:end], compressed)
    assert errors
    # With nothing after a sample, or no whole one before it, it may have had more members.
    in_doubt = shard.touched(end - 1, end) | ({0} if end < shard.starts[1] + 3 * BLOCK else set())
    assert lost <= shard.touched(end, len(shard.data)) | in_doubt


@often
@given(shards, st.booleans(), st.booleans(), st.data())
def test_lost_or_added_bytes_cost_their_samples(path, shard, compressed, adds, draws):
    at = draws.draw(st.integers(1, shard.starts[-2]))
    size = draws.draw(st.integers(1, 3000).filter(lambda size: adds or size % BLOCK))
    junk = random.Random(size).randbytes(size).replace(b"\0", b"\1")
    data = spliced(shard.data, at, 0, junk) if adds else spliced(shard.data, at, size)
    lost, errors = shard.lost(path, data, compressed)
    assert errors
    assert lost <= shard.touched(at - 1, at + (1 if adds else size + BLOCK))


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("size", [5000, 1 << 20, 1 << 40, 1 << 80])
@pytest.mark.parametrize("name", ["cls", "txt"])
def test_a_size_that_is_too_large_costs_its_sample(path, compressed, size, name):
    shard = Shard(make_samples(), "gnu")
    header = shard.headers[15 if name == "cls" else 17]
    data = spliced(shard.data, header, BLOCK, entry(f"0005.{name}", format="gnu", size=size))
    lost, errors = shard.lost(path, data, compressed)
    assert (lost, len(errors)) == ({5}, 1)


@pytest.mark.parametrize("member", range(12, 18))
@pytest.mark.parametrize("padding", [BLOCK, 20 * BLOCK])
def test_a_zeroed_member_is_not_taken_for_the_end_of_an_archive(path, member, padding):
    shard = Shard(make_samples(sizes=(1, BLOCK)))
    data = spliced(archive(shard.stretches, padding), shard.headers[member], 1024, bytes(1024))
    lost, errors = shard.lost(path, data)
    assert (lost, len(errors)) == ({member // 3}, 1)


@pytest.mark.parametrize("format", ["gnu", "pax"])
@pytest.mark.parametrize("member", range(12, 15))
def test_a_member_that_lost_its_long_name_is_no_sample(path, format, member):
    shard = Shard(make_samples(stem="k" * 93 + "/"), format)
    shard = Shard({key: {"a" * 9: m["jpg"]} for key, m in shard.samples.items()}, format)
    lost, errors = shard.lost(path, flipped(shard.data, shard.starts[member - 8] + 3))
    assert (lost, len(errors)) == ({member - 8}, 1)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("owner", [1, 9, 11])
@pytest.mark.parametrize("fault", ["none", "name", "size", "zeros", "next header", "cut"])
def test_a_tar_that_is_a_member_gives_no_samples(path, compressed, format, owner, fault):
    if (owner, format) == (11, "pax") and fault in ("size", "zeros"):
        pytest.skip("the two archives' ends add up to one, which the manual lists as ambiguous")
    samples = make_samples()
    samples[f"{owner:04}"]["txt"] = Shard(make_samples(1, "inner"), format).data
    shard = Shard(samples, format)
    header, after = shard.headers[3 * owner + 2], shard.starts[owner + 1]
    next_header = after if owner + 1 == COUNT else shard.headers[3 * owner + 3]
    data, cost = {
        "none": (shard.data, set()),
        "name": (flipped(shard.data, header + 5), {owner}),
        "size": (flipped(shard.data, header + 130), {owner}),
        "zeros": (spliced(shard.data, header, BLOCK, bytes(BLOCK)), {owner}),
        "next header": (flipped(shard.data, next_header + 5), {owner + 1} - {COUNT}),
        "cut": (shard.data[: header + 40 * BLOCK], set(range(owner, COUNT))),
    }[fault]
    lost, errors = shard.lost(path, data, compressed)
    assert cost <= lost <= cost | ({owner} if owner + 1 == COUNT else set())
    assert bool(errors) == (fault != "none")


def test_a_sample_with_an_extra_member_does_not_pass_without_it(path):
    samples = make_samples()
    samples["0010"]["more"] = b"more"
    shard = Shard(samples)
    for header in shard.headers[30:34]:
        assert shard.lost(path, flipped(shard.data, header + 110))[0] == {10}


def test_several_stretches_of_damage(path):
    shard = Shard(make_samples())
    data = shard.data
    for header in (0, 10, 11, 22):
        data = spliced(data, shard.headers[header], 2 * BLOCK, bytes(2 * BLOCK))
    assert shard.lost(path, data)[0] == {0, 3, 7}


def test_a_file_whose_end_was_never_written(path):
    shard = Shard(make_samples())
    lost, [error] = shard.lost(path, shard.data[: shard.headers[20]].ljust(len(shard.data), b"\0"))
    assert lost == set(range(6, COUNT))
    assert "found zeros" in str(error)
    lost, [error] = shard.lost(path, b"".join(shard.stretches))
    assert "cut short, or its writer was never closed; the sample '0011' may have" in str(error)


def test_a_gzip_stream_that_is_cut_after_the_last_sample(path):
    shard = Shard(make_samples())
    path.write_bytes(gzip.compress(shard.data)[:-3])
    ds = recfeed.open(path, on_error="skip")
    assert list(ds) == shard.stretches
    assert ["compressed stream" in str(error) for error in ds.errors] == [True]
