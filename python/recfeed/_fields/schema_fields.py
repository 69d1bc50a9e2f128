"""A schema, and the fields that give its features."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from itertools import islice

from recfeed._base.errors import Error, Place
from recfeed._fields.columns import ColumnField
from recfeed._fields.field import Field
from recfeed._fields.frames import AllFramesField, FramesField
from recfeed._fields.image_feature import ImageFeature, compile_with_defaults, plan_of
from recfeed._fields.images import DecodedField, Form, ImageField, Locate
from recfeed._fields.payloads import EXAMPLE, Featured
from recfeed._fields.recipe import Recipe
from recfeed._fields.schema import Feature
from recfeed._images.decode import StoredImage, describe_image
from recfeed._native import Plan

AnyFeature = Feature | ImageFeature
Schema = Mapping[str, AnyFeature]

_SEARCHED_RECORDS = 16
_UNSEEN = StoredImage("", 1, 1, 1, False, 1, 8)  # For a feature of which no image was found.


def check_schema(name: str, schema: object) -> dict[str, AnyFeature]:
    wanted = f"{name} must map names to recfeed.Feature"
    if not isinstance(schema, Mapping):
        raise TypeError(f"{wanted} or ImageFeature, not be {schema!r:.80}")
    for key, feature in schema.items():
        if not (isinstance(key, str) and isinstance(feature, AnyFeature)):
            raise TypeError(f"{wanted} or ImageFeature, not {key!r} to {feature!r}")
    return dict(schema)


def find_first_images(
    schema: Schema, payloads: Iterable[bytes], max_nesting: int, holder: Featured = EXAMPLE
) -> dict[str, StoredImage]:
    """The header of each `ImageFeature`'s first image. With none in the schema, nothing is read."""
    strings = Feature("bytes", (None,))
    wanted = {
        key: (feature.shape, Recipe(holder.name, [ColumnField(key, strings)], max_nesting))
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


def _nowhere(position: int) -> Place:
    raise LookupError("this recipe was made for single rows")


def fields_of(
    schema: Schema,
    *,
    locate: Locate = _nowhere,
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

    Raises:
        ValueError: A feature follows no image, or some follow each other in a circle.
    """
    decoded: dict[str, DecodedField] = {}
    for key, feature in _leaders_first(schema, main.key if main else None).items():
        plan, first = plan_of(feature, compile), (first_images or {}).get(key)
        leader = None
        if feature.follows is not None:
            leader = main if main and feature.follows == main.key else decoded[feature.follows]
            # Its own steps start from the size that the leader comes out at.
            first = (first or _UNSEEN)._replace(width=leader.form.width, height=leader.form.height)
        kind = AllFramesField if feature.frames == "all" else FramesField
        decoded[key] = kind(key, feature, plan, Form.expected(plan, first), locate, leader)
    return [
        ColumnField(key, feature) if isinstance(feature, Feature) else decoded[key]
        for key, feature in schema.items()
    ]


def image_features(schema: Schema) -> dict[str, ImageFeature]:
    return {key: each for key, each in schema.items() if isinstance(each, ImageFeature)}


def followed(schema: Schema) -> set[str]:
    """The names of the images that others follow."""
    return {each.follows for each in image_features(schema).values() if each.follows is not None}


def _leaders_first(schema: Schema, main_key: str | None) -> dict[str, ImageFeature]:
    """The `ImageFeature`s, each after the one that it follows."""
    images = image_features(schema)
    graph: TopologicalSorter[str] = TopologicalSorter()
    for key, feature in images.items():
        if feature.follows is None or feature.follows == main_key:
            graph.add(key)
        elif feature.follows in images:
            graph.add(key, feature.follows)
        else:
            others = [name for name in (main_key, *images) if name not in (None, key)]
            raise ValueError(
                f"{key!r} follows {feature.follows!r}, which is not one of the images that are "
                f"read: {', '.join(map(repr, others)) or 'there is no other'}"
            )
    try:
        return {key: images[key] for key in graph.static_order()}
    except CycleError as cycle:
        chain = " follows ".join(map(repr, reversed(cycle.args[1])))
        raise ValueError(f"{chain}, so none of them draws the geometry") from None
