"""Results as tables, in plain text or Markdown."""

import statistics
from dataclasses import dataclass, replace

from bench.suite import CASES
from bench.trial import Result

Row = list[str]

RUNTIMES = {
    "sanderling": "Native",
    "ort": "ORT",
    "web": "Web",
    "torch": "PyTorch",
    "openvino": "OpenVINO",
    "llama.cpp": "llama.cpp",
}
HEADINGS = {
    "host_to_host_ms": "Host to host (ms)",
    "on_gpu_ms": "Data on the GPU (ms)",
    "start_ms": "Create and first run (ms)",
    "restart_ms": "The same in a second process",
    "peak_mb": "Peak memory (MB)",
    "second_peak_mb": "In a second process",
    "token_ms": "Decoding (ms a token)",
    "prompt_ms": "512-token prompt (ms)",
    "last_row_ms": "The same, one row of logits",
    "long_prompt_ms": "3,584 tokens, one row",
    "gpu_mb": "GPU memory (MB)",
    "gpu_multiple": "Times weights and cache",
    "fixed_multiple": "Fixed cache over growing",
}
STEADY = ["host_to_host_ms", "on_gpu_ms", "token_ms", "prompt_ms", "last_row_ms", "long_prompt_ms"]
OTHERS = [
    "start_ms",
    "restart_ms",
    "peak_mb",
    "second_peak_mb",
    "gpu_mb",
    "gpu_multiple",
    "fixed_multiple",
]


@dataclass(frozen=True)
class Match:
    """Every trial of one model on one provider."""

    title: str
    results: list[Result]
    ours: str = "sanderling"
    peer: str = "ort"

    def best(self, runtime: str, figure: str) -> Result | None:
        finished = [r for r in self.results if r.trial.runtime == runtime and figure in r.figures]
        return min(finished, key=lambda result: result.figures[figure], default=None)

    def ratio(self, figure: str) -> float | None:
        ours, theirs = self.best(self.ours, figure), self.best(self.peer, figure)
        return theirs.figures[figure] / ours.figures[figure] if ours and theirs else None

    def cells(self, figure: str) -> Row:
        pair = self.best(self.ours, figure), self.best(self.peer, figure)
        numbers = [number(result.figures[figure]) if result else "-" for result in pair]
        return [*numbers, times(self.ratio(figure))]


def matches_of(results: list[Result]) -> list[Match]:
    cases = dict.fromkeys(result.trial.case for result in results)
    return [Match(CASES[c].title, [r for r in results if r.trial.case == c]) for c in cases]


def headline(result: Result) -> float:
    return next(result.figures[figure] for figure in STEADY if figure in result.figures)


def number(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def mean_ratio(matches: list[Match], figure: str) -> float | None:
    """None unless every model has a ratio: a mean of those that happened to run would flatter."""
    ratios = [ratio for match in matches if (ratio := match.ratio(figure))]
    return statistics.geometric_mean(ratios) if len(ratios) == len(matches) else None


def comparison(matches: list[Match], figures: list[str]) -> list[Row]:
    ours, peer = matches[0].ours, RUNTIMES[matches[0].peer]
    rows = [["Model" if ours == "sanderling" else f"{RUNTIMES[ours]} package"]]
    rows[0] += [cell for figure in figures for cell in (HEADINGS[figure], peer, "Gain")]
    for match in matches:
        rows.append([match.title, *(cell for figure in figures for cell in match.cells(figure))])

    groups = {"Geometric mean": matches} if len(matches) > 1 else {}
    single = [match for match in matches if CASES[match.results[0].trial.case].batch == 1]
    if 0 < len(single) < len(matches):
        groups["Geometric mean, batch 1"] = single
    for title, group in groups.items():
        means = [times(mean_ratio(group, figure)) for figure in figures]
        rows.append([title, *(cell for mean in means for cell in ("", "", mean))])
    return rows


def with_details(rows: list[Row], matches: list[Match]) -> list[Row]:
    details = [["Difference", "ORT's best setting"]]
    for match in matches:
        ours = match.best("sanderling", "difference")
        winners = [result.trial.setting for f in STEADY if (result := match.best("ort", f))]
        difference = f"{ours.figures['difference']:.0e}" if ours else "-"
        details.append([difference, " / ".join(dict.fromkeys(winners)) or "-"])
    details += [["", ""]] * (len(rows) - len(details))
    return [row + more for row, more in zip(rows, details, strict=True)]


def table(rows: list[Row], markdown: bool) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * width for width in widths]
    if markdown:
        rule[1:] = [dashes[1:] + ":" for dashes in rule[1:]]

    def line(row: Row) -> str:
        cells = [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]
        return f"| {' | '.join(cells)} |" if markdown else "  ".join(cells).rstrip()

    return "\n".join(map(line, [rows[0], rule, *rows[1:]]))


def family_tables(results: list[Result], markdown: bool) -> list[str]:
    on_cuda = results[0].trial.provider == "cuda"
    matches = [replace(m, peer="torch") if on_cuda else m for m in matches_of(results)]
    steady, others = (
        [figure for figure in figures if any(figure in result.figures for result in results)]
        for figures in (STEADY, OTHERS)
    )
    if on_cuda:
        return [
            table(comparison(matches, figures), markdown) for figures in (steady, others) if figures
        ]
    tables = [with_details(comparison(matches, steady), matches)]
    tables += [comparison(matches, others)] if others else []
    peers = [("sanderling", peer) for peer in ("torch", "openvino", "llama.cpp")]
    for ours, peer in ("web", "sanderling"), *peers:
        pairs = [replace(m, ours=ours, peer=peer) for m in matches]
        raced = [m for m in pairs if {ours, peer} <= {r.trial.runtime for r in m.results}]
        if shared := [figure for figure in steady if any(m.ratio(figure) for m in raced)]:
            tables.append(comparison(raced, shared))
    return [table(rows, markdown) for rows in tables]


def section(title: str, results: list[Result], markdown: bool) -> str:
    """The tables for one provider."""
    parts = [f"### {title}" if markdown else title]
    for family in dict.fromkeys(CASES[result.trial.case].family for result in results):
        members = [result for result in results if CASES[result.trial.case].family == family]
        parts += family_tables(members, markdown)
    for result in results:
        if result.problem:
            trial = result.trial
            parts.append(
                f"Failed: {trial.runtime}, {trial.setting}, {trial.case}: {result.problem}"
            )
    return "\n\n".join(parts) + "\n"
