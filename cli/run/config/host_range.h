/* Lists of host names in the notation of Slurm and pdsh: "login,node[01-04,7]". Main thread. */
#ifndef BH_CLI_RUN_CONFIG_HOST_RANGE_H
#define BH_CLI_RUN_CONFIG_HOST_RANGE_H

/* As strsep, for items between commas or spaces outside brackets. Skips empty items. */
char *bh_host_range_next(char **list);

/* Calls `visit` with each name of one item, until it fails. Returns 0 or EINVAL, with a message. */
int bh_host_range_expand(const char *item, int (*visit)(void *context, const char *name),
                         void *context);

#endif
