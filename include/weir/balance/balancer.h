#pragma once

#include <cstdint>
#include <vector>

#include "weir/balance/flow_hash.h"
#include "weir/balance/link_ranking.h"
#include "weir/balance/settings.h"
#include "weir/base/lazy_array.h"

namespace weir {

const char* to_string(BalanceSettings::Mode mode);

/// Chooses one of a group's next hops.
///
/// Threads: each worker has its own. RSS keeps a flow on one worker, so on one flowlet table.
class Balancer {
public:
    Balancer(std::span<const EgressPort> ports, std::uint32_t flowlets, Random random);
    void configure(const BalanceSettings& settings, std::uint64_t default_seed) noexcept;

    /// The group has several hops, and at least one is usable.
    [[gnu::always_inline]] const Hop& choose(const Group& group, const Packet& packet,
                                             const Headers& headers, Nanos now) noexcept {
        using Mode = BalanceSettings::Mode;
        if (mode_ == Mode::packet) {
            return group.hops[ranking_.assign(group, Bytes{packet.length}, random_)];
        }
        const std::uint64_t hash = hash_(packet, headers);
        if (mode_ == Mode::flowlet) return group.hops[by_flowlet(group, hash, now)];
        if (mode_ == Mode::pinned) return group.hops[by_pin(group, hash, packet.in_port)];
        return group.hops[by_hash(group, hash)];
    }

    [[nodiscard]] LinkRanking& ranking() noexcept { return ranking_; }
    [[nodiscard]] const LinkRanking& ranking() const noexcept { return ranking_; }
    [[nodiscard]] std::uint64_t flowlets_on(PortId port) const noexcept { return started_[port]; }
    void clear_counters() noexcept;

    static std::size_t by_hash(const Group& group, std::uint64_t hash) noexcept {
        const std::size_t hop = hashed_hop(group, hash);
        return group.is_usable(hop) ? hop : rehash(group, hash);
    }

private:
    static std::size_t hashed_hop(const Group& group, std::uint64_t hash) noexcept {
        return group.slots[scale_to(static_cast<std::uint32_t>(hash >> 32), group.slot_count)];
    }
    static std::size_t rehash(const Group& group, std::uint64_t hash) noexcept;

    /// An entry is the time of the latest packet, shifted left by a byte, and one more than the
    /// hop. It has no key: flows that share one stay put until all of them are idle.
    std::size_t by_flowlet(const Group& group, std::uint64_t hash, Nanos now) noexcept {
        std::uint64_t& entry = flowlets_[hash & (flowlets_.size() - 1)];
        const std::uint64_t stamp = static_cast<std::uint64_t>(now.count()) << 8;
        std::uint64_t choice = entry & 0xff;
        const bool is_live = stamp - (entry - choice) <= gap_stamp_;
        std::size_t hop = choice - 1;
        if (!is_live || hop >= group.hop_count || !group.is_usable(hop)) [[unlikely]] {
            hop = start_flowlet(group, is_live, choice);
        }
        entry = stamp | choice;
        return hop;
    }
    std::size_t start_flowlet(const Group& group, bool is_live, std::uint64_t& choice) noexcept;
    [[nodiscard]] std::size_t by_pin(const Group& group, std::uint64_t hash,
                                     PortId ingress) const noexcept;

    BalanceSettings::Mode mode_ = BalanceSettings::Mode::hash;
    FlowHash hash_;
    std::uint64_t gap_stamp_ = 0;
    LazyArray<std::uint64_t> flowlets_;
    LinkRanking ranking_;
    Random random_;
    std::vector<PortId> pins_;            ///< By ingress port.
    std::vector<std::uint64_t> started_;  ///< Flowlets, by egress port.
};

}  // namespace weir
