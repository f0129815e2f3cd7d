/* The tool information interface, before MPI_Init and after it. */
#include "check.h"

#include <string.h>

static MPI_T_pvar_session session;

static MPI_T_cvar_handle setting(const char *name)
{
    MPI_T_cvar_handle handle;
    int index, count;

    CHECK_OK(MPI_T_cvar_get_index(name, &index));
    CHECK_OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    CHECK_EQ(count, 4096);
    return handle;
}

static MPI_T_pvar_handle counter(const char *name, int var_class)
{
    MPI_T_pvar_handle handle;
    int index;

    CHECK_OK(MPI_T_pvar_get_index(name, var_class, &index));
    CHECK_OK(MPI_T_pvar_handle_alloc(session, index, &test_comm, &handle, &(int){0}));
    return handle;
}

static unsigned long long value_of(MPI_T_pvar_handle handle)
{
    unsigned long long value;

    CHECK_OK(MPI_T_pvar_read(session, handle, &value));
    return value;
}

/* Without credit, even a short send waits for its receive. */
static void a_written_setting_takes_effect(void)
{
    MPI_T_cvar_handle handle = setting("BULKHEAD_EAGER_BUDGET"), stale = handle;
    MPI_Request request;
    char text[4096];
    int flag;

    CHECK_OK(MPI_T_cvar_read(handle, text));
    CHECK(strcmp(text, "0") == 0);
    CHECK_EQ(MPI_T_cvar_write(handle, "4M"), MPI_T_ERR_CVAR_SET_NEVER);
    CHECK_OK(MPI_T_cvar_handle_free(&handle));
    CHECK_EQ(MPI_T_cvar_read(stale, text), MPI_T_ERR_INVALID_HANDLE);
    CHECK_OK(MPI_Isend("x", 1, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request));
    CHECK(MPI_Test(&request, &flag, MPI_STATUS_IGNORE) == MPI_SUCCESS && !flag);
    CHECK_OK(MPI_Recv(text, 1, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void counters_count_while_started(void)
{
    MPI_T_pvar_handle handle = counter("collectives", MPI_T_PVAR_CLASS_COUNTER);
    unsigned long long value;

    for (int i = 0; i < 5; i++) {
        if (i == 1)
            CHECK_OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
        if (i == 4)
            CHECK_OK(MPI_T_pvar_stop(session, handle));
        CHECK_OK(MPI_Barrier(test_comm));
    }
    CHECK_OK(MPI_T_pvar_readreset(session, handle, &value));
    CHECK(value == 3 && value_of(handle) == 0);
}

static void categories_list_the_variables(void)
{
    int index, count, in_category, length = 4, indices[2] = {-1, -1};
    char name[4];

    CHECK_OK(MPI_T_category_get_index("counters", &index));
    CHECK_OK(MPI_T_category_get_info(index, name, &length, NULL, NULL, NULL, &in_category, NULL));
    CHECK_OK(MPI_T_pvar_get_num(&count));
    CHECK(strcmp(name, "cou") == 0 && length == 4 && count == in_category);
    CHECK_OK(MPI_T_category_get_pvars(index, 1, indices));
    CHECK(indices[0] == 0 && indices[1] == -1);
    CHECK_EQ(MPI_T_category_get_pvars(99, 1, indices), MPI_T_ERR_INVALID_INDEX);
    CHECK(MPI_T_event_get_num(&count) == MPI_SUCCESS && count == 0);
}

static void a_level_shows_a_failure(void)
{
    MPI_T_pvar_handle handle = counter("failed_processes", MPI_T_PVAR_CLASS_LEVEL);

    CHECK_EQ(MPI_T_pvar_start(session, handle), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQ(value_of(handle), 0);
    MPI_Barrier(test_comm);
    if (test_rank == 1)
        test_die();
    test_await_death(test_comm, 1);
    CHECK_EQ(value_of(handle), 1);
    CHECK_OK(MPIX_Comm_failure_ack(test_comm));
}

int main(int argc, char **argv)
{
    MPI_T_cvar_handle handle;
    int number;

    CHECK_EQ(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    CHECK_OK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &number));
    CHECK_OK(MPI_T_pvar_session_create(&session));
    handle = setting("BULKHEAD_EAGER_BUDGET");
    CHECK_OK(MPI_T_cvar_write(handle, "0"));
    CHECK_EQ(MPI_T_cvar_write(handle, "plenty"), MPI_T_ERR_INVALID);
    test_init(&argc, &argv);
    a_written_setting_takes_effect();
    counters_count_while_started();
    categories_list_the_variables();
    a_level_shows_a_failure();
    test_finalize();
    CHECK_OK(MPI_T_pvar_session_free(&session));
    CHECK_OK(MPI_T_finalize());
    CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}
