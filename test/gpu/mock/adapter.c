/* It replaces the calls of UCX's that need an adapter, in the library's table of them. Workers and
 * endpoints stay real. The key of device memory is the mock driver's IPC handle, which names a
 * memfd; host memory cannot be registered. */
#include "adapter.h"

#include "../device.h"
#include "runtime/transport/ucx/rail.h"
#include "runtime/transport/ucx/rma.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct ucp_mem {
    pid_t pid;
    int fd;
    uintptr_t base;
    size_t size;
};

struct get {
    struct get *next;
    ucp_ep_h ep;
    struct ucp_mem local, remote;
    uintptr_t to, from;
    size_t size;
    int polls;
    ucs_status_t status;
    ucp_request_param_t parameters;
};

struct mock_adapter mock_adapter;

static struct bh_ucx_library real;
static struct get *gets;
static const void *finishing;

static void require_context(void)
{
    CUcontext context = NULL;

    CU(cuCtxGetCurrent, &context);
    mock_require(context != NULL, "a context is current when UCX is given device memory");
}

static ucs_status_t mem_map(ucp_context_h context BH_UNUSED, const ucp_mem_map_params_t *range,
                            ucp_mem_h *memory)
{
    CUipcMemHandle handle;

    if (range->memory_type != UCS_MEMORY_TYPE_CUDA || mock_adapter.cannot_register)
        return UCS_ERR_IO_ERROR;
    require_context();
    CU(cuIpcGetMemHandle, &handle, (CUdeviceptr)range->address);
    *memory = bh_memdup(&handle, sizeof **memory);
    (*memory)->base = (uintptr_t)range->address;
    (*memory)->size = range->length;
    mock_adapter.registrations++;
    mock_adapter.registered++;
    return UCS_OK;
}

static ucs_status_t mem_unmap(ucp_context_h context BH_UNUSED, ucp_mem_h memory)
{
    for (const struct get *get = gets; get != NULL; get = get->next)
        mock_require(get->parameters.memh != memory, "memory stays registered during a read");
    mock_adapter.registered--;
    free(memory);
    return UCS_OK;
}

static ucs_status_t rkey_pack(ucp_context_h context BH_UNUSED, ucp_mem_h memory, void **key,
                              size_t *size)
{
    *key = bh_memdup(memory, *size = sizeof *memory);
    return UCS_OK;
}

static ucs_status_t rkey_unpack(ucp_ep_h ep BH_UNUSED, const void *bytes, ucp_rkey_h *key)
{
    *key = bh_memdup(bytes, sizeof(struct ucp_mem));
    return UCS_OK;
}

static void rkey_destroy(ucp_rkey_h key)
{
    free(key);
}

static ucs_status_ptr_t get_nbx(ucp_ep_h ep, void *to, size_t size, uint64_t from, ucp_rkey_h key,
                                const ucp_request_param_t *parameters)
{
    struct get *get = bh_alloc(sizeof *get);

    require_context();
    mock_require((parameters->op_attr_mask & UCP_OP_ATTR_FIELD_MEMH) &&
                     (parameters->op_attr_mask & UCP_OP_ATTR_FIELD_MEMORY_TYPE) &&
                     parameters->memory_type == UCS_MEMORY_TYPE_CUDA && size >= 192 << 10,
                 "a read of device memory is one that UCX does not copy");
    /* Every other one overtakes its predecessor, as on two ports. */
    *get = (struct get){gets,
                        ep,
                        *parameters->memh,
                        *(struct ucp_mem *)key,
                        (uintptr_t)to,
                        from,
                        size,
                        mock_adapter.reads % 2 ? 2 : 9,
                        UCS_OK,
                        *parameters};
    if (++mock_adapter.reads == mock_adapter.failing_read)
        get->status = UCS_ERR_CONNECTION_RESET;
    if (mock_adapter.reads == mock_adapter.fatal_read)
        raise(SIGKILL);
    mock_adapter.pending++;
    return gets = get;
}

static bool holds(const struct ucp_mem *memory, uintptr_t address, size_t size)
{
    return address >= memory->base && address + size <= memory->base + memory->size;
}

static ucs_status_t transfer(const struct get *get)
{
    char path[64], *bytes = bh_alloc(get->size);
    int fd;

    mock_require(holds(&get->local, get->to, get->size) &&
                     holds(&get->remote, get->from, get->size),
                 "a read stays within both registrations");
    snprintf(path, sizeof path, "/proc/%d/fd/%d", get->remote.pid, get->remote.fd);
    fd = open(path, O_RDONLY | O_CLOEXEC);
    /* A read that fails may have written anything. */
    memset(bytes, 0xee, get->size);
    if (fd >= 0 && get->status == UCS_OK)
        CHECK_EQ(pread(fd, bytes, get->size, (off_t)(get->from - get->remote.base)), get->size);
    CHECK_EQ(pwrite(get->local.fd, bytes, get->size, (off_t)(get->to - get->local.base)),
             get->size);
    free(bytes);
    if (fd < 0)
        return UCS_ERR_ENDPOINT_TIMEOUT;
    close(fd);
    return get->status;
}

static unsigned worker_progress(ucp_worker_h worker)
{
    unsigned events = real.ucp_worker_progress(worker);

    for (struct get **link = &gets, *get; (get = *link) != NULL;) {
        if (get->status != UCS_ERR_CANCELED && (mock_adapter.is_stalled || --get->polls > 0)) {
            link = &get->next;
            continue;
        }
        *link = get->next;
        mock_adapter.pending--;
        finishing = get;
        get->parameters.cb.send(get, transfer(get), get->parameters.user_data);
        mock_require(finishing == NULL, "a request is freed");
        free(get);
        events++;
    }
    return events;
}

static void request_free(void *request)
{
    if (request == finishing)
        finishing = NULL;
    else
        real.ucp_request_free(request);
}

static ucs_status_ptr_t ep_close(ucp_ep_h ep, const ucp_request_param_t *parameters)
{
    for (struct get *get = gets; get != NULL; get = get->next)
        get->status = get->ep == ep ? UCS_ERR_CANCELED : get->status;
    return real.ucp_ep_close_nbx(ep, parameters);
}

static bool is_alive(const struct bh_peer *peer)
{
    return !peer->dead && peer != bh_self;
}

void mock_adapter_install(void)
{
    struct bh_ucx_context *context = &bh_rail_primary()->context;

    real = bh_ucx;
    bh_ucx.ucp_mem_map = mem_map;
    bh_ucx.ucp_mem_unmap = mem_unmap;
    bh_ucx.ucp_rkey_pack = rkey_pack;
    bh_ucx.ucp_rkey_buffer_release = free;
    bh_ucx.ucp_ep_rkey_unpack = rkey_unpack;
    bh_ucx.ucp_rkey_destroy = rkey_destroy;
    bh_ucx.ucp_get_nbx = get_nbx;
    bh_ucx.ucp_worker_progress = worker_progress;
    bh_ucx.ucp_request_free = request_free;
    bh_ucx.ucp_ep_close_nbx = ep_close;
    context->why_no_zero_copy = context->why_no_cuda = NULL;
    bh_ucx_rma_init(context, is_alive);
}
