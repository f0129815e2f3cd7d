#include "recovery/team/assignment.h"

#include <stdlib.h>

static int compare_ints(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static void list_origins(struct bh_assignment *assignment, const int *old, int size, int added)
{
    for (int rank = 0, kept = 0, origin = 0; rank < assignment->width; rank++, origin++) {
        if (added == 0)
            origin = old[kept];
        assignment->is_owed[rank] = kept == size || old[kept] != origin;
        if (assignment->is_owed[rank])
            added--;
        else
            kept++;
        assignment->origins[rank] = origin;
        assignment->pool_ranks[rank] = BH_NO_ORIGIN;
    }
}

static bool is_drained(const struct bh_assignment *assignment, const struct bh_pool_member *member)
{
    return assignment->drained != 0 && member->node == assignment->drained;
}

static void keep_survivors(struct bh_assignment *assignment, const struct bh_pool_member *members,
                           int member_count)
{
    for (int member = 0; member < member_count; member++) {
        const int *found = bsearch(&members[member].origin, assignment->origins,
                                   (size_t)assignment->width, sizeof(int), compare_ints);

        if (found != NULL)
            assignment->pool_ranks[found - assignment->origins] = member;
        else
            assignment->spares += !is_drained(assignment, &members[member]);
    }
    for (int rank = 0; rank < assignment->width; rank++) {
        int member = assignment->pool_ranks[rank];

        if (member == BH_NO_ORIGIN ? assignment->is_owed[rank]
                                   : !is_drained(assignment, &members[member]))
            continue;
        assignment->lost[assignment->lost_count++] = assignment->origins[rank];
        assignment->failed_count += member == BH_NO_ORIGIN;
        assignment->is_owed[rank] = member != BH_NO_ORIGIN;
        assignment->pool_ranks[rank] = BH_NO_ORIGIN;
    }
}

struct bh_assignment bh_assignment_create(const int *origins, int size,
                                          const struct bh_pool_member *members, int member_count,
                                          const struct bh_team_change *change)
{
    size_t width = (size_t)size + (size_t)change->added;
    struct bh_assignment assignment = {(int)width,
                                       bh_alloc(width * sizeof(int)),
                                       bh_alloc(width * sizeof(int)),
                                       bh_alloc(width * sizeof(bool)),
                                       .lost = bh_alloc(width * sizeof(int)),
                                       .drained = change->drained};

    list_origins(&assignment, origins, size, change->added);
    keep_survivors(&assignment, members, member_count);
    for (int rank = 0, spare = 0; rank < assignment.width; rank++) {
        if (assignment.pool_ranks[rank] != BH_NO_ORIGIN)
            continue;
        if (assignment.spares == 0) {
            assignment.vacancies++;
            continue;
        }
        while (members[spare].origin != BH_NO_ORIGIN || is_drained(&assignment, &members[spare]))
            spare++;
        assignment.pool_ranks[rank] = spare++;
        assignment.spares--;
    }
    return assignment;
}

void bh_assignment_list_wanted(struct bh_assignment *assignment, bool respawns, int spares)
{
    assignment->wanted = bh_alloc((size_t)(assignment->vacancies + spares) * sizeof(int));
    for (int rank = 0; rank < assignment->width; rank++)
        if (assignment->pool_ranks[rank] == BH_NO_ORIGIN && (respawns || assignment->is_owed[rank]))
            assignment->wanted[assignment->wanted_count++] = assignment->origins[rank];
    for (int spare = assignment->spares; spare < spares; spare++)
        assignment->wanted[assignment->wanted_count++] = BH_NO_ORIGIN;
}

void bh_assignment_destroy(struct bh_assignment *assignment)
{
    free(assignment->origins);
    free(assignment->pool_ranks);
    free(assignment->is_owed);
    free(assignment->lost);
    free(assignment->wanted);
}
