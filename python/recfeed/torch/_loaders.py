"""The loaders, with tensors for arrays and ranks from torch.distributed."""

import os
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import torch
from torch.utils.data import IterableDataset

import recfeed
from recfeed._base import checks
from recfeed._datasets import discovery
from recfeed._fields.schema_fields import AnyFeature, Schema, image_features
from recfeed._loading.loader import Loader, job_of
from recfeed.torch._tensors import Converter


class _TorchLoader(Loader[Any], IterableDataset):
    """What the loaders add to their NumPy originals."""

    batch_sampler = None  # Lightning reads this attribute of any loader that has a `sampler`.

    @cached_property
    def sampler(self) -> SimpleNamespace:
        """Has `set_epoch`, which Lightning, timm and other loops written for DataLoader call."""
        return SimpleNamespace(set_epoch=self.set_epoch)

    def _adapt(
        self, convert: Converter, schema: Schema, rank: int | None, world_size: int | None
    ) -> None:
        job = job_of(self)
        convert.image_keys = tuple(image_features(schema))
        job.finish, job.find_ranks = convert, partial(_find_ranks, rank, world_size)


class ImageLoader(recfeed.ImageLoader, _TorchLoader):
    """`recfeed.ImageLoader`, with tensors that share the batch's memory. It needs no DataLoader.

    Args:
        rank: By default, this process's in torch.distributed, read at each `iter` and `len`.
        world_size: By default, that of torch.distributed, likewise.
        channels_last: Give images the shape NCHW and the strides of `torch.channels_last`.
        pin_memory: Copy each batch to page-locked memory.
        device: Move each batch there. From pinned memory, the copy is asynchronous.
        **options: The other arguments of `recfeed.ImageLoader`.
    """

    __module__ = "recfeed.torch"

    _gives_tensors = True

    def __init__(
        self,
        source: discovery.Paths | recfeed.Dataset,
        batch_size: int,
        transform: object = None,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        channels_last: bool = False,
        pin_memory: bool = False,
        device: "torch.device | str | int | None" = None,
        **options: Any,
    ) -> None:
        convert = Converter(pin_memory, device, checks.flag("channels_last", channels_last))
        if channels_last:
            if options.get("layout", "NCHW") != "NCHW":
                raise ValueError("channels_last gives the shape NCHW; pass it or layout, not both")
            options["layout"] = "NHWC"
        options["rank"], options["world_size"] = _find_ranks(rank, world_size)
        super().__init__(source, batch_size, transform, **options)
        self._adapt(convert, options.get("features") or {}, rank, world_size)


class _SchemaLoader(_TorchLoader):
    """Comes before a NumPy loader that takes a schema, among a class's bases."""

    schema: dict[str, AnyFeature]

    _gives_tensors = True

    def __init__(
        self,
        source: discovery.Paths | recfeed.Dataset,
        batch_size: int,
        schema: Schema | None = None,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        pin_memory: bool = False,
        device: "torch.device | str | int | None" = None,
        **options: Any,
    ) -> None:
        convert = Converter(pin_memory, device)
        options["rank"], options["world_size"] = _find_ranks(rank, world_size)
        super().__init__(source, batch_size, schema, **options)  # type: ignore[arg-type, call-arg]
        self._adapt(convert, self.schema, rank, world_size)


class ExampleLoader(_SchemaLoader, recfeed.ExampleLoader):
    """`recfeed.ExampleLoader`, with tensors for numbers. Byte strings stay in NumPy arrays.

    `rank`, `world_size`, `pin_memory` and `device` are as in `recfeed.torch.ImageLoader`, and the
    other arguments are those of `recfeed.ExampleLoader`.
    """

    __module__ = "recfeed.torch"


class StepLoader(_SchemaLoader, recfeed.StepLoader):
    """`recfeed.StepLoader`, with the tensors and the further arguments of `ExampleLoader` here."""

    __module__ = "recfeed.torch"


def _find_ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """Fills in what was not given from the process group, or else from torchrun's variables."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        own, size = torch.distributed.get_rank(), torch.distributed.get_world_size()
    elif "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        # Under torchrun, a loader made before init_process_group must still take only its share.
        own, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    else:
        own, size = 0, 1
    if world_size is None:
        world_size = size
    elif rank is None and world_size == 1:
        rank = 0
    elif rank is None and world_size != size:
        raise ValueError(f"world_size={world_size!r} is not this job's ({size}); pass rank too")
    return own if rank is None else rank, world_size
