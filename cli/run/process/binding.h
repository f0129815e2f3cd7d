/* Process binding: the CPUs and GPUs of a rank on this host, as a function of its local rank. Main
 * thread.
 *
 * A CPU list is "0-3,8" for cores, "1:0-2" or "1:*" for cores of a package, several of those
 * between semicolons, or "P0,4" for CPUs as the kernel numbers them. The empty list binds nothing.
 */
#ifndef BH_CLI_RUN_PROCESS_BINDING_H
#define BH_CLI_RUN_PROCESS_BINDING_H

#include "cli/run/config/policy.h"

#include <sched.h>

struct bh_binding {
    bool is_bound;
    cpu_set_t cpus;
    char gpus[1024]; /* its CUDA_VISIBLE_DEVICES; empty to leave that alone */
};

/* The number of ranks that this host gets without -n. */
int bh_binding_slots(const struct bh_binding_policy *policy);

/* The number of objects that ranks are mapped to on this host. */
int bh_binding_objects(const struct bh_binding_policy *policy);

/* `local_size` counts the ranks of the first job here; spawned ranks may lie beyond. `cpu_list` may
 * be NULL. Returns 0 or EINVAL, with a message. */
int bh_binding_choose(const struct bh_binding_policy *policy, const char *cpu_list, int local_rank,
                      int local_size, struct bh_binding *binding);

/* Sets the variables that select its GPUs. */
void bh_binding_add_variables(const struct bh_binding *binding, char ***environment);

/* "CPUs 0-3, GPUs 0", or "not bound". The caller frees it. */
char *bh_binding_describe(const struct bh_binding *binding);

#endif
