"""Provides the peers from Debian's packages, under build/peers."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from . import ROOT, BenchError

PEERS = ROOT / "build" / "peers"
EXAMPLES = Path("/usr/share/dpdk/examples")
OVS_PACKAGES = ["openvswitch-common", "openvswitch-switch", "openvswitch-switch-dpdk"]

# l3fwd asks for offloads that virtual ports lack, and its mbufs are too few and too small for the
# source. None of this touches its forwarding loop.
L3FWD_SETTINGS = {
    ".mq_mode = RTE_ETH_MQ_RX_RSS": ".mq_mode = RTE_ETH_MQ_RX_NONE",
    ".offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM": ".offloads = 0",
    "(unsigned)8192": "(unsigned)16383",
    "RTE_MBUF_DEFAULT_BUF_SIZE": 'atoi(getenv("MBUF_BYTES"))',
}


def output_of(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode != 0:
        raise BenchError(f"{command[0]} exited with {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def compile_peer(program: Path, sources: list[Path], *flags: str) -> None:
    """Builds for this very CPU, which is more than weir's own build allows itself."""
    print(f"building {program.name}", file=sys.stderr)
    dpdk = output_of("pkg-config", "--cflags", "--libs", "libdpdk").split()
    unfinished = program.with_suffix(".part")
    program.parent.mkdir(parents=True, exist_ok=True)
    tuning = ["-O3", "-march=native", "-DALLOW_EXPERIMENTAL_API"]
    output_of("cc", *sources, *flags, *dpdk, *tuning, "-o", unfinished)
    unfinished.replace(program)


def lpm_sched() -> Path:
    program, source = PEERS / "lpm_sched", Path(__file__).with_name("lpm_sched.c")
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        compile_peer(program, [source], "-Wall", "-Wextra")
    return program


def l3fwd() -> Path:
    program, copy = PEERS / "l3fwd", PEERS / "l3fwd-source"
    if program.exists():
        return program
    shutil.copytree(EXAMPLES / "l3fwd", copy, dirs_exist_ok=True)
    text = (copy / "main.c").read_text()
    for old, new in L3FWD_SETTINGS.items():
        if old not in text:
            raise BenchError(f"this DPDK's l3fwd has no `{old}`; adapt L3FWD_SETTINGS")
        text = text.replace(old, new)
    (copy / "main.c").write_text(text)
    sources = [path for path in copy.glob("*.c") if not path.stem.endswith("_route_parse")]
    compile_peer(program, sources, f"-I{EXAMPLES / 'common'}")
    return program


def open_vswitch() -> Path:
    """Returns its `usr`. It is unpacked, since installing it would start a system service."""
    tree = PEERS / "openvswitch"
    if not tree.exists():
        print("unpacking Open vSwitch", file=sys.stderr)
        PEERS.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=PEERS) as name:
            output_of("apt-get", "download", *OVS_PACKAGES, cwd=Path(name))
            for package in Path(name).glob("*.deb"):
                output_of("dpkg-deb", "--extract", package, Path(name) / "tree")
            (Path(name) / "tree").rename(tree)
    return tree / "usr"
