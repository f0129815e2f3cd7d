/* This node's network devices, and which of them a rank uses. Nothing here needs a job, so the
 * command can make the same checks. One thread at a time. */
#ifndef BH_RUNTIME_HW_NETWORK_H
#define BH_RUNTIME_HW_NETWORK_H

#include "runtime/util/util.h"

#include <netinet/in.h>

enum {
    BH_NETWORK_MAX_IPS = 3,
    BH_NETWORK_MAX_PORTS = 4,
    BH_NETWORK_MAX_DEVICES = 128,
    BH_DEVICE_NAME_BYTES = 64
};

enum bh_device_kind {
    BH_DEVICE_LOOPBACK,
    BH_DEVICE_INTERFACE,
    BH_DEVICE_RDMA_PORT
};

/* An interface is listed once for IPv4 and once for IPv6. */
struct bh_device {
    enum bh_device_kind kind;
    char name[BH_DEVICE_NAME_BYTES];
    uint8_t ip[16]; /* not of an RDMA port; IPv4 is mapped into IPv6 */
    bool is_bridge; /* as for containers, where each node has the same address */
};

struct bh_devices {
    int count;
    struct bh_device at[BH_NETWORK_MAX_DEVICES];
};

/* What carries messages: one interface, or some RDMA ports. */
struct bh_data_device {
    char name[BH_NETWORK_MAX_PORTS * BH_DEVICE_NAME_BYTES]; /* as UCX_NET_DEVICES takes it */
    int rdma_ports;
    bool uses_ipv6;
    bool lacks_events; /* an arrival wakes no sleeper */
};

struct bh_network {
    struct bh_data_device data;
    int ip_count;
    uint8_t ips[BH_NETWORK_MAX_IPS][16]; /* for control connections, the likeliest first */
    char port_without_memory[BH_DEVICE_NAME_BYTES]; /* one passed over for `ulimit -l`, if any */
};

/* The devices that are up, and have an address that another node could use. */
int bh_network_list(struct bh_devices *devices);

/* BULKHEAD_NET_DEVICE if set; else loopback for a job on one node; else the usable devices nearest
 * to this rank's cores. An unknown or unusable device is an error that says what to do. */
int bh_network_choose(bool spans_nodes, struct bh_network *network);

/* The interface through which this node's routing table leads to `ip`. False if there is none. */
bool bh_network_device_toward(const uint8_t *ip, struct bh_data_device *device);

/* In Mb/s, of all its ports together; 0 if it tells none. */
int bh_network_link_rate(const struct bh_data_device *device);

/* Whether this process may lock as much memory as RDMA needs; else an error that names `port`, the
 * limit and the cure. */
int bh_network_check_locked_memory(const char *port);

struct bh_socket_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_storage room;
    };
    socklen_t size;
};

/* Any thread. IPv4 goes unmapped, since a kernel may lack IPv6. */
struct bh_socket_address bh_ip_socket_address(const uint8_t *ip, uint16_t port);
bool bh_ip_is_v4(const uint8_t *ip);

/* False unless it is an IP address that means something on another node, unlike a link-local one.
 */
bool bh_ip_read(const struct sockaddr *address, uint8_t ip[16]);

struct bh_ip_name {
    char text[INET6_ADDRSTRLEN];
};
struct bh_ip_name bh_ip_name(const uint8_t *ip);

#endif
