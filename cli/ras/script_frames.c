#include "cli/ras/script_frames.h"

#include "cli/ras/symbols.h"
#include "cli/ras/unwind.h"

#include <stdlib.h>
#include <string.h>

void bh_script_frames_merge(struct bh_ras_stack *stack, const struct bh_ras_process *process,
                            bool is_whole)
{
    struct bh_ras_stack merged = {0};
    const char *interpreter;
    int inner = stack->count; /* the first frame that the interpreter has called */

    if (process->script_count == 0)
        return;
    interpreter = bh_unwind_module_at(process, process->capture->interpreter);
    while (inner > 0 && strcmp(stack->frames[inner - 1].module, interpreter) != 0)
        inner--;
    for (int i = 0; i < inner && is_whole; i++)
        *bh_ras_push(merged.frames, merged.count) = stack->frames[i];
    for (int i = process->script_count; i-- > 0;) {
        const struct bh_ras_script_frame *frame = &process->script[i];
        const char *file = bh_symbols_keep(frame->file);

        *bh_ras_push(merged.frames, merged.count) = (struct bh_ras_frame){
            bh_symbols_keep(frame->function), frame->line > 0 ? file : NULL, file, frame->line};
    }
    for (int i = inner; i < stack->count; i++)
        if (is_whole || !bh_ras_is_python_binding(stack->frames[i].module))
            *bh_ras_push(merged.frames, merged.count) = stack->frames[i];
    free(stack->frames);
    *stack = merged;
}
