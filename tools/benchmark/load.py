"""The packets and the routes that every program is given."""

import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

ROUTES = [f"198.19.{network}.0/24" for network in range(10)]
ROUTER_MAC = "02:00:00:00:01:00"
NEXT_HOP_MAC = "02:00:00:00:02:02"
# A longer file makes the source miss the cache, which would hide the programs' differences.
PACKETS_IN_FILE = 1024
ROCE_OVERHEAD = 14 + 20 + 8 + 12 + 4


@dataclass(frozen=True)
class Load:
    size: int  # Of a frame, without its FCS.
    flows: int

    @property
    def mtu(self) -> int:
        return 1500 if self.size <= 1514 else 4200

    @property
    def mbuf_bytes(self) -> int:
        """DPDK's default data room wherever a frame fits in it."""
        return 2176 if self.size <= 1514 else 4480


def ip_checksum(header: bytes) -> int:
    total: int = sum(struct.unpack("!10H", header))
    total = (total & 0xFFFF) + (total >> 16)
    return ~(total + (total >> 16)) & 0xFFFF


def roce_frame(size: int, flow: int, psn: int) -> bytes:
    """An RDMA WRITE with DSCP 24 and ECT(0), padded to `size`."""
    payload = bytes((size - ROCE_OVERHEAD) // 4 * 4)
    udp_length = 8 + 12 + len(payload) + 4
    addresses = bytes([198, 18, 0, 2, 198, 19, flow % len(ROUTES), 1 + flow % 251])

    def ip(tos: int, ttl: int, checksum: int) -> bytes:
        fields = struct.pack("!BBHHHBBH", 0x45, tos, 20 + udp_length, 0, 0x4000, ttl, 17, checksum)
        return fields + addresses

    def transport(checksum: int, congestion: int) -> bytes:
        udp = struct.pack("!4H", 0xC000 + flow, 4791, udp_length, checksum)
        return udp + struct.pack("!BBHII", 0x07, 0, 0xFFFF, congestion << 24 | 0x100 + flow, psn)

    icrc = zlib.crc32(b"\xff" * 8 + ip(0xFF, 0xFF, 0xFFFF) + transport(0xFFFF, 0xFF) + payload)
    frame = (
        bytes.fromhex(ROUTER_MAC.replace(":", "") + "020000000102" + "0800")
        + ip(0x62, 64, ip_checksum(ip(0x62, 64, 0)))
        + transport(0, 0)
        + payload
        + struct.pack("<I", icrc)
    )
    return frame.ljust(size, b"\0")


def write_capture(load: Load, path: Path) -> None:
    with path.open("wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1))
        for index in range(PACKETS_IN_FILE):
            frame = roce_frame(load.size, index % load.flows, index // load.flows)
            file.write(struct.pack("<4I", 0, index, len(frame), len(frame)) + frame)
