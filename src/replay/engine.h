#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "capture_reader.h"
#include "output_folder.h"
#include "peer.h"
#include "setup.h"
#include "timers.h"
#include "weir/control/switch.h"

namespace weir::replay {

/// Joins the captures, their peers and one switch, and jumps from each deadline to the next.
/// Its clock starts at the earliest stamp.
class Engine {
public:
    /// All the arguments outlive it. `output` may be null.
    Engine(const Setup& setup, const PeerBehaviour& behaviour, OutputFolder* output,
           const Log& log);

    [[nodiscard]] Switch& target() { return switch_; }
    /// Returns the time at which the last thing happened.
    Nanos run(const ProgressCall& progress);
    /// What the captures and peers add to the report.
    [[nodiscard]] report::DriverFacts facts() const;

private:
    /// Each port has these timers. Of events at one time, earlier kinds happen first.
    enum Kind : std::uint8_t { peer_sends, frame_arrives, port_transmits, kind_count };

    void read_capture(std::size_t index);
    void send_from_peer(PortId port);
    void deliver(PortId port);
    void transmit(PortId port);
    void run_slow_path();
    void run_first_port_timer();

    void watch_peer(PortId port);
    void watch_port(PortId port);
    void watch_switch();
    [[nodiscard]] Nanos first_timer_due() const;
    [[nodiscard]] Progress progress_so_far() const;

    const Setup& setup_;
    OutputFolder* output_;
    const Log& log_;
    bool peers_ignore_pfc_;

    FramePool pool_;
    BlockStore store_;
    Switch switch_;
    Worker& worker_;
    std::vector<std::unique_ptr<CaptureReader>> readers_;
    std::vector<Peer> peers_;
    std::vector<WireClock> egress_wires_;

    Nanos epoch_{}, now_{};
    Timers captures_;
    std::array<Timers, kind_count> port_timers_;
    Nanos slow_path_due_ = never;

    std::uint64_t delivered_ = 0, events_seen_ = 0;
};

}  // namespace weir::replay
