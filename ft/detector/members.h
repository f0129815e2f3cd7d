/* The membership of the detector: one or more jobs, laid end to end on a ring in the order of their
 * numbers. Memory grows with the jobs and with the processes that something is known about, not
 * with the size of the ring. Part of the detector's state machine. */
#ifndef BH_FT_DETECTOR_MEMBERS_H
#define BH_FT_DETECTOR_MEMBERS_H

#include "ft/detector/wire.h"
#include "runtime/proc/failure.h"
#include "runtime/util/hash.h"

enum {
    BH_MAX_MEMBERS = 1 << 24
};

struct bh_member_job {
    uint32_t number;
    int size;
    int first;          /* the position of its rank 0 */
    bool is_finalizing; /* one of its ranks has finalized, so all are in MPI_Finalize; or it aborts
                         */
    uint32_t joined_in, left_in; /* numbers of views */
};

struct bh_detector_member {
    bh_peer_id id;
    bool is_failed;
    bool is_excluded; /* for its silence; its messages are ignored */
    uint32_t left_in; /* the number of the first view without it; 0 if it is in all */
    bool has_quit;
    bool is_refused; /* by its kernel, so it has failed or finalized */
    enum bh_detection_source detected_by;
    uint64_t last_revoke; /* the highest serial number among its revokes that have come */
    int monitors;         /* neighbors that find it silent */
    int64_t silent_since;
    UT_hash_handle hh;
};

/* Whether it is known to have failed, and how. */
static inline bool bh_member_is_settled(const struct bh_detector_member *member)
{
    return member->is_failed && member->detected_by != BH_DETECTED_INDIRECTLY;
}

struct bh_membership {
    bh_peer_id self;
    struct bh_member_job *jobs;
    int job_count;
    int size;
    struct bh_detector_member *known;
};

/* Returns false if the job is there already, or would take the ring past BH_MAX_MEMBERS. */
bool bh_membership_add_job(struct bh_membership *members, uint32_t number, int size);
struct bh_member_job *bh_membership_job(const struct bh_membership *members, uint32_t number);

/* -1 for a process that is not on the ring. */
int bh_membership_position(const struct bh_membership *members, bh_peer_id id);
bh_peer_id bh_membership_at(const struct bh_membership *members, int position);

/* NULL if nothing is known about it. */
struct bh_detector_member *bh_membership_find(const struct bh_membership *members, bh_peer_id id);
struct bh_detector_member *bh_membership_intern(struct bh_membership *members, bh_peer_id id);

/* Whether it has failed, is excluded, or belongs to another job that is finalizing. */
bool bh_membership_is_gone(const struct bh_membership *members, bh_peer_id id);

bool bh_membership_is_refused(const struct bh_membership *members, bh_peer_id id);

void bh_membership_release(struct bh_membership *members);

#endif
