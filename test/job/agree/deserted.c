/* Calls that only ranks in or past MPI_Finalize could complete must fail, and no others. With the
 * argument `death` those ranks are of this job, and one more has died. With `child` they are of a
 * spawned job, which ends; with `lingering-child`, one that stays in MPI_Finalize. */
#include "ulfm/scenario.h"

#include <string.h>

enum {
    WAITERS = 2,
    EARLY_TAG = 1
};

/* Each call has a communicator of its own, in which `gone` is the rank of a finalizing process. */
static int gone;
static MPI_Comm waiters;

static void receive(MPI_Comm comm)
{
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, gone, 0, comm, MPI_STATUS_IGNORE), REVOKED);
}

static void probe(MPI_Comm comm)
{
    CHECK_CLASS(MPI_Probe(gone, 0, comm, MPI_STATUS_IGNORE), REVOKED);
}

static void synchronous_send(MPI_Comm comm)
{
    CHECK_CLASS(MPI_Ssend(NULL, 0, MPI_INT, gone, 0, comm), REVOKED);
}

static void barrier(MPI_Comm comm)
{
    CHECK_CLASS(MPI_Barrier(comm), REVOKED);
}

/* Rank 1 is late with its message, and until then it is a possible sender. */
static void wait_for_any(MPI_Comm comm)
{
    MPI_Request requests[2];
    int index;

    if (test_rank == 1) {
        test_sleep(0.35);
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, waiters));
        return;
    }
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, gone, 0, comm, &requests[0]));
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, 1, 0, waiters, &requests[1]));
    CHECK_OK(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE));
    CHECK_EQ(index, 1);
    CHECK_CLASS(MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE), REVOKED);
}

static void agreements(MPI_Comm comm)
{
    MPI_Comm shrunk;
    MPI_Group failed;

    CHECK_CLASS(MPIX_Comm_agree(comm, &(int){1}), MPI_ERR_OTHER);
    CHECK_CLASS(MPIX_Comm_shrink(comm, &shrunk), MPI_ERR_OTHER);
    CHECK_CLASS(MPIX_Comm_agree_failed(comm, &failed), MPI_ERR_OTHER);
    CHECK(shrunk == MPI_COMM_NULL && failed == MPI_GROUP_EMPTY);
}

static void disconnect(MPI_Comm comm)
{
    CHECK_OK(MPI_Comm_disconnect(&comm));
}

static void what_was_sent_arrives(MPI_Comm comm)
{
    MPI_Request never;
    MPI_Status status;
    int is_canceled;

    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, gone, 0, comm, &never));
    CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, gone, EARLY_TAG, comm, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Cancel(&never));
    CHECK_OK(MPI_Wait(&never, &status));
    CHECK_OK(MPI_Test_cancelled(&status, &is_canceled));
    CHECK(is_canceled);
}

/* The last call: within a job, rank 1 has to be gone too. */
static void wildcard(MPI_Comm comm)
{
    if (test_rank == 0)
        CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE),
                    REVOKED);
}

static const struct {
    const char *name;
    void (*run)(MPI_Comm comm);
} calls[] = {{"receive", receive},
             {"probe", probe},
             {"synchronous send", synchronous_send},
             {"barrier", barrier},
             {"wait for any", wait_for_any},
             {"agreements", agreements},
             {"disconnect", disconnect},
             {"what was sent", what_was_sent_arrives},
             {"wildcard", wildcard}};

static void make_calls(MPI_Comm all, bool is_waiter)
{
    MPI_Comm comms[TEST_COUNT_OF(calls)];

    CHECK_OK(MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN));
    for (size_t i = 0; i < TEST_COUNT_OF(calls); i++) {
        CHECK_OK(MPI_Comm_dup(all, &comms[i]));
        for (int to = 0; to < WAITERS && !is_waiter && calls[i].run == what_was_sent_arrives; to++)
            CHECK_OK(MPI_Send(NULL, 0, MPI_INT, to, EARLY_TAG, comms[i]));
    }
    CHECK_OK(MPIX_Comm_agree(all, &(int){1}));
    for (size_t i = 0; i < TEST_COUNT_OF(calls) && is_waiter; i++) {
        test_context("%s", calls[i].name);
        calls[i].run(comms[i]);
    }
}

static void after_a_death(void)
{
    MPI_Comm survivors;

    lose(test_size - 1);
    CHECK_OK(MPIX_Comm_shrink(test_comm, &survivors));
    test_use_comm(survivors);
    gone = WAITERS;
    CHECK_OK(MPI_Comm_split(test_comm, test_rank < WAITERS, 0, &waiters));
    make_calls(test_comm, test_rank < WAITERS);
}

/* Rank 1 of a lingering child keeps its rank 0 in MPI_Finalize until the parents are done. */
static void between_jobs(char **argv, bool lingers)
{
    MPI_Comm other, first;

    CHECK_OK(MPI_Comm_get_parent(&other));

    bool is_parent = other == MPI_COMM_NULL;
    bool stays = lingers && !is_parent && test_rank == 1;

    if (is_parent)
        CHECK_OK(MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, test_comm, &other,
                                MPI_ERRCODES_IGNORE));
    CHECK_OK(MPI_Comm_split(other, stays ? MPI_UNDEFINED : 0, 0, &first));
    waiters = test_comm;
    if (stays)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE));
    else
        make_calls(first, is_parent);
    if (lingers && is_parent && test_rank == 0)
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 1, 0, other));
}

int main(int argc, char **argv)
{
    test_init(&argc, &argv);
    if (strcmp(argv[1], "death") == 0)
        after_a_death();
    else
        between_jobs(argv, strcmp(argv[1], "lingering-child") == 0);
    return test_finalize();
}
