/* `bulkhead info`: versions, topology and settings. */
#include "cli/command.h"
#include "cli/common/cpus.h"
#include "gpu/presence.h"
#include "gpu/query.h"
#include "runtime/transport/rdma.h"
#include "runtime/transport/ucx/context.h"
#include "runtime/transport/ucx/ucx.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"

#include <event2/event.h>
#include <mpi.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_versions(void)
{
    const char *ucx = bh_ucx_version();

    printf("Versions\n  Bulkhead  %s\n", BH_VERSION);
    printf("  MPI       %d.%d, standard ABI %d.%d, with ULFM\n", MPI_VERSION, MPI_SUBVERSION,
           MPI_ABI_VERSION, MPI_ABI_SUBVERSION);
    printf("  UCX       %s\n", ucx != NULL ? ucx : "not installed, so jobs stay on one node");
    printf("  PMIx      %s\n", PMIx_Get_version());
    printf("  hwloc     %s\n", HWLOC_VERSION);
    printf("  libevent  %s\n", event_get_version());
}

static void print_topology(void)
{
    static const struct {
        const char *name;
        hwloc_obj_type_t type;
    } levels[] = {{"packages", HWLOC_OBJ_PACKAGE},
                  {"NUMA nodes", HWLOC_OBJ_NUMANODE},
                  {"cores", HWLOC_OBJ_CORE},
                  {"hardware threads", HWLOC_OBJ_PU}};
    hwloc_topology_t topology = bh_cpu_topology();
    char cpus[256];

    puts("\nTopology (what this process may use)");
    for (size_t i = 0; i < BH_COUNT_OF(levels); i++)
        printf("  %-17s %d\n", levels[i].name, hwloc_get_nbobjs_by_type(topology, levels[i].type));
    hwloc_bitmap_list_snprintf(cpus, sizeof cpus, hwloc_topology_get_topology_cpuset(topology));
    printf("  %-17s %s\n", "CPUs", cpus);
}

/* What a rank of a small job on several nodes would start with. Returns why that cannot carry
 * device memory, or NULL. */
static const char *print_network(void)
{
    struct bh_ucx_context context;
    struct bh_network network;
    char text[512];
    int error = bh_network_choose(true, &network);

    puts("\nNetwork (for a job on several nodes)");
    bh_rdma_cuda.has_context = BH_CUDA;
    if (error == MPI_SUCCESS)
        error = bh_ucx_load();
    if (error == MPI_SUCCESS)
        error = bh_ucx_context_open_best(&context, &network, 2);
    if (error != MPI_SUCCESS) {
        bh_escape(text, sizeof text, bh_error_explanation(error));
        printf("  none: %s\n", text);
        return "there is no network";
    }
    bh_ucx_context_describe(&context, text, sizeof text);
    printf("  messages  %s\n", text);
    if (context.warning[0] != '\0')
        printf("  warning   %s\n", context.warning);
    for (int i = 0; i < network.ip_count; i++)
        printf("  %-9s %s\n", i == 0 ? "control" : "or", bh_ip_name(network.ips[i]).text);
    bh_ucx_context_close(&context);
    return context.why_no_cuda;
}

static void print_setting(const struct bh_setting_info *setting)
{
    const char *fallback = *setting->default_value != '\0' ? setting->default_value : "unset";
    const char *value = getenv(setting->name);
    char shown[512];

    if (value == NULL || *value == '\0') {
        printf("  %s (default: %s)\n", setting->name, fallback);
    } else {
        /* This output goes into bug reports, and BULKHEAD_LAUNCHER holds a job's secret. */
        bh_escape(shown, sizeof shown, strcmp(setting->name, "BULKHEAD_LAUNCHER") ? value : "...");
        printf("  %s=%s (default: %s)\n", setting->name, shown, fallback);
    }
    printf("      %s\n", setting->meaning);
}

int bh_command_info(int argc, char **argv)
{
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        puts("Usage: bulkhead info\n\nPrints versions, this node's topology and network, and the "
             "settings.");
        return 0;
    }
    if (argc > 1) {
        bh_log("`bulkhead info` takes no arguments; leave out `%s`", argv[1]);
        return BH_EXIT_USAGE;
    }

    int error = bh_settings_load();

    print_versions();
    print_topology();

    const char *why_no_rdma = print_network();

    puts("\nDevice memory");
    if (BH_CUDA)
        bh_gpu_print_devices(why_no_rdma);
    else
        puts("  not supported: built without the CUDA Toolkit");
    puts("\nSettings");
    for (size_t i = 0; bh_setting_at(i) != NULL; i++)
        print_setting(bh_setting_at(i));
    fflush(stdout);
    bh_settings_warn_unknown();
    if (error == MPI_SUCCESS)
        return 0;
    bh_log("%s", bh_error_explanation(error));
    return BH_EXIT_USAGE;
}
