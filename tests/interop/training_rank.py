"""One rank of the training example, which logs each step and can be killed at a chosen one."""

import json
import os
import signal
import zlib

import torch.distributed as dist

from examples import train

options = train.parse_arguments()
# Found through a file, since torch's TCP store would listen on every interface. The variables
# are removed so that the loader has only torch.distributed to go by.
rank, world_size = int(os.environ.pop("RANK")), int(os.environ.pop("WORLD_SIZE"))
dist.init_process_group("gloo", f"file://{options.folder}/group", rank=rank, world_size=world_size)

with open(options.folder / f"rank{rank}.jsonl", "w", buffering=1) as log:
    for step in train.train(options):
        entry = {
            "step": step.number,
            "epoch": step.epoch,
            "loss": step.loss,
            "pixels": zlib.crc32(step.batch.images.numpy()),
            **{name: getattr(step.batch, name).tolist() for name in ("indices", "labels", "valid")},
        }
        print(json.dumps(entry), file=log)
        if step.number == int(os.environ["KILL_AT"]):
            dist.barrier()
            os.kill(os.getpid(), signal.SIGKILL)
dist.destroy_process_group()
