#include "comm/object/group.h"

#include <stdlib.h>

enum {
    /* Up to this size a group also has its members' pointers, which a message finds fastest. */
    SMALL = 256
};

static struct bh_group_run no_runs;
static struct bh_group empty = {
    {BH_OBJECT_GROUP, .handle = MPI_GROUP_EMPTY}, .rank = MPI_UNDEFINED, .runs = &no_runs};

static int run_length(const struct bh_group_run *run)
{
    return run[1].rank - run->rank;
}

static int index_in(const struct bh_group_run *run, int rank)
{
    return run->index + (rank - run->rank) * run->stride;
}

/* The last run that starts at or before `value`, which is a rank or else an index; or the first. */
static const struct bh_group_run *find_run(const struct bh_group *group, int value, bool is_rank)
{
    const struct bh_group_run *run = group->runs;

    for (int count = group->run_count; count > 1; count -= count / 2)
        if ((is_rank ? run[count / 2].rank : run[count / 2].index) <= value)
            run += count / 2;
    return run;
}

int bh_group_index(const struct bh_group *group, int rank)
{
    bh_assert(rank >= 0 && rank < group->size);
    return index_in(find_run(group, rank, true), rank);
}

static struct bh_group *begin(int most_runs)
{
    struct bh_group *group = bh_alloc(sizeof *group);

    group->runs = bh_realloc(NULL, ((size_t)most_runs + 1) * sizeof *group->runs);
    group->is_ascending = true;
    return group;
}

/* Appends `count` members, to the last run if they continue it. */
static void append(struct bh_group *group, int index, int stride, int count)
{
    bool has_runs = group->size > 0;
    struct bh_group_run *last = &group->runs[group->run_count - has_runs];
    int step = has_runs ? index - index_in(last, group->size - 1) : 1;

    if (count == 0)
        return;
    group->is_ascending &= step > 0 && (count == 1 || stride > 0);
    if (has_runs && (step == last->stride || last->rank == group->size - 1) &&
        (count == 1 || stride == step))
        last->stride = step;
    else
        group->runs[group->run_count++] =
            (struct bh_group_run){group->size, index, count == 1 ? 1 : stride};
    group->size += count;
}

static int search_runs(const struct bh_group *group, int index)
{
    for (const struct bh_group_run *run = group->is_ascending ? find_run(group, index, false)
                                                              : group->runs;
         run->rank < group->size; run++) {
        int offset = (index - run->index) / run->stride;

        if (offset >= 0 && offset < run_length(run) && index_in(run, run->rank + offset) == index)
            return run->rank + offset;
        if (group->is_ascending)
            break;
    }
    return MPI_UNDEFINED;
}

static struct bh_group *finish(struct bh_group *group)
{
    if (group->size == 0) {
        free(group->runs);
        free(group);
        return &empty;
    }
    bh_object_init(&group->object, BH_OBJECT_GROUP);
    group->runs = bh_realloc(group->runs, ((size_t)group->run_count + 1) * sizeof *group->runs);
    group->runs[group->run_count] = (struct bh_group_run){group->size};
    group->rank = bh_self != NULL ? search_runs(group, bh_self->index) : MPI_UNDEFINED;
    if (group->size > SMALL)
        return group;
    group->pointers = bh_alloc((size_t)group->size * sizeof(struct bh_peer *));
    for (const struct bh_group_run *run = group->runs; run->rank < group->size; run++)
        for (int rank = run->rank; rank < run[1].rank; rank++)
            group->pointers[rank] = bh_peer_at(index_in(run, rank));
    return group;
}

struct bh_group *bh_group_create(struct bh_peer *const *peers, int size)
{
    struct bh_group *group = begin(size);

    for (int rank = 0; rank < size; rank++)
        append(group, peers[rank]->index, 1, 1);
    return finish(group);
}

struct bh_group *bh_group_of_indices(const int *indices, int size)
{
    struct bh_group *group = begin(size);

    for (int rank = 0; rank < size; rank++)
        append(group, indices[rank], 1, 1);
    return finish(group);
}

struct bh_group *bh_group_of_range(int first_index, int size)
{
    struct bh_group *group = begin(1);

    append(group, first_index, 1, size);
    return finish(group);
}

struct bh_group *bh_group_without(const struct bh_group *group, const int *ranks, int count)
{
    struct bh_group *rest = begin(group->run_count + count);
    int rank = 0, next = 0;

    for (const struct bh_group_run *run = group->runs; run->rank < group->size; run++) {
        while (rank < run[1].rank) {
            bool ends_at_gap = next < count && ranks[next] < run[1].rank;
            int end = ends_at_gap ? ranks[next++] : run[1].rank;

            append(rest, index_in(run, rank), run->stride, end - rank);
            rank = end + ends_at_gap;
        }
    }
    return finish(rest);
}

struct bh_group *bh_group_retain(struct bh_group *group)
{
    if (group != &empty)
        bh_object_retain(&group->object);
    return group;
}

void bh_group_release(struct bh_group *group)
{
    if (group == NULL || group == &empty || !bh_object_release(&group->object))
        return;
    bh_handle_retire(&group->object);
    free(group->by_index);
    free(group->runs);
    free((void *)group->pointers);
    free(group);
}

static int compare_indices(const void *left, const void *right, void *group)
{
    return bh_group_index(group, *(const int *)left) - bh_group_index(group, *(const int *)right);
}

static int search_sorted(struct bh_group *group, int index)
{
    const int *rank;

    if (group->by_index == NULL) {
        group->by_index = bh_alloc((size_t)group->size * sizeof *group->by_index);
        for (int i = 0; i < group->size; i++)
            group->by_index[i] = i;
        qsort_r(group->by_index, (size_t)group->size, sizeof *rank, compare_indices, group);
    }
    rank = group->by_index;
    for (int count = group->size; count > 1; count -= count / 2)
        if (bh_group_index(group, rank[count / 2]) <= index)
            rank += count / 2;
    return bh_group_index(group, *rank) == index ? *rank : MPI_UNDEFINED;
}

int bh_group_rank_of_index(struct bh_group *group, int index)
{
    enum {
        FEW_RUNS = 8
    };

    return group->is_ascending || group->run_count <= FEW_RUNS ? search_runs(group, index)
                                                               : search_sorted(group, index);
}

int bh_group_compare(struct bh_group *a, struct bh_group *b)
{
    int result = MPI_IDENT;

    if (a->size != b->size)
        return MPI_UNEQUAL;
    for (int rank = 0; rank < a->size && a != b; rank++) {
        int other = bh_group_rank_of_index(b, bh_group_index(a, rank));

        if (other == MPI_UNDEFINED)
            return MPI_UNEQUAL;
        if (other != rank)
            result = MPI_SIMILAR;
    }
    return result;
}

struct bh_group *bh_group_from_handle(MPI_Group handle)
{
    return handle == MPI_GROUP_EMPTY ? &empty : bh_handle_object(BH_OBJECT_GROUP, handle);
}

int bh_group_check(MPI_Group handle, const char *name, struct bh_group **group)
{
    *group = bh_group_from_handle(handle);
    if (*group == NULL)
        return bh_handle_reject(MPI_ERR_GROUP, name, handle == MPI_GROUP_NULL, "group");
    return MPI_SUCCESS;
}

MPI_Group bh_group_to_handle(struct bh_group *group)
{
    return bh_handle_hand_out(&group->object);
}

void bh_group_free(struct bh_group *group)
{
    bh_handle_take_back(&group->object);
    bh_group_release(group);
}
