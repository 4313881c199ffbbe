#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace weir::replay {

/// Zeroes the snap length of each interface in a pcapng stream, which means "no limit", and leaves
/// any other stream alone. libpcap refuses a file whose interfaces differ in it, as merged ones do.
class SnapLengthEraser {
public:
    /// Takes the stream's bytes in order, in pieces of any size.
    void pass(std::span<std::uint8_t> bytes) noexcept;

private:
    /// Returns false if this is not pcapng.
    bool read_block_start() noexcept;

    std::array<std::uint8_t, 12> start_{};  ///< Of the present block; no block is shorter.
    std::uint64_t at_ = 0;                  ///< Within that block.
    std::uint64_t size_ = 0;
    bool is_interface_ = false, is_big_endian_ = false;
    bool in_section_ = false, gave_up_ = false;
};

}  // namespace weir::replay
