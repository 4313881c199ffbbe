// Priority rules and remarks. They run as a pass of their own, so a switch without any pays
// nothing.

#include <algorithm>

#include "weir/dataplane/classify.h"
#include "worker_state.h"

namespace weir {
namespace {

const Remark* remark_for(const std::vector<Remark>& remarks, PortId ingress,
                         std::uint8_t dscp) noexcept {
    for (const Remark& remark : remarks) {
        if (remark.dscp != dscp) continue;
        if (remark.from.empty() ||
            std::find(remark.from.begin(), remark.from.end(), ingress) != remark.from.end()) {
            return &remark;
        }
    }
    return nullptr;
}

}  // namespace

void WorkerState::apply_rules(std::span<Packet> packets) noexcept {
    for (std::size_t at = 0; at < packets.size(); ++at) {
        Packet& packet = packets[at];
        if (packet.ip_offset == 0) continue;
        const std::uint8_t arrived_on = priority_by_rules(policy->priority_rules, packet.data,
                                                          ready_headers[at], packet.priority);
        packet.priority = arrived_on;
        std::uint8_t* ip = packet.data + packet.ip_offset;
        if (const Remark* remark =
                remark_for(policy->remarks[packet.out_port], packet.in_port, dscp_of(ip))) {
            set_dscp(ip, remark->to_dscp);
            packet.priority = policy->ports[packet.out_port].classifier.dscp[remark->to_dscp];
        }
        if ((policy->ports[packet.in_port].lossless & priority_bit(arrived_on)) != 0) {
            packet.flags |= Packet::lossless;
            packet.account = ingress_account(packet.in_port, arrived_on);
        } else {
            packet.flags &= ~Packet::lossless;
            packet.account = egress_account(packet.out_port, packet.priority);
        }
    }
}

}  // namespace weir
