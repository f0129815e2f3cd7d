/* health BULKHEAD: what `bulkhead status` says as the GPUs of three ranks sicken. Ranks 0 and 1
 * share one. On hardware it shows only that the GPUs are found healthy. */
#include "device.h"
#include "mock/nvml/mock.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

static const char *bulkhead;
static struct mock_nvml_device state;

static void apply(int device)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);

    CHECK(library != NULL);
    if (test_rank / 2 == device)
        ((__typeof__(mock_nvml_set) *)dlsym(library, "mock_nvml_set"))(device, &state);
    state.xid = 0;
    CHECK_OK(MPI_Barrier(test_comm));
}

static const char *status(const char *options)
{
    static char text[1 << 16];
    FILE *output;

    snprintf(text, sizeof text, "'%s' status %s", bulkhead, options);
    output = popen(text, "r"); /* NOLINT(cert-env33-c) */
    CHECK(output != NULL);
    text[fread(text, 1, sizeof text - 1, output)] = '\0';
    pclose(output);
    return text;
}

/* The others wait for rank 0 meanwhile, which must not make it a straggler. */
static void expect(const char *options, const char *wanted, const char *unwanted)
{
    const char *text = test_rank == 0 ? status(options) : NULL;

    if (text != NULL && (strstr(text, wanted) == NULL || (unwanted && strstr(text, unwanted))))
        FAIL("wanted `%s` without `%s` in: %s", wanted, unwanted ? unwanted : "", text);
    CHECK_OK(MPI_Barrier(test_comm));
}

#define TEXT "--stalled-after 1000s"

static void routine_events_are_no_findings(void)
{
    enum {
        POWER_CAP = 0x4
    };

    apply(0);
    apply(1);
    state = (struct mock_nvml_device){.xid = 45, .clock_reasons = POWER_CAP, .crc_errors = {3}};
    apply(0);
    expect(TEXT, ": healthy", NULL);
}

static void throttling_comes_and_goes(void)
{
    state.clock_reasons = 0x48;
    apply(0);
    expect(TEXT, "gpu_degraded: GPU 0 at 0000:1B:00.0 on ", NULL);
    expect(TEXT, ", of ranks 0-1, is throttled because it is too hot", NULL);
    state.clock_reasons = 0;
    apply(0);
    expect(TEXT, ": healthy", NULL);
}

static void a_call_that_hangs_stops_nothing_else(void)
{
    state = (struct mock_nvml_device){.hangs = true};
    apply(1);
    while (test_rank == 0 &&
           !strstr(status("--stalled-after 10ms"), "of rank 2, does not answer NVML"))
        continue;
    expect(TEXT, ": healthy", NULL);
    state.hangs = false;
    apply(1);
}

static void errors_stay(void)
{
    state = (struct mock_nvml_device){.recoveries = {0, 1}, .crc_errors = {400}};
    apply(1);
    expect(TEXT, "of rank 2, has had to retrain NVLink 1", NULL);
    expect(TEXT, "of rank 2, has had a burst of 400 errors on NVLink 0", "ranks 0-1,");
    state.xid = 48;
    state.uncorrected = 2;
    apply(1);
    expect(TEXT, "gpu: GPU 1 at 0000:9B:00.0 on ", NULL);
    expect(TEXT, "of rank 2, has reported Xid 48: an uncorrected memory error", NULL);
    expect(TEXT, "of rank 2, has had 2 uncorrected ECC errors", NULL);
    expect(TEXT " --format json", "\"xid\"", "\"lost\"");
    for (unsigned xid = 200; xid < 220; xid++) {
        state.xid = xid;
        apply(1);
    }
    state.is_lost = true;
    apply(1);
    expect(TEXT, "of rank 2, has fallen off the bus", "throttled");
    expect(TEXT " --verbose", "Xid 48", NULL);
}

int main(int argc, char **argv)
{
    int *number;

    test_init(&argc, &argv);
    CHECK(argc == 2 && test_size == 3);
    bulkhead = argv[1];
    number = place_alloc_copy(DEVICE, &test_rank, sizeof *number);
    CHECK_OK(MPI_Bcast(number, 1, MPI_INT, 0, test_comm));
    CHECK_OK(MPI_Barrier(test_comm));
    if (!on_mock()) {
        sleep(5); /* for two checks; only the mock can tell when they are over */
        expect(TEXT, ": healthy", NULL);
        return test_finalize();
    }
    routine_events_are_no_findings();
    throttling_comes_and_goes();
    a_call_that_hangs_stops_nothing_else();
    errors_stay();
    state.hangs = true; /* and MPI_Finalize does not wait for it */
    apply(1);
    return test_finalize();
}
