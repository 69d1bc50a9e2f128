"""The transforms of timm that have steps of their own in the core, and so draws of their own.

`python -m released.timm_jobs FOLDER` prints their results as JSON. Add jobs, and change none.
"""

import sys

from PIL import Image
from timm.data import auto_augment, transforms

from released import loaders, surface

_SETTINGS = {"interpolation": Image.NEAREST, "translate_const": 6, "img_mean": (1, 2, 3)}
_RANDOM_SIZE = {"random_scale_prob": 0.5, "random_aspect_prob": 0.5, "interpolation": "nearest"}

TRANSFORMS = {
    "rand augment": auto_augment.rand_augment_transform("rand-m9-mstd0.5-inc1", dict(_SETTINGS)),
    "weighted": auto_augment.rand_augment_transform("rand-m7-n3-tweights", dict(_SETTINGS)),
    "auto augment": auto_augment.auto_augment_transform("original", dict(_SETTINGS)),
    "keep ratio": [transforms.ResizeKeepRatio(12, **_RANDOM_SIZE), transforms.RandomCropOrPad(13)],
}


def drawn(folder, name):
    return loaders.outline(loaders.many_draws(TRANSFORMS[name])(folder))


if __name__ == "__main__":
    print(surface.as_json({name: drawn(sys.argv[1], name) for name in TRANSFORMS}), end="")
