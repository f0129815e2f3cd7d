/* What the rest of comm/communicator/ needs of the registry; comm.h has its public part.
 * Under the library lock. */
#ifndef BH_COMM_COMMUNICATOR_REGISTRY_H
#define BH_COMM_COMMUNICATOR_REGISTRY_H

#include "comm/communicator/comm.h"

/* The context is set. */
void bh_comm_registry_add(struct bh_comm *comm);
void bh_comm_registry_remove(struct bh_comm *comm);

/* Once it is empty. Forgets the observers. */
void bh_comm_registry_fini(void);

/* The observers, in the order of their registration. */
const struct bh_comm_observer *bh_comm_observers(int *count);

/* Calls the observers' callback `event` with the arguments. */
#define BH_COMM_ANNOUNCE(event, ...)                                                               \
    do {                                                                                           \
        int left;                                                                                  \
                                                                                                   \
        for (const struct bh_comm_observer *observer = bh_comm_observers(&left); left-- > 0;       \
             observer++)                                                                           \
            if (observer->event != NULL)                                                           \
                observer->event(__VA_ARGS__);                                                      \
    } while (0)

#endif
