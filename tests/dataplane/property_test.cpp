// What holds for any settings and traffic. A failure prints the seed that repeats it.

#include <catch2/catch.hpp>
#include <cstdlib>

#include "support/random_network.h"
#include "support/rig.h"

namespace weir::test {
namespace {

/// WEIR_SEEDS=5000 searches further.
int seed_count() {
    const char* text = std::getenv("WEIR_SEEDS");
    return text ? std::stoi(text) : 100;
}

void inject_noise(Rig& rig, Random& random, int port, int ports) {
    for (int count = 0; count < 20; ++count) {
        Frame frame = random_frame(random, port, ports);
        const std::size_t length = frame.size();
        if (random.below(8) == 0) frame.resize(std::min<std::size_t>(length, random.below(128)));
        rig.inject(port, frame, length);
    }
}

void apply_random_settings(Rig& rig, Random& random, const SwitchSettings& first) {
    SwitchSettings settings = random_switch(random, int(first.ports.size()), first.workers);
    settings.buffer = first.buffer;
    if (plan_buffer(settings).is_feasible()) rig.core().apply(settings, rig.now());
}

void do_anything(Rig& rig, Random& random, const SwitchSettings& settings) {
    const int ports = int(settings.ports.size()), port = int(random.below(ports));
    switch (random.below(16)) {
        case 0: rig.storm(port, random.below(256), random.below(400) * 1us); break;
        case 1: rig.core().set_link(port, random.below(3) != 0, rig.now()); break;
        case 2: rig.block(port); break;
        case 3: rig.unblock(port); break;
        case 4: rig.stall(random.below(500) * 1us); break;
        case 5: rig.pool().set_limit(random.below(3) == 0 ? 0 : 1'000'000); break;
        case 6: rig.core().clear_counters(rig.now()); break;
        case 7: apply_random_settings(rig, random, settings); break;
        case 8: rig.inject(random_traffic(random, ports)); break;
        case 9:
        case 10: rig.start(random_traffic(random, ports)); break;
        default: inject_noise(rig, random, port, ports);
    }
    rig.run_for(random.below(20'000) * 1ns);
}

/// A digest of every frame that a run sends, and of when.
std::uint64_t digest_of_run(int seed, bool read_counters) {
    Random random(seed);
    const SwitchSettings settings = random_switch(random, 4, 1);
    Rig rig{settings};
    for (int action = 0; action < 50; ++action) {
        do_anything(rig, random, settings);
        if (read_counters) CHECK(rig.snapshot().time == rig.now());
    }
    std::uint64_t digest = 0;
    for (int port = 0; port < 4; ++port) {
        for (const Sent& sent : rig.sent(port)) {
            digest = scramble(digest + sent.time.count()) + reference_checksum(sent.frame);
        }
    }
    return digest;
}

}  // namespace

TEST_CASE("Whatever happens the packets balance and every count returns to zero") {
    for (int seed = 1; seed <= seed_count(); ++seed) {
        CAPTURE(seed);
        Random random(seed);
        const SwitchSettings settings = random_switch(random, 3 + seed % 5, 1 + seed % 3);
        Rig rig{settings};
        for (int action = 0; action < 80; ++action) {
            CAPTURE(action);
            do_anything(rig, random, settings);
            REQUIRE(audit_balance(rig.snapshot()) == "");
            REQUIRE(rig.pool().in_use() <= packets_held_at_most(settings));
        }
        rig.pool().set_limit(1'000'000);
        REQUIRE(rig.drain(10min) == "");
    }
}

TEST_CASE("Peers that obey as late as they may never lose a lossless packet") {
    for (int seed = 1; seed <= seed_count(); ++seed) {
        CAPTURE(seed);
        Random random(seed);
        const int ports = 3 + seed % 7;
        const SwitchSettings settings = random_lossless_switch(random, ports, 1 + seed % 2);
        Rig rig{settings};
        for (int port = 0; port < ports; ++port) {
            const Rate speed = settings.ports[port].link.speed;
            rig.set_lateness(port, time_of(peer_response(speed), speed));
        }
        std::int64_t offered = 0, delivered = 0;
        for (int flow = 0; flow < 30; ++flow) {
            const Traffic traffic = random_traffic(random, ports);
            if (traffic.priority == 3 || traffic.priority == 4) offered += traffic.count;
            rig.start(traffic);
            if (flow % 8 == 0) rig.storm(traffic.to, 0x18, random.below(500) * 1us);
            rig.run_for(random.below(5000) * 1ns);
        }
        REQUIRE(rig.drain() == "");
        for (const PortSnapshot& port : rig.snapshot().ports) {
            delivered += port.queues[3].tx_packets + port.queues[4].tx_packets;
        }
        REQUIRE(delivered == offered);
    }
}

TEST_CASE("The same seed gives the same bytes whether or not the counters are read") {
    for (int seed = 1; seed <= seed_count() / 5; ++seed) {
        CAPTURE(seed);
        CHECK(digest_of_run(seed, false) == digest_of_run(seed, true));
    }
}

}  // namespace weir::test
