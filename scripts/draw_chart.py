"""Draw the benchmark's results as an SVG chart.

Usage: python draw_chart.py RESULTS.json OUT.svg

RESULTS maps each table's name to its `bytes`, `parquet_zstd19_bytes`, `scan_s` and
`parquet_scan_s`. Other members are ignored.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

Results = dict[str, dict[str, float]]

MARGIN = 20
NAME_WIDTH = 90
PANEL_WIDTH = 370
VALUE_WIDTH = 60
BARS_TOP = 86
ROW_HEIGHT = 28
BAR_HEIGHT = 18
INK = "#1f2328"
FAINT_INK = "#59636e"


@dataclass(frozen=True)
class Panel:
    title: str
    hint: str
    ours: str
    parquet: str
    colour: str


PANELS = (
    Panel(
        "Size against Parquet with zstd 19",
        "Shorter is smaller",
        "bytes",
        "parquet_zstd19_bytes",
        "#2b7bba",
    ),
    Panel(
        "Full-scan time against default Parquet",
        "Shorter is faster",
        "scan_s",
        "parquet_scan_s",
        "#3a9188",
    ),
)


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(content)}</text>'


def bar_top(row: int) -> int:
    return BARS_TOP + row * ROW_HEIGHT


def baseline(row: int) -> int:
    return bar_top(row) + BAR_HEIGHT - 4


def draw_panel(panel: Panel, results: Results, left: int) -> Iterator[str]:
    ratios = [result[panel.ours] / result[panel.parquet] for result in results.values()]
    scale = (PANEL_WIDTH - VALUE_WIDTH) / max(1.0, *ratios)
    parity = left + scale

    yield text(left, 32, panel.title, 'font-size="15" font-weight="bold"')
    yield text(left, 50, panel.hint, f'fill="{FAINT_INK}"')
    for row, ratio in enumerate(ratios):
        yield (
            f'<rect x="{left}" y="{bar_top(row)}" width="{ratio * scale:.1f}" '
            f'height="{BAR_HEIGHT}" fill="{panel.colour}"/>'
        )
    yield (
        f'<path d="M{parity:.1f} {BARS_TOP - 8}V{bar_top(len(ratios))}" '
        f'stroke="{INK}" stroke-dasharray="4 3"/>'
    )
    yield text(parity, BARS_TOP - 14, "1.0 = Parquet", 'text-anchor="middle"')
    for row, ratio in enumerate(ratios):
        # A value's white ground keeps the line from running through it.
        x = left + ratio * scale + 5
        yield (
            f'<rect x="{x - 2:.1f}" y="{bar_top(row)}" width="34" '
            f'height="{BAR_HEIGHT}" fill="#fff"/>'
        )
        yield text(x, baseline(row), f"{ratio:.2f}")


def draw(results: Results) -> str:
    width = MARGIN + NAME_WIDTH + PANEL_WIDTH * len(PANELS)
    height = bar_top(len(results)) + MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">',
        f"<title>{'; '.join(panel.title for panel in PANELS)}</title>",
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
    ]
    left = MARGIN + NAME_WIDTH
    for row, name in enumerate(results):
        lines.append(text(left - 10, baseline(row), name, 'text-anchor="end"'))
    for number, panel in enumerate(PANELS):
        lines.extend(draw_panel(panel, results, left + number * PANEL_WIDTH))
    return "\n".join([*lines, "</svg>", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description="Draw the benchmark's results.")
    parser.add_argument("results", type=Path, help="the results, as JSON")
    parser.add_argument("output", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    results = json.loads(arguments.results.read_text(encoding="utf-8"))
    if not results:
        raise SystemExit(f"{arguments.results} has no tables")
    arguments.output.write_text(draw(results), encoding="utf-8")


if __name__ == "__main__":
    main()
