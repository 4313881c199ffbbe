// Packets that wait for ARP or neighbour discovery.

#include <algorithm>

#include "worker_state.h"

namespace weir {
namespace {

std::uint64_t hash_of(const IpAddress& ip) noexcept {
    return scramble(scramble(load<std::uint64_t>(ip.bytes.data())) +
                    load<std::uint64_t>(&ip.bytes[8]));
}

}  // namespace

MacAddress invented_mac(const IpAddress& ip) noexcept {
    const std::uint64_t low = ip.is_v6 ? hash_of(ip) >> 32 : load_be32(ip.bytes.data());
    return MacAddress::from_number(std::uint64_t{ip.is_v6 ? 0x0e06U : 0x0e04U} << 32 | low);
}

void WorkerState::report_invented(const NeighborKey& neighbor) noexcept {
    const std::uint64_t hash = hash_of(neighbor.ip);
    const auto check = static_cast<std::uint32_t>(hash >> 32) | 1;
    if (std::exchange(waiting.reported[hash % waiting.reported.size()], check) == check) return;
    if (local_budget.take(now)) {
        notify({.kind = Notice::Kind::neighbor_invented, .time = now, .neighbor = neighbor});
    }
}

void WorkerState::wait_for(const NeighborKey& neighbor, Packet& packet) noexcept {
    auto entry =
        std::find_if(waiting.entries.begin(), waiting.entries.end(),
                     [&](const WaitingRoom::Entry& held) { return held.neighbor == neighbor; });
    if (entry == waiting.entries.end()) {
        if (waiting.entries.size() == WaitingRoom::max_neighbors) {
            // A scan of dead addresses has filled the room. A live host must still be found.
            if (local_budget.take(now))
                notify({.kind = Notice::Kind::resolve, .time = now, .neighbor = neighbor});
            return drop(packet, DropReason::no_neighbor);
        }
        entry = waiting.entries.insert(entry, {neighbor, now});
        waiting.deadline = std::min(waiting.deadline, entry->deadline());
        notify({.kind = Notice::Kind::resolve, .time = now, .neighbor = neighbor});
    }
    const bool lossless =
        (policy->ports[packet.in_port].lossless & priority_bit(packet.priority)) != 0;
    const bool is_full = entry->count >= WaitingRoom::short_list;
    if (lossless ? is_full && !entry->patient
                 : is_full || waiting.lossy >= WaitingRoom::max_lossy) {
        return drop(packet, DropReason::no_neighbor);
    }
    packet.account = ingress_account(packet.in_port, packet.priority);
    packet.flags |= Packet::charged | (lossless ? Packet::lossless : 0);
    if (!lossless) {
        buffer.charge(packet.account, room_for(packet));
        ++waiting.lossy;
    } else if (!admit_one(packet)) {
        return;
    }
    if (!packet.has(Packet::extra)) ++tally.totals.queued;
    entry->packets.push(packet, chunks);
    ++entry->count;
}

void WorkerState::retry_waiting() noexcept {
    if (waiting.entries.empty()) return;
    readmitting = true;
    // By index: a packet may come to wait for another neighbour, which adds an entry.
    for (std::size_t at = 0, count = waiting.entries.size(); at < count; ++at) {
        waiting.entries[at].count = 0;
        waiting.entries[at].packets.drain(chunks, [&](Packet& packet) {
            if (!packet.has(Packet::lossless)) --waiting.lossy;
            uncharge(packet);
            route_again(packet);
            admit_ready();  // At once, or the account would seem to have drained.
        });
    }
    readmitting = false;
    tidy_waiting();
    review_owned_pauses();
}

void WorkerState::trim_waiting(WaitingRoom::Entry& entry, std::int64_t keep) noexcept {
    entry.count = 0;
    entry.packets.drain(chunks, [&](Packet& packet) {
        if (entry.count < keep) {
            ++entry.count;
            return entry.packets.push(packet, chunks);
        }
        if (!packet.has(Packet::lossless)) --waiting.lossy;
        if (keep == 0) return reject(packet, DropReason::no_neighbor, Notice::Kind::no_neighbor);
        drop(packet, DropReason::no_neighbor);
    });
}

void WorkerState::expire_waiting() noexcept {
    for (WaitingRoom::Entry& entry : waiting.entries) {
        if (entry.deadline() > now) continue;
        trim_waiting(entry, std::exchange(entry.patient, false) ? WaitingRoom::short_list : 0);
    }
    tidy_waiting();
}

void WorkerState::give_up_on(const NeighborKey& neighbor) noexcept {
    for (WaitingRoom::Entry& entry : waiting.entries) {
        if (entry.neighbor == neighbor) trim_waiting(entry, 0);
    }
    tidy_waiting();
}

void WorkerState::tidy_waiting() noexcept {
    std::erase_if(waiting.entries,
                  [](const WaitingRoom::Entry& entry) { return entry.count == 0; });
    waiting.deadline = never;
    for (const WaitingRoom::Entry& entry : waiting.entries) {
        waiting.deadline = std::min(waiting.deadline, entry.deadline());
    }
    empty_bin();
}

}  // namespace weir
