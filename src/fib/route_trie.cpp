#include "weir/fib/route_trie.h"

#include <algorithm>

namespace weir {

RouteTrie::RouteTrie(std::vector<Entry> entries)
    // 16 KiB at the top suits a simulated switch; a large table earns 1 MiB and a level less.
    : top_bits_{entries.size() > 2000 ? 18 : 12} {
    for (Entry& entry : entries) entry.prefix = entry.prefix.network();
    // In this order a network comes before every network inside it.
    std::stable_sort(entries.begin(), entries.end(),
                     [](const Entry& a, const Entry& b) { return a.prefix < b.prefix; });
    top_.reserve(std::size_t{1} << top_bits_);
    for (const Slot& slot : split({0, entries}, 0, top_bits_)) {
        if (slot.longer.empty()) {
            top_.push_back(slot.value);
            continue;
        }
        top_.push_back(static_cast<std::uint32_t>(nodes_.size()) | node_flag);
        nodes_.emplace_back();
        build_node(nodes_.size() - 1, slot, top_bits_);
    }
}

std::vector<RouteTrie::Slot> RouteTrie::split(const Slot& parent, int depth, int bits) {
    std::vector<Slot> slots(std::size_t{1} << bits, {parent.value, {}});
    for (const Entry& entry : parent.longer) {
        const WideKey key = wide_key(entry.prefix.address.bytes.data());
        Slot* slot = &slots[static_cast<std::size_t>(key << depth >> (128 - bits))];
        const int spare_bits = depth + bits - entry.prefix.length;
        if (spare_bits < 0) {
            slot->longer = {slot->longer.empty() ? &entry : slot->longer.data(), &entry + 1};
        } else {
            std::fill_n(slot, std::size_t{1} << spare_bits, Slot{entry.value, {}});
        }
    }
    return slots;
}

void RouteTrie::build_node(std::size_t index, const Slot& parent, int depth) {
    const std::vector<Slot> slots = split(parent, depth, stride);
    Node node{.first_child = static_cast<std::uint32_t>(nodes_.size()),
              .first_result = static_cast<std::uint32_t>(results_.size())};
    for (std::size_t at = 0; at < slots.size(); ++at) {
        if (!slots[at].longer.empty()) {
            node.children |= std::uint64_t{1} << at;
        } else if (node.results == 0 || results_.back() != slots[at].value) {
            node.results |= std::uint64_t{1} << at;
            results_.push_back(slots[at].value);
        }
    }
    nodes_[index] = node;
    nodes_.resize(nodes_.size() + static_cast<std::size_t>(std::popcount(node.children)));
    std::size_t child = node.first_child;
    for (const Slot& slot : slots) {
        if (!slot.longer.empty()) build_node(child++, slot, depth + stride);
    }
}

}  // namespace weir
