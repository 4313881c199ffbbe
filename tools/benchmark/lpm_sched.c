// The peer that stands for "routing and QoS from DPDK's own libraries": rte_lpm picks the port,
// and one rte_sched instance for each port holds eight queues with RED.
//
// Usage: lpm_sched EAL-ARGUMENT... -- MBUF-BYTES PIPES PREFIX/LENGTH...   (each leads to port 1)
//
// It takes every advantage that the libraries allow: bulk look-ups, bursts long enough to fill
// rte_sched's enqueue pipeline, shapers that never bind, RoCE in a strict class (cheaper
// than a weighted one), and no dequeue from an empty port. It marks no ECN and sends no PFC.
//
// One pipe is eight queues a port, as in weir. Spreading the flows over eight pipes keeps all of
// rte_sched's grinders busy and is faster, but priorities and depths then hold only within a pipe.

#include <arpa/inet.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_lpm.h>
#include <rte_sched.h>
#include <stdlib.h>
#include <string.h>

enum { port_count = 2, burst = 64, queue_packets = 1024, ring_size = 1024, mbuf_count = 16383 };
enum { pipes_per_slab = 4 };  // A grinder takes the pipes of one word of the bitmap together.
enum { strict_classes = 4, best_effort = RTE_SCHED_TRAFFIC_CLASS_BE };
static const uint64_t bytes_per_second = 100000000000;  // 800G.

struct port {
    struct rte_sched_port* scheduler;
    uint32_t backlog;               // Packets in the scheduler.
    struct rte_ether_addr macs[2];  // Destination and source, as they stand in a frame.
};

struct queue {
    uint8_t traffic_class, index;
};

static struct port ports[port_count];
static struct queue queue_of_dscp[64];
static struct rte_lpm* routes;
static uint32_t pipes;  // A power of two.

static void require(int holds, const char* what) {
    if (!holds) rte_exit(EXIT_FAILURE, "cannot %s\n", what);
}

static struct rte_sched_port* make_scheduler(void) {
    struct rte_sched_subport_profile_params shaper = {
        .tb_rate = bytes_per_second, .tb_size = 100000000, .tc_period = 10};
    struct rte_sched_pipe_params pipe = {.tb_rate = bytes_per_second,
                                         .tb_size = 100000000,
                                         .tc_period = 10,
                                         .tc_ov_weight = 1,
                                         .wrr_weights = {1, 1, 1, 1}};
    struct rte_sched_cman_params red = {.cman_mode = RTE_SCHED_CMAN_RED};
    struct rte_sched_subport_params subport = {
        .n_pipes_per_subport_enabled = pipes * pipes_per_slab,
        .pipe_profiles = &pipe,
        .n_pipe_profiles = 1,
        .n_max_pipe_profiles = 1,
        .cman_params = &red};
    for (int class = 0; class < RTE_SCHED_TRAFFIC_CLASSES_PER_PIPE; ++class) {
        shaper.tc_rate[class] = bytes_per_second;
        if (class >= strict_classes && class != best_effort) continue;
        pipe.tc_rate[class] = bytes_per_second;
        subport.qsize[class] = queue_packets;
        for (int color = 0; color < RTE_COLORS; ++color)
            red.red_params[class][color] = (struct rte_red_params){
                .min_th = 256, .max_th = 1000, .maxp_inv = 14, .wq_log2 = 9};
    }
    struct rte_sched_port_params parameters = {.name = "port",
                                               .socket = (int)rte_socket_id(),
                                               .rate = bytes_per_second,
                                               .mtu = 9216,
                                               .frame_overhead = RTE_SCHED_FRAME_OVERHEAD_DEFAULT,
                                               .n_subports_per_port = 1,
                                               .subport_profiles = &shaper,
                                               .n_subport_profiles = 1,
                                               .n_max_subport_profiles = 1,
                                               .n_pipes_per_subport = pipes * pipes_per_slab};
    struct rte_sched_port* scheduler = rte_sched_port_config(&parameters);
    require(scheduler && rte_sched_subport_config(scheduler, 0, &subport, 0) == 0,
            "configure rte_sched");
    for (uint32_t i = 0; i < pipes; ++i)
        require(rte_sched_pipe_config(scheduler, 0, i * pipes_per_slab, 0) == 0, "add a pipe");
    return scheduler;
}

static void open_port(uint16_t id, struct rte_mempool* pool) {
    const struct rte_eth_conf plain = {0};
    require(rte_eth_dev_configure(id, 1, 1, &plain) == 0 &&
                rte_eth_rx_queue_setup(id, 0, ring_size, rte_socket_id(), NULL, pool) == 0 &&
                rte_eth_tx_queue_setup(id, 0, ring_size, rte_socket_id(), NULL) == 0 &&
                rte_eth_dev_start(id) == 0,
            "start a port");
    ports[id].scheduler = make_scheduler();
    ports[id].macs[0] = (struct rte_ether_addr){{2, 0, 0, 0, 2, (uint8_t)id}};
    rte_eth_macaddr_get(id, &ports[id].macs[1]);
}

static void add_route(char* prefix) {
    char* slash = strchr(prefix, '/');
    require(slash != NULL, "read a prefix");
    *slash = '\0';
    require(rte_lpm_add(routes, ntohl(inet_addr(prefix)), (uint8_t)atoi(slash + 1), 1) == 0,
            "add a route");
}

static inline struct rte_ipv4_hdr* ip_of(struct rte_mbuf* packet) {
    return rte_pktmbuf_mtod_offset(packet, struct rte_ipv4_hdr*, RTE_ETHER_HDR_LEN);
}

static inline int is_routable(struct rte_mbuf* packet) {
    return rte_pktmbuf_mtod(packet, struct rte_ether_hdr*)->ether_type ==
               RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
           ip_of(packet)->time_to_live > 1;
}

static inline void rewrite_and_classify(struct rte_mbuf* packet, const struct port* out) {
    struct rte_ipv4_hdr* ip = ip_of(packet);
    memcpy(rte_pktmbuf_mtod(packet, void*), out->macs, sizeof out->macs);
    --ip->time_to_live;
    const uint32_t checksum = ip->hdr_checksum + RTE_BE16(0x0100);
    ip->hdr_checksum = (uint16_t)(checksum + (checksum >= 0xffff));
    const struct queue queue = queue_of_dscp[ip->type_of_service >> 2];
    const uint32_t pipe = (rte_be_to_cpu_32(ip->dst_addr) & (pipes - 1)) * pipes_per_slab;
    rte_sched_port_pkt_write(out->scheduler, packet, 0, pipe, queue.traffic_class, queue.index,
                             RTE_COLOR_GREEN);
}

static void receive(uint16_t id) {
    struct rte_mbuf* packets[burst];
    const uint16_t count = rte_eth_rx_burst(id, 0, packets, burst);
    if (count == 0) return;

    uint32_t destinations[burst], hops[burst];
    for (uint16_t i = 0; i < count; ++i) rte_prefetch0(rte_pktmbuf_mtod(packets[i], void*));
    for (uint16_t i = 0; i < count; ++i)
        destinations[i] = rte_be_to_cpu_32(ip_of(packets[i])->dst_addr);
    rte_lpm_lookup_bulk(routes, destinations, hops, count);

    struct rte_mbuf* routed[port_count][burst];
    uint32_t routed_count[port_count] = {0};
    for (uint16_t i = 0; i < count; ++i) {
        if (unlikely(!(hops[i] & RTE_LPM_LOOKUP_SUCCESS) || !is_routable(packets[i]))) {
            rte_pktmbuf_free(packets[i]);
            continue;
        }
        const uint8_t out = (uint8_t)hops[i];
        rewrite_and_classify(packets[i], &ports[out]);
        routed[out][routed_count[out]++] = packets[i];
    }
    for (int out = 0; out < port_count; ++out)
        if (routed_count[out] > 0)
            ports[out].backlog += (uint32_t)rte_sched_port_enqueue(ports[out].scheduler,
                                                                   routed[out], routed_count[out]);
}

static void transmit(uint16_t id) {
    struct port* port = &ports[id];
    if (port->backlog == 0) return;
    struct rte_mbuf* packets[burst];
    const uint16_t count = (uint16_t)rte_sched_port_dequeue(
        port->scheduler, packets, RTE_MIN(port->backlog, (uint32_t)burst));
    port->backlog -= count;
    const uint16_t sent = rte_eth_tx_burst(id, 0, packets, count);
    if (unlikely(sent < count)) rte_pktmbuf_free_bulk(packets + sent, count - sent);
}

int main(int argc, char** argv) {
    const int taken = rte_eal_init(argc, argv);
    require(taken >= 0 && argc - taken >= 4, "read the arguments");
    pipes = (uint32_t)atoi(argv[taken + 2]);

    struct rte_mempool* pool = rte_pktmbuf_pool_create(
        "mbufs", mbuf_count, 256, 0, (uint16_t)atoi(argv[taken + 1]), (int)rte_socket_id());
    const struct rte_lpm_config table_size = {.max_rules = 1024, .number_tbl8s = 256};
    routes = rte_lpm_create("routes", (int)rte_socket_id(), &table_size);
    require(pool && routes, "allocate memory");
    for (int i = taken + 3; i < argc; ++i) add_route(argv[i]);

    for (int dscp = 0; dscp < 64; ++dscp) queue_of_dscp[dscp] = (struct queue){best_effort, 0};
    queue_of_dscp[48] = (struct queue){0, 0};
    queue_of_dscp[24] = queue_of_dscp[26] = (struct queue){1, 0};

    for (uint16_t id = 0; id < port_count; ++id) open_port(id, pool);
    for (;;) {
        for (uint16_t id = 0; id < port_count; ++id) receive(id);
        for (uint16_t id = 0; id < port_count; ++id) transmit(id);
    }
}
