#include "ras/server/protocol.h"

#include "ras/server/request.h"
#include "runtime/util/settings.h"

#include <event2/util.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_WORDS = 4
};

#define DIGITS "0123456789"

/* Not strcasecmp, which follows the application's locale. */
static bool is(const char *word, const char *keyword)
{
    return evutil_ascii_strcasecmp(word, keyword) == 0;
}

static bool consists_of(const char *word, const char *characters)
{
    return word[0] != '\0' && word[strspn(word, characters)] == '\0';
}

static struct bh_ras_string set_timeout(struct bh_ras_session *session, const char *seconds)
{
    if (consists_of(seconds, DIGITS ".") && bh_parse_duration(seconds, &session->timeout))
        return bh_ras_format("OK");
    return bh_ras_format("ERROR: the timeout \"%.40s\" is not a number of seconds",
                         bh_ras_safe(seconds).text);
}

static struct bh_ras_string set_format(struct bh_ras_session *session, const char *format)
{
    if (bh_ras_parse_format(format, &session->style.format))
        return bh_ras_format("OK");
    return bh_ras_format("ERROR: the format \"%.40s\" is not text, json or prometheus",
                         bh_ras_safe(format).text);
}

/* Every event is one of NCCL's `lifecycle` group, which its `trace` only adds to. */
static enum bh_ras_action monitor(struct bh_ras_session *session, char *groups,
                                  struct bh_ras_string *reply)
{
    bool wants_history = false;

    for (char *rest, *group = strtok_r(groups, ",", &rest); group != NULL;
         group = strtok_r(NULL, ",", &rest)) {
        wants_history |= is(group, "history");
        if (!is(group, "history") && !is(group, "lifecycle") && !is(group, "trace") &&
            !is(group, "all")) {
            *reply = bh_ras_format("ERROR: the group \"%.40s\" is not lifecycle, trace, all or "
                                   "history",
                                   bh_ras_safe(group).text);
            return BH_RAS_REPLY;
        }
    }
    session->wants_history = wants_history;
    *reply = bh_ras_format("OK");
    return BH_RAS_MONITOR;
}

/* Trace records hold addresses, and anyone may reach the TCP listener. */
static enum bh_ras_action trace(const struct bh_ras_session *session, struct bh_ras_string *reply)
{
    if (session->is_owner)
        return BH_RAS_SEND_TRACE;
    *reply = bh_ras_format("ERROR: TRACE is not served over TCP; run `bulkhead trace` on the node");
    return BH_RAS_REPLY;
}

/* The token and the ids are hexadecimal. A stack holds the application's data. */
static enum bh_ras_action stacks(struct bh_ras_session *session, const char *token, char *ids,
                                 struct bh_ras_string *reply)
{
    struct bh_ras_stack_request *request = &session->stacks;

    if (!session->is_owner) {
        *reply = bh_ras_format("ERROR: stacks are not served over TCP; ask on a node of the job");
        return BH_RAS_REPLY;
    }
    *request = (struct bh_ras_stack_request){strtoull(token, NULL, 16)};
    for (char *rest, *id = strtok_r(ids, ",", &rest);
         id != NULL && request->count < BH_RAS_MAX_STACK_TARGETS; id = strtok_r(NULL, ",", &rest))
        request->targets[request->count++] = strtoull(id, NULL, 16);
    return BH_RAS_SEND_SNAPSHOT;
}

/* `count` is NULL for a drain. */
static struct bh_ras_string resize(const struct bh_ras_session *session, const char *count,
                                   const char *hosts)
{
    long ranks = count != NULL && consists_of(count, DIGITS) ? strtol(count, NULL, 10) : 0;
    struct bh_team_request request = {(int)ranks, .is_drain = count == NULL};
    const char *refusal;

    if (!session->is_owner)
        refusal = "a job is not changed over TCP; run the command on its node";
    else if (count != NULL && (ranks < 1 || ranks > BH_MAX_GROWTH))
        refusal = "that is no number of ranks";
    else if (snprintf(request.hosts, sizeof request.hosts, "%s", hosts) >=
             (int)sizeof request.hosts)
        refusal = "the list of hosts is too long";
    else
        refusal = bh_ras_request_post(&request);
    return refusal != NULL ? bh_ras_format("ERROR: %s", refusal) : bh_ras_format("OK");
}

enum bh_ras_action bh_ras_interpret(struct bh_ras_session *session, const char *line, size_t length,
                                    struct bh_ras_string *reply)
{
    char copy[BH_RAS_MAX_LINE + 1] = "", none[] = "", *words[MAX_WORDS], *rest;
    int count = 0;

    if (length <= BH_RAS_MAX_LINE && memchr(line, '\0', length) == NULL)
        memcpy(copy, line, length);
    for (int i = 0; i < MAX_WORDS; i++) {
        words[i] = strtok_r(i == 0 ? copy : NULL, " \t\r", &rest);
        count += words[i] != NULL;
        words[i] = words[i] != NULL ? words[i] : none;
    }
    reply->text[0] = '\0';
    if ((count == 1 && is(words[0], "STATUS")) ||
        (count == 2 && is(words[0], "VERBOSE") && is(words[1], "STATUS"))) {
        session->style.verbose = count == 2;
        return BH_RAS_SEND_REPORT;
    }
    if (count == 1 && is(words[0], "SNAPSHOT"))
        return BH_RAS_SEND_SNAPSHOT;
    if ((count == 2 || count == 3) && is(words[0], "STACKS"))
        return stacks(session, words[1], words[2], reply);
    if (count == 1 && is(words[0], "TRACE"))
        return trace(session, reply);
    if (count <= 2 && is(words[0], "MONITOR"))
        return monitor(session, words[1], reply);
    if (count == 3 && is(words[0], "CLIENT") && is(words[1], "PROTOCOL") &&
        consists_of(words[2], DIGITS))
        *reply = bh_ras_format(BH_RAS_HANDSHAKE);
    else if (count == 1 && is(words[0], "WHO"))
        *reply = bh_ras_format("RANK %s.%u", bh_ras_job_id(session->server >> 32).text,
                               (uint32_t)session->server);
    else if ((count == 2 || count == 3) && is(words[0], "GROW"))
        *reply = resize(session, words[1], words[2]);
    else if (count == 2 && is(words[0], "DRAIN"))
        *reply = resize(session, NULL, words[1]);
    else if (count == 2 && is(words[0], "TIMEOUT"))
        *reply = set_timeout(session, words[1]);
    else if (count == 3 && is(words[0], "SET") && is(words[1], "FORMAT"))
        *reply = set_format(session, words[2]);
    else
        *reply = bh_ras_format("ERROR: unknown command; try STATUS, VERBOSE STATUS, MONITOR, "
                               "TIMEOUT seconds or SET FORMAT json");
    return BH_RAS_REPLY;
}

bool bh_ras_is_port(const char *text)
{
    long port = consists_of(text, DIGITS) && strlen(text) <= 5 ? strtol(text, NULL, 10) : 0;

    return port >= 1 && port <= UINT16_MAX;
}

bool bh_ras_parse_endpoint(const char *text, struct bh_ras_endpoint *endpoint)
{
    const char *colon = strrchr(text, ':');
    size_t length = colon != NULL ? (size_t)(colon - text) : 0;
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';

    if (length == 0 || length >= sizeof endpoint->host || !bh_ras_is_port(colon + 1))
        return false;
    snprintf(endpoint->host, sizeof endpoint->host, "%.*s", (int)length - 2 * bracketed,
             text + bracketed);
    snprintf(endpoint->port, sizeof endpoint->port, "%s", colon + 1);
    return strpbrk(endpoint->host, bracketed ? "[]" : "[]:") == NULL;
}
