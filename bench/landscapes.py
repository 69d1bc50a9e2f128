"""Paints the demo's sample pictures: mountain ridges in haze, under a sun or a moon."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]

SIZES = [(375, 500), (333, 500), (500, 375)]  # height, width: ImageNet's commonest
PALETTES = [  # zenith, horizon, nearest ridge
    [(86, 110, 190), (255, 200, 160), (52, 40, 84)],
    [(48, 128, 224), (206, 232, 245), (24, 84, 48)],
    [(92, 44, 120), (255, 146, 72), (44, 20, 44)],
    [(10, 16, 52), (84, 124, 176), (8, 20, 36)],
    [(60, 160, 196), (252, 228, 176), (140, 62, 30)],
]
SUNLIGHT = np.array([255, 248, 224], np.float32)
RIDGES = 5
OCTAVES = 7

# Smooth paint compresses to almost nothing. Grain makes it as costly to decode as a photograph.
GRAIN_LEVELS = 5
QUALITY = 95


def paint_jpeg(seed: int) -> bytes:
    rng = np.random.default_rng(seed)
    height, width = SIZES[rng.integers(len(SIZES))]
    zenith, horizon, ground = (rng.choice(PALETTES) + rng.normal(0, 10, (3, 3))).astype(np.float32)
    y = np.arange(height, dtype=np.float32).reshape(-1, 1, 1) / height
    x = np.arange(width, dtype=np.float32).reshape(1, -1, 1) / height

    sky = _blend(zenith, horizon, y / 0.6)
    from_sun = np.hypot(x - rng.uniform(0.1, 0.9) * width / height, y - rng.uniform(0.15, 0.4))
    picture = _blend(sky, SUNLIGHT, np.exp(-7 * from_sun) + np.clip(20 - 400 * from_sun, 0, 1))

    for ridge in range(1, RIDGES + 1):
        nearness = ridge / RIDGES
        below_crest = y - (0.35 + 0.5 * nearness)
        rock = _blend(horizon, ground, nearness - 0.5 * below_crest)  # mist lies in the valleys
        picture = _blend(picture, rock, (below_crest - _skyline(width, rng)) * height)

    picture += GRAIN_LEVELS * rng.standard_normal((height, width, 1), np.float32)
    image = Image.fromarray(picture.clip(0, 255).astype(np.uint8))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=QUALITY, subsampling="4:4:4")
    return encoded.getvalue()


def _blend(below: Floats, above: Floats, opacity: NDArray[np.floating]) -> Floats:
    return np.asarray(below + (above - below) * opacity.clip(0, 1), np.float32)


def _skyline(width: int, rng: np.random.Generator) -> Floats:
    """Fractal noise: each octave has twice the peaks of the last, at half the height."""
    across = np.linspace(0, 1, width)
    line = np.zeros(width, np.float32)
    for octave in range(OCTAVES):
        peaks = rng.normal(0, 0.06 / 2**octave, 4 << octave)
        line += np.interp(across, np.linspace(0, 1, len(peaks)), peaks)
    return line.reshape(1, -1, 1)
