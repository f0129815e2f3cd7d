#include "bindings/fortran/fortran.h"

#include <string.h>

static size_t trimmed_length(const char *text, size_t length)
{
    while (length > 0 && text[length - 1] == ' ')
        length--;
    return length;
}

/* `out` is zeroed, and has room for a terminator. */
static char *strip_into(char *out, const char *text, size_t length)
{
    length = trimmed_length(text, length);
    for (; length > 0 && *text == ' '; length--)
        text++;
    return memcpy(out, text, length);
}

char *bh_text_trimmed(const char *text, size_t length)
{
    return memcpy(bh_binding_alloc(length + 1, 1), text, trimmed_length(text, length));
}

char *bh_text_stripped(const char *text, size_t length)
{
    return strip_into(bh_binding_alloc(length + 1, 1), text, length);
}

/* No UTF-8 string has this byte. */
static const char unwritten[] = "\xff";

char *bh_text_room(size_t length, int limit)
{
    size_t size = limit > 0 && (size_t)limit > length ? (size_t)limit : length;

    /* Some outputs have their limit in the standard's text only. None is above this one. */
    return memcpy(bh_binding_alloc(size + MPI_MAX_INFO_VAL + 1, 1), unwritten, sizeof unwritten);
}

void bh_text_store(char *text, size_t length, char *room)
{
    if (strcmp(room, unwritten) != 0) {
        memset(text, ' ', length);
        memcpy(text, room, strnlen(room, length));
    }
    free(room);
}

static size_t list_size(size_t count, size_t length)
{
    return (count + 1) * sizeof(char *) + count * (length / sizeof(char *) + 1) * sizeof(char *);
}

/* Makes a NULL-terminated list in a zeroed block of list_size. */
static char **fill_list(void *block, const char *texts, size_t length, size_t step, size_t count)
{
    char **list = block, *next = (char *)(list + count + 1);

    for (size_t i = 0; i < count; i++, next += length + 1)
        list[i] = strip_into(next, texts + i * step, length);
    return list;
}

/* A blank argument ends them. */
static size_t count_arguments(const char *argv, size_t length, size_t step)
{
    size_t count = 0;

    while (trimmed_length(argv + count * step, length) > 0)
        count++;
    return count;
}

char **bh_text_list(const char *commands, size_t length, int count)
{
    if (count <= 0)
        return NULL;
    return fill_list(bh_binding_alloc(1, list_size((size_t)count, length)), commands, length,
                     length, (size_t)count);
}

char **bh_text_argv(const char *argv, size_t length, int count)
{
    if (count <= 0 || bh_is_argv_null(argv))
        return NULL;
    return bh_text_list(argv, length, (int)count_arguments(argv, length, length));
}

/* The first index is the command's, so one command's arguments lie `count` strings apart. */
char ***bh_text_argvs(const char *argvs, size_t length, int count)
{
    size_t step = (size_t)count * length, size = (size_t)count * sizeof(char **);
    char ***lists, *next;

    if (count <= 0 || bh_is_argv_null(argvs))
        return NULL;
    for (size_t i = 0; i < (size_t)count; i++)
        size += list_size(count_arguments(argvs + i * length, length, step), length);
    lists = bh_binding_alloc(1, size);
    next = (char *)(lists + count);
    for (size_t i = 0; i < (size_t)count; i++) {
        size_t arguments = count_arguments(argvs + i * length, length, step);

        lists[i] = fill_list(next, argvs + i * length, length, step, arguments);
        next += list_size(arguments, length);
    }
    return lists;
}

static int with_terminator(int length)
{
    return length > 0 && length < INT_MAX ? length + 1 : length;
}

int bh_fortran_info_get_string(MPI_Info info, const char *key, int *length, char *value, int *flag)
{
    int size = with_terminator(*length), error = MPI_Info_get_string(info, key, &size, value, flag);

    if (error == MPI_SUCCESS && *flag)
        *length = size - 1;
    return error;
}

int bh_fortran_session_get_nth_pset(MPI_Session session, MPI_Info info, int n, int *length,
                                    char *name)
{
    int size = with_terminator(*length);
    int error = MPI_Session_get_nth_pset(session, info, n, &size, name);

    if (error == MPI_SUCCESS && *length == 0)
        *length = size - 1;
    return error;
}
