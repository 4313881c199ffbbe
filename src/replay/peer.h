#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "backlog.h"
#include "frame_pool.h"
#include "weir/base/wire_clock.h"
#include "weir/dataplane/settings.h"
#include "weir/replay/replay.h"
#include "weir/wire/pfc_frame.h"

namespace weir::replay {

/// What is plugged into one port, and the cable to it. It sends frames in the capture's order, no
/// earlier than their stamps and no faster than the link, and holds only the priorities that weir
/// has paused. Its own MAC control frames go ahead of all that wait.
///
/// Time: `now` never decreases.
class Peer {
public:
    /// `rules` must outlive it.
    Peer(const PortSettings& port, const std::vector<PriorityRule>& rules,
         const PeerBehaviour& behaviour, FramePool& pool, BlockStore& store);

    /// The capture says that `frame` is due.
    void offer(const Frame& frame, Nanos now);
    /// When send() next has work, or `never`.
    [[nodiscard]] Nanos next_send() const;
    void send(Nanos now);

    /// When weir acts on the frame at the far end of the cable, or `never`.
    [[nodiscard]] Nanos next_arrival() const { return cable_.empty() ? never : cable_.front().due; }
    Packet take_arrival();

    /// The last bit of a PFC frame leaves weir at `sent`.
    void hear(const PfcFrame& pfc, Nanos sent);

    /// When the last pause that this peer asked for runs out.
    [[nodiscard]] Nanos pauses_end() const;
    /// Frames that could not start at their stamp, for a pause or a busy link.
    [[nodiscard]] std::uint64_t frames_delayed() const { return frames_delayed_; }

private:
    /// The backlog after the priorities', which no pause holds.
    static constexpr std::size_t control_class = priority_count;
    struct InFlight {
        Nanos due;
        Packet packet;
    };
    struct Heard {
        Nanos due;
        PfcFrame pfc;
    };

    [[nodiscard]] std::size_t class_of(const Frame& frame) const;
    void obey(Nanos now);
    void launch(const Frame& frame, std::size_t traffic_class, Nanos now);

    Link link_;
    Classifier classifier_;
    const std::vector<PriorityRule>* rules_;
    bool ignores_pfc_;
    Nanos response_;
    FramePool* pool_;
    BlockStore* store_;

    WireClock wire_;
    std::array<Backlog, control_class + 1> backlogs_;
    unsigned waiting_ = 0;  ///< Bit N: backlogs_[N] is not empty.
    std::uint64_t frames_delayed_ = 0;
    std::array<Nanos, control_class + 1> paused_until_{};
    std::array<Nanos, priority_count> pausing_until_{};
    std::deque<Heard> heard_;
    std::deque<InFlight> cable_;
};

}  // namespace weir::replay
