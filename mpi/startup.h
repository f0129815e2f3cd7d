/* How MPI_Init and sessions share the instance. A process joins its job only once, so after its
 * first session it keeps the instance until it exits, and may start further sessions at any time.
 */
#ifndef BH_MPI_STARTUP_H
#define BH_MPI_STARTUP_H

#include <stdbool.h>

enum bh_model {
    BH_MODEL_WORLD,
    BH_MODEL_SESSIONS
};

/* Any thread, without a lock. Takes a reference, raises the thread level to `level`, and enters
 * `call`. After an error it has done none of that. If the first start-up fails, the job ends. */
int bh_startup_enter(const char *call, enum bh_model model, int level);

/* Under the library lock. */
void bh_startup_release(enum bh_model model);

/* Any thread: whether MPI_Init, and whether MPI_Finalize, has been through. */
bool bh_world_model_has_started(void);
bool bh_world_model_has_ended(void);

#endif
