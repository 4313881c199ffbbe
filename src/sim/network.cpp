#include "network.h"

#include "addressing.h"

namespace weir::sim {
namespace {

constexpr std::uint64_t loss_stream = std::uint64_t{1} << 40;

void prefetch(const Slot* slot) {
    __builtin_prefetch(slot, 1);
    __builtin_prefetch(reinterpret_cast<const char*>(slot) + 64, 1);
}

Slot* take_arrival(Network::Wire& wire) {
    Slot* const slot = std::exchange(wire.first, wire.first->next);
    wire.arrival = slot->next_arrival;
    prefetch(wire.first != nullptr ? wire.first : slot);
    return slot;
}

}  // namespace

Network::Network(const Topology& topology, std::vector<SwitchSettings> switches,
                 const host::NicSettings& nics, std::uint64_t seed)
    : topology_{topology},
      seed_{seed},
      frame_overhead_{link_of({}, nics).frame_overhead},
      cluster_{nics},
      wires_(topology.sources.size()),
      agenda_{topology.nodes.size()} {
    for (const Topology::Node& node : topology.nodes) nodes_.push_back({node.wires.data()});
    for (WireId id = 0; id < wires_.size(); ++id) {
        const Cable& cable = topology.cables[cable_of(id)];
        const auto [to, port] = topology.sources[reverse(id)];
        // A software switch sees each frame late, by its reaction time.
        const Nanos reaction =
            topology.is_host(to) ? 0ns : switches[to - topology.hosts].ports[port].link.reaction;
        wires_[id] = {.delay = cable.delay + reaction, .to = to, .to_port = port};
        nodes_[to].lookahead = std::min(nodes_[to].lookahead, cable.delay);
        if (cable.loss > 0) extras(id).loss = cable.loss;
    }
    for (NodeId id = 0; id < topology.hosts; ++id) {
        std::vector<host::NicPort> ports;
        for (const WireId wire : topology.nodes[id].wires) {
            ports.push_back({link_of(topology.cables[cable_of(wire)], nics), mac_of(wire),
                             mac_of(reverse(wire))});
        }
        hosts_.emplace_back(cluster_, ports);
    }
    for (SwitchSettings& settings : switches) {
        const auto ports = static_cast<std::uint32_t>(settings.ports.size());
        auto core = std::make_unique<Switch>(std::move(settings), pool_);
        Worker* const worker = &core->worker();
        switches_.push_back({std::move(core), worker, Agenda{2 * ports + 1}, ports});
    }
}

void Network::run_next(Nanos horizon) {
    const NodeId id = agenda_.first_slot();
    const Nanos now = agenda_.first_time();
    const Nanos until = std::min(now + nodes_[id].lookahead, horizon);
    agenda_.set(id, id < topology_.hosts ? run_host(id, now, until) : run_switch(id, until));
}

inline void Network::send(Wire& wire, Slot* slot, Nanos now, Nanos last_bit) {
    ++wire.frames;
    wire.bytes += slot->length;
    if (wire.extras && loses(wire, *slot, now)) [[unlikely]]
        return pool_.give(slot);
    const Nanos arrival = last_bit + wire.delay;
    slot->next = nullptr;
    slot->next_arrival = never;
    if (wire.first != nullptr) {
        wire.last->next_arrival = arrival;
        wire.last = wire.last->next = slot;
        return;
    }
    wire.first = wire.last = slot;
    wire.arrival = arrival;
    agenda_.hasten(wire.to, arrival);
    if (wire.to >= topology_.hosts) {
        switches_[wire.to - topology_.hosts].agenda.hasten(wire.to_port, arrival);
    }
}

bool Network::loses(Wire& wire, Slot& slot, Nanos now) {
    WireExtras& extras = *wire.extras;
    if (extras.cuts > 0) {
        ++extras.lost_while_down;
        extras.last_lost_while_down = now;
        return true;
    }
    // A lost pause would show as a headroom drop, and be blamed on the switch.
    const bool is_pause = load_be16(slot.frame() + 12) == ether_type::mac_control;
    const bool is_lost = std::count(extras.doomed.begin(), extras.doomed.end(), wire.frames) > 0 ||
                         (extras.loss > 0 && !is_pause && extras.random.unit() < extras.loss);
    if (is_lost) ++extras.lost_silently;
    else if (extras.tap) extras.tap(slot.packet(), now);
    return is_lost;
}

// A host has a port or two, so looking at them all is quicker than keeping an agenda.
Nanos Network::run_host(NodeId id, Nanos now, Nanos until) {
    host::Host& host = hosts_[id];
    const std::span<const WireId> outgoing{nodes_[id].wires, host.nics().size()};
    while (now < until) {
        for (PortId port = 0; port < outgoing.size(); ++port) {
            Wire& wire = wires_[reverse(outgoing[port])];
            while (wire.arrival <= now) {
                Slot* const slot = take_arrival(wire);
                host.receive(port, slot->frame(), {slot->length, slot->captured}, now);
                pool_.give(slot);
            }
        }
        while (host.timer_deadline() <= now) host.run_timer(now);
        Nanos next = never;
        for (PortId port = 0; port < outgoing.size(); ++port) {
            Nanos deadline;
            while ((deadline = host.nics()[port].deadline()) <= now) {
                Slot* const slot = pool_.take();
                const host::Host::Sent sent = host.transmit(port, slot->frame(), now);
                slot->length = sent.size.length;
                slot->captured = sent.size.captured;
                if (slot->length == 0) pool_.give(slot);
                else send(wires_[outgoing[port]], slot, now, sent.last_bit);
            }
            next = std::min({next, deadline, wires_[reverse(outgoing[port])].arrival});
        }
        now = std::min(next, host.timer_deadline());
    }
    return now;
}

Nanos Network::run_switch(NodeId id, Nanos until) {
    SwitchNode& node = switches_[id - topology_.hosts];
    Worker& worker = *node.worker;
    const WireId* const outgoing = nodes_[id].wires;
    Nanos now;
    while ((now = node.agenda.first_time()) < until) {
        const std::uint32_t slot = node.agenda.first_slot();
        if (slot < node.ports) {
            Wire& wire = wires_[reverse(outgoing[slot])];
            Packet packet = take_arrival(wire)->packet();
            node.agenda.set(slot, wire.arrival);
            worker.receive(static_cast<PortId>(slot), {&packet, 1}, now);
        } else if (const std::uint32_t port = slot - node.ports; port < node.ports) {
            node.agenda.set(
                slot, transmit(worker, static_cast<PortId>(port), wires_[outgoing[port]], now));
        } else {
            run_control(node, now);
            for (const Event& event : node.core->take_events()) on_event(id, event);
        }
        for (PortId port; (port = worker.take_woken_port()) != no_port;) {
            Nanos due = std::max(worker.port_deadline(port), now);
            // An idle port would be next on the agenda anyway.
            if (due < node.agenda.first_time() && due == now) {
                due = transmit(worker, port, wires_[outgoing[port]], now);
            }
            node.agenda.hasten(node.ports + port, due);
        }
        if (worker.needs_control()) [[unlikely]]
            node.agenda.hasten(2 * node.ports, now);
    }
    return now;
}

inline Nanos Network::transmit(Worker& worker, PortId port, Wire& wire, Nanos now) {
    __builtin_prefetch(&wire, 1);
    const std::span<const Packet> offer = worker.poll_transmit(port, now, 1);
    if (offer.empty()) return std::max(worker.port_deadline(port), now + 1ns);
    // Routed ports add and strip no tags, so the frame is still where its slot has it.
    Slot* const slot = static_cast<Slot*>(offer.front().handle);
    slot->length = offer.front().length;
    send(wire, slot, now, worker.handle_sent(port, 1, now));
    return std::max(worker.port_deadline(port), now);
}

void Network::run_control(SwitchNode& node, Nanos now) {
    node.core->poll(now);
    node.worker->step(now);
    const Nanos due = std::min(node.core->next_deadline(), node.worker->step_deadline());
    node.agenda.set(2 * node.ports, std::max(due, now + 1ns));
}

void Network::refresh(NodeId node, Nanos now) {
    agenda_.hasten(node, now);
    if (topology_.is_host(node)) return;
    SwitchNode& changed = switches_[node - topology_.hosts];
    changed.agenda.hasten(2 * changed.ports, now);
}

void Network::set_port(WireId outgoing, bool up, Nanos now) {
    const auto [node, port] = topology_.sources[outgoing];
    if (topology_.is_host(node)) hosts_[node].nics()[port].set_up(up);
    else switch_at(node).set_link(port, up, now);
    refresh(node, now);
}

void Network::set_speed(WireId outgoing, Rate speed, Nanos now) {
    const auto [node, port] = topology_.sources[outgoing];
    if (topology_.is_host(node)) {
        hosts_[node].nics()[port].set_speed(speed);
    } else {
        SwitchSettings settings = switch_at(node).settings();
        const Room total = plan_buffer(settings).total;
        settings.buffer = {Bytes{total.bytes}, total.packets};  // A slow link frees no memory.
        settings.ports[port].link.speed = speed;
        switch_at(node).apply(std::move(settings), now);
    }
    refresh(node, now);
}

WireExtras& Network::extras(WireId id) {
    std::unique_ptr<WireExtras>& extras = wires_[id].extras;
    if (!extras) {
        extras =
            std::make_unique<WireExtras>(WireExtras{.random = Random{seed_, loss_stream + id}});
    }
    return *extras;
}

Bytes Network::carried(WireId id) const {
    const Wire& wire = wires_[id];
    return Bytes{static_cast<std::int64_t>(wire.bytes + wire.frames * frame_overhead_)};
}

}  // namespace weir::sim
