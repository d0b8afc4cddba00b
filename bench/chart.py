"""The suite's speeds with the data on the GPU, as bars in an SVG file."""

from html import escape

from bench.report import RUNTIMES, Match, matches_of
from bench.suite import CASES
from bench.trial import Result

FIGURE = "on_gpu_ms"
COLOURS = {"ort": "#9aa0a6", "sanderling": "#1a73e8", "web": "#8ab4f8", "torch": "#e8a33d"}
NAMES = RUNTIMES | {"sanderling": "Sanderling", "web": "Sanderling in Node"}
WIDTH, LABELS, LONGEST_BAR, BAR, GAP, TOP = 720, 170, 490, 12, 12, 60


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(x: float, y: float, length: float, runtime: str, label: str) -> str:
    shape = f'x="{x:.0f}" y="{y:.0f}" width="{length:.0f}" height="{BAR - 1}"'
    return f'<rect {shape} fill="{COLOURS[runtime]}"/>' + text(x + length + 4, y + BAR - 2, label)


def speeds(match: Match) -> dict[str, float]:
    """As multiples of ORT's."""
    ratios = {
        runtime: Match(match.title, match.results, runtime).ratio(FIGURE) for runtime in COLOURS
    }
    return {runtime: ratio for runtime, ratio in ratios.items() if ratio}


def chart(results: list[Result]) -> str:
    suite = [r for r in results if CASES[r.trial.case].family == "suite"]
    suite = [r for r in suite if r.trial.provider == "webgpu"]
    rows = {match.title: speeds(match) for match in matches_of(suite)}
    fastest = max((speed for row in rows.values() for speed in row.values()), default=1)
    parts = [text(8, 20, "Speed in float32 with the data on the GPU, as a multiple of ORT's")]
    raced = [runtime for runtime in COLOURS if any(runtime in row for row in rows.values())]
    parts += [bar(8 + 160 * i, 32, BAR, runtime, NAMES[runtime]) for i, runtime in enumerate(raced)]
    y = TOP
    for title, row in rows.items():
        parts.append(text(LABELS - 8, y + (len(row) + 0.6) * BAR / 2, title, "end"))
        for runtime, speed in row.items():
            parts.append(bar(LABELS, y, LONGEST_BAR * speed / fastest, runtime, f"{speed:.1f}"))
            y += BAR
        y += GAP
    size = f'width="{WIDTH}" height="{y}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
