"""The two loaders, with tensors for arrays and ranks from torch.distributed."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.utils.data import IterableDataset

import recfeed
from recfeed import _checks, _paths
from recfeed.torch._tensors import Converter


class ImageLoader(recfeed.ImageLoader, IterableDataset):
    """`recfeed.ImageLoader`, with tensors that share the batch's memory. It needs no DataLoader.

    Args:
        rank: By default, this process's in torch.distributed.
        world_size: By default, that of torch.distributed.
        channels_last: Give images the shape NCHW and the strides of `torch.channels_last`.
        pin_memory: Copy each batch to page-locked memory.
        device: Move each batch there. From pinned memory, the copy is asynchronous.
        **options: The other arguments of `recfeed.ImageLoader`.
    """

    __module__ = "recfeed.torch"

    def __init__(
        self,
        source: _paths.Paths | recfeed.Dataset,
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
        self._convert = Converter(pin_memory, device)
        self._channels_last = _checks.flag("channels_last", channels_last)
        if channels_last:
            if options.get("layout", "NCHW") != "NCHW":
                raise ValueError("channels_last gives the shape NCHW; pass it or layout, not both")
            options["layout"] = "NHWC"
        super().__init__(source, batch_size, transform, **_ranks(rank, world_size), **options)

    def __iter__(self) -> Iterator[Any]:
        # Not a generator, which would end at the first error.
        return map(self._deliver, super().__iter__())

    def _deliver(self, batch: recfeed.ImageBatch) -> Any:
        if self._channels_last:
            batch.images = batch.images.transpose(0, 3, 1, 2)
        return self._convert(batch)


class ExampleLoader(recfeed.ExampleLoader, IterableDataset):
    """`recfeed.ExampleLoader`, with tensors for numbers. Byte strings stay in NumPy arrays.

    `rank`, `world_size`, `pin_memory` and `device` are as in `recfeed.torch.ImageLoader`, and the
    other arguments are those of `recfeed.ExampleLoader`.
    """

    __module__ = "recfeed.torch"

    def __init__(
        self,
        source: _paths.Paths | recfeed.Dataset,
        batch_size: int,
        schema: Mapping[str, recfeed.Feature] | None = None,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        pin_memory: bool = False,
        device: "torch.device | str | int | None" = None,
        **options: Any,
    ) -> None:
        self._convert = Converter(pin_memory, device)
        super().__init__(source, batch_size, schema, **_ranks(rank, world_size), **options)

    def __iter__(self) -> Iterator[Any]:
        return map(self._convert, super().__iter__())


def _ranks(rank: int | None, world_size: int | None) -> dict[str, Any]:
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
    return {"rank": own if rank is None else rank, "world_size": world_size}
