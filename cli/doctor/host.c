#include "cli/command.h"
#include "cli/doctor/agent.h"
#include "cli/doctor/finding.h"
#include "gpu/locality.h"
#include "gpu/presence.h"
#include "gpu/query.h"
#include "ras/journal/state_dir.h"
#include "runtime/hw/network.h"
#include "runtime/hw/topology.h"
#include "runtime/transport/ucx/context.h"
#include "runtime/transport/ucx/loader.h"
#include "runtime/transport/ucx/ucx.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <fcntl.h>
#include <glob.h>
#include <mpi.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Reports a problem with the error's message, and returns whether there was none. */
static bool passes(const char *topic, int error)
{
    if (error != MPI_SUCCESS)
        bh_doctor_report(BH_DOCTOR_PROBLEM, topic, "%s", bh_error_explanation(error));
    return error == MPI_SUCCESS;
}

static void check_versions(void)
{
    const char *ucx = bh_ucx_version(), *pmix = PMIx_Get_version();

    bh_doctor_report(BH_DOCTOR_OK, "versions", "Bulkhead %s, UCX %s, %.*s", BH_VERSION,
                     ucx != NULL ? ucx : "not installed", (int)strcspn(pmix, "(") - 1, pmix);
}

/* A rank has a socket or two for each peer on another host that it talks to. */
static void check_descriptors(int ranks, int hosts)
{
    rlim_t needed = BH_OWN_DESCRIPTORS + (hosts > 1 ? BH_DESCRIPTORS_PER_PEER : 1) * (rlim_t)ranks;
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    if (hosts > 1 && !passes("descriptors", bh_ucx_check_descriptors()))
        return;
    /* With UCX a rank raises its soft limit. */
    if ((hosts > 1 ? limit.rlim_max : limit.rlim_cur) >= needed)
        bh_doctor_report(BH_DOCTOR_OK, "descriptors", "`ulimit -n` is %llu",
                         (unsigned long long)limit.rlim_cur);
    else
        bh_doctor_report(BH_DOCTOR_WARNING, "descriptors",
                         "`ulimit -n` is %llu, and %d ranks that all talk to each other may need "
                         "%llu; raise nofile in /etc/security/limits.conf, or for the batch system",
                         (unsigned long long)limit.rlim_cur, ranks, (unsigned long long)needed);
}

static void check_network(int ranks)
{
    struct bh_network network;
    struct bh_ucx_context context = {0};
    char text[512];

    bh_ucx_set_environment();
    if (!passes("network", bh_network_choose(true, &network)) ||
        !passes("network", bh_ucx_load()) || bh_ucx_check_descriptors() != MPI_SUCCESS ||
        !passes("network", bh_ucx_context_open_best(&context, &network, ranks)))
        return;
    bh_ucx_context_describe(&context, text, sizeof text);
    bh_doctor_report(BH_DOCTOR_OK, "network", "%s", text);
    if (context.warning[0] != '\0')
        bh_doctor_report(BH_DOCTOR_WARNING, "network", "%s", context.warning);
    bh_ucx_context_close(&context);
}

static bool is_active(const struct bh_devices *devices, const char *port)
{
    for (int i = 0; i < devices->count; i++)
        if (strcmp(devices->at[i].name, port) == 0)
            return true;
    return false;
}

static void check_rdma(void)
{
    struct bh_devices devices = {0};
    char adapter[48], number[8], port[BH_DEVICE_NAME_BYTES], active[sizeof port] = "";
    glob_t ports;

    bh_network_list(&devices);
    if (glob("/sys/class/infiniband/*/ports/*", 0, NULL, &ports) != 0) {
        bh_doctor_report(BH_DOCTOR_OK, "RDMA ports", "none");
        return;
    }
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        sscanf(ports.gl_pathv[i], "/sys/class/infiniband/%47[^/]/ports/%7s", adapter, number);
        snprintf(port, sizeof port, "%s:%s", adapter, number);
        if (is_active(&devices, port))
            bh_doctor_report(BH_DOCTOR_OK, "RDMA ports", "%s is active",
                             (char *)memcpy(active, port, sizeof port));
        else
            bh_doctor_report(BH_DOCTOR_WARNING, "RDMA ports",
                             "%s is not active; if it should be, check its cable and the subnet "
                             "manager",
                             port);
    }
    globfree(&ports);
    if (active[0] == '\0')
        return;

    /* Jobs fall back to TCP, unless the port is named, which check_network reports. */
    int error = bh_network_check_locked_memory(active);

    bh_doctor_report(error == MPI_SUCCESS ? BH_DOCTOR_OK : BH_DOCTOR_WARNING, "locked memory", "%s",
                     error == MPI_SUCCESS ? "enough for RDMA" : bh_error_explanation(error));
}

static void check_gpus(void)
{
    char driver[512] = "this build has no CUDA";
    int present = 0;

    while (bh_gpu_in_topology(bh_topology(), present) != NULL)
        present++;

    int usable = BH_CUDA ? bh_gpu_start_driver(driver, sizeof driver) : 0;

    if (usable > 0 && usable >= present)
        bh_doctor_report(BH_DOCTOR_OK, "GPUs", "%d, with a driver %s", usable, driver);
    else if (present == 0)
        bh_doctor_report(BH_DOCTOR_OK, "GPUs", "none");
    else
        bh_doctor_report(BH_DOCTOR_WARNING, "GPUs",
                         "only %d of %d can be used (driver: %s); see what `nvidia-smi` and "
                         "`bulkhead info` say there",
                         usable, present, driver);
}

static void check_state_dir(void)
{
    enum {
        LEAST_FREE_BYTES = 16 << 20
    };
    struct statvfs disk;
    int state = -1;

    if (!passes("state directory", bh_ras_state_open(true, &state)))
        return;
    if (faccessat(state, ".", W_OK, AT_EACCESS) != 0 ||
        (fstatvfs(state, &disk) == 0 && disk.f_bavail * disk.f_frsize < LEAST_FREE_BYTES))
        bh_doctor_report(BH_DOCTOR_WARNING, "state directory",
                         "%s is full or read-only, so journals will be lost; make room, or set "
                         "BULKHEAD_STATE_DIR",
                         bh_ras_state_path());
    else
        bh_doctor_report(BH_DOCTOR_OK, "state directory", "%s", bh_ras_state_path());
    close(state);
}

int bh_doctor_check_host(int ranks, int hosts)
{
    if (!passes("settings", bh_settings_load()))
        return 0;
    check_descriptors(ranks, hosts);
    check_state_dir();
    if (hosts > 1 || bh_settings.transport == BH_TRANSPORT_UCX) {
        check_network(ranks);
        check_rdma();
    }
    if (hosts == 1 || bh_ucx_check_descriptors() == MPI_SUCCESS)
        check_versions();
    check_gpus();
    return 0;
}
