#include "snap_lengths.h"

#include <algorithm>

#include "weir/wire/bytes.h"

namespace weir::replay {
namespace {

constexpr std::uint32_t section_block = 0x0a0d0d0a, interface_block = 1, order_mark = 0x1a2b3c4d;
/// An interface block's snap length lies between the block's start and this offset.
constexpr std::uint64_t snap_length_end = 16;

}  // namespace

bool SnapLengthEraser::read_block_start() noexcept {
    if (load_be32(start_.data()) == section_block) {
        in_section_ = true;
        is_big_endian_ = load_be32(start_.data() + 8) == order_mark;
    }
    const auto word = [&](std::size_t at) {
        return is_big_endian_ ? load_be32(start_.data() + at)
                              : load<std::uint32_t>(start_.data() + at);
    };
    is_interface_ = word(0) == interface_block;
    size_ = word(4);
    return in_section_ && size_ >= (is_interface_ ? snap_length_end : start_.size());
}

void SnapLengthEraser::pass(std::span<std::uint8_t> bytes) noexcept {
    while (!bytes.empty() && !gave_up_) {
        const bool in_start = at_ < start_.size();
        const bool in_snap_length = !in_start && is_interface_ && at_ < snap_length_end;
        const std::uint64_t end = in_start         ? start_.size()
                                  : in_snap_length ? snap_length_end
                                                   : size_;
        const auto part = bytes.first(std::min<std::uint64_t>(bytes.size(), end - at_));
        if (in_start) std::copy(part.begin(), part.end(), start_.data() + at_);
        if (in_snap_length) std::fill(part.begin(), part.end(), 0);
        at_ += part.size();
        bytes = bytes.subspan(part.size());
        if (in_start && at_ == start_.size()) gave_up_ = !read_block_start();
        if (at_ >= start_.size() && at_ == size_) at_ = 0;
    }
}

}  // namespace weir::replay
