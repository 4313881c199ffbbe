#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "weir/egress/packet_queue.h"
#include "weir/fib/forwarding_tables.h"

namespace weir {

/// Packets that one worker holds while their next hop is resolved. They are charged to their
/// ingress port, so a lossless sender is paused rather than dropped.
struct WaitingRoom {
    static constexpr std::size_t max_neighbors = 256;
    static constexpr std::int64_t max_lossy = 1024;
    /// For each neighbour. Lossless packets may exceed it during `patience`, which is shorter than
    /// any usual watchdog's detection time: a dead host must not start a pause storm.
    static constexpr std::int64_t short_list = 64;
    static constexpr Nanos patience = 100ms;
    /// Just after the control thread's own three tries, in case it never got the request.
    static constexpr Nanos longest_wait = 3500ms;

    struct Entry {
        NeighborKey neighbor;
        Nanos since;
        bool patient = true;
        std::int64_t count = 0;
        PacketQueue packets;

        [[nodiscard]] Nanos deadline() const noexcept {
            return since + (patient ? patience : longest_wait);
        }
    };

    WaitingRoom() { entries.reserve(max_neighbors); }

    std::vector<Entry> entries;  ///< Never grows past what is reserved.
    std::int64_t lossy = 0;
    Nanos deadline = never;
    /// Hashes of invented neighbours that were reported lately.
    std::array<std::uint32_t, 64> reported{};
};

}  // namespace weir
