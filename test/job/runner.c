/* Runs one test command in a private directory, under a time limit, and judges it: by its exit
 * status, its output, the result log that its processes keep, its jobs' journals, and what it
 * leaves behind. */
#include "result_log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <getopt.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: job-runner [OPTION]... -- COMMAND...\n"
    "  --ranks N      at least N processes keep the result log (default 0)\n"
    "  --deaths N     up to N ranks may vanish unannounced (default 0)\n"
    "  --long N       and N more if $TEST_LONG adds cases\n"
    "  --journals     also count the deaths in the jobs' journals, for programs without that log\n"
    "  --status N     the expected exit status (default 0; 77 always means skipped)\n"
    "  --timeout N    seconds (default 60), times $TEST_TIME_FACTOR\n"
    "  --expect TEXT  the output holds TEXT; may be repeated\n"
    "  --reject TEXT  the output does not hold TEXT; may be repeated\n"
    "After a timeout, the shell command $TEST_ON_HANG runs for each process left, its pid in $1.\n";

enum {
    SKIPPED = 77,
    MAX_TEXTS = 32,
    MAX_PROCESSES = 4096,
    /* Processes that were killed as the command ended need a moment to be torn down. */
    LINGER_SECONDS = 5
};

static struct {
    int ranks, deaths, status, timeout;
    bool reads_journals;
    int text_count;
    struct {
        const char *text;
        bool wanted;
    } texts[MAX_TEXTS];
} options = {.timeout = 60};

static struct process {
    struct result_record last;
    bool may_die, finished;
} processes[MAX_PROCESSES];
static int process_count;

/* Short, because socket paths below it are limited to 107 bytes. */
static char directory[] = "/tmp/bh-test-XXXXXX";
static bool failed;

__attribute__((format(printf, 1, 2))) static void complain(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    fputs("job-runner: ", stdout);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
    failed = true;
}

static void require(bool holds, const char *what)
{
    if (!holds) {
        complain("%s: %s", what, strerror(errno));
        exit(1);
    }
}

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static void add_text(const char *text, bool wanted)
{
    errno = E2BIG;
    require(options.text_count < MAX_TEXTS, "--expect and --reject");
    options.texts[options.text_count].text = text;
    options.texts[options.text_count++].wanted = wanted;
}

static bool parse_options(int argc, char **argv)
{
    static const struct option known[] = {{"ranks", required_argument, NULL, 'n'},
                                          {"deaths", required_argument, NULL, 'd'},
                                          {"journals", no_argument, NULL, 'j'},
                                          {"status", required_argument, NULL, 's'},
                                          {"timeout", required_argument, NULL, 't'},
                                          {"expect", required_argument, NULL, 'e'},
                                          {"reject", required_argument, NULL, 'r'},
                                          {"long", required_argument, NULL, 'l'},
                                          {NULL}};
    const char *factor = getenv("TEST_TIME_FACTOR"), *is_long = getenv("TEST_LONG");

    for (int option; (option = getopt_long(argc, argv, "+", known, NULL)) != -1;) {
        if (option == 'n')
            options.ranks = number(optarg);
        else if (option == 'd')
            options.deaths += number(optarg);
        else if (option == 'l')
            options.deaths += is_long != NULL && *is_long != '\0' ? number(optarg) : 0;
        else if (option == 'j')
            options.reads_journals = true;
        else if (option == 's')
            options.status = number(optarg);
        else if (option == 't')
            options.timeout = number(optarg);
        else if (option == 'e' || option == 'r')
            add_text(optarg, option == 'e');
        else
            return false;
    }
    if (factor != NULL && number(factor) > 0)
        options.timeout *= number(factor);
    /* A sanitizer's report or a failed assertion must fail the test even if it comes from a rank
     * that was to die. */
    add_text("runtime error:", false);
    add_text("bulkhead: internal error", false);
    add_text("SUMMARY: AddressSanitizer", false);
    add_text("SUMMARY: ThreadSanitizer", false);
    return optind < argc && options.timeout > 0;
}

/* The result lasts until the next call. */
static const char *private_path(const char *name)
{
    static char path[100];

    snprintf(path, sizeof path, "%s/%s", directory, name);
    return path;
}

static void make_private_directory(void)
{
    require(mkdtemp(directory) != NULL, directory);
    require(mkdir(private_path("tmp"), 0700) == 0 && mkdir(private_path("state"), 0700) == 0 &&
                close(creat(private_path("results"), 0600)) == 0,
            directory);
    setenv("TMPDIR", private_path("tmp"), 1);
    setenv("BULKHEAD_STATE_DIR", private_path("state"), 1);
    setenv(RESULT_LOG_VARIABLE, private_path("results"), 1);
}

static pid_t start(char **command, int output)
{
    pid_t pid = fork();
    sigset_t none;

    require(pid >= 0, "fork");
    if (pid > 0)
        return pid;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execvp(command[0], command);
    perror(command[0]);
    _exit(127);
}

static sigset_t awaited_signals(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGALRM);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    return set;
}

/* Reaps children until `pid` has ended or, for 0, until none is left. False after `seconds`, or
 * when the runner is interrupted. */
static bool await(pid_t pid, int seconds, int *status)
{
    sigset_t signals = awaited_signals();

    alarm((unsigned)seconds);
    for (int signal = SIGCHLD; signal == SIGCHLD || signal < 0;
         signal = sigwaitinfo(&signals, NULL))
        for (pid_t ended; (ended = waitpid(-1, status, WNOHANG)) != 0;)
            if (ended < 0 || ended == pid)
                return true;
    return false;
}

static bool is_child(const char *pid)
{
    char path[300], line[1000] = "";
    const char *fields;
    FILE *file;

    snprintf(path, sizeof path, "/proc/%s/stat", pid);
    if ((file = fopen(path, "r")) == NULL)
        return false;
    fields = fgets(line, sizeof line, file) != NULL ? strrchr(line, ')') : NULL;
    fclose(file);
    return fields != NULL && number(fields + strlen(") S ")) == getpid();
}

/* The runner is a subreaper, so each generation of descendants becomes its children in turn. */
static void kill_descendants(void)
{
    do {
        DIR *all = opendir("/proc");

        require(all != NULL, "/proc");
        for (const struct dirent *entry; (entry = readdir(all)) != NULL;)
            if (number(entry->d_name) > 0 && is_child(entry->d_name))
                kill(number(entry->d_name), SIGKILL);
        closedir(all);
    } while (wait(NULL) > 0);
}

static struct process *find_process(int pid)
{
    for (int i = 0; i < process_count; i++)
        if (processes[i].last.pid == pid)
            return &processes[i];
    errno = E2BIG;
    require(process_count < MAX_PROCESSES, "results");
    return &processes[process_count++];
}

static void read_result_log(void)
{
    FILE *results = fopen(private_path("results"), "r");

    require(results != NULL, "results");
    for (struct result_record record; fread(&record, sizeof record, 1, results) == 1;) {
        struct process *process = find_process(record.pid);

        process->last = record;
        process->may_die |= record.event == RESULT_MAY_DIE;
        process->finished |= record.event == RESULT_FINISHED;
        if (record.event == RESULT_FAILED)
            complain("a check failed at rank %d in %s", record.world_rank, record.test_case);
    }
    fclose(results);
}

static void describe(const struct process *process, const char *what)
{
    complain("rank %d (pid %d) %s in %s", process->last.world_rank, process->last.pid, what,
             process->last.test_case);
}

static void report_hang(int output)
{
    char *hook = getenv("TEST_ON_HANG");

    complain("stopped: the time limit is %d s", options.timeout);
    for (int i = 0; i < process_count; i++) {
        char pid[20];
        char *command[] = {"sh", "-c", hook, "sh", pid, NULL};

        if (kill(processes[i].last.pid, 0) != 0)
            continue;
        describe(&processes[i], "is still");
        snprintf(pid, sizeof pid, "%d", processes[i].last.pid);
        if (hook != NULL)
            waitpid(start(command, output), NULL, 0);
    }
}

/* The journals also know of the ranks that keep no result log. A death is in them as `dead` if a
 * survivor saw it, and as `ending` if the launcher did. */
static int count_journalled_deaths(void)
{
    FILE *pipe =
        /* NOLINTNEXTLINE(cert-env33-c): the command is a constant */
        popen("find \"$BULKHEAD_STATE_DIR\" -name 'journal-*.jsonl' -exec awk 1 {} + | "
              "jq -nR '[inputs | fromjson? | select(.kind == \"dead\" or .kind == \"ending\") "
              "| [.job, .rank]] | unique | length'",
              "r");
    char count[20];

    require(pipe != NULL && fgets(count, sizeof count, pipe) != NULL, "jq");
    pclose(pipe);
    return number(count);
}

static void judge_deaths(void)
{
    int vanished = options.ranks > process_count ? options.ranks - process_count : 0;
    int unannounced = options.reads_journals ? count_journalled_deaths() : 0;

    for (int i = 0; i < process_count; i++) {
        vanished += !processes[i].finished && !processes[i].may_die;
        unannounced -= processes[i].may_die;
    }
    if (unannounced > vanished)
        vanished = unannounced;
    if (vanished <= options.deaths)
        return;
    complain("%d processes neither finished nor announced their death; %d may", vanished,
             options.deaths);
    for (int i = 0; i < process_count; i++)
        if (!processes[i].finished && !processes[i].may_die)
            describe(&processes[i], "vanished");
}

static void judge_output(int output)
{
    size_t length = (size_t)lseek(output, 0, SEEK_END);
    char *text = calloc(length + 1, 1);

    require(text != NULL && pread(output, text, length, 0) == (ssize_t)length, "output");
    fwrite(text, 1, length, stderr);
    for (int i = 0; i < options.text_count; i++) {
        const char *sought = options.texts[i].text;

        if ((memmem(text, length, sought, strlen(sought)) != NULL) != options.texts[i].wanted)
            complain("the output %s \"%s\"", options.texts[i].wanted ? "lacks" : "holds", sought);
    }
    free(text);
}

/* A job's journal stays in the state directory on purpose; its sockets must not. */
static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    const char *temporary = private_path("tmp/");

    (void)kind;
    (void)place;
    if (!failed && (S_ISSOCK(status->st_mode) || strncmp(path, temporary, strlen(temporary)) == 0))
        complain("%s was left behind", path);
    remove(path);
    return 0;
}

int main(int argc, char **argv)
{
    sigset_t signals = awaited_signals();
    int output = memfd_create("output", MFD_CLOEXEC), status = 0, ignored;
    bool ended;

    if (!parse_options(argc, argv)) {
        fputs(usage, stderr);
        return 2;
    }
    require(output >= 0 && fcntl(output, F_SETFL, O_APPEND) == 0, "memfd_create");
    require(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0, "prctl");
    sigprocmask(SIG_BLOCK, &signals, NULL);
    make_private_directory();

    ended = await(start(argv + optind, output), options.timeout, &status);
    status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (ended && !await(0, LINGER_SECONDS, &ignored))
        complain("processes were left behind");
    read_result_log();
    if (!ended)
        report_hang(output);
    kill_descendants();

    if (status == SKIPPED)
        options.text_count = 0;
    judge_output(output);
    if (!failed && status != SKIPPED)
        judge_deaths();
    if (ended && status != options.status && status != SKIPPED)
        complain("the exit status is %d, expected %d", status, options.status);
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    if (failed)
        return 1;
    return status == SKIPPED ? SKIPPED : 0;
}
