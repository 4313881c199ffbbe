#pragma once

#include <cstring>

#include "weir/dataplane/classify.h"
#include "worker_state.h"

namespace weir {

inline constexpr std::uint16_t vlan_mask = 0xfff;
inline constexpr int pcp_shift = 13;

/// A frame that has been parsed and classified. It is passed by value, to stay in registers.
struct Arrival {
    Packet& packet;
    Headers headers;
    std::uint8_t priority;
    std::uint8_t ip_offset;
    PriorityMask lossless;  ///< Of its ingress port.

    /// For the paths that take the packet alone.
    [[nodiscard]] Packet& settled() const noexcept {
        packet.priority = priority;
        packet.ip_offset = ip_offset;
        return packet;
    }
};

inline void move_start(Packet& packet, int growth) noexcept {
    packet.data -= growth;
    packet.length += static_cast<std::uint32_t>(growth);
    packet.captured = static_cast<std::uint16_t>(packet.captured + growth);
}

/// Moves the Ethernet addresses, to open or close the room for a tag.
inline void resize_l2_header(Arrival& arrival, int growth) noexcept {
    Packet& packet = arrival.packet;
    std::memmove(packet.data - growth, packet.data, 12);
    move_start(packet, growth);
    arrival.headers.l3 = static_cast<std::uint8_t>(arrival.headers.l3 + growth);
    if (arrival.headers.l4 != 0)
        arrival.headers.l4 = static_cast<std::uint16_t>(arrival.headers.l4 + growth);
    if (arrival.ip_offset != 0) arrival.ip_offset = arrival.headers.l3;
}

inline void strip_tag(Arrival& arrival) noexcept {
    if (!arrival.headers.is_tagged()) return;
    resize_l2_header(arrival, -static_cast<int>(vlan_tag_size));
    arrival.headers.tag = 0;
}

/// A frame that has a tag keeps its priority bits; a new tag carries the packet's priority.
inline void set_tag(Arrival& arrival, VlanId vlan) noexcept {
    if (!arrival.headers.is_tagged()) {
        resize_l2_header(arrival, vlan_tag_size);
        store_be16(arrival.packet.data + 12, ether_type::vlan);
        arrival.headers.tag = static_cast<std::uint16_t>(arrival.priority << pcp_shift);
    }
    arrival.headers.tag = static_cast<std::uint16_t>((arrival.headers.tag & ~vlan_mask) | vlan);
    store_be16(arrival.packet.data + ethernet_size, arrival.headers.tag);
}

/// A bridge never forwards 01:80:c2:00:00:00 to 0f, nor MAC control frames.
inline bool is_link_local(const Packet& packet, const Headers& headers) noexcept {
    return (load_mac(packet.data) & 0xf0ff'ffff'ffff) == 0xc28001 ||
           headers.type == ether_type::mac_control;
}

// Each of these takes the packet: it ends in `ready`, waits for a neighbour, or is counted.

// ingress.cpp
void route(WorkerState& worker, Arrival arrival) noexcept;
/// Learns where the frame's source is, then forwards it in `domain` or passes it to the router.
void bridge(WorkerState& worker, Arrival arrival, Parsed parsed, const Domain& domain,
            PortId from) noexcept;

// tunnel.cpp
void enter_tunnel(WorkerState& worker, Arrival arrival, const Domain& domain, PortId peer) noexcept;
/// For a packet addressed to the switch. Returns false, leaving it alone, if it is not VXLAN.
bool leave_tunnel(WorkerState& worker, Arrival outer) noexcept;

}  // namespace weir
