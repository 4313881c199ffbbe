"""RoCEv2 at line rate between ports 0 and 1, and between 2 and 3."""

from __future__ import annotations

from typing import Any

from trex_stl_lib.api import STLTXCont
from weir_streams import roce_options, roce_stream


def line_rate_streams(port: int, size: int, qps: int) -> list[Any]:
    mode = STLTXCont(percentage=100 / qps)
    return [roce_stream(port, port ^ 1, qp, size, mode) for qp in range(qps)]


class LineRate:
    def get_streams(self, tunables: list[str], **context: Any) -> list[Any]:
        options = roce_options(__doc__).parse_args(tunables)
        return line_rate_streams(int(context["port_id"]), options.size, options.qps)


def register() -> LineRate:
    return LineRate()
