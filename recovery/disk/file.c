#include "recovery/disk/file.h"

#include "runtime/util/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RANK_PREFIX "rank-"

enum {
    STRIDE = 1 << 20 /* small enough to be checksummed from the cache */
};

struct bh_path bh_path_format(const char *format, ...)
{
    struct bh_path path;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

bool bh_disk_fail(const char *verb, const char *path)
{
    bh_error_explain(MPI_ERR_IO, "cannot %s %s: %s", verb, path, bh_explain_errno(errno));
    return false;
}

bool bh_disk_sync(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* EINVAL: the file system has nothing to sync in a directory. */
    bool ok = (fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)) || bh_disk_fail("sync", path);

    if (fd >= 0)
        close(fd);
    return ok;
}

static bool write_file(const char *checkpoint, const char *name, const void *bytes, size_t size)
{
    const struct bh_path path = bh_path_format("%s/%s", checkpoint, name);
    const struct bh_path hidden = bh_path_format("%s/.%s", checkpoint, name);
    FILE *file = fopen(hidden.text, "wxe");
    bool ok = file != NULL && fwrite(bytes, 1, size, file) == size && fflush(file) == 0 &&
              fdatasync(fileno(file)) == 0;

    if (!ok)
        bh_disk_fail("write", path.text);
    if (file != NULL && fclose(file) != 0 && ok)
        ok = bh_disk_fail("write", path.text);
    if (ok && rename(hidden.text, path.text) != 0)
        ok = bh_disk_fail("write", path.text);
    if (!ok)
        unlink(hidden.text);
    return ok;
}

bool bh_disk_write_manifest(const char *checkpoint, const struct bh_manifest *manifest)
{
    char *text = bh_manifest_format(manifest);
    bool ok = write_file(checkpoint, "manifest", text, strlen(text));

    free(text);
    return ok;
}

bool bh_disk_write_rank(const char *checkpoint, int owner, const void *bytes, size_t size)
{
    return write_file(checkpoint, bh_path_format(RANK_PREFIX "%d", owner).text, bytes, size);
}

int bh_disk_count_ranks(const char *checkpoint)
{
    DIR *directory = opendir(checkpoint);
    int count = 0;

    if (directory == NULL)
        return 0;
    for (const struct dirent *entry; (entry = readdir(directory)) != NULL;)
        count += strncmp(entry->d_name, RANK_PREFIX, sizeof RANK_PREFIX - 1) == 0;
    closedir(directory);
    return count;
}

static enum bh_disk_status reject(enum bh_disk_status status, const char *path, const char *problem)
{
    bh_error_explain(MPI_ERR_IO, "%s %s", path, problem);
    return status;
}

static enum bh_disk_status fail_to_read(const char *path)
{
    if (errno == ENOENT)
        return reject(BH_DISK_DAMAGED, path, "is missing");
    bh_disk_fail("read", path);
    return BH_DISK_UNREADABLE;
}

static enum bh_disk_status open_file(const char *path, FILE **file, size_t *size)
{
    enum bh_disk_status status;
    struct stat about;

    *file = fopen(path, "re");
    if (*file != NULL && fstat(fileno(*file), &about) == 0) {
        *size = (size_t)about.st_size;
        return BH_DISK_WHOLE;
    }
    status = fail_to_read(path);
    if (*file != NULL)
        fclose(*file);
    return status;
}

static enum bh_disk_status read_exactly(FILE *file, const char *path, void *bytes, size_t size)
{
    if (fread(bytes, 1, size, file) == size)
        return BH_DISK_WHOLE;
    return ferror(file) ? fail_to_read(path) : reject(BH_DISK_DAMAGED, path, "is cut short");
}

enum bh_disk_status bh_disk_read_manifest(const char *checkpoint, struct bh_manifest *manifest)
{
    const struct bh_path path = bh_path_format("%s/manifest", checkpoint);
    const char *problem = NULL;
    FILE *file;
    size_t size;
    char *text;
    enum bh_disk_status status = open_file(path.text, &file, &size);

    if (status != BH_DISK_WHOLE)
        return status;
    text = malloc(size + 1);
    status = text != NULL ? read_exactly(file, path.text, text, size) : fail_to_read(path.text);
    if (status == BH_DISK_WHOLE)
        status = bh_manifest_parse(text, size, manifest, &problem);
    free(text);
    fclose(file);
    return status != BH_DISK_WHOLE && problem != NULL ? reject(status, path.text, problem) : status;
}

enum bh_disk_status bh_disk_read_rank(const char *checkpoint, int owner,
                                      const struct bh_rank_checkpoint *saved, void *bytes)
{
    const struct bh_path path = bh_path_format("%s/" RANK_PREFIX "%d", checkpoint, owner);
    uint64_t checksum = 0;
    FILE *file;
    size_t size;
    char *scratch;
    enum bh_disk_status status = open_file(path.text, &file, &size);

    if (status != BH_DISK_WHOLE)
        return status;
    if (size != saved->size)
        status =
            reject(BH_DISK_DAMAGED, path.text, size < saved->size ? "is cut short" : "is too long");
    scratch = bytes == NULL ? bh_alloc(STRIDE) : NULL;
    for (size_t done = 0; done < size && status == BH_DISK_WHOLE; done += STRIDE) {
        char *to = bytes == NULL ? scratch : (char *)bytes + done;
        size_t part = BH_MIN(size - done, STRIDE);

        status = read_exactly(file, path.text, to, part);
        checksum = bh_checkpoint_checksum(checksum, to, part);
    }
    free(scratch);
    fclose(file);
    if (status == BH_DISK_WHOLE && checksum != saved->checksum)
        return reject(BH_DISK_DAMAGED, path.text, "fails its checksum");
    return status;
}
