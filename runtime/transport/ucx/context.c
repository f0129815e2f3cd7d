#include "runtime/transport/ucx/context.h"

#include "runtime/transport/rdma.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <errno.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* The largest job for which UCX counts a queue pair for each peer as scalable. */
    LARGEST_RC_JOB = 256
};

struct transports {
    bool has_rc, has_dc, has_others;
};

static bool is_at_least(const char *version)
{
    return strverscmp(bh_ucx.ucp_get_version_string(), version) >= 0;
}

static ucs_status_t create(const struct bh_data_device *device, const char *transports,
                           int job_size, ucp_context_h *context)
{
    bool is_rdma = device->rdma_ports > 0;
    const char rails[] = {(char)('0' + device->rdma_ports), '\0'};
    const struct bh_ucx_choice choices[] = {
        {"UCX_TLS", transports},
        {"UCX_NET_DEVICES", device->name},
        /* One path keeps frames in order. */
        {"UCX_MAX_EAGER_RAILS", "1"},
        /* A zero-copy TCP send can complete twice when its peer fails, which aborts UCX 1.13. On
         * RDMA the threshold lies above a frame, and below a piece of a long message. */
        {"UCX_ZCOPY_THRESH", is_rdma ? "192k" : "inf"},
        /* All frames are eager. Newer versions send none at once that is longer than this. */
        {"UCX_RNDV_THRESH", is_rdma ? NULL : "inf"},
        /* Heartbeats decide when a silent peer has failed. */
        {"UCX_KEEPALIVE_INTERVAL", "inf"},
        /* Emulation checks no key, so a late read of freed memory would crash its owner. */
        {"UCX_PROTO_EMULATION_ENABLE", is_rdma && is_at_least("1.21") ? "n" : NULL},
        {"UCX_MAX_RMA_RAILS", is_rdma && is_at_least("1.15") ? rails : NULL},
    };
    const ucp_params_t parameters = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
        .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP | (is_rdma ? UCP_FEATURE_RMA : 0),
        .estimated_num_eps = (size_t)job_size};
    ucp_config_t *config;
    ucs_status_t status = bh_ucx.ucp_config_read(NULL, NULL, &config);

    if (status != UCS_OK)
        return status;
    for (size_t i = 0; i < BH_COUNT_OF(choices) && status == UCS_OK; i++)
        if (choices[i].value != NULL && getenv(choices[i].variable) == NULL)
            status = bh_ucx.ucp_config_modify(config, bh_ucx_key_of(&choices[i]), choices[i].value);
    /* Some versions name this key with the prefix and some without, and reject or ignore the
     * other. */
    if (device->uses_ipv6 && getenv("UCX_TCP_AF_PRIO") == NULL) {
        bh_ucx.ucp_config_modify(config, "TCP_AF_PRIO", "inet6");
        bh_ucx.ucp_config_modify(config, "AF_PRIO", "inet6");
    }
    if (status == UCS_OK)
        status =
            bh_ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &parameters, config, context);
    bh_ucx.ucp_config_release(config);
    return status;
}

static void note_transport(struct bh_ucx_context *context, const char *name,
                           struct transports *found)
{
    size_t used = strlen(context->transports);

    if (strcmp(name, "self") == 0 || strcmp(name, "cuda_copy") == 0 ||
        strstr(context->transports, name) != NULL)
        return;
    snprintf(context->transports + used, sizeof context->transports - used, "%s%s",
             used > 0 ? ", " : "", name);
    if (strncmp(name, "rc_", 3) == 0)
        found->has_rc = true;
    else if (strncmp(name, "dc_", 3) == 0)
        found->has_dc = true;
    else
        found->has_others = true;
}

/* UCX tells what became of UCX_TLS only in print, with a line for each resource:
 * "# resource 0 : md 0 dev 0 flags a- ud_verbs/mlx5_0:1", where `a` means for handshakes only. */
static struct transports list_transports(struct bh_ucx_context *context)
{
    struct transports found = {0};
    char *text = NULL, flags[4], name[24];
    size_t size;
    FILE *stream = open_memstream(&text, &size);

    if (stream == NULL)
        return found;
    bh_ucx.ucp_context_print_info(context->handle, stream);
    fclose(stream);
    for (const char *at = text; at != NULL && (at = strstr(at, " flags ")) != NULL; at++)
        if (sscanf(at, " flags %3s %23[^/]", flags, name) == 2 && flags[0] != 'a')
            note_transport(context, name, &found);
    free(text);
    return found;
}

static bool emulation_is_off(void)
{
    const char *emulation = getenv("UCX_PROTO_EMULATION_ENABLE");

    return is_at_least("1.21") && getenv("UCX_PROTO_ENABLE") == NULL &&
           (emulation == NULL || emulation[0] == 'n');
}

static const char *judge_zero_copy(const struct bh_data_device *device, struct transports found)
{
    if (device->rdma_ports == 0)
        return "it needs an RDMA port";
    if (bh_settings.zero_copy == BH_ZERO_COPY_OFF)
        return "BULKHEAD_ZERO_COPY=off";
    if (found.has_others && !emulation_is_off())
        return "UCX might emulate it; use UCX 1.21 or later, or set UCX_TLS=rc";
    if (bh_settings.zero_copy == BH_ZERO_COPY_AUTO && (found.has_dc || !found.has_rc))
        return "failures are tested only on RC; set UCX_TLS=rc or BULKHEAD_ZERO_COPY=always";
    return NULL;
}

/* Where the adapter cannot reach a buffer, UCX registers it all the same, and would emulate the
 * read with copies that block in the driver. */
static const char *judge_cuda_beforehand(const struct bh_data_device *device)
{
    if (bh_settings.gpu != BH_GPU_AUTO)
        return "BULKHEAD_GPU is not auto";
    if (bh_settings.gpu_direct == BH_GPU_DIRECT_OFF)
        return "BULKHEAD_GPU_DIRECT is off";
    if (device->rdma_ports == 0)
        return "it needs an RDMA port";
    if (bh_settings.zero_copy == BH_ZERO_COPY_OFF)
        return "BULKHEAD_ZERO_COPY is off";
    if (!emulation_is_off())
        return "UCX might emulate it; use UCX 1.21 or later";
    if (bh_settings.gpu_direct == BH_GPU_DIRECT_AUTO && !bh_rdma_cuda.has_context)
        return "pick the GPU before MPI_Init, or set BULKHEAD_GPU_DIRECT=on";
    return NULL;
}

static const char *judge_cuda(const struct bh_ucx_context *context)
{
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};

    if (bh_ucx.ucp_context_query(context->handle, &attributes) != UCS_OK ||
        (attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA)) == 0)
        return "UCX has no CUDA module, or UCX_TLS leaves out cuda_copy";
    return context->why_no_zero_copy;
}

struct bh_ucx_advice bh_ucx_advice(void)
{
    static const char *const variables[] = {"UCX_TLS", "UCX_NET_DEVICES"};
    struct bh_ucx_advice advice = {""};

    for (size_t i = 0; i < BH_COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        size_t used = strlen(advice.text);

        if (value != NULL)
            snprintf(advice.text + used, sizeof advice.text - used, "check %s=%.32s; ",
                     variables[i], value);
    }
    return advice;
}

int bh_ucx_error(const char *action, const char *device, ucs_status_t status)
{
    if (bh_ucx_check_descriptors() != MPI_SUCCESS)
        return MPI_ERR_OTHER;
    return bh_error(MPI_ERR_OTHER,
                    "UCX cannot %s on %s: %s; %sBULKHEAD_NET_DEVICE names another device, and "
                    "BULKHEAD_VERBOSE=1 shows UCX's own account",
                    action, device, bh_ucx.ucs_status_string(status), bh_ucx_advice().text);
}

int bh_ucx_context_open(struct bh_ucx_context *context, const struct bh_data_device *device,
                        int job_size)
{
    const char *named = getenv("UCX_NET_DEVICES");
    ucs_status_t status = UCS_ERR_NO_DEVICE;
    int error = bh_ucx_check_descriptors();
    bool wants_cuda;

    if (error != MPI_SUCCESS)
        return error;
    *context =
        (struct bh_ucx_context){.device = *device, .why_no_cuda = judge_cuda_beforehand(device)};
    wants_cuda = context->why_no_cuda == NULL;
    if (wants_cuda)
        bh_ucx_allow_cuda();
    if (named != NULL)
        snprintf(context->device.name, sizeof context->device.name, "%s", named);
    if (device->rdma_ports > 0 && job_size <= LARGEST_RC_JOB)
        status = create(device, wants_cuda ? "rc,cuda_copy" : "rc", job_size, &context->handle);
    /* A writer killed inside UCX's shared queue blocks it for all. Its CUDA IPC has fatal paths
     * too. */
    if (status != UCS_OK)
        status = create(device, "^sm,cuda_ipc", job_size, &context->handle);
    if (status != UCS_OK) {
        context->handle = NULL;
        return bh_ucx_error("start", context->device.name, status);
    }
    context->why_no_zero_copy = judge_zero_copy(device, list_transports(context));
    if (wants_cuda)
        context->why_no_cuda = judge_cuda(context);
    if (context->transports[0] != '\0')
        return MPI_SUCCESS;
    bh_ucx_context_close(context);
    return bh_ucx_error("start", context->device.name, UCS_ERR_NO_DEVICE);
}

void bh_ucx_context_close(struct bh_ucx_context *context)
{
    if (context->handle != NULL)
        bh_ucx.ucp_cleanup(context->handle);
    context->handle = NULL;
}

bool bh_ucx_device_is_named(void)
{
    return bh_settings.net_device != NULL || getenv("UCX_NET_DEVICES") != NULL;
}

int bh_ucx_context_open_best(struct bh_ucx_context *context, const struct bh_network *network,
                             int job_size)
{
    int error = bh_ucx_context_open(context, &network->data, job_size);
    struct bh_data_device interface;

    if (error == MPI_SUCCESS && network->port_without_memory[0] != '\0' &&
        bh_network_check_locked_memory(network->port_without_memory) != MPI_SUCCESS) {
        context->why_no_zero_copy = "`ulimit -l` is too low for RDMA";
        snprintf(context->warning, sizeof context->warning, "%s",
                 bh_error_explanation(MPI_ERR_OTHER));
    }
    if (error == MPI_SUCCESS || network->data.rdma_ports == 0 || bh_ucx_device_is_named() ||
        !bh_network_device_toward(network->ips[0], &interface))
        return error;
    error = bh_ucx_context_open(context, &interface, job_size);
    context->why_no_zero_copy = "UCX cannot use the RDMA port";
    /* Whoever has left verbs out of UCX_TLS knows. */
    if (getenv("UCX_TLS") == NULL)
        snprintf(context->warning, sizeof context->warning,
                 "UCX cannot use %.128s; `ucx_info -d` shows whether it has a module for it",
                 network->data.name);
    return error;
}

void bh_ucx_context_describe(const struct bh_ucx_context *context, char *text, size_t size)
{
    const char *reason = context->why_no_zero_copy;

    snprintf(text, size, "%s (%s), %s%s", context->device.name, context->transports,
             reason == NULL ? "zero copy" : "no zero copy: ", reason == NULL ? "" : reason);
}
