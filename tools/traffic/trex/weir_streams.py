"""Streams that the profiles share. TRex's port N is 198.18.N.2, as in conf/trex.yaml."""

from __future__ import annotations

import argparse
import struct
from typing import Any, Callable

from trex_stl_lib.api import IP, STLVM, UDP, Ether, STLPktBuilder, STLStream

ROCE_PORT = 4791
ROCE_TOS = 24 << 2 | 0b10  # DSCP 24 and ECT(0).
CNP_TOS = 48 << 2
WRITE_MIDDLE, CNP = 0x07, 0x81
UDP_HEADERS, BTH, ICRC, FCS = 42, 12, 4, 4
PSN_OFFSET = UDP_HEADERS + 8


def between(least: int, most: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not from {least} to {most}")
        return int(text)

    return whole_number


def roce_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--size", type=between(64, 9216), default=4158, help="frame size, with FCS")
    parser.add_argument("--qps", type=between(1, 1024), default=16, help="queue pairs a port")
    return parser


def udp_packet(source: int, target: int, tos: int, sport: int, dport: int, payload: bytes) -> Any:
    """The MACs are left unset, so TRex fills in its own and the one that ARP gave it."""
    ip = IP(src=f"198.18.{source}.2", dst=f"198.18.{target}.2", tos=tos, flags="DF")
    return Ether() / ip / UDP(sport=sport, dport=dport, chksum=0) / payload


def transport_header(opcode: int, qp: int) -> bytes:
    becn = 0x40 if opcode == CNP else 0
    return struct.pack("!BBHII", opcode, 0, 0xFFFF, becn << 24 | qp, 0)


def roce_stream(source: int, target: int, qp: int, size: int, mode: Any) -> Any:
    """One queue pair's endless RDMA WRITE. Its PSN counts up, so the ICRC cannot be right."""
    room = size - FCS - UDP_HEADERS - BTH - ICRC
    payload = transport_header(WRITE_MIDDLE, 0x100 + qp) + bytes(room + ICRC)
    packet = udp_packet(source, target, ROCE_TOS, 0xC000 + qp, ROCE_PORT, payload)
    engine = STLVM()
    engine.var(name="psn", min_value=0, max_value=0xFFFFFF, size=4, op="inc")
    engine.write(fv_name="psn", pkt_offset=PSN_OFFSET)
    return STLStream(packet=STLPktBuilder(pkt=packet, vm=engine), mode=mode)


def cnp_packet(source: int, target: int) -> Any:
    payload = transport_header(CNP, 0x100) + bytes(16 + ICRC)
    return udp_packet(source, target, CNP_TOS, 0xC000, ROCE_PORT, payload)
