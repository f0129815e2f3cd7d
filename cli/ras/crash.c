#include "cli/ras/crash.h"

#include "cli/ras/symbols.h"
#include "cli/ras/unwind.h"
#include "ras/model/crash.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_RECORD = 1 << 20,
    SHOWN_FRAMES = 32
};

static json_t *make_event(bh_peer_id id, const char *message, const char *text)
{
    struct bh_ras_event made = bh_ras_event_make(BH_RAS_EVENT_CRASH, id, 0, 0, message);
    json_t *event = bh_ras_event_to_json(&made);

    bh_ras_event_set_text(event, text);
    return event;
}

static struct bh_ras_string describe_signal(const struct bh_ras_crash *crash)
{
    struct bh_ras_string text = bh_ras_format("SIG%s", sigabbrev_np(crash->signal));

    if (crash->code > 0 && crash->code != SI_KERNEL &&
        (crash->signal == SIGSEGV || crash->signal == SIGBUS))
        bh_ras_append(&text, " at address 0x%" PRIx64, crash->address);
    else if (crash->signal == SIGFPE && crash->code == FPE_INTDIV)
        bh_ras_append(&text, " (integer division by zero)");
    return text;
}

static void write_backtrace(FILE *out, const struct bh_ras_crash *crash,
                            const struct bh_ras_stack *stack)
{
    for (int i = 0; i < BH_MIN(stack->count, SHOWN_FRAMES); i++)
        fprintf(out, "#%-2d %s\n", i,
                bh_ras_format_frame(&stack->frames[stack->count - 1 - i]).text);
    if (stack->count > SHOWN_FRAMES)
        fprintf(out, "and at least %d more frames\n", stack->count - SHOWN_FRAMES);
    if (crash->has_handler)
        fputs("This is where the signal first came; the program's own handler then got it.\n", out);
}

/* What is inside an MPI call stays, since the fault may be there. */
static void drop_frames_before_main(struct bh_ras_stack *stack)
{
    for (int i = 0; i < stack->count; i++) {
        if (stack->frames[i].function != NULL && strcmp(stack->frames[i].function, "main") == 0) {
            stack->frames += i;
            stack->count -= i;
            return;
        }
    }
}

/* A bad buffer faults deep inside an MPI call, but the line to mend is the caller's. */
static struct bh_ras_string place_in_program(struct bh_ras_stack stack)
{
    struct bh_ras_string place;

    stack.frames = bh_memdup(stack.frames, (size_t)stack.count * sizeof *stack.frames);
    bh_ras_stack_trim(&stack);
    place = bh_ras_format_place(&stack);
    free(stack.frames);
    return place;
}

static json_t *explain_signal(bh_peer_id id, const char *name, const struct bh_ras_crash *crash,
                              const struct bh_ras_process *process)
{
    struct bh_ras_stack whole = bh_unwind(process), stack = whole;
    struct bh_ras_string message =
        bh_ras_format("%s crashed with %s", name, describe_signal(crash).text);
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    json_t *event = NULL;

    drop_frames_before_main(&stack);
    if (stack.count > 0)
        bh_ras_append(&message, " in %s", place_in_program(stack).text);
    if (out != NULL) {
        write_backtrace(out, crash, &stack);
        fclose(out);
        event = make_event(id, message.text, text);
        json_object_set_new(event, "signal", json_sprintf("SIG%s", sigabbrev_np(crash->signal)));
        json_object_set_new(event, "stack", bh_ras_stack_to_json(&stack));
    }
    free(text);
    free(whole.frames);
    bh_symbols_fini();
    return event;
}

json_t *bh_crash_explain(bh_peer_id id, const char *name)
{
    struct bh_ras_crash *crash = bh_alloc(MAX_RECORD + 1);
    struct bh_ras_capture *capture = (void *)(crash + 1);
    size_t size = fread(crash, 1, MAX_RECORD, stdin);
    size_t before_maps = sizeof *crash + sizeof *capture + capture->memory_size;
    json_t *event = NULL;

    if (crash->signal == SIGSEGV && crash->code > 0 && crash->address == capture->pc)
        bh_unwind_undo_call(capture);
    if (crash->signal == 0)
        event = make_event(id, bh_ras_format("%s crashed: %.199s", name, crash->summary).text,
                           (const char *)(crash + 1));
    else if (before_maps <= size && capture->register_count <= BH_RAS_REGISTERS &&
             sigabbrev_np(crash->signal) != NULL)
        event = explain_signal(
            id, name, crash,
            &(struct bh_ras_process){.capture = capture, .maps_size = size - before_maps});
    free(crash);
    return event;
}
