#include "gpu/query.h"

#include "gpu/direct.h"
#include "gpu/driver.h"
#include "gpu/health.h"
#include "gpu/nccl.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void print_line(const char *label, const char *text)
{
    char shown[512];

    bh_escape(shown, sizeof shown, text);
    printf("  %-17s %s\n", label, shown);
}

static int attribute(CUdevice device, CUdevice_attribute key)
{
    int value = 0;

    bh_cuda.cuDeviceGetAttribute(&value, key, device);
    return value;
}

/* Returns whether the device can do IPC. */
static bool print_device(int ordinal)
{
    char label[32], name[128] = "", bus_id[32] = "", text[256];
    CUdevice device = 0;
    int major;

    bh_cuda.cuDeviceGet(&device, ordinal);
    bh_cuda.cuDeviceGetName(name, sizeof name, device);
    bh_cuda.cuDeviceGetPCIBusId(bus_id, sizeof bus_id, device);
    major = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    snprintf(label, sizeof label, "GPU %d", ordinal);
    snprintf(text, sizeof text, "%s at %s, compute capability %d.%d%s", name, bus_id, major,
             attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
             major < 8 ? "; the kernels need 8.0" : "");
    print_line(label, text);
    return attribute(device, CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED) != 0;
}

int bh_gpu_start_driver(char *text, size_t size)
{
    void *library = dlopen(BH_CUDA_LIBRARY, RTLD_LAZY);
    const char *missing = library != NULL ? bh_cuda_bind(library) : NULL;
    int version = 0, count = 0;

    if (library == NULL) {
        snprintf(text, size, "none: %s", dlerror());
    } else if (missing != NULL) {
        snprintf(text, size, "too old: it lacks %s", missing);
    } else {
        CUresult result = bh_cuda.cuInit(0);

        bh_cuda.cuDriverGetVersion(&version);
        if (result == CUDA_SUCCESS)
            result = bh_cuda.cuDeviceGetCount(&count);
        snprintf(text, size, "for CUDA %d.%d%s%s", version / 1000, version % 1000 / 10,
                 result != CUDA_SUCCESS ? ", but it does not start: " : "",
                 result != CUDA_SUCCESS ? bh_cuda_error_name(result) : "");
    }
    return count;
}

static const char *ipc_availability(bool is_supported)
{
    if (bh_settings.gpu == BH_GPU_STAGED)
        return "no: BULKHEAD_GPU is staged";
    if (bh_settings.transport == BH_TRANSPORT_UCX)
        return "no: BULKHEAD_TRANSPORT is ucx";
    return is_supported ? "yes, within a node, where the two GPUs can reach each other"
                        : "no: the driver does not offer it";
}

/* Names the first thing that the network lacks, and that each GPU does. */
static void print_direct(int count, const char *why_no_rdma)
{
    char text[256];

    if (why_no_rdma == NULL && bh_gpu_fragment_size(BH_GPU_EXPORTABLE) < BH_GPU_DIRECT_SHORTEST)
        why_no_rdma = "BULKHEAD_GPU_FRAGMENT is below 256K";
    if (why_no_rdma != NULL)
        snprintf(text, sizeof text, "no: %s", why_no_rdma);
    else
        snprintf(text, sizeof text, "yes%s",
                 bh_settings.gpu_direct == BH_GPU_DIRECT_AUTO
                     ? ", for ranks that pick their GPU before MPI_Init"
                     : "");
    print_line("GPUDirect RDMA", text);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        const char *obstacle = bh_gpu_direct_obstacle(ordinal);

        if (obstacle == NULL)
            continue;
        snprintf(text, sizeof text, "not on GPU %d: %s", ordinal, obstacle);
        print_line("", text);
    }
}

static void print_health(void)
{
    char text[512] = "no: BULKHEAD_GPU_HEALTH is off";
    size_t start = strlen("no: ");
    bool works = bh_settings.gpu_health && bh_gpu_health_probe(text + start, sizeof text - start);

    print_line("GPU health", works ? "yes, through NVML" : text);
}

static void print_nccl(void)
{
    char found[256] = "built without nccl.h", text[512];

    if (!BH_NCCL || !bh_nccl_load(found, sizeof found))
        snprintf(text, sizeof text, "no: %s", found);
    else
        snprintf(text, sizeof text, "%s, %s", found,
                 bh_settings.nccl ? "unless a communicator's hint bulkhead_nccl is false"
                                  : "with BULKHEAD_NCCL=on or the hint bulkhead_nccl");
    print_line("NCCL", text);
}

void bh_gpu_print_devices(const char *why_no_rdma)
{
    const char *unavailable = NULL;
    bool has_ipc = false;
    char driver[512];
    int count;

    printf("  %-17s CUDA %d.%d\n", "built with", CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
    count = bh_gpu_start_driver(driver, sizeof driver);
    print_line("driver", driver);
    for (int ordinal = 0; ordinal < count; ordinal++)
        has_ipc |= print_device(ordinal);
    if (count == 0)
        unavailable = "no: there is no GPU";
    if (!bh_gpu_is_enabled())
        unavailable = "no: BULKHEAD_GPU is off";
    print_line("CUDA IPC", unavailable != NULL ? unavailable : ipc_availability(has_ipc));
    if (unavailable != NULL)
        print_line("GPUDirect RDMA", unavailable);
    else
        print_direct(count, why_no_rdma);
    print_line("host staging", unavailable != NULL ? unavailable : "yes");
    print_nccl();
    print_health();
}
