/* Partitioned sends and receives. Under the library lock.
 *
 * A send announces itself once, by an active message, which is matched with the receives in the
 * order of their initialization. It names a range of tags that no ordinary receive can match. Each
 * partition of the send then travels as one message under its own tag, so the order in which they
 * become ready does not matter, and the two sides may cut the buffer differently. */
#ifndef BH_COMM_OPS_PARTITIONED_H
#define BH_COMM_OPS_PARTITIONED_H

#include "comm/ops/p2p_request.h"

void bh_partitioned_init(void);
void bh_partitioned_fini(void);

/* An inactive persistent request. The envelope's buffer is all partitions, and it has no wildcard.
 */
int bh_partitioned_create(const struct bh_envelope *envelope, int partitions,
                          struct bh_request **request);

/* Rejects a request of another kind, and a partition that it lacks. */
int bh_partitioned_check(const struct bh_request *request, bool is_receive, int partition);

/* For a checked partition. A failure is reported when the request completes. */
int bh_partitioned_ready(struct bh_request *request, int partition);

/* Likewise. If the partition will never arrive, it returns the request's error. */
int bh_partitioned_arrived(struct bh_request *request, int partition, bool *arrived);

#endif
