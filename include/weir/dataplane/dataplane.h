#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "weir/dataplane/notice.h"
#include "weir/dataplane/settings.h"
#include "weir/dataplane/worker.h"
#include "weir/telemetry/snapshot.h"

namespace weir {

struct Policy;
struct SharedState;

/// The workers and what they share, as the control thread sees them. Only that thread calls it.
///
/// Policy and tables are immutable. A new version is handed to each worker between two bursts, and
/// the old one is freed here once every worker has let go of it.
class Dataplane {
public:
    using WorkerCall = std::function<void(int worker, const std::function<void()>& job)>;

    /// `settings` must have a feasible buffer plan. Call publish() with them before any traffic.
    Dataplane(const SwitchSettings& settings, std::span<PacketPool* const> pools);
    ~Dataplane();

    [[nodiscard]] Worker& worker(int index) { return workers_.at(static_cast<std::size_t>(index)); }
    void set_worker_call(WorkerCall call) { worker_call_ = std::move(call); }
    void call_worker(int worker, const std::function<void()>& job) const;

    /// With `settings`, which must fit the first ones' ports, owners and mbufs, they change too.
    void publish(std::shared_ptr<const ForwardingTables> tables, const SwitchSettings* settings,
                 Nanos now);
    [[nodiscard]] const ForwardingTables& tables() const { return *tables_; }
    [[nodiscard]] MacTable& macs() const;

    /// Reads a bounded number from each worker, so that a flood cannot hold the caller.
    void read_notices(const std::function<void(const Notice&, std::span<std::uint8_t>)>& visit);
    /// Like any lossy traffic, the frame is lost if there is no room for it.
    void send(PortId port, std::span<const std::uint8_t> frame, std::uint8_t priority);
    /// Drops the packets that wait for a neighbour which will not answer.
    void give_up_on(const NeighborKey& neighbor, Nanos now);

    /// Everything but the events.
    [[nodiscard]] Snapshot snapshot(const SwitchSettings& settings, Nanos now) const;
    void clear_counters(Nanos now);

private:
    void for_each_worker(const std::function<void(WorkerState&)>& job) const;

    std::unique_ptr<SharedState> shared_;
    std::shared_ptr<const Policy> policy_;
    std::shared_ptr<const ForwardingTables> tables_;
    std::vector<Worker> workers_;
    WorkerCall worker_call_;
    std::uint64_t default_hash_seed_;  ///< Fixed at the start, so that no reload moves flows.
};

}  // namespace weir
