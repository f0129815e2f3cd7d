#include "cli/run/job/rank_output.h"

#include "cli/common/argv.h"
#include "cli/run/config/options.h"
#include "cli/run/config/restart.h"
#include "cli/run/iof/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* %g is Hydra's number of the job, from 0. */
static void expand(const char *pattern, const struct bh_rank *rank, char text[PATH_MAX])
{
    size_t length = 0;

    for (text[0] = '\0'; *pattern != '\0' && length < PATH_MAX - BH_HOST_BYTES - 16; pattern++) {
        int key = *pattern == '%' && pattern[1] != '\0' ? *++pattern : 0;
        char *end = text + length;

        if (key == 'r')
            length += (size_t)sprintf(end, "%d", rank->number);
        else if (key == 'j' || key == 'g')
            length += (size_t)sprintf(end, "%d", rank->job->ordinal - (key == 'g'));
        else if (key == 'h')
            length += (size_t)sprintf(end, "%s", rank->host);
        else
            length += (size_t)sprintf(end, key != 0 && key != '%' ? "%%%c" : "%c", *pattern);
    }
}

/* Ranks may share a file. Those of the first job all open theirs before any has written. */
static int make_file(const char *pattern, const struct bh_rank *rank, char path[PATH_MAX])
{
    expand(pattern, rank, path);
    for (char *slash = path; *slash != '\0' && (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }

    bool is_new =
        bh_restart_count() == 0 && (rank->job->ordinal == 1 || strstr(pattern, "%j") != NULL);

    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (is_new ? O_TRUNC : 0), 0666);
}

char *bh_rank_output_make_file(const struct bh_rank *rank, int which)
{
    const struct bh_output_options *options = &bh_options.output;
    char path[PATH_MAX];
    int fd = make_file(options->file_patterns[options->merge ? 0 : which], rank, path);

    if (fd >= 0)
        close(fd);
    return bh_absolute_path(path);
}

static int open_file(const char *pattern, const struct bh_rank *rank)
{
    static bool has_warned;
    char path[PATH_MAX];
    int fd = make_file(pattern, rank, path);

    if (fd < 0 && !has_warned)
        bh_output_log("warning: cannot write %s, and print that output instead: %s", path,
                      bh_explain_errno(errno));
    has_warned |= fd < 0;
    return fd;
}

void bh_rank_output_open(struct bh_rank *rank, int output, int error)
{
    const struct bh_output_options *options = &bh_options.output;
    char tag[PATH_MAX] = "";

    if (options->tag_pattern != NULL)
        expand(options->tag_pattern, rank, tag);
    else if (options->tag)
        expand(rank->job->ordinal > 1 ? "[%j,%r] " : "[%r] ", rank, tag);
    for (int i = 0; i < 2; i++) {
        int which = options->merge ? 0 : i;
        const char *pattern = options->file_patterns[which];
        int file = pattern != NULL ? open_file(pattern, rank) : -1;

        rank->streams[i] = bh_stream_open(i == 0 ? output : error, STDOUT_FILENO + which, tag);
        if (options->timestamp)
            bh_stream_add_timestamps(rank->streams[i]);
        if (file >= 0)
            bh_stream_write_to_file(rank->streams[i], file, options->copy);
    }
}

int bh_rank_output_descriptors(void)
{
    const struct bh_output_options *options = &bh_options.output;

    return (options->file_patterns[0] != NULL) + (options->file_patterns[!options->merge] != NULL);
}
