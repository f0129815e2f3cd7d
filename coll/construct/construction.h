/* What the constructors share: one collective on the parent, in which the members agree on the
 * largest context id that any of them proposed. Private to coll/construct. Under the library lock.
 */
#ifndef BH_COLL_CONSTRUCT_CONSTRUCTION_H
#define BH_COLL_CONSTRUCT_CONSTRUCTION_H

#include "coll/engine/schedule.h"
#include "comm/communicator/context_id.h"

struct bh_construction {
    struct bh_context_proposal proposal;
    uint64_t context; /* this process's proposal, until a larger one is known */
    struct bh_schedule schedule;
};

void bh_construction_open(struct bh_construction *construction, struct bh_comm *parent,
                          enum bh_coll_kind kind);

/* The same among `group`, which holds this process. Returns its team. */
struct bh_team bh_construction_open_among(struct bh_construction *construction,
                                          struct bh_comm *parent, struct bh_group *group, int tag);

/* Takes the largest context of the team. */
void bh_construction_agree(struct bh_construction *construction, const struct bh_team *team);

/* Ends the collective and, if it succeeded and `group` is not NULL, makes the communicator. */
int bh_construction_close(struct bh_construction *construction, struct bh_group *group,
                          struct bh_group *remote, struct bh_comm **made);

/* The steps of bh_construction_agree, for a stored schedule. */
void bh_build_context_agreement(struct bh_schedule *schedule, const struct bh_team *team,
                                uint64_t *context);

#endif
