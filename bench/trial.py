"""Timed passes in a pinned process of its own. Linux only.

`run` starts this module under the contestant's interpreter, with the trial as JSON in its argument
and the result as JSON on its last line of output.
"""

import importlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import asdict, dataclass, replace

from bench import timing
from bench.contestants import CONTESTANTS, ENTRY_POINTS, REPOSITORY
from bench.processes import resident_bytes
from bench.workloads import PICTURE_TASKS, Job

# By default some peers probe for a cloud's metadata server, report usage, or look for updates.
PEER_SETTINGS = {
    "NO_GCE_CHECK": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
}


@dataclass(frozen=True)
class Trial:
    contestant: str
    job: Job
    cpus: tuple[int, ...]
    spinner_cpu: int | None = None  # where a Python thread competes for the GIL, if one does
    inspect_pictures: bool = True  # after the timed passes; once is enough for a job


@dataclass(frozen=True)
class Result:
    per_cpu_second: float
    per_second: float
    peak_bytes: int
    distance: float | None = None  # from Pillow's pixels, in levels


def run(trial: Trial) -> Result:
    interpreter = CONTESTANTS[trial.contestant].interpreter
    child = subprocess.run(
        [interpreter, "-m", "bench.trial", json.dumps(asdict(trial))],
        cwd=REPOSITORY,
        env=os.environ | PEER_SETTINGS,
        capture_output=True,  # Peers log as they start, which would break up the tables.
        text=True,
    )
    if child.returncode:
        sys.stderr.write(child.stderr)
        raise SystemExit(f"{trial.contestant} failed with status {child.returncode} on {trial.job}")
    return Result(**json.loads(child.stdout.splitlines()[-1]))


def _measure(trial: Trial) -> Result:
    # Before the import: libraries size their thread pools then, and new threads inherit the mask.
    os.sched_setaffinity(0, trial.cpus)
    module = importlib.import_module(f"bench.contestants.{CONTESTANTS[trial.contestant].module}")
    reader = getattr(module, ENTRY_POINTS[trial.job.task])
    timing.warm_up(reader, trial.job)
    if trial.spinner_cpu is not None:
        threading.Thread(target=_spin, args=[trial.spinner_cpu], daemon=True).start()
    result = Result(*timing.time_best_pass(reader, trial.job), resident_bytes("VmHWM"))
    if trial.job.task not in PICTURE_TASKS or not trial.inspect_pictures:
        return result
    from bench import pictures  # Only now, so that Pillow stays out of the peak.

    return replace(result, distance=pictures.inspect(trial.job, reader(trial.job)))


def _spin(cpu: int) -> None:
    os.sched_setaffinity(threading.get_native_id(), [cpu])
    while True:
        pass


if __name__ == "__main__":
    fields = json.loads(sys.argv[1])
    fields["job"] = Job(**fields["job"])
    print(json.dumps(asdict(_measure(Trial(**fields)))))
