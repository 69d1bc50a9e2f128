"""Draws recfeed's lead on each workload as an SVG bar chart."""

from collections.abc import Iterator, Mapping
from html import escape
from pathlib import Path

from bench.contestants import title
from bench.standings import Standing

TITLE = "recfeed's lead over the fastest peer, per CPU-second on one core"
WIDTH, MARGIN = 720, 16
BAR_LEFT, LONGEST_BAR, BAR_HEIGHT = 144, 360, 12
ROW, GAP = 17, 8
# A greater lead is drawn broken off, so that it does not squeeze the others against the line at 1x.
MOST_LEAD = 6

# The chart has its own ground, since a page's theme need not be the one that the browser prefers.
STYLE = """
svg { font-size: 12px; font-family: system-ui, sans-serif }
text { fill: #1f2328 }
line { stroke: #1f2328 }
.ground { fill: #fff }
.bar { fill: #4493f8 }
.strong { font-weight: 600 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } line { stroke: #e6edf3 } .ground { fill: #0d1117 } .bar { fill: #1f6feb }
}
"""


def write(path: Path, places: Mapping[str, Standing]) -> None:
    top = MARGIN + BAR_HEIGHT + GAP
    bottom = top + ROW * len(places) + GAP // 2
    height = bottom + ROW + GAP
    level = BAR_LEFT + _length(1)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img">',
        f"<title>{TITLE}</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="ground" width="{WIDTH}" height="{height}" rx="6"/>',
        f'<text class="strong" x="{MARGIN}" y="{top - GAP}" font-size="14">{TITLE}</text>',
    ]
    for row, (workload, place) in enumerate(places.items(), 1):
        lines += _bar(top + ROW * row, workload, place)
    lines += [
        f'<line x1="{level}" y1="{top}" x2="{level}" y2="{bottom}" stroke-dasharray="3 2"/>',
        f'<text x="{level - GAP}" y="{bottom + BAR_HEIGHT + 2}">1x: as fast as the peer</text>',
        "</svg>\n",
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines))


def _bar(bottom: int, workload: str, place: Standing) -> Iterator[str]:
    peer = f"over {escape(title(place.peer))}"
    top, baseline, length = bottom - BAR_HEIGHT, bottom - 2, _length(place.lead)
    yield f'<text x="{BAR_LEFT - GAP}" y="{baseline}" text-anchor="end">{workload}</text>'
    yield f'<rect class="bar" x="{BAR_LEFT}" y="{top}" width="{length}" height="{BAR_HEIGHT}"/>'
    if place.lead > MOST_LEAD:
        cut = BAR_LEFT + length - 2 * GAP
        yield f'<path class="ground" d="M{cut} {top}h4l-5 {BAR_HEIGHT}h-4z"/>'
    yield (
        f'<text x="{BAR_LEFT + max(length, _length(1)) + GAP}" y="{baseline}">'
        f'<tspan class="strong">{place.lead:.1f}x</tspan> {peer}</text>'
    )


def _length(lead: float) -> int:
    return round(LONGEST_BAR * min(lead, MOST_LEAD) / MOST_LEAD)
