#include "cli/ras/unwind.h"

#include "cli/ras/symbols.h"

#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FRAMES = 256,
    ANY_THREAD = INT32_MAX, /* the number of no process, so that none is opened */
#if defined(__aarch64__)
    FRAME_POINTER = 29,
    RETURN_ADDRESS = 30,
    STACK_POINTER = 31
#else
    FRAME_POINTER = 6,
    RETURN_ADDRESS = 16,
    STACK_POINTER = 7
#endif
};

struct unwinder {
    Dwfl *session;
    const struct bh_ras_capture *capture;
    Dwarf_Word frame_pointer; /* a guess where it was not captured, or 0 */
    Dwarf_Addr addresses[MAX_FRAMES];
    int count;
};

static bool read_word(Dwfl *session BH_UNUSED, Dwarf_Addr address, Dwarf_Word *word, void *argument)
{
    const struct bh_ras_capture *capture = ((const struct unwinder *)argument)->capture;
    uint64_t position = address - capture->sp;

    if (position >= capture->memory_size || capture->memory_size - position < sizeof *word)
        return false;
    memcpy(word, (const char *)(capture + 1) + position, sizeof *word);
    return true;
}

static pid_t next_thread(Dwfl *session BH_UNUSED, void *unwinder, void **thread)
{
    bool is_first = *thread == NULL;

    *thread = unwinder;
    return is_first ? ANY_THREAD : 0;
}

static bool set_registers(Dwfl_Thread *thread, void *argument)
{
    const struct unwinder *unwinder = argument;
    const struct bh_ras_capture *capture = unwinder->capture;

    dwfl_thread_state_register_pc(thread, capture->pc);
    if (capture->register_count > 0)
        return dwfl_thread_state_registers(thread, 0, capture->register_count, capture->registers);
    return dwfl_thread_state_registers(thread, STACK_POINTER, 1, &capture->sp) &&
           (unwinder->frame_pointer == 0 ||
            dwfl_thread_state_registers(thread, FRAME_POINTER, 1, &unwinder->frame_pointer));
}

static int on_frame(Dwfl_Frame *frame, void *argument)
{
    struct unwinder *unwinder = argument;
    Dwarf_Addr pc;
    bool is_active;

    if (unwinder->count == MAX_FRAMES || !dwfl_frame_pc(frame, &pc, &is_active))
        return DWARF_CB_ABORT;
    /* A return address lies after its call, maybe on the next line. */
    unwinder->addresses[unwinder->count++] = is_active ? pc : pc - 1;
    return DWARF_CB_OK;
}

/* Whether it has reached the entry of a program, or of a thread: all frames are in files, and the
 * last has no caller by its own information. */
static bool walk(struct unwinder *unwinder)
{
    Dwarf_Frame *last = NULL;
    Dwarf_Op storage[3], *operations = NULL;
    size_t length = 1;
    Dwarf_Addr bias;
    Dwfl_Module *module = NULL;

    unwinder->count = 0;
    dwfl_getthread_frames(unwinder->session, ANY_THREAD, on_frame, unwinder);
    for (int i = 0; i < unwinder->count && (i < 2 || module != NULL); i++)
        module = dwfl_addrmodule(unwinder->session, unwinder->addresses[i]);
    Dwarf_CFI *cfi = module != NULL ? dwfl_module_eh_cfi(module, &bias) : NULL;

    if (cfi == NULL ||
        dwarf_cfi_addrframe(cfi, unwinder->addresses[unwinder->count - 1] - bias, &last) != 0)
        return false;
    dwarf_frame_register(last, dwarf_frame_info(last, NULL, NULL, NULL), storage, &operations,
                         &length);
    free(last);
    return length == 0 && operations == storage;
}

/* Also makes the address an offset in that file. */
static const char *module_at(Dwfl *session, Dwarf_Addr *address)
{
    Dwarf_Addr start = 0;
    const char *path = dwfl_module_info(dwfl_addrmodule(session, *address), NULL, &start, NULL,
                                        NULL, NULL, NULL, NULL);

    *address -= start;
    return path != NULL ? path : "[no file]";
}

static bool is_called_by_next(const struct unwinder *unwinder, int frame)
{
    Dwarf_Addr callee = unwinder->addresses[frame], caller = unwinder->addresses[frame + 1];
    const char *callee_path = module_at(unwinder->session, &callee);
    const char *path = module_at(unwinder->session, &caller);

    return bh_symbols_may_call(path, caller + 1, callee_path, callee);
}

/* The kernel does not tell the frame pointer of a thread in a system call, and code without
 * optimization needs it. It points to a saved one, which is followed by a return address. Calls
 * that have returned leave such pairs too, so one that follows a call of the function comes first.
 */
static void guess_frame_pointer(struct unwinder *unwinder)
{
    int stuck = unwinder->count - 1;
    Dwarf_Word next, fallback = 0;

    for (unwinder->frame_pointer = unwinder->capture->sp;
         read_word(NULL, unwinder->frame_pointer + sizeof next, &next, unwinder);
         unwinder->frame_pointer += sizeof next) {
        if (dwfl_addrmodule(unwinder->session, next) == NULL || !walk(unwinder))
            continue;
        if (stuck < 0 || stuck + 1 >= unwinder->count || is_called_by_next(unwinder, stuck))
            return;
        fallback = fallback != 0 ? fallback : unwinder->frame_pointer;
    }
    unwinder->frame_pointer = fallback;
    walk(unwinder);
}

static int find_no_debuginfo(Dwfl_Module *module BH_UNUSED, void **data BH_UNUSED,
                             const char *name BH_UNUSED, Dwarf_Addr base BH_UNUSED,
                             const char *file BH_UNUSED, const char *link BH_UNUSED,
                             GElf_Word checksum BH_UNUSED, char **found BH_UNUSED)
{
    return -1;
}

static Dwfl *open_modules(const struct bh_ras_process *process)
{
    static const Dwfl_Callbacks callbacks = {dwfl_linux_proc_find_elf, find_no_debuginfo};
    char *text = (char *)(process->capture + 1) + process->capture->memory_size;
    FILE *maps = process->maps_size > 0 ? fmemopen(text, process->maps_size, "r") : NULL;
    Dwfl *session = dwfl_begin(&callbacks);

    if (maps != NULL) {
        dwfl_linux_proc_maps_report(session, maps);
        fclose(maps);
    }
    dwfl_report_end(session, NULL, NULL);
    return session;
}

struct bh_ras_stack bh_unwind(const struct bh_ras_process *process)
{
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = next_thread,
                                                    .memory_read = read_word,
                                                    .set_initial_registers = set_registers};
    struct unwinder unwinder = {open_modules(process), process->capture};
    struct bh_ras_stack stack = {0};

    if (dwfl_attach_state(unwinder.session, NULL, ANY_THREAD, &callbacks, &unwinder) &&
        !walk(&unwinder) && process->capture->register_count == 0)
        guess_frame_pointer(&unwinder);
    for (int i = unwinder.count; i-- > 0;) {
        const char *path = module_at(unwinder.session, &unwinder.addresses[i]);

        bh_symbols_append(&stack, path, unwinder.addresses[i]);
    }
    dwfl_end(unwinder.session);
    return stack;
}

void bh_unwind_undo_call(struct bh_ras_capture *capture)
{
    uint64_t back;

    if (capture->register_count == 0 || capture->memory_size < sizeof back)
        return;
#if defined(__aarch64__)
    back = capture->registers[RETURN_ADDRESS];
#else
    memcpy(&back, capture + 1, sizeof back);
    capture->registers[STACK_POINTER] += sizeof back;
#endif
    capture->pc = capture->registers[RETURN_ADDRESS] = back - 1;
}

const char *bh_unwind_module_at(const struct bh_ras_process *process, uint64_t address)
{
    Dwfl *session = open_modules(process);
    const char *path = bh_symbols_keep(module_at(session, &address));

    dwfl_end(session);
    return path;
}

/* Each binding has noted its own caller. The library calls itself, too. */
static struct bh_ras_frame find_site(Dwfl *session, const struct bh_recorded_call *call)
{
    struct bh_ras_frame site = {0};
    struct bh_ras_stack frames = {0};

    for (int i = 0; i < BH_CALL_SITES; i++) {
        Dwarf_Addr address = call->sites[i] - 1;
        const char *path = module_at(session, &address);

        if (strstr(path, "/libmpi.so") != NULL || strstr(path, "/libmpifort") != NULL)
            continue;
        if (path[0] == '/' && strstr(path, "/libmpi_abi.so") == NULL &&
            !bh_ras_is_python_binding(path)) {
            bh_symbols_append(&frames, path, address);
            site = frames.frames[frames.count - 1];
        }
        break;
    }
    free(frames.frames);
    return site;
}

struct bh_ras_call *bh_unwind_calls(const struct bh_ras_process *process)
{
    struct bh_ras_call *calls = bh_alloc((size_t)process->recorded_count * sizeof *calls);
    Dwfl *session = open_modules(process);

    for (int i = 0; i < process->recorded_count; i++)
        calls[i] =
            (struct bh_ras_call){process->recorded[i], find_site(session, &process->recorded[i])};
    dwfl_end(session);
    return calls;
}
