/* Starting the tool information interface, and its categories. It has no enumerations, events or
 * event sources, so every index and handle of those is invalid. */
#include "mpi/tool/tool.h"
#include "mpi/tool/variables.h"

#include <string.h>

enum {
    SETTINGS,
    COUNTERS,
    CATEGORIES
};

static const struct {
    const char *name, *meaning;
} categories[] = {[SETTINGS] = {"settings", "the BULKHEAD_* settings"},
                  [COUNTERS] = {"counters", "failures, collectives and file traffic"}};

static int t_init_thread(int required, int *provided)
{
    bh_tool_enter();
    bh_tool_retain();
    bh_tool_put(required, provided);
    return bh_tool_leave(MPI_SUCCESS);
}

static int cvars_in(int category)
{
    return category == SETTINGS ? bh_cvar_count() : 0;
}

static int pvars_in(int category)
{
    return category == COUNTERS ? bh_pvar_count() : 0;
}

static int t_category_get_index(const char *name, int *index)
{
    for (int i = 0; i < CATEGORIES; i++) {
        if (strcmp(name, categories[i].name) == 0) {
            *index = i;
            return MPI_SUCCESS;
        }
    }
    return MPI_T_ERR_INVALID_NAME;
}

static int t_category_get_info(int index, char *name, int *name_len, char *desc, int *desc_len,
                               int *num_cvars, int *num_pvars, int *num_categories)
{
    bh_tool_put_string(categories[index].name, name, name_len);
    bh_tool_put_string(categories[index].meaning, desc, desc_len);
    bh_tool_put(cvars_in(index), num_cvars);
    bh_tool_put(pvars_in(index), num_pvars);
    bh_tool_put(0, num_categories);
    return MPI_SUCCESS;
}

static int list_members(int count, int length, int *indices)
{
    if (length < 0 || (indices == NULL && BH_MIN(count, length) > 0))
        return MPI_T_ERR_INVALID;
    for (int i = 0; i < BH_MIN(count, length); i++)
        indices[i] = i;
    return MPI_SUCCESS;
}

#include "mpi/tool/catalog.inc"
