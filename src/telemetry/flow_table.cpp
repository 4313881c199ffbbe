#include "weir/telemetry/flow_table.h"

#include <algorithm>
#include <bit>

#if defined(__SSE4_2__)
#include <nmmintrin.h>
#endif

namespace weir {
namespace {

constexpr std::size_t flow_probes = 8;
constexpr std::uint32_t psn_mask = 0xff'ffff;
constexpr std::uint8_t read_request = 0x0c;  // Every opcode below it is a reliable SEND or WRITE.

std::uint64_t fold_words(std::uint64_t a, std::uint64_t b) noexcept {
    const auto product =
        static_cast<unsigned __int128>(a ^ 0x9e37'79b9'7f4a'7c15) * (b ^ 0xd6e8'feb8'6659'fd93);
    return static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
}

std::uint64_t hash_words(std::uint64_t a, std::uint64_t b) noexcept {
#if defined(__SSE4_2__)
    return _mm_crc32_u64(_mm_crc32_u64(0, a), b);
#else
    return fold_words(a, b);
#endif
}

/// The queue pair fills three bytes of its word in the BTH; the protocol takes the fourth.
std::uint64_t roce_transport(const std::uint8_t* udp) noexcept {
    const std::uint64_t pair =
        (load<std::uint32_t>(udp + udp_size + 4) & ~0xffU) | ip_protocol::udp;
    return pair << 32 | load<std::uint32_t>(udp);
}

/// Responses and CNPs carry the other direction's PSNs, and datagrams share theirs among peers.
bool has_own_psn(std::uint8_t opcode) noexcept {
    const bool atomic_or_invalidate = opcode >= 0x13 && opcode <= 0x17;
    const bool unreliable_connection = opcode >= 0x20 && opcode <= 0x2b;
    return opcode <= read_request || atomic_or_invalidate || unreliable_connection;
}

}  // namespace

FlowTable::FlowTable(std::size_t size)
    : hot_(std::bit_ceil(std::max(size, flow_probes))), cold_(hot_.size()) {
    evicted_.reserve(slice);
}

FlowTable::Tag FlowTable::tag_of(const Packet& packet, const Headers& headers) noexcept {
    const std::uint8_t* ip = packet.data + headers.l3;
    const auto word = [ip](int offset) { return load<std::uint64_t>(ip + offset); };
    Tag tag{.addresses = headers.is_v6() ? fold_words(fold_words(word(8), word(16)),
                                                      fold_words(word(24), word(32)))
                                         : word(12),
            .transport = std::uint64_t{headers.protocol} << 32};
    if (roce_header(packet.data, packet.captured, headers) != nullptr) {
        tag.transport = roce_transport(packet.data + headers.l4);
    } else if (headers.has_ports()) {
        tag.transport |= load<std::uint32_t>(packet.data + headers.l4);
    }
    return tag;
}

inline void FlowTable::count(Hot& flow, const Packet& packet, Nanos now) noexcept {
    const std::uint32_t length = packet.length;
    const std::uint32_t burst = length + (flow.last < now - burst_gap ? 0 : flow.burst);
    ++flow.packets;
    flow.bytes += length;
    flow.last = now;
    flow.burst = burst;
    if (burst > flow.largest_burst) [[unlikely]]
        flow.largest_burst = burst;
    const PortId in_port = packet.in_port, out_port = packet.out_port;
    flow.in_port = in_port;
    flow.out_port = out_port;
    flow.priority = packet.priority;
}

FlowTable::Hot& FlowTable::find(Tag tag, const Packet& packet, const Headers& headers,
                                Nanos now) noexcept {
    const std::size_t home = hash_words(tag.addresses, tag.transport), mask = size() - 1;
    std::size_t victim = home & mask;
    for (std::size_t probe = 0; probe < flow_probes; ++probe) {
        const std::size_t slot = (home + probe) & mask;
        if (hot_[slot].tag == tag) return hot_[slot];
        if (hot_[slot].tag.transport == Tag::vacant) {
            victim = slot;
            break;
        }
        if (hot_[slot].last < hot_[victim].last) victim = slot;
    }
    replace(victim, tag, packet, headers, now);
    return hot_[victim];
}

void FlowTable::replace(std::size_t slot, Tag tag, const Packet& packet, const Headers& headers,
                        Nanos now) noexcept {
    if (hot_[slot].tag.transport == Tag::vacant) {
        ++active_;
    } else {
        ++evictions_;
        if (evicted_.size() < slice) take_change(slot, evicted_);
    }
    hot_[slot] = {.tag = tag, .last = now};
    cold_[slot] = {.key = flow_key_of(packet, headers), .link_header = headers.l3, .first = now};
}

void FlowTable::follow_psn(Hot& flow, const std::uint8_t* bth) noexcept {
    if (!has_own_psn(bth[0])) return;
    const std::uint32_t psn = packet_sequence_number(bth);
    const std::uint32_t ahead = (psn - flow.next_psn) & psn_mask;
    if (ahead != 0 && (flow.next_psn & psn_unknown) == 0) {
        Cold& cold = cold_[slot_of(flow)];
        if (ahead > psn_mask / 2) {
            ++cold.retransmitted;
            return;
        }
        // A READ uses up one PSN for each response, and their number depends on the path MTU.
        if ((flow.next_psn & psn_after_read) == 0) ++cold.psn_gaps;
    }
    flow.next_psn = ((psn + 1) & psn_mask) | (bth[0] == read_request ? psn_after_read : 0);
}

[[gnu::noinline]] void FlowTable::count_any(const Packet& packet, const Headers& headers,
                                            Nanos now) noexcept {
    if (packet.ip_offset == 0 || packet.has(Packet::extra)) return;
    Hot& flow = find(tag_of(packet, headers), packet, headers, now);
    count(flow, packet, now);
    if (const std::uint8_t* bth = roce_header(packet.data, packet.captured, headers)) {
        follow_psn(flow, bth);
    }
}

void FlowTable::on_routed(std::span<const Packet> packets, const Headers* headers,
                          Nanos now) noexcept {
    for (const Packet& packet : packets) count_any(packet, *headers++, now);
}

void FlowTable::on_offered(PortId, std::span<const Packet> packets, Nanos now) noexcept {
    mark_count_ = 0;
    for (const Packet& packet : packets) {
        if (!packet.has(Packet::marked)) [[likely]]
            continue;
        const auto headers = ip_headers_of(packet);
        if (!headers) continue;
        const Hot& flow = find(tag_of(packet, *headers), packet, *headers, now);
        marks_[mark_count_++] = {.place = static_cast<std::uint32_t>(&packet - packets.data()),
                                 .slot = static_cast<std::uint32_t>(slot_of(flow))};
    }
}

void FlowTable::on_sent(PortId, std::size_t count, const QueueDepths&, Nanos) noexcept {
    for (std::size_t i = 0; i < mark_count_ && marks_[i].place < count; ++i) {
        ++cold_[marks_[i].slot].marked;
    }
    mark_count_ = 0;
}

void FlowTable::on_dropped(std::span<const Packet> packets, Nanos now) noexcept {
    for (const Packet& packet : packets) {
        const auto headers = packet.has(Packet::extra) ? std::nullopt : ip_headers_of(packet);
        if (!headers) continue;
        Hot& flow = find(tag_of(packet, *headers), packet, *headers, now);
        const auto reason = static_cast<DropReason>(packet.drop_reason);
        const bool was_routed = packet.out_port != no_port || reason == DropReason::watchdog;
        if (!was_routed) count(flow, packet, now);
        Cold& cold = cold_[slot_of(flow)];
        ++cold.drops;
        cold.drop_reason = reason;
    }
}

Flow FlowTable::flow_at(std::size_t slot) const noexcept {
    const Hot& hot = hot_[slot];
    const Cold& cold = cold_[slot];
    return {.key = cold.key,
            .in_port = hot.in_port,
            .out_port = hot.out_port,
            .priority = hot.priority,
            .link_header = cold.link_header,
            .first = cold.first,
            .last = hot.last,
            .packets = hot.packets,
            .bytes = hot.bytes,
            .marked = cold.marked,
            .drops = cold.drops,
            .drop_reason = cold.drop_reason,
            .largest_burst = hot.largest_burst,
            .psn_gaps = cold.psn_gaps,
            .retransmitted = cold.retransmitted};
}

void FlowTable::take_change(std::size_t slot, std::vector<Flow>& flows) noexcept {
    Flow flow = flow_at(slot);
    auto& taken = cold_[slot].taken;
    taken.packets += flow.packets -= taken.packets;
    taken.bytes += flow.bytes -= taken.bytes;
    taken.marked += flow.marked -= taken.marked;
    taken.drops += flow.drops -= taken.drops;
    if (flow.packets + flow.marked + flow.drops > 0) flows.push_back(flow);
}

void FlowTable::read(std::size_t first, std::vector<Flow>& flows) const noexcept {
    for (std::size_t slot = first; slot < std::min(first + slice, size()); ++slot) {
        if (hot_[slot].tag.transport != Tag::vacant) flows.push_back(flow_at(slot));
    }
}

void FlowTable::take_changes(std::size_t first, std::vector<Flow>& flows) noexcept {
    for (std::size_t slot = first; slot < std::min(first + slice, size()); ++slot) {
        if (hot_[slot].tag.transport != Tag::vacant) take_change(slot, flows);
    }
}

void FlowTable::take_evicted(std::vector<Flow>& flows) noexcept {
    flows.insert(flows.end(), evicted_.begin(), evicted_.end());
    evicted_.clear();
}

}  // namespace weir
