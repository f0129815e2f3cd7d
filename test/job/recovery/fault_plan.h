/* Seeded failures that land inside a chosen call. A timer runs only while the failing rank is in
 * that call, and is set shorter after each miss. The failing rank's last message, "ROLE dies in
 * PHASE", says where it really was. For the main thread. */
#ifndef BH_TEST_JOB_RECOVERY_FAULT_PLAN_H
#define BH_TEST_JOB_RECOVERY_FAULT_PLAN_H

#include <stdbool.h>
#include <stdint.h>

enum phase {
    IN_START, /* for a replacement, MPI_Init too */
    IN_STEP,
    IN_SAVE,
    IN_REPAIR,
    IN_RESTORE,
    NOWHERE
};

/* Of the first three ranks one never dies, and the next always dies in a save. */
int fault_plan_survivor(uint64_t seed);
void fault_plan_draw(uint64_t seed, int rank, bool is_spare);

/* Before MPI_Init; it enters IN_START. */
void fault_plan_draw_for_replacement(uint64_t seed);

/* Whether that spare dies soon after its start, asleep or not. */
bool fault_plan_kills_spare(uint64_t seed, int rank);

/* Whether a failure in a step or a save is due at this step. */
bool fault_plan_is_due(int step);

/* Around each call; the caller can die in it only if `is_due`. */
void fault_plan_enter(enum phase phase, bool is_due);
void fault_plan_leave(void);

#endif
