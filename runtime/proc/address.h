/* The name and the address of a process. Any thread. */
#ifndef BH_RUNTIME_PROC_ADDRESS_H
#define BH_RUNTIME_PROC_ADDRESS_H

#include "runtime/util/util.h"

/* Names a process among all jobs: its job's number, then its rank in that job's world. */
typedef uint64_t bh_peer_id;

static inline bh_peer_id bh_peer_id_of(uint32_t job, int rank)
{
    return (uint64_t)job << 32 | (uint32_t)rank;
}

static inline uint32_t bh_job_of(bh_peer_id id)
{
    return (uint32_t)(id >> 32);
}

enum {
    BH_ADDRESS_VERSION = 3,
    BH_ADDRESS_IPS = 3,
    BH_DOMAIN_DEPTHS = 2,
    BH_KEY_BYTES = 16,
    BH_HOST_BYTES = 65
};

/* All that another process needs to reach this one. Nodes of one job share a byte order, so it
 * travels as it stands. */
struct bh_address {
    uint16_t version;
    uint16_t ucx_length;
    int32_t job_size;
    bh_peer_id id;
    uint64_t node;             /* equal where processes can share memory */
    uint64_t nonce;            /* public and unique: names its segment and its Unix socket */
    uint8_t key[BH_KEY_BYTES]; /* secret: proved by whoever opens a control connection to it */
    int32_t pid;
    int32_t segment_thread; /* the thread through which /proc shows `segment_fd` */
    int32_t segment_fd;     /* -1 if it has no segment */
    uint64_t cpus[4];       /* where it may run, folded to 256 bits */
    /* The NUMA node and the last-level cache that it is bound within, each as a number from 1. */
    uint16_t domains[BH_DOMAIN_DEPTHS];
    int32_t directory_fd; /* runtime/proc/directory_file.h; 0 unless it leads its node */
    uint64_t pid_namespace;
    uint32_t cpu_quota, quota_group;
    uint8_t ips[BH_ADDRESS_IPS][16]; /* of its TCP listeners; IPv4 is mapped into IPv6 */
    uint16_t port;          /* for control, in host order; 0 if it listens within its node only */
    uint16_t identity_port; /* runtime/control/identify.h; 0 without a network */
    uint8_t ip_count;
    char host[BH_HOST_BYTES];
    uint8_t ucx[]; /* the worker's address; empty if UCX is not started */
};

static inline size_t bh_address_size(const struct bh_address *address)
{
    return sizeof *address + address->ucx_length;
}

#endif
