/* Any PMIx call that involves another rank can hang when that rank fails, so only the non-blocking
 * forms are used, with a deadline. Their callbacks may come after the wait was given up, and so
 * touch only static state, which is never freed. */
#include "runtime/pmix/modex.h"

#include "runtime/pmix/client.h"
#include "runtime/proc/directory_file.h"
#include "runtime/util/futex.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/trace.h"

#include <mpi.h>
#include <pmix.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ADDRESS_KEY "bulkhead.address"
#define TABLE_KEY "bulkhead.directory"

/* Each get is a round trip to the launcher. From this many ranks on, one more fence costs less than
 * each rank asking for every other. */
enum {
    TABLE_FROM = 12,
    DEAD_PUBLISHERS = 8 /* that are still asked for it */
};

/* A launcher may answer "not found" for a rank that has not published yet. */
static const int64_t ASK_AGAIN = 20 * BH_MILLISECOND;

/* After a failure no fence tells when the directory is there, so a rank waits for it this long, and
 * a millisecond more for each rank. */
static const int64_t TABLE_PATIENCE = 5 * BH_SECOND;

struct get {
    pmix_proc_t process; /* PMIx reads it until it calls back */
    atomic_bool is_outstanding;
};

static struct {
    pmix_proc_t self;
    int64_t deadline, table_deadline;
    atomic_uint events; /* counts callbacks; the thread in MPI_Init sleeps on it */
    int fences_begun;
    atomic_int fences_done;
    pmix_info_t fence_options[2]; /* without and with the collection of data */
    struct get *gets;             /* of each rank's address */
    struct get *table_gets;       /* of the directory, from each rank that was to publish it */
    atomic_int gets_outstanding;
    atomic_bool foreign_version, table_answered, has_table;
    atomic_int unfilled_file; /* the node's directory file, at its leader; else 0 */
} modex;

static void signal_event(void)
{
    modex.events++;
    bh_futex_wake_all(&modex.events);
}

static void on_fence(pmix_status_t status BH_UNUSED, void *number)
{
    modex.fences_done = BH_MAX(modex.fences_done, (int)(intptr_t)number);
    signal_event();
}

static void on_address(pmix_status_t status, pmix_value_t *value, void *argument)
{
    const struct bh_peer *peer = argument;

    bh_trace(BH_LOG_PMIX, "the address of rank %d is answered with status %d", peer->rank, status);
    if (status == PMIX_SUCCESS && value != NULL && value->type == PMIX_BYTE_OBJECT &&
        bh_peer_add(value->data.bo.bytes, value->data.bo.size) != peer)
        modex.foreign_version = true;
    modex.gets[peer->rank].is_outstanding = false;
    if (--modex.gets_outstanding == 0 || bh_pmix_has_lost_a_rank())
        signal_event();
}

/* Sleeps until `events` has moved on from `seen`, or for `longest`. */
static int await_event(unsigned seen, int64_t longest)
{
    int64_t left = modex.deadline - bh_now();

    if (modex.foreign_version)
        return bh_error(MPI_ERR_OTHER, "the ranks run different releases of Bulkhead");
    if (!bh_pmix_is_connected())
        return bh_error(MPI_ERR_OTHER, "the launcher went away during start-up");
    if (left <= 0)
        return bh_error(MPI_ERR_OTHER,
                        "not all ranks reached MPI_Init within %g s; if they are only slow, raise "
                        "BULKHEAD_STARTUP_TIMEOUT",
                        (double)bh_settings.startup_timeout / BH_SECOND);
    bh_futex_wait(&modex.events, seen, BH_MIN(left, longest));
    return MPI_SUCCESS;
}

static int subscribe(void)
{
    int error = bh_pmix_subscribe(signal_event);

    for (unsigned seen = modex.events; error == MPI_SUCCESS && !bh_pmix_is_subscribed();
         seen = modex.events)
        error = await_event(seen, BH_SECOND);
    return error;
}

static int publish(const char *key, const void *bytes, size_t size)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)bytes, size}};
    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, key, &value);

    if (status == PMIX_SUCCESS)
        status = PMIx_Commit();
    return status == PMIX_SUCCESS ? MPI_SUCCESS
                                  : bh_pmix_error("publish this rank's address", status);
}

/* After a failure a fence may never end, and nothing rests on it but speed and tidiness. */
static int fence(bool collect)
{
    /* PMIx 4's server can finish a fence within one node twice, and crash, if ranks die in it. One
     * that names a job elsewhere goes to the launcher, once; ours ignores that name. */
    pmix_proc_t members[2] = {modex.self, {"bulkhead.elsewhere", PMIX_RANK_WILDCARD}};
    bool is_ours = bh_pmix_is_local_launcher(modex.self.nspace);
    pmix_status_t status;
    int error = MPI_SUCCESS;

    if (bh_pmix_has_lost_a_rank())
        return MPI_SUCCESS;
    PMIx_Info_load(&modex.fence_options[collect], PMIX_COLLECT_DATA, &collect, PMIX_BOOL);
    members[0].rank = PMIX_RANK_WILDCARD;
    status = PMIx_Fence_nb(members, is_ours ? 2 : 1, &modex.fence_options[collect], 1, on_fence,
                           (void *)(intptr_t)++modex.fences_begun);
    bh_trace(BH_LOG_PMIX, "fence %d begun, status %d", modex.fences_begun, status);
    if (status == PMIX_OPERATION_SUCCEEDED)
        return MPI_SUCCESS;
    if (status != PMIX_SUCCESS)
        return bh_pmix_error("synchronize the ranks", status);
    for (unsigned seen = modex.events;
         error == MPI_SUCCESS && modex.fences_done < modex.fences_begun &&
         !bh_pmix_has_lost_a_rank();
         seen = modex.events)
        error = await_event(seen, BH_SECOND);
    return error;
}

/* False if that get is outstanding already. */
static bool begin_get(struct get *get, int rank)
{
    if (atomic_exchange(&get->is_outstanding, true))
        return false;
    get->process = modex.self;
    get->process.rank = (pmix_rank_t)rank;
    return true;
}

/* Returns how many of the ranks [first, end) are still neither known nor failed; with `ask`, asks
 * for their addresses. */
static int count_missing(int first, int end, bool ask)
{
    int missing = 0;

    for (int rank = first; rank < end; rank++) {
        struct bh_span known = bh_peer_span_at(rank);
        struct bh_peer *peer = known.node != 0 ? NULL : bh_peer_at(rank);

        rank = known.end - 1;
        if (peer == NULL || peer->address != NULL || peer->dead)
            continue;
        missing++;
        if (!ask || !begin_get(&modex.gets[rank], rank))
            continue;
        modex.gets_outstanding++;
        if (PMIx_Get_nb(&modex.gets[rank].process, ADDRESS_KEY, NULL, 0, on_address, peer) !=
            PMIX_SUCCESS)
            on_address(PMIX_ERROR, NULL, peer);
    }
    return missing;
}

static int fetch_addresses(int first, int end)
{
    int64_t next_asking = 0;
    int error = MPI_SUCCESS;

    while (error == MPI_SUCCESS) {
        unsigned seen = modex.events;
        bool ask = bh_now() >= next_asking;

        if (count_missing(first, end, ask) == 0)
            break;
        if (ask)
            next_asking = bh_now() + ASK_AGAIN;
        error = await_event(seen, ASK_AGAIN);
    }
    return error;
}

/* Has the peer table use the directory, from the node's file if this rank is the one to fill it. */
static void take_table(const void *bytes, size_t size)
{
    int file = atomic_exchange(&modex.unfilled_file, 0);
    void *copy;

    if (file != 0) {
        bh_directory_file_seal(file, bytes, size);
        modex.has_table = bh_directory_file_use(file);
    }
    if (modex.has_table || size == 0)
        return;
    copy = bh_memdup(bytes, size);
    modex.has_table = bh_peers_use_directory(copy, size);
    if (!modex.has_table)
        free(copy);
}

static int publish_table(void)
{
    int error = fetch_addresses(0, bh_job.size);
    const struct bh_address **addresses;
    struct bh_directory *table;
    size_t size;

    if (error != MPI_SUCCESS)
        return error;
    addresses = bh_alloc((size_t)bh_job.size * sizeof(struct bh_address *));
    for (int rank = 0; rank < bh_job.size; rank++)
        addresses[rank] = bh_peer_address_at(rank);
    table = bh_directory_pack(addresses, bh_job.number, bh_job.size, &size);
    take_table(table, size);
    error = publish(TABLE_KEY, table, size);
    free(table);
    free((void *)addresses);
    return error;
}

static void on_table(pmix_status_t status, pmix_value_t *value, void *argument)
{
    struct get *get = argument;

    if (status == PMIX_SUCCESS && value != NULL && value->type == PMIX_BYTE_OBJECT)
        take_table(value->data.bo.bytes, value->data.bo.size);
    modex.table_answered = true;
    get->is_outstanding = false;
    signal_event();
}

static void ask_for_table(int publisher)
{
    struct get *get = &modex.table_gets[publisher];

    if (begin_get(get, publisher) &&
        PMIx_Get_nb(&get->process, TABLE_KEY, NULL, 0, on_table, get) != PMIX_SUCCESS)
        on_table(PMIX_ERROR, NULL, get);
}

static bool table_is_overdue(void)
{
    if (!bh_pmix_has_lost_a_rank())
        return modex.table_answered;
    if (modex.table_deadline == 0)
        modex.table_deadline = bh_now() + TABLE_PATIENCE + bh_job.size * BH_MILLISECOND;
    return bh_now() >
           BH_MIN(modex.table_deadline, modex.deadline - bh_settings.startup_timeout / 2);
}

/* From the lowest living rank, which may turn out to be this one. That publishes none if it has had
 * one from a rank that has died since. */
static int fetch_table(void)
{
    int64_t next_asking = 0;
    int error = MPI_SUCCESS, publisher = 0;

    for (unsigned seen = modex.events;
         error == MPI_SUCCESS && !modex.has_table && !table_is_overdue(); seen = modex.events) {
        while (bh_peer_at(publisher)->dead)
            publisher++;
        if (publisher == bh_job.rank)
            return publish_table();
        if (bh_now() >= next_asking) {
            for (int rank = BH_MAX(publisher - DEAD_PUBLISHERS, 0); rank <= publisher; rank++)
                ask_for_table(rank);
            next_asking = bh_now() + ASK_AGAIN;
        }
        error = await_event(seen, ASK_AGAIN);
    }
    return error;
}

static int map_table_of(int leader)
{
    int error = fetch_addresses(leader, leader + 1);
    const struct bh_address *address = bh_peer_address_at(leader);
    int file = address != NULL ? bh_directory_file_open(address) : -1;

    if (file < 0)
        return error;
    while (error == MPI_SUCCESS && !bh_directory_file_is_sealed(file) &&
           !bh_peer_at(leader)->dead && !table_is_overdue())
        error = await_event(modex.events, BH_MILLISECOND);
    modex.has_table = bh_directory_file_use(file);
    close(file);
    return error;
}

/* The first rank publishes a directory of all addresses, which each node's leader shares with the
 * others. That is only a short cut: whatever it does not bring is fetched afterwards. */
static int share_table(void)
{
    int leader = bh_job.node_leader, error = bh_job.rank == 0 ? publish_table() : MPI_SUCCESS;
    bool is_leaders = false;

    if (error == MPI_SUCCESS)
        error = fence(true);
    if (error == MPI_SUCCESS && !modex.has_table && leader >= 0 && leader < bh_job.rank) {
        error = map_table_of(leader);
        is_leaders = modex.has_table;
    }
    if (error == MPI_SUCCESS && !modex.has_table)
        error = fetch_table();
    take_table(NULL, 0);
    bh_debug(BH_LOG_PMIX, "rank %d has %s directory", bh_job.rank,
             !modex.has_table ? "no"
             : is_leaders     ? "its leader's"
                              : "the");
    return error;
}

void bh_pmix_modex_prepare(struct bh_address *self)
{
    if (bh_job.size >= TABLE_FROM && bh_job.node_leader == bh_job.rank)
        bh_directory_file_create(self);
    modex.unfilled_file = self->directory_fd;
}

int bh_pmix_modex(int (*check_routes)(void))
{
    int error;

    if (!bh_pmix_is_connected())
        return MPI_SUCCESS;
    PMIX_LOAD_PROCID(&modex.self, bh_job.name, (pmix_rank_t)bh_job.rank);
    /* Only the pages of those that are made cost memory. */
    modex.gets = bh_alloc((size_t)bh_job.size * sizeof *modex.gets);
    modex.table_gets = bh_alloc((size_t)bh_job.size * sizeof *modex.table_gets);
    modex.deadline =
        bh_settings.startup_timeout == 0 ? INT64_MAX : bh_now() + bh_settings.startup_timeout;
    error = subscribe();
    if (error == MPI_SUCCESS)
        error = publish(ADDRESS_KEY, bh_self->address, bh_address_size(bh_self->address));
    if (error == MPI_SUCCESS)
        error = fence(true);
    if (error == MPI_SUCCESS && bh_job.size >= TABLE_FROM)
        error = share_table();
    if (error == MPI_SUCCESS)
        error = fetch_addresses(0, bh_job.size);
    if (error == MPI_SUCCESS)
        error = check_routes();
    /* So that no rank is suspected, or loses a peer's data, while it still fetches. */
    if (error == MPI_SUCCESS)
        error = fence(false);
    if (bh_self->address->directory_fd != 0)
        close(bh_self->address->directory_fd);
    bh_trace(BH_LOG_PMIX, "modex ended, error class %d", error);
    /* Slurm ends the whole step when a rank dies that is still connected. */
    if (error == MPI_SUCCESS && strncmp(modex.self.nspace, "slurm.", strlen("slurm.")) == 0)
        bh_pmix_fini();
    return error;
}
