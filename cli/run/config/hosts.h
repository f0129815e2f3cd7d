/* The hosts that a job may use, from lists, host files or an allocation. Main thread. Errors are
 * EINVAL, with a message from bh_error. */
#ifndef BH_CLI_RUN_CONFIG_HOSTS_H
#define BH_CLI_RUN_CONFIG_HOSTS_H

#include "runtime/util/util.h"

enum {
    BH_MAX_RANKS = 1 << 20,
    BH_ALL_APPS = -1
};

struct bh_host {
    char *name; /* as first written, with its "user@" */
    int slots, max_slots;
    bool is_local;
    int objects; /* of the kind that ranks are mapped by, where placement needs that number */
    int ranks;   /* that are placed on it */
};

/* One mention of a host. */
struct bh_host_entry {
    int host;
    int slots; /* 0: not given, which counts as one */
    int max_slots;
    int app; /* the application that it was given with, or BH_ALL_APPS */
};

/* Both in order of mention. The slots of a host that is named again add up. */
struct bh_hosts {
    struct bh_host *hosts;
    struct bh_host_entry *entries;
    int count, entry_count, slots;
    void *index; /* tsearch: names and addresses to hosts */
};

/* `slots` and `max_slots` are 0 if not given. */
int bh_hosts_add(struct bh_hosts *hosts, const char *name, int slots, int max_slots, int app);

/* "node1,node[2-3]:4" */
int bh_hosts_add_list(struct bh_hosts *hosts, const char *list, int app);

/* Lines of "node1", "node2:4" or "node3 slots=4 max_slots=8"; # begins a comment. */
int bh_hosts_add_file(struct bh_hosts *hosts, const char *path, int app);

/* The host of that name, with or without its domain, or NULL. */
const struct bh_host *bh_hosts_find(const struct bh_hosts *hosts, const char *name);

/* Merges the hosts whose names resolve to one address, and marks this one. Entries keep their
 * order. */
void bh_hosts_merge_aliases(struct bh_hosts *hosts);

/* Whether the list names no host other than this one. */
bool bh_hosts_are_local(const struct bh_hosts *hosts);

/* Without "user@". */
const char *bh_host_bare_name(const char *name);

void bh_hosts_free(struct bh_hosts *hosts);

#endif
