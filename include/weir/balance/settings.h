#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "weir/base/link.h"

namespace weir {

/// A user-defined field, hashed with the two IP addresses in place of the ports. A packet that
/// lacks it is hashed by its 5-tuple.
struct UdfSettings {
    bool queue_pair = false;  ///< RoCE's destination QP in either family; ignores the next two.
    int offset = 0;           ///< Bytes from the start of the IP header.
    int bits = 32;            ///< 1 to 32.
    bool operator==(const UdfSettings&) const = default;
};

struct HashSettings {
    std::optional<std::uint64_t> seed;  ///< Default: from the switch's name and addresses.
    int rotate = 0;                     ///< Bits, 0 to 63.
    std::optional<UdfSettings> udf;
    bool operator==(const HashSettings&) const = default;
};

struct Pin {
    PortId ingress = 0;
    PortId uplink = 0;
    bool operator==(const Pin&) const = default;
};

struct BalanceSettings {
    enum class Mode { hash, flowlet, packet, pinned };
    Mode mode = Mode::hash;
    Nanos gap = 256us;                ///< A flow that is idle for longer may move. At least 16 us.
    Nanos epoch = 16us;               ///< How often link quality is sampled.
    std::uint32_t flowlets = 32'768;  ///< Entries in each worker's table: a power of two.
    HashSettings hash;
    /// In `pinned` mode. Other ingress ports, and those whose uplink is unusable, are hashed.
    std::vector<Pin> pins;
    bool operator==(const BalanceSettings&) const = default;
};

}  // namespace weir
