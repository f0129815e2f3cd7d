/* Memory of every kind comes from one arena, lowest address first. Device memory is a memfd that is
 * mapped without access; its exporter and its importers each hold a lock on a byte of it, by which
 * the other side can tell that they are still there. */
#include "mock.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const size_t ARENA_BYTES = (size_t)8 << 30, PAGE = 64 << 10;

enum kind {
    DEVICE,
    POOLED,   /* belongs to no context, and cannot be exported */
    GPU_ONLY, /* host memory of no context, that the host may not access */
    IMPORTED,
    MANAGED,
    PINNED
};

enum {
    EXPORTER_BYTE,
    IMPORTER_BYTE
};

struct allocation {
    struct allocation *next; /* by address */
    char *base;
    size_t size;
    enum kind kind;
    CUcontext context;
    unsigned long long id;
    int fd;
};

struct handle {
    pid_t pid;
    int fd;
    size_t size;
};

static char *arena;
static struct allocation *allocations;

static bool is_hidden(const struct allocation *allocation)
{
    return allocation->kind <= IMPORTED;
}

static struct allocation *find(CUdeviceptr address)
{
    struct allocation *at = allocations;

    while (at != NULL && address - (CUdeviceptr)at->base >= at->size)
        at = at->next;
    return at;
}

static void map(char *base, size_t size, int protection, int fd)
{
    int flags = MAP_FIXED | (fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);

    mock_require(mmap(base, size, protection, flags, fd, 0) == base, "the host has memory");
}

static void hold_byte(int fd, int byte)
{
    struct flock lock = {.l_type = F_RDLCK, .l_start = byte, .l_len = 1};

    mock_require(fcntl(fd, F_OFD_SETLK, &lock) == 0, "the host has file locks");
}

static bool other_holds_byte(int fd, int byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};

    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Leaves a page that faults behind each allocation. */
static CUresult place(enum kind kind, size_t size, int fd, CUdeviceptr *address)
{
    static unsigned long long last_id;
    struct allocation **link = &allocations, *allocation;
    char *base;

    if (arena == NULL)
        arena =
            mmap(NULL, ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (base = arena; *link != NULL && (*link)->base < base + size + PAGE; link = &(*link)->next)
        base = (*link)->base + ((*link)->size + 2 * PAGE - 1) / PAGE * PAGE;
    allocation = malloc(sizeof *allocation);
    mock_require(arena != MAP_FAILED && allocation != NULL && base + size < arena + ARENA_BYTES,
                 "the arena is large enough");
    *allocation = (struct allocation){*link, base, size, kind, mock_current(), ++last_id, fd};
    *link = allocation;
    map(base, size, is_hidden(allocation) ? PROT_NONE : PROT_READ | PROT_WRITE, fd);
    *address = (CUdeviceptr)base;
    return CUDA_SUCCESS;
}

static CUresult allocate(enum kind kind, size_t size, CUdeviceptr *address)
{
    int fd = -1;

    if (size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (kind == DEVICE || kind == MANAGED) {
        /* The real driver maps managed memory from a file of that name. */
        fd = memfd_create(kind == DEVICE ? "device memory" : "/dev/nvidia-uvm", MFD_CLOEXEC);
        mock_require(fd >= 0 && ftruncate(fd, (off_t)size) == 0, "the host has memory");
        hold_byte(fd, EXPORTER_BYTE);
    }
    return place(kind, size, fd, address);
}

static void discard(struct allocation **link)
{
    struct allocation *allocation = *link;

    map(allocation->base, allocation->size, PROT_NONE, -1);
    if (allocation->fd >= 0)
        close(allocation->fd);
    *link = allocation->next;
    free(allocation);
}

static CUresult release(CUdeviceptr address, enum kind kind)
{
    struct allocation **link = &allocations, *allocation = find(address);

    mock_require(allocation != NULL && (CUdeviceptr)allocation->base == address &&
                     (allocation->kind == kind || (kind == DEVICE && allocation->kind != IMPORTED &&
                                                   allocation->kind != PINNED)),
                 "memory is freed once, by the call for its kind");
    mock_require(allocation->kind != DEVICE || !other_holds_byte(allocation->fd, IMPORTER_BYTE),
                 "exported memory is not freed while it is imported");
    /* Closing waits too late for work that still needs the mapping, which then aborts. */
    if (kind != IMPORTED)
        mock_await_work();
    while (*link != allocation)
        link = &(*link)->next;
    discard(link);
    if (kind == IMPORTED)
        mock_await_work();
    return CUDA_SUCCESS;
}

void mock_free_memory_of(CUcontext context)
{
    for (struct allocation **link = &allocations; *link != NULL;)
        if ((*link)->context == context)
            discard(link);
        else
            link = &(*link)->next;
}

static bool is_orphan(const struct allocation *allocation)
{
    return allocation->kind == IMPORTED && !other_holds_byte(allocation->fd, EXPORTER_BYTE);
}

static void expose(struct allocation *allocation, bool is_open)
{
    if (allocation == NULL || !is_hidden(allocation))
        return;
    if (is_open && is_orphan(allocation))
        map(allocation->base, allocation->size, PROT_NONE, -1);
    mprotect(allocation->base, allocation->size, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void mock_expose(CUdeviceptr address, bool is_open)
{
    if (address != 0)
        expose(find(address), is_open);
    for (struct allocation *at = allocations; address == 0 && at != NULL; at = at->next)
        expose(at, is_open);
}

void mock_check_range(CUcontext context, CUdeviceptr address, size_t size, bool may_be_pageable)
{
    const struct allocation *allocation = find(address);

    if (allocation == NULL) {
        mock_require(may_be_pageable && address - (CUdeviceptr)arena >= ARENA_BYTES,
                     "work uses only memory that is allocated and that the device can reach");
        return;
    }
    mock_require(address + size <= (CUdeviceptr)allocation->base + allocation->size,
                 "work stays within an allocation");
    mock_require(!is_hidden(allocation) || allocation->context == context,
                 "work uses only the device memory of its own context");
}

static long count(bool imported)
{
    long total = 0;

    mock_enter(__func__, MOCK_NOTHING);
    for (const struct allocation *at = allocations; at != NULL; at = at->next)
        total += (at->kind == IMPORTED) == imported;
    mock_leave(CUDA_SUCCESS);
    return total;
}

long mock_open_imports(void)
{
    return count(true);
}

long mock_dead_exporters(void)
{
    long total = 0;

    mock_enter(__func__, MOCK_NOTHING);
    for (const struct allocation *at = allocations; at != NULL; at = at->next)
        total += is_orphan(at);
    mock_leave(CUDA_SUCCESS);
    return total;
}

long mock_allocations(void)
{
    return count(false);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size)
{
    MOCK_CALL(MOCK_CONTEXT, allocate(DEVICE, size, address));
}

CUresult mock_allocate_gpu_only(CUdeviceptr *address, size_t size)
{
    MOCK_CALL(MOCK_CONTEXT, allocate(GPU_ONLY, size, address));
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    mock_require(stream == NULL, "only the default stream has a pool");
    MOCK_CALL(MOCK_CONTEXT, allocate(POOLED, size, address));
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    mock_require(flags == CU_MEM_ATTACH_GLOBAL, "managed memory is attached globally");
    MOCK_CALL(MOCK_CONTEXT, allocate(MANAGED, size, address));
}

CUresult cuMemHostAlloc(void **memory, size_t size, unsigned flags)
{
    CUdeviceptr address = 0;
    CUresult result = mock_enter(__func__, MOCK_CONTEXT);

    mock_require((flags & CU_MEMHOSTALLOC_WRITECOMBINED) == 0, "host and device share an address");
    if (result == CUDA_SUCCESS)
        result = allocate(PINNED, size, &address);
    *memory = (void *)address;
    return mock_leave(result);
}

CUresult cuMemFree(CUdeviceptr address)
{
    MOCK_CALL(MOCK_CONTEXT, release(address, DEVICE));
}

CUresult cuMemFreeHost(void *memory)
{
    MOCK_CALL(MOCK_CONTEXT, release((CUdeviceptr)memory, PINNED));
}

static void describe(const struct allocation *allocation, CUpointer_attribute key, void *value)
{
    bool is_known = allocation != NULL;

    if (key == CU_POINTER_ATTRIBUTE_CONTEXT)
        *(CUcontext *)value = is_known && allocation->kind != POOLED && allocation->kind != GPU_ONLY
                                  ? allocation->context
                                  : NULL;
    else if (key == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(unsigned *)value = !is_known ? 0
                             : allocation->kind == PINNED || allocation->kind == GPU_ONLY
                                 ? CU_MEMORYTYPE_HOST
                                 : CU_MEMORYTYPE_DEVICE;
    else if (key == CU_POINTER_ATTRIBUTE_IS_MANAGED)
        *(bool *)value = is_known && allocation->kind == MANAGED;
    else if (key == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
        *(int *)value = is_known ? mock_device_of(allocation->context) : CU_DEVICE_INVALID;
    else if (key == CU_POINTER_ATTRIBUTE_BUFFER_ID)
        *(unsigned long long *)value = is_known ? allocation->id : 0;
    else
        mock_require(false, "the mock knows the attribute");
}

CUresult cuPointerGetAttributes(unsigned number, CUpointer_attribute *keys, void **values,
                                CUdeviceptr address)
{
    CUresult result = mock_enter(__func__, MOCK_STARTED);

    for (unsigned i = 0; i < number && result == CUDA_SUCCESS; i++)
        describe(find(address), keys[i], values[i]);
    return mock_leave(result);
}

static CUresult export(CUipcMemHandle *handle, CUdeviceptr address)
{
    const struct allocation *allocation = find(address);

    if (allocation == NULL || allocation->kind != DEVICE ||
        (CUdeviceptr)allocation->base != address)
        return CUDA_ERROR_INVALID_VALUE;
    memset(handle, 0, sizeof *handle);
    memcpy(handle, &(struct handle){getpid(), allocation->fd, allocation->size},
           sizeof(struct handle));
    return CUDA_SUCCESS;
}

static CUresult import(CUdeviceptr *address, const CUipcMemHandle *opaque)
{
    struct handle handle;
    char path[64];
    int fd;

    memcpy(&handle, opaque, sizeof handle);
    if (handle.pid == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.pid, handle.fd);
    fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return CUDA_ERROR_MAP_FAILED;
    hold_byte(fd, IMPORTER_BYTE);
    return place(IMPORTED, handle.size, fd, address);
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    MOCK_CALL(MOCK_CONTEXT, export(handle, address));
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    mock_require(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, "an import has the one valid flag");
    MOCK_CALL(MOCK_CONTEXT, import(address, &handle));
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    MOCK_CALL(MOCK_CONTEXT, release(address, IMPORTED));
}
