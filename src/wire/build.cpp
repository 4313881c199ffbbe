#include "weir/wire/build.h"

#include <zlib.h>

#include <algorithm>
#include <array>

#include "weir/base/link.h"

namespace weir {
namespace {

constexpr std::size_t icrc_size = 4;

std::size_t ip_headers_size(const Envelope& envelope) {
    return ethernet_size + (envelope.tag ? vlan_tag_size : 0) +
           (envelope.to.is_v6 ? ipv6_size : ipv4_size);
}

}  // namespace

std::size_t write_ethernet_header(std::uint8_t* frame, const Envelope& envelope,
                                  std::uint16_t type) noexcept {
    store(frame, envelope.to_mac.bytes);
    store(frame + 6, envelope.from_mac.bytes);
    std::size_t size = ethernet_size;
    if (envelope.tag) {
        store_be16(frame + 12, ether_type::vlan);
        store_be16(frame + 14, *envelope.tag);
        size += vlan_tag_size;
    }
    store_be16(frame + size - 2, type);
    return size;
}

std::size_t write_ip_headers(std::uint8_t* frame, const Envelope& envelope, std::uint8_t protocol,
                             std::size_t payload_size) noexcept {
    const std::uint16_t type = envelope.to.is_v6 ? ether_type::ipv6 : ether_type::ipv4;
    std::uint8_t* ip = frame + write_ethernet_header(frame, envelope, type);
    const auto traffic = static_cast<std::uint8_t>(envelope.dscp << 2 | int(envelope.ecn));
    if (envelope.to.is_v6) {
        store_be32(ip, 6U << 28 | std::uint32_t{traffic} << 20);
        store_be16(ip + 4, static_cast<std::uint16_t>(payload_size));
        ip[6] = protocol;
        ip[7] = envelope.ttl;
        store(ip + 8, envelope.from.bytes);
        store(ip + 24, envelope.to.bytes);
    } else {
        ip[0] = 0x45;
        ip[1] = traffic;
        store_be16(ip + 2, static_cast<std::uint16_t>(ipv4_size + payload_size));
        store_be32(ip + 4, 0x4000);  // Identification 0, don't fragment.
        ip[8] = envelope.ttl;
        ip[9] = protocol;
        std::copy_n(envelope.from.bytes.begin(), 4, ip + 12);
        std::copy_n(envelope.to.bytes.begin(), 4, ip + 16);
        set_checksum(ip + 10, {ip, ipv4_size});
    }
    return ip_headers_size(envelope);
}

std::size_t write_roce_headers(std::uint8_t* frame, const Envelope& envelope,
                               const RoceHeader& roce, std::size_t frame_size) noexcept {
    const std::size_t udp_length = frame_size - ip_headers_size(envelope);
    const std::size_t l4 = write_ip_headers(frame, envelope, ip_protocol::udp, udp_length);
    std::uint8_t* udp = frame + l4;
    store_be16(udp, roce.source_port);
    store_be16(udp + 2, roce_port);
    store_be16(udp + 4, static_cast<std::uint16_t>(udp_length));
    store_be16(udp + 6, 0);

    constexpr std::uint32_t default_partition = 0xffff, becn = 0x40 << 24, ack_request = 1U << 31;
    std::uint8_t* bth = udp + udp_size;
    store_be32(bth, std::uint32_t{roce.opcode} << 24 | default_partition);
    store_be32(bth + 4, (roce.opcode == cnp_opcode ? becn : 0) | (roce.destination_qp & 0xffffff));
    store_be32(bth + 8, (roce.ack_request ? ack_request : 0) | (roce.psn & 0xffffff));
    return l4 + udp_size + bth_size;
}

std::uint32_t compute_icrc(std::span<const std::uint8_t> frame, const Headers& headers) noexcept {
    // Routers may change these fields, so the CRC reads them as all ones (InfiniBand Annex A17).
    const std::uint8_t* ip = &frame[headers.l3];
    const std::size_t fixed = headers.is_v6() ? ipv6_size : ipv4_size;
    std::array<std::uint8_t, 8 + ipv6_size> network{};
    network.fill(0xff);
    std::uint8_t* masked = &network[8];
    std::copy_n(ip, fixed, masked);
    if (headers.is_v6()) {
        store_be32(masked, 0x6fffffff);
        masked[7] = 0xff;
    } else {
        masked[1] = masked[8] = masked[10] = masked[11] = 0xff;
    }
    auto transport = load<std::array<std::uint8_t, udp_size + bth_size>>(&frame[headers.l4]);
    transport[6] = transport[7] = transport[udp_size + 4] = 0xff;

    const std::uint8_t* payload = frame.data() + headers.l4 + transport.size();
    const std::uint8_t* end = std::max(payload, ip + ip_length(ip) - icrc_size);
    uLong crc = crc32_z(0, network.data(), 8 + fixed);
    crc = crc32_z(crc, ip + fixed, headers.l4 - headers.l3 - fixed);
    crc = crc32_z(crc, transport.data(), transport.size());
    return static_cast<std::uint32_t>(
        crc32_z(crc, payload, static_cast<std::size_t>(end - payload)));
}

Frame roce_frame(const Envelope& envelope, const RoceHeader& roce, std::size_t frame_size) {
    Frame frame(std::max(frame_size, ip_headers_size(envelope) + udp_size + bth_size + icrc_size));
    write_roce_headers(frame.data(), envelope, roce, frame.size());
    Headers headers{};
    parse_headers(frame.data(), frame.size(), frame.size(), headers);
    store(&frame[frame.size() - icrc_size], compute_icrc(frame, headers));
    return frame;
}

Frame ip_frame(const Envelope& envelope, std::uint8_t protocol,
               std::span<const std::uint8_t> payload) {
    Frame frame(std::max<std::size_t>(ip_headers_size(envelope) + payload.size(), min_frame));
    std::uint8_t* body =
        frame.data() + write_ip_headers(frame.data(), envelope, protocol, payload.size());
    std::copy(payload.begin(), payload.end(), body);
    if (protocol == ip_protocol::icmp) set_checksum(body + 2, {body, payload.size()});
    if (protocol == ip_protocol::icmpv6) {
        set_checksum(body + 2, {body, payload.size()},
                     pseudo_header_sum(envelope.from, envelope.to, protocol, payload.size()));
    }
    return frame;
}

std::uint64_t pseudo_header_sum(const IpAddress& from, const IpAddress& to, std::uint8_t protocol,
                                std::size_t payload_size) noexcept {
    std::array<std::uint8_t, 4> rest{0, protocol};
    store_be16(&rest[2], static_cast<std::uint16_t>(payload_size));
    return sum_of(from.bytes) + sum_of(to.bytes) + sum_of(rest);
}

}  // namespace weir
