#include "gpu/health.h"

#include "gpu/library.h"
#include "gpu/nvml.h"
#include "runtime/util/log.h"
#include "runtime/util/settings.h"
#include "runtime/util/thread.h"
#include "runtime/util/trace.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_DEVICES = 16,
    /* Each query takes a lock of the kernel driver's, which launches need too. */
    PERIOD_MILLISECONDS = 2000,
    /* The link corrects these by itself, and a few are normal. */
    CORRECTED_ERRORS_PER_PERIOD = 100,
    /* The driver cleans up after a process that was killed, which is routine here. */
    XID_CLEANUP = 45
};

#define FUNCTIONS(X)                                                                               \
    X(nvmlDeviceGetCurrentClocksEventReasons)                                                      \
    X(nvmlDeviceGetFieldValues)                                                                    \
    X(nvmlDeviceGetHandleByPciBusId_v2)                                                            \
    X(nvmlDeviceGetTotalEccErrors)                                                                 \
    X(nvmlDeviceRegisterEvents)                                                                    \
    X(nvmlErrorString)                                                                             \
    X(nvmlEventSetCreate)                                                                          \
    X(nvmlEventSetFree)                                                                            \
    X(nvmlEventSetWait_v2)                                                                         \
    X(nvmlInit_v2)                                                                                 \
    X(nvmlShutdown)
#define MEMBER(name) __typeof__(name) *name;
#define SYMBOL(name) {#name, (void **)&nvml.name},

static struct {
    FUNCTIONS(MEMBER)
} nvml;

/* Hopper and earlier have the first of each sort, and Blackwell the last. */
static const struct {
    unsigned field;
    bool is_recovery;
} link_counters[] = {{NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY, true},
                     {NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS, true},
                     {NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY, false},
                     {NVML_FI_DEV_NVLINK_ERROR_DL_CRC, false},
                     {NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS, false}};

enum {
    LINK_COUNTERS = BH_COUNT_OF(link_counters)
};

struct device {
    int cuda_index;
    char bus_id[16];

    /* The thread's own. */
    nvmlDevice_t handle;
    int links;
    nvmlFieldValue_t counters[NVML_NVLINK_MAX_LINKS * LINK_COUNTERS]; /* at the last check */
};

struct problem {
    const struct device *device;
    enum bh_gpu_problem_kind kind;
    unsigned detail; /* the Xid or the link */
    int64_t since;
    char text[sizeof((struct bh_gpu_problem){0}).text];
};

static struct {
    pthread_mutex_t mutex; /* never held across an NVML call */
    bool has_stopped;
    int device_count, problem_count;
    struct device devices[MAX_DEVICES];
    struct problem problems[BH_GPU_MAX_PROBLEMS - 1];
    struct problem query; /* the NVML calls that are under way, if it has a device */
} health = {PTHREAD_MUTEX_INITIALIZER};

static struct problem *find(const struct device *device, enum bh_gpu_problem_kind kind,
                            unsigned detail)
{
    struct problem *problem = health.problems;

    while (problem < health.problems + health.problem_count &&
           (problem->device != device || problem->kind != kind || problem->detail != detail))
        problem++;
    return problem;
}

/* When the list is full, a new problem takes the place of the lightest, if it is graver. */
static struct problem *make_room(enum bh_gpu_problem_kind kind)
{
    struct problem *lightest = health.problems;

    if (health.problem_count < (int)BH_COUNT_OF(health.problems))
        return &health.problems[health.problem_count++];
    for (int i = 1; i < health.problem_count; i++)
        lightest = health.problems[i].kind >= lightest->kind ? &health.problems[i] : lightest;
    return lightest->kind > kind ? lightest : NULL;
}

static BH_PRINTF(4) void report(const struct device *device, enum bh_gpu_problem_kind kind,
                                unsigned detail, const char *format, ...)
{
    struct problem latest = {device, kind, detail, bh_now()}, *problem;
    va_list arguments;
    bool is_new;

    va_start(arguments, format);
    vsnprintf(latest.text, sizeof latest.text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&health.mutex);
    problem = find(device, kind, detail);
    is_new = problem == health.problems + health.problem_count;
    if (is_new)
        problem = make_room(kind);
    else
        latest.since = problem->since;
    if (problem != NULL)
        *problem = latest;
    pthread_mutex_unlock(&health.mutex);
    /* These tend to end the process before anybody asks. */
    if (is_new && problem != NULL && kind <= BH_GPU_ECC)
        bh_log("warning: GPU %d at %s %s", device->cuda_index, device->bus_id, latest.text);
}

static void withdraw(const struct device *device, enum bh_gpu_problem_kind kind)
{
    struct problem *problem;

    pthread_mutex_lock(&health.mutex);
    problem = find(device, kind, 0);
    if (problem < health.problems + health.problem_count)
        *problem = health.problems[--health.problem_count];
    pthread_mutex_unlock(&health.mutex);
}

/* Other errors mean that the device, or this user, lacks the feature. */
static bool succeeds(const struct device *device, nvmlReturn_t result)
{
    if (result == NVML_ERROR_GPU_IS_LOST)
        report(device, BH_GPU_LOST, 0, "has fallen off the bus; drain the node");
    else if (result == NVML_ERROR_RESET_REQUIRED)
        report(device, BH_GPU_LOST, 0, "needs a reset; drain the node");
    return result == NVML_SUCCESS;
}

static const char *xid_meaning(unsigned xid)
{
    switch (xid) {
    case 13:
    case 31:
    case 43:
        return "a kernel faulted, usually by a program's error";
    case 48:
    case 94:
    case 95:
    case 140:
        return "an uncorrected memory error";
    case 63:
    case 64:
    case 92:
        return "failing memory";
    case 74:
        return "an NVLink error";
    case 79:
        return "it has fallen off the bus";
    case 119:
    case 120:
        return "its firmware has failed";
    default:
        return "see the kernel's log";
    }
}

/* The volatile count starts when the driver is loaded. Errors from before the job count too, since
 * the device needs a reset after one. */
static void check_memory(const struct device *device)
{
    unsigned long long count = 0;

    if (succeeds(device, nvml.nvmlDeviceGetTotalEccErrors(device->handle,
                                                          NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
                                                          NVML_VOLATILE_ECC, &count)) &&
        count > 0)
        report(device, BH_GPU_ECC, 0, "has had %llu uncorrected ECC error%s since its last reset",
               count, count == 1 ? "" : "s");
}

/* A busy GPU is normally at its power cap, so that is left out. */
static void check_clocks(const struct device *device)
{
    unsigned long long reasons = 0;

    if (!succeeds(device, nvml.nvmlDeviceGetCurrentClocksEventReasons(device->handle, &reasons)))
        reasons = 0;
    if (reasons &
        (nvmlClocksEventReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown))
        report(device, BH_GPU_THROTTLED, 0, "is throttled because it is too hot");
    else if (reasons & nvmlClocksThrottleReasonHwPowerBrakeSlowdown)
        report(device, BH_GPU_THROTTLED, 0, "is throttled by its power supply");
    else if (reasons & nvmlClocksThrottleReasonHwSlowdown)
        report(device, BH_GPU_THROTTLED, 0, "is throttled by its hardware");
    else
        withdraw(device, BH_GPU_THROTTLED);
}

static unsigned long long value_of(const nvmlFieldValue_t *field)
{
    return field->valueType == NVML_VALUE_TYPE_UNSIGNED_INT ? field->value.uiVal
                                                            : field->value.ullVal;
}

/* The counters last as long as the driver, and someone may clear them, so only growth counts. */
static void check_links(struct device *device)
{
    nvmlFieldValue_t now[BH_COUNT_OF(device->counters)];
    int count = device->links * LINK_COUNTERS;

    for (int i = 0; i < count; i++)
        now[i] = (nvmlFieldValue_t){link_counters[i % LINK_COUNTERS].field, i / LINK_COUNTERS};
    if (count == 0 || !succeeds(device, nvml.nvmlDeviceGetFieldValues(device->handle, count, now)))
        return;
    for (int i = 0; i < count; i++) {
        nvmlFieldValue_t *before = &device->counters[i];
        unsigned link = now[i].scopeId;
        unsigned long long growth;

        if (now[i].nvmlReturn != NVML_SUCCESS)
            continue;
        growth = before->fieldId != 0 && value_of(&now[i]) > value_of(before)
                     ? value_of(&now[i]) - value_of(before)
                     : 0;
        *before = now[i];
        if (link_counters[i % LINK_COUNTERS].is_recovery && growth > 0)
            report(device, BH_GPU_NVLINK, link, "has had to retrain NVLink %u", link);
        else if (growth >= CORRECTED_ERRORS_PER_PERIOD)
            report(device, BH_GPU_NVLINK, link, "has had a burst of %llu errors on NVLink %u",
                   growth, link);
    }
}

/* Returns whether its events go to the set. */
static bool attach(struct device *device, nvmlEventSet_t events)
{
    nvmlFieldValue_t links = {NVML_FI_DEV_NVLINK_LINK_COUNT};
    nvmlDevice_t handle;

    if (!succeeds(device, nvml.nvmlDeviceGetHandleByPciBusId_v2(device->bus_id, &handle)))
        return false;
    device->handle = handle;
    if (succeeds(device, nvml.nvmlDeviceGetFieldValues(handle, 1, &links)) &&
        links.nvmlReturn == NVML_SUCCESS)
        device->links = (int)BH_MIN(value_of(&links), NVML_NVLINK_MAX_LINKS);
    return events != NULL && succeeds(device, nvml.nvmlDeviceRegisterEvents(
                                                  handle, nvmlEventTypeXidCriticalError, events));
}

/* Notes that NVML is asked about `device` from now on, or with NULL that it is not. Returns how
 * many devices there are to watch. */
static int begin_query(const struct device *device)
{
    int count;

    pthread_mutex_lock(&health.mutex);
    health.query = (struct problem){device, BH_GPU_NO_ANSWER, 0, bh_now(), "does not answer NVML"};
    count = health.has_stopped ? 0 : health.device_count;
    pthread_mutex_unlock(&health.mutex);
    return count;
}

/* Returns false unless it has waited for the period, or for an event. */
static bool await_event(nvmlEventSet_t events, int count)
{
    nvmlEventData_t event;
    nvmlReturn_t result = nvml.nvmlEventSetWait_v2(events, &event, PERIOD_MILLISECONDS);

    for (int i = 0; result == NVML_SUCCESS && i < count; i++) {
        unsigned xid = (unsigned)event.eventData;

        if (event.device == health.devices[i].handle && xid != XID_CLEANUP)
            report(&health.devices[i], BH_GPU_XID, xid, "has reported Xid %u: %s", xid,
                   xid_meaning(xid));
    }
    return result == NVML_SUCCESS || result == NVML_ERROR_TIMEOUT;
}

static void watch_devices(void)
{
    nvmlEventSet_t events;
    bool has_events = false;

    if (nvml.nvmlEventSetCreate(&events) != NVML_SUCCESS)
        events = NULL;
    for (int count; (count = begin_query(NULL)) > 0;) {
        for (struct device *device = health.devices; device < health.devices + count; device++) {
            begin_query(device);
            if (device->handle == NULL)
                has_events |= attach(device, events);
            if (device->handle == NULL)
                continue;
            check_memory(device);
            check_clocks(device);
            check_links(device);
        }
        begin_query(NULL);
        if (!has_events || !await_event(events, count))
            poll(NULL, 0, PERIOD_MILLISECONDS);
    }
    if (events != NULL)
        nvml.nvmlEventSetFree(events);
}

bool bh_gpu_health_probe(char *why, size_t size)
{
    static const struct bh_library_symbol symbols[] = {FUNCTIONS(SYMBOL){NULL}};
    nvmlReturn_t result;

    if (!bh_library_open("libnvidia-ml.so.1", symbols, why, size))
        return false;
    result = nvml.nvmlInit_v2();
    if (result != NVML_SUCCESS)
        snprintf(why, size, "NVML does not start: %s", nvml.nvmlErrorString(result));
    return result == NVML_SUCCESS;
}

static void *run(void *first_device)
{
    char why[256];

    pthread_setname_np(pthread_self(), "bh-nvml");
    begin_query(first_device);
    if (bh_gpu_health_probe(why, sizeof why)) {
        watch_devices();
        nvml.nvmlShutdown();
    } else {
        bh_debug(BH_LOG_GPU, "the health of GPUs is not watched: %s", why);
    }
    begin_query(NULL);
    return NULL;
}

void bh_gpu_health_watch(int cuda_index, const char *bus_id)
{
    bool is_first = false;
    int i = 0;

    pthread_mutex_lock(&health.mutex);
    while (i < health.device_count && health.devices[i].cuda_index != cuda_index)
        i++;
    if (bh_settings.gpu_health && i == health.device_count && i < MAX_DEVICES) {
        health.devices[i].cuda_index = cuda_index;
        snprintf(health.devices[i].bus_id, sizeof health.devices[i].bus_id, "%s", bus_id);
        is_first = health.device_count++ == 0;
    }
    pthread_mutex_unlock(&health.mutex);
    if (is_first && bh_thread_start_detached(run, health.devices) != 0)
        bh_log("warning: the health of GPUs is not watched, for lack of a thread");
}

void bh_gpu_health_fini(void)
{
    pthread_mutex_lock(&health.mutex);
    health.has_stopped = true;
    pthread_mutex_unlock(&health.mutex);
}

int bh_gpu_health_read(struct bh_gpu_problem problems[BH_GPU_MAX_PROBLEMS])
{
    int count;

    pthread_mutex_lock(&health.mutex);
    count = health.problem_count + (health.query.device != NULL);
    for (int i = 0; i < count; i++) {
        const struct problem *problem =
            i < health.problem_count ? &health.problems[i] : &health.query;

        problems[i] = (struct bh_gpu_problem){bh_now() - problem->since, problem->kind,
                                              problem->device->cuda_index};
        memcpy(problems[i].bus_id, problem->device->bus_id, sizeof problems[i].bus_id);
        memcpy(problems[i].text, problem->text, sizeof problems[i].text);
    }
    pthread_mutex_unlock(&health.mutex);
    return count;
}
