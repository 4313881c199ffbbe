#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "weir/fib/mac_table.h"
#include "weir/fib/settings.h"

namespace weir {

/// A routed port or a VLAN interface.
struct Interface {
    InterfaceId id = 0;
    std::string name;
    MacAddress mac;
    int mtu = max_mtu;              ///< Of a VLAN: its smallest port's.
    std::vector<Prefix> addresses;  ///< Ends with an IPv6 link-local one, made from the MAC.

    [[nodiscard]] bool is_vlan() const noexcept { return id >= max_ports; }
    [[nodiscard]] VlanId vlan() const noexcept { return static_cast<VlanId>(id - max_ports); }
    [[nodiscard]] bool owns(const IpAddress& ip) const noexcept;
    [[nodiscard]] bool is_on_link(const IpAddress& ip) const noexcept;
    /// The address from which to speak to `peer`; null if it has none of that family.
    [[nodiscard]] const IpAddress* source_for(const IpAddress& peer) const noexcept;
};

/// A VLAN, or the transparent ports.
struct Domain {
    static constexpr std::uint64_t no_router = ~std::uint64_t{0};
    VlanId id = transparent_domain;
    std::uint64_t router_mac = no_router;  ///< As load_mac() gives it.
    std::vector<PortId> ports;
    std::bitset<max_ports> members, tagged;
};

/// The switch's ports as layer 2 and layer 3 see them. Immutable.
class Interfaces {
public:
    struct Port {
        std::string name;
        int mtu;
        Attachment attachment;
    };

    Interfaces(const std::vector<Port>& ports, const std::vector<VlanInterface>& vlans);

    /// Null if no port carries it.
    [[nodiscard]] const Domain* domain(VlanId id) const noexcept {
        return domain_index_[id] == 0 ? nullptr : &domains_[domain_index_[id] - 1U];
    }
    /// Null if there is none.
    [[nodiscard]] const Interface* find(InterfaceId id) const noexcept;
    [[nodiscard]] const std::map<InterfaceId, Interface>& all() const noexcept { return routed_; }
    /// The interface that reaches a neighbour: the one `named`, or else by its address. May be
    /// null.
    [[nodiscard]] const Interface* towards(const IpAddress& ip,
                                           std::optional<InterfaceId> named) const;

private:
    Domain& add_domain(VlanId id);

    std::vector<Attachment> ports_;
    std::vector<VlanInterface> vlans_;
    std::vector<Domain> domains_;
    std::vector<std::uint16_t> domain_index_;  ///< By VLAN: one more than its place in domains_.
    std::map<InterfaceId, Interface> routed_;
};

/// A MAC address as load_mac() gives it.
inline std::uint64_t mac_word(const MacAddress& mac) noexcept {
    return MacTable::key_of(mac, 0) & 0xffff'ffff'ffff;
}

}  // namespace weir
