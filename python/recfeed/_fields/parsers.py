"""Parsing a dataset's records as Examples."""

from collections.abc import Callable
from itertools import count
from typing import Any, TypeVar

from recfeed._fields.feature_lists import keys_with_defaults, visible_lists, warn_of_unread_lists
from recfeed._fields.payloads import EXAMPLE, Featured
from recfeed._fields.recipe import Recipe
from recfeed._fields.schema_fields import Schema, check_schema, fields_of

ParsedT = TypeVar("ParsedT")
Example = dict[str, Any]
SequenceExample = tuple[Example, dict[str, list[Any]]]


def example_parser(
    schema: Schema | None,
    max_nesting: int,
    max_record_bytes: int,
    holder: Featured = EXAMPLE,
    warn: bool = True,
) -> Callable[[bytes], Example]:
    if schema is None:
        parse_all = holder.parse
        return lambda payload: parse_all(payload, max_nesting)
    checked = check_schema("schema", schema)
    recipe = Recipe(holder.name, fields_of(checked), max_nesting, max_record_bytes)
    warn = warn and bool(keys_with_defaults(checked))
    make_row = _drawing_in_turn(recipe) if recipe.image_count else recipe.make_row

    def parse(payload: bytes) -> Example:
        nonlocal warn
        if warn:
            warn_of_unread_lists(checked, visible_lists(payload, max_nesting, holder))
            warn = False
        # `strict` would cost each small record a few percent.
        return dict(zip(checked, make_row(payload)))  # noqa: B905

    return parse


def _drawing_in_turn(recipe: Recipe) -> Callable[[bytes], list[Any]]:
    """Each record has its own random draws, which are the same in every pass."""
    keys = count()
    return lambda payload: recipe.make_row(payload, key=next(keys))


def sequence_parser(
    schema: Schema | None, max_nesting: int, max_record_bytes: int, holder: Featured = EXAMPLE
) -> Callable[[bytes], SequenceExample]:
    context = example_parser(schema, max_nesting, max_record_bytes, holder, warn=False)
    return lambda payload: (context(payload), holder.parse_lists(payload, max_nesting))
