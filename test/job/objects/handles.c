/* Stale and made-up handles of communicators, requests and messages, and a request listed twice. */
#include "check.h"

/* More objects than a case has freed, so that one of them takes each freed slot. */
enum {
    REPLACEMENTS = 8
};

/* Small numbers, numbers beyond the table, and addresses: no object has any of these handles. */
static void for_each_made_up_handle(void (*check_rejected)(void *handle))
{
    static char memory[1024];
    void *const handles[] = {NULL,          (void *)4095, (void *)4096, (void *)0x7fffffff,
                             (void *)-4096, (void *)-1,   memory};

    for (size_t i = 0; i < TEST_COUNT_OF(handles); i++) {
        test_context("the handle %p", handles[i]);
        check_rejected(handles[i]);
    }
}

static void check_comm_rejected(void *handle)
{
    MPI_Comm comm = handle, made;
    int value = 0;

    CHECK_CLASS(MPI_Comm_size(comm, &value), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, comm), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Barrier(comm), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Comm_compare(test_comm, comm, &value), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Comm_dup(comm, &made), MPI_ERR_COMM);
    CHECK_CLASS(MPIX_Comm_revoke(comm), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Comm_free(&comm), MPI_ERR_COMM);
}

static void check_request_rejected(void *handle)
{
    MPI_Request request = handle, requests[2] = {MPI_REQUEST_NULL, handle};
    int flag;

    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Test(&request, &flag, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Start(&request), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Cancel(&request), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Request_free(&request), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Grequest_complete(request), MPI_ERR_REQUEST);
}

/* The standard has no error class for messages. */
static void check_message_rejected(void *handle)
{
    MPI_Message message = handle;
    MPI_Request request;
    int value;

    CHECK_CLASS(MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Imrecv(&value, 1, MPI_INT, &message, &request), MPI_ERR_REQUEST);
}

static MPI_Request start_receive(void)
{
    MPI_Request request;

    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, test_comm, &request));
    return request;
}

static MPI_Message match_message(void)
{
    MPI_Message message;

    CHECK_OK(MPI_Send(NULL, 0, MPI_INT, test_rank, 0, test_comm));
    CHECK_OK(MPI_Mprobe(test_rank, 0, test_comm, &message, MPI_STATUS_IGNORE));
    return message;
}

static void receive_message(MPI_Message message)
{
    CHECK_OK(MPI_Mrecv(NULL, 0, MPI_INT, &message, MPI_STATUS_IGNORE));
}

static void made_up_handles(void)
{
    for_each_made_up_handle(check_comm_rejected);
    for_each_made_up_handle(check_request_rejected);
    for_each_made_up_handle(check_message_rejected);
}

static void made_up_integers(void)
{
    static const int numbers[] = {0, -1, 4095, 8191, 1 << 20, INT32_MAX, INT32_MIN};

    for (size_t i = 0; i < TEST_COUNT_OF(numbers); i++) {
        test_context("the integer %d", numbers[i]);
        check_comm_rejected(MPI_Comm_fromint(numbers[i]));
        check_request_rejected(MPI_Request_fromint(numbers[i]));
        check_message_rejected(MPI_Message_fromint(numbers[i]));
    }
}

static void handles_of_another_kind(void)
{
    MPI_Message message = match_message();
    MPI_Request request = start_receive();
    MPI_Comm comm;

    CHECK_OK(MPI_Comm_dup(test_comm, &comm));
    check_comm_rejected(request);
    check_comm_rejected(MPI_Comm_fromint(MPI_Message_toint(message)));
    check_request_rejected(message);
    check_request_rejected(MPI_Request_fromint(MPI_Comm_toint(comm)));
    check_message_rejected(comm);
    check_message_rejected(MPI_Message_fromint(MPI_Request_toint(request)));
    receive_message(message);
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Comm_free(&comm));
}

/* An integer has no generation, so it is stale only until its slot is reused. */
static void stale_communicator(void)
{
    MPI_Comm comm, stale, replacements[REPLACEMENTS];
    bool reused = false;

    CHECK_OK(MPI_Comm_dup(test_comm, &comm));
    stale = comm;
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(comm)) == comm);
    CHECK_OK(MPI_Comm_free(&comm));
    check_comm_rejected(stale);
    check_comm_rejected(MPI_Comm_fromint(MPI_Comm_toint(stale)));
    for (int i = 0; i < REPLACEMENTS; i++) {
        CHECK_OK(MPI_Comm_dup(test_comm, &replacements[i]));
        reused |= MPI_Comm_toint(replacements[i]) == MPI_Comm_toint(stale);
    }
    CHECK(reused);
    check_comm_rejected(stale);
    for (int i = 0; i < REPLACEMENTS; i++)
        CHECK_OK(MPI_Comm_free(&replacements[i]));
}

static void freed_communicator_that_a_request_keeps(void)
{
    MPI_Comm comm, stale;
    MPI_Request request;

    CHECK_OK(MPI_Comm_dup(test_comm, &comm));
    stale = comm;
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, test_rank, 0, comm, &request));
    CHECK_OK(MPI_Comm_free(&comm));
    check_comm_rejected(stale);
    check_comm_rejected(MPI_Comm_fromint(MPI_Comm_toint(stale)));
    CHECK_OK(MPI_Cancel(&request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void stale_request(void)
{
    MPI_Request request = start_receive(), stale = request, replacements[REPLACEMENTS];
    bool reused = false;

    CHECK(MPI_Request_fromint(MPI_Request_toint(request)) == request);
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    check_request_rejected(stale);
    check_request_rejected(MPI_Request_fromint(MPI_Request_toint(stale)));
    for (int i = 0; i < REPLACEMENTS; i++) {
        replacements[i] = start_receive();
        reused |= MPI_Request_toint(replacements[i]) == MPI_Request_toint(stale);
    }
    CHECK(reused);
    check_request_rejected(stale);
    CHECK_OK(MPI_Waitall(REPLACEMENTS, replacements, MPI_STATUSES_IGNORE));
}

static void freed_request_that_is_still_active(void)
{
    MPI_Request request, stale;

    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, test_rank, 1, test_comm, &request));
    stale = request;
    CHECK_OK(MPI_Request_free(&request));
    check_request_rejected(stale);
    CHECK_OK(MPI_Ssend(NULL, 0, MPI_INT, test_rank, 1, test_comm));
}

static void stale_message(void)
{
    MPI_Message stale = match_message(), replacements[REPLACEMENTS];
    bool reused = false;

    CHECK(MPI_Message_fromint(MPI_Message_toint(stale)) == stale);
    receive_message(stale);
    check_message_rejected(stale);
    check_message_rejected(MPI_Message_fromint(MPI_Message_toint(stale)));
    for (int i = 0; i < REPLACEMENTS; i++) {
        replacements[i] = match_message();
        reused |= MPI_Message_toint(replacements[i]) == MPI_Message_toint(stale);
    }
    CHECK(reused);
    check_message_rejected(stale);
    for (int i = 0; i < REPLACEMENTS; i++)
        receive_message(replacements[i]);
}

static void request_listed_twice(void)
{
    MPI_Request a = start_receive(), b = start_receive();
    MPI_Request lists[][4] = {
        {a, a, b, MPI_REQUEST_NULL}, {b, MPI_REQUEST_NULL, a, b}, {MPI_REQUEST_NULL, b, a, a}};
    MPI_Request once[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, b, a};
    int number, indices[4];

    for (size_t i = 0; i < TEST_COUNT_OF(lists); i++) {
        test_context("list %zu", i);
        CHECK_CLASS(MPI_Waitall(4, lists[i], MPI_STATUSES_IGNORE), MPI_ERR_REQUEST);
        CHECK_CLASS(MPI_Testall(4, lists[i], &number, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST);
        CHECK_CLASS(MPI_Waitsome(4, lists[i], &number, indices, MPI_STATUSES_IGNORE),
                    MPI_ERR_REQUEST);
        CHECK_CLASS(MPI_Testsome(4, lists[i], &number, indices, MPI_STATUSES_IGNORE),
                    MPI_ERR_REQUEST);
        /* It completes nothing, so a repeat does no harm. */
        CHECK_OK(MPI_Request_get_status_all(4, lists[i], &number, MPI_STATUSES_IGNORE));
    }
    /* Neither was completed, and their places in earlier lists do not count. */
    CHECK_OK(MPI_Waitsome(4, once, &number, indices, MPI_STATUSES_IGNORE));
    CHECK_EQ(number, 2);
}

static void persistent_request_listed_twice(void)
{
    MPI_Request requests[2];

    CHECK_OK(MPI_Recv_init(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, test_comm, &requests[0]));
    requests[1] = requests[0];
    CHECK_OK(MPI_Start(&requests[0]));
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK_OK(MPI_Request_free(&requests[0]));
}

static const struct test_case cases[] = {
    TEST_CASE(made_up_handles),
    TEST_CASE(made_up_integers),
    TEST_CASE(handles_of_another_kind),
    TEST_CASE(stale_communicator),
    TEST_CASE(freed_communicator_that_a_request_keeps),
    TEST_CASE(stale_request),
    TEST_CASE(freed_request_that_is_still_active),
    TEST_CASE(stale_message),
    TEST_CASE(request_listed_twice),
    TEST_CASE(persistent_request_listed_twice),
};

TEST_MAIN(cases)
