"""Which of a SequenceExample's feature lists a schema reaches."""

from collections.abc import Container, Mapping

from recfeed._base.log import logger
from recfeed._fields.payloads import EXAMPLE, Descriptions, Featured
from recfeed._fields.schema import Feature


def visible_lists(payload: bytes, max_nesting: int, holder: Featured = EXAMPLE) -> Descriptions:
    """Describes the feature lists whose names are not those of features of the context."""
    lists = holder.describe_lists(payload, max_nesting)
    for key, (kind, _, _) in holder.describe(payload, max_nesting).items() if lists else ():
        if kind != "nothing":
            lists.pop(key, None)
    return lists


def keys_with_defaults(schema: Mapping[str, object]) -> list[str]:
    return [key for key, f in schema.items() if isinstance(f, Feature) and f.default is not None]


def warn_of_unread_lists(schema: Mapping[str, object], list_keys: Container[str]) -> None:
    for key in keys_with_defaults(schema):
        if key in list_keys:
            logger.warning(
                "%r is a feature list, but a Feature with a default looks only in the context, "
                "and so gives its default; leave out default= to read the list",
                key,
            )
