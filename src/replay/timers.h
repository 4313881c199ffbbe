#pragma once

#include <bit>
#include <cstddef>
#include <vector>

#include "weir/base/units.h"

namespace weir::replay {

/// A fixed set of timers, all `never` at first, that knows its earliest. Of two that are due
/// together, the lower index comes first.
class Timers {
public:
    explicit Timers(std::size_t count) : leaves_{std::bit_ceil(count)}, tree_(2 * leaves_) {
        for (std::size_t index = 0; index < leaves_; ++index) tree_[leaves_ + index].index = index;
    }

    void set(std::size_t index, Nanos due) noexcept {
        std::size_t node = leaves_ + index;
        if (tree_[node].due == due) return;
        tree_[node].due = due;
        for (; node > 1; node /= 2) {
            const std::size_t left = node & ~std::size_t{1};
            tree_[node / 2] = tree_[left + (tree_[left + 1].due < tree_[left].due ? 1 : 0)];
        }
    }

    [[nodiscard]] Nanos first_due() const noexcept { return tree_[1].due; }
    [[nodiscard]] std::size_t first() const noexcept { return tree_[1].index; }

private:
    struct Entry {
        Nanos due = never;
        std::size_t index = 0;
    };
    std::size_t leaves_;
    std::vector<Entry> tree_;  ///< A tournament: node N holds the winner of 2N and 2N + 1.
};

}  // namespace weir::replay
