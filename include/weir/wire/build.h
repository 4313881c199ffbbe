#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "weir/wire/headers.h"

namespace weir {

using Frame = std::vector<std::uint8_t>;

/// The Ethernet and IP headers of a frame to be written. The addresses give the family.
struct Envelope {
    MacAddress to_mac, from_mac;
    std::optional<std::uint16_t> tag;  ///< Priority and VLAN.
    IpAddress from, to;
    std::uint8_t dscp = 0;
    Ecn ecn = Ecn::not_ect;
    std::uint8_t ttl = 64;
};

/// A RoCEv2 packet's UDP and base transport headers.
struct RoceHeader {
    std::uint16_t source_port = 0xc000;
    std::uint8_t opcode = 0x04;  ///< RC SEND Only.
    std::uint32_t destination_qp = 1;
    std::uint32_t psn = 0;
    bool ack_request = false;
};

/// Returns its size, with the tag.
std::size_t write_ethernet_header(std::uint8_t* frame, const Envelope& envelope,
                                  std::uint16_t type) noexcept;

/// Writes the headers of an IP packet that carries `payload_size` bytes. Returns their size.
std::size_t write_ip_headers(std::uint8_t* frame, const Envelope& envelope, std::uint8_t protocol,
                             std::size_t payload_size) noexcept;

/// Writes Ethernet, IP, UDP and BTH for a frame of `frame_size`, ICRC included, and nothing after
/// them. Returns their size.
std::size_t write_roce_headers(std::uint8_t* frame, const Envelope& envelope,
                               const RoceHeader& roce, std::size_t frame_size) noexcept;

/// The invariant CRC of the RoCEv2 packet in a whole frame, as the little-endian word that ends it.
std::uint32_t compute_icrc(std::span<const std::uint8_t> frame, const Headers& headers) noexcept;

/// A whole frame of `frame_size`, at least the headers and ICRC, with a zero payload.
Frame roce_frame(const Envelope& envelope, const RoceHeader& roce, std::size_t frame_size);

/// A whole frame around `payload`, padded to the minimum. Fills in an ICMP or ICMPv6 checksum.
Frame ip_frame(const Envelope& envelope, std::uint8_t protocol,
               std::span<const std::uint8_t> payload);

/// The sum of the pseudo-header that a transport checksum covers.
std::uint64_t pseudo_header_sum(const IpAddress& from, const IpAddress& to, std::uint8_t protocol,
                                std::size_t payload_size) noexcept;

}  // namespace weir
