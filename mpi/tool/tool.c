#include "mpi/tool/tool.h"

#include "mpi/object/output.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct bh_list bh_tool_handles = BH_LIST_EMPTY(bh_tool_handles);

static struct {
    pthread_mutex_t mutex;
    int references;
    uintptr_t last_id;
} tool = {PTHREAD_MUTEX_INITIALIZER, 0, BH_FIRST_HANDLE};

int bh_tool_enter(void)
{
    pthread_mutex_lock(&tool.mutex);
    return tool.references > 0 ? MPI_SUCCESS : MPI_T_ERR_NOT_INITIALIZED;
}

int bh_tool_leave(int error)
{
    pthread_mutex_unlock(&tool.mutex);
    return error;
}

void bh_tool_retain(void)
{
    tool.references++;
}

void bh_tool_release(void)
{
    struct bh_list *link;

    tool.references--;
    while (tool.references == 0 && (link = bh_list_pop(&bh_tool_handles)) != NULL)
        free(bh_container_of(link, struct bh_tool_handle, link));
}

struct bh_tool_handle *bh_tool_handle_create(enum bh_tool_handle_kind kind, int index)
{
    struct bh_tool_handle *handle = bh_alloc(sizeof *handle);

    *handle = (struct bh_tool_handle){.id = ++tool.last_id, .kind = kind, .index = index};
    bh_list_append(&bh_tool_handles, &handle->link);
    return handle;
}

struct bh_tool_handle *bh_tool_handle_find(enum bh_tool_handle_kind kind, const void *id)
{
    bh_list_for_each (link, &bh_tool_handles) {
        struct bh_tool_handle *handle = bh_container_of(link, struct bh_tool_handle, link);

        if (handle->id == (uintptr_t)id && handle->kind == kind)
            return handle;
    }
    return NULL;
}

void bh_tool_handle_free(struct bh_tool_handle *handle)
{
    bh_list_remove(&handle->link);
    free(handle);
}

void bh_tool_put_string(const char *text, char *out, int *length)
{
    if (length == NULL)
        return;
    *length = 1 + (out != NULL && *length > 0 ? bh_copy_text(text, out, (size_t)*length)
                                              : (int)strlen(text));
}

void bh_tool_put(int value, int *out)
{
    if (out != NULL)
        *out = value;
}
