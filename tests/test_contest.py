"""The arithmetic behind the performance page, on invented results."""

from xml.etree import ElementTree

import pytest

from bench import page, saved
from bench.standings import finalists, standing
from bench.trial import Result
from bench.workloads import WORKLOADS


def runs(rates):
    return {name: [Result(rate, rate, 80e6, 0.5) for rate in each] for name, each in rates.items()}


def test_the_lead_is_of_medians_over_the_fastest_peer_that_ran_every_round():
    place = standing(
        runs(
            {
                "dali": [150],
                "simplejpeg": [400, 100, 80],
                "tf.data": [300, 125, 100],
                "recfeed.rec": [600, 500, 300],
                "recfeed.later": [900, 900, 900],
            }
        )
    )
    assert (place.peer, place.lead, place.least_lead, place.most_lead) == ("tf.data", 4, 2, 4)
    assert list(place.other_peers.items()) == [("dali", 150), ("simplejpeg", 100)]


def test_the_slower_of_our_formats_counts():
    assert (
        standing(runs({"tfrecord": [10], "recfeed.rec": [20], "recfeed.tfrecord": [9]})).rate == 9
    )


@pytest.mark.parametrize(
    ("rates", "staying"), [([74, 100, 75, 10], ["b", "c"]), ([97, 98, 99, 100], ["b", "c", "d"])]
)
def test_only_close_peers_go_on(rates, staying):
    first = {name: [rate] for name, rate in zip("abcd", rates, strict=True)}
    assert finalists(runs(first | {"recfeed.rec": [1]})) == [*staying, "recfeed.rec"]


def test_the_page_is_redrawn_from_complete_results_only(tmp_path, monkeypatch):
    original = page.PAGE.read_text()
    monkeypatch.setattr(page, "PAGE", tmp_path / "performance.md")
    monkeypatch.setattr(page, "CHART", tmp_path / "contest.svg")
    monkeypatch.setattr(saved, "PATH", tmp_path / "contest.json")
    page.PAGE.write_text(original)
    each = runs({"dali": [99], "tf.data": [400, 500, 450], "recfeed.rec": [1234, 1000, 1800]})

    saved.save(saved.Contest("A machine", dict.fromkeys(WORKLOADS[1:], each)))
    page.main()
    assert page.PAGE.read_text() == original
    assert not page.CHART.exists()

    saved.save(saved.Contest("A machine", dict.fromkeys(WORKLOADS, each)))
    page.main()
    text = page.PAGE.read_text()
    for workload in WORKLOADS:
        assert f"| {workload} | 1,230 | tf.data | 450 | **2.7x** | 2.0x, 4.0x | DALI 99 |" in text
    assert text.partition(page.START)[0] == original.partition(page.START)[0]
    assert text.partition(page.END)[2] == original.partition(page.END)[2]
    words = "".join(ElementTree.parse(page.CHART).getroot().itertext())
    assert words.count("2.7x over tf.data") == len(WORKLOADS)
