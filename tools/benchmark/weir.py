"""weir's own cases: `weir run` on the peers' harness, and `weir bench` for what they cannot do."""

import http.client
import json
import re
import socket
import tempfile
import threading
import time
from pathlib import Path

from . import BenchError
from .harness import Trial
from .install import output_of
from .load import NEXT_HOP_MAC, ROUTER_MAC, ROUTES

SPEED = "800G"  # More than one core can copy, so pacing runs but never holds a packet.


def run(weir: Path, trial: Trial) -> None:
    """With the default `roce` preset, and two next hops on each route so that flowlets form."""
    next_hops = ["198.18.1.2", "198.18.1.3"]

    def port(name: str, device: str, address: str) -> dict[str, object]:
        return {"name": name, "device": device, "address": address, "speed": SPEED,
                "mtu": trial.load.mtu}

    switch = {
        "mac": ROUTER_MAC,
        "ports": [port("source", trial.source, "198.18.0.1/24"),
                  port("sink", trial.sink, "198.18.1.1/24")],
        "neighbors": [{"ip": ip, "mac": NEXT_HOP_MAC} for ip in next_hops],
        "routes": [{"to": prefix, "via": next_hops} for prefix in ROUTES],
        "balance": {"mode": "flowlet"},
        "dpdk": {"cores": [trial.core], "args": ["--telemetry", "--file-prefix=weir"]},
        "api": {"socket": "api.sock"},
    }
    (trial.folder / "switch.yaml").write_text(json.dumps(switch))
    trial.start(weir, "run", "switch.yaml")


def scrape(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as stream:
        stream.settimeout(10)
        stream.connect(str(path))
        connection = http.client.HTTPConnection("localhost")
        connection.sock = stream
        connection.request("GET", "/metrics")
        response = connection.getresponse()
        return bool(response.read()) and response.status == 200


def run_scraped(weir: Path, scrapes_a_second: int, trial: Trial) -> None:
    """Fails unless /metrics really was read about that often."""
    run(weir, trial)
    trial.wait_for("API socket", (trial.folder / "api.sock").exists)
    ended = threading.Event()
    times: list[float] = []

    def keep_scraping() -> None:
        due = time.monotonic()
        while not ended.wait(due - time.monotonic()) and scrape(trial.folder / "api.sock"):
            times.append(time.monotonic())
            due = max(due + 1 / scrapes_a_second, times[-1])

    def finish() -> None:
        ended.set()
        scraper.join()
        if not times or len(times) < 0.8 * scrapes_a_second * (time.monotonic() - times[0]):
            raise trial.failure(f"/metrics was not served {scrapes_a_second} times a second")

    scraper = threading.Thread(target=keep_scraping)
    scraper.start()
    trial.before_ending(finish)


def bench_mpps(weir: Path, cores: list[int], seconds: float, options: list[str]) -> float:
    output = output_of("taskset", "--cpu-list", ",".join(map(str, cores)),
                       weir, "bench", "--json", "--throughput-only", "--rounds", "1",
                       "--seconds", str(seconds), "--workers", str(len(cores)), *options)
    return float(json.loads(output)["pipeline"]["mpps"])


def instructions_per_packet(weir: Path, options: list[str]) -> float:
    """The difference between two runs under valgrind, so that start-up cancels out."""
    fewer, more = 200_000, 1_200_000

    def instructions(packets: int) -> int:
        with tempfile.NamedTemporaryFile("r") as counts:
            output_of("valgrind", "--tool=cachegrind", "--cache-sim=no",
                      f"--cachegrind-out-file={counts.name}",
                      weir, "bench", "--json", "--packets", str(packets), *options)
            if match := re.search(r"^summary: (\d+)", counts.read(), re.MULTILINE):
                return int(match[1])
        raise BenchError("valgrind counted nothing")

    return (instructions(more) - instructions(fewer)) / (more - fewer)
