/* Info objects, errors, memory and the ABI's queries. */
#include "check.h"

#include <string.h>

static void check_value(MPI_Info info, const char *key, const char *expected)
{
    char value[MPI_MAX_INFO_VAL + 1];
    int length = sizeof value, flag;

    CHECK_OK(MPI_Info_get_string(info, key, &length, value, &flag));
    CHECK_EQ(flag, expected != NULL);
    CHECK(expected == NULL || (strcmp(value, expected) == 0 && length == (int)strlen(value) + 1));
}

static void info_objects(void)
{
    char text[MPI_MAX_INFO_VAL + 2] = {0};
    MPI_Info info, copy, stale;
    int number = 3, flag;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "a", "first"));
    CHECK_OK(MPI_Info_set(info, "b", ""));
    CHECK_OK(MPI_Info_set(info, "a", "second"));
    CHECK_OK(MPI_Info_dup(info, &copy));
    CHECK_OK(MPI_Info_delete(info, "a"));
    check_value(info, "a", NULL);
    check_value(info, "b", "");
    check_value(copy, "a", "second");
    CHECK_OK(MPI_Info_get_string(copy, "a", &number, text, &flag));
    CHECK(strcmp(text, "se") == 0 && number == 7);
    CHECK(MPI_Info_get_valuelen(copy, "a", &number, &flag) == MPI_SUCCESS && number == 6);
    CHECK(MPI_Info_get_nkeys(copy, &number) == MPI_SUCCESS && number == 2);
    CHECK(MPI_Info_get_nthkey(copy, 1, text) == MPI_SUCCESS && strcmp(text, "b") == 0);

    CHECK_CLASS(MPI_Info_get_nthkey(copy, 2, text), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Info_delete(info, "a"), MPI_ERR_INFO_NOKEY);
    memset(text, 'x', sizeof text - 1);
    CHECK_CLASS(MPI_Info_set(info, text, "a"), MPI_ERR_INFO_KEY);
    CHECK_CLASS(MPI_Info_set(info, "a", text), MPI_ERR_INFO_VALUE);
    stale = info;
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Info_free(&copy));
    CHECK_CLASS(MPI_Info_get_nkeys(stale, &number), MPI_ERR_INFO);
    CHECK_CLASS(MPI_Info_get_nkeys(MPI_INFO_NULL, &number), MPI_ERR_INFO);
}

static void the_environment_describes_the_job(void)
{
    MPI_Info info;
    int length, flag;

    check_value(MPI_INFO_ENV, "maxprocs", "2");
    check_value(MPI_INFO_ENV, "mpi_initial_errhandler", "mpi_errors_are_fatal");
    CHECK_OK(MPI_Info_create_env(0, NULL, &info));
    CHECK(MPI_Info_get_valuelen(info, "command", &length, &flag) == MPI_SUCCESS && flag);
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Get_hw_resource_info(&info));
    check_value(info, "hwloc://Machine", "true");
    CHECK_OK(MPI_Info_free(&info));
}

static void check_string(int code, const char *part)
{
    char text[MPI_MAX_ERROR_STRING];
    int length;

    CHECK_OK(MPI_Error_string(code, text, &length));
    if (strstr(text, part) == NULL || length != (int)strlen(text))
        FAIL("\"%s\" lacks \"%s\"", text, part);
}

static void every_class_has_a_string(void)
{
    int error_class;

    for (int code = 1; code <= MPI_ERR_ABI; code++) {
        CHECK_CLASS(code, code);
        check_string(code, "MPI_ERR_");
    }
    check_string(MPIX_ERR_PROC_FAILED_PENDING, "PROC_FAILED_PENDING");
    check_string(MPI_Comm_size(test_comm, NULL), "MPI_Comm_size: size is NULL");
    CHECK_CLASS(MPI_Error_class(-1, &error_class), MPI_ERR_ARG);
}

static void strings_give_the_call_and_the_cause(void)
{
    MPI_Request request;
    MPI_Status status;
    MPI_Comm comm;

    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    CHECK_OK(MPI_Comm_set_name(comm, "mine"));
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, 0, 0, comm, &request));
    CHECK_OK(MPIX_Comm_revoke(comm));
    check_string(MPI_Waitall(1, &request, &status),
                 "statuses: MPI_Waitall: MPIX_ERR_REVOKED: the communicator was revoked: no call");
    check_string(status.MPI_ERROR, "was revoked: MPI_Waitall: no call on mine reaches");
    CHECK_OK(MPI_Comm_free(&comm));
}

static void user_classes_and_codes(void)
{
    int error_class, code, flag, *last;

    CHECK_OK(MPI_Add_error_class(&error_class));
    CHECK_OK(MPI_Add_error_code(error_class, &code));
    CHECK_OK(MPI_Add_error_string(code, "100% diverged %s"));
    CHECK_CLASS(code, error_class);
    check_string(code, "100% diverged %s");
    CHECK_OK(MPI_Comm_get_attr(test_comm, MPI_LASTUSEDCODE, (void *)&last, &flag));
    CHECK(*last == error_class && error_class > MPI_ERR_LASTCODE);
    CHECK_CLASS(MPI_Add_error_string(MPI_ERR_RANK, "mine"), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Add_error_code(code, &flag), MPI_ERR_ARG);

    CHECK_CLASS(MPI_Remove_error_class(error_class), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_code(code), MPI_ERR_ARG);
    CHECK_OK(MPI_Remove_error_string(code));
    CHECK_OK(MPI_Remove_error_code(code));
    CHECK_OK(MPI_Remove_error_class(error_class));
    CHECK_CLASS(MPI_Error_class(code, &flag), MPI_ERR_ARG);
    CHECK_OK(MPI_Comm_get_attr(test_comm, MPI_LASTUSEDCODE, (void *)&last, &flag));
    CHECK_EQ(*last, MPI_ERR_LASTCODE);
}

static MPI_Comm handled_comm;
static int handled_code;

static void note_error(MPI_Comm *comm, int *code, ...)
{
    handled_comm = *comm;
    handled_code = *code;
}

static void check_handled(MPI_Comm comm, int code)
{
    CHECK(handled_comm == comm);
    CHECK_EQ(handled_code, code);
    handled_comm = MPI_COMM_NULL;
}

static MPI_Comm comm_with_handler(void)
{
    MPI_Errhandler errhandler, same;
    MPI_Comm parent, comm;

    CHECK_OK(MPI_Comm_dup(test_comm, &parent));
    CHECK_OK(MPI_Comm_create_errhandler(note_error, &errhandler));
    CHECK_OK(MPI_Comm_set_errhandler(parent, errhandler));
    CHECK_OK(MPI_Comm_dup(parent, &comm));
    CHECK_OK(MPI_Comm_get_errhandler(comm, &same));
    CHECK(same == errhandler);
    CHECK_OK(MPI_Errhandler_free(&same));
    CHECK_OK(MPI_Errhandler_free(&errhandler));
    CHECK_OK(MPI_Comm_free(&parent));
    return comm;
}

static void a_handler_outlives_its_handle(void)
{
    MPI_Comm comm = comm_with_handler();

    CHECK_OK(MPI_Comm_call_errhandler(comm, MPI_ERR_TAG));
    check_handled(comm, MPI_ERR_TAG);
    CHECK_CLASS(MPI_Comm_set_errhandler(comm, MPI_ERRHANDLER_NULL), MPI_ERR_ERRHANDLER);
    check_handled(comm, MPI_ERR_ERRHANDLER);
    CHECK_OK(MPI_Comm_free(&comm));
}

static void aligned_memory(void)
{
    MPI_Info info;
    void *memory;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536"));
    CHECK_OK(MPI_Alloc_mem(10, info, (void *)&memory));
    CHECK_EQ((uintptr_t)memory % 65536, 0);
    CHECK_OK(MPI_Free_mem(memory));
    CHECK_OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", "48"));
    CHECK_CLASS(MPI_Alloc_mem(10, info, (void *)&memory), MPI_ERR_INFO_VALUE);
    CHECK_CLASS(MPI_Alloc_mem(-1, MPI_INFO_NULL, (void *)&memory), MPI_ERR_SIZE);
    CHECK_OK(MPI_Info_free(&info));
}

static void the_abi_describes_itself(void)
{
    MPI_Info info;
    int major, minor, yes, no, flag;

    CHECK(MPI_Abi_get_version(&major, &minor) == MPI_SUCCESS && major == 1 && minor == 0);
    CHECK_OK(MPI_Abi_get_info(&info));
    check_value(info, "mpi_count_size", "8");
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Abi_get_fortran_info(&info));
    check_value(info, "mpi_integer_size", "4");
    CHECK_CLASS(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    CHECK_OK(MPI_Info_free(&info));
    CHECK_OK(MPI_Abi_get_fortran_booleans(sizeof yes, &yes, &no, &flag));
    CHECK(yes == 1 && no == 0 && flag);
}

static void handles_as_integers(void)
{
    MPI_Request request;
    MPI_Datatype type;
    int size;

    CHECK_EQ(MPI_Comm_toint(MPI_COMM_WORLD), 257);
    CHECK(MPI_Type_fromint(521) == MPI_INT && MPI_Win_fromint(272) == MPI_WIN_NULL);
    CHECK_OK(MPI_Type_dup(MPI_INT, &type));
    CHECK(MPI_Type_toint(type) >= 4096 && MPI_Type_fromint(MPI_Type_toint(type)) == type);
    CHECK_OK(MPI_Recv_init(NULL, 0, type, 0, 0, test_comm, &request));
    CHECK(MPI_Request_fromint(MPI_Request_toint(request)) == request);
    CHECK_OK(MPI_Request_free(&request));
    CHECK_OK(MPI_Type_free(&type));
    CHECK_CLASS(MPI_Type_size(MPI_Type_fromint(-7), &size), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Comm_size(MPI_Comm_fromint(123456), &size), MPI_ERR_COMM);
}

static void fortran_conversions(void)
{
    MPI_Status status = {.MPI_SOURCE = 3, .MPI_TAG = 4}, back;
    MPI_Fint fortran[MPI_F_STATUS_SIZE], comm = MPI_Comm_c2f(test_comm);

    CHECK(MPI_Comm_f2c(comm) == test_comm && MPI_Type_f2c(MPI_Type_c2f(MPI_INT)) == MPI_INT);
    CHECK_OK(MPI_Status_set_elements(&status, MPI_INT, 5));
    CHECK_OK(MPI_Status_c2f(&status, fortran));
    CHECK(fortran[MPI_F_SOURCE] == 3 && fortran[MPI_F_TAG] == 4);
    CHECK_OK(MPI_Status_f2c(fortran, &back));
    CHECK(memcmp(&back, &status, sizeof status) == 0);
}

/* What the standard allows before MPI_Init and after MPI_Finalize. */
static void calls_outside_the_job(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    static int first_keys;
    int major, minor, length, keys;
    MPI_Info info;

    CHECK(MPI_Get_version(&major, &minor) == MPI_SUCCESS && major == 5 && minor == 0);
    CHECK_OK(MPI_Get_library_version(version, &length));
    CHECK(strncmp(version, "Bulkhead ", 9) == 0);
    CHECK_OK(MPI_Info_dup(MPI_INFO_ENV, &info));
    CHECK_OK(MPI_Info_free(&info));
    check_string(MPI_ERR_ROOT, "MPI_ERR_ROOT");

    CHECK_OK(MPI_Info_create_env(0, NULL, &info));
    CHECK_OK(MPI_Info_get_nkeys(info, &keys));
    CHECK(first_keys == 0 || keys == first_keys);
    first_keys = keys;
    CHECK_OK(MPI_Info_free(&info));
}

static const struct test_case cases[] = {
    TEST_CASE(info_objects),
    TEST_CASE(the_environment_describes_the_job),
    TEST_CASE(every_class_has_a_string),
    TEST_CASE(strings_give_the_call_and_the_cause),
    TEST_CASE(user_classes_and_codes),
    TEST_CASE(a_handler_outlives_its_handle),
    TEST_CASE(aligned_memory),
    TEST_CASE(the_abi_describes_itself),
    TEST_CASE(handles_as_integers),
    TEST_CASE(fortran_conversions),
};

int main(int argc, char **argv)
{
    int status;

    calls_outside_the_job();
    status = test_main(argc, argv, cases, TEST_COUNT_OF(cases));
    calls_outside_the_job();
    return status;
}
