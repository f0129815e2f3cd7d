/* Context ids, which tell communicators apart on the wire. Under the library lock.
 *
 * Every member of a communicator under construction makes a proposal, and the id is the largest of
 * the members' proposals. A proposal is a clock value and a process number, so no id is ever
 * reused; and an id that this process does not hold can belong to a future communicator only
 * while it has an open proposal that is not larger. Anything else is late, and can be dropped. */
#ifndef BH_COMM_COMMUNICATOR_CONTEXT_ID_H
#define BH_COMM_COMMUNICATOR_CONTEXT_ID_H

#include "runtime/util/list.h"

void bh_contexts_init(void);
void bh_contexts_fini(void);

/* Of the predefined communicators. */
uint64_t bh_context_of_world(void);
uint64_t bh_context_of_self(void);

/* Of the communicator that carries the constructions among these processes, or with NULL among any
 * of the job. Each makes it at its own first use, so it may come at any time. */
struct bh_group;
uint64_t bh_context_of_carrier(const struct bh_group *group);

struct bh_context_proposal {
    struct bh_list link;
    uint64_t context;
};

void bh_context_proposal_open(struct bh_context_proposal *proposal);

/* After bh_comm_create, or when the construction has failed. */
void bh_context_proposal_close(struct bh_context_proposal *proposal);

/* Whether a communicator that this process does not hold may still be built here. */
bool bh_context_may_come(uint64_t context);

/* Keeps something that came for such a context. `replay` gets a copy of `data` from the top of
 * progress, in order of arrival, once the communicator exists or no longer may come. */
void bh_context_hold(uint64_t context, void (*replay)(const void *data, size_t size),
                     const void *data, size_t size);

/* For comm.c: a communicator with this context now exists. */
void bh_context_established(uint64_t context);

#endif
