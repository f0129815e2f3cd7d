/* `bulkhead top`: a job's findings and a line for each rank, again and again. */
#include "cli/ras/commands.h"
#include "cli/ras/fetch.h"
#include "ras/model/describe.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define ENTER_SCREEN "\033[?1049h\033[?7l" /* the alternate one, on which long lines are cut */
#define LEAVE_SCREEN "\033[?7h\033[?1049l"

enum {
    SHOWN_FINDINGS = 3
};

static const char help[] =
    "Usage: bulkhead top [OPTION]... [JOB]\n\n"
    "Shows a running job's findings and ranks, those to blame first, until it ends or q is "
    "pressed.\n" BH_HELP_JOB "It is not needed while only one job runs.\n\n"
    "      --interval TIME      between two views (default 1s)\n"
    "      --count N            end after so many views\n"
    "      --stalled-after TIME how long a wait must last to be a finding (default 2s)\n"
    "  -t, --timeout TIME       how long to wait for silent ranks (default 5s)\n" BH_HELP_ADDRESS
    "\nExit status: 0, or 2 if no job could be asked.\n";

static struct {
    bool is_screen;
    struct termios modes; /* as they were */
} terminal;

static void leave_screen(void)
{
    if (terminal.is_screen && write(STDOUT_FILENO, LEAVE_SCREEN, sizeof LEAVE_SCREEN - 1) > 0)
        tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
    terminal.is_screen = false;
}

static void on_signal(int number)
{
    leave_screen();
    raise(number);
}

static void enter_screen(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP};
    struct termios modes;

    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &terminal.modes) != 0)
        return;
    terminal.is_screen = true;
    for (size_t i = 0; i < BH_COUNT_OF(signals); i++)
        sigaction(signals[i],
                  &(struct sigaction){.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND},
                  NULL);
    atexit(leave_screen);
    modes = terminal.modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VSUSP] = _POSIX_VDISABLE; /* the shell would get the terminal in these modes */
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    fputs(ENTER_SCREEN, stdout);
}

static void print_process(const struct bh_ras_snapshot *snapshot, int index, const char *blame)
{
    const struct bh_ras_process *process = &snapshot->processes[index];
    struct bh_ras_string name = bh_ras_format_rank(snapshot, index);
    struct bh_ras_string origin = process->team == NULL ? bh_ras_format("-")
                                  : process->team->origin < 0
                                      ? bh_ras_format("spare")
                                      : bh_ras_format("%d", process->team->origin);
    struct bh_ras_string waiting =
        process->activity == NULL || process->activity->span == 0
            ? bh_ras_format("-")
            : bh_ras_format("%d%%",
                            process->activity->waiting[BH_RAS_PERIODS - 1] * 100 / BH_RAS_WHOLE);

    printf("%-12s %6s  %-14s %8d  %4s  %-12s  %-12s  %s\n", name.text + strlen("rank "),
           origin.text, bh_ras_safe(process->identity->host).text, process->identity->pid,
           waiting.text,
           process->answer != NULL ? bh_ras_status_name(process->answer->status)
                                   : bh_ras_state_name(process->state),
           blame != NULL ? blame : "-",
           process->answer != NULL         ? bh_ras_format_wait_state(snapshot, index).text
           : process->state == BH_RAS_DEAD ? bh_ras_safe(process->cause).text
                                           : "");
}

/* Those to blame, the living, and then the rest. */
static void print_processes(const struct bh_ras_report *report, int room)
{
    const struct bh_ras_snapshot *snapshot = report->snapshot;
    const char **blames = bh_alloc((size_t)snapshot->process_count * sizeof(char *));
    int left = snapshot->process_count;

    for (int i = report->finding_count; i-- > 0;)
        for (int j = 0; j < report->findings[i].culprits.count; j++)
            blames[report->findings[i].culprits.at[j]] =
                bh_ras_finding_name(report->findings[i].kind);
    printf("\n%-12s %6s  %-14s %8s  %4s  %-12s  %-12s  %s\n", "RANK", "ORIGIN", "HOST", "PID",
           "WAIT", "STATE", "FINDING", "NOW");
    for (int tier = 0; tier < 3; tier++) {
        for (int i = 0; i < snapshot->process_count && room > 0; i++) {
            if (tier != (blames[i] != NULL                            ? 0
                         : snapshot->processes[i].state < BH_RAS_DEAD ? 1
                                                                      : 2))
                continue;
            print_process(snapshot, i, blames[i]);
            room--;
            left--;
        }
    }
    if (left > 0)
        printf("and %d more", left);
    free(blames);
}

static void show(const struct bh_ras_snapshot *snapshot, const struct bh_ras_options *options)
{
    enum {
        FIXED_LINES = 7
    };
    struct bh_ras_report *report = bh_ras_classify(snapshot, options->stalled_after);
    int findings = BH_MIN(report->finding_count, SHOWN_FINDINGS);
    struct winsize size = {0};

    if (terminal.is_screen) {
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
        fputs("\033[H\033[J", stdout);
    }
    printf("Job %s (%s), up for %s: %s\n", bh_ras_job_id(snapshot->job->number).text,
           bh_ras_safe(snapshot->job->program).text, bh_ras_duration(snapshot->job->uptime).text,
           bh_ras_overall_health(report));
    printf("%s on %s: %d answered, %d unresponsive, %d dead, %d finalized\n",
           bh_ras_counted(snapshot->process_count, "process").text,
           bh_ras_counted(report->nodes.count, "node").text,
           report->by_state[BH_RAS_ANSWERED].count, report->by_state[BH_RAS_SILENT].count,
           report->by_state[BH_RAS_DEAD].count, report->by_state[BH_RAS_FINALIZED].count);
    if (report->team.size > 0)
        printf("Team: %s\n", bh_ras_format_team(snapshot, &report->team).text);
    for (int i = 0; i < findings; i++)
        printf("%s: %s\n", bh_ras_finding_name(report->findings[i].kind),
               report->findings[i].message);
    print_processes(report, size.ws_row > 0 ? size.ws_row - FIXED_LINES - findings : INT_MAX);
    if (!terminal.is_screen)
        putchar('\n');
    bh_ras_report_free(report);
}

/* False once the user has had enough. */
static bool pause_until(int64_t deadline)
{
    char key = 0;

    while (bh_await_input(terminal.is_screen ? STDIN_FILENO : -1, deadline))
        if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q')
            return false;
    return true;
}

int bh_command_top(int argc, char **argv)
{
    const struct bh_ras_options options = bh_ras_options_parse(
        argc, argv, BH_TAKES_JOB | BH_TAKES_TIMEOUT | BH_TAKES_ADDRESS | BH_TAKES_REPEAT, help);
    struct bh_job_addresses addresses = bh_job_addresses_find(&options);
    struct bh_reply reply = bh_fetch(&addresses, options.timeout, "SNAPSHOT", true);
    bool is_running = true;

    enter_screen();
    for (int64_t views = 0; is_running;) {
        if (reply.snapshot != NULL)
            show(reply.snapshot, &options);
        else
            printf("%sThe job does not answer.\n", terminal.is_screen ? "\033[H\033[K" : "");
        if (fflush(stdout) != 0 || ++views == options.count ||
            !pause_until(bh_now() + options.interval))
            break;
        bh_reply_free(&reply);
        is_running = bh_job_addresses_renew(&addresses);
        reply = bh_fetch(&addresses, options.timeout, "SNAPSHOT", false);
        is_running &= addresses.job_dir >= 0 || reply.snapshot != NULL;
    }
    leave_screen();
    if (!is_running)
        puts("The job has ended; `bulkhead report` shows how.");
    bh_reply_free(&reply);
    bh_job_addresses_free(&addresses);
    return 0;
}
