/* How ranks are mapped to hosts, numbered and bound: the values of --map-by, --rank-by and
 * --bind-to, in the syntax of both Open MPI and MPICH's Hydra. Main thread. Errors are EINVAL, with
 * a message that is to follow the option and its value. */
#ifndef BH_CLI_RUN_CONFIG_POLICY_H
#define BH_CLI_RUN_CONFIG_POLICY_H

#include "runtime/util/util.h"

/* A kind of object inside a host. */
enum bh_level {
    BH_LEVEL_AUTO,
    BH_LEVEL_NONE,
    BH_LEVEL_HWTHREAD,
    BH_LEVEL_CORE,
    BH_LEVEL_L1,
    BH_LEVEL_L2,
    BH_LEVEL_L3,
    BH_LEVEL_NUMA,
    BH_LEVEL_PACKAGE,
    BH_LEVEL_MACHINE,
    BH_LEVEL_GPU
};

/* All that a host needs to bind its ranks. It goes over the wire as it is. */
struct bh_binding_policy {
    int32_t map, map_width;   /* enum bh_level; that many objects count as one, if above 1 */
    int32_t bind, bind_width; /* the same */
    int32_t per_object;       /* ppr; 0: the ranks spread evenly */
    int32_t alternates;       /* neighboring ranks lie on different objects, not on the same */
    int32_t cpus_per_rank, gpus_per_rank;
    int32_t threads;        /* OMP_NUM_THREADS */
    int32_t uses_hwthreads; /* a CPU is a hardware thread, not a core */
    int32_t may_overload;
};

enum bh_order {
    BH_ORDER_DEFAULT,
    BH_ORDER_SLOT, /* each host in turn is filled */
    BH_ORDER_NODE, /* round-robin over the hosts */
    BH_ORDER_SPAN, /* round-robin over the objects of all hosts */
    BH_ORDER_LIST  /* as the hosts were listed, again and again */
};

struct bh_policy {
    enum bh_order map, rank;
    int per_host;
    bool is_sequential; /* one rank for each entry of the list */
    bool no_oversubscribe, no_local;
    char *rank_file, *host_file;
    char *cpu_list;   /* for all ranks; see cli/run/process/binding.h */
    char **cpu_lists; /* for each rank of a host in turn */
    struct bh_binding_policy binding;
};

#define BH_BIND_CHOICES "auto none hwthread core l1cache l2cache l3cache numa package gpu"
#define BH_MAP_CHOICES "slot node hwthread core l1cache l2cache l3cache numa package seq ppr"
#define BH_RANK_CHOICES "slot node fill span"

int bh_policy_parse_map(struct bh_policy *policy, const char *value);
int bh_policy_parse_rank(struct bh_policy *policy, const char *value);
int bh_policy_parse_bind(struct bh_policy *policy, const char *value);

#endif
