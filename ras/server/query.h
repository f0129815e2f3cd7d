/* From clients' requests to their reports. Requests that wait together share one collection, and
 * collections are paced, so the job's cost does not grow with the clients. Classifying and
 * rendering run on a thread of their own, which leaves the heartbeats on time. On the service
 * thread. */
#ifndef BH_RAS_SERVER_QUERY_H
#define BH_RAS_SERVER_QUERY_H

#include "ras/server/protocol.h"
#include "runtime/util/list.h"

struct bh_ras_batch;

struct bh_ras_query {
    /* The caller's. `answered` runs once, unless the query is canceled, and never from
     * bh_ras_query_submit. `report` is shared and only for the call; NULL means no memory. */
    const struct bh_ras_session *session;
    bool wants_snapshot;
    void (*answered)(struct bh_ras_query *query, struct evbuffer *report);

    struct bh_list link;
    struct bh_ras_batch *batch;
};

void bh_ras_queries_init(void);

/* Once all queries are canceled. */
void bh_ras_queries_fini(void);

void bh_ras_query_submit(struct bh_ras_query *query);
void bh_ras_query_cancel(struct bh_ras_query *query);

#endif
