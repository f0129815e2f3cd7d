/* The failure detector as a state machine with no I/O, so that the library, the simulator and the
 * fuzzer drive the same code. One thread at a time.
 *
 * Inputs only change its state. bh_detector_flush then sends the new events, in one message for
 * each neighbor, and afterwards passes them to `deliver`: so an event has left a process before the
 * process acts on it. Links must deliver in order. */
#ifndef BH_FT_DETECTOR_DETECTOR_H
#define BH_FT_DETECTOR_DETECTOR_H

#include "ft/detector/wire.h"
#include "runtime/control/control.h"
#include "runtime/proc/failure.h"

struct bh_detector;

/* None of these may call the detector's inputs. */
struct bh_detector_callbacks {
    int64_t (*now)(void *context);
    void (*send)(void *context, bh_peer_id to, const struct bh_heartbeat *message);

    uint64_t (*node_of)(void *context, bh_peer_id id);
    /* Of a process on this node: whether it is only delayed, as by a debugger or a lack of cores;
     * whether this process could kill it. Asked of this process: whether all on the node could kill
     * each other. */
    bool (*is_delayed)(void *context, bh_peer_id id);
    bool (*can_fence)(void *context, bh_peer_id id);
    /* Kills a process on this node, and returns whether it did. */
    bool (*fence)(void *context, bh_peer_id id);
    /* Whether this process is at present unable to open connections. */
    bool (*is_out_of_descriptors)(void *context);

    /* Each new event except SUSPICION, EXCLUSION and QUIT, this process's own included. A failure
     * can come twice, if the first was an indirect report. */
    void (*deliver)(void *context, const struct bh_ft_event *event);
    void (*responsiveness)(void *context, bh_peer_id id, bool is_responsive);
    /* This process must end. The detector ignores all input from now on. */
    void (*exit)(void *context, enum bh_exit_reason reason);

    /* Whether an abort of that other job must end this one too. */
    bool (*is_connected)(void *context, uint32_t job);
};

struct bh_detector_config {
    bh_peer_id self;
    int job_size;
    int64_t timeout; /* 0: silence evicts nobody */
    bool needs_quorum;
    const struct bh_detector_callbacks *callbacks;
    void *context;
    int64_t startup_grace; /* for so long a rank of this job that was never heard may be starting */
};

struct bh_detector *bh_detector_create(const struct bh_detector_config *config);
void bh_detector_destroy(struct bh_detector *detector);

void bh_detector_on_message(struct bh_detector *detector, bh_peer_id from,
                            const struct bh_heartbeat *message);
void bh_detector_on_failure(struct bh_detector *detector, bh_peer_id id,
                            enum bh_detection_source detected_by);

/* `is_finalizing`: this process is in MPI_Finalize, so others of its job may have finalized. */
void bh_detector_on_loss(struct bh_detector *detector, bh_peer_id id, enum bh_control_loss loss,
                         bool is_finalizing);

/* Call it when bh_detector_next_tick says; more often is harmless. */
void bh_detector_tick(struct bh_detector *detector);

void bh_detector_revoke(struct bh_detector *detector, uint64_t context);
/* Floods the revoke of a rank of this job, which may die before it does so itself. Returns
 * whether it is new. */
bool bh_detector_adopt_revoke(struct bh_detector *detector, uint64_t context, int rank);
void bh_detector_abort(struct bh_detector *detector, int status);
void bh_detector_finalize(struct bh_detector *detector);
void bh_detector_join(struct bh_detector *detector, uint32_t job, int size);

void bh_detector_flush(struct bh_detector *detector);

/* The time, by the `now` callback, of the next tick. Any input may bring it forward. */
int64_t bh_detector_next_tick(const struct bh_detector *detector);

/* After bh_detector_finalize, whether all neighbors are leaving too; after an abort, whether the
 * whole job is. */
bool bh_detector_may_leave(const struct bh_detector *detector);

/* Whether this is the lowest living process. */
bool bh_detector_is_leader(const struct bh_detector *detector);

/* Nanoseconds for which an unresponsive process has been silent; else 0. */
int64_t bh_detector_silence(const struct bh_detector *detector, bh_peer_id id);

int bh_detector_neighbor_count(const struct bh_detector *detector);
bh_peer_id bh_detector_neighbor(const struct bh_detector *detector, int index);

#endif
