/* `bulkhead watch`. A rank cannot report its own failure or silence, so this listens to several and
 * prints each event once. */
#include "cli/ras/commands.h"
#include "cli/ras/connect.h"
#include "cli/ras/job_list.h"
#include "ras/journal/journal.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* For a further rank, while the events of the others wait. */
#define EXTRA_FEED_TIMEOUT (500 * BH_MILLISECOND)

enum {
    FEEDS = 3,
    /* Any rank may accept a connection to a port, but never a frozen one. So while fewer have
     * answered than there are feeds, this reconnects that often. */
    RECONNECT_MILLISECONDS = 1000,
    RENEW_MILLISECONDS = 50,
    MAX_EVENT = 1 << 16
};

static const char help[] =
    "Usage: bulkhead watch [OPTION]... [JOB]\n\n"
    "Prints a running job's events so far, and then each as it happens, until the job ends:\n"
    "start, unresponsive, responsive, dead, revoke, shrink, abort and finalize.\n" BH_HELP_JOB
    "It is not needed while only one job runs.\n\n"
    "  -f, --format FORMAT      text (default), or json for one object a line\n"
    "  -t, --timeout TIME       how long to look for a rank that answers (default "
    "5s)\n" BH_HELP_ADDRESS
    "\nExit status: 0 when the job has finalized or aborted, 1 if its ranks are lost without\n"
    "that, 2 if no job could be asked.\n";

struct watch {
    struct bh_ras_options options;
    struct bh_job_addresses addresses;
    struct pollfd feeds[FEEDS];
    struct evbuffer *inputs[FEEDS];
    struct bh_ras_string servers[FEEDS]; /* their answers to WHO */
    int count;
    struct bh_ras_seen seen;
    struct bh_ras_string latest; /* the time of the latest event */
    uint32_t job;                /* of the first */
    bool has_ended;
};

static void show(struct watch *watch, json_t *event)
{
    const char *time = bh_ras_event_field(event, "time");

    if (!bh_ras_seen_add(&watch->seen, event))
        return;
    if (watch->latest.text[0] == '\0')
        watch->job = (uint32_t)strtoul(bh_ras_event_field(event, "job"), NULL, 16);
    if (strcmp(time, watch->latest.text) > 0)
        watch->latest = bh_ras_format("%s", time);
    watch->has_ended |= bh_ras_event_kind_of(event) == BH_RAS_EVENT_FINALIZE ||
                        bh_ras_event_kind_of(event) == BH_RAS_EVENT_ABORT;
    bh_ras_event_print(stdout, event, watch->options.style.format == BH_RAS_JSON);
    if (fflush(stdout) != 0)
        bh_ras_fail("cannot write an event: %s", bh_explain_errno(errno));
}

static bool is_another_rank(struct watch *watch, int fd, int64_t deadline)
{
    struct bh_ras_string *server = &watch->servers[watch->count];

    if (!bh_send_command(fd, "WHO", NULL, 0) || !bh_read_line(fd, deadline, server))
        return false;
    errno = EALREADY;
    for (int i = 0; i < watch->count; i++)
        if (strcmp(watch->servers[i].text, server->text) == 0)
            return false;
    return true;
}

static bool add_feed(struct watch *watch)
{
    int64_t timeout = watch->count == 0 ? watch->options.timeout : EXTRA_FEED_TIMEOUT;
    bool is_full = false;
    int fd;

    while ((fd = bh_connect_to_job(&watch->addresses, timeout)) >= 0) {
        int64_t deadline = bh_deadline_after(timeout);
        bool accepted = is_another_rank(watch, fd, deadline) &&
                        bh_send_command(fd, "SET FORMAT json", "OK", deadline) &&
                        bh_send_command(fd, "MONITOR all,history", "OK", deadline);

        if (accepted && (watch->inputs[watch->count] = evbuffer_new()) != NULL) {
            watch->feeds[watch->count++] = (struct pollfd){fd, POLLIN};
            return true;
        }
        is_full |= errno == EPROTO;
        close(fd);
        if (watch->addresses.job_dir < 0)
            break;
    }
    if (is_full && watch->count == 0)
        bh_ras_fail("too many clients watch this job; end some of them");
    return false;
}

static void add_feeds(struct watch *watch)
{
    while (!watch->has_ended && watch->count < FEEDS && add_feed(watch))
        continue;
}

/* False at the end of the feed. */
static bool read_feed(struct watch *watch, int index)
{
    struct evbuffer *input = watch->inputs[index];
    int got = evbuffer_read(input, watch->feeds[index].fd, -1);
    size_t length;

    for (char *line; (line = evbuffer_readln(input, &length, EVBUFFER_EOL_LF)) != NULL;
         free(line)) {
        json_t *event = bh_ras_event_parse(line, length);

        if (event != NULL)
            show(watch, event);
        json_decref(event);
    }
    return got > 0 && evbuffer_get_length(input) < MAX_EVENT;
}

static void follow(struct watch *watch)
{
    while (watch->count > 0) {
        int before = watch->count;
        bool reconnects = watch->addresses.job_dir < 0 && watch->count < FEEDS;
        int ready =
            poll(watch->feeds, (nfds_t)watch->count, reconnects ? RECONNECT_MILLISECONDS : -1);

        for (int i = watch->count - 1; i >= 0 && ready > 0; i--) {
            if (watch->feeds[i].revents == 0 || read_feed(watch, i))
                continue;
            close(watch->feeds[i].fd);
            evbuffer_free(watch->inputs[i]);
            watch->feeds[i] = watch->feeds[--watch->count];
            watch->inputs[i] = watch->inputs[watch->count];
            watch->servers[i] = watch->servers[watch->count];
        }
        if (watch->count < before && !watch->has_ended)
            bh_job_addresses_renew(&watch->addresses);
        if (watch->count < before || ready == 0)
            add_feeds(watch);
    }
}

/* An abort ends the ranks before they can send it, but they do write it to the journal. */
static void show_journal_tail(struct watch *watch)
{
    int state = bh_job_list_open_state();
    json_t *events = bh_ras_journal_read_tree(state, &watch->addresses.entry, BH_RAS_RANKS, NULL);
    const struct bh_ras_string since = watch->latest;

    close(state);
    for (size_t i = 0; i < json_array_size(events); i++)
        if (strcmp(bh_ras_event_field(json_array_get(events, i), "time"), since.text) >= 0)
            show(watch, json_array_get(events, i));
    json_decref(events);
}

static void show_loss(struct watch *watch)
{
    struct bh_ras_event loss =
        bh_ras_event_make(BH_RAS_EVENT_LOST, bh_peer_id_of(watch->job, 0), 0, 0,
                          "no rank answers any more, and none has reported the job's end; it has "
                          "crashed or was ended, or has lost the node that was watched");
    json_t *event = bh_ras_event_to_json(&loss);

    show(watch, event);
    json_decref(event);
}

int bh_command_watch(int argc, char **argv)
{
    struct watch watch = {bh_ras_options_parse(
        argc, argv, BH_TAKES_JOB | BH_TAKES_FORMAT | BH_TAKES_TIMEOUT | BH_TAKES_ADDRESS, help)};

    watch.addresses = bh_job_addresses_find(&watch.options);
    add_feeds(&watch);
    if (watch.count == 0)
        bh_connect_fail(&watch.addresses);
    follow(&watch);
    /* The processes that are left may not answer yet. */
    while (!watch.has_ended && watch.addresses.job_dir >= 0 &&
           bh_job_addresses_renew(&watch.addresses)) {
        poll(NULL, 0, RENEW_MILLISECONDS);
        add_feeds(&watch);
        follow(&watch);
    }
    if (watch.addresses.job_dir >= 0)
        show_journal_tail(&watch);
    if (!watch.has_ended)
        show_loss(&watch);
    bh_ras_seen_free(&watch.seen);
    bh_job_addresses_free(&watch.addresses);
    return watch.has_ended ? 0 : BH_EXIT_FINDINGS;
}
