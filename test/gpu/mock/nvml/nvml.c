#include "gpu/nvml.h"

#include "../mock.h"
#include "mock.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

struct nvmlDevice_st {
    struct mock_nvml_device state;
    bool is_registered;
};

struct nvmlEventSet_st {
    int waits, wanted; /* a wait ends at once while there have been fewer than are wanted */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct nvmlDevice_st devices[2];
static struct nvmlEventSet_st events;
static bool is_started;

void mock_nvml_set(int device, const struct mock_nvml_device *state)
{
    pthread_mutex_lock(&lock);
    devices[device].state = *state;
    /* The next wait may follow queries that have begun already. */
    events.wanted = events.waits + 2;
    pthread_cond_broadcast(&changed);
    while (!state->hangs && events.waits < events.wanted)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

static void enter(void)
{
    char thread[16];

    pthread_getname_np(pthread_self(), thread, sizeof thread);
    mock_require(strcmp(thread, "bh-nvml") == 0 ||
                     strcmp(program_invocation_short_name, "bulkhead") == 0,
                 "a rank calls NVML only on the thread for it");
    pthread_mutex_lock(&lock);
    mock_require(is_started, "NVML is started before it is used");
}

static nvmlReturn_t leave(nvmlReturn_t result)
{
    pthread_mutex_unlock(&lock);
    return result;
}

/* Takes the lock. */
static nvmlReturn_t query(nvmlDevice_t device)
{
    enter();
    while (device->state.hangs)
        pthread_cond_wait(&changed, &lock);
    return device->state.is_lost ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
    is_started = true;
    enter();
    return leave(getenv("MOCK_NVML_FAILS") != NULL ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS);
}

nvmlReturn_t nvmlShutdown(void)
{
    enter();
    is_started = false;
    return leave(NVML_SUCCESS);
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    return result == NVML_ERROR_NOT_SUPPORTED ? "Not Supported" : "Unknown Error";
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvmlDevice_t *device)
{
    bool is_second = strcmp(bus_id, "0000:9B:00.0") == 0;

    mock_require(is_second || strcmp(bus_id, "0000:1B:00.0") == 0, "the device exists");
    *device = &devices[is_second];
    return leave(query(*device));
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, unsigned error_type,
                                         unsigned counter_type, unsigned long long *count)
{
    nvmlReturn_t result = query(device);

    mock_require(error_type == NVML_MEMORY_ERROR_TYPE_UNCORRECTED &&
                     counter_type == NVML_VOLATILE_ECC,
                 "the mock knows the counter");
    *count = result == NVML_SUCCESS ? device->state.uncorrected : ~0ULL;
    return leave(result);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *reasons)
{
    nvmlReturn_t result = query(device);

    *reasons = result == NVML_SUCCESS ? device->state.clock_reasons : ~0ULL;
    return leave(result);
}

/* What is not the value is garbage that grows. */
static void read_field(nvmlDevice_t device, nvmlFieldValue_t *field)
{
    mock_require(field->scopeId < 2, "the link exists");
    *field = (nvmlFieldValue_t){field->fieldId, field->scopeId, .valueType = 3,
                                .value.ullVal = (unsigned long long)events.waits << 32};
    if (field->fieldId == NVML_FI_DEV_NVLINK_LINK_COUNT) {
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.uiVal = 2;
    } else if (field->fieldId == NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY) {
        field->value.ullVal = 7 + device->state.recoveries[field->scopeId];
    } else if (field->fieldId == NVML_FI_DEV_NVLINK_ERROR_DL_CRC) {
        field->value.ullVal = 5000 + device->state.crc_errors[field->scopeId];
    } else {
        field->nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
    }
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *values)
{
    nvmlReturn_t result = query(device);

    for (int i = 0; i < count && result == NVML_SUCCESS; i++)
        read_field(device, &values[i]);
    return leave(result);
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                      nvmlEventSet_t set)
{
    nvmlReturn_t result = query(device);

    device->is_registered = set == &events && types == nvmlEventTypeXidCriticalError;
    return leave(result);
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    enter();
    *set = &events;
    return leave(NVML_SUCCESS);
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set)
{
    enter();
    mock_require(set == &events, "the set exists");
    return leave(NVML_SUCCESS);
}

/* It keeps no time, so that a test needs none. */
nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *data, unsigned milliseconds)
{
    enter();
    mock_require(milliseconds > 0, "the watcher does not spin");
    set->waits++;
    pthread_cond_broadcast(&changed);
    while (set->waits >= set->wanted)
        pthread_cond_wait(&changed, &lock);
    for (nvmlDevice_t device = devices; device < devices + 2; device++) {
        if (device->is_registered && device->state.xid != 0) {
            *data = (nvmlEventData_t){device, nvmlEventTypeXidCriticalError, device->state.xid};
            device->state.xid = 0;
            return leave(NVML_SUCCESS);
        }
    }
    return leave(NVML_ERROR_TIMEOUT);
}
