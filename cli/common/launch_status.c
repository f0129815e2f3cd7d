#include "cli/common/launch_status.h"

#include "ras/journal/state_dir.h"
#include "ras/model/array.h"

#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATTERN "launch-????????.jsonl"

struct status_list {
    struct bh_launch_status *statuses;
    int count;
};

static struct bh_ras_string file_name(uint32_t job)
{
    return bh_ras_format("launch-%s.jsonl", bh_ras_job_id(job).text);
}

/* Returns -1 unless the file belongs to this user and is not empty. It is locked before the first
 * write, so a file with contents and no lock is stale. */
static int open_written(int state, const char *name, bool *is_live)
{
    int fd = openat(state, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct flock probe = {.l_type = F_WRLCK};
    struct stat status;

    if (fd < 0)
        return -1;
    if (fstat(fd, &status) != 0 || status.st_uid != geteuid() || status.st_size == 0 ||
        fcntl(fd, F_OFD_GETLK, &probe) != 0) {
        close(fd);
        return -1;
    }
    *is_live = probe.l_type != F_UNLCK;
    return fd;
}

/* A file stays behind when a launcher is killed together with its reaper. */
static void remove_if_stale(int state, const char *name, void *unused BH_UNUSED)
{
    bool is_live;
    int fd = open_written(state, name, &is_live);

    if (fd < 0)
        return;
    if (!is_live)
        unlinkat(state, name, 0);
    close(fd);
}

static int create(uint32_t job)
{
    int state = -1, fd;

    if (bh_ras_state_open(true, &state) != MPI_SUCCESS)
        return -1;
    bh_ras_job_dir_visit(state, PATTERN, remove_if_stale, NULL);
    fd = openat(state, file_name(job).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    close(state);
    return fd;
}

void bh_launch_status_write(const struct bh_launch_status *status)
{
    static FILE *file;
    int fd;

    if (file == NULL && (fd = create(status->job)) >= 0)
        file = fdopen(fd, "w");
    if (file == NULL)
        return;
    bh_ras_json_write(file,
                      json_pack("{sI si sb so ss so}", "job", (json_int_t)status->job, "size",
                                status->size, "starting", status->is_starting, "program",
                                bh_ras_json_text(status->program), "started", status->started,
                                "news", bh_ras_json_text(status->summary.text)),
                      false);
    fflush(file);
}

void bh_launch_status_remove(uint32_t job)
{
    int state = -1;

    if (bh_ras_state_open(false, &state) != MPI_SUCCESS || state < 0)
        return;
    unlinkat(state, file_name(job).text, 0);
    close(state);
}

static bool parse(const char *line, struct bh_launch_status *status)
{
    json_t *object = json_loads(line, 0, NULL);
    const char *program, *started, *summary;
    int size, is_starting;
    json_int_t job;
    bool is_complete =
        json_unpack(object, "{sI si sb ss ss ss}", "job", &job, "size", &size, "starting",
                    &is_starting, "program", &program, "started", &started, "news", &summary) == 0;

    if (is_complete) {
        *status = (struct bh_launch_status){(uint32_t)job, size, is_starting,
                                            .summary = bh_ras_format("%s", summary)};
        snprintf(status->program, sizeof status->program, "%s", program);
        snprintf(status->started, sizeof status->started, "%s", started);
    }
    json_decref(object);
    return is_complete;
}

static void read_file(int state, const char *name, void *argument)
{
    struct status_list *list = argument;
    struct bh_launch_status status;
    bool is_live = false, is_found = false;
    int fd = open_written(state, name, &is_live);
    FILE *file = is_live ? fdopen(fd, "r") : NULL;
    char *line = NULL;

    if (file == NULL) {
        if (fd >= 0)
            close(fd);
        return;
    }
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;)
        is_found |= parse(line, &status);
    if (is_found)
        *bh_ras_push(list->statuses, list->count) = status;
    free(line);
    fclose(file);
}

int bh_launch_status_read_all(int state, struct bh_launch_status **statuses)
{
    struct status_list list = {0};

    bh_ras_job_dir_visit(state, PATTERN, read_file, &list);
    *statuses = list.statuses;
    return list.count;
}
