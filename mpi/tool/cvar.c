/* Control variables: the settings, each as the text that its environment variable would hold. */
#include "mpi/object/output.h"
#include "mpi/tool/tool.h"
#include "mpi/tool/variables.h"
#include "runtime/util/settings.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_TEXT = 4096
};

/* The row of the settings table. Other names of a setting are no variables. */
static size_t row_of(int index)
{
    size_t row = 0;

    for (; bh_setting_at(row) != NULL; row++)
        if (bh_setting_text(row) != NULL && index-- == 0)
            break;
    return row;
}

int bh_cvar_count(void)
{
    int count = 0;

    for (size_t row = 0; bh_setting_at(row) != NULL; row++)
        count += bh_setting_text(row) != NULL;
    return count;
}

static bool is_writable(void)
{
    return bh_job.phase == BH_JOB_UNINITIALIZED;
}

static int t_cvar_get_index(const char *name, int *index)
{
    for (int i = 0, count = bh_cvar_count(); i < count; i++) {
        if (strcmp(name, bh_setting_at(row_of(i))->name) == 0) {
            *index = i;
            return MPI_SUCCESS;
        }
    }
    return MPI_T_ERR_INVALID_NAME;
}

static int t_cvar_get_info(int index, char *name, int *name_len, int *verbosity,
                           MPI_Datatype *datatype, MPI_T_enum *enumtype, char *desc, int *desc_len,
                           int *bind, int *scope)
{
    const struct bh_setting_info *setting = bh_setting_at(row_of(index));

    bh_tool_put_string(setting->name, name, name_len);
    bh_tool_put_string(setting->meaning, desc, desc_len);
    bh_tool_put(MPI_T_VERBOSITY_USER_BASIC, verbosity);
    bh_tool_put(MPI_T_BIND_NO_OBJECT, bind);
    bh_tool_put(is_writable() ? MPI_T_SCOPE_ALL_EQ : MPI_T_SCOPE_READONLY, scope);
    if (datatype != NULL)
        *datatype = MPI_CHAR;
    if (enumtype != NULL)
        *enumtype = MPI_T_ENUM_NULL;
    return MPI_SUCCESS;
}

static int handle_alloc(int index, MPI_T_cvar_handle *handle, int *count)
{
    *handle = (MPI_T_cvar_handle)bh_tool_handle_create(BH_TOOL_CVAR, index)->id;
    bh_tool_put(MAX_TEXT, count);
    return MPI_SUCCESS;
}

static int t_cvar_handle_free(MPI_T_cvar_handle *id)
{
    struct bh_tool_handle *handle = bh_tool_handle_find(BH_TOOL_CVAR, *id);

    if (handle == NULL)
        return MPI_T_ERR_INVALID_HANDLE;
    bh_tool_handle_free(handle);
    *id = MPI_T_CVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

static int t_cvar_read(MPI_T_cvar_handle id, char *text)
{
    const struct bh_tool_handle *handle = bh_tool_handle_find(BH_TOOL_CVAR, id);

    if (handle == NULL)
        return MPI_T_ERR_INVALID_HANDLE;
    bh_copy_text(bh_setting_text(row_of(handle->index)), text, MAX_TEXT);
    return MPI_SUCCESS;
}

static int t_cvar_write(MPI_T_cvar_handle id, const char *text)
{
    const struct bh_tool_handle *handle = bh_tool_handle_find(BH_TOOL_CVAR, id);

    if (handle == NULL)
        return MPI_T_ERR_INVALID_HANDLE;
    if (!is_writable())
        return MPI_T_ERR_CVAR_SET_NEVER;
    if (strnlen(text, MAX_TEXT) == MAX_TEXT)
        return MPI_T_ERR_INVALID;
    return bh_setting_set(row_of(handle->index), text) == MPI_SUCCESS ? MPI_SUCCESS
                                                                      : MPI_T_ERR_INVALID;
}

#include "mpi/tool/cvar.inc"
