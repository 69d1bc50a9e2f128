"""Compiles transforms and decoding options into the plan that the C core runs."""

from functools import partial

from recfeed._base import checks
from recfeed._base.errors import SchemaError
from recfeed._native import Plan
from recfeed._transforms.base import Step, compile_steps
from recfeed._transforms.foreign import translate
from recfeed._transforms.pixel_format import PixelFormat, StoredRules

MAX_PIXELS = 178_956_970  # Where Pillow refuses, so that whatever it has read is accepted.
MAX_SCANS = 500  # TurboJPEG's limit. Encoders write about ten.

# The byte of the core's RGBA pixel that each output channel takes.
CHANNEL_ORDERS = {"rgb": (0, 1, 2), "bgr": (2, 1, 0), "gray": (0,), "rgba": (0, 1, 2, 3)}
CHANNEL_ORDERS["stored"] = (0, 1, 2, 3)  # Each image has as many of these as it stores.
MODES_BY_CHANNELS = {1: "gray", 3: "rgb", 4: "rgba"}
_LAYOUTS = ("NCHW", "NHWC")


def compile_plan(
    transform: object,
    *,
    mode: str,
    layout: str,
    exif_orientation: bool,
    max_pixels: int,
    max_scans: int,
    strict: bool = True,
    bfloat16: bool = False,
    boxes: bool = False,
) -> Plan:
    """Checks every argument. `transform` is None, a transform, or a list or tuple of them."""
    pixels = PixelFormat(
        mode, CHANNEL_ORDERS[checks.choice("mode", mode, CHANNEL_ORDERS)], translate
    )
    if mode == "stored":
        pixels.stored_rules = StoredRules()
    steps = [] if transform is None else compile_steps(transform, pixels)
    make = partial(
        Plan,
        decode_gray=mode == "gray",
        layout=checks.choice("layout", layout, _LAYOUTS),
        exif_orientation=checks.flag("exif_orientation", exif_orientation),
        strict=checks.flag("strict", strict),
        stored_rules=pixels.stored_rules,
        max_pixels=min(checks.integer("max_pixels", max_pixels, 1), 2**63 - 1),
        max_scans=min(checks.integer("max_scans", max_scans, 1), 2**31 - 1),
    )

    def plan_of(steps: list[Step], pixels: PixelFormat) -> Plan:
        if pixels.float_type == "bfloat16" and not bfloat16:
            raise ValueError("NumPy has no bfloat16; recfeed.torch.ImageLoader can give it")
        if pixels.needs_boxes and not boxes:
            raise SchemaError(
                "RandomIoUCrop chooses its crop by the boxes, so it needs a loader with "
                "boxes=True, and cannot be in an ImageFeature"
            )
        return make(
            steps,
            channel_order=pixels.channel_order,
            normalization=pixels.normalization,
            float_type=pixels.float_type,
            unscaled=pixels.unscaled,
            views=[plan_of([*steps, own_step], own) for own_step, own in pixels.views],
            mixing=pixels.mixing,
        )

    return plan_of(steps, pixels)
