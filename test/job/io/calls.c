/* Pointers, representations, hints and errors of files. */
#include "fixture.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE

static int open_as(const char *name, int amode, MPI_File *file)
{
    return MPI_File_open(test_comm, fixture_path(name), amode, MPI_INFO_NULL, file);
}

static MPI_Offset position_of(MPI_File file, bool shared)
{
    MPI_Offset offset;

    CHECK_OK(shared ? MPI_File_get_position_shared(file, &offset)
                    : MPI_File_get_position(file, &offset));
    return offset;
}

static void pointers_follow_the_view(void)
{
    MPI_File file = fixture_open("pointers", NULL), again;
    MPI_Datatype type, etype;
    MPI_Offset offset;
    char datarep[MPI_MAX_DATAREP_STRING];

    CHECK_OK(MPI_File_preallocate(file, 70));
    CHECK_OK(MPI_File_preallocate(file, 10));
    CHECK_OK(MPI_Type_vector(2, 1, 3, MPI_INT, &type));
    CHECK_OK(MPI_File_set_view(file, 10, MPI_INT, fixture_commit(type), "native", MPI_INFO_NULL));
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_File_get_view(file, &offset, &etype, &type, datarep));
    CHECK(offset == 10 && etype == MPI_INT && strcmp(datarep, "native") == 0);
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_File_get_byte_offset(file, 3, &offset));
    CHECK_EQ(offset, 10 + 16 + 12);
    CHECK_OK(MPI_File_seek(file, -1, MPI_SEEK_END));
    CHECK_EQ(position_of(file, false), 6);
    CHECK_CLASS(MPI_File_seek(file, -7, MPI_SEEK_CUR), MPI_ERR_ARG);
    CHECK_OK(MPI_File_seek_shared(file, 2, MPI_SEEK_END));
    CHECK_OK(MPI_File_seek_shared(file, -4, MPI_SEEK_CUR));
    CHECK_EQ(position_of(file, true), 5);
    CHECK_OK(open_as("pointers", MPI_MODE_WRONLY | MPI_MODE_APPEND, &again));
    CHECK_EQ(position_of(again, false), 70);
    CHECK_EQ(position_of(again, true), 70);
    CHECK_OK(MPI_File_close(&again));
    CHECK_OK(MPI_File_close(&file));
}

/* The holder stays outside MPI until the others have written. */
static void shared_pointer_needs_no_call_of_its_holder(void)
{
    enum {
        EACH = 40
    };
    MPI_File file = fixture_open("shared", NULL);
    int total = EACH * (test_size - 1), *seen = test_alloc((size_t)total * sizeof(int)), *values;
    struct stat status = {0};
    size_t size;

    for (int i = 0; i < EACH && test_rank < test_size - 1; i++)
        CHECK_OK(MPI_File_write_shared(file, &(int){test_rank * EACH + i}, 1, MPI_INT, IGNORE));
    while (status.st_size < total * (off_t)sizeof(int) &&
           stat(fixture_path("shared"), &status) == 0)
        test_sleep(0.001);
    CHECK_OK(MPI_File_sync(file));
    CHECK_EQ(position_of(file, true), (size_t)total * sizeof(int));
    values = (void *)fixture_read("shared", &size);
    for (int i = 0; i < total; i++)
        CHECK_EQ(seen[values[i]]++, 0);
    free(values);
    free(seen);
    CHECK_OK(MPI_File_close(&file));
}

static void sequential_files_take_ordered_writes(void)
{
    MPI_File file;
    unsigned char *bytes;
    size_t size;

    CHECK_OK(open_as(
        "log", MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE,
        &file));
    CHECK_CLASS(MPI_File_write(file, "x", 1, MPI_CHAR, IGNORE), MPI_ERR_UNSUPPORTED_OPERATION);
    CHECK_OK(MPI_File_write_ordered(file, &"abbccc"[test_rank * (test_rank + 1) / 2], test_rank + 1,
                                    MPI_CHAR, IGNORE));
    CHECK_OK(MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "native",
                               MPI_INFO_NULL));
    CHECK_OK(MPI_File_write_ordered_begin(file, &"012"[test_rank], 1, MPI_CHAR));
    CHECK_CLASS(MPI_File_write_ordered_begin(file, "x", 1, MPI_CHAR), MPI_ERR_IO);
    CHECK_CLASS(MPI_File_read_all_end(file, NULL, IGNORE), MPI_ERR_IO);
    CHECK_OK(MPI_File_write_ordered_end(file, "", IGNORE));
    CHECK_OK(MPI_File_sync(file));
    bytes = fixture_read("log", &size);
    CHECK(strcmp((char *)bytes, "abbccc012") == 0);
    free(bytes);
    CHECK_OK(MPI_File_close(&file));
    CHECK(access(fixture_path("log"), F_OK) != 0);
}

static void external32_scales_the_view(void)
{
    MPI_File file = fixture_open("portable", NULL);
    long values[] = {test_rank, -2}, back[] = {7, 7, 7};
    MPI_Datatype type, three;
    MPI_Aint extent;
    MPI_Status status;
    unsigned char *bytes;
    size_t size;

    CHECK_OK(MPI_Type_create_subarray(1, &test_size, (int[]){1}, &test_rank, MPI_ORDER_C, MPI_LONG,
                                      &type));
    CHECK_OK(
        MPI_File_set_view(file, 0, MPI_LONG, fixture_commit(type), "external32", MPI_INFO_NULL));
    CHECK_OK(MPI_File_get_type_extent(file, type, &extent));
    CHECK_EQ(extent, 4 * test_size);
    CHECK_OK(MPI_File_write_all(file, values, 2, MPI_LONG, &status));
    CHECK_EQ(fixture_count(&status, MPI_LONG), 2);
    CHECK_OK(MPI_Type_contiguous(3, MPI_LONG, &three));
    CHECK_OK(MPI_File_read_at_all(file, 0, back, 1, fixture_commit(three), &status));
    CHECK_EQ(fixture_count(&status, three), 2);
    CHECK(back[0] == test_rank && back[1] == -2 && back[2] == 7);
    bytes = fixture_read("portable", &size);
    CHECK(size == 24 && memcmp(bytes, "\0\0\0\0\0\0\0\1\0\0\0\2\xff\xff\xff\xfe", 16) == 0);
    CHECK_CLASS(MPI_File_write(file, &(long){1L << 40}, 1, MPI_LONG, IGNORE), MPI_ERR_CONVERSION);
    free(bytes);
    CHECK_OK(MPI_Type_free(&three));
    CHECK_OK(MPI_Type_free(&type));
    CHECK_OK(MPI_File_close(&file));
}

static int convert_digits(void *memory, MPI_Datatype type, int count, void *bytes,
                          MPI_Offset position, bool writes)
{
    CHECK(type == MPI_INT);
    for (int i = 0, *values = (int *)memory + position; i < count; i++) {
        if (!writes)
            values[i] = ((char *)bytes)[i] - '0';
        else if (values[i] > 9)
            return MPI_ERR_ARG;
        else
            ((char *)bytes)[i] = (char)('0' + values[i]);
    }
    return MPI_SUCCESS;
}

static int read_digits(void *memory, MPI_Datatype type, int count, void *bytes, MPI_Offset position,
                       void *state)
{
    return convert_digits(memory, type, count, bytes, position, state != NULL);
}

static int write_digits(void *memory, MPI_Datatype type, int count, void *bytes,
                        MPI_Offset position, void *state)
{
    return convert_digits(memory, type, count, bytes, position, state == NULL);
}

static int extent_of_digit(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    *extent = 1;
    return type == MPI_INT && state == NULL ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static void the_application_may_convert(void)
{
    MPI_File file = fixture_open("digits", NULL);
    int back[4] = {0};
    MPI_Status status;

    CHECK_OK(MPI_Register_datarep("digits", read_digits, write_digits, extent_of_digit, NULL));
    CHECK_CLASS(MPI_Register_datarep("digits", NULL, NULL, extent_of_digit, NULL),
                MPI_ERR_DUP_DATAREP);
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "digit", MPI_INFO_NULL),
                MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "digits", MPI_INFO_NULL));
    CHECK_OK(MPI_File_write_ordered(file, &(int){7 + test_rank}, 1, MPI_INT, IGNORE));
    CHECK_OK(MPI_File_read_at_all(file, 0, back, 4, MPI_INT, &status));
    CHECK(fixture_count(&status, MPI_INT) == 3 && back[0] == 7 && back[2] == 9 && back[3] == 0);
    CHECK_CLASS(MPI_File_write(file, &(int){10}, 1, MPI_INT, IGNORE), MPI_ERR_CONVERSION);
    CHECK_OK(MPI_File_close(&file));
}

static void check_hint(MPI_File file, const char *key, const char *expected)
{
    char value[MPI_MAX_INFO_VAL + 1] = "";
    MPI_Info info;

    CHECK_OK(MPI_File_get_info(file, &info));
    CHECK_OK(MPI_Info_get_string(info, key, &(int){sizeof value}, value, &(int){0}));
    CHECK_OK(MPI_Info_free(&info));
    if (strcmp(value, expected) != 0)
        FAIL("%s is \"%s\", not \"%s\"", key, value, expected);
}

static void hints_show_what_is_used(void)
{
    MPI_File file = fixture_open(
        "hints", "cb_buffer_size=2m cb_nodes=99 file_perm=0600 collective_buffering=False "
                 "romio_cb_read=ENABLE striping_unit=wide");
    struct stat status;

    check_hint(file, "cb_buffer_size", "2097152");
    check_hint(file, "cb_nodes", "3");
    check_hint(file, "romio_cb_read", "enable");
    check_hint(file, "romio_cb_write", "disable");
    check_hint(file, "striping_unit", "");
    check_hint(file, "filename", fixture_path("hints"));
    CHECK(stat(fixture_path("hints"), &status) == 0 && (status.st_mode & 0777) == 0600);
    CHECK_OK(MPI_File_close(&file));
}

static void opening_names_the_path_and_the_cause(void)
{
    MPI_File file, first = fixture_open("taken", NULL);

    CHECK_MESSAGE(open_as("absent", MPI_MODE_RDONLY, &file), MPI_ERR_NO_SUCH_FILE,
                  "absent\": No such file");
    CHECK(file == MPI_FILE_NULL);
    CHECK_MESSAGE(open_as("taken", MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL, &file),
                  MPI_ERR_FILE_EXISTS, "taken\": File exists");
    CHECK_MESSAGE(open_as(test_rank == 1 ? "absent" : "taken", MPI_MODE_RDONLY, &file),
                  MPI_ERR_NO_SUCH_FILE, test_rank == 1 ? "absent" : "at rank 1");
    CHECK_CLASS(open_as(".", MPI_MODE_RDONLY, &file), MPI_ERR_BAD_FILE);
    CHECK_CLASS(open_as("taken", MPI_MODE_RDONLY | MPI_MODE_CREATE, &file), MPI_ERR_AMODE);
    CHECK_CLASS(open_as("taken", test_rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR, &file),
                MPI_ERR_NOT_SAME);
    CHECK_MESSAGE(MPI_File_delete(fixture_path("absent"), MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE,
                  "absent");
    CHECK_OK(open_as("taken", MPI_MODE_RDONLY, &file));
    CHECK_CLASS(MPI_File_write(file, "x", 1, MPI_CHAR, IGNORE), MPI_ERR_READ_ONLY);
    CHECK_OK(MPI_File_close(&file));
    CHECK_OK(MPI_File_close(&first));
}

static void bad_arguments_change_nothing(void)
{
    MPI_File file = fixture_open("arguments", NULL), stale = file;

    CHECK_CLASS(MPI_File_set_view(file, test_rank - 1, MPI_INT, MPI_INT, "native", MPI_INFO_NULL),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL),
                MPI_ERR_TYPE);
    CHECK_CLASS(MPI_File_set_size(file, test_rank), MPI_ERR_NOT_SAME);
    CHECK_OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
    CHECK_CLASS(MPI_File_write(file, "x", 1, MPI_CHAR, IGNORE), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_File_write_at(file, -1, &test_rank, 1, MPI_INT, IGNORE), MPI_ERR_ARG);
    CHECK_CLASS(MPI_File_write_at_all(file, INT64_MAX / 4, &test_rank, test_rank, MPI_INT, IGNORE),
                MPI_ERR_ARG);
    CHECK_EQ(position_of(file, false), 0);
    CHECK_OK(MPI_File_close(&file));
    CHECK_CLASS(MPI_File_sync(stale), MPI_ERR_FILE);
}

static void a_full_disk_fails_every_rank(void)
{
    char bytes[64] = {0};
    MPI_Request request;
    MPI_Status status;
    MPI_File file;

    CHECK_OK(MPI_File_open(test_comm, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    CHECK_MESSAGE(MPI_File_write(file, bytes, 8, MPI_BYTE, &status), MPI_ERR_NO_SPACE,
                  "\"/dev/full\": No space left");
    CHECK_EQ(fixture_count(&status, MPI_BYTE), 0);
    CHECK_OK(fixture_interleave(file, 8));
    CHECK_OK(MPI_File_iwrite_all(file, bytes, sizeof bytes, MPI_BYTE, &request));
    CHECK_CLASS(MPI_File_seek(file, 0, -1), MPI_ERR_ARG);
    CHECK_MESSAGE(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE, "\"/dev/full\": No space left");
    CHECK_OK(MPI_File_close(&file));
}

static void a_short_write_is_an_error(void)
{
    MPI_File file = fixture_open("short", NULL);
    struct rlimit old, limit;
    int error;

    CHECK(getrlimit(RLIMIT_FSIZE, &old) == 0);
    limit = (struct rlimit){1 << 30, old.rlim_max};
    signal(SIGXFSZ, SIG_IGN);
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
    error = MPI_File_write_at(file, (1 << 30) - 3, "12345678", 8, MPI_BYTE, IGNORE);
    CHECK(setrlimit(RLIMIT_FSIZE, &old) == 0);
    CHECK_MESSAGE(error, MPI_ERR_IO, "cannot write 5 bytes at offset 1073741824");
    CHECK_OK(MPI_File_close(&file));
}

static struct {
    MPI_File file;
    int calls;
} handled;

static void note_error(MPI_File *file, int *code, ...)
{
    handled.file = *file;
    handled.calls += *code != MPI_SUCCESS;
}

static void handlers_come_from_the_null_file(void)
{
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_File file;

    CHECK_OK(MPI_File_create_errhandler(note_error, &handler));
    CHECK_CLASS(MPI_Comm_set_errhandler(test_comm, handler), MPI_ERR_ERRHANDLER);
    CHECK_OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK_CLASS(open_as("absent", MPI_MODE_RDONLY, &file), MPI_ERR_NO_SUCH_FILE);
    CHECK(handled.calls == 1 && handled.file == MPI_FILE_NULL);
    file = fixture_open("handled", NULL);
    CHECK_OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_File_iread_at(file, -1, &handler, 1, MPI_BYTE, &request));
    CHECK_CLASS(MPI_Wait(&request, IGNORE), MPI_ERR_ARG);
    CHECK_OK(MPI_File_call_errhandler(file, MPI_ERR_IO));
    CHECK(handled.calls == 3 && handled.file == file);
    CHECK_OK(MPI_File_close(&file));
}

static void finalize_closes_what_is_open(void)
{
    CHECK(fixture_open("left-open", NULL) != MPI_FILE_NULL);
}

static const struct test_case cases[] = {
    TEST_CASE(pointers_follow_the_view),
    TEST_CASE(shared_pointer_needs_no_call_of_its_holder),
    TEST_CASE(sequential_files_take_ordered_writes),
    TEST_CASE(external32_scales_the_view),
    TEST_CASE(the_application_may_convert),
    TEST_CASE(hints_show_what_is_used),
    TEST_CASE(opening_names_the_path_and_the_cause),
    TEST_CASE(bad_arguments_change_nothing),
    TEST_CASE(a_full_disk_fails_every_rank),
    TEST_CASE(a_short_write_is_an_error),
    TEST_CASE(handlers_come_from_the_null_file),
    TEST_CASE(finalize_closes_what_is_open),
};
TEST_MAIN(cases)
