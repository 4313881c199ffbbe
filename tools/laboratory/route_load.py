"""Times a large table's way into leaf0, while host0 sends traffic through it to host1.

The traffic stays on that leaf, or the other switches would take their share of the CPU too.
"""

import contextlib
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import PATIENCE, LabError, speaker, wait_for
from .network import Network, host_status
from .nodes import Node, Switch


def address_of(host: Node) -> str:
    return str(host_status(host)["addresses"][0])


@contextlib.contextmanager
def running(node: Node, name: str, *command: str) -> Iterator[subprocess.Popen[bytes]]:
    process = node.spawn(name, *command)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def traffic(sender: Node, receiver: Node, result: dict[str, Any]) -> Iterator[None]:
    """200 Mbit/s of TCP, and 100 pings a second whose losses go into `result`."""
    to, bound = address_of(receiver), str(2 * PATIENCE)
    with running(receiver, "iperf3", "iperf3", "--server", "--one-off"):
        wait_for(lambda: ":5201" in receiver.run("ss", "-ltn"), "iperf3 to listen")
        with (running(sender, "iperf3", "iperf3", "-c", to, "-b", "200M", "-t", bound),
              running(sender, "ping", "ping", "-i", "0.01", "-w", bound, to) as ping):
            time.sleep(0.5)
            yield
            ping.send_signal(signal.SIGINT)
            ping.wait(PATIENCE)
    # Up to the last answer: a ping still on its way is not lost.
    answered = set(map(int, re.findall(r"bytes from .* icmp_seq=(\d+)", sender.log("ping"))))
    if not answered:
        raise LabError(f"no ping reached {receiver.name}")
    result.update(pings=max(answered), pings_lost=max(answered) - len(answered))


@contextlib.contextmanager
def by_netlink(network: Network, count: int) -> Iterator[float]:
    """Gives the time at which it began."""
    leaf, via = network.switch("leaf0"), address_of(network.node("host1"))
    batch = leaf.folder / "routes.batch"
    batch.write_text("".join(f"route add {speaker.FIRST_ROUTE + number} via {via} protocol 250\n"
                             for number in range(count)))
    began = time.monotonic()
    try:
        with running(leaf, "batch", "ip", "-batch", str(batch)):
            yield began
    finally:
        leaf.ip("route flush protocol 250")


@contextlib.contextmanager
def by_bgp(network: Network, count: int) -> Iterator[float]:
    leaf, host = network.switch("leaf0"), network.node("host1")
    peer = f"neighbor {address_of(host)} remote-as {speaker.AS_NUMBER}"
    leaf.tell_frr(["configure", "router bgp", peer])
    time.sleep(1.5)  # FRR refuses a peer that it has yet to start.
    gateway = host.ip("route show default").split()[2]
    try:
        with running(host, "speaker", sys.executable, speaker.__file__, gateway, str(count)):
            wait_for(lambda: host.log("speaker").endswith("\n"), "the BGP session")
            if "Traceback" in host.log("speaker"):
                raise LabError(f"leaf0 refused the BGP session:\n{host.log('speaker')}")
            yield float(host.log("speaker"))
    finally:
        leaf.tell_frr(["configure", "router bgp", f"no {peer}"])


def follower_cpu_seconds(switch: Switch) -> float:
    """Of the thread that reads netlink and builds weir's tables."""
    threads = [thread for process in switch.running("weir")
               for thread in Path(f"/proc/{process}/task").iterdir()
               if (thread / "comm").read_text() == "weir-routes\n"]
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def measure(network: Network, count: int, source: str) -> dict[str, Any]:
    leaf = network.switch("leaf0")
    before = leaf.show("kernel")["kernel"]

    def has_routes(number: int) -> bool:
        return bool(leaf.show("kernel")["kernel"]["routes"] == before["routes"] + number)

    result: dict[str, Any] = {"routes": count, "source": source}
    load = by_bgp if source == "bgp" else by_netlink
    with traffic(network.node("host0"), network.node("host1"), result):
        totals, cpu = leaf.show("drops")["totals"], follower_cpu_seconds(leaf)
        with load(network, count) as began:
            wait_for(lambda: has_routes(count), f"{count} routes")
            result["seconds"] = round(time.monotonic() - began, 3)
            result["weir_cpu_seconds"] = round(follower_cpu_seconds(leaf) - cpu, 3)
            kernel, later = leaf.show("kernel")["kernel"], leaf.show("drops")["totals"]
        wait_for(lambda: has_routes(0), "the routes to go")
    return {**result, "build_seconds": round(kernel["build_ns"] / 1e9, 3),
            "overruns": kernel["overruns"] - before["overruns"],
            **{key: later[key] - totals[key] for key in ("forwarded", "dropped")}}
