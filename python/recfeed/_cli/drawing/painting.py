"""Makes masks and depths visible. Their arrays are channels first, as a schema gives them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from recfeed._cli.sheet import COLOURS, GROUND, Pixels

_IGNORED = 255  # DeepLab's class for pixels that do not count, and the "yes" of many binary masks.


def overlay(image: Pixels, masks: NDArray[Any]) -> Pixels:
    """Tints each class but 0, and outlines it. Of a stack of masks, each is one object's."""
    if masks.ndim == 4:
        for number, mask in enumerate(masks):
            image = overlay(image, mask.any(axis=0, keepdims=True) * (number % len(COLOURS) + 1))
        return image
    if len(masks) >= 3 and masks.dtype == np.uint8:  # A mask that is stored in colours keeps them.
        masks = masks[:3]
        colours = masks.transpose(1, 2, 0)
    else:
        masks = masks[:1]
        colours = np.array(COLOURS, np.uint8)[masks[0] % len(COLOURS)]
        colours[masks[0] == _IGNORED] = 255
    tinted = np.where(_edges(masks)[..., None], colours, image // 2 + colours // 2)
    return np.where(masks.any(axis=0).reshape(*image.shape[:2], 1), tinted, image)


def alone(mask: NDArray[Any]) -> Pixels:
    """A mask that belongs to no image."""
    return overlay(np.full((*mask.shape[-2:], 3), GROUND // 2, np.uint8), mask)


def stretched(values: NDArray[Any], *, are_float_bytes: bool) -> Pixels:
    """Levels from black for the least value to white for the greatest."""
    pixels = np.ascontiguousarray(values.transpose(1, 2, 0))
    pixels = pixels.view("<f4") if are_float_bytes else pixels[..., : 3 if len(values) >= 3 else 1]
    finite = np.isfinite(pixels)
    levels = np.where(finite, pixels, pixels[finite].min() if finite.any() else 0).astype(float)
    levels = (levels - levels.min()) * 255 / (np.ptp(levels) or 1)
    return np.broadcast_to(np.rint(levels), (*levels.shape[:2], 3)).astype(np.uint8)


def _edges(masks: NDArray[Any]) -> NDArray[np.bool_]:
    padded = np.pad(masks, ((0, 0), (1, 1), (1, 1)), "edge")
    beside = padded[:, :-2, 1:-1], padded[:, 2:, 1:-1], padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]
    return np.asarray(np.any([masks != other for other in beside], axis=(0, 1)))
