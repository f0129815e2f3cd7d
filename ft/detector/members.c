#include "ft/detector/members.h"

#include "runtime/util/assert.h"

#include <stdlib.h>

bool bh_membership_add_job(struct bh_membership *members, uint32_t number, int size)
{
    int at = members->job_count;

    if (bh_membership_job(members, number) != NULL || size > BH_MAX_MEMBERS - members->size)
        return false;
    members->jobs = bh_realloc(members->jobs, (size_t)++members->job_count * sizeof *members->jobs);
    for (; at > 0 && members->jobs[at - 1].number > number; at--)
        members->jobs[at] = members->jobs[at - 1];
    members->jobs[at] = (struct bh_member_job){.number = number, .size = size};
    members->size = 0;
    for (int i = 0; i < members->job_count; members->size += members->jobs[i++].size)
        members->jobs[i].first = members->size;
    return true;
}

static int compare_number(const void *key, const void *element)
{
    uint32_t number = *(const uint32_t *)key;
    const struct bh_member_job *job = element;

    return (number > job->number) - (number < job->number);
}

static int compare_position(const void *key, const void *element)
{
    int position = *(const int *)key;
    const struct bh_member_job *job = element;

    return (position >= job->first + job->size) - (position < job->first);
}

struct bh_member_job *bh_membership_job(const struct bh_membership *members, uint32_t number)
{
    if (members->job_count == 0)
        return NULL;
    return bsearch(&number, members->jobs, (size_t)members->job_count, sizeof *members->jobs,
                   compare_number);
}

int bh_membership_position(const struct bh_membership *members, bh_peer_id id)
{
    const struct bh_member_job *job = bh_membership_job(members, bh_job_of(id));

    return job != NULL && (uint32_t)id < (uint32_t)job->size ? job->first + (int)(uint32_t)id : -1;
}

bh_peer_id bh_membership_at(const struct bh_membership *members, int position)
{
    const struct bh_member_job *job = bsearch(&position, members->jobs, (size_t)members->job_count,
                                              sizeof *members->jobs, compare_position);

    bh_assert(job != NULL);
    return bh_peer_id_of(job->number, position - job->first);
}

struct bh_detector_member *bh_membership_find(const struct bh_membership *members, bh_peer_id id)
{
    struct bh_detector_member *member;

    HASH_FIND(hh, members->known, &id, sizeof id, member);
    return member;
}

struct bh_detector_member *bh_membership_intern(struct bh_membership *members, bh_peer_id id)
{
    struct bh_detector_member *member = bh_membership_find(members, id);

    if (member == NULL) {
        member = bh_alloc(sizeof *member);
        member->id = id;
        HASH_ADD(hh, members->known, id, sizeof id, member);
    }
    return member;
}

bool bh_membership_is_gone(const struct bh_membership *members, bh_peer_id id)
{
    const struct bh_detector_member *member = bh_membership_find(members, id);

    if (member != NULL && member->left_in != 0)
        return true;
    if (bh_job_of(id) == bh_job_of(members->self))
        return false;

    const struct bh_member_job *job = bh_membership_job(members, bh_job_of(id));
    return job != NULL && job->is_finalizing;
}

bool bh_membership_is_refused(const struct bh_membership *members, bh_peer_id id)
{
    const struct bh_detector_member *member = bh_membership_find(members, id);

    return member != NULL && member->is_refused;
}

void bh_membership_release(struct bh_membership *members)
{
    struct bh_detector_member *member = members->known;

    HASH_CLEAR(hh, members->known);
    for (struct bh_detector_member *next; member != NULL; member = next) {
        next = member->hh.next;
        free(member);
    }
    free(members->jobs);
}
