#include "support/random_network.h"

namespace weir::test {
namespace {

bool one_in(Random& random, std::uint32_t count) { return random.below(count) == 0; }

template <typename Value>
Value any_of(Random& random, std::initializer_list<Value> values) {
    return values.begin()[random.below(values.size())];
}

void randomise_queue(Random& random, PortSettings& port, std::size_t priority) {
    BufferClass& buffer = port.buffer[priority];
    buffer.reserved = Bytes{any_of(random, {0, 0, 3000, 20'000})};
    buffer.alpha = any_of<std::optional<double>>(random, {std::nullopt, 1.0 / 16, 1, 8});
    if (buffer.pfc) {
        const std::uint32_t xoff = 1000 + random.below(200'000);
        buffer.pfc = {.xoff = Bytes{xoff}, .xon = Bytes{random.below(xoff)}};
    } else if (one_in(random, 3)) {
        buffer.limit = Bytes{random.below(100'000)};
    }
    QueueSettings& queue = port.egress.queues[priority];
    queue = {.weight = 1 + int(random.below(255)), .strict = one_in(random, 6)};
    if (one_in(random, 2)) {
        const Bytes min{random.below(50'000)};
        queue.wred = {min, min + Bytes{any_of(random, {0, 100'000})}, random.unit(),
                      any_of(random, {0, 4, 15}), one_in(random, 3)};
    }
}

/// From nothing to spare up to plenty, in bytes and in mbufs.
void size_buffer(Random& random, SwitchSettings& settings) {
    const Room least = plan_buffer(settings).least;
    settings.buffer.size = Bytes{least.bytes + any_of(random, {0, 100'000, 5'000'000})};
    settings.buffer.packets = least.packets + any_of(random, {0, 200, 10'000});
}

Frame well_formed_frame(Random& random, int port, int ports) {
    const int other = int(random.below(ports));
    const bool v6 = one_in(random, 2);
    Envelope envelope = envelope_between(port, other, v6);
    envelope.to = any_of(random, {envelope.to, envelope.to, port_ip(port, v6), far_away(v6)});
    envelope.to_mac = any_of(
        random, {port_mac(port), port_mac(port), port_mac(99), peer_mac(other), broadcast_mac});
    if (one_in(random, 3)) envelope.tag = random.below(8) << 13 | any_of(random, {0, 10, 20});
    envelope.dscp = random.below(64);
    envelope.ecn = Ecn(random.below(4));
    envelope.ttl = any_of(random, {1, 64, 64, 255, 255});
    const std::uint8_t icmp = v6 ? ip_protocol::icmpv6 : ip_protocol::icmp;
    const auto address = [&](const IpAddress& value) { return hex(value.bytes, 0, value.size()); };
    const std::string mac = hex(peer_mac(port).bytes);

    switch (random.below(8)) {
        case 0: return pfc_frame(random.below(256), any_of(random, {0, 100, 5000}));
        case 1: return plain_frame(envelope.to_mac, peer_mac(port), envelope.tag);
        case 2:
            return from_hex("ffffffffffff" + mac + "0806 000108000604" +
                                any_of(random, {"0001", "0002"}) + mac + address(peer_ip(port)) +
                                "000000000000" + address(port_ip(port)),
                            min_frame);
        case 3: return ip_frame(envelope, icmp, from_hex(v6 ? "80" : "08", random.below(3000) + 8));
        case 4:
            return ip_frame(envelope, icmp,
                            from_hex(any_of(random, {"87", "88"}) + std::string{"000000 60000000"} +
                                     address(any_of(random, {envelope.from, envelope.to})) +
                                     any_of(random, {"0101", "0201", "0100", "02ff"}) + mac));
        default: {
            Frame frame = roce_frame(envelope, {}, any_of(random, {64, 200, 1600, 9230, 9300}));
            if (!v6 && !envelope.tag) {
                store_be16(&frame[20], any_of(random, {0x4000, 0, 0x2000, 0x1fff}));
                frame[14] = any_of(random, {0x45, 0x45, 0x47});
                mend_ipv4(frame);
            }
            return frame;
        }
    }
}

}  // namespace

SwitchSettings random_lossless_switch(Random& random, int ports, int workers) {
    SwitchSettings settings = multipath_switch(ports - 2, BalanceSettings::Mode(random.below(4)));
    settings.workers = workers;
    settings.balance.gap = 16us;
    settings.balance.pins = {{.ingress = 0, .uplink = 1}};
    if (one_in(random, 2)) settings.balance.hash.udf = {one_in(random, 2), int(random.below(90))};
    for (PortSettings& port : settings.ports) {
        port.link.speed = gbps(any_of(random, {10, 25, 100, 400}));
        port.link.delay = Nanos{random.below(2000)};
        for (std::size_t priority = 0; priority < priority_count; ++priority) {
            randomise_queue(random, port, priority);
        }
    }
    size_buffer(random, settings);
    return settings;
}

SwitchSettings random_switch(Random& random, int ports, int workers) {
    SwitchSettings settings = random_lossless_switch(random, ports, workers);
    settings.fib.vlans = {{.id = 10, .mac = port_mac(99)}};
    settings.fib.offline = one_in(random, 8);
    std::erase_if(settings.fib.neighbors, [&](const auto&) { return one_in(random, 5); });
    for (PortSettings& port : settings.ports) {
        port.link.mtu = any_of(random, {1280, 9216, 9216});
        port.link.transmit_ring = Bytes{any_of(random, {0, 30'000})};
        port.classifier.trust = Classifier::Trust(random.below(2));
        if (one_in(random, 3)) port.buffer[3].pfc->headroom = Bytes{random.below(20'000)};
        if (one_in(random, 3)) std::swap(port.buffer[4], port.buffer[random.below(8)]);
        if (one_in(random, 2)) {
            port.egress.watchdog = {50us, 50us, WatchdogSettings::Action(random.below(3))};
        }
        if (one_in(random, 2)) continue;
        // Its networks move to the VLAN interface, so that every next hop stays on a network.
        std::vector<Prefix>& addresses = settings.fib.vlans[0].addresses;
        const Attachment routed = port.attachment;
        addresses.insert(addresses.end(), routed.addresses.begin(), routed.addresses.end());
        port.attachment =
            any_of<Attachment>(random, {{Attachment::Kind::transparent, routed.mac},
                                        {Attachment::Kind::bridged, routed.mac, 10},
                                        {Attachment::Kind::bridged, routed.mac, 20, {10}}});
    }
    size_buffer(random, settings);
    return settings;
}

Traffic random_traffic(Random& random, int ports) {
    Traffic traffic{.from = int(random.below(ports)),
                    .to = int(random.below(one_in(random, 2) ? 2 : ports)),
                    .priority = any_of(random, {0, 1, 3, 3, 4, 7}),
                    .size = any_of(random, {82, 257, 1086, 4158, 9230}),
                    .count = 1 + random.below(600),
                    .load = any_of(random, {0.3, 1.0}),
                    .ecn = Ecn(random.below(4))};
    if (one_in(random, 4)) traffic.destination = far_away(one_in(random, 2));
    return traffic;
}

Frame random_frame(Random& random, int port, int ports) {
    Frame frame = well_formed_frame(random, port, ports);
    if (one_in(random, 10)) frame.resize(random.below(frame.size()) % 100);
    if (frame.empty() || !one_in(random, 3)) return frame;
    for (int flips = any_of(random, {1, 3, 100}); flips > 0; --flips) {
        frame[random.below(std::min<std::size_t>(frame.size(), 80))] = random.next();
    }
    return frame;
}

}  // namespace weir::test
