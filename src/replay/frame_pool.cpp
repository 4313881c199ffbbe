#include "frame_pool.h"

#include <algorithm>
#include <new>

#include "weir/base/error.h"

namespace weir::replay {

FramePool::Slot* FramePool::cut_slot(std::size_t size_class) noexcept {
    const std::size_t size = size_class * granule;
    if (slab_used_ + size > slab_size) {
        try {
            slabs_.emplace_back(slab_size);
        } catch (const std::bad_alloc&) {
            return nullptr;
        }
        slab_used_ = 0;
    }
    void* place = slabs_.back().data() + slab_used_;
    slab_used_ += size;
    return new (place) Slot{.size_class = static_cast<std::uint32_t>(size_class)};
}

Packet FramePool::try_hold(const Frame& frame) noexcept {
    const std::size_t size_class = (sizeof(Slot) + frame.bytes.size() + slack - 1) / granule + 1;
    if (size_class >= size_classes) return {};
    Slot* slot = free_[size_class] != nullptr ? free_[size_class] : cut_slot(size_class);
    if (slot == nullptr) return {};
    free_[size_class] = slot->next_free;
    ++held_;
    auto* data = reinterpret_cast<std::uint8_t*>(slot + 1);
    std::copy(frame.bytes.begin(), frame.bytes.end(), data);
    return {data, slot, frame.length, static_cast<std::uint16_t>(frame.bytes.size())};
}

Packet FramePool::hold(const Frame& frame) {
    const Packet packet = try_hold(frame);
    if (packet.data == nullptr) throw RunError{"out of memory; lower qos.buffer"};
    return packet;
}

Packet FramePool::make(std::span<const std::uint8_t> frame) noexcept {
    return try_hold({frame, static_cast<std::uint32_t>(frame.size())});
}

Packet FramePool::copy(const Packet& packet) noexcept {
    return try_hold({packet.bytes(), packet.length});
}

void FramePool::release(std::span<const Packet> packets) noexcept {
    for (const Packet& packet : packets) {
        auto* slot = static_cast<Slot*>(packet.handle);
        slot->next_free = free_[slot->size_class];
        free_[slot->size_class] = slot;
    }
    held_ -= packets.size();
}

}  // namespace weir::replay
