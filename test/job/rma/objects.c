/* A window's local calls, and what bad arguments and misplaced calls get. */
#include "window.h"

static void check_says(int error, int class, const char *text)
{
    char message[MPI_MAX_ERROR_STRING];

    CHECK_CLASS(error, class);
    CHECK_OK(MPI_Error_string(error, message, &(int){0}));
    if (strstr(message, text) == NULL)
        FAIL("\"%s\" lacks \"%s\"", message, text);
}

static void *attribute(MPI_Win win, int key)
{
    void *value = NULL;
    int found = 0;

    CHECK_OK(MPI_Win_get_attr(win, key, &value, &found));
    CHECK(found);
    return value;
}

static void read_attributes(const struct window *window)
{
    static const int flavors[FLAVORS] = {MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_CREATE,
                                         MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_SHARED};
    bool is_dynamic = window->flavor == DYNAMIC;
    MPI_Group own, expected;
    int comparison;

    CHECK(attribute(window->win, MPI_WIN_BASE) == (is_dynamic ? MPI_BOTTOM : window->memory));
    CHECK_EQ(*(MPI_Aint *)attribute(window->win, MPI_WIN_SIZE), is_dynamic ? 0 : 24);
    CHECK_EQ(*(int *)attribute(window->win, MPI_WIN_DISP_UNIT), 1);
    CHECK_EQ(*(int *)attribute(window->win, MPI_WIN_CREATE_FLAVOR), flavors[window->flavor]);
    CHECK_EQ(*(int *)attribute(window->win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    CHECK_OK(MPI_Win_get_group(window->win, &own));
    CHECK_OK(MPI_Comm_group(test_comm, &expected));
    CHECK_OK(MPI_Group_compare(own, expected, &comparison));
    CHECK_EQ(comparison, MPI_IDENT);
    CHECK_OK(MPI_Group_free(&own));
    CHECK_OK(MPI_Group_free(&expected));
    CHECK(MPI_Win_fromint(MPI_Win_toint(window->win)) == window->win);
}

static void predefined_attributes(void)
{
    with_each_flavor(24, read_attributes);
}

static int count_deletion(MPI_Win win, int key, void *value, void *state)
{
    CHECK(win == *(MPI_Win *)state && key != MPI_KEYVAL_INVALID);
    ++*(int *)value;
    return MPI_SUCCESS;
}

static int handled;

static void handle(MPI_Win *win, int *error, ...)
{
    CHECK(*win != MPI_WIN_NULL);
    handled = *error;
}

static void names_attributes_and_handlers(void)
{
    struct window window = open_window(CREATED, 8);
    MPI_Win copy = window.win;
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Errhandler errhandler;
    int key, deletions = 0, length;

    CHECK_OK(MPI_Win_set_name(window.win, "halo  "));
    CHECK_OK(MPI_Win_get_name(window.win, name, &length));
    CHECK(strcmp(name, "halo") == 0 && length == 4);
    CHECK_OK(MPI_Win_create_keyval(MPI_WIN_DUP_FN, count_deletion, &key, &copy));
    check_says(MPI_Comm_set_attr(test_comm, key, NULL), MPI_ERR_KEYVAL, "windows");
    CHECK_OK(MPI_Win_set_attr(window.win, key, &deletions));
    CHECK_OK(MPI_Win_delete_attr(window.win, key));
    CHECK_OK(MPI_Win_set_attr(window.win, key, &deletions));
    CHECK(attribute(window.win, key) == &deletions);
    CHECK_OK(MPI_Win_free_keyval(&key));
    CHECK_OK(MPI_Win_create_errhandler(handle, &errhandler));
    CHECK_OK(MPI_Win_set_errhandler(window.win, errhandler));
    CHECK_OK(MPI_Errhandler_free(&errhandler));
    CHECK_CLASS(MPI_Win_unlock_all(window.win), MPI_ERR_RMA_SYNC);
    CHECK_EQ(handled, MPI_ERR_RMA_SYNC);
    close_window(&window);
    CHECK_EQ(deletions, 2);
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
    check_says(MPI_Win_fence(0, copy), MPI_ERR_WIN, "freed");
}

static void check_hint(MPI_Win win, const char *key, const char *expected)
{
    char value[64] = "";
    MPI_Info info;
    int found;

    CHECK_OK(MPI_Win_get_info(win, &info));
    CHECK_OK(MPI_Info_get_string(info, key, &(int){sizeof value}, value, &found));
    CHECK(expected == NULL ? !found : strcmp(value, expected) == 0);
    CHECK_OK(MPI_Info_free(&info));
}

static void hints(void)
{
    MPI_Errhandler errhandler;
    MPI_Info info;
    MPI_Win win;
    char *memory;

    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", "1048576"));
    CHECK_OK(MPI_Info_set(info, "alloc_shared_noncontig", "true"));
    CHECK_OK(MPI_Info_set(info, "no_locks", "true"));
    CHECK_OK(MPI_Info_set(info, "unknown", "1"));
    CHECK_OK(MPI_Win_allocate_shared(5, 1, info, test_comm, &memory, &win));
    CHECK_EQ((uintptr_t)memory % 1048576, 0);
    CHECK_OK(MPI_Win_get_errhandler(win, &errhandler));
    CHECK(errhandler == MPI_ERRORS_ARE_FATAL);
    check_hint(win, "no_locks", "true");
    check_hint(win, "accumulate_ordering", "rar,raw,war,waw");
    check_hint(win, "unknown", NULL);
    CHECK_OK(MPI_Info_set(info, "no_locks", "false"));
    CHECK_OK(MPI_Info_set(info, "alloc_shared_noncontig", "false"));
    CHECK_OK(MPI_Win_set_info(win, info));
    check_hint(win, "no_locks", "false");
    check_hint(win, "alloc_shared_noncontig", "true");
    CHECK_OK(MPI_Win_free(&win));
    CHECK_OK(MPI_Info_free(&info));
}

static void bad_constructors(void)
{
    MPI_Aint too_much = test_rank == 0 ? PTRDIFF_MAX : 8;
    MPI_Win win;
    char *memory;

    check_says(MPI_Win_allocate(-1, 1, MPI_INFO_NULL, test_comm, &memory, &win), MPI_ERR_SIZE,
               "size is -1");
    check_says(MPI_Win_create(&win, 8, 0, MPI_INFO_NULL, test_comm, &win), MPI_ERR_DISP,
               "disp_unit is 0");
    check_says(MPI_Win_create(NULL, 8, 1, MPI_INFO_NULL, test_comm, &win), MPI_ERR_BASE, "NULL");
    /* One rank's lack fails all, and leaves the communicator usable. */
    CHECK_CLASS(MPI_Win_allocate(too_much, 1, MPI_INFO_NULL, test_comm, &memory, &win),
                MPI_ERR_NO_MEM);
    CHECK(win == MPI_WIN_NULL);
    CHECK_OK(MPI_Barrier(test_comm));
}

static void never_called(void *in, void *inout, int *length, MPI_Datatype *type)
{
    FAIL("called on %p, %p, %d, %p", in, inout, *length, (void *)*type);
}

static void pass_bad_accesses(const struct window *window)
{
    int to = next_rank();
    MPI_Aint start = at(window, to, 0);
    int64_t data[3] = {1, 2, 3};
    MPI_Win win = window->win;
    MPI_Op own;

    CHECK_OK(MPI_Op_create(never_called, 1, &own));
    check_says(put_word(window, to, 0, data), MPI_ERR_RMA_SYNC, "no epoch is open");
    CHECK_OK(MPI_Win_lock_all(0, win));
    check_says(MPI_Put(data, 1, MPI_INT, test_size, 0, 1, MPI_INT, win), MPI_ERR_RANK,
               "target_rank");
    CHECK_CLASS(MPI_Put(data, 1, MPI_INT, to, start, -1, MPI_INT, win), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Put(NULL, 1, MPI_INT, to, start, 1, MPI_INT, win), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Get(data, 1, MPI_INT, to, start, 1, MPI_DATATYPE_NULL, win), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Put(data, 2, MPI_INT, to, start, 1, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Get(data, 1, MPI_INT, to, start, 2, MPI_INT, win), MPI_ERR_TRUNCATE);
    check_says(MPI_Accumulate(data, 1, MPI_INT, to, start, 1, MPI_INT, own, win), MPI_ERR_OP,
               "predefined");
    CHECK_CLASS(MPI_Accumulate(data, 1, MPI_INT, to, start, 1, MPI_INT, MPI_NO_OP, win),
                MPI_ERR_OP);
    check_says(MPI_Accumulate(data, 1, MPI_FLOAT, to, start, 1, MPI_FLOAT, MPI_BOR, win),
               MPI_ERR_OP, "MPI_FLOAT");
    CHECK_OK(MPI_Accumulate(data, 0, MPI_BYTE, to, start, 0, MPI_BYTE, MPI_SUM, win));
    check_says(MPI_Accumulate(data, 1, MPI_FLOAT, to, start, 1, MPI_INT, MPI_SUM, win),
               MPI_ERR_TYPE, "the origin holds MPI_FLOAT");
    CHECK_CLASS(MPI_Compare_and_swap(data, data, data + 1, MPI_DOUBLE, to, start, win),
                MPI_ERR_TYPE);
    if (window->flavor != DYNAMIC) {
        check_says(put_word(window, to, 9, data), MPI_ERR_RMA_RANGE, "bytes 9 to 16 of rank");
        CHECK_CLASS(MPI_Put(data, 1, MPI_INT, to, -4, 1, MPI_INT, win), MPI_ERR_DISP);
        CHECK_CLASS(MPI_Put(data, 1, MPI_INT, to, PTRDIFF_MAX, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
        CHECK_CLASS(MPI_Win_attach(win, data, 8), MPI_ERR_RMA_FLAVOR);
    }
    CHECK_OK(MPI_Win_unlock_all(win));
    fence(window);
    CHECK(own_word(window, 0) == 0 && own_word(window, 8) == 0);
    CHECK_OK(MPI_Op_free(&own));
}

static void bad_accesses(void)
{
    with_each_flavor(16, pass_bad_accesses);
}

static void misplaced_synchronization(void)
{
    struct window window = open_window(ALLOCATED, 8);
    MPI_Win win = window.win;
    int64_t value = 1;

    CHECK_CLASS(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_flush(0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_flush_local_all(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_lock(0, 0, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, -7, 0, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Win_fence(1, win), MPI_ERR_ASSERT);
    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win));
    check_says(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_ERR_RMA_SYNC, "already");
    check_says(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC, "call MPI_Win_unlock first");
    CHECK_CLASS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(put_word(&window, 1, 0, &value), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_unlock(0, win));
    fence(&window);
    CHECK_OK(put_word(&window, next_rank(), 0, &value));
    check_says(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC, "call MPI_Win_fence first");
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    CHECK_CLASS(put_word(&window, 0, 0, &value), MPI_ERR_RMA_SYNC);
    CHECK_EQ(own_word(&window, 0), 1);
    close_window(&window);
}

/* Words 0 and 1 are two regions that touch, word 2 is not attached, and word 3 is. */
static void attached_regions(void)
{
    struct window window = open_window(DYNAMIC, 32);
    int64_t data[3] = {1, 2, 3};
    int to = next_rank();
    MPI_Aint start = at(&window, to, 0);
    MPI_Win win = window.win;
    MPI_Datatype apart;
    MPI_Request request;

    check_says(MPI_Win_attach(win, window.memory + 8, 8), MPI_ERR_RMA_ATTACH, "overlap");
    CHECK_CLASS(MPI_Win_detach(win, window.memory + 8), MPI_ERR_BASE);
    CHECK_OK(MPI_Win_detach(win, window.memory));
    for (size_t i = 0; i < 3; i++)
        CHECK_OK(MPI_Win_attach(win, window.memory + (size_t[]){24, 0, 8}[i], 8));
    CHECK_OK(MPI_Type_vector(2, 1, 2, MPI_INT64_T, &apart));
    CHECK_OK(MPI_Type_commit(&apart));
    CHECK_OK(MPI_Barrier(test_comm));
    CHECK_OK(MPI_Win_lock_all(0, win));
    CHECK_OK(MPI_Put(data, 2, MPI_INT64_T, to, start, 2, MPI_INT64_T, win));
    CHECK_OK(MPI_Win_flush(to, win));
    CHECK_OK(MPI_Put(data + 1, 2, MPI_INT64_T, to, start + 8, 1, apart, win));
    CHECK_OK(MPI_Win_flush(to, win));
    CHECK_OK(MPI_Put(data + 1, 2, MPI_INT64_T, to, start, 1, apart, win));
    check_says(MPI_Win_flush(to, win), MPI_ERR_RMA_RANGE, "not attached");
    CHECK_OK(MPI_Rget(data, 3, MPI_INT64_T, to, start, 3, MPI_INT64_T, win, &request));
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Win_unlock_all(win), MPI_ERR_RMA_RANGE);
    fence(&window);
    for (size_t i = 0; i < 4; i++)
        CHECK_EQ(own_word(&window, 8 * i), ((int64_t[]){1, 2, 0, 3})[i]);
    CHECK_OK(MPI_Type_free(&apart));
    close_window(&window);
}

/* The error's reply comes first, and must not undo what the get's has confirmed. */
static void long_put_that_starts_out_of_range(void)
{
    static char data[20000];
    struct window window = open_window(DYNAMIC, sizeof data);
    int to = next_rank(), error;
    int64_t word;

    CHECK_OK(MPI_Win_lock_all(0, window.win));
    CHECK_OK(get_word(&window, to, 0, &word));
    CHECK_OK(MPI_Win_flush_local(to, window.win));
    CHECK_OK(MPI_Put(data, sizeof data, MPI_BYTE, to, at(&window, to, 0) - 8, sizeof data, MPI_BYTE,
                     window.win));
    for (int i = 0; i < 2; i++) /* the second follows the reply */
        CHECK_OK(MPI_Barrier(test_comm));
    error = CHECK_CLASS_EITHER(MPI_Win_flush_local(to, window.win), MPI_ERR_RMA_RANGE, MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_unlock_all(window.win),
                error == MPI_SUCCESS ? MPI_ERR_RMA_RANGE : MPI_SUCCESS);
    close_window(&window);
}

static void windows_leave_no_descriptors(void)
{
    int before = test_open_descriptors();

    for (int i = 0; i < 5; i++)
        with_each_flavor(8, fence);
    CHECK(test_open_descriptors() < before + 5);
}

/* With an access and its epoch still open. */
static void finalize_drops_a_window(void)
{
    static int64_t memory, value;
    MPI_Win win;

    CHECK_OK(MPI_Win_create(&memory, 8, 1, MPI_INFO_NULL, test_comm, &win));
    CHECK_OK(MPI_Win_lock_all(0, win));
    CHECK_OK(MPI_Get(&value, 1, MPI_INT64_T, next_rank(), 0, 1, MPI_INT64_T, win));
}

static const struct test_case cases[] = {
    TEST_CASE(predefined_attributes),
    TEST_CASE(names_attributes_and_handlers),
    TEST_CASE(hints),
    TEST_CASE(bad_constructors),
    TEST_CASE(bad_accesses),
    TEST_CASE(misplaced_synchronization),
    TEST_CASE(attached_regions),
    TEST_CASE(long_put_that_starts_out_of_range),
    TEST_CASE(windows_leave_no_descriptors),
    TEST_CASE(finalize_drops_a_window),
};
TEST_MAIN(cases)
