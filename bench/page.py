"""Writes the contest's saved results into the performance page, and draws its chart."""

from collections.abc import Iterator, Mapping

from bench import chart, saved
from bench.contestants import ON_RECORDIO, REPOSITORY, title
from bench.standings import Standing, medians, standings
from bench.workloads import WORKLOADS

PAGE = REPOSITORY / "docs" / "performance.md"
CHART = PAGE.with_name("contest.svg")
START = "<!-- `make contest` writes from here -->\n"
END = "<!-- to here. -->\n"
COLUMNS = "Workload", "recfeed", "Fastest peer", "Its rate", "Lead", "Least, most", "Other peers"


def update(contest: saved.Contest) -> None:
    """Leaves the page alone unless it can have every workload."""
    places = standings(contest.results)
    if missing := [workload for workload in WORKLOADS if workload not in places]:
        print(f"The page is unchanged, since these have no results yet: {' '.join(missing)}")
        return
    before, rest = PAGE.read_text().split(START)
    _, after = rest.split(END)
    paragraphs = ["\n".join(_table(places)), f"{contest.conditions}.", *_notes(contest)]
    PAGE.write_text(before + START + "\n" + "\n\n".join(paragraphs) + "\n\n" + END + after)
    chart.write(CHART, places)
    print(f"Updated {PAGE} and {CHART}")


def _table(places: Mapping[str, Standing]) -> Iterator[str]:
    yield _row(*COLUMNS)
    yield _row("---", "--:", "---", "--:", "--:", "---", "---")
    for workload, place in places.items():
        yield _row(
            workload,
            _rate(place.rate),
            title(place.peer),
            _rate(place.peer_rate),
            f"**{place.lead:.1f}x**",
            f"{place.least_lead:.1f}x, {place.most_lead:.1f}x",
            ", ".join(f"{title(name)} {_rate(rate)}" for name, rate in place.other_peers.items()),
        )


def _notes(contest: saved.Contest) -> Iterator[str]:
    peaks = {
        name: result.peak_bytes / 1e6
        for name, result in medians(contest.results["train/orig"]).items()
    }
    yield f"On train/orig, the peak memory of the process in MB is: {_ascending(peaks, ',.0f')}."
    distances = {
        name: result.distance
        for name, result in medians(contest.results["eval/orig"]).items()
        if result.distance is not None
    }
    yield (
        "On eval/orig, the mean distance from Pillow's antialiased pixels, in levels of 255, is: "
        f"{_ascending(distances, '.2f')}."
    )


def _ascending(figures: Mapping[str, float], style: str) -> str:
    return ", ".join(
        f"{'**recfeed**' if name == ON_RECORDIO else title(name)} {figures[name]:{style}}"
        for name in sorted(figures, key=figures.__getitem__)
    )


def _rate(rate: float) -> str:
    """Three figures, which is already more than two runs agree on."""
    return f"{float(f'{rate:.3g}'):,.0f}"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    contest = saved.load()
    if contest is None:
        raise SystemExit(f"There are no results in {saved.PATH}. To time them: make contest")
    update(contest)


if __name__ == "__main__":
    main()
