"""The figures of a race in Chromium, as Markdown."""

import statistics
from dataclasses import dataclass, field
from typing import Any

from bench.report import Row, number, table, times
from bench.suite import Case

OURS = "sanderling"
PARTS = {
    "up_ms": "Way up",
    "script_ms": "JavaScript and wasm",
    "browser_ms": "Browser and driver",
    "kernels_ms": "Kernels",
    "down_ms": "Way back",
}
LANGUAGE = {
    "run_ms": "a token",
    "slowest_ms": "the slowest token",
    "first_prompt_ms": "the first long prompt",
    "prompt_ms": "a later one",
}


@dataclass
class Race:
    case: Case
    trials: dict[str, dict[str, Any]] = field(default_factory=dict)
    native_ms: float | None = None
    bare_ms: float | None = None

    def best(self, runtime: str, figure: str) -> tuple[float | None, str]:
        """The figure, and the setting that gave it."""
        found = [
            (figures[figure], setting)
            for setting, figures in self.trials.items()
            if setting.startswith(runtime) and figure in figures
        ]
        return min(found, default=(None, "-"))

    def of(self, runtime: str, figure: str) -> float | None:
        return self.best(runtime, figure)[0]


def cell(ms: float | None) -> str:
    return "-" if ms is None else number(ms)


def ratio(over: float | None, under: float | None) -> float | None:
    return over / under if over and under else None


def mean(ratios: list[float | None]) -> str:
    known = [each for each in ratios if each]
    return times(statistics.geometric_mean(known) if known and known == ratios else None)


def against_ort(heading: str, races: list[Race], figure: str) -> list[Row]:
    rows = [[heading, "Sanderling", "ORT Web", "Gain", "ORT's best setting"]]
    gains = []
    for race in races:
        ours, (theirs, setting) = race.of(OURS, figure), race.best("ort", figure)
        gains.append(ratio(theirs, ours))
        rows.append([race.case.title, cell(ours), cell(theirs), times(gains[-1]), setting])
    return rows + [["Geometric mean", "", "", mean(gains), ""]] * (len(races) > 1)


def over_floor(races: list[Race]) -> list[Row]:
    rows = [["Our run, ms", *PARTS.values(), "Native", "Bare page", "Over the floor"]]
    for race in races:
        floor = race.native_ms + race.bare_ms if race.native_ms and race.bare_ms else None
        figures = [*(race.of(OURS, part) for part in PARTS), race.native_ms, race.bare_ms]
        rows.append(
            [race.case.title, *map(cell, figures), times(ratio(race.of(OURS, "run_ms"), floor))]
        )
    return rows


def starts(races: list[Race]) -> list[Row]:
    """With how our runs fare until the last kernel has taken its draft's place."""
    rows = against_ort("Import to first result, ms", races, "start_ms")
    more = [["Our next runs", "For so long"]]
    more += [[cell(race.of(OURS, each)) for each in ("early_ms", "warm_up_ms")] for race in races]
    return [row[:-1] + cells for row, cells in zip(rows, [*more, ["", ""]], strict=False)]


def language(races: list[Race]) -> list[Row]:
    return [["Language, ms", "Sanderling", "ORT Web", "wllama"]] + [
        [f"{race.case.title}: {name}", *(cell(race.of(r, figure)) for r in (OURS, "ort", "wllama"))]
        for race in races
        if race.case.llama
        for figure, name in LANGUAGE.items()
    ]


def tables(models: list[Race], cameras: list[Race]) -> str:
    found = [
        against_ort("Host to host, ms", models, "run_ms"),
        over_floor(models),
        language(models),
        against_ort("A camera's frame to a drawn mask, ms", cameras, "run_ms"),
        starts(models),
        against_ort("Longest block of the page meanwhile, ms", models, "block_ms"),
    ]
    failures = [
        f"Failed: {setting}, {race.case.name}: {figures['problem']}"
        for race in models + cameras
        for setting, figures in race.trials.items()
        if "problem" in figures
    ]
    return "\n\n".join([*(table(rows, markdown=True) for rows in found if rows[1:]), *failures])
