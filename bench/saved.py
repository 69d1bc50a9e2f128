"""The contest's results on disk, from which the page can be redrawn with no new timing."""

import json
from dataclasses import asdict, dataclass, field

from bench.entries import DATA_FOLDER
from bench.standings import Runs
from bench.trial import Result

PATH = DATA_FOLDER / "contest.json"


@dataclass
class Contest:
    conditions: str
    results: dict[str, Runs] = field(default_factory=dict)  # by workload


def save(contest: Contest) -> None:
    draft = PATH.with_suffix(".tmp")
    draft.write_text(json.dumps(asdict(contest), indent=1))
    draft.replace(PATH)


def load() -> Contest | None:
    if not PATH.exists():
        return None
    fields = json.loads(PATH.read_text())
    results = {
        workload: {name: [Result(**run) for run in each] for name, each in runs.items()}
        for workload, runs in fields["results"].items()
    }
    return Contest(fields["conditions"], results)
