#include "ras/journal/state_dir.h"

#include "ras/model/group_by.h"
#include "ras/model/string.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "job-"
#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"
#define OF "-of-"
#define SALT_PATTERN "-" HEX4 "?(" OF HEX4 HEX4 ")"
#define JOB_DIR_PATTERN PREFIX HEX4 HEX4 SALT_PATTERN

struct name {
    char text[192];
};

struct listing {
    struct bh_ras_job_dir *job_dirs;
    int count;
};

/* Not $TMPDIR or $XDG_RUNTIME_DIR: a batch job and its owner's shell often differ in those. */
const char *bh_ras_state_path(void)
{
    static _Thread_local struct name path;

    if (bh_settings.state_dir != NULL)
        return bh_settings.state_dir;
    snprintf(path.text, sizeof path.text, "/tmp/bulkhead-%u", (unsigned)geteuid());
    return path.text;
}

int bh_ras_state_dir_reject(const char *what, int number, const char *remedy)
{
    bool is_shortage = number == EMFILE || number == ENFILE || number == ENOMEM;

    return bh_error(is_shortage ? MPI_ERR_OTHER : MPI_ERR_ARG,
                    "cannot %s the state directory %s: %s%s%s", what, bh_ras_state_path(),
                    number != 0 ? bh_explain_errno(number) : "it belongs to another user",
                    is_shortage ? "" : "; set BULKHEAD_STATE_DIR to ", is_shortage ? "" : remedy);
}

static int reject(int number)
{
    return bh_ras_state_dir_reject("use", number, "a directory of your own");
}

static bool is_ours(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_uid == geteuid();
}

static void make_parents(const char *path)
{
    char *copy = bh_strdup(path);

    for (char *slash = strchr(copy + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(copy, 0700);
        *slash = '/';
    }
    free(copy);
}

int bh_ras_state_open(bool create, int *state)
{
    /* Anyone can put a link into /tmp. */
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | (bh_settings.state_dir ? 0 : O_NOFOLLOW);
    const char *path = bh_ras_state_path();
    int fd = open(path, flags);

    if (fd < 0 && errno == ENOENT && create) {
        make_parents(path);
        if (mkdir(path, 0700) == 0 || errno == EEXIST)
            fd = open(path, flags);
    }
    if (fd < 0 && (create || errno != ENOENT))
        return reject(errno);
    if (fd >= 0 && !is_ours(fd)) {
        close(fd);
        return reject(0);
    }
    if (create && faccessat(fd, ".", W_OK | X_OK, AT_EACCESS) != 0) {
        int error = reject(errno);

        close(fd);
        return error;
    }
    *state = fd;
    return MPI_SUCCESS;
}

void bh_ras_job_dir_visit(int job_dir, const char *pattern,
                          void (*visit)(int job_dir, const char *name, void *argument),
                          void *argument)
{
    struct dirent **entries = NULL;
    int count = scandirat(job_dir, ".", &entries, NULL, NULL);

    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, entries[i]->d_name, FNM_EXTMATCH) == 0)
            visit(job_dir, entries[i]->d_name, argument);
        free(entries[i]);
    }
    free(entries);
}

static struct name job_dir_name(const char *id)
{
    struct name name;

    snprintf(name.text, sizeof name.text, PREFIX "%s", id);
    return name;
}

int bh_ras_job_dir_open(int state, const char *id)
{
    int job_dir =
        openat(state, job_dir_name(id).text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    if (job_dir < 0 || is_ours(job_dir))
        return job_dir;
    close(job_dir);
    errno = EPERM;
    return -1;
}

int bh_ras_job_dir_enter(int state, uint32_t job, uint16_t salt, uint32_t root, int *job_dir,
                         int *lock)
{
    struct flock shared = {.l_type = F_RDLCK};
    struct bh_ras_job_dir entry;
    int opened = -1, held = -1;

    snprintf(entry.id, sizeof entry.id, root == job ? "%08x-%04x" : "%08x-%04x" OF "%08x", job,
             salt, root);
    if (mkdirat(state, job_dir_name(entry.id).text, 0700) == 0 || errno == EEXIST)
        opened = bh_ras_job_dir_open(state, entry.id);
    if (opened >= 0)
        held = openat(opened, "lock", O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (held < 0 || fcntl(held, F_OFD_SETLK, &shared) != 0) {
        int error = reject(errno);

        if (held >= 0)
            close(held);
        if (opened >= 0)
            close(opened);
        return error;
    }
    *job_dir = opened;
    *lock = held;
    return MPI_SUCCESS;
}

bool bh_ras_job_dir_is_running(int job_dir)
{
    struct flock probe = {.l_type = F_WRLCK};
    int lock = openat(job_dir, "lock", O_RDONLY | O_CLOEXEC);
    bool held;

    if (lock < 0)
        return false;
    held = fcntl(lock, F_OFD_GETLK, &probe) == 0 && probe.l_type != F_UNLCK;
    close(lock);
    return held;
}

static void list_job_dir(int state, const char *name, void *argument)
{
    struct listing *listing = argument;
    struct bh_ras_job_dir *job_dir;
    struct stat status;

    if (fstatat(state, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode))
        return;
    job_dir = bh_ras_push(listing->job_dirs, listing->count);
    snprintf(job_dir->id, sizeof job_dir->id, "%s", name + strlen(PREFIX));
    job_dir->number = job_dir->root = (uint32_t)strtoul(job_dir->id, NULL, 16);
    if (strstr(name, OF) != NULL)
        job_dir->root = (uint32_t)strtoul(strrchr(name, '-') + 1, NULL, 16);
    job_dir->changed = status.st_mtim.tv_sec * BH_SECOND + status.st_mtim.tv_nsec;
}

static int latest_first(const void *left, const void *right)
{
    const struct bh_ras_job_dir *a = left, *b = right;

    return (a->changed < b->changed) - (a->changed > b->changed);
}

static void list(int state, const char *pattern, struct listing *listing)
{
    bh_ras_job_dir_visit(state, pattern, list_job_dir, listing);
    if (listing->count > 1)
        qsort(listing->job_dirs, (size_t)listing->count, sizeof *listing->job_dirs, latest_first);
}

int bh_ras_state_list(int state, struct bh_ras_job_dir **job_dirs)
{
    struct listing listing = {0};

    list(state, JOB_DIR_PATTERN, &listing);
    *job_dirs = listing.job_dirs;
    return listing.count;
}

int bh_ras_job_dir_of(int state, uint32_t job)
{
    struct listing listing = {0};
    struct name pattern;
    int job_dir = -1;

    snprintf(pattern.text, sizeof pattern.text, PREFIX "%08x" SALT_PATTERN, job);
    list(state, pattern.text, &listing);
    if (listing.count > 0)
        job_dir = bh_ras_job_dir_open(state, listing.job_dirs[0].id);
    free(listing.job_dirs);
    return job_dir;
}

static void remove_file(int job_dir, const char *name, void *unused BH_UNUSED)
{
    unlinkat(job_dir, name, 0);
}

static bool is_running(int state, const char *id)
{
    int job_dir = bh_ras_job_dir_open(state, id);
    bool runs = job_dir >= 0 && bh_ras_job_dir_is_running(job_dir);

    if (job_dir >= 0)
        close(job_dir);
    return runs;
}

static void remove_stale_sockets(int state, const char *name, void *unused BH_UNUSED)
{
    int job_dir = bh_ras_job_dir_open(state, name + strlen(PREFIX));

    if (job_dir < 0)
        return;
    if (!bh_ras_job_dir_is_running(job_dir))
        bh_ras_socket_remove_all(job_dir);
    close(job_dir);
}

void bh_ras_job_remove_stale_sockets(uint32_t job)
{
    struct name pattern;
    int state = -1;

    if (bh_ras_state_open(false, &state) != MPI_SUCCESS || state < 0)
        return;
    snprintf(pattern.text, sizeof pattern.text, PREFIX "%08x" SALT_PATTERN, job);
    bh_ras_job_dir_visit(state, pattern.text, remove_stale_sockets, NULL);
    close(state);
}

/* Removes only what a job makes, since the directory may be one that the user keeps files in. */
static void remove_job_dir(int state, const char *id)
{
    int job_dir = bh_ras_job_dir_open(state, id);

    if (job_dir < 0)
        return;
    bh_ras_socket_remove_all(job_dir);
    bh_ras_job_dir_visit(job_dir, "journal-*.jsonl", remove_file, NULL);
    unlinkat(job_dir, "lock", 0);
    unlinkat(state, job_dir_name(id).text, AT_REMOVEDIR);
    close(job_dir);
}

/* A root job lasts while any of its spawned jobs runs. */
static void prune_tree(int state, const struct bh_ras_job_dir *job_dirs,
                       const struct bh_ras_set *tree, bool is_old)
{
    for (int i = 0; i < tree->count && is_old; i++)
        is_old = !is_running(state, job_dirs[tree->at[i]].id);
    for (int i = 0, spawned = 0; i < tree->count; i++) {
        const struct bh_ras_job_dir *job_dir = &job_dirs[tree->at[i]];

        if (is_old || (job_dir->root != job_dir->number && ++spawned > BH_RAS_KEPT_JOBS &&
                       !is_running(state, job_dir->id)))
            remove_job_dir(state, job_dir->id);
    }
}

void bh_ras_state_prune(int state)
{
    struct bh_ras_group_by trees = {0}; /* in the order of their latest change */
    struct bh_ras_job_dir *job_dirs;
    int count = bh_ras_state_list(state, &job_dirs);

    for (int i = 0; i < count; i++)
        bh_ras_group_by_add(&trees, BH_RAS_KEY(job_dirs[i].root), i);
    for (int i = 0; i < trees.count; i++)
        prune_tree(state, job_dirs, &trees.classes[i].items, i >= BH_RAS_KEPT_JOBS);
    bh_ras_group_by_free(&trees);
    free(job_dirs);
}

static struct sockaddr_un address_of(int job_dir, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d/%.16s.sock",
             job_dir, name);
    return address;
}

struct sockaddr_un bh_ras_socket_address(int job_dir, int rank)
{
    return address_of(job_dir, bh_ras_format("%d", rank).text);
}

struct sockaddr_un bh_ras_relay_address(int job_dir)
{
    return address_of(job_dir, BH_RAS_RELAY);
}

void bh_ras_socket_remove(int job_dir, int rank)
{
    struct name name;

    snprintf(name.text, sizeof name.text, "%d.sock", rank);
    unlinkat(job_dir, name.text, 0);
}

void bh_ras_socket_remove_all(int job_dir)
{
    bh_ras_job_dir_visit(job_dir, "*.sock", remove_file, NULL);
}
