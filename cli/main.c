/* The `bulkhead` command. Under the names mpiexec and mpirun it is `bulkhead run`. */
#include "cli/command.h"
#include "cli/common/argv.h"
#include "cli/doctor/doctor.h"
#include "cli/ras/commands.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary; /* NULL: not listed */
} commands[] = {
    {"run", bh_command_run, "start a job"},
    {"wait", bh_command_wait, "wait for a detached job, and exit with its status"},
    {"status", bh_command_status, "say what is wrong with a running job"},
    {"stacks", bh_command_stacks, "print the stacks of a running job as one tree"},
    {"watch", bh_command_watch, "print the events of a job as they happen"},
    {"top", bh_command_top, "show the ranks of a running job, live"},
    {"trace", bh_command_trace, "print the recent trace records of a running job"},
    {"jobs", bh_command_jobs, "list your jobs"},
    {"report", bh_command_report, "print the timeline of a job, also after its end"},
    {"grow", bh_command_grow, "add ranks to a running team"},
    {"drain", bh_command_drain, "move a running team off a host"},
    {"checkpoint", bh_command_checkpoint, "list, verify or extract checkpoints on disk"},
    {"doctor", bh_command_doctor, "check hosts, routes and limits before a long job"},
    {"info", bh_command_info, "print versions, this node's topology and the settings"},
    {"tune", bh_command_tune, "measure this node's crossovers for BULKHEAD_TUNING"},
    {"proxy", bh_command_proxy, "supervise one rank; `run --host` starts it, as `keeper`"},
    {"keeper", bh_command_proxy, NULL},
    {"inspect", bh_command_inspect, NULL},
};

static void print_usage(FILE *out)
{
    fputs("Usage: bulkhead COMMAND [ARGUMENT...]\n\n"
          "Runs and inspects MPI jobs that outlive the death of ranks.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < BH_COUNT_OF(commands); i++)
        if (commands[i].summary != NULL)
            fprintf(out, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\n`bulkhead COMMAND --help` describes a command; `bulkhead --version` prints the "
          "version.\n",
          out);
}

static int run_command(int argc, char **argv)
{
    for (size_t i = 0; i < BH_COUNT_OF(commands); i++)
        if (strcmp(argv[0], commands[i].name) == 0)
            return commands[i].run(argc, argv);
    bh_log("`%s` is not a command; `bulkhead --help` lists them", argv[0]);
    return BH_EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
    const char *name = program_invocation_short_name;

    if (bh_starts_with(name, "mpiexec") || bh_starts_with(name, "mpirun"))
        return bh_command_run(argc, argv);
    if (argc < 2) {
        print_usage(stderr);
        return BH_EXIT_USAGE;
    }
    if (strcmp(argv[1], "help") == 0 && argc > 2)
        return run_command(2, (char *[]){argv[2], "--help", NULL});
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
        puts("bulkhead " BH_VERSION);
        return 0;
    }
    return run_command(argc - 1, argv + 1);
}

/* Otherwise a socket could get the number of a closed standard descriptor, and receive output. */
static void fill_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            bh_die("cannot open /dev/null: %s", bh_explain_errno(errno));
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();

    int status = dispatch(argc, argv);

    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0) {
        bh_log("cannot write to standard output: %s", bh_explain_errno(errno));
        return 1;
    }
    return status;
}
