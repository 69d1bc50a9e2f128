"""Pads ragged rows to one length, whether they are held in arrays or in torch tensors."""

import sys
from numbers import Real
from typing import Any

import numpy as np

from recfeed._base import checks


def pad_rows(values: Any, offsets: Any, length: int | None, fill: object) -> tuple[Any, Any]:
    """See `Ragged.to_padded`."""
    bounds = offsets if isinstance(offsets, np.ndarray) else offsets.cpu().numpy()
    lengths = np.diff(bounds)
    longest = int(lengths.max(initial=0))
    places = np.arange(longest if length is None else checks.integer("length", length, 0))
    mask = places < lengths[:, None]
    is_cut = len(places) < longest
    kept = (bounds[:-1, None] + places)[mask] if is_cut else slice(bounds[0], bounds[-1])
    shape = (*mask.shape, *values.shape[1:])

    if isinstance(values, np.ndarray):
        padded = np.empty(shape, values.dtype)
        padded.fill(_checked_fill(fill, values.dtype))
        padded[mask] = values[kept]
    else:
        padded = _pad_tensor(values, shape, mask, kept, fill)
    return padded, mask if bounds is offsets else _torch().as_tensor(mask, device=offsets.device)


def _torch() -> Any:
    """Whoever made a tensor has imported torch already."""
    return sys.modules["torch"]


def _pad_tensor(values: Any, shape: tuple[int, ...], mask: Any, kept: Any, fill: object) -> Any:
    name = "float64" if values.is_floating_point() else str(values.dtype).removeprefix("torch.")
    padded = values.new_full(shape, _checked_fill(fill, np.dtype(name)))
    target = padded
    if name.startswith("uint"):  # torch cannot index its wider unsigned types.
        signed = getattr(_torch(), name.removeprefix("u"))
        target, values = padded.view(signed), values.view(signed)
    target[_torch().as_tensor(mask, device=values.device)] = values[kept]
    return padded


def _checked_fill(fill: Any, dtype: np.dtype[Any]) -> Any:
    is_number = isinstance(fill, Real | np.bool_)
    if dtype.kind == "O":
        if isinstance(fill, bytes | str):
            return fill.encode() if isinstance(fill, str) else fill
        if is_number and fill == 0:
            return b""
    elif is_number and dtype.kind == "f":
        return float(fill)
    elif is_number:
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if least <= fill <= most and fill == int(fill):
            return int(fill)
    kind = "byte strings" if dtype.kind == "O" else dtype.name
    raise ValueError(f"fill={fill!r:.80} does not fit values that are {kind}")
