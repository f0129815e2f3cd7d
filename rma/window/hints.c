/* The hints of a window. Declared in rma/window/window.h. */
#include "rma/window/window.h"

#include <string.h>

/* Accumulates are always ordered, and atomic whatever their operators, so few of these matter. */
static const struct {
    const char *key, *initial;
    bool is_fixed; /* once the window exists */
} known[] = {
    {"no_locks", "false"},
    {"accumulate_ordering", "rar,raw,war,waw"},
    {"accumulate_ops", "same_op_no_op"},
    {"mpi_accumulate_granularity", "0"},
    {"same_size", "false", true},
    {"same_disp_unit", "false", true},
    {"alloc_shared_noncontig", "false", true},
    {"mpi_minimum_memory_alignment", NULL, true},
    {"mpi_assert_memory_alloc_kinds", NULL},
};

void bh_win_add_hints(struct bh_win *win, const struct bh_info *info, bool is_new)
{
    for (size_t i = 0; i < BH_COUNT_OF(known); i++) {
        const char *value = bh_info_get(info, known[i].key);

        if (is_new && value == NULL)
            value = known[i].initial;
        if (value != NULL && (is_new || !known[i].is_fixed))
            bh_info_set(win->hints, known[i].key, value);
    }
}

bool bh_win_hint_is_true(const struct bh_win *win, const char *key)
{
    const char *value = bh_info_get(win->hints, key);

    value += strspn(value, " ");
    return strncasecmp(value, "true", 4) == 0 && value[4 + strspn(value + 4, " ")] == '\0';
}
