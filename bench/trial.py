"""One timed pass in a pinned process of its own. Linux only.

`run` starts this module under the contestant's interpreter, with the trial as JSON in its argument
and the result as JSON on its last line of output.
"""

import importlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import timing
from bench.contestants import INTERPRETERS
from bench.workloads import Job

REPOSITORY = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Trial:
    contestant: str
    job: Job
    cpus: tuple[int, ...]
    spinner_cpu: int | None = None  # where a Python thread competes for the GIL, if one does


@dataclass(frozen=True)
class Result:
    per_cpu_second: float
    per_second: float
    peak_bytes: int


def run(trial: Trial) -> Result:
    command = [INTERPRETERS[trial.contestant], "-m", "bench.trial", json.dumps(asdict(trial))]
    child = subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True)
    if child.returncode:
        raise SystemExit(f"{trial.contestant} failed with status {child.returncode} on {trial.job}")
    return Result(**json.loads(child.stdout.splitlines()[-1]))


def _measure(trial: Trial) -> Result:
    # Before the import: libraries size their thread pools then, and new threads inherit the mask.
    os.sched_setaffinity(0, trial.cpus)
    reader = importlib.import_module(f"bench.contestants.{trial.contestant}").batches
    timing.warm_up(reader, trial.job)
    if trial.spinner_cpu is not None:
        threading.Thread(target=_spin, args=[trial.spinner_cpu], daemon=True).start()
    return Result(*timing.time_pass(reader, trial.job), _peak_bytes())


def _spin(cpu: int) -> None:
    os.sched_setaffinity(threading.get_native_id(), [cpu])
    while True:
        pass


def _peak_bytes() -> int:
    """Not ru_maxrss, which survives exec and so may be the parent's peak."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


if __name__ == "__main__":
    fields = json.loads(sys.argv[1])
    fields["job"] = Job(**fields["job"])
    print(json.dumps(asdict(_measure(Trial(**fields)))))
