"""Features whose strings are zlib streams or serialized tensors."""

import pickle
import struct
import zlib

import numpy as np
import pytest

import recfeed
from framing import example, feature_lists, field, tensor, tile, varint, write
from recfeed import ExampleLoader, Feature

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
ENCODERS = {
    "zlib": lambda array: zlib.compress(array.tobytes()),
    "tensor": lambda array: tensor(array.dtype.name, array.shape, field(4, array.tobytes())),
}
STREAM = zlib.compress(bytes(range(12)))


@pytest.fixture(params=ENCODERS)
def encoding(request):
    return request.param


def noise(dtype, *shape):
    dtype, count = np.dtype(dtype), int(np.prod(shape))
    data = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 256, count * dtype.itemsize)
    return data.astype("u1").view(dtype).reshape(shape)


def path_of(tmp_path, payloads):
    """Python's CRC would be slow on the large ones."""
    with recfeed.Writer(tmp_path / "data.tfrecord") as writer:
        for payload in payloads:
            writer.write(payload)
    return tmp_path / "data.tfrecord"


def read(tmp_path, stored, wanted, **options):
    """One record's value, which a loader and `examples` must agree on."""
    path = path_of(tmp_path, [stored if isinstance(stored, bytes) else example({"x": stored})])
    [batch] = ExampleLoader(path, 1, {"x": wanted}, **options)
    value = batch["x"].values if isinstance(batch["x"], recfeed.Ragged) else batch["x"][0, ...]
    [alone] = next(recfeed.open(path, **options).examples({"x": wanted})).values()
    np.testing.assert_equal(alone, value.tolist() if wanted.dtype == "bytes" else value)
    return value


def assert_same_bits(found, array):
    assert (found.dtype, found.shape) == (array.dtype, array.shape)
    assert found.tobytes() == array.tobytes()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (3, 4), (None, 4)])
def test_every_type_comes_back_exactly(tmp_path, encoding, dtype, shape):
    array = noise(dtype, *(side or 5 for side in shape))
    wanted = Feature(dtype, shape, encoding=encoding)
    assert_same_bits(read(tmp_path, [ENCODERS[encoding](array)], wanted), array)


@pytest.mark.parametrize("shape", [(3, 4), (None, 4)])
@pytest.mark.parametrize("as_list", [False, True])
def test_strings_are_joined_along_the_first_side(tmp_path, encoding, shape, as_list):
    array = noise("f4", 3, 4)
    steps = list(map(ENCODERS[encoding], array))
    stored = feature_lists({"x": steps}) if as_list else steps
    assert_same_bits(read(tmp_path, stored, Feature("f4", shape, encoding=encoding)), array)


def test_steps_of_a_list_are_never_regrouped(tmp_path, encoding):
    wanted, encode = Feature("u1", (None, 3), encoding=encoding), ENCODERS[encoding]
    with pytest.raises(recfeed.SchemaError, match=r"6 bytes in step 1.*needs 3"):
        read(
            tmp_path, feature_lists({"x": map(encode, [noise("u1", 3), noise("u1", 2, 3)])}), wanted
        )
    with pytest.raises(recfeed.SchemaError, match="0 values in step 1"):
        read(tmp_path, feature_lists({"x": [encode(noise("u1", 3)), None]}), wanted)


def test_nothing_is_an_empty_row(tmp_path, encoding):
    wanted = Feature("f4", (None, 3), encoding=encoding)
    for stored in (feature_lists({"x": []}), [ENCODERS[encoding](noise("f4", 0, 3))]):
        assert read(tmp_path, stored, wanted).shape == (0, 3)


@pytest.mark.parametrize(
    ("dtype", "shape", "default", "expected"),
    [
        ("float16", (2,), 0.5, [0.5, 0.5]),
        ("uint64", (), 2**64 - 1, 2**64 - 1),
        ("bool", (None,), [True, False], [True, False]),
        ("bytes", (), "none", b"none"),
    ],
)
def test_a_default_is_given_as_it_is(tmp_path, encoding, dtype, shape, default, expected):
    wanted = Feature(dtype, shape, default, encoding=encoding)
    assert read(tmp_path, example({"y": 1}), wanted).tolist() == expected


@pytest.mark.parametrize("shape", [(4,), (None,)])
def test_any_byte_but_zero_is_true(tmp_path, shape):
    stored = b"\0\1\2\xff"
    for string, how in ((stored, {"raw": True}), (zlib.compress(stored), {"encoding": "zlib"})):
        found = read(tmp_path, [string], Feature("bool", shape, **how))
        assert_same_bits(found, np.array([False, True, True, True]))


@pytest.mark.parametrize("size", [(256 << 10) + step for step in (-1, 0, 1, 2000)] + [3 << 20])
def test_output_of_any_size_beside_the_room_that_is_tried_first(tmp_path, size):
    array = np.resize(noise("u1", 251), size)
    stored = [zlib.compress(array.tobytes()), STREAM]
    found = read(tmp_path, stored, Feature("u1", (None,), encoding="zlib"))
    assert found.tobytes() == array.tobytes() + bytes(range(12))
    strings = read(tmp_path, stored, Feature("bytes", (2,), encoding="zlib"))
    assert strings.tolist() == [array.tobytes(), bytes(range(12))]


@pytest.mark.parametrize("shape", [(12,), (None,)])
@pytest.mark.parametrize(
    ("stream", "message"),
    [
        (b"", "cut short"),
        (STREAM[:-1], "cut short"),
        (STREAM[:8], "cut short"),
        (STREAM[:-1] + b"?", "incorrect data check"),
        (STREAM[:2] + b"\7" + STREAM[3:], "invalid block type"),
        (bytes(range(12)), "header check"),
        (b"\x78\xbb" + STREAM[2:], "dictionary"),
        (STREAM + b"\0", "1 bytes after the end"),
        (STREAM + zlib.compress(b""), "8 bytes after the end"),
    ],
)
def test_a_damaged_stream(tmp_path, shape, stream, message):
    with pytest.raises(
        recfeed.SchemaError, match=f"'x' cannot be decoded: its string 1 .*{message}"
    ):
        read(tmp_path, [zlib.compress(b""), stream], Feature("u1", shape, encoding="zlib"))


@pytest.mark.parametrize(
    ("stored", "dtype", "shape", "message"),
    [
        ([STREAM], "u1", (13,), "decodes to 12 bytes, and its shape needs 13"),
        ([STREAM], "u1", (11,), "more than the 11 bytes"),
        ([STREAM], "f8", (None,), "needs a multiple of 8"),
        ([STREAM], "bytes", (2,), "decodes to 1 values"),
        ([1.5], "f4", (), 'stored as float32, and encoding="zlib" needs bytes'),
    ],
)
def test_a_stream_that_does_not_fit(tmp_path, stored, dtype, shape, message):
    with pytest.raises(recfeed.SchemaError, match=message):
        read(tmp_path, stored, Feature(dtype, shape, encoding="zlib"))


def numbers(number, *values):
    return field(number, b"".join(map(varint, values)))


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("float32", field(5, struct.pack("<3f", 1, 2, 3)), [1, 2, 3]),
        ("float32", b"\x2d" + struct.pack("<f", 1) + field(5, struct.pack("<f", 2)), [1, 2, 2]),
        ("float64", b"\x31" + struct.pack("<d", 0.1), [0.1] * 3),
        ("float16", numbers(13, 0x3C00, 0xC000), [1, -2, -2]),
        ("int8", numbers(7, -128, 5, 127), [-128, 5, 127]),
        ("uint16", b"\x38" + varint(65535), [65535] * 3),
        ("int64", numbers(10, -(2**63)) + numbers(7, 9), [-(2**63)] * 3),
        ("uint32", numbers(16, 2**32 - 1, 0), [2**32 - 1, 0, 0]),
        ("uint64", numbers(17, 1, 2**64 - 1), [1, 2**64 - 1, 2**64 - 1]),
        ("bool", numbers(11, 0, 256), [False, True, True]),
        ("int32", b"", [0, 0, 0]),
        ("uint8", numbers(7, 9) + field(4, b"\1\2\3"), [1, 2, 3]),
        ("bytes", field(8, b"a") + field(8, b"") + field(8, b"c\0"), [b"a", b"", b"c\0"]),
        ("bytes", field(8, b"a") + field(8, b"bc"), [b"a", b"bc", b"bc"]),
        ("bytes", b"", [b""] * 3),
        ("bytes", field(4, b"\1\0\2abc"), [b"a", b"", b"bc"]),
    ],
)
@pytest.mark.parametrize("shape", [(3,), (None,)])
def test_a_tensors_typed_fields(tmp_path, dtype, values, expected, shape):
    wanted = Feature(dtype, shape, encoding="tensor")
    assert read(tmp_path, [tensor(dtype, [3], values)], wanted).tolist() == expected


@pytest.mark.parametrize(
    ("string", "dtype", "shape", "message"),
    [
        (tensor("int32", [2]), "f4", (2,), "of int32, and the schema needs float32"),
        (tensor("bytes", []), "u1", (), "of bytes, and the schema needs uint8"),
        (b"\x08\x0e", "f2", (), "of bfloat16, which no Feature reads"),
        (b"\x08\x15", "u1", (), "type 21"),
        (tensor("uint8", [4, 3]), "u1", (3, 4), r"shape \(4, 3\), and the schema needs \(3, 4\)"),
        (tensor("uint8", [12]), "u1", (None, 4), r"shape \(12,\).*needs \(None, 4\)"),
        (tensor("uint8", [3, 4]), "u1", (None,), r"shape \(3, 4\)"),
        (tensor("uint8", [1]), "u1", (), r"shape \(1,\).*needs \(\)"),
        (tensor("uint8", [1] * 300), "u1", (1,), r"1, \.\.\.\)"),
        (tensor("uint8", [2, 4]), "u1", (3, 4), "decodes to 8 bytes"),
        (tensor("uint8", [-1]), "u1", (None,), "unknown shape"),
        (b"\x08\x04" + field(2, b"\x18\x01"), "u1", (), "unknown shape"),
        (tensor("uint8", [2], field(4, b"abc")), "u1", (2,), "3 bytes of content"),
        (tensor("int64", [2**61 + 1], field(4, bytes(8))), "i8", (None,), "8 bytes of content"),
        (tensor("uint8", [2], numbers(7, 1, 2, 3)), "u1", (2,), "more than the 2 values"),
        (tensor("bytes", [], field(8, b"") * 2), "bytes", (), "more than the 1 values"),
        (tensor("float32", [], field(5, b"abc")), "f4", (), "not a tensor"),
        (tensor("bytes", [2], field(4, b"\1\5ab")), "bytes", (2,), "not a tensor"),
        (tensor("uint8", [2], field(4, b"ab"))[:-1], "u1", (2,), "not a tensor"),
        (b"", "u1", (), "not a tensor"),
    ],
)
def test_a_tensor_that_does_not_fit(tmp_path, string, dtype, shape, message):
    with pytest.raises(recfeed.SchemaError, match=f"'x' .*{message}"):
        read(tmp_path, [string], Feature(dtype, shape, encoding="tensor"))


def test_nesting_in_a_tensor_is_capped(tmp_path):
    stored = [tensor("uint8", [], b"\x7b" * 101 + b"\x7c" * 101 + numbers(7, 5))]
    wanted = Feature("u1", encoding="tensor")
    with pytest.raises(recfeed.LimitError, match=r"'x'.*max_nesting"):
        read(tmp_path, stored, wanted)
    assert read(tmp_path, stored, wanted, max_nesting=101) == 5


BOMB = zlib.compress(bytes(40 << 20), 1)


@pytest.mark.parametrize(
    ("encoding", "dtype", "strings"),
    [
        ("zlib", "uint8", [BOMB]),
        ("zlib", "bytes", [BOMB]),
        ("zlib", "uint8", [zlib.compress(bytes(1 << 20))] * 40),
        ("tensor", "uint8", [tensor("uint8", [2**40])]),
        ("tensor", "int64", [tensor("int64", [2**61], numbers(10, 7))]),
        ("tensor", "uint8", [tensor("uint8", [1 << 20])] * 40),
        ("tensor", "bytes", [tensor("bytes", [2**63 - 1], field(8, b"ab"))]),
        ("tensor", "bytes", [tensor("bytes", [1 << 20], field(8, b"ab"))]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("shape", [(None,), (1,)])
def test_a_huge_claim_is_one_bad_sample(tmp_path, encoding, dtype, strings, shape):
    good = zlib.compress(b"\0") if encoding == "zlib" else tensor(dtype, [1])
    path = path_of(tmp_path, [example({"x": stored}) for stored in (good, strings, good)])
    schema = {"x": Feature(dtype, shape, encoding=encoding)}
    limits = {"memory_limit": "8MiB", "max_record_bytes": "32MiB"}
    loader = ExampleLoader(path, 3, schema, on_error="skip", **limits)
    assert [batch.indices.tolist() for batch in loader] == [[0, 2]]
    [error] = loader.errors
    fixed_size = shape == (1,) and dtype != "bytes"
    assert type(error) is (recfeed.SchemaError if fixed_size else recfeed.LimitError)
    assert "'x' decodes to more than" in str(error)


def test_every_reader_applies_max_record_bytes(tmp_path):
    path = write(
        tmp_path, "tfrecord", [example({"image": tile(0), "x": zlib.compress(bytes(999))})]
    )
    schema = {"x": Feature("u1", (None,), encoding="zlib")}
    for reader in (
        lambda **limit: ExampleLoader(path, 1, schema, **limit),
        lambda **limit: recfeed.ImageLoader(path, 1, features=schema, **limit),
        lambda **limit: recfeed.open(path, **limit).examples(schema),
        lambda **limit: recfeed.open(path, **limit).sequence_examples(schema),
    ):
        assert len(list(reader(max_record_bytes=999))) == 1
        with pytest.raises(recfeed.LimitError, match="max_record_bytes=998"):
            list(reader(max_record_bytes=998))


@pytest.mark.parametrize("loader_type", [ExampleLoader, recfeed.ImageLoader])
def test_the_memory_plan_counts_what_is_decoded(tmp_path, encoding, loader_type):
    string = zlib.compress(bytes(1 << 20)) if encoding == "zlib" else tensor("uint8", [1 << 20])
    path = write(tmp_path, "tfrecord", [example({"image": tile(0), "x": string})] * 12)
    name = "schema" if loader_type is ExampleLoader else "features"
    options = {name: {"x": Feature("u1", (None,), encoding=encoding)}, "memory_limit": "16MiB"}
    assert [len(b["x"].values) for b in loader_type(path, 6, **options)] == [6 << 20] * 2
    with pytest.raises(recfeed.LimitError, match="for one batch of 16"):
        loader_type(path, 16, **options)


def test_the_argument():
    wanted = Feature("bool", (None, 2), default=[], encoding="zlib")
    assert wanted == eval(repr(wanted)) == pickle.loads(pickle.dumps(wanted))
    assert wanted != Feature("bool", (None, 2), default=[], encoding="tensor")
    with pytest.raises(ValueError, match="encoding must be"):
        Feature("u1", encoding="gzip")
    with pytest.raises(ValueError, match="leave out raw=True"):
        Feature("u1", raw=True, encoding="zlib")
