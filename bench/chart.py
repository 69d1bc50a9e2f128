"""Draws results as an SVG bar chart, with a panel for each workload."""

from collections.abc import Iterator, Mapping
from html import escape
from pathlib import Path

from bench.contestants import ON_RECORDIO, SUBJECTS
from bench.report import lead_over_fastest
from bench.trial import Result

WIDTH, MARGIN = 720, 16
BAR_LEFT, LONGEST_BAR, BAR_HEIGHT = 130, 390, 15
ROW, GAP = 22, 8

# The chart has its own ground, since a page's theme need not be the one that the browser prefers.
STYLE = """
svg { font-size: 13px; font-family: system-ui, sans-serif }
text { fill: #1f2328 }
rect { fill: #afb8c1 }
rect.ground { fill: #fff }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } rect { fill: #57606a } rect.ground { fill: #0d1117 }
}
rect.ours { fill: #2f81f7 }
text.ours, text.title { font-weight: 600 }
"""


def write(path: Path, workloads: Mapping[str, Mapping[str, Result]]) -> None:
    title = "Images per CPU-second, on one core"
    y = MARGIN + BAR_HEIGHT
    shapes = [_text(MARGIN, y, title, "title")]
    for workload, results in workloads.items():
        y += ROW + GAP
        shapes.append(_text(MARGIN, y, workload, "title"))
        for name, length, figure in _bars(results):
            y += ROW
            label, kind = ("recfeed", "ours") if name == ON_RECORDIO else (name, "peer")
            shapes += [
                _text(BAR_LEFT - GAP, y, label, kind, anchor="end"),
                f'<rect class="{kind}" x="{BAR_LEFT}" y="{y + 3 - BAR_HEIGHT}" '
                f'width="{length}" height="{BAR_HEIGHT}" rx="2"/>',
                _text(BAR_LEFT + length + GAP, y, figure, kind),
            ]
    height = y + MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img">',
        f"<title>{title}</title>",
        f"<style>{STYLE}</style>",
        f'<rect class="ground" width="{WIDTH}" height="{height}" rx="6"/>',
        *shapes,
        "</svg>\n",
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines))


def _bars(results: Mapping[str, Result]) -> Iterator[tuple[str, int, str]]:
    """The name, length and caption of each, longest first. The drop-ins are left out."""
    rates = {
        name: result.per_cpu_second
        for name, result in results.items()
        if name == ON_RECORDIO or name not in SUBJECTS
    }
    for name in sorted(rates, key=rates.__getitem__, reverse=True):
        figure = f"{rates[name]:,.0f}"
        if name == ON_RECORDIO and (lead := lead_over_fastest(results)):
            figure += f" ({lead.ratio:.2f}x {lead.peer})"
        yield name, round(LONGEST_BAR * rates[name] / max(rates.values())), figure


def _text(x: int, y: int, words: str, kind: str, anchor: str = "start") -> str:
    return f'<text class="{kind}" x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'
