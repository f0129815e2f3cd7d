#include "cli/ras/stack_collection.h"

#include "cli/ras/script_frames.h"
#include "cli/ras/symbols.h"
#include "cli/ras/unwind.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PAUSE_MICROSECONDS = 10000 /* a running rank answers at its next clock tick */
};

/* A frozen rank holds up a request to all for this long. */
#define ROUND_TIMEOUT (500 * BH_MILLISECOND)

static struct bh_ras_string command_for(const struct bh_ras_snapshot *snapshot,
                                        const struct bh_ras_set *missing, uint64_t token)
{
    struct bh_ras_string command = bh_ras_format("STACKS %" PRIx64 " ", token);

    for (int i = 0; i < missing->count && missing->count <= BH_RAS_MAX_STACK_TARGETS; i++)
        bh_ras_append(&command, "%" PRIx64 ",", snapshot->processes[missing->at[i]].identity->id);
    return command;
}

/* Returns whether there is nothing more to expect of the process. */
static bool take_stack(struct bh_ras_process *process, const struct bh_ras_snapshot *answers,
                       bool is_whole)
{
    int index = bh_ras_find_process(answers, process->identity->id);
    struct bh_ras_stack stack;

    if (index < 0 || answers->processes[index].state >= BH_RAS_DEAD)
        return true;
    if (answers->processes[index].capture == NULL)
        return false;
    stack = bh_unwind(&answers->processes[index]);
    bh_script_frames_merge(&stack, &answers->processes[index], is_whole);
    if (stack.count == 0)
        return true;
    if (!is_whole)
        bh_ras_stack_trim(&stack);
    process->stack = bh_memdup(&stack, sizeof stack);
    process->calls = bh_unwind_calls(&answers->processes[index]);
    process->call_count = answers->processes[index].recorded_count;
    return true;
}

void bh_stacks_collect(struct bh_job_addresses *addresses, struct bh_ras_snapshot *snapshot,
                       const struct bh_ras_set *processes, int64_t timeout, bool is_whole)
{
    struct bh_ras_set missing = {bh_memdup(processes->at, (size_t)processes->count * sizeof(int)),
                                 processes->count};
    int64_t deadline = bh_deadline_after(timeout);
    uint64_t token;

    bh_random_bytes(&token, sizeof token);
    /* The first request only begins the capture of a running rank. */
    for (int round = 0; missing.count > 0 && (round < 2 || bh_now() < deadline); round++) {
        struct bh_reply reply = bh_fetch(addresses, ROUND_TIMEOUT,
                                         command_for(snapshot, &missing, token | 1).text, false);

        for (int i = missing.count; i-- > 0;)
            if (reply.snapshot == NULL ||
                take_stack(&snapshot->processes[missing.at[i]], reply.snapshot, is_whole))
                missing.at[i] = missing.at[--missing.count];
        bh_reply_free(&reply);
        if (missing.count > 0)
            usleep(PAUSE_MICROSECONDS);
    }
    free(missing.at);
}

void bh_stacks_free(struct bh_ras_snapshot *snapshot)
{
    for (int i = 0; i < snapshot->process_count; i++) {
        struct bh_ras_stack *stack = (struct bh_ras_stack *)snapshot->processes[i].stack;

        if (stack != NULL)
            free(stack->frames);
        free(stack);
        free(snapshot->processes[i].calls);
    }
    bh_symbols_fini();
}
