/* Sessions before MPI_Init, beside it and after MPI_Finalize. Rank 1 dies before any communicator
 * exists if the argument is "death". */
#include "check.h"

#include <stdlib.h>
#include <string.h>

static MPI_Session start(const char *level)
{
    MPI_Session session;
    MPI_Info info;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "thread_level", level));
    CHECK_OK(MPI_Session_init(info, MPI_ERRORS_RETURN, &session));
    CHECK_OK(MPI_Info_free(&info));
    return session;
}

static int make_comm(MPI_Session session, const char *pset, MPI_Comm *comm)
{
    MPI_Group group;
    int error;

    CHECK_OK(MPI_Group_from_session_pset(session, pset, &group));
    error = MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_RETURN, comm);
    CHECK_OK(MPI_Group_free(&group));
    return error;
}

static int size_of(MPI_Session session, const char *pset)
{
    char text[16];
    MPI_Info info;

    CHECK_OK(MPI_Session_get_pset_info(session, pset, &info));
    CHECK_OK(MPI_Info_get_string(info, "mpi_size", &(int){sizeof text}, text, &(int){0}));
    CHECK_OK(MPI_Info_free(&info));
    return (int)strtol(text, NULL, 10);
}

static void count_survivors(MPI_Session session, int expected)
{
    MPI_Comm comm;
    int error, count;

    while ((error = make_comm(session, "bulkhead://SURVIVORS", &comm)) != MPI_SUCCESS)
        CHECK_CLASS(error, MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, comm));
    CHECK_EQ(count, expected);
    CHECK_OK(MPI_Comm_free(&comm));
}

static void buffer_serves_its_communicators(MPI_Session session)
{
    char buffer[MPI_BSEND_OVERHEAD + 4], text[4];
    MPI_Comm self;
    void *address;
    int size;

    CHECK_OK(make_comm(session, "mpi://self", &self));
    CHECK_CLASS(MPI_Bsend("abc", 4, MPI_CHAR, 0, 0, self), MPI_ERR_BUFFER);
    CHECK_OK(MPI_Session_attach_buffer(session, buffer, sizeof buffer));
    CHECK_OK(MPI_Bsend("abc", 4, MPI_CHAR, 0, 0, self));
    CHECK_OK(MPI_Recv(text, 4, MPI_CHAR, 0, 0, self, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Session_detach_buffer(session, &address, &size));
    CHECK(strcmp(text, "abc") == 0 && address == buffer && size == sizeof buffer);
    CHECK_OK(MPI_Comm_free(&self));
}

static MPI_Session handled;

static void note_error(MPI_Session *session, int *code, ...)
{
    handled = *code != MPI_SUCCESS ? *session : NULL;
}

static void errors_reach_the_handler(void)
{
    MPI_Errhandler handler;
    MPI_Session session;
    MPI_Group group;
    char name[5];
    int length = sizeof name;

    CHECK_OK(MPI_Session_create_errhandler(note_error, &handler));
    CHECK_CLASS(MPI_Session_init(MPI_INFO_NULL, handler, NULL), MPI_ERR_ARG);
    CHECK(handled == MPI_SESSION_NULL);
    CHECK_OK(MPI_Session_init(MPI_INFO_NULL, handler, &session));
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK_CLASS(MPI_Group_from_session_pset(session, "mpi://NOBODY", &group), MPI_ERR_ARG);
    CHECK(handled == session && group == MPI_GROUP_NULL);
    CHECK_OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, name));
    CHECK(strcmp(name, "mpi:") == 0 && length == sizeof "mpi://WORLD");
    CHECK_OK(MPI_Session_finalize(&session));
}

static int die_or_count(MPI_Session session, bool has_death)
{
    MPI_Group group;
    MPI_Comm comm;
    int rank, size = size_of(session, "mpi://WORLD");

    CHECK_OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
    CHECK_OK(MPI_Group_rank(group, &rank));
    CHECK_OK(MPI_Group_free(&group));
    CHECK_EQ(size_of(session, "bulkhead://NODE"), size);
    if (has_death && rank == 1)
        test_die();
    count_survivors(session, size - has_death);
    if (has_death)
        CHECK_CLASS(make_comm(session, "mpi://WORLD", &comm), MPIX_ERR_PROC_FAILED);
    return size - has_death;
}

int main(int argc, char **argv)
{
    MPI_Session session = start("MPI_THREAD_SINGLE");
    int survivors = die_or_count(session, argc > 1 && strcmp(argv[1], "death") == 0), flag;

    buffer_serves_its_communicators(session);
    CHECK_OK(MPI_Session_finalize(&session));
    CHECK(session == MPI_SESSION_NULL);
    errors_reach_the_handler();
    CHECK(MPI_Initialized(&flag) == MPI_SUCCESS && !flag);

    test_init(&argc, &argv);
    session = start("mpi_thread_multiple");
    CHECK_OK(MPIX_Comm_revoke(MPI_COMM_WORLD));
    count_survivors(session, survivors);
    CHECK_OK(MPI_Session_finalize(&session));
    test_finalize();
    CHECK(MPI_Finalized(&flag) == MPI_SUCCESS && flag);

    session = start("MPI_THREAD_FUNNELED");
    count_survivors(session, survivors);
    CHECK_OK(MPI_Session_finalize(&session));
    return 0;
}
