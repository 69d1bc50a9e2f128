"""Reads the tree in a TFDS folder's features.json, in any of its three layouts, as its leaves.

Today a node has `pythonClassName` and a body under the name of its kind. Before that, the top node
or every node had `type` and `content`. The oldest bodies are in snake case, with lists for shapes.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeVar

from recfeed._base.errors import FormatError

_T = TypeVar("_T")
Shape = tuple[int | None, ...]

_DEEPEST = 32
_MOST_LEAVES = 1 << 16
_MOST_SIDES = 16
_LONGEST_KEY = 1024

_KINDS_OF_CLASSES = {
    "FeaturesDict": "featuresDict",
    "Sequence": "sequence",
    "Dataset": "sequence",
    "Tensor": "tensor",
    "Scalar": "tensor",
    "ClassLabel": "classLabel",
    "Image": "image",
    "LabeledImage": "image",
    "Video": "video",
    "BBoxFeature": "boundingBox",
    "Text": "text",
    "Translation": "translation",
    "TranslationVariableLanguages": "translation",
    "Audio": "audio",
}
_KINDS = tuple(dict.fromkeys(_KINDS_OF_CLASSES.values()))
_DTYPES = (
    *("bool", "bfloat16", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
_STRING_DTYPES = ("string", "str", "str_", "object", "object_", "bytes")
_ENCODINGS = ("none", "bytes", "zlib")


@dataclass(frozen=True)
class Leaf:
    """A feature that holds values, and no other features."""

    path: tuple[str, ...] = ()
    lengths: Shape = ()  # of the sequences around it, outermost first
    kind: str = "tensor"  # or "label", "box", "image", "mask" or "unknown"
    dtype: str = "bytes"
    shape: Shape = ()
    encoding: str = "none"
    optional: bool = False
    class_count: int | None = None
    remark: str = ""

    @property
    def key(self) -> str:
        """A name may itself hold a slash, so a key cannot be split into its path again."""
        return "/".join(self.path)


def parse(tree: object) -> list[Leaf]:
    """Raises a FormatError with no path."""
    try:
        leaves = list(islice(_leaves(tree, Leaf(), depth=0), _MOST_LEAVES + 1))
    except RecursionError:  # A message can quote a value that is too deep for `repr`.
        raise FormatError("it is nested too deeply") from None
    if len(leaves) > _MOST_LEAVES:
        raise FormatError(f"it has more than {_MOST_LEAVES:,} features")
    if not all(leaf.path for leaf in leaves):
        raise FormatError("its top feature is no dictionary of features that recfeed knows")
    return leaves


def _fault(at: Leaf, predicate: str) -> FormatError:
    subject = f"the feature {at.key!r:.80}" if at.path else "its top feature"
    return FormatError(f"{subject} {predicate}")


class _Body:
    """The fields of one node. Absent and null ones have their defaults."""

    def __init__(self, fields: object, at: Leaf) -> None:
        if not isinstance(fields, dict):
            raise _fault(at, f"is described by a {type(fields).__name__}, and not a JSON object")
        self.fields: dict[str, Any] = fields
        self._at = at

    def raw(self, name: str) -> Any:
        snake_case = re.sub("([A-Z])", r"_\1", name).lower()
        return self.fields.get(name, self.fields.get(snake_case))

    def get(self, name: str, default: _T) -> _T:
        if (value := self.raw(name)) is not None and not isinstance(value, type(default)):
            raise self._wrong(name, value)
        return default if value is None else value

    def size(self, name: str) -> int | None:
        """None if it is unknown. A protobuf message does not tell 0 from absent."""
        return self._size(name, self.raw(name)) or None

    def shape(self, default: Shape) -> Shape:
        if (sides := self.raw("shape")) is None:
            return default
        if isinstance(sides, dict):
            sides = sides.get("dimensions", [])
        if not isinstance(sides, list) or len(sides) > _MOST_SIDES:
            raise self._wrong("shape", sides)
        return tuple(self._size("shape", side) for side in sides)

    def _size(self, name: str, value: object) -> int | None:
        if value in (None, -1, "-1"):
            return None
        if type(value) not in (int, str) or not re.fullmatch("[0-9]{1,18}", str(value)):
            raise self._wrong(name, value)
        return int(str(value))

    def _wrong(self, name: str, value: object) -> FormatError:
        return _fault(self._at, f"cannot have {value!r:.60} as its {name}")


def _leaves(node: object, at: Leaf, depth: int) -> Iterator[Leaf]:
    if depth > _DEEPEST:
        raise _fault(at, f"is nested more than {_DEEPEST} deep")
    class_name, kind, body = _unwrap(node, at)
    if kind == "featuresDict":
        # The oldest layout has no `features`, unless a feature has that name.
        inner = body.fields.get("features")
        is_node = isinstance(inner, dict) and isinstance(inner.get("type"), str)
        members = body.fields if inner is None or is_node else body.get("features", {})
        for name, member in members.items():
            yield from _leaves(member, _child(at, name), depth + 1)
    elif kind == "sequence":
        inside = replace(at, lengths=(*at.lengths, body.size("length")))
        yield from _leaves(body.raw("feature"), inside, depth + 1)
    elif kind == "translation":
        varies = body.get("variableLanguagesPerExample", False) or "Variable" in class_name
        inside = replace(at, lengths=(*at.lengths, None)) if varies else at
        for name in ("language", "translation") if varies else body.get("languages", list[str]()):
            yield _child(inside, name)
    else:
        yield _leaf(class_name, kind, body, at)


def _unwrap(node: object, at: Leaf) -> tuple[str, str | None, _Body]:
    """The last part of the node's class name, its kind if that is known, and its body."""
    outer = _Body(node, at)
    class_name = outer.get("pythonClassName", outer.get("type", "")).rpartition(".")[2]
    for kind in _KINDS:  # A user's subclass has its own name, and the body of its base.
        if (fields := outer.raw(kind)) is not None:
            return class_name, kind, _Body(fields, at)
    if not class_name:
        raise _fault(at, "has neither a pythonClassName nor a type")
    if class_name not in _KINDS_OF_CLASSES:
        return class_name, None, outer
    content = outer.get("jsonFeature", dict[str, Any]()).get("json", outer.raw("content"))
    if isinstance(content, str):
        try:
            content = json.loads(content)
        except (ValueError, RecursionError):
            raise _fault(at, "has content that is not JSON") from None
    return class_name, _KINDS_OF_CLASSES[class_name], _Body({} if content is None else content, at)


def _child(parent: Leaf, name: object) -> Leaf:
    if not isinstance(name, str) or re.search("[\ud800-\udfff]", name):
        raise _fault(parent, f"has a member whose name, {name!r:.60}, is not text")
    if len(parent.key) + len(name) > _LONGEST_KEY:
        raise _fault(parent, f"has a member whose key is longer than {_LONGEST_KEY:,} characters")
    return replace(parent, path=(*parent.path, name))


def _leaf(class_name: str, kind: str | None, body: _Body, at: Leaf) -> Leaf:
    match kind:
        case "text":
            return at
        case "classLabel":
            return replace(at, kind="label", dtype="int64", class_count=body.size("numClasses"))
        case "boundingBox":
            order = body.get("bboxFormat", "") or "REL_YXYX"
            if order == "REL_YXYX":
                return replace(at, kind="box", dtype="float32", shape=(4,))
            remark = f"its boxes are {order!r:.40}, which boxes=True does not read"
            return replace(at, dtype="float32", shape=(4,), remark=remark)
        case "image" | "video":
            return _image(class_name, kind, body, at)
        case "audio" if body.get("lazyDecode", False):
            return replace(at, remark="it is an audio file, which recfeed does not decode")
        case "audio":
            return _tensor(body, at, "int64", (None,))
        case "tensor":
            return _tensor(body, at, "", ())
    return _unknown(at, f"the class {class_name!r:.60}")


def _tensor(body: _Body, at: Leaf, usual_dtype: str, usual_shape: Shape) -> Leaf:
    dtype, shape = body.get("dtype", usual_dtype), body.shape(usual_shape)
    encoding = body.get("encoding", "").lower() or "none"
    if dtype not in (*_DTYPES, *_STRING_DTYPES):
        return _unknown(at, f"the dtype {dtype!r:.40}")
    if encoding not in (_ENCODINGS if dtype in _DTYPES else ("none",)):
        return _unknown(at, f"the encoding {encoding!r:.40}")
    dtype = dtype if dtype in _DTYPES else "bytes"
    optional = body.get("optional", False)
    return replace(at, dtype=dtype, shape=shape, encoding=encoding, optional=optional)


def _image(class_name: str, kind: str, body: _Body, at: Leaf) -> Leaf:
    shape, dtype = body.shape(()), body.get("dtype", "") or "uint8"
    if kind == "video":
        at, shape = replace(at, lengths=(*at.lengths, shape[0] if shape else None)), shape[1:]
    if dtype not in ("uint8", "uint16", "float32"):
        return _unknown(at, f"images of {dtype!r:.40}")
    label = body.get("label", dict[str, Any]())
    if class_name != "LabeledImage" and not label:
        return replace(at, kind="image", dtype=dtype, shape=shape)
    count = _Body(label, at).size("numClasses")
    return replace(at, kind="mask", dtype=dtype, shape=shape, class_count=count)


def _unknown(at: Leaf, what: str) -> Leaf:
    remark = f"recfeed does not know {what}, so it is given as it is stored"
    return replace(at, kind="unknown", remark=remark)
