"""Which members of some WebDataset samples are the image and the label."""

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from recfeed._base.errors import Place, SchemaError
from recfeed._datasets.listing import IMAGE_SUFFIXES, LAST_RESORT_SUFFIXES
from recfeed._datasets.roles import some_of
from recfeed._datasets.survey import Features

KEY = "__key__"
LABEL_MEMBER = "cls"
IMAGE_EXTENSIONS = tuple(suffix[1:] for suffix in (*IMAGE_SUFFIXES, *LAST_RESORT_SUFFIXES))

_LIKE_A_LABEL = ("cls2", "class", "label", "labels", "index", "inx", "id")
_MOST_LISTED = 20


def alternatives(key: str) -> list[str]:
    """The extensions in a key such as "jpg;png". A sample gives the first that it has."""
    return key.lower().split(";")


class MemberRoles:
    """The part that each member of some samples plays. Those in `read` are the user's features.

    Attributes:
        image_key: The extensions that a sample's image may have, with ";" between them.
        label_key: The one that was named, or else "cls" if the samples have it.

    Raises:
        SchemaError: There is no image, or a member that was named is not there.
    """

    def __init__(
        self,
        samples: Sequence[Features],
        image_key: str | None,
        label_key: str | None,
        at: Place | tuple[str],
        read: Collection[str] = (),
    ) -> None:
        self._samples, self._place = samples, at
        self._counts = Counter(name for sample in samples for name in sample if name != KEY)
        self._read = {name for key in read for name in alternatives(key)}
        self._passed_over: list[str] = []
        for argument, key in ("image_key", image_key), ("label_key", label_key):
            if key is not None and not any(map(self._counts.get, alternatives(key))):
                raise self._missing(argument, f"member {key!r}")
        self.image_key = self._choose_image() if image_key is None else image_key
        usual_label = LABEL_MEMBER if LABEL_MEMBER in self._counts else None
        self.label_key = usual_label if label_key is None else label_key

    def remarks(self) -> Iterator[str]:
        """What a loader passes over."""
        if self._look_scattered():
            yield (
                "most samples have a single member, and some have no image. A sample's files must "
                "be adjacent, so if they were not, make the tar again with tar --sort=name"
            )
        if self._passed_over:
            yield (
                f"{len(self._passed_over) + 1} members could be the image, and "
                f"{alternatives(self.image_key)[0]!r} was chosen over "
                f"{some_of(self._passed_over)}; name the one that you want with image_key="
            )
        if self.label_key is not None:
            return
        no_label = f"the samples have no {LABEL_MEMBER!r}, so labels will be None"
        if likely := [n for n in _LIKE_A_LABEL if n in self._counts and n not in self._read]:
            yield f"{no_label}; if they are in {some_of(likely)}, name that with label_key="
        elif self._look_like_class_folders():
            yield (
                f"{no_label}. If this is a tar of class folders, unpack it, and give the folder "
                "to ImageLoader or to recfeed pack"
            )

    def _choose_image(self) -> str:
        images = [name for name in self._counts if _kind_of(name) in IMAGE_EXTENSIONS]
        if not images:
            raise self._missing("image_key", "member with an image's extension")
        chosen = min(images, key=_rank)
        # A member beside the image is something else, such as a mask, and must never stand in.
        beside = {name for sample in self._samples if chosen in sample for name in sample}
        stem = chosen.removesuffix(_kind_of(chosen))
        others = [stem + kind for kind in IMAGE_EXTENSIONS if stem + kind not in beside]
        self._passed_over = sorted(set(images) & beside - {chosen} - self._read)
        return ";".join([chosen, *others])

    def _look_scattered(self) -> bool:
        """Plain `tar -c` stores a folder's files in no order, which parts images from labels."""
        members = [sample.keys() - {KEY} for sample in self._samples]
        alone = [name for names in members if len(names) == 1 for name in names]
        images = sum(name in alternatives(self.image_key) for name in alone)
        imageless = len(alone) - images  # A single one of these may just be a README.
        return len(alone) * 2 > len(members) and images > 0 and imageless > 1

    def _look_like_class_folders(self) -> bool:
        only_images = all(_kind_of(name) in IMAGE_EXTENSIONS for name in self._counts)
        keys = (sample[KEY][0].removeprefix(b"./") for sample in self._samples)
        return only_images and not self._read and all(map(os.path.dirname, keys))

    def _missing(self, argument: str, what: str) -> SchemaError:
        names = sorted(self._counts)
        more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
        has = ", ".join(f"{name[:100]!r}" for name in names[:_MOST_LISTED]) + more
        reason = f"no {what}; the samples have {has}; name the right one with {argument}="
        return SchemaError(reason, *self._place)


def _rank(image: str) -> tuple[bool, int, str]:
    return "." in image, IMAGE_EXTENSIONS.index(_kind_of(image)), image


def _kind_of(extension: str) -> str:
    return extension.rpartition(".")[2]
