#include "recovery/team/hosts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* A host keeps failing if it has this many failures more than twice those of the best one. */
    EXCESS_FAILURES = 2
};

struct bh_known_host {
    const struct bh_launch_record *record;
    int pid, processes, failures;
    int residents; /* its originals that were still there at the last repair */
};

static struct bh_known_host *find(struct bh_host_chooser *chooser,
                                  const struct bh_launch_record *record)
{
    /* From the end, since the ranks of a host tend to be in a row. */
    for (int i = chooser->host_count; i-- > 0;)
        if (chooser->hosts[i].record->node == record->node)
            return &chooser->hosts[i];
    chooser->hosts[chooser->host_count].record = record;
    return &chooser->hosts[chooser->host_count++];
}

void bh_host_chooser_init(struct bh_host_chooser *chooser)
{
    chooser->hosts = bh_alloc((size_t)(chooser->member_count + chooser->original_count) *
                              sizeof *chooser->hosts);
    chooser->next_requested = chooser->requested;
    for (int i = 0; i < chooser->member_count; i++) {
        struct bh_known_host *host = find(chooser, &chooser->members[i]);

        host->pid = host->pid != 0 ? host->pid : chooser->members[i].pid;
        host->processes++;
    }
    for (int i = 0; i < chooser->original_count; i++) {
        if (chooser->originals[i].node != 0) {
            struct bh_known_host *host = find(chooser, &chooser->originals[i]);

            host->residents += !chooser->originals[i].is_away;
            host->failures += chooser->originals[i].failures;
        }
    }
}

void bh_host_chooser_fini(struct bh_host_chooser *chooser)
{
    free(chooser->hosts);
}

static bool is_open(const struct bh_host_chooser *chooser, const struct bh_known_host *host)
{
    return host->pid != 0 && host->record->node != chooser->drained;
}

static int most_failures_tolerated(const struct bh_host_chooser *chooser)
{
    int fewest = INT_MAX / 4;

    for (int i = 0; i < chooser->host_count; i++)
        if (is_open(chooser, &chooser->hosts[i]))
            fewest = BH_MIN(fewest, chooser->hosts[i].failures);
    return 2 * fewest + EXCESS_FAILURES - 1;
}

/* A host that has just lost several ranks and has none left is taken for gone. The loss of its only
 * rank says nothing, and one that has been empty may be back, so those get one attempt. */
static bool may_return_to(const struct bh_host_chooser *chooser, const struct bh_known_host *host)
{
    if (host->record->node == chooser->drained || chooser->is_retry ||
        host->failures > most_failures_tolerated(chooser))
        return false;
    return host->pid != 0 || (host->residents <= 1 && !chooser->needs_member);
}

static struct bh_known_host *least_loaded(const struct bh_host_chooser *chooser)
{
    int tolerated = most_failures_tolerated(chooser);
    struct bh_known_host *best = NULL;

    for (struct bh_known_host *host = chooser->hosts; host < chooser->hosts + chooser->host_count;
         host++)
        if (is_open(chooser, host) && host->failures <= tolerated &&
            (best == NULL || host->processes < best->processes))
            best = host;
    return best != NULL ? best : chooser->hosts;
}

static struct bh_host_choice next_requested(struct bh_host_chooser *chooser)
{
    const char *name = chooser->next_requested;
    size_t length = strcspn(name, ",");
    struct bh_host_choice choice = {0};

    snprintf(choice.host, sizeof choice.host, "%.*s", (int)length, name);
    name += length + strspn(name + length, ",");
    chooser->next_requested = *name != '\0' ? name : chooser->requested;
    for (int i = 0; i < chooser->host_count; i++)
        if (strcmp(chooser->hosts[i].record->host, choice.host) == 0)
            choice.pid = chooser->hosts[i].pid;
    return choice;
}

struct bh_host_choice bh_spawn_host_choose(struct bh_host_chooser *chooser, int origin)
{
    const struct bh_launch_record *original =
        origin >= 0 && origin < chooser->original_count && chooser->originals[origin].node != 0
            ? &chooser->originals[origin]
            : NULL;
    struct bh_known_host *host = original != NULL ? find(chooser, original) : NULL;
    struct bh_host_choice choice = {0};

    if (chooser->requested[0] != '\0')
        return next_requested(chooser);
    if (host == NULL || !may_return_to(chooser, host))
        host = least_loaded(chooser);
    host->processes++;
    choice.pid = host->pid;
    choice.original = original != NULL && original->node == host->record->node ? original : NULL;
    if (chooser->host_count > 1)
        memcpy(choice.host, host->record->host, sizeof choice.host);
    return choice;
}
