#include "ras/model/stack.h"

#include <ctype.h>
#include <inttypes.h>
#include <mpi.h>
#include <string.h>

enum {
    SHOWN_CALLERS = 3
};

static bool starts_with(const char *text, const char *start)
{
    return text != NULL && strncmp(text, start, strlen(start)) == 0;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash != NULL ? slash + 1 : path;
}

static bool is_in_mpi(const struct bh_ras_frame *frame)
{
    return starts_with(base_name(frame->module), "libmpi");
}

static bool is_in_system(const struct bh_ras_frame *frame)
{
    return starts_with(frame->module, "/usr/lib") || starts_with(frame->module, "/lib") ||
           frame->module[0] != '/';
}

bool bh_ras_is_python_binding(const char *module)
{
    return strstr(module, "/mpi4py/") != NULL || starts_with(base_name(module), "_ctypes.") ||
           starts_with(base_name(module), "libffi");
}

/* "MPI_Recv" for PMPI_Recv, and for Fortran's pmpi_recv_, mpi_recv_f08_ and MPI_Recv_f08ts. */
static struct bh_ras_string call_name(const char *symbol)
{
    struct bh_ras_string name = bh_ras_format("%s", symbol + (tolower(symbol[0]) == 'p'));
    char *suffix = strstr(name.text, "_f08"), *last;

    for (size_t i = 0; i <= strcspn(name.text, "_") + 1 && name.text[i] != '\0'; i++)
        name.text[i] = (char)toupper((unsigned char)name.text[i]);
    if (suffix != NULL)
        *suffix = '\0';
    last = strrchr(name.text, '_');
    if (last != NULL && last[1] == '\0')
        *last = '\0';
    return name;
}

struct bh_ras_string bh_ras_format_frame(const struct bh_ras_frame *frame)
{
    const char *module = base_name(frame->module), *function = frame->function;
    struct bh_ras_string text;

    if (function == NULL)
        text = bh_ras_format("%s+0x%" PRIx64, module, frame->offset);
    else if (is_in_mpi(frame) &&
             (strncasecmp(function, "MPI", 3) == 0 || strncasecmp(function, "PMPI", 4) == 0))
        text = call_name(function);
    else if (frame->file != NULL && !is_in_system(frame))
        text = bh_ras_format("%.200s (%s:%d)", function, base_name(frame->file), frame->line);
    else
        text = bh_ras_format("%.200s (%s)", function, module);
    return bh_ras_safe(text.text);
}

struct bh_ras_string bh_ras_format_place(const struct bh_ras_stack *stack)
{
    struct bh_ras_string text = {""};
    int first = stack->count - 1;

    /* Of a call into a system library, only that call. */
    while (first > 0 && is_in_system(&stack->frames[first]) &&
           is_in_system(&stack->frames[first - 1]))
        first--;
    for (int i = first; i >= 0 && i >= first - SHOWN_CALLERS; i--)
        bh_ras_append(&text, "%s%s", i < first ? ", from " : "",
                      bh_ras_format_frame(&stack->frames[i]).text);
    return text;
}

static bool has_envelope(const struct bh_recorded_call *call)
{
    return call->peer != BH_RECORDED_PLAIN && call->peer != BH_RECORDED_COLLECTIVE;
}

static void append_envelope(struct bh_ras_string *text, const struct bh_recorded_call *call)
{
    bool receives =
        strcasestr(call->name, "recv") != NULL || strcasestr(call->name, "probe") != NULL;

    bh_ras_append(text, receives ? "from " : "to ");
    if (call->peer >= 0)
        bh_ras_append(text, "%d", call->peer);
    else
        bh_ras_append(text, call->peer == MPI_ANY_SOURCE ? "any" : "none");
    if (call->tag >= 0)
        bh_ras_append(text, ", tag %d", call->tag);
}

struct bh_ras_string bh_ras_format_recorded(const struct bh_ras_call *call, bool has_peer)
{
    const struct bh_ras_frame *site = &call->site;
    struct bh_ras_string details = {""};

    if (has_peer && has_envelope(&call->recorded))
        append_envelope(&details, &call->recorded);
    if (site->module != NULL && details.text[0] != '\0')
        bh_ras_append(&details, "; ");
    if (site->file != NULL)
        bh_ras_append(&details, "%.100s:%d", base_name(site->file), site->line);
    else if (site->function != NULL)
        bh_ras_append(&details, "in %.100s", site->function);
    else if (site->module != NULL)
        bh_ras_append(&details, "%.100s+0x%" PRIx64, base_name(site->module), site->offset);
    if (details.text[0] == '\0')
        return bh_ras_safe(call->recorded.name);
    return bh_ras_safe(bh_ras_format("%s (%s)", call->recorded.name, details.text).text);
}

void bh_ras_stack_trim(struct bh_ras_stack *stack)
{
    const struct bh_ras_frame *frames = stack->frames;
    int begin = 0, end = stack->count;

    /* From the inside, up to the application's code: so a callback, such as an error handler,
     * stays.
     */
    for (int i = end; i-- > 0 && (is_in_mpi(&frames[i]) || is_in_system(&frames[i]));)
        if (is_in_mpi(&frames[i]))
            end = i + 1;
    for (int i = end; i-- > 0;)
        if (frames[i].function != NULL && strcmp(frames[i].function, "main") == 0)
            begin = i;
    memmove(stack->frames, stack->frames + begin, (size_t)(end - begin) * sizeof *stack->frames);
    stack->count = end - begin;
}

static json_t *text_or_null(const char *text)
{
    return text != NULL ? bh_ras_json_text(text) : json_null();
}

json_t *bh_ras_frame_to_json(const struct bh_ras_frame *frame)
{
    return json_pack("{so so so so sI}", "function", text_or_null(frame->function), "file",
                     text_or_null(frame->file), "line",
                     frame->file != NULL ? json_integer(frame->line) : json_null(), "module",
                     bh_ras_json_text(frame->module), "offset", (json_int_t)frame->offset);
}

json_t *bh_ras_call_to_json(const struct bh_ras_call *call)
{
    const struct bh_recorded_call *recorded = &call->recorded;
    bool is_message = has_envelope(recorded);

    return json_pack(
        "{so so so so}", "call", bh_ras_json_text(recorded->name), "peer",
        is_message && recorded->peer >= 0 ? json_integer(recorded->peer) : json_null(), "tag",
        is_message && recorded->tag >= 0 ? json_integer(recorded->tag) : json_null(), "site",
        call->site.module != NULL ? bh_ras_frame_to_json(&call->site) : json_null());
}

json_t *bh_ras_stack_to_json(const struct bh_ras_stack *stack)
{
    json_t *frames = stack != NULL ? json_array() : json_null();

    for (int i = stack != NULL ? stack->count : 0; i-- > 0;)
        json_array_append_new(frames, bh_ras_frame_to_json(&stack->frames[i]));
    return frames;
}
