/* The calls on groups. */
#include "mpi/api/check.h"

#include <stdlib.h>

static int check_list(int n, const void *list, const char *name)
{
    if (n < 0)
        return bh_error(MPI_ERR_ARG, "n is negative");
    return n > 0 ? bh_check_pointer(list, name) : MPI_SUCCESS;
}

static int check_rank(const struct bh_group *group, int64_t rank)
{
    if (rank < 0 || rank >= group->size)
        return bh_error(MPI_ERR_RANK, "rank %lld is not in a group of %d", (long long)rank,
                        group->size);
    return MPI_SUCCESS;
}

static int group_translate_ranks(const struct bh_group *from, int n, const int *ranks1,
                                 struct bh_group *to, int *ranks2)
{
    int error = check_list(n, ranks1, "ranks1");

    if (error == MPI_SUCCESS)
        error = check_list(n, ranks2, "ranks2");
    for (int i = 0; i < n && error == MPI_SUCCESS; i++)
        if (ranks1[i] != MPI_PROC_NULL)
            error = check_rank(from, ranks1[i]);
    for (int i = 0; i < n && error == MPI_SUCCESS; i++)
        ranks2[i] = ranks1[i] == MPI_PROC_NULL
                        ? MPI_PROC_NULL
                        : bh_group_rank_of_index(to, bh_group_index(from, ranks1[i]));
    return error;
}

static int group_free(struct bh_group *group, MPI_Group *handle)
{
    bh_group_free(group);
    *handle = MPI_GROUP_NULL;
    return MPI_SUCCESS;
}

/* The members of a new group. */
struct member_list {
    int *indices;
    int size;
};

static struct member_list member_list_create(int most)
{
    return (struct member_list){bh_alloc(((size_t)most + 1) * sizeof(int)), 0};
}

/* Frees the list, and makes it the application's group unless there is an error. */
static int finish(struct member_list *members, int error, MPI_Group *newgroup)
{
    if (error == MPI_SUCCESS)
        error = bh_check_pointer(newgroup, "newgroup");
    if (error == MPI_SUCCESS)
        *newgroup = bh_group_to_handle(bh_group_of_indices(members->indices, members->size));
    free(members->indices);
    return error;
}

/* Adds the members of `group` that are, or are not, in `other`. */
static void add_members(struct member_list *members, const struct bh_group *group, bool inside,
                        struct bh_group *other)
{
    for (int rank = 0; rank < group->size; rank++)
        if ((bh_group_rank_of_index(other, bh_group_index(group, rank)) != MPI_UNDEFINED) == inside)
            members->indices[members->size++] = bh_group_index(group, rank);
}

enum set_operation {
    UNION,
    INTERSECTION,
    DIFFERENCE
};

static int combine(enum set_operation operation, struct bh_group *first, struct bh_group *second,
                   MPI_Group *newgroup)
{
    struct member_list members = member_list_create(first->size + second->size);

    if (operation == UNION) {
        add_members(&members, first, true, first);
        add_members(&members, second, false, first);
    } else {
        add_members(&members, first, operation == INTERSECTION, second);
    }
    return finish(&members, MPI_SUCCESS, newgroup);
}

/* A range is a first rank, a last one and a stride. */
static int pick_range(struct member_list *members, bool *picked, const struct bh_group *group,
                      const int *range)
{
    int first = range[0], last = range[1], stride = range[2];

    if (stride == 0 || (stride > 0 ? first > last : first < last))
        return bh_error(MPI_ERR_ARG, "a stride of %d does not lead from %d to %d", stride, first,
                        last);
    for (int64_t rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride) {
        int error = check_rank(group, rank);

        if (error != MPI_SUCCESS)
            return error;
        if (picked[rank])
            return bh_error(MPI_ERR_RANK, "rank %d is named twice", (int)rank);
        picked[rank] = true;
        members->indices[members->size++] = bh_group_index(group, rank);
    }
    return MPI_SUCCESS;
}

enum selection {
    INCLUDE,
    EXCLUDE
};

/* One of `ranks` and `ranges` has the `n` entries. */
static int select_ranks(const struct bh_group *group, int n, const int *ranks, int (*ranges)[3],
                        enum selection selection, MPI_Group *newgroup)
{
    struct member_list members;
    bool *picked;
    int error = ranges == NULL ? check_list(n, ranks, "the list of ranks")
                               : check_list(n, ranges, "ranges");

    if (error != MPI_SUCCESS)
        return error;
    members = member_list_create(group->size);
    picked = bh_alloc((size_t)group->size + 1);
    for (int i = 0; i < n && error == MPI_SUCCESS; i++)
        error = pick_range(&members, picked, group,
                           ranges != NULL ? ranges[i] : (int[]){ranks[i], ranks[i], 1});
    if (selection == EXCLUDE) {
        members.size = 0;
        for (int rank = 0; rank < group->size; rank++)
            if (!picked[rank])
                members.indices[members.size++] = bh_group_index(group, rank);
    }
    free(picked);
    return finish(&members, error, newgroup);
}

#include "mpi/object/group.inc"
