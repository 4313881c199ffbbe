#include "support/audit.h"

#include <fmt/core.h>

#include <numeric>

namespace weir::test {
namespace {

std::string expect(std::string_view what, std::int64_t found, std::int64_t wanted = 0) {
    return found == wanted ? "" : fmt::format("{} is {}, not {}\n", what, found, wanted);
}

std::uint64_t sum_of_drops(const DropCounts& drops) {
    return std::accumulate(drops.begin(), drops.end(), std::uint64_t{0});
}

}  // namespace

std::string audit_balance(const Snapshot& snapshot) {
    const Totals& totals = snapshot.totals;
    std::uint64_t port_drops = 0;
    for (const PortSnapshot& port : snapshot.ports) port_drops += sum_of_drops(port.drops);
    const BufferSnapshot& buffer = snapshot.buffer;
    return expect("received", totals.received,
                  totals.forwarded + totals.consumed + totals.dropped + totals.queued) +
           expect("queued above received", totals.queued > totals.received) +
           expect("the sum of the reasons", sum_of_drops(snapshot.drops), totals.dropped) +
           expect("the sum of the ports' drops", port_drops, totals.dropped) +
           expect("lossless_dropped above dropped", totals.lossless_dropped > totals.dropped) +
           expect("use above the buffer's size", !buffer.used.fits(buffer.total)) +
           expect("a peak above the buffer's size", !buffer.peak.fits(buffer.total));
}

std::string audit_empty(const Snapshot& snapshot, const CheckedPool& pool) {
    std::string faults = audit_balance(snapshot) + expect("queued", snapshot.totals.queued) +
                         expect("used bytes", snapshot.buffer.used.bytes) +
                         expect("used packets", snapshot.buffer.used.packets) +
                         expect("leaked buffers", pool.in_use()) +
                         expect("misused buffers", pool.faults());
    for (const PortSnapshot& port : snapshot.ports) {
        for (std::size_t priority = 0; priority < priority_count; ++priority) {
            const QueueSnapshot& queue = port.queues[priority];
            const std::string name = fmt::format("{} queue {} ", port.name, priority);
            faults += expect(name + "depth", queue.depth_bytes) +
                      expect(name + "ingress bytes", queue.ingress_bytes) +
                      expect(name + "headroom bytes", queue.headroom_bytes) +
                      expect(name + "pausing", queue.is_pausing);
        }
    }
    return faults;
}

}  // namespace weir::test
