#include "ras/agent/crash.h"

#include "ras/agent/capture.h"
#include "ras/journal/job_files.h"
#include "ras/model/crash.h"
#include "runtime/proc/job.h"
#include "runtime/proc/notify.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Together they fit one packet, with the kernel's default size of a socket's buffer. */
    MAX_MEMORY = 64 << 10,
    MAX_MAPS = 96 << 10,
    MAX_LINE = 8 << 10,
    HANDLER_STACK = 256 << 10, /* the program's handlers may come to use it too */
    PATIENCE_MILLISECONDS = 100
};

static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

/* Untouched pages cost nothing. */
static struct {
    pid_t pid; /* a forked child inherits the handlers */
    struct sigaction previous[NSIG];
    atomic_bool is_busy; /* a thread is using the next */
    struct {
        struct bh_ras_crash crash;
        struct bh_ras_capture capture;
        char bytes[MAX_MEMORY + MAX_MAPS + MAX_LINE + 1];
    } record;
    char stack[HANDLER_STACK];
} state;

/* Without stdio, which allocates. Returns the length of the lines that it has kept. */
static size_t read_maps(char *maps)
{
    int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    char *kept = maps, *end = maps;

    for (ssize_t got;
         kept - maps < MAX_MAPS && (got = read(fd, end, MAX_LINE - (size_t)(end - kept))) > 0;) {
        char *line = kept;

        end += got;
        for (char *next; (next = memchr(line, '\n', (size_t)(end - line))) != NULL;
             line = next + 1) {
            *next = '\0';
            if (bh_ras_capture_needs_mapping(line)) {
                *next = '\n';
                kept = (char *)memmove(kept, line, (size_t)(next + 1 - line)) + (next + 1 - line);
            }
        }
        end = (char *)memmove(kept, line, (size_t)(end - line)) + (end - line);
    }
    if (fd >= 0)
        close(fd);
    return (size_t)(kept - maps);
}

static void send_record(const siginfo_t *info, const void *context)
{
    size_t size;

    state.record.crash = (struct bh_ras_crash){
        info->si_signo, info->si_code, info->si_code > 0 ? (uintptr_t)info->si_addr : 0,
        state.previous[info->si_signo].sa_handler != SIG_DFL};
    bh_ras_capture_context(context, &state.record.capture, state.record.bytes, MAX_MEMORY);
    size = state.record.capture.memory_size;
    size += read_maps(state.record.bytes + size);
    bh_notify_crash(&state.record, sizeof state.record.crash + sizeof state.record.capture + size);
}

/* It runs once for each signal. A fault then happens again, in the same state; a signal that was
 * sent is sent again, and stays blocked until this returns. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;

    if (getpid() == state.pid && !atomic_exchange(&state.is_busy, true)) {
        send_record(info, context);
        state.is_busy = false;
    }
    /* Threads that run the same code crash together, and the first must get to send. */
    for (int i = 0; i < PATIENCE_MILLISECONDS && state.is_busy; i++)
        nanosleep(&(struct timespec){.tv_nsec = BH_MILLISECOND}, NULL);
    sigaction(number, &state.previous[number], NULL);
    if (info->si_code <= 0 || (number == SIGBUS && info->si_code == BUS_MCEERR_AO))
        syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info);
    errno = saved_errno;
}

void bh_ras_crash_init(void)
{
    const struct sigaction action = {.sa_sigaction = on_signal,
                                     .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    stack_t stack;

    if (bh_settings.launcher == NULL)
        return;
    state.pid = getpid();
    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE) != 0)
        sigaltstack(&(stack_t){.ss_sp = state.stack, .ss_size = sizeof state.stack}, NULL);
    for (size_t i = 0; i < BH_COUNT_OF(signals); i++)
        if (sigaction(signals[i], NULL, &state.previous[signals[i]]) == 0 &&
            state.previous[signals[i]].sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
}

static void write_to_journal(const char *summary, const char *details)
{
    struct bh_ras_event crash = bh_ras_event_make(
        BH_RAS_EVENT_CRASH, bh_self->id, 0, 0,
        bh_ras_format("%s crashed: %s", bh_peer_name(bh_self).text, summary).text);
    json_t *event = bh_ras_event_to_json(&crash);

    bh_ras_event_set_text(event, details);
    bh_ras_job_files_append_report(event);
}

void bh_ras_crash_report(const char *summary, const char *details)
{
    size_t length = strlen(details), kept = BH_MIN(length, BH_RAS_MAX_EVENT_TEXT);
    struct bh_ras_crash *record = bh_alloc(sizeof *record + kept);

    /* A traceback ends with its cause. */
    details += length - kept;
    snprintf(record->summary, sizeof record->summary, "%s", summary);
    memcpy(record + 1, details, kept);
    if (!bh_notify_crash(record, sizeof *record + kept) && bh_job.phase == BH_JOB_RUNNING)
        write_to_journal(summary, details);
    free(record);
}
