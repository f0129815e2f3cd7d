#include "runtime/hw/network.h"

#include "runtime/hw/topology.h"
#include "runtime/util/log.h"
#include "runtime/util/procfs.h"
#include "runtime/util/settings.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glob.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <mpi.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* UCX registers its buffer pools in chunks of up to 38 MiB, and retries for ever if it cannot.
     */
    LOCKED_MEMORY = 256 << 20,
    /* Of equally near ports, so many are used unasked, as in UCX. */
    DEFAULT_PORTS = 2
};

static const uint8_t v4_prefix[12] = {[10] = 0xff, 0xff};

bool bh_ip_is_v4(const uint8_t *ip)
{
    return memcmp(ip, v4_prefix, sizeof v4_prefix) == 0;
}

struct bh_socket_address bh_ip_socket_address(const uint8_t *ip, uint16_t port)
{
    struct bh_socket_address address = {0};

    if (bh_ip_is_v4(ip)) {
        address.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
        address.size = sizeof address.v4;
        memcpy(&address.v4.sin_addr, ip + sizeof v4_prefix, sizeof address.v4.sin_addr);
    } else {
        address.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        address.size = sizeof address.v6;
        memcpy(&address.v6.sin6_addr, ip, sizeof address.v6.sin6_addr);
    }
    return address;
}

struct bh_ip_name bh_ip_name(const uint8_t *ip)
{
    struct bh_ip_name name;

    if (bh_ip_is_v4(ip))
        inet_ntop(AF_INET, ip + sizeof v4_prefix, name.text, sizeof name.text);
    else
        inet_ntop(AF_INET6, ip, name.text, sizeof name.text);
    return name;
}

bool bh_ip_read(const struct sockaddr *address, uint8_t ip[16])
{
    if (address == NULL || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
        return false;
    if (address->sa_family == AF_INET) {
        memcpy(ip, v4_prefix, sizeof v4_prefix);
        memcpy(ip + sizeof v4_prefix, &((const struct sockaddr_in *)address)->sin_addr, 4);
        return true;
    }
    memcpy(ip, &((const struct sockaddr_in6 *)address)->sin6_addr, 16);
    return !IN6_IS_ADDR_LINKLOCAL(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

/* The list */

static const struct bh_device *find(const struct bh_devices *devices, int from, const char *name)
{
    for (int i = from; i < devices->count; i++)
        if (strcmp(devices->at[i].name, name) == 0)
            return &devices->at[i];
    return NULL;
}

/* Not from /sys, which may show another network namespace. */
static bool is_bridge(const char *name)
{
    struct ethtool_drvinfo driver = {.cmd = ETHTOOL_GDRVINFO};
    struct ifreq request = {.ifr_data = (char *)&driver};
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return false;
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    ioctl(fd, SIOCETHTOOL, &request);
    close(fd);
    return strcmp(driver.driver, "bridge") == 0;
}

static void add_interfaces(struct bh_devices *devices, const struct ifaddrs *list, int family)
{
    int first = devices->count;

    for (; list != NULL && devices->count < BH_NETWORK_MAX_DEVICES; list = list->ifa_next) {
        struct bh_device *device = &devices->at[devices->count];

        if (!bh_ip_read(list->ifa_addr, device->ip) || list->ifa_addr->sa_family != family ||
            (list->ifa_flags & IFF_RUNNING) == 0 || find(devices, first, list->ifa_name) != NULL)
            continue;
        device->kind =
            (list->ifa_flags & IFF_LOOPBACK) != 0 ? BH_DEVICE_LOOPBACK : BH_DEVICE_INTERFACE;
        device->is_bridge = device->kind == BH_DEVICE_INTERFACE && is_bridge(list->ifa_name);
        snprintf(device->name, sizeof device->name, "%s", list->ifa_name);
        devices->count++;
    }
}

struct text {
    char text[BH_DEVICE_NAME_BYTES];
};

/* "mlx5_0" of "mlx5_0:1" */
static struct text adapter_of(const char *name)
{
    struct text adapter;

    snprintf(adapter.text, sizeof adapter.text, "%.*s", (int)strcspn(name, ":"), name);
    return adapter;
}

/* The first line of a file in the port's folder; empty if there is none. */
static struct text port_attribute(const char *port, const char *attribute)
{
    struct text line = {""};
    char path[256];
    FILE *file;

    snprintf(path, sizeof path, "/sys/class/infiniband/%s/ports/%s/%s", adapter_of(port).text,
             strchr(port, ':') + 1, attribute);
    file = fopen(path, "re");
    if (file == NULL)
        return line;
    if (fgets(line.text, sizeof line.text, file) == NULL)
        line.text[0] = '\0';
    fclose(file);
    return line;
}

static void add_rdma_ports(struct bh_devices *devices)
{
    glob_t ports;

    if (glob("/sys/class/infiniband/*/ports/*", 0, NULL, &ports) != 0)
        return;
    for (size_t i = 0; i < ports.gl_pathc && devices->count < BH_NETWORK_MAX_DEVICES; i++) {
        struct bh_device *device = &devices->at[devices->count];
        char adapter[48], port[8];

        if (sscanf(ports.gl_pathv[i], "/sys/class/infiniband/%47[^/]/ports/%7s", adapter, port) !=
            2)
            continue;
        *device = (struct bh_device){BH_DEVICE_RDMA_PORT};
        snprintf(device->name, sizeof device->name, "%s:%s", adapter, port);
        devices->count += strstr(port_attribute(device->name, "state").text, " ACTIVE") != NULL;
    }
    globfree(&ports);
}

int bh_network_list(struct bh_devices *devices)
{
    struct ifaddrs *interfaces;

    if (getifaddrs(&interfaces) != 0)
        return bh_error(MPI_ERR_OTHER, "cannot list the network devices: %s",
                        bh_explain_errno(errno));
    devices->count = 0;
    add_interfaces(devices, interfaces, AF_INET);
    add_interfaces(devices, interfaces, AF_INET6);
    freeifaddrs(interfaces);
    add_rdma_ports(devices);
    return MPI_SUCCESS;
}

/* The choice */

static int nearness(const struct bh_device *device)
{
    return bh_topology_nearness(adapter_of(device->name).text);
}

static bool is_better(const struct bh_device *device, const struct bh_device *other)
{
    if (device->is_bridge != other->is_bridge)
        return other->is_bridge;
    return strcmp(device->name, other->name) != 0 && nearness(device) > nearness(other);
}

/* Moves the best device of that kind out of the list, the first among equals; only one of that name
 * if `name` is set. With a single candidate the topology is never loaded. */
static bool take_best(struct bh_devices *devices, enum bh_device_kind kind, const char *name,
                      struct bh_device *taken)
{
    struct bh_device *best = NULL, *end = devices->at + devices->count;

    for (struct bh_device *each = devices->at; each < end; each++)
        if (each->kind == kind && (name == NULL || strcmp(each->name, name) == 0) &&
            (best == NULL || is_better(each, best)))
            best = each;
    if (best == NULL)
        return false;
    *taken = *best;
    memmove(best, best + 1, (size_t)(end - best - 1) * sizeof *best);
    devices->count--;
    return true;
}

static void use_interface(struct bh_data_device *data, const char *name, const uint8_t *ip)
{
    *data = (struct bh_data_device){.uses_ipv6 = !bh_ip_is_v4(ip)};
    snprintf(data->name, sizeof data->name, "%s", name);
}

static void add_port(struct bh_data_device *data, const char *port)
{
    size_t used = strlen(data->name);

    snprintf(data->name + used, sizeof data->name - used, "%s%s", used > 0 ? "," : "", port);
    data->rdma_ports++;
    /* Amazon's EFA, for which UCX has no completion events. */
    data->lacks_events |=
        strcmp(port_attribute(port, "../../device/uevent").text, "DRIVER=efa\n") == 0;
}

static void add_ips(struct bh_devices *devices, enum bh_device_kind kind, const char *name,
                    struct bh_network *network)
{
    /* Loopback works in any family, so one address is enough. */
    int most = kind == BH_DEVICE_LOOPBACK ? 1 : BH_NETWORK_MAX_IPS;
    struct bh_device device;

    while (network->ip_count < most && take_best(devices, kind, name, &device)) {
        if (network->data.name[0] == '\0')
            use_interface(&network->data, device.name, device.ip);
        memcpy(network->ips[network->ip_count++], device.ip, sizeof device.ip);
    }
}

static void choose_ports(struct bh_devices *devices, struct bh_network *network)
{
    struct bh_device first, next;

    if (!take_best(devices, BH_DEVICE_RDMA_PORT, NULL, &first))
        return;
    if (bh_network_check_locked_memory(first.name) != MPI_SUCCESS) {
        memcpy(network->port_without_memory, first.name, sizeof first.name);
        return;
    }
    add_port(&network->data, first.name);
    while (network->data.rdma_ports < DEFAULT_PORTS &&
           take_best(devices, BH_DEVICE_RDMA_PORT, NULL, &next))
        if (nearness(&next) == nearness(&first) &&
            strcmp(port_attribute(next.name, "link_layer").text,
                   port_attribute(first.name, "link_layer").text) == 0)
            add_port(&network->data, next.name);
}

static int reject_device(const struct bh_devices *devices)
{
    char valid[300] = "";
    size_t used = 0;

    for (int i = 0; i < devices->count && used < sizeof valid; i++)
        if (find(devices, 0, devices->at[i].name) == &devices->at[i])
            used += (size_t)snprintf(valid + used, sizeof valid - used, "%s%s", i > 0 ? ", " : "",
                                     devices->at[i].name);
    return bh_error(
        MPI_ERR_ARG,
        "BULKHEAD_NET_DEVICE=%s is not a working network device here; choose one of: %s",
        bh_settings.net_device, valid);
}

/* `names` is a copy of the setting. */
static int choose_named(struct bh_devices *devices, char *names, struct bh_network *network)
{
    const struct bh_device *device = NULL;
    int count = 0;
    char *rest;

    for (char *name = strtok_r(names, ", ", &rest); name != NULL;
         name = strtok_r(NULL, ", ", &rest)) {
        device = find(devices, 0, name);
        if (device == NULL)
            return reject_device(devices);
        if (device->kind == BH_DEVICE_RDMA_PORT && count < BH_NETWORK_MAX_PORTS)
            add_port(&network->data, name);
        count++;
    }
    if (count == 0)
        return reject_device(devices);
    if (count == network->data.rdma_ports)
        return bh_network_check_locked_memory(network->data.name);
    if (count > 1)
        return bh_error(MPI_ERR_ARG,
                        "BULKHEAD_NET_DEVICE=%s must be one interface, or up to %d RDMA ports",
                        bh_settings.net_device, BH_NETWORK_MAX_PORTS);

    struct bh_device named = *device;
    add_ips(devices, named.kind, named.name, network);
    return MPI_SUCCESS;
}

int bh_network_link_rate(const struct bh_data_device *device)
{
    struct bh_data_device copy = *device;
    char speed[32];
    long rate = 0;

    if (device->rdma_ports == 0) {
        bh_procfs_read(speed, sizeof speed, "/sys/class/net/%s/speed", device->name);
        return (int)BH_MAX(strtol(speed, NULL, 10), 0);
    }
    for (char *rest = copy.name, *port; (port = strsep(&rest, ",")) != NULL;)
        if (strchr(port, ':') != NULL)
            rate += 1000 * strtol(port_attribute(port, "rate").text, NULL, 10);
    return (int)rate;
}

int bh_network_choose(bool spans_nodes, struct bh_network *network)
{
    struct bh_devices devices;
    int error = bh_network_list(&devices);

    *network = (struct bh_network){0};
    if (error == MPI_SUCCESS && bh_settings.net_device != NULL) {
        char *names = bh_strdup(bh_settings.net_device);

        error = choose_named(&devices, names, network);
        free(names);
    } else if (error == MPI_SUCCESS && spans_nodes) {
        choose_ports(&devices, network);
    }
    if (error != MPI_SUCCESS)
        return error;
    if (network->ip_count == 0 && spans_nodes)
        add_ips(&devices, BH_DEVICE_INTERFACE, NULL, network);
    if (network->ip_count == 0)
        add_ips(&devices, BH_DEVICE_LOOPBACK, NULL, network);
    if (network->ip_count == 0)
        return bh_error(MPI_ERR_OTHER, "no network device is up, not even loopback");
    return MPI_SUCCESS;
}

/* Connecting a datagram socket looks up the route, and sends nothing. */
static bool source_toward(const uint8_t *ip, uint8_t source[16])
{
    struct bh_socket_address address = bh_ip_socket_address(ip, 1);
    int fd = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool found = fd >= 0 && connect(fd, &address.any, address.size) == 0 &&
                 getsockname(fd, &address.any, &address.size) == 0 &&
                 bh_ip_read(&address.any, source);

    if (fd >= 0)
        close(fd);
    return found;
}

bool bh_network_device_toward(const uint8_t *ip, struct bh_data_device *device)
{
    struct ifaddrs *interfaces, *each;
    uint8_t source[16], own[16];

    if (!source_toward(ip, source) || getifaddrs(&interfaces) != 0)
        return false;
    for (each = interfaces; each != NULL; each = each->ifa_next)
        if (bh_ip_read(each->ifa_addr, own) && memcmp(own, source, sizeof own) == 0)
            break;
    if (each != NULL)
        use_interface(device, each->ifa_name, source);

    bool found = each != NULL;
    freeifaddrs(interfaces);
    return found;
}

/* Trying it also takes CAP_IPC_LOCK into account. No page is touched. */
static bool may_lock(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool may = memory != MAP_FAILED && mlock2(memory, size, MLOCK_ONFAULT) == 0;

    if (memory != MAP_FAILED)
        munmap(memory, size);
    return may;
}

int bh_network_check_locked_memory(const char *port)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur >= LOCKED_MEMORY)
        return MPI_SUCCESS;
    /* The soft limit is the process's own to raise. */
    if (limit.rlim_max >= LOCKED_MEMORY &&
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        return MPI_SUCCESS;
    if (may_lock(LOCKED_MEMORY))
        return MPI_SUCCESS;
    return bh_error(MPI_ERR_OTHER,
                    "RDMA on %s needs %d MiB of locked memory, and `ulimit -l` is %llu KiB; set "
                    "memlock to unlimited in /etc/security/limits.conf, or for the batch system or "
                    "the container",
                    port, LOCKED_MEMORY >> 20, (unsigned long long)limit.rlim_cur >> 10);
}
