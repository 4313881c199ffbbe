"""A BGP peer (RFC 4271) that announces many routes to a leaf, and holds them until it is killed.

Usage: speaker.py LEAF_ADDRESS COUNT. It prints the monotonic time at which it starts to announce.
"""

import ipaddress
import socket
import struct
import sys
import time

AS_NUMBER = 65001
FIRST_ROUTE = ipaddress.IPv4Address("198.18.1.0")
MOST_ROUTES = 130_000
ROUTES_PER_UPDATE = 500
OPEN, UPDATE, KEEPALIVE = 1, 2, 4


def message(kind: int, body: bytes = b"") -> bytes:
    return b"\xff" * 16 + struct.pack("!HB", 19 + len(body), kind) + body


def attribute(flags: int, kind: int, value: bytes) -> bytes:
    return bytes([flags, kind, len(value)]) + value


def updates(next_hop: bytes, count: int) -> bytes:
    origin, as_path, via, communities, no_advertise = 1, 2, 3, 8, 0xffffff02
    attributes = (attribute(0x40, origin, b"\0")
                  + attribute(0x40, as_path, struct.pack("!BBH", 2, 1, AS_NUMBER))
                  + attribute(0x40, via, next_hop)
                  + attribute(0xc0, communities, struct.pack("!I", no_advertise)))
    routes = [struct.pack("!BI", 32, int(FIRST_ROUTE) + number) for number in range(count)]
    return b"".join(message(UPDATE, struct.pack("!HH", 0, len(attributes)) + attributes
                            + b"".join(routes[at:at + ROUTES_PER_UPDATE]))
                    for at in range(0, count, ROUTES_PER_UPDATE))


def main() -> None:
    with socket.create_connection((sys.argv[1], 179)) as peer, peer.makefile("rb") as answers:
        own = socket.inet_aton(peer.getsockname()[0])
        routes = updates(own, int(sys.argv[2]))
        no_hold_timer = 0
        peer.sendall(message(OPEN, struct.pack("!BHH4sB", 4, AS_NUMBER, no_hold_timer, own, 0)))
        kind = OPEN
        while kind != KEEPALIVE:
            length, kind = struct.unpack("!16xHB", answers.read(19))
            answers.read(length - 19)
        print(time.monotonic(), flush=True)
        peer.sendall(message(KEEPALIVE) + routes)
        while peer.recv(65536):
            pass


if __name__ == "__main__":
    main()
