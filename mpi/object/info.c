/* The calls on info objects. Any thread may make them at any time; see bh_enter_info. */
#include "mpi/api/check.h"
#include "mpi/object/output.h"

#include <stdio.h>
#include <string.h>

static int check_key(const char *key)
{
    if (key == NULL || key[0] == '\0' || strlen(key) >= MPI_MAX_INFO_KEY)
        return bh_error(MPI_ERR_INFO_KEY, "key must have 1 to %d bytes", MPI_MAX_INFO_KEY - 1);
    return MPI_SUCCESS;
}

static int check_key_number(const struct bh_info *info, int n)
{
    if (n < 0 || n >= bh_info_count(info))
        return bh_error(MPI_ERR_ARG, "n is %d, but info has %d keys", n, bh_info_count(info));
    return MPI_SUCCESS;
}

static int info_free(struct bh_info *info, MPI_Info *handle)
{
    if (*handle == MPI_INFO_ENV)
        return bh_error(MPI_ERR_INFO, "MPI_INFO_ENV cannot be freed");
    bh_info_destroy(info);
    *handle = MPI_INFO_NULL;
    return MPI_SUCCESS;
}

static int info_set(struct bh_info *info, const char *key, const char *value)
{
    if (value == NULL || strlen(value) > MPI_MAX_INFO_VAL)
        return bh_error(MPI_ERR_INFO_VALUE, "value must be a string of up to %d bytes",
                        MPI_MAX_INFO_VAL);
    bh_info_set(info, key, value);
    return MPI_SUCCESS;
}

static int info_set_hex(struct bh_info *info, const char *key, const void *value, int size)
{
    char text[MPI_MAX_INFO_VAL + 1] = "";

    if (size < 0 || size > MPI_MAX_INFO_VAL / 2 || (value == NULL && size > 0))
        return bh_error(MPI_ERR_INFO_VALUE, "value must point to 0 to %d bytes",
                        MPI_MAX_INFO_VAL / 2);
    for (size_t i = 0; i < (size_t)size; i++)
        snprintf(text + 2 * i, 3, "%02X", ((const unsigned char *)value)[i]);
    bh_info_set(info, key, text);
    return MPI_SUCCESS;
}

static int info_delete(struct bh_info *info, const char *key)
{
    if (!bh_info_delete(info, key))
        return bh_error(MPI_ERR_INFO_NOKEY, "the key \"%s\" is not set", key);
    return MPI_SUCCESS;
}

/* `value` is checked only here, since it may be NULL when there is nothing to copy. */
static int copy_value(const char *text, char *value, size_t size)
{
    int error = bh_check_pointer(value, "value");

    if (error == MPI_SUCCESS)
        bh_copy_text(text, value, size);
    return error;
}

static int info_get_string(const struct bh_info *info, const char *key, int *buflen, char *value,
                           int *flag)
{
    const char *text = bh_info_get(info, key);
    int error = MPI_SUCCESS;

    *flag = text != NULL;
    if (buflen == NULL || *buflen < 0)
        return bh_error(MPI_ERR_ARG, "buflen is NULL or negative");
    if (text != NULL && *buflen > 0)
        error = copy_value(text, value, (size_t)*buflen);
    if (text != NULL && error == MPI_SUCCESS)
        *buflen = (int)strlen(text) + 1;
    return error;
}

static int info_get(const struct bh_info *info, const char *key, int valuelen, char *value,
                    int *flag)
{
    const char *text = bh_info_get(info, key);

    *flag = text != NULL;
    if (valuelen < 0)
        return bh_error(MPI_ERR_ARG, "valuelen is negative");
    return text != NULL ? copy_value(text, value, (size_t)valuelen + 1) : MPI_SUCCESS;
}

static int info_get_valuelen(const struct bh_info *info, const char *key, int *valuelen, int *flag)
{
    const char *text = bh_info_get(info, key);
    int error = text != NULL ? bh_check_pointer(valuelen, "valuelen") : MPI_SUCCESS;

    *flag = text != NULL;
    if (text != NULL && error == MPI_SUCCESS)
        *valuelen = (int)strlen(text);
    return error;
}

#include "mpi/object/info.inc"
