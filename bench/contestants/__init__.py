"""The readers that are timed.

A contestant is a module here and a line in `CONTESTANTS`. For each of its tasks the module has the
function that `ENTRY_POINTS` names, which takes a job, builds a new reader and delivers one pass.
It is imported only in the process that times it, so it can have an environment of its own.
"""

import sys
from pathlib import Path
from typing import NamedTuple

from bench.workloads import AUGMENTED_TASKS, IMAGE_TASKS, PICTURE_TASKS

REPOSITORY = Path(__file__).resolve().parents[2]

ENTRY_POINTS = {
    "train": "batches",
    "float": "normalized",
    "eval": "batches",
    "flip": "flipped",
    "modern": "augmented",
    "views": "augmented",
    "steps": "steps",
    "decode": "decoded",
    "raw": "payloads",
    "parsed": "examples",
    "rows": "rows",
}


class Contestant(NamedTuple):
    module: str
    suffix: str  # of the format that it reads
    tasks: tuple[str, ...]
    environment: str | None = None  # one of peers.mk's, or None for recfeed's own

    @property
    def interpreter(self) -> Path:
        if self.environment is None:
            return Path(sys.executable)
        return REPOSITORY / "build" / "peers" / self.environment / "bin" / "python"


_ON_IMAGES = tuple(task for task in PICTURE_TASKS if task != "steps")

CONTESTANTS = {
    "pure_python": Contestant("pure_python", ".rec", IMAGE_TASKS),
    "simplejpeg": Contestant("simplejpeg_cv2", ".rec", _ON_IMAGES, "mxnet"),
    "dali": Contestant("dali", ".rec", (*IMAGE_TASKS, *AUGMENTED_TASKS), "dali"),
    "albumentations": Contestant("albumentations", ".rec", AUGMENTED_TASKS, "albumentations"),
    "torchvision": Contestant("tfrecord_torchvision", ".tfrecord", IMAGE_TASKS, "torch"),
    "torchvision.pil": Contestant("torchvision_pillow", ".rec", AUGMENTED_TASKS, "torch"),
    "webdataset": Contestant("webdataset_pillow", ".tar", IMAGE_TASKS, "torch"),
    "turboloader": Contestant("turboloader", ".tar", ("float",), "turboloader"),
    "mxnet.recordio": Contestant("mxnet_recordio", ".rec", ("raw",), "mxnet"),
    "mxnet.io": Contestant("mxnet_iter", ".rec", IMAGE_TASKS, "mxnet"),
    "tfrecord": Contestant("tfrecord", ".tfrecord", ("raw", "parsed", "rows"), "torch"),
    "tf.data": Contestant(
        "tf_data", ".tfrecord", (*IMAGE_TASKS, "float", "steps", "raw", "parsed"), "tensorflow"
    ),
    "recfeed.rec": Contestant("recfeed", ".rec", (*_ON_IMAGES, "raw")),
    "recfeed.later": Contestant("recfeed_later_epochs", ".rec", (*IMAGE_TASKS, *AUGMENTED_TASKS)),
    "recfeed.tfrecord": Contestant("recfeed", ".tfrecord", ("steps", "raw", "parsed")),
    "recfeed.tar": Contestant("recfeed", ".tar", (*IMAGE_TASKS, *AUGMENTED_TASKS, "float")),
    "compat.mxnet": Contestant("compat_mxnet", ".rec", ("train",)),
    "compat.tfrecord": Contestant("compat_tfrecord", ".tfrecord", ("rows",)),
}

BY_HAND = "simplejpeg"
# recfeed enters once for each format, since each has its own framing or checksums to pay for.
ON_RECORDIO, ON_TFRECORD, ON_TAR = "recfeed.rec", "recfeed.tfrecord", "recfeed.tar"
# A workload's lead is that of the slowest of these that can do it.
RANKED_SUBJECTS = (ON_RECORDIO, ON_TFRECORD, "compat.tfrecord")
SUBJECTS = (*RANKED_SUBJECTS, "recfeed.later", ON_TAR, "compat.mxnet")

# As the published page names the peers, where their keys would mislead.
_TITLES = {
    "pure_python": "Pillow",
    BY_HAND: "simplejpeg+OpenCV",
    "dali": "DALI",
    "torchvision.pil": "torchvision",
    "turboloader": "TurboLoader",
    "mxnet.recordio": "MXNet",
    "mxnet.io": "MXNet",
}


def title(peer: str) -> str:
    return _TITLES.get(peer, peer)
