"""Turns the samples into medians, and ratios with their targets."""

import statistics
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Comparison:
    title: str
    top: str  # The names of two cases.
    bottom: str
    at_least: float | None = None
    # `top` bears a cost this many times as often as the target says, to lift it above the noise.
    exaggeration: float = 1


Samples = dict[str, list[float]]


def ratio_of(comparison: Comparison, samples: Samples) -> dict[str, Any]:
    def scaled(top: float, bottom: float) -> float:
        return 1 - (1 - top / bottom) / comparison.exaggeration

    tops, bottoms = samples[comparison.top], samples[comparison.bottom]
    ratio = scaled(statistics.median(tops), statistics.median(bottoms))
    return {
        "title": comparison.title,
        "ratio": ratio,
        "rounds": [scaled(top, bottom) for top, bottom in zip(tops, bottoms)],
        "target": comparison.at_least,
        "met": None if comparison.at_least is None else ratio >= comparison.at_least,
    }


def summarise(samples: Samples, units: dict[str, str], wanted: list[Comparison]) -> dict[str, Any]:
    return {
        "cases": {
            name: {"median": statistics.median(values), "unit": units[name], "rounds": values}
            for name, values in samples.items()
        },
        "ratios": [
            ratio_of(one, samples) for one in wanted if one.top in samples and one.bottom in samples
        ],
    }


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
             for row in rows)
    return "".join(line.rstrip() + "\n" for line in lines)


def as_text(result: dict[str, Any]) -> str:
    def spread(values: list[float], digits: int) -> str:
        return f"{min(values):.{digits}f} to {max(values):.{digits}f}"

    cases = [["Case", "Median", "Unit", "Rounds"]]
    for name, case in result["cases"].items():
        cases.append([name, f"{case['median']:.2f}", case["unit"], spread(case["rounds"], 2)])
    ratios = [["Ratio of medians", "", "Rounds", "Target", ""]]
    for one in result["ratios"]:
        ratios.append([one["title"], f"{one['ratio']:.3f}", spread(one["rounds"], 3),
                       str(one["target"] or ""),
                       {None: "", True: "met", False: "MISSED"}[one["met"]]])
    heading = "{cpu}, core {core}; {rounds} rounds of {seconds} s\n".format(**result["setup"])
    failures = "".join(f"\nFAILED {name}: {why}\n" for name, why in result["failures"].items())
    return "\n".join([heading, table(cases), table(ratios) if ratios[1:] else ""]) + failures
