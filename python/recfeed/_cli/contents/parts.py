"""The parts into which the commands split a record, whatever its payload."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from recfeed._base.errors import SchemaError
from recfeed._cli.contents.pictures import Picture
from recfeed._cli.labels import NO_LABELS, LabelKind, Values
from recfeed._datasets.record_set import Record, RecordSet
from recfeed._datasets.survey import Features
from recfeed._datasets.tfds_features import Declared
from recfeed._fields import stored_boxes
from recfeed._fields.raw_pixels import RawPixels
from recfeed._fields.stored_boxes import BoxRows
from recfeed._images.decode import RawShape, StoredImage, starts_like_image

# Raw pixels can start like a JPEG by chance, but will not go on like one.
_USUAL_START = re.compile(
    rb"\x89PNG|RIFF|\xff\xd8\xff(\xe0..JFIF|\xe1..Exif|\xee..Adobe|\xdb\x00[\x43\x84])", re.DOTALL
)

STEPS = "steps/"  # How the features of RLDS's steps begin.

FeatureLists = Mapping[str, list[Any]]


class Origin(NamedTuple):
    """Where in an Example an image is."""

    key: str
    frame: int | None  # None if the feature is a single image.

    def __str__(self) -> str:
        return f"the feature {self.key!r}" + ("" if self.frame is None else f", frame {self.frame}")


class Sample(NamedTuple):
    """One image with its labels and boxes, independent of the payload format."""

    image: bytes
    labels: Values
    boxes: BoxRows | None = None
    other_features: Sequence[str] = ()


class Parts(NamedTuple):
    """The images, labels, boxes and features of one record."""

    images: Sequence[bytes] = ()  # The sample's image comes first.
    odd: bool = False  # Whether the record has no image or several, where other records have one.
    labels: Values = NO_LABELS
    boxes: BoxRows | SchemaError | None = None  # An error if the boxes cannot be read.
    lists: FeatureLists = MappingProxyType({})
    features: Mapping[str, Any] = MappingProxyType({})
    shape: RawShape | None = None  # What is stated for the first image, in case it is raw pixels.
    origins: Sequence[Origin] = ()  # Of each image, unless the sample's is the only one.


class Contents:
    """Splits records into parts. This base is for unknown payloads; subclasses know one kind."""

    name = "other"
    has_samples = False  # Whether each record is one image, as ImageLoader needs.
    has_main_image = True  # Whether that image is what the records are about.
    has_features = False  # Whether the values of a record have names, as ExampleLoader needs.
    has_episodes = False
    declared: Declared | None = None
    pictures: Mapping[str, Picture] = MappingProxyType({})
    list_keys: Collection[str] = ()
    plural_keys: Collection[str] = ()  # The features that hold several strings in some record.
    extra_keys: Collection[str] = ()  # The members of a tar that are neither images nor the label.
    image_keys: Sequence[str] = ()
    has_box_numbers = False
    box_keys: stored_boxes.BoxKeys | None = None  # Only for TFDS's boxes.
    label_kind = LabelKind()
    image_key: str | None = None
    label_key: str | None = None
    raw = RawPixels()
    left_out: frozenset[int] = frozenset()  # The positions of records that are no samples.

    @property
    def image_key_argument(self) -> str | None:
        """What has ImageLoader read the image of `image_key` in every record."""
        return self.image_key

    @property
    def has_further_pictures(self) -> bool:
        """Whether there are masks, frames or other images than the sample's."""
        return bool(self.pictures) and (
            self.has_episodes or list(self.pictures) != [self.image_key]
        )

    @property
    def is_structured(self) -> bool:
        """Whether a loader needs a schema to read the records rightly."""
        return self.has_further_pictures or self.has_episodes or bool(self.list_keys)

    def parts(self, record: Record) -> Parts:
        """Raises SchemaError if the record cannot be parsed as the others can."""
        return Parts([record.payload] if is_plainly_image(record.payload) else ())

    def values(self, record: Record) -> tuple[Features, FeatureLists]:
        """All that a record holds, by name. Raises as `parts` does."""
        return {"payload": record.payload}, {}

    def episode_length(self, steps: Mapping[str, Any]) -> int:
        """The number of steps in the features under "steps/"."""
        return 0

    def classes(self, data: RecordSet) -> list[str] | None:
        """The names of the labels, or of the boxes' classes."""
        return data.classes()

    def class_names(self, data: RecordSet) -> dict[str, list[str]]:
        """The names for each of `values` that holds classes."""
        return {}

    def sample(self, parts: Parts) -> Sample:
        """The parts that a loader reads. The image is empty unless the record has just one."""
        boxes = parts.boxes if self.label_kind.boxes else None
        if isinstance(boxes, SchemaError):
            raise boxes
        taken = [self.label_key] if boxes is None else self.box_keys or stored_boxes.ROW_KEYS
        others = [key for key in parts.features if key != self.image_key and key not in taken]
        image = parts.images[0] if self.has_samples and parts.images and not parts.odd else b""
        return Sample(image, parts.labels, boxes, [*others, *parts.lists])

    def guess_label(self) -> None:
        """Takes a feature that is named like a label, if there is none under a usual name."""

    def warn_of_choices(self) -> None:
        """Gives the warnings that ImageLoader would give about features that it ignores."""

    def with_image(self, record: Record, image: bytes, size: RawShape, was: StoredImage) -> bytes:
        """The payload, with the sample's image replaced by a JPEG of this shape."""
        return image

    def loader_arguments(self) -> dict[str, Any]:
        shape = {"image_shape": self.raw.shape} if self.raw.shape else {}
        return shape | self.label_kind.loader_arguments()


def is_plainly_image(data: bytes) -> bool:
    """A stricter test than `starts_like_image`, for features that mostly hold other bytes."""
    return starts_like_image(data) and bool(_USUAL_START.match(data) or data.endswith(b"\xff\xd9"))


def attempt_boxes(read: Callable[..., BoxRows], *arguments: object) -> BoxRows | SchemaError:
    try:
        return read(*arguments)
    except SchemaError as error:
        return error.with_traceback(None)
