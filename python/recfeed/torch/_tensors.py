"""Turns the arrays of a batch into tensors."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from recfeed import _checks
from recfeed._example_loader import ExampleBatch
from recfeed._faults import logger


class Converter:
    def __init__(self, pin_memory: bool, device: "torch.device | str | int | None") -> None:
        self._device = None if device is None else torch.device(device)
        torch.empty(0, device=self._device)  # Fails now, and not at the cost of a batch.
        self._pin = _checks.flag("pin_memory", pin_memory)
        if self._pin and not torch.cuda.is_available():
            logger.warning("pin_memory is ignored: there is no CUDA device")
            self._pin = False

    def __call__(self, batch: Any) -> Any:
        return _map_numbers(self._tensor, batch)

    def _tensor(self, array: Any) -> torch.Tensor:
        tensor = torch.from_numpy(array)
        if self._pin:
            tensor = tensor.pin_memory()
        # torch keeps pinned memory until a copy from it is done. Ours is reused once dropped.
        return tensor if self._device is None else tensor.to(self._device, non_blocking=self._pin)


def _map_numbers(convert: Callable[[Any], Any], value: Any) -> Any:
    """Converts each array of numbers within `value`, and keeps the containers' types."""

    def each(parts: dict[str, Any]) -> dict[str, Any]:
        return {name: _map_numbers(convert, part) for name, part in parts.items()}

    if isinstance(value, np.ndarray):
        return convert(value) if value.dtype.kind in "biufc" else value
    if isinstance(value, ExampleBatch):
        batch = ExampleBatch(each(value))
        vars(batch).update(each(vars(value)))
        return batch
    if isinstance(value, dict):
        return each(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return type(value)(**each(value._asdict()))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return dataclasses.replace(value, **each(fields))
    return value
