"""Batches whose arrays of numbers are tensors."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch

import recfeed
from recfeed._base import checks
from recfeed._base.log import logger


class _Movable:
    """Gives a batch the `to` method that Lightning and Accelerate call to move it."""

    __slots__ = ()

    def to(self, device: "torch.device | str | int", non_blocking: bool = False) -> Self:
        """A batch with all its tensors on `device`. Byte strings stay where they are."""
        moved: Self = _map_numbers(lambda part: part.to(device, non_blocking=non_blocking), self)
        return moved


class ImageBatch(recfeed.ImageBatch, _Movable):
    """`recfeed.ImageBatch`, with tensors for arrays."""

    __slots__ = ()


class ExampleBatch(recfeed.ExampleBatch, _Movable):
    """`recfeed.ExampleBatch`, with tensors for arrays of numbers."""


class Converter:
    """Turns a loader's batches into tensors, and pins and moves them if asked to.

    Attributes:
        image_keys: The features that are images.
    """

    image_keys: tuple[str, ...] = ()

    def __init__(
        self,
        pin_memory: bool,
        device: "torch.device | str | int | None",
        channels_last: bool = False,
    ) -> None:
        self._channels_last = channels_last
        self._device = None if device is None else torch.device(device)
        torch.empty(0, device=self._device)  # A bad device raises here, before any batch.
        self._pin = checks.flag("pin_memory", pin_memory)
        if self._pin and not torch.cuda.is_available():
            logger.warning("pin_memory is ignored: there is no CUDA device")
            self._pin = False

    def __call__(self, batch: Any) -> Any:
        features = batch
        if isinstance(batch, recfeed.ImageBatch):
            features = batch.features
            batch = dataclasses.replace(batch, images=_map_numbers(self._main_image, batch.images))
        for key in self.image_keys:
            features[key] = _map_numbers(image_tensor, features[key])
        return _map_numbers(self._tensor, batch)

    def _main_image(self, array: Any) -> torch.Tensor:
        tensor = image_tensor(array)
        return tensor.permute(0, 3, 1, 2) if self._channels_last else tensor

    def _tensor(self, array: Any) -> torch.Tensor:
        tensor = array if torch.is_tensor(array) else torch.from_numpy(array)
        if self._pin:
            tensor = tensor.pin_memory()
        # Only pinned copies may be asynchronous: recfeed reuses a batch's memory once dropped.
        return tensor if self._device is None else tensor.to(self._device, non_blocking=self._pin)


def image_tensor(array: Any) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    # A plan hands bfloat16 over as int16, which no image is otherwise.
    return tensor.view(torch.bfloat16) if tensor.dtype == torch.int16 else tensor


def as_tensors(value: Any) -> Any:
    return _map_numbers(torch.as_tensor, value)


def _map_numbers(convert: Callable[[Any], Any], value: Any) -> Any:
    """Converts each array or tensor of numbers within `value`, and keeps the structure."""

    def each(parts: dict[str, Any]) -> dict[str, Any]:
        return {name: _map_numbers(convert, part) for name, part in parts.items()}

    if torch.is_tensor(value) or (isinstance(value, np.ndarray) and value.dtype != object):
        return convert(value)
    if isinstance(value, recfeed.ImageBatch):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return ImageBatch(**each(fields))
    if isinstance(value, recfeed.ExampleBatch):
        batch = ExampleBatch(each(value))
        vars(batch).update(each(vars(value)))
        return batch
    if isinstance(value, dict):
        return each(value)
    if isinstance(value, recfeed.Ragged | recfeed.Boxes):
        return type(value)(**each(value._asdict()))
    if isinstance(value, tuple):
        return tuple(_map_numbers(convert, view) for view in value)
    return value
