"""A schema, and the fields that give its features."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import islice

from recfeed._base.errors import Error, Place
from recfeed._fields.columns import ColumnField
from recfeed._fields.field import Field
from recfeed._fields.image_feature import ImageFeature, compile_with_defaults
from recfeed._fields.images import ImageField
from recfeed._fields.recipe import Recipe
from recfeed._fields.schema import Feature
from recfeed._images.decode import StoredImage, describe_image
from recfeed._native import Plan

AnyFeature = Feature | ImageFeature
Schema = Mapping[str, AnyFeature]

_SEARCHED_RECORDS = 16


def check_schema(name: str, schema: object) -> dict[str, AnyFeature]:
    wanted = f"{name} must map names to recfeed.Feature"
    if not isinstance(schema, Mapping):
        raise TypeError(f"{wanted} or ImageFeature, not be {schema!r:.80}")
    for key, feature in schema.items():
        if not (isinstance(key, str) and isinstance(feature, AnyFeature)):
            raise TypeError(f"{wanted} or ImageFeature, not {key!r} to {feature!r}")
    return dict(schema)


def find_first_images(
    schema: Schema, payloads: Iterable[bytes], max_nesting: int
) -> dict[str, StoredImage]:
    """The header of each `ImageFeature`'s first image. With none in the schema, nothing is read."""
    strings = Feature("bytes", (None,))
    wanted = {
        key: (feature.shape, Recipe("example", [ColumnField(key, strings)], max_nesting))
        for key, feature in schema.items()
        if isinstance(feature, ImageFeature)
    }
    found: dict[str, StoredImage] = {}
    for payload in islice(payloads, _SEARCHED_RECORDS if wanted else 0):
        for key in wanted.keys() - found.keys():
            shape, recipe = wanted[key]
            with suppress(Error):  # That record will get its own error.
                for first in recipe.make_row(payload)[0][:1]:
                    found[key] = describe_image(first, shape)
        if len(found) == len(wanted):
            break
    return found


def fields_of(
    schema: Schema,
    *,
    locate: Callable[[int], Place] | None = None,
    first_images: Mapping[str, StoredImage] | None = None,
    compile: Callable[..., Plan] = compile_with_defaults,
    main: ImageField | None = None,
) -> list[Field]:
    """A field for each feature, in the schema's order. The options concern `ImageFeature`s.

    Args:
        schema: As `check_schema` gives it.
        locate: The place of a position, for an error about a batch. `make_row` needs none.
        first_images: As `find_first_images` gives them. They size the buffers of a batch.
        compile: `compile_plan` with the arguments about decoding.
        main: The loader's own image, which features may follow.
    """
    return [_field_of(key, feature) for key, feature in schema.items()]


def _field_of(key: str, feature: AnyFeature) -> Field:
    if isinstance(feature, ImageFeature):
        raise NotImplementedError(f"{key!r} is an ImageFeature, which cannot be read yet")
    return ColumnField(key, feature)
