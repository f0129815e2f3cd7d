/* The classes and texts of error codes. Every code of the library's own is a class. */
#include "comm/object/errhandler.h"

#include "runtime/util/hash.h"
#include "runtime/util/log.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CLASS(name, text) [name] = #name ": " text

static const char *const texts[] = {
    CLASS(MPI_SUCCESS, "no error"),
    CLASS(MPI_ERR_BUFFER, "invalid buffer"),
    CLASS(MPI_ERR_COUNT, "invalid count"),
    CLASS(MPI_ERR_TYPE, "invalid datatype"),
    CLASS(MPI_ERR_TAG, "invalid tag"),
    CLASS(MPI_ERR_COMM, "invalid communicator"),
    CLASS(MPI_ERR_RANK, "invalid rank"),
    CLASS(MPI_ERR_REQUEST, "invalid request"),
    CLASS(MPI_ERR_ROOT, "invalid root"),
    CLASS(MPI_ERR_GROUP, "invalid group"),
    CLASS(MPI_ERR_OP, "invalid reduction operator"),
    CLASS(MPI_ERR_TOPOLOGY, "invalid topology"),
    CLASS(MPI_ERR_DIMS, "invalid dimensions"),
    CLASS(MPI_ERR_ARG, "invalid argument"),
    CLASS(MPI_ERR_UNKNOWN, "unknown error"),
    CLASS(MPI_ERR_TRUNCATE, "the message is longer than the buffer"),
    CLASS(MPI_ERR_OTHER, "error of no other class"),
    CLASS(MPI_ERR_INTERN, "internal error"),
    CLASS(MPI_ERR_PENDING, "the request has not completed"),
    CLASS(MPI_ERR_IN_STATUS, "the error codes are in the statuses"),
    CLASS(MPI_ERR_ACCESS, "permission denied"),
    CLASS(MPI_ERR_AMODE, "invalid access mode"),
    CLASS(MPI_ERR_ASSERT, "invalid assertion"),
    CLASS(MPI_ERR_BAD_FILE, "invalid file name"),
    CLASS(MPI_ERR_BASE, "invalid base address"),
    CLASS(MPI_ERR_CONVERSION, "a data conversion function failed"),
    CLASS(MPI_ERR_DISP, "invalid displacement"),
    CLASS(MPI_ERR_DUP_DATAREP, "the data representation is already registered"),
    CLASS(MPI_ERR_FILE_EXISTS, "the file exists"),
    CLASS(MPI_ERR_FILE_IN_USE, "the file is in use"),
    CLASS(MPI_ERR_FILE, "invalid file handle"),
    CLASS(MPI_ERR_INFO_KEY, "invalid info key"),
    CLASS(MPI_ERR_INFO_NOKEY, "the info key is not set"),
    CLASS(MPI_ERR_INFO_VALUE, "invalid info value"),
    CLASS(MPI_ERR_INFO, "invalid info object"),
    CLASS(MPI_ERR_IO, "input or output failed"),
    CLASS(MPI_ERR_KEYVAL, "invalid attribute key"),
    CLASS(MPI_ERR_LOCKTYPE, "invalid lock type"),
    CLASS(MPI_ERR_NAME, "the service name is not published"),
    CLASS(MPI_ERR_NO_MEM, "out of memory"),
    CLASS(MPI_ERR_NOT_SAME, "the processes disagree on an argument or on the order of calls"),
    CLASS(MPI_ERR_NO_SPACE, "out of space"),
    CLASS(MPI_ERR_NO_SUCH_FILE, "no such file"),
    CLASS(MPI_ERR_PORT, "invalid port name"),
    CLASS(MPI_ERR_QUOTA, "quota exceeded"),
    CLASS(MPI_ERR_READ_ONLY, "the file is read-only"),
    CLASS(MPI_ERR_RMA_ATTACH, "the memory cannot be attached"),
    CLASS(MPI_ERR_RMA_CONFLICT, "conflicting accesses to a window"),
    CLASS(MPI_ERR_RMA_RANGE, "the target is outside the window"),
    CLASS(MPI_ERR_RMA_SHARED, "the memory cannot be shared"),
    CLASS(MPI_ERR_RMA_SYNC, "wrong synchronization of a window"),
    CLASS(MPI_ERR_SERVICE, "invalid service name"),
    CLASS(MPI_ERR_SIZE, "invalid size"),
    CLASS(MPI_ERR_SPAWN, "the processes could not be spawned"),
    CLASS(MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"),
    CLASS(MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"),
    CLASS(MPI_ERR_WIN, "invalid window"),
    CLASS(MPI_ERR_RMA_FLAVOR, "wrong flavor of window"),
    CLASS(MPI_ERR_PROC_ABORTED, "a process has aborted"),
    CLASS(MPI_ERR_VALUE_TOO_LARGE, "the value does not fit its argument"),
    CLASS(MPI_ERR_SESSION, "invalid session"),
    CLASS(MPI_ERR_ERRHANDLER, "invalid error handler"),
    CLASS(MPI_ERR_ABI, "the ABI's setting cannot be changed"),
    CLASS(MPIX_ERR_PROC_FAILED, "a process has failed"),
    CLASS(MPIX_ERR_PROC_FAILED_PENDING, "a possible sender has failed; the receive stays posted"),
    CLASS(MPIX_ERR_REVOKED, "the communicator was revoked"),
    CLASS(BULKHEAD_ERR_DATA_LOST, "every copy of some checkpointed data is gone"),
    CLASS(BULKHEAD_ERR_NO_REPLACEMENT, "a lost rank cannot be replaced"),
};

/* A class of the application's is a code that is its own class. */
struct user_code {
    int code, error_class;
    int codes;  /* of a class: how many others belong to it */
    char *text; /* or NULL */
    UT_hash_handle hh;
};

int bh_last_error_class = MPI_ERR_LASTCODE;

/* It lives outside the instance, and so has no init or fini. */
static struct {
    pthread_mutex_t mutex; /* guards the rest, and writes to bh_last_error_class */
    struct user_code *user_codes;
    int last_code;
} state = {PTHREAD_MUTEX_INITIALIZER, NULL, MPI_ERR_LASTCODE};

static void lock(void)
{
    pthread_mutex_lock(&state.mutex);
}

/* Returns `result`. */
static int unlock(int result)
{
    pthread_mutex_unlock(&state.mutex);
    return result;
}

static const char *predefined_text(int code)
{
    if (code >= MPI_T_ERR_CANNOT_INIT && code <= MPI_T_ERR_PVAR_NO_ATOMIC)
        return "MPI_T_ERR: error in the tool information interface";
    if (code == MPI_ERR_LASTCODE)
        return "MPI_ERR_LASTCODE: the last predefined error code";
    return code >= 0 && (size_t)code < BH_COUNT_OF(texts) ? texts[code] : NULL;
}

static struct user_code *find(int code)
{
    struct user_code *entry;

    HASH_FIND_INT(state.user_codes, &code, entry);
    return entry;
}

static int class_of(int code)
{
    const struct user_code *entry = find(code);

    if (entry != NULL)
        return entry->error_class;
    return predefined_text(code) != NULL ? code : -1;
}

int bh_error_class(int code)
{
    if (predefined_text(code) != NULL)
        return code;
    lock();
    return unlock(class_of(code));
}

const char *bh_error_text(int code)
{
    /* Another thread may replace the application's string as soon as the mutex is free. */
    static _Thread_local char copy[MPI_MAX_ERROR_STRING];
    const char *text = predefined_text(code);
    const struct user_code *entry;

    if (text != NULL)
        return text;
    lock();
    entry = find(code);
    text = entry == NULL ? "unknown error code" : entry->text != NULL ? entry->text : "";
    snprintf(copy, sizeof copy, "%s", text);
    unlock(MPI_SUCCESS);
    return copy;
}

static int add(int error_class, int *code)
{
    struct user_code *entry;

    if (state.last_code == INT_MAX - 1)
        return bh_error(MPI_ERR_OTHER, "all error codes are used up");
    entry = bh_alloc(sizeof *entry);
    entry->code = *code = ++state.last_code;
    entry->error_class = error_class;
    HASH_ADD_INT(state.user_codes, code, entry);
    return MPI_SUCCESS;
}

static int add_class(int *error_class)
{
    int error = add(state.last_code + 1, error_class);

    if (error == MPI_SUCCESS)
        bh_last_error_class = *error_class;
    return error;
}

static int add_code(int error_class, int *code)
{
    struct user_code *owner = find(error_class);
    int error;

    if (error_class <= MPI_SUCCESS || class_of(error_class) != error_class)
        return bh_error(MPI_ERR_ARG, "%d is not an error class", error_class);
    error = add(error_class, code);
    if (error == MPI_SUCCESS && owner != NULL)
        owner->codes++;
    return error;
}

static int reject(int code, const char *noun)
{
    return bh_error(MPI_ERR_ARG, "%d is not an error %s that the program added", code, noun);
}

static int set_text(int code, const char *text)
{
    struct user_code *entry = find(code);

    if (entry == NULL)
        return reject(code, "code or class");
    if (strlen(text) >= MPI_MAX_ERROR_STRING)
        return bh_error(MPI_ERR_ARG, "string is longer than %d bytes", MPI_MAX_ERROR_STRING - 1);
    free(entry->text);
    entry->text = bh_strdup(text);
    return MPI_SUCCESS;
}

static int remove_text(int code)
{
    struct user_code *entry = find(code);

    if (entry == NULL)
        return reject(code, "code or class");
    if (entry->text == NULL)
        return bh_error(MPI_ERR_ARG, "error code %d has no string", code);
    free(entry->text);
    entry->text = NULL;
    return MPI_SUCCESS;
}

static int remove_entry(struct user_code *entry)
{
    if (entry->text != NULL)
        return bh_error(MPI_ERR_ARG, "%d still has a string; call MPI_Remove_error_string first",
                        entry->code);
    if (entry->codes > 0)
        return bh_error(MPI_ERR_ARG, "class %d still has codes; call MPI_Remove_error_code first",
                        entry->code);
    HASH_DEL(state.user_codes, entry);
    free(entry);
    return MPI_SUCCESS;
}

static int remove_code(int code)
{
    struct user_code *entry = find(code), *owner;
    int error;

    if (entry == NULL || entry->error_class == code)
        return reject(code, "code");
    owner = find(entry->error_class);
    error = remove_entry(entry);
    if (error == MPI_SUCCESS && owner != NULL)
        owner->codes--;
    return error;
}

static int remove_class(int error_class)
{
    struct user_code *entry = find(error_class);
    int highest = MPI_ERR_LASTCODE, error;

    if (entry == NULL || entry->error_class != error_class)
        return reject(error_class, "class");
    for (const struct user_code *other = state.user_codes; other != NULL; other = other->hh.next)
        if (other != entry)
            highest = BH_MAX(highest, other->error_class);
    error = remove_entry(entry);
    if (error == MPI_SUCCESS)
        bh_last_error_class = highest;
    return error;
}

int bh_error_add_class(int *error_class)
{
    lock();
    return unlock(add_class(error_class));
}

int bh_error_add_code(int error_class, int *code)
{
    lock();
    return unlock(add_code(error_class, code));
}

int bh_error_set_text(int code, const char *text)
{
    lock();
    return unlock(set_text(code, text));
}

int bh_error_remove_text(int code)
{
    lock();
    return unlock(remove_text(code));
}

int bh_error_remove_code(int code)
{
    lock();
    return unlock(remove_code(code));
}

int bh_error_remove_class(int error_class)
{
    lock();
    return unlock(remove_class(error_class));
}
