/* The calls that are always thread-safe, from several threads: before MPI_Init, beside it, beside a
 * main thread that makes other calls, beside MPI_Finalize and after it.
 * Usage: anytime funneled|multiple */
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum {
    THREADS = 3,
    ROUNDS = 1000,
    LIVE_OBJECTS = 8
};

static struct worker {
    pthread_t thread;
    char key[32];
    /* Only the main thread may create one, and only while MPI runs. */
    MPI_Errhandler errhandlers[ROUNDS];
    bool raises_errors;
} workers[THREADS];

static MPI_Info shared_info;
static atomic_int running_workers;
static _Thread_local int handler_calls;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    CHECK(*comm == MPI_COMM_SELF && *code != MPI_SUCCESS);
    handler_calls++;
}

static void check_value(MPI_Info info, const char *key, const char *expected)
{
    char value[MPI_MAX_INFO_VAL];
    int length = sizeof value, flag;

    CHECK_OK(MPI_Info_get_string(info, key, &length, value, &flag));
    CHECK(flag && strcmp(value, expected) == 0);
}

static void use_info_objects(const char *key, const char *text)
{
    MPI_Info infos[LIVE_OBJECTS];

    CHECK_OK(MPI_Info_dup(MPI_INFO_ENV, &infos[0]));
    CHECK_OK(MPI_Info_create_env(0, NULL, &infos[1]));
    check_value(infos[0], "mpi_initial_errhandler", "mpi_errors_are_fatal");
    CHECK_OK(MPI_Abi_get_info(&infos[2]));
    for (int i = 3; i < LIVE_OBJECTS; i++)
        CHECK_OK(MPI_Info_create(&infos[i]));
    for (int i = 0; i < LIVE_OBJECTS; i++)
        CHECK_OK(MPI_Info_set(infos[i], key, text));
    for (int i = 0; i < LIVE_OBJECTS; i++) {
        check_value(MPI_Info_fromint(MPI_Info_toint(infos[i])), key, text);
        CHECK_OK(MPI_Info_free(&infos[i]));
    }
    CHECK_OK(MPI_Info_set(shared_info, key, text));
    check_value(shared_info, key, text);
    CHECK_OK(MPI_Info_delete(shared_info, key));
}

static void use_error_codes(const char *text)
{
    char string[MPI_MAX_ERROR_STRING];
    int error_class, code, found, length;

    CHECK_OK(MPI_Add_error_class(&error_class));
    CHECK_OK(MPI_Add_error_code(error_class, &code));
    CHECK_OK(MPI_Add_error_string(code, text));
    CHECK(MPI_Error_class(code, &found) == MPI_SUCCESS && found == error_class);
    CHECK(MPI_Error_string(code, string, &length) == MPI_SUCCESS && strcmp(string, text) == 0);
    CHECK_OK(MPI_Remove_error_string(code));
    CHECK_OK(MPI_Remove_error_code(code));
    CHECK_OK(MPI_Remove_error_class(error_class));
}

static void ask_about_mpi(void)
{
    int finalized, initialized, number, subversion;

    CHECK_OK(MPI_Finalized(&finalized));
    CHECK_OK(MPI_Initialized(&initialized));
    CHECK(initialized || !finalized);
    CHECK_OK(MPI_Query_thread(&number));
    CHECK(MPI_Is_thread_main(&number) == MPI_SUCCESS && !number);
    CHECK(MPI_Get_version(&number, &subversion) == MPI_SUCCESS && number == MPI_VERSION);
}

/* The handler ran in this thread, and the error names this thread's call. */
static void check_raised(int error, int calls_before, const char *call)
{
    char string[MPI_MAX_ERROR_STRING];
    int length;

    CHECK_EQ(handler_calls, calls_before + 1);
    CHECK_OK(MPI_Error_string(error, string, &length));
    CHECK(strstr(string, call) != NULL);
}

static void *work(void *argument)
{
    struct worker *worker = argument;

    for (int round = 0; round < ROUNDS; round++) {
        int calls = handler_calls;
        char text[64];

        snprintf(text, sizeof text, "%s in round %d", worker->key, round);
        use_info_objects(worker->key, text);
        use_error_codes(text);
        ask_about_mpi();
        if (worker->errhandlers[round] != MPI_ERRHANDLER_NULL)
            CHECK_OK(MPI_Errhandler_free(&worker->errhandlers[round]));
        if (worker->raises_errors)
            check_raised(MPI_Info_delete(shared_info, "unset"), calls, "MPI_Info_delete");
    }
    running_workers--;
    return NULL;
}

static void start_workers(const char *phase, bool raise_errors)
{
    test_context("%s", phase);
    running_workers = THREADS;
    for (int i = 0; i < THREADS; i++) {
        workers[i].raises_errors = raise_errors;
        CHECK_EQ(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
}

static void join_workers(void)
{
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_join(workers[i].thread, NULL), 0);
}

/* Half are the workers' own, and half are references to the handler of MPI_COMM_SELF. */
static void hand_out_errhandlers(void)
{
    for (int i = 0; i < THREADS; i++) {
        for (int round = 0; round < ROUNDS; round += 2) {
            CHECK_OK(MPI_Comm_create_errhandler(count_error, &workers[i].errhandlers[round]));
            CHECK_OK(MPI_Comm_get_errhandler(MPI_COMM_SELF, &workers[i].errhandlers[round + 1]));
        }
    }
}

static int fail_deletion(MPI_Comm comm, int keyval, void *value, void *state)
{
    (void)comm, (void)keyval, (void)state;
    return *(int *)value;
}

/* Calls that touch what the workers do: handlers, hints, error codes and MPI_COMM_SELF. */
static void make_other_calls(int keyval, int code, MPI_Info hints)
{
    int calls = handler_calls;
    MPI_Errhandler errhandler;
    MPI_Comm comm;
    MPI_Info info;

    CHECK_OK(MPI_Comm_dup_with_info(MPI_COMM_SELF, hints, &comm));
    CHECK_OK(MPI_Comm_get_info(comm, &info));
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Comm_get_errhandler(comm, &errhandler));
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, errhandler));
    CHECK_OK(MPI_Errhandler_free(&errhandler));
    CHECK_OK(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Comm_set_attr(comm, keyval, &code));
    CHECK_EQ(MPI_Comm_free(&comm), code); /* it looks up the code's class */
    code = MPI_SUCCESS;
    CHECK_OK(MPI_Comm_free(&comm));
    check_raised(MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_SELF), calls, "MPI_Send");
}

static void run_beside_other_calls(MPI_Info hints)
{
    MPI_Errhandler errhandler;
    int keyval, code;

    CHECK_OK(MPI_Comm_create_errhandler(count_error, &errhandler));
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, errhandler));
    CHECK_OK(MPI_Errhandler_free(&errhandler));
    CHECK_OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, fail_deletion, &keyval, NULL));
    CHECK_OK(MPI_Add_error_code(MPI_ERR_OTHER, &code));
    hand_out_errhandlers();
    start_workers("beside other calls", true);
    do
        make_other_calls(keyval, code, hints);
    while (running_workers > 0);
    join_workers();
    CHECK_OK(MPI_Comm_free_keyval(&keyval));
}

int main(int argc, char **argv)
{
    bool multiple = argc == 2 && strcmp(argv[1], "multiple") == 0;
    int required = multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, provided;

    for (int i = 0; i < THREADS; i++) {
        snprintf(workers[i].key, sizeof workers[i].key, "thread%d", i);
        for (int round = 0; round < ROUNDS; round++)
            workers[i].errhandlers[round] = MPI_ERRHANDLER_NULL;
    }
    CHECK_OK(MPI_Info_create(&shared_info));
    start_workers("before MPI_Init", false);
    join_workers();

    start_workers("beside MPI_Init", false);
    CHECK_OK(MPI_Init_thread(&argc, &argv, required, &provided));
    CHECK_EQ(provided, required);
    join_workers();
    check_value(MPI_INFO_ENV, "maxprocs", "2");

    /* Only MPI_THREAD_MULTIPLE lets another call read an info object that the workers change. */
    run_beside_other_calls(multiple ? shared_info : MPI_INFO_ENV);

    hand_out_errhandlers();
    start_workers("beside MPI_Finalize", false);
    test_finalize();
    join_workers();

    start_workers("after MPI_Finalize", false);
    join_workers();
    CHECK_OK(MPI_Info_free(&shared_info));
    return 0;
}
