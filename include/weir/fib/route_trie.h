#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "weir/wire/address.h"
#include "weir/wire/bytes.h"

namespace weir {

/// Longest-prefix match for one address family. Immutable, and a few tens of bytes a route: the
/// first bits index an array, and each level below takes six more through a node whose children
/// and distinct results are packed and found by counting bits (the Poptrie scheme).
class RouteTrie {
public:
    struct Entry {
        Prefix prefix;
        std::uint32_t value;  ///< 1 to 2^31 - 1.
    };

    /// All of one family. Of two entries for one network, the later wins.
    explicit RouteTrie(std::vector<Entry> entries = {});

    /// These take an address as it lies in a header, and give 0 if nothing matches.
    [[nodiscard]] std::uint32_t find_v4(const std::uint8_t* address) const noexcept {
        return find(std::uint64_t{load_be32(address)} << 32);
    }
    [[nodiscard]] std::uint32_t find_v6(const std::uint8_t* address) const noexcept {
        return find(wide_key(address));
    }

private:
    using WideKey = unsigned __int128;
    static constexpr int stride = 6;
    static constexpr std::uint32_t node_flag = 1U << 31;

    struct Node {
        std::uint64_t children;  ///< Slots that lead to another node.
        std::uint64_t results;   ///< Slots at which a new run of equal results starts.
        std::uint32_t first_child, first_result;
    };
    /// What one slot of a level holds while it is built.
    struct Slot {
        std::uint32_t value;
        std::span<const Entry> longer;
    };

    static WideKey wide_key(const std::uint8_t* address) noexcept {
        return WideKey{load_be64(address)} << 64 | load_be64(address + 8);
    }

    template <typename Key>
    std::uint32_t find(Key key) const noexcept {
        constexpr int key_bits = sizeof(Key) * 8;
        const std::uint32_t top = top_[static_cast<std::size_t>(key >> (key_bits - top_bits_))];
        if ((top & node_flag) == 0) return top;
        key <<= top_bits_;
        for (const Node* node = &nodes_[top & ~node_flag];; key <<= stride) {
            // Shifting the slot's bit to the top leaves just it and those before it to count.
            const auto after = static_cast<unsigned>(~key >> (key_bits - stride));
            const std::uint64_t children = node->children << after;
            if (children >> 63 == 0) {
                return results_[node->first_result + std::popcount(node->results << after) - 1];
            }
            node = &nodes_[node->first_child + std::popcount(children) - 1];
        }
    }

    static std::vector<Slot> split(const Slot& parent, int depth, int bits);
    void build_node(std::size_t index, const Slot& parent, int depth);

    std::vector<std::uint32_t> top_;
    std::vector<Node> nodes_;
    std::vector<std::uint32_t> results_;
    int top_bits_;
};

}  // namespace weir
