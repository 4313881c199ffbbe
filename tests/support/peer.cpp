#include "support/peer.h"

namespace weir::test {

void Peer::obey(const PfcFrame& pfc, Nanos now) {
    for (std::size_t priority = 0; priority < priority_count; ++priority) {
        if (pfc.enabled & priority_bit(priority)) {
            paused_until_[priority] = now + pause_time(pfc.quanta[priority], link_.speed);
        }
    }
}

Nanos Peer::ready_at(const Flow& flow) const {
    if (flow.sent == flow.traffic.count) return never;
    const auto wire_bytes =
        static_cast<double>(link_.wire_size(flow.traffic.size).count * flow.sent);
    const Bytes offered{static_cast<std::int64_t>(wire_bytes / flow.traffic.load)};
    return std::max({flow.began + time_of(offered, link_.speed),
                     paused_until_[flow.traffic.priority], wire_.free_at()});
}

Nanos Peer::ready_at() const {
    Nanos earliest = never;
    for (const Flow& flow : flows_) earliest = std::min(earliest, ready_at(flow));
    return earliest;
}

Peer::Departure Peer::send(Nanos now) {
    do {
        turn_ = (turn_ + 1) % flows_.size();
    } while (ready_at(flows_[turn_]) > now);
    Flow& flow = flows_[turn_];
    ++started_[flow.traffic.priority];
    wire_.occupy(link_.wire_size(flow.traffic.size), now);
    return {head_of(flow.traffic, flow.sent++), flow.traffic.size, wire_.free_at() + link_.delay};
}

}  // namespace weir::test
