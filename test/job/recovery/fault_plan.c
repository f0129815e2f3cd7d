#include "fault_plan.h"

#include "check.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    LAST_FATAL_STEP = 20,
    /* Few enough that they cannot use up one repair's attempts to spawn. */
    MAX_FAILING_REPLACEMENTS = 4
};

/* The longest delays, in microseconds: about what each call can take. */
static const int spans[] = {
    [IN_START] = 2000, [IN_STEP] = 200, [IN_SAVE] = 1000, [IN_REPAIR] = 50000, [IN_RESTORE] = 2000};
static const int SPAN_OF_INIT = 40000, SPAN_OF_SLEEP = 20000;

static uint64_t state;
static enum phase target_phase = NOWHERE;
static int span, fatal_step;
static bool is_armed, is_failing_spare;
static atomic_int current_phase = NOWHERE;
static struct {
    char text[64];
    int length;
} messages[NOWHERE + 1];

static void die(int signal)
{
    int phase = current_phase;

    (void)signal;
    if (write(STDOUT_FILENO, messages[phase].text, (size_t)messages[phase].length) < 0)
        abort();
    raise(SIGKILL);
}

static void set_timer(int microseconds)
{
    const struct itimerval when = {.it_value = {0, microseconds}};

    CHECK(setitimer(ITIMER_REAL, &when, NULL) == 0);
}

static int draw_below(uint64_t *stream, int limit)
{
    return (int)(test_random(stream) % (uint64_t)limit);
}

static uint64_t stream_of(uint64_t seed, int process)
{
    uint64_t stream = seed * 1000003 + (uint64_t)process;

    return test_random(&stream);
}

static void plan_failure(const char *role, enum phase phase)
{
    static const char *const names[] = {"start", "step", "save", "repair", "restore", "between"};

    for (int i = 0; i <= NOWHERE; i++)
        messages[i].length =
            snprintf(messages[i].text, sizeof messages[i].text, "%s dies in %s\n", role, names[i]);
    target_phase = phase;
    span = spans[phase];
    fatal_step = draw_below(&state, LAST_FATAL_STEP);
    test_expect_death();
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = die}, NULL) == 0);
}

/* Each replacement adds a byte to this file, which the surviving rank keeps. */
static const char *counter_path(void)
{
    static char path[PATH_MAX];
    const char *directory = getenv("TMPDIR");

    snprintf(path, sizeof path, "%s/replacements", directory != NULL ? directory : ".");
    return path;
}

static void remove_counter(void)
{
    unlink(counter_path());
}

int fault_plan_survivor(uint64_t seed)
{
    return (int)(seed / 2 % 3);
}

bool fault_plan_kills_spare(uint64_t seed, int rank)
{
    return stream_of(seed, rank) % 3 == 0;
}

void fault_plan_draw(uint64_t seed, int rank, bool is_spare)
{
    state = stream_of(seed, rank);
    is_failing_spare = is_spare && fault_plan_kills_spare(seed, rank);
    if (is_failing_spare) {
        plan_failure("spare", IN_START);
        span = SPAN_OF_SLEEP;
    } else if (rank == fault_plan_survivor(seed)) {
        CHECK(close(creat(counter_path(), 0600)) == 0 && atexit(remove_counter) == 0);
    } else if (rank == (fault_plan_survivor(seed) + 1) % 3) {
        plan_failure("rank", IN_SAVE);
    } else if (draw_below(&state, 2) == 0) {
        int first = is_spare ? IN_STEP : IN_START;

        plan_failure(is_spare ? "spare" : "rank",
                     (enum phase)(first + draw_below(&state, NOWHERE - first)));
    }
}

/* One that comes after the surviving rank has ended counts as late. */
static int count_replacements(void)
{
    int file = open(counter_path(), O_WRONLY | O_APPEND | O_CLOEXEC), count;

    if (file < 0)
        return INT_MAX;
    CHECK(write(file, "", 1) == 1);
    count = (int)lseek(file, 0, SEEK_CUR);
    close(file);
    return count;
}

void fault_plan_draw_for_replacement(uint64_t seed)
{
    static const enum phase choices[] = {IN_START, IN_START, IN_RESTORE, IN_REPAIR, IN_SAVE};
    int number = count_replacements();

    state = stream_of(seed, -number);
    if (number <= MAX_FAILING_REPLACEMENTS && draw_below(&state, 2) == 0)
        plan_failure("replacement", choices[draw_below(&state, TEST_COUNT_OF(choices))]);
    if (target_phase == IN_START)
        span = SPAN_OF_INIT;
    fault_plan_enter(IN_START, true);
}

bool fault_plan_is_due(int step)
{
    return step >= fatal_step;
}

void fault_plan_enter(enum phase phase, bool is_due)
{
    current_phase = phase;
    is_armed = phase == target_phase && is_due;
    if (!is_armed)
        return;
    /* A repair takes a hundred times longer if it spawns. */
    set_timer(1 + (draw_below(&state, span) >> (phase == IN_REPAIR ? draw_below(&state, 8) : 0)));
    span = (span + 1) / 2;
}

void fault_plan_leave(void)
{
    if (is_armed && !is_failing_spare)
        set_timer(0);
    current_phase = NOWHERE;
}
