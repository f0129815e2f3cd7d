/* Info objects: string pairs, in the order of their first setting. Any thread, at any time;
 * the caller keeps other threads away from an object while it changes it. */
#ifndef BH_COMM_OBJECT_INFO_H
#define BH_COMM_OBJECT_INFO_H

#include <mpi.h>
#include <stdbool.h>

/* Where one is only read, NULL stands for an empty one. */
struct bh_info;

struct bh_info *bh_info_create(void);
struct bh_info *bh_info_copy(const struct bh_info *info);
void bh_info_destroy(struct bh_info *info); /* harmless on NULL */

/* NULL if the key is not set. */
const char *bh_info_get(const struct bh_info *info, const char *key);
void bh_info_set(struct bh_info *info, const char *key, const char *value);
void bh_info_set_number(struct bh_info *info, const char *key, long long value);

/* Returns whether the key was set. */
bool bh_info_delete(struct bh_info *info, const char *key);

int bh_info_count(const struct bh_info *info);
const char *bh_info_key(const struct bh_info *info, int index);

/* How this process was started, as a new object. As the standard wants, the answer is the same each
 * time, also if the first was before MPI_Init. */
struct bh_info *bh_info_copy_of_environment(void);

/* For an optional argument: MPI_INFO_NULL gives NULL. A stale handle is MPI_ERR_INFO, explained. */
int bh_info_check(MPI_Info handle, struct bh_info **info);

/* Hands the object to the application, until it is destroyed. */
MPI_Info bh_info_to_handle(struct bh_info *info);

#endif
