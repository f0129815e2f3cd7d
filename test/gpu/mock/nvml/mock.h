/* A mock of NVML, libnvidia-ml.so.1, for the two devices of the mock driver, each with two links. A
 * call on any thread but Bulkhead's own for NVML, or a command's, aborts the process. */
#ifndef BH_TEST_GPU_MOCK_NVML_MOCK_H
#define BH_TEST_GPU_MOCK_NVML_MOCK_H

#include <stdbool.h>

struct mock_nvml_device {
    unsigned xid; /* an event to deliver, or 0 */
    unsigned long long uncorrected, clock_reasons;
    unsigned long long recoveries[2], crc_errors[2];
    bool is_lost;
    bool hangs; /* queries about it block */
};

/* Sets the state. Unless it hangs, returns once every device has been asked about since. */
void mock_nvml_set(int device, const struct mock_nvml_device *state);

#endif
