#include "ras/agent/capture.h"

#include "ras/agent/python.h"
#include "runtime/util/procfs.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    MAX_MEMORY = 128 << 10,
    MAX_SCRIPT_FRAMES = 64,
    PAGE = 4096 /* or a part of one */
};

enum stage {
    IDLE,
    WANTED,
    COPYING, /* by whichever of the handler and the service thread got there first */
    READY
};

static struct {
    pid_t tid;
    char directory[64]; /* of the thread, in /proc */
    clockid_t clock;
    timer_t timer;
    bool has_timer;
    uint64_t token, interpreter;
    _Atomic enum stage stage;
    struct bh_ras_capture capture;
    /* Not allocated, since a late signal may come at any time; untouched pages cost nothing. */
    char memory[MAX_MEMORY];
    struct bh_ras_script_frame script[MAX_SCRIPT_FRAMES];
    int script_count;
} thread;

void bh_ras_capture_init(void)
{
    ssize_t length = readlink("/proc/thread-self", thread.directory, sizeof thread.directory - 1);

    thread.directory[BH_MAX(length, 0)] = '\0';
    thread.tid = gettid();
    thread.interpreter = bh_ras_python_init();
    pthread_getcpuclockid(pthread_self(), &thread.clock);
}

void bh_ras_capture_fini(void)
{
    if (thread.has_timer)
        timer_delete(thread.timer);
    thread.has_timer = false;
}

/* Through the kernel, which stops at the end of the stack's mapping. */
static void copy_memory(struct bh_ras_capture *capture, char *memory, size_t room)
{
    bool has_begun = false;

    for (capture->memory_size = 0; capture->memory_size + PAGE <= room;) {
        uint64_t at = capture->sp + capture->memory_size;
        size_t size = PAGE - at % PAGE;
        bool is_copied = bh_read_own_memory(memory + capture->memory_size, at, size);

        /* After an overflow the stack pointer is below the mapping. */
        if (has_begun && !is_copied)
            return;
        has_begun = is_copied;
        capture->memory_size += (uint32_t)size;
    }
}

static void copy_registers(struct bh_ras_capture *capture, const mcontext_t *context)
{
#if defined(__x86_64__)
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

    for (size_t i = 0; i < BH_COUNT_OF(order); i++)
        capture->registers[i] = (uint64_t)context->gregs[order[i]];
    capture->register_count = BH_COUNT_OF(order);
    capture->pc = (uint64_t)context->gregs[REG_RIP];
    capture->sp = (uint64_t)context->gregs[REG_RSP];
#elif defined(__aarch64__)
    memcpy(capture->registers, context->regs, sizeof context->regs);
    capture->registers[BH_COUNT_OF(context->regs)] = capture->sp = context->sp;
    capture->register_count = BH_COUNT_OF(context->regs) + 1;
    capture->pc = context->pc;
#else
    (void)context;
    *capture = (struct bh_ras_capture){0};
#endif
}

void bh_ras_capture_context(const void *context, struct bh_ras_capture *capture, char *memory,
                            size_t room)
{
    copy_registers(capture, &((const ucontext_t *)context)->uc_mcontext);
    copy_memory(capture, memory, room);
}

static bool begin_copy(void)
{
    return atomic_compare_exchange_strong(&thread.stage, &(enum stage){WANTED}, COPYING);
}

static void on_signal(int number BH_UNUSED, siginfo_t *info BH_UNUSED, void *context)
{
    int saved_errno = errno;

    if (begin_copy()) {
        bh_ras_capture_context(context, &thread.capture, thread.memory, MAX_MEMORY);
        thread.script_count = bh_ras_python_read(thread.script, MAX_SCRIPT_FRAMES);
        thread.stage = READY;
    }
    errno = saved_errno;
}

/* With the highest real-time signal that the application has left alone. */
static bool create_timer(void)
{
    const struct sigaction action = {.sa_sigaction = on_signal,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMAX};
    struct sigaction present;

    event._sigev_un._tid = thread.tid;
    for (; event.sigev_signo >= SIGRTMIN; event.sigev_signo--)
        if (sigaction(event.sigev_signo, NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            return sigaction(event.sigev_signo, &action, NULL) == 0 &&
                   timer_create(thread.clock, &event, &thread.timer) == 0;
    return false;
}

static void set_timer(long nanoseconds)
{
    if (nanoseconds > 0 && !thread.has_timer)
        thread.has_timer = create_timer();
    if (thread.has_timer)
        timer_settime(thread.timer, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds}, NULL);
}

/* The line ends with the stack pointer and the program counter, or says "running". */
static bool read_system_call(char line[256], uint64_t *sp, uint64_t *pc)
{
    const char *last, *before;

    if (bh_procfs_read(line, 256, "/proc/%s/syscall", thread.directory) <= 0 ||
        (last = strrchr(line, ' ')) == NULL || (before = memrchr(line, ' ', last - line)) == NULL)
        return false;
    *sp = strtoull(before, NULL, 16);
    *pc = strtoull(last, NULL, 16);
    return true;
}

/* The copy counts if the thread is still in the same call afterwards. */
static void copy_if_blocked(void)
{
    char before[256], after[256];
    uint64_t sp, pc;
    bool is_same;

    if (!read_system_call(before, &sp, &pc) || !begin_copy())
        return;
    thread.capture = (struct bh_ras_capture){.pc = pc, .sp = sp};
    copy_memory(&thread.capture, thread.memory, MAX_MEMORY);
    thread.script_count = bh_ras_python_read(thread.script, MAX_SCRIPT_FRAMES);
    is_same = read_system_call(after, &sp, &pc) && strcmp(before, after) == 0;
    thread.stage = is_same ? READY : WANTED;
}

bool bh_ras_capture_needs_mapping(const char *line)
{
    const char *rights = strchr(line, ' ');

    return strchr(line, '/') != NULL && rights[4] == 'p' &&
           (rights[3] == 'x' || strncmp(rights + 5, " 00000000 ", 10) == 0);
}

static void write_maps(FILE *out, size_t room)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    size_t capacity = 0;
    char *line = NULL;

    for (ssize_t length; maps != NULL && (length = getline(&line, &capacity, maps)) > 0;) {
        if ((size_t)length > room || !bh_ras_capture_needs_mapping(line))
            continue;
        fputs(line, out);
        room -= (size_t)length;
    }
    free(line);
    if (maps != NULL)
        fclose(maps);
}

static void put_record(struct evbuffer *out, size_t size_limit)
{
    struct bh_ras_capture capture = thread.capture;
    char *body = NULL;
    size_t size = 0;
    FILE *record = open_memstream(&body, &size);

    if (record == NULL)
        return;
    capture.memory_size = (uint32_t)BH_MIN(capture.memory_size, size_limit / 2);
    capture.interpreter = thread.interpreter;
    fwrite(&capture, sizeof capture, 1, record);
    fwrite(thread.memory, 1, capture.memory_size, record);
    write_maps(record, size_limit - capture.memory_size);
    if (fclose(record) == 0)
        bh_ras_put(out, BH_RAS_STACK, body, size);
    free(body);
}

/* The innermost frames and the latest calls, as far as each has room. */
static void put_history(struct evbuffer *out, size_t room)
{
    struct bh_recorded_call calls[BH_RECORDED_CALLS];
    size_t count = (size_t)bh_recorder_read(calls), kept = BH_MIN(count, room / sizeof *calls);
    size_t frames = BH_MIN((size_t)thread.script_count, room / sizeof *thread.script);

    bh_ras_put(out, BH_RAS_SCRIPT, thread.script, frames * sizeof *thread.script);
    bh_ras_put(out, BH_RAS_RECORDED, calls + count - kept, kept * sizeof *calls);
}

void bh_ras_capture_put(struct evbuffer *out, uint64_t token, size_t size_limit)
{
    bool is_new = token != thread.token;

    if (token == 0)
        return;
    thread.token = token;
    if (thread.stage == IDLE || (is_new && thread.stage == READY))
        thread.stage = WANTED;
    if (thread.stage == WANTED)
        copy_if_blocked();
    set_timer(thread.stage == WANTED ? 1 : 0);
    if (thread.stage != READY)
        return;
    put_record(out, size_limit);
    put_history(out, size_limit / 4);
}
