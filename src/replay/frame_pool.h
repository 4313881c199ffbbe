#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "frame.h"
#include "weir/base/packet.h"

namespace weir::replay {

/// Buffers for the frames on the cables and in the switch. It grows to the most that are held at
/// once, which the buffer plan and the cables' lengths bound.
class FramePool final : public PacketPool {
public:
    FramePool() = default;
    FramePool(const FramePool&) = delete;
    FramePool& operator=(const FramePool&) = delete;
    ~FramePool() override = default;

    /// Throws RunError when memory runs out.
    Packet hold(const Frame& frame);
    [[nodiscard]] bool is_idle() const { return held_ == 0; }

    Packet make(std::span<const std::uint8_t> frame) noexcept override;
    Packet copy(const Packet& packet) noexcept override;
    void release(std::span<const Packet> packets) noexcept override;

private:
    /// The frame follows it, so its last bytes are the headroom for a VLAN tag.
    struct Slot {
        Slot* next_free;
        std::uint32_t size_class;
        std::array<std::uint8_t, packet_headroom> headroom;
    };
    /// Slots come in multiples of this, and are cut from slabs.
    static constexpr std::size_t granule = 128, slab_size = 1 << 20;
    /// The core may read a word that begins in a frame's last bytes.
    static constexpr std::size_t slack = 16;
    static constexpr std::size_t size_classes = (sizeof(Slot) + max_frame + slack) / granule + 3;

    Packet try_hold(const Frame& frame) noexcept;
    Slot* cut_slot(std::size_t size_class) noexcept;

    std::array<Slot*, size_classes> free_{};
    std::vector<std::vector<std::uint8_t>> slabs_;
    std::size_t slab_used_ = slab_size;
    std::size_t held_ = 0;
};

}  // namespace weir::replay
