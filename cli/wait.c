/* `bulkhead wait`. */
#include "cli/command.h"
#include "cli/common/argv.h"
#include "cli/run/job/record.h"
#include "runtime/util/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char help[] =
    "Usage: bulkhead wait JOB\n\n"
    "Waits for the end of a job of `bulkhead run --detach`, and exits with its status.\n"
    "JOB is the id that the command printed, in the directory where it was run, or from\n"
    "anywhere the path of the job's directory, bulkhead-ID.\n\n"
    "Exit status: that of the job, or 125 if there is no such job.\n";

enum {
    EXIT_NO_JOB = 125
};

int bh_command_wait(int argc, char **argv)
{
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        fputs(help, stdout);
        return 0;
    }
    if (argc != 2 || argv[1][0] == '-') {
        bh_log("name one job; see `bulkhead wait --help`");
        return EXIT_NO_JOB;
    }

    char *directory =
        bh_format("%s%s", access(argv[1], F_OK) == 0 ? "" : BH_DETACHED_PREFIX, argv[1]);
    char *log = bh_format(BH_LAUNCHER_LOG, directory);
    bool has_ended = bh_record_await(log);
    int status = has_ended ? bh_record_status(directory) : -1;

    if (status < 0)
        bh_log("%s is no detached job here (%s: %s); give the path of its directory", argv[1], log,
               has_ended ? "no record beside it" : bh_explain_errno(errno));
    free(directory);
    free(log);
    return status < 0 ? EXIT_NO_JOB : status;
}
