"""Sums up the runs of a workload: each reader's median, the fastest peer, and recfeed's lead."""

from collections.abc import Mapping
from statistics import median
from typing import NamedTuple

from bench.contestants import RANKED_SUBJECTS, SUBJECTS
from bench.trial import Result
from bench.workloads import WORKLOADS

Runs = dict[str, list[Result]]  # by contestant, with a result for each round that it ran in

MOST_FINALISTS = 3
FINALIST_SHARE = 3 / 4  # of the fastest peer's rate in the first round


class Standing(NamedTuple):
    """Rates are medians, per CPU-second."""

    rate: float
    peer: str
    peer_rate: float
    least_lead: float  # of the rounds' own
    most_lead: float
    other_peers: dict[str, float]  # fastest first

    @property
    def lead(self) -> float:
        return self.rate / self.peer_rate


def medians(runs: Runs) -> dict[str, Result]:
    """Memory is the worst seen."""
    return {
        name: Result(
            per_cpu_second=median(result.per_cpu_second for result in results),
            per_second=median(result.per_second for result in results),
            peak_bytes=max(result.peak_bytes for result in results),
            distance=results[0].distance,
        )
        for name, results in runs.items()
    }


def finalists(runs: Runs) -> list[str]:
    """recfeed, and the peers that could still prove the fastest."""
    peers = _peer_rates(runs)
    close = [name for name in peers if peers[name] >= FINALIST_SHARE * max(peers.values())]
    return [name for name in runs if name in SUBJECTS or name in close[:MOST_FINALISTS]]


def standing(runs: Runs) -> Standing | None:
    """None unless both recfeed and a peer ran."""
    ours = {name: _rate(runs[name]) for name in RANKED_SUBJECTS if name in runs}
    peers = _peer_rates(runs)
    if not ours or not peers:
        return None
    subject = min(ours, key=ours.__getitem__)
    peer = next(name for name in peers if len(runs[name]) == len(runs[subject]))
    leads = [
        our.per_cpu_second / their.per_cpu_second
        for our, their in zip(runs[subject], runs[peer], strict=True)
    ]
    peer_rate = peers.pop(peer)
    return Standing(ours[subject], peer, peer_rate, min(leads), max(leads), peers)


def standings(results: Mapping[str, Runs]) -> dict[str, Standing]:
    """By workload, in the usual order."""
    return {name: place for name in WORKLOADS if (place := standing(results.get(name, {})))}


def _rate(results: list[Result]) -> float:
    return median(result.per_cpu_second for result in results)


def _peer_rates(runs: Runs) -> dict[str, float]:
    """Fastest first."""
    rates = {name: _rate(results) for name, results in runs.items() if name not in SUBJECTS}
    return dict(sorted(rates.items(), key=lambda item: -item[1]))
