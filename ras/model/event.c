#include "ras/model/event.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    REMEMBERED = 4096 /* ids in each of two generations; far more than a rank replays */
};

static const struct {
    const char *name;
    const char *value; /* the JSON member for `value` */
    bool names_rank;
    const char *detail; /* likewise */
} kinds[BH_RAS_EVENT_KINDS] = {
    [BH_RAS_EVENT_START] = {"start", "size", false, "program"},
    [BH_RAS_EVENT_UNRESPONSIVE] = {"unresponsive", NULL, true},
    [BH_RAS_EVENT_RESPONSIVE] = {"responsive", NULL, true},
    [BH_RAS_EVENT_DEAD] = {"dead", NULL, true},
    [BH_RAS_EVENT_REVOKE] = {"revoke", NULL, false},
    [BH_RAS_EVENT_SHRINK] = {"shrink", "size", false},
    [BH_RAS_EVENT_ABORT] = {"abort", "status", true},
    [BH_RAS_EVENT_FINALIZE] = {"finalize", NULL, false},
    [BH_RAS_EVENT_EXIT_CAUSE] = {"ending", NULL, true, "cause"},
    [BH_RAS_EVENT_CRASH] = {"crash", NULL, true},
    [BH_RAS_EVENT_CRASH_LOOP] = {"crash_loop", "crashes", false},
    [BH_RAS_EVENT_HANG] = {"hang", NULL, false},
    [BH_RAS_EVENT_DIAGNOSIS] = {"diagnosis", NULL, false},
    [BH_RAS_EVENT_EXIT] = {"exit", "status", false},
    [BH_RAS_EVENT_LOST] = {"lost", NULL, false},
};

struct bh_ras_event bh_ras_event_make(enum bh_ras_event_kind kind, bh_peer_id subject,
                                      uint64_t episode, int value, const char *message)
{
    const uint64_t identity[] = {kind, kinds[kind].names_rank ? subject : 0, episode};
    struct bh_ras_event event = {.id = bh_hash(0, identity, sizeof identity),
                                 .wall_time = bh_wall_time(),
                                 .subject = subject,
                                 .kind = kind,
                                 .value = value};

    memcpy(event.message, message, strnlen(message, sizeof event.message - 1));
    return event;
}

void bh_ras_event_set_detail(struct bh_ras_event *event, const char *detail)
{
    memcpy(event->detail, detail, strnlen(detail, sizeof event->detail - 1));
}

bool bh_ras_event_is_valid(const struct bh_ras_event *event)
{
    return event->kind < BH_RAS_EVENT_KINDS && event->detail[sizeof event->detail - 1] == '\0' &&
           event->message[sizeof event->message - 1] == '\0';
}

json_t *bh_ras_event_to_json(const struct bh_ras_event *event)
{
    json_t *object = json_pack(
        "{si ss ss ss ss}", "schema", BH_RAS_SCHEMA, "id",
        bh_ras_format("%016" PRIx64, event->id).text, "time", bh_ras_time(event->wall_time).text,
        "job", bh_ras_job_id(event->subject >> 32).text, "kind", kinds[event->kind].name);

    if (kinds[event->kind].names_rank)
        json_object_set_new(object, "rank", json_integer((uint32_t)event->subject));
    if (event->context != 0)
        json_object_set_new(object, "communicator",
                            json_string(bh_ras_context_id(event->context).text));
    if (event->parent != 0)
        json_object_set_new(object, "parent", json_string(bh_ras_job_id(event->parent >> 32).text));
    if (event->slurm_job != 0)
        json_object_set_new(object, "slurm_job", json_integer((json_int_t)event->slurm_job));
    if (kinds[event->kind].value != NULL)
        json_object_set_new(object, kinds[event->kind].value, json_integer(event->value));
    if (kinds[event->kind].detail != NULL)
        json_object_set_new(object, kinds[event->kind].detail, bh_ras_json_text(event->detail));
    if (event->kind == BH_RAS_EVENT_DEAD)
        json_object_set_new(object, "detected_by",
                            json_string(bh_ras_detection_source((uint32_t)event->value)->name));
    json_object_set_new(object, "message", json_string(bh_ras_safe(event->message).text));
    return object;
}

json_t *bh_ras_event_parse(const char *line, size_t length)
{
    json_t *event = json_loadb(line, length, 0, NULL);
    const char *id, *time, *kind, *message;
    int schema = 0;

    if (json_unpack(event, "{si ss ss ss ss}", "schema", &schema, "id", &id, "time", &time, "kind",
                    &kind, "message", &message) == 0 &&
        schema == BH_RAS_SCHEMA)
        return event;
    json_decref(event);
    return NULL;
}

const char *bh_ras_event_field(const json_t *event, const char *name)
{
    const char *text = json_string_value(json_object_get(event, name));

    return text != NULL ? text : "";
}

enum bh_ras_event_kind bh_ras_event_kind_of(const json_t *event)
{
    int kind = 0;

    while (kind < BH_RAS_EVENT_KINDS &&
           strcmp(kinds[kind].name, bh_ras_event_field(event, "kind")) != 0)
        kind++;
    return kind;
}

void bh_ras_event_set_text(json_t *event, const char *text)
{
    char *start = bh_strdup(text);

    start[strnlen(start, BH_RAS_MAX_EVENT_TEXT)] = '\0';
    json_object_set_new(event, "text", bh_ras_json_text(start));
    free(start);
}

void bh_ras_visit_lines(const char *text, void (*visit)(const char *line, void *argument),
                        void *argument)
{
    for (size_t length; *text != '\0'; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        visit(bh_ras_safe(bh_ras_format("%.*s", (int)length, text).text).text, argument);
    }
}

bool bh_ras_seen_add(struct bh_ras_seen *seen, const json_t *event)
{
    const char *id = bh_ras_event_field(event, "id");

    if (json_object_get(seen->latest, id) != NULL || json_object_get(seen->earlier, id) != NULL)
        return false;
    if (seen->latest == NULL || json_object_size(seen->latest) == REMEMBERED) {
        json_decref(seen->earlier);
        *seen = (struct bh_ras_seen){json_object(), seen->latest};
    }
    json_object_set_new(seen->latest, id, json_true());
    return true;
}

void bh_ras_seen_free(struct bh_ras_seen *seen)
{
    json_decref(seen->latest);
    json_decref(seen->earlier);
}

static void print_indented(const char *line, void *out)
{
    fprintf(out, "%s%s\n", *line != '\0' ? "    " : "", line);
}

void bh_ras_event_print(FILE *out, json_t *event, bool as_json)
{
    if (as_json) {
        bh_ras_json_write(out, json_incref(event), false);
        return;
    }
    fprintf(out, "%s  %-12s  %s\n", bh_ras_safe(bh_ras_event_field(event, "time")).text,
            bh_ras_safe(bh_ras_event_field(event, "kind")).text,
            bh_ras_safe(bh_ras_event_field(event, "message")).text);
    bh_ras_visit_lines(bh_ras_event_field(event, "text"), print_indented, out);
}
