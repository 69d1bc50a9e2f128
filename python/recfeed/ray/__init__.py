"""Record files as Ray Datasets. Every row has `position`, its record's place in the dataset."""

import copy
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import ray.data

from recfeed._datasets import discovery
from recfeed._datasets.options import OpenOptions
from recfeed._datasets.record_files import RecordFiles
from recfeed._fields.schema_fields import Schema
from recfeed._loading.example_loader import ExampleLoader
from recfeed._loading.image_loader import ImageLoader
from recfeed.ray._datasource import RecfeedDatasource
from recfeed.ray._readers import LoaderReader, PayloadReader, Reader

__all__ = ["read_examples", "read_images", "read_records"]

_FOR_OPENING = ("split", "index_dir", "storage_options", "max_record_bytes", "max_nesting")


def read_records(
    source: discovery.Paths, *, ray_options: Mapping[str, Any] | None = None, **options: Any
) -> ray.data.Dataset:
    """Rows of `position` and `payload`.

    Args:
        source: Whatever `recfeed.open` takes. Every node must see the files at the same paths.
        ray_options: For `ray.data.read_datasource`, such as `override_num_blocks`.
        **options: For `recfeed.open`. `max_errors` counts within each task.
    """
    return _read(PayloadReader, source, ray_options, options)


def read_examples(
    source: discovery.Paths,
    schema: Schema | None = None,
    *,
    ray_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> ray.data.Dataset:
    """Rows of `position` and the features. `on_error="mask"` adds `valid`.

    Args:
        source: As in `read_records`.
        schema: The features wanted. By default it is inferred, once for all tasks.
        ray_options: As in `read_records`.
        **options: For each task's `ExampleLoader`.
    """
    return _read(partial(LoaderReader, ExampleLoader, schema=schema), source, ray_options, options)


def read_images(
    source: discovery.Paths,
    transform: object = None,
    *,
    ray_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> ray.data.Dataset:
    """Rows of `position`, `image`, any `label` and any `features`. `on_error="mask"` adds `valid`.

    Args:
        source: As in `read_records`.
        transform: As in `ImageLoader`. Random draws follow from `seed` and the split into tasks.
        ray_options: As in `read_records`.
        **options: For each task's `ImageLoader`. `boxes=True` adds `boxes` and `box_classes`.
    """
    make_reader = partial(LoaderReader, ImageLoader, transform=transform)
    return _read(make_reader, source, ray_options, options)


def _read(
    make_reader: Callable[..., Reader],
    source: discovery.Paths,
    ray_options: Mapping[str, Any] | None,
    options: dict[str, Any],
) -> ray.data.Dataset:
    opening = {name: options.pop(name) for name in _FOR_OPENING if name in options}
    reader = make_reader(**options)
    with closing(RecordFiles.find(source, OpenOptions.checked(**opening))) as files:
        positions = reader.prepare(files)
        # A copy of `files` holds no file open.
        datasource = RecfeedDatasource(copy.copy(files), positions, reader)
    return ray.data.read_datasource(datasource, **(ray_options or {}))
