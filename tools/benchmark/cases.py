"""What is measured, and the ratios that weir is held to."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from . import peers, weir
from .harness import Trial, forwarded_mpps
from .load import Load
from .results import Comparison

SIZES = (64, 1086, 4158)
SCRAPES_A_SECOND = 20


@dataclass(frozen=True)
class Setup:
    weir: Path
    core: int
    seconds: float


@dataclass(frozen=True)
class Case:
    name: str
    measure: Callable[[], float]
    unit: str = "Mpps"
    is_exact: bool = False  # A count, for which one round is enough.


def harness_cases(setup: Setup) -> list[Case]:
    def case(name: str, start: Callable[[Trial], None], load: Load) -> Case:
        return Case(name, partial(forwarded_mpps, start, load, setup.core, setup.seconds))

    run = partial(weir.run, setup.weir)
    programs: dict[str, Callable[[Trial], None]] = {
        "testpmd": peers.testpmd, "l3fwd": peers.l3fwd, "weir": run, "ovs": peers.open_vswitch,
        "lpm+sched": peers.lpm_sched,
    }
    small = Load(64, 1024)
    return [
        case("peers/64B/1024/lpm+sched-8-pipes", partial(peers.lpm_sched, pipes=8), small),
        *(case(f"peers/{size}B/{flows}/{name}", start, Load(size, flows))
          for size, flows, (name, start) in product(SIZES, (1024, 1), programs.items())),
        case("scrape/never", run, small),
        case("scrape/often", partial(weir.run_scraped, setup.weir, SCRAPES_A_SECOND), small),
    ]


def bench_cases(setup: Setup) -> list[Case]:
    def case(name: str, options: str, cores: list[int] | None = None) -> Case:
        return Case(name, partial(weir.bench_mpps, setup.weir, cores or [setup.core], setup.seconds,
                                  options.split()))

    def counted(name: str, options: str) -> Case:
        return Case(name, partial(weir.instructions_per_packet, setup.weir, options.split()),
                    unit="instructions/packet", is_exact=True)

    queues = {"idle": "", "standing": "--standing"}
    cases = [
        *(case(f"queues/{size}B/{flows}/{name}", f"--size {size} --flows {flows} {option}")
          for size, flows, (name, option) in product(SIZES, (1, 1024, 100_000), queues.items())),
        case("scale/small", "--ports 2 --routes 10"),
        case("scale/large", "--ports 32 --routes 100000"),
        case("flow-table/off", "--flows 10000"),
        case("flow-table/on", "--flows 10000 --flow-table"),
        counted("instructions/flow-table-off", "--flows 10000"),
        counted("instructions/flow-table-on", "--flows 10000 --flow-table"),
    ]
    if others := os.sched_getaffinity(0) - {setup.core}:
        pair = [setup.core, min(others, key=lambda core: abs(core - setup.core))]
        cases += [case("workers/1", ""), case("workers/2", "--ports 4", pair),
                  case("workers/2-all-to-all", "--ports 4 --all-to-all", pair)]
    return cases


def all_cases(setup: Setup) -> list[Case]:
    return harness_cases(setup) + bench_cases(setup)


def against(peer: str, title: str, at_least: float | None = None, size: int = 64) -> Comparison:
    load = f"peers/{size}B/1024"
    return Comparison(f"weir / {title}, {size} B", f"{load}/weir", f"{load}/{peer}", at_least)


COMPARISONS = [
    against("ovs", "OVS-DPDK", 2),
    against("lpm+sched", "rte_lpm + rte_sched", 2),
    against("lpm+sched-8-pipes", "rte_lpm + rte_sched in 8 pipes"),
    against("l3fwd", "l3fwd", 0.7),
    against("testpmd", "testpmd 5tswap", 0.4),
    against("l3fwd", "l3fwd", size=1086),
    against("l3fwd", "l3fwd", size=4158),
    Comparison("standing queues / idle", "queues/64B/1024/standing", "queues/64B/1024/idle", 0.75),
    Comparison("100,000 flows / 1,024", "queues/64B/100000/idle", "queues/64B/1024/idle"),
    Comparison("32 ports, 100,000 routes / 2 ports, 10 routes", "scale/large", "scale/small", 0.7),
    Comparison("two workers / one", "workers/2", "workers/1", 1.7),
    Comparison("two workers all-to-all / one", "workers/2-all-to-all", "workers/1"),
    Comparison(f"a scrape each second / none (scaled from {SCRAPES_A_SECOND})", "scrape/often",
               "scrape/never", 0.98, exaggeration=SCRAPES_A_SECOND),
    Comparison("flow table on / off, 10,000 flows", "flow-table/on", "flow-table/off", 0.85),
    Comparison("instructions with the flow table off / on", "instructions/flow-table-off",
               "instructions/flow-table-on", 0.87),
]
